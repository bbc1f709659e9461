//! Checks a key without an index, by a query over the table as the statement leaves it:
//!
//! ```sql
//! SELECT id FROM t WHERE id IN (the new ones) GROUP BY id HAVING count(*) > 1
//! ```
//!
//! Statistics keep that from the segments that cannot have a new key, and it spills as any query
//! does. So a key takes no memory between statements, and holds in a table of any size.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::{max, min};
use arrow::datatypes::Int64Type;

use super::Setting;
use crate::catalog::TableScan;
use crate::data::{Batch, Comparison, Type, Vector};
use crate::error::quoted;
use crate::exec::{Observers, compile};
use crate::functions::cast::format;
use crate::plan::{Column, ColumnSet, Expr, ExprKind, Plan, Scan};
use crate::sql::KeyCheck;
use crate::{Error, Result};

/// Of more keys than this, only the range is kept.
const MOST_LISTED: usize = 256;

/// The values of a key in the rows that a statement has written.
#[derive(Default)]
pub(super) struct NewKeys {
    rows: usize,
    listed: Vec<Batch>,
    /// Of the first part, if that is held as an integer.
    range: Option<RangeInclusive<i64>>,
}

impl NewKeys {
    pub fn add(&mut self, keys: Batch) {
        let integers = keys.columns[0].as_primitive_opt::<Int64Type>();
        if let Some((least, greatest)) = integers.and_then(|all| min(all).zip(max(all))) {
            let known = self.range.take().unwrap_or(least..=greatest);
            self.range = Some(least.min(*known.start())..=greatest.max(*known.end()));
        }
        self.rows += keys.rows;
        if self.rows <= MOST_LISTED {
            self.listed.push(keys);
        }
    }

    /// What holds of any row that has one of them. A key with a NULL in it equals no other.
    fn conditions(&self, parts: &[Expr]) -> Vec<Expr> {
        let mut conditions = Vec::new();
        for (place, part) in parts.iter().enumerate() {
            let constant = |value| Expr::constant(value, part.ty.clone());
            if self.rows <= MOST_LISTED && !part.ty.is_nested() {
                let arrays = self.listed.iter().map(|keys| &keys.columns[place]);
                let values = arrays.flat_map(|all| (0..all.len()).map(|row| all.slice(row, 1)));
                let list = values.map(|value| constant(Vector::constant(value)));
                let args = [part.clone()].into_iter().chain(list).collect();
                conditions.push(Expr::new(ExprKind::InList, args, Type::Boolean));
            } else if let Some(range) = self.range.as_ref().filter(|_| place == 0) {
                let bound =
                    |op, value: &i64| part.clone().compare(op, constant(Vector::of(*value)));
                conditions.push(bound(Comparison::GtEq, range.start()));
                conditions.push(bound(Comparison::LtEq, range.end()));
            } else {
                conditions.push(part.clone().null_test().negated());
            }
        }
        conditions
    }
}

/// Fails if `table`, which is called `name`, has one of the `new` keys twice.
pub(super) fn refuse_repeats(
    name: &str,
    table: TableScan,
    check: &KeyCheck,
    new: NewKeys,
    setting: &Setting,
) -> Result<()> {
    if new.rows == 0 {
        return Ok(());
    }
    let read = ColumnSet::from_iter(check.parts.iter().flat_map(Expr::column_ids));
    let columns = check.columns.iter().cloned().zip(0..);
    let scan = Plan::Scan(Scan {
        name: name.to_owned(),
        source: Arc::new(table),
        columns: columns.filter(|(column, _)| read.contains(&column.id)).collect(),
        conditions: new.conditions(&check.parts),
        limit: None,
    });
    let keys = Vec::from_iter(check.parts.iter().map(Column::describing));
    let count = Column::new("count", Type::BigInt);
    let grouped = scan.aggregate(
        keys.iter().cloned().zip(check.parts.iter().cloned()).collect(),
        vec![(count.clone(), Expr::count_of_rows()?)],
    );
    let is_repeated = count.expr().compare(Comparison::Gt, Expr::literal(1_i64, Type::BigInt));
    let plan = grouped.filter(vec![is_repeated]);
    let Setting { environment, batch_rows, run, .. } = *setting;
    let repeated = compile(&plan, &keys, environment, batch_rows, Observers::default())?;
    let Some(repeated) = repeated.into_iter_in(run).next().transpose()? else { return Ok(()) };

    let value = |(values, key): (&ArrayRef, &Column)| {
        let mut text = String::new();
        format(values, &key.ty, 0, &environment, &mut text);
        if key.ty.is_numeric() { text } else { quoted(&text) }
    };
    let values = Vec::from_iter(repeated.columns.iter().zip(&keys).map(value)).join(", ");
    let names = check.names.join(", ");
    Err(Error::value(format!("two rows of `{name}` would have the key ({names}) = ({values})")))
}
