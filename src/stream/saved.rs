//! The state of a node on its way from one plan to the next, whose columns may be wider, or more.

use arrow::array::{ArrayRef, new_null_array};

use crate::data::{Batch, Element, Field, Type, same_name};
use crate::functions::Environment;
use crate::functions::cast::{widen, widens};
use crate::{Error, Result};

/// Saved tables, to be taken in the order in which they were added.
pub(crate) struct Tables {
    tables: std::vec::IntoIter<Batch>,
    /// For each of the node's lists of columns. There are none if nothing has changed.
    pub(super) retypings: Vec<Retyping>,
    /// Whether they are of checkpoint format 1, which lacks some.
    pub is_format_1: bool,
}

impl Tables {
    pub fn new(tables: Vec<Batch>) -> Self {
        Self { tables: tables.into_iter(), retypings: Vec::new(), is_format_1: false }
    }

    pub fn take(&mut self) -> Result<Batch> {
        self.tables.next().ok_or_else(|| Error::internal("a saved state lacks a table"))
    }

    /// Takes rows that have the columns of the node's list with this `number`.
    pub fn take_rows(&mut self, number: usize) -> Result<Batch> {
        let rows = self.take()?;
        self.retypings.get(number).map_or(Ok(rows.clone()), |retyping| retyping.rows(&rows))
    }

    /// Takes a table with one column of numbers.
    pub fn numbers(&mut self) -> Result<Vec<i64>> {
        Ok(self.take()?.columns.iter().flat_map(|column| i64::reader(column)).copied().collect())
    }

    pub fn number(&mut self) -> Result<i64> {
        self.numbers()?.pop().ok_or_else(|| Error::internal("a saved state lacks a number"))
    }

    /// Fails if a column has become text, since that is in another order.
    pub fn check_order(&self) -> Result<()> {
        self.retypings.iter().try_for_each(Retyping::check_order)
    }
}

/// The columns that some rows had when they were saved, and those that they must have now.
#[derive(Clone)]
pub(super) struct Retyping {
    pub old: Vec<Field>,
    pub new: Vec<Field>,
    pub environment: Environment,
}

impl Retyping {
    /// For each new column, which old one it was. Only `*` adds columns, and those keep their
    /// names.
    fn origins(&self) -> Vec<Option<usize>> {
        if self.old.len() == self.new.len() {
            return (0..self.new.len()).map(Some).collect();
        }
        let mut is_taken = vec![false; self.old.len()];
        let origin = |new: &Field| {
            let is_it = |&at: &usize| !is_taken[at] && same_name(&self.old[at].name, &new.name);
            (0..self.old.len()).find(is_it).inspect(|&at| is_taken[at] = true)
        };
        self.new.iter().map(origin).collect()
    }

    /// A column that is new was NULL in the old rows.
    pub fn rows(&self, rows: &Batch) -> Result<Batch> {
        let column = |(origin, new): (Option<usize>, &Field)| match origin {
            Some(at) => self.values(&rows.columns[at], &self.old[at].ty, new),
            None => Ok(new_null_array(&new.ty.storage(), rows.rows)),
        };
        let columns = self.origins().into_iter().zip(&self.new).map(column);
        Ok(Batch::new(columns.collect::<Result<_>>()?, rows.rows))
    }

    /// A column becomes text only if the user asks for that. Whole numbers alone are then sure to
    /// be spelled as their files had them.
    pub fn values(&self, values: &ArrayRef, old: &Type, new: &Field) -> Result<ArrayRef> {
        let has_values = values.logical_null_count() < values.len();
        let keeps_its_spelling = old.is_integer() && new.ty == Type::Varchar;
        if has_values && !widens(old, &new.ty) && !keeps_its_spelling {
            return Err(cannot_carry_over(&new.name, old, &new.ty));
        }
        widen(values, old, &new.ty, &self.environment)
    }

    pub fn check_order(&self) -> Result<()> {
        let pairs = self.origins().into_iter().zip(&self.new);
        let mut pairs = pairs.filter_map(|(origin, new)| Some((&self.old[origin?].ty, new)));
        match pairs.find(|(old, new)| new.ty == Type::Varchar && !widens(old, &new.ty)) {
            Some((old, new)) => Err(cannot_carry_over(&new.name, old, &new.ty)),
            None => Ok(()),
        }
    }
}

pub(super) fn cannot_carry_over(what: &str, old: &Type, new: &Type) -> Error {
    let what = if what.is_empty() { "a value".to_owned() } else { format!("`{what}`") };
    count_again(format!("the rows so far were counted with {what} as {old}, and not as {new}"))
}

/// The error for a state that another plan cannot go on from.
pub(super) fn count_again(cause: String) -> Error {
    let hint = "give the column its wider type with `types`, and count again from the start, with \
                a new checkpoint if there is one";
    Error::types(cause).with_hint(hint.to_owned())
}
