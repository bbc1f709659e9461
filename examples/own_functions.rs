//! A scalar function, an aggregate and a table function of one's own. The last gives a table that is
//! told the columns, filters and limit of each scan.
//!
//! From the root of the repository: `cargo run --example own_functions`

use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

use sipql::Session;
use sipql::arrow::array::{Int64Array, RecordBatch};
use sipql::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use sipql::extend::{BatchStream, Comparison, Filter, ScalarFunction, Scan, TableProvider};
use sipql::pipeline::Cause;
use sipql::pipeline::aggregate::top_n;

/// The numbers below `end`, each with its square.
struct Squares {
    end: i64,
    log: Sender<String>,
}

fn least_n(filter: &Filter) -> Option<i64> {
    match filter {
        Filter::Compare(column, Comparison::GtEq, value) if column == "n" => value.as_i64(),
        _ => None,
    }
}

impl TableProvider for Squares {
    fn schema(&self) -> SchemaRef {
        let field = |name| Field::new(name, DataType::Int64, false);
        Arc::new(Schema::new(vec![field("n"), field("square")]))
    }

    fn applies(&self, filter: &Filter) -> bool {
        least_n(filter).is_some()
    }

    fn scan(&self, scan: &Scan) -> Result<BatchStream, Cause> {
        self.log.send(format!("{:?} {:?} {:?}", scan.columns(), scan.filters(), scan.limit()))?;
        let start = scan.filters().iter().filter_map(least_n).fold(0, i64::max);
        let n = Int64Array::from_iter_values(
            (start..self.end).take(scan.limit().unwrap_or(usize::MAX)),
        );
        let squares: Int64Array = n.unary(|n| n * n);
        let batch = RecordBatch::try_new(self.schema(), vec![Arc::new(n), Arc::new(squares)])?;
        Ok(Box::new([Ok(batch)].into_iter()))
    }
}

fn main() -> sipql::Result<()> {
    report().map(|lines| println!("{}", lines.join("\n")))
}

pub fn report() -> sipql::Result<Vec<String>> {
    let (session, (log, logged)) = (Session::new(), channel());
    session.register_scalar("ones", ScalarFunction::of_rows(|n: i64| Ok(n.count_ones()))?)?;
    session.register_aggregate("top_two", top_n(2, |n: &i64| *n))?;
    session.register_table_function("squares", move |end: i64| {
        Ok(Squares { end, log: log.clone() })
    })?;

    let sql = "SELECT top_two(ones(square)) FROM (FROM squares(1000000) WHERE n >= 10 LIMIT 3)";
    let result = session.query::<Vec<i64>>(sql).collect()?;
    Ok(logged.try_iter().chain([format!("{result:?}")]).collect())
}
