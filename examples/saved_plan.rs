//! The planner alone: checks a query against a declared schema, with no file at all, and saves it.
//! Another session then runs it twice.
//!
//! From the root of the repository: `cargo run --example saved_plan`

use std::sync::Arc;

use sipql::arrow::datatypes::{DataType, Field, Schema};
use sipql::text::type_name;
use sipql::{QueryPlan, Result, Session};

fn main() -> Result<()> {
    report().map(|lines| println!("{}", lines.join("\n")))
}

pub fn report() -> Result<Vec<String>> {
    let planner = Session::new();
    let orders = Schema::new(vec![
        Field::new("id", DataType::Int32, true),
        Field::new("placed", DataType::Date32, true),
        Field::new("total", DataType::Decimal128(9, 2), true),
    ]);
    planner.declare_table("orders", Arc::new(orders))?;

    let plan = planner.plan("SELECT id FROM orders WHERE placed >= $since LIMIT $most")?;
    let mut lines = Vec::new();
    for (role, schema) in [("gives", plan.schema()), ("takes", plan.parameters())] {
        for field in schema.fields() {
            lines.push(format!("{role} {} {}", field.name(), type_name(field)?));
        }
    }
    let tables = plan.tables().iter();
    lines.extend(tables.map(|table| format!("reads {} {:?}", table.name(), table.columns())));
    lines.extend([plan.explain(), plan.to_graphviz(), plan.to_json()]);
    let saved: String = plan.save();

    // Later, or on another machine.
    let (plan, engine) = (QueryPlan::load(&saved)?, Session::new());
    engine.register_file("orders", "examples/data/orders.csv")?;
    for since in ["2023-01-01", "2024-02-01"] {
        let query =
            plan.query(&engine.with_parameter("since", since).with_parameter("most", 25))?;
        let rows: Result<usize> = query.run().map(|batch| Ok(batch?.num_rows())).sum();
        lines.push(format!("{} rows since {since}", rows?));
    }
    Ok(lines)
}
