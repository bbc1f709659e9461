//! Carries the saved state of an aggregate over to wider arguments, as when a fraction arrives
//! among whole numbers.

use arrow::array::{Array, ArrayRef, AsArray};

use crate::Result;
use crate::data::{Batch, Field, MAX_PRECISION, Type, list_array, struct_array};
use crate::functions::aggregate::Aggregation;
use crate::functions::cast::{OnFailure, cast};
use crate::stream::saved::{Retyping, cannot_carry_over};

/// The states of these have the values themselves.
const HOLDING_VALUES: &[&str] = &[
    "any_value",
    "arg_max",
    "arg_max_null",
    "arg_max_nulls_last",
    "arg_min",
    "arg_min_null",
    "arg_min_nulls_last",
    "entropy",
    "first",
    "last",
    "list",
    "mad",
    "max",
    "median",
    "min",
    "mode",
    "quantile_cont",
    "quantile_disc",
    "string_agg",
];

/// A NULL counts for these, and for no others.
const COUNTING_NULLS: &[&str] = &[
    "arg_max_null",
    "arg_max_nulls_last",
    "arg_min_null",
    "arg_min_nulls_last",
    "first",
    "last",
    "list",
];

/// The name of a built-in aggregate. It is empty for one of the user's.
#[derive(Clone, Copy)]
pub(in crate::stream) struct CallName(pub &'static str);

/// How the operands and the result of one call have changed. The result is its last column.
pub(in crate::stream) struct Widening<'a> {
    name: &'static str,
    call: Aggregation,
    retyping: &'a Retyping,
}

/// The list of columns by which a call's state is matched with a saved one.
pub(in crate::stream) fn columns_of(name: CallName, call: &Aggregation) -> Vec<Field> {
    let types = call.operand_types().into_iter().chain([call.signature.returns.clone()]);
    types.map(|ty| Field::new(name.0, ty)).collect()
}

impl<'a> Widening<'a> {
    /// `None` if nothing has changed.
    pub fn new(name: CallName, call: &Aggregation, retyping: Option<&'a Retyping>) -> Option<Self> {
        let retyping = retyping.filter(|retyping| retyping.old != retyping.new)?;
        Some(Self { name: name.0, call: call.clone(), retyping })
    }

    /// For what is inside a DISTINCT.
    pub fn inner(&self) -> Self {
        Self { call: Aggregation { is_distinct: false, ..self.call.clone() }, ..*self }
    }

    /// Whether all its values so far were NULL, so that it starts as if it had seen no row.
    pub fn was_empty(&self) -> bool {
        let was_null = self.retyping.old.first().is_some_and(|first| first.ty == Type::Null);
        was_null && !COUNTING_NULLS.contains(&self.name)
    }

    /// For rows of the first operands.
    pub fn operands(&self, rows: &Batch) -> Result<Batch> {
        if self.name != "count" {
            self.retyping.check_order()?;
        }
        let columns = rows.columns.iter().enumerate().map(|(at, values)| self.column(at, values));
        Ok(Batch::new(columns.collect::<Result<_>>()?, rows.rows))
    }

    pub fn results(&self, results: &ArrayRef) -> Result<ArrayRef> {
        self.column(self.retyping.new.len() - 1, results)
    }

    fn column(&self, position: usize, values: &ArrayRef) -> Result<ArrayRef> {
        let Retyping { old, new, .. } = self.retyping;
        self.retyping.values(values, &old[position].ty, &new[position])
    }

    /// The sums and the counts in the `states` of an exact sum or mean, as doubles and as they are.
    pub fn sums_as_doubles(&self, states: &[ArrayRef]) -> Result<Option<[ArrayRef; 2]>> {
        let Retyping { old, new, environment } = self.retyping;
        let is_a_sum = matches!(self.name, "sum" | "avg") && new[0].ty == Type::Double;
        let ([sums, _wraps, counts], true) = (states, is_a_sum) else { return Ok(None) };
        let exact = match old[0].ty {
            Type::Decimal { scale, .. } => Type::decimal(MAX_PRECISION, scale),
            _ => Type::HugeInt,
        };
        let sums = cast(sums, &exact, &Type::Double, OnFailure::Error, environment)?;
        Ok(Some([sums, counts.clone()]))
    }

    /// For the states that its accumulator saved of so many `groups`.
    pub fn states(&self, saved: &[ArrayRef], groups: usize) -> Result<Vec<ArrayRef>> {
        let Retyping { old, new, .. } = self.retyping;
        let empty = self.call.empty_groups(groups).save()?;
        let are_alike =
            saved.iter().map(|it| it.data_type()).eq(empty.iter().map(|it| it.data_type()));
        let is_exact_sum = matches!(self.name, "sum" | "avg") && old[0].ty.is_integer();
        let holds_values = HOLDING_VALUES.contains(&self.name)
            || matches!(self.name, "histogram" | "histogram_exact") && old.len() == 2
            || self.call.is_distinct;
        if self.was_empty() {
            return Ok(empty);
        }
        if holds_values && saved.len() == empty.len() {
            if self.name != "count" {
                self.retyping.check_order()?;
            }
            let states = self.held_states(saved)?;
            if states.iter().map(|it| it.data_type()).eq(empty.iter().map(|it| it.data_type())) {
                return Ok(states);
            }
        } else if let Some(states) = self.sums_as_doubles(saved)? {
            return Ok(states.into());
        } else if are_alike && (self.name == "count" || is_exact_sum) {
            return Ok(saved.to_vec());
        }
        let changed = old.iter().zip(new).find(|(old, new)| old != new);
        let (old, new) = changed.unwrap_or((&old[0], &new[0]));
        Err(cannot_carry_over(self.name, &old.ty, &new.ty))
    }

    /// Saved states start with one value for each group, or are one list of rows.
    fn held_states(&self, saved: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
        let [states, others @ ..] = saved else { return Ok(Vec::new()) };
        let is_the_value = *states.data_type() == self.retyping.old[0].ty.storage();
        if matches!(self.name, "min" | "max") && is_the_value {
            return Ok([&[self.column(0, states)?], others].concat());
        }
        let Some(lists) = states.as_list_opt::<i32>() else { return Ok(saved.to_vec()) };
        let Some(rows) = lists.values().as_struct_opt() else { return Ok(saved.to_vec()) };
        let mut columns = rows.columns().to_vec();
        for (values, operand) in columns.iter_mut().zip(self.held_operands()) {
            *values = self.column(operand, values)?;
        }
        let rows = struct_array(columns, None);
        Ok(vec![list_array(lists.offsets().clone(), rows, lists.nulls().cloned())])
    }

    /// The operands that the rows of a state start with. Places and counts follow them.
    fn held_operands(&self) -> Vec<usize> {
        let operands = self.retyping.new.len() - 1;
        let order_keys = self.call.signature.parameters.len()..operands;
        match self.name {
            _ if self.call.is_distinct => (0..operands).collect(),
            "any_value" | "first" | "last" | "list" | "string_agg" => {
                [0].into_iter().chain(order_keys).collect()
            }
            name if name.starts_with("arg_") => [0, 1].into_iter().chain(order_keys).collect(),
            _ => vec![0],
        }
    }
}
