//! Computes an expression over a batch. The planner uses it too, on constants and on samples.
//!
//! A branch of CASE, or a later operand of AND, OR or `coalesce`, sees only the rows that reach
//! it, so `x <> 0 AND 1 // x > 0` never divides by zero.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder, UInt32Array, new_empty_array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::take;

use super::memo::{Dependence, Memo};
use super::pace::Pace;
use super::patchwork::Patchwork;
use super::rows::{Parameters, Rows};
use crate::data::{
    Batch, Coded, Comparison, GroupTable, NO_GROUP, Physical, Type, Vector, as_coded, bytes_in,
    compare, concat_arrays, room, set_rows, true_rows,
};
use crate::functions::cast::{OnFailure, cast};
use crate::functions::scalar::CustomScalar;
use crate::functions::{Call, Environment, Kernel};
use crate::pipeline::cancel;
use crate::plan::{Check, Expr, ExprKind, LambdaKind, Layout};
use crate::{Error, ErrorKind, Result, Span};

/// An IN list of more constants than this is looked up in a hash table.
const SHORT_LIST: usize = 4;

/// What a step is taken to cost besides its rows, any of which may be huge.
const ANY_STEP: usize = 1 << 10;

/// An expression, ready to run on batches of one layout.
pub(crate) struct Evaluator {
    step: Step,
    pub(super) args: Vec<Evaluator>,
    pub(super) ty: Type,
    can_fail: bool,
    span: Option<Span>,
    memory_limit: usize,
    /// For a step whose time for a row has no bound.
    pace: Option<Pace>,
    dependence: Dependence,
    memo: Memo,
}

enum Step {
    Input(usize),
    Constant(Vector),
    Call {
        name: &'static str,
        kernel: Kernel,
        types: Vec<Type>,
        is_volatile: bool,
        environment: Environment,
    },
    CustomCall(CustomScalar, Environment),
    Parameter(Arc<str>),
    Cast(OnFailure, Environment),
    Compare(Comparison),
    /// AND or OR. One `decisive` operand settles the result: FALSE for AND, and TRUE for OR.
    Connective {
        decisive: bool,
    },
    Not,
    IsNull,
    Case,
    Coalesce,
    Let,
    Shared,
    Lambda(LambdaKind),
    Variable {
        depth: usize,
        position: usize,
    },
    Try,
    InList,
    InSet {
        members: Box<GroupTable>,
        has_null: bool,
    },
}

impl Expr {
    /// The value of an expression that [is constant](Self::is_constant).
    pub fn evaluate(&self, environment: &Environment) -> Result<Vector> {
        if let Some(value) = self.as_literal() {
            return Ok(value.clone());
        }
        Evaluator::new(self, &Layout::default(), environment)?
            .array(&Batch::unit())
            .map(Vector::constant)
    }
}

impl Check for Evaluator {
    fn test(&self, inputs: &Batch) -> Result<BooleanBuffer> {
        Evaluator::test(self, inputs)
    }
}

impl Evaluator {
    pub fn new(expr: &Expr, layout: &Layout, environment: &Environment) -> Result<Self> {
        let mut operands = expr.args.as_slice();
        let step = match &expr.kind {
            ExprKind::Column(column) => Step::Input(layout.position(column.id)?),
            ExprKind::Literal(literal) => Step::Constant(literal.value.clone()),
            ExprKind::Call(call) => Step::Call {
                name: call.function.name,
                kernel: call.kernel(),
                types: operands.iter().map(|arg| arg.ty.clone()).collect(),
                is_volatile: call.function.is_volatile,
                environment: *environment,
            },
            ExprKind::CustomCall(custom) => Step::CustomCall(custom.clone(), *environment),
            ExprKind::Parameter(name) => Step::Parameter(name.clone()),
            ExprKind::Cast(on_failure) => Step::Cast(*on_failure, *environment),
            ExprKind::Compare(op) => Step::Compare(*op),
            ExprKind::And => Step::Connective { decisive: false },
            ExprKind::Or => Step::Connective { decisive: true },
            ExprKind::Not => Step::Not,
            ExprKind::IsNull => Step::IsNull,
            ExprKind::Case => Step::Case,
            ExprKind::Coalesce => Step::Coalesce,
            ExprKind::Let => Step::Let,
            ExprKind::Shared => Step::Shared,
            ExprKind::Lambda(kind) => Step::Lambda(*kind),
            &ExprKind::Variable { depth, position } => Step::Variable { depth, position },
            ExprKind::Try => Step::Try,
            ExprKind::InList => match constant_set(&operands[1..])? {
                Some(set) => {
                    operands = &operands[..1];
                    set
                }
                None => Step::InList,
            },
            _ => return Err(Error::internal(format!("`{expr}` was left for the evaluator"))),
        };
        let args = Self::each(operands, layout, environment)?;
        let step_can_fail = matches!(
            step,
            Step::Call { .. } | Step::CustomCall(..) | Step::Cast(..) | Step::Lambda(_)
        );
        let can_fail = step_can_fail || args.iter().any(|arg| arg.can_fail);
        let is_of_any_size = |ty: &Type| {
            use Physical::{Bytes, List, Struct, Text};
            matches!(ty.physical(), Text | Bytes | List | Struct)
        };
        let is_paced = matches!(step, Step::Call { .. } | Step::Cast(..))
            && operands.iter().chain([expr]).any(|it| is_of_any_size(&it.ty));
        let own_dependence = match &step {
            Step::Input(position) => Dependence::Only(*position),
            Step::Call { is_volatile: true, .. }
            | Step::CustomCall(..)
            | Step::Shared
            | Step::Variable { .. } => Dependence::More,
            _ => Dependence::Nothing,
        };
        Ok(Self {
            dependence: args.iter().map(|arg| arg.dependence).fold(own_dependence, Dependence::and),
            memo: Memo::default(),
            pace: is_paced.then(Pace::default),
            step,
            args,
            ty: expr.ty.clone(),
            can_fail,
            span: expr.span,
            memory_limit: environment.memory_limit,
        })
    }

    pub fn each<'a>(
        exprs: impl IntoIterator<Item = &'a Expr>,
        layout: &Layout,
        environment: &Environment,
    ) -> Result<Vec<Self>> {
        exprs.into_iter().map(|expr| Self::new(expr, layout, environment)).collect()
    }

    /// The value of each of `evaluators` for each row.
    pub fn arrays(evaluators: &[Self], batch: &Batch) -> Result<Vec<ArrayRef>> {
        Self::arrays_or_codes(evaluators, batch, |_| false)
    }

    /// As [`arrays`](Self::arrays). A function of one coded column stays coded if the evaluator
    /// with its number `may_be_coded`.
    pub fn arrays_or_codes(
        evaluators: &[Self],
        batch: &Batch,
        may_be_coded: impl Fn(usize) -> bool,
    ) -> Result<Vec<ArrayRef>> {
        let mut made = 0;
        let each = |(number, evaluator): (usize, &Self)| {
            if may_be_coded(number)
                && let Some(coded) = evaluator.by_entry(batch)
            {
                return Ok(Arc::new(coded) as ArrayRef);
            }
            let array = evaluator.array(batch)?;
            if evaluators.len() > 1 && evaluator.pace.is_some() {
                made += bytes_in(&array, 0..batch.rows);
                evaluator.check_total(made, batch)?;
            }
            Ok(array)
        };
        evaluators.iter().enumerate().map(each).collect()
    }

    /// The value for each row as a code, if it is a function of one column and that is coded.
    fn by_entry(&self, batch: &Batch) -> Option<Coded> {
        let Dependence::Only(position) = self.dependence else { return None };
        let coded = as_coded(&batch.columns[position])?;
        let entries = coded.values();
        if let Step::Input(_) = self.step {
            return Some(coded.clone());
        }
        // No other position is read.
        let as_batch = || Batch::new(vec![entries.clone(); position + 1], entries.len());
        Some(coded.with_values(self.memo.results(entries, || self.array(&as_batch()).ok())?))
    }

    /// Fails if results that each have room do not have it together. They may share the bytes of
    /// their `input`, so only the excess counts.
    fn check_total(&self, made: usize, input: &Batch) -> Result<()> {
        if made <= self.memory_limit / 2 {
            return Ok(());
        }
        let given = input.columns.iter().map(|column| bytes_in(column, 0..input.rows));
        let excess = made.saturating_sub(given.sum());
        room::calling("expression", self.memory_limit, || room::check(excess / 2))
    }

    /// The value for each row.
    pub fn array(&self, batch: &Batch) -> Result<ArrayRef> {
        let rows = Rows { batch, selection: None, shared: None, variables: Vec::new() };
        room::calling("expression", self.memory_limit, || self.on(&rows)?.expand(batch.rows))
    }

    /// The rows for which this condition is TRUE.
    pub fn test(&self, batch: &Batch) -> Result<BooleanBuffer> {
        Ok(true_rows(&self.array(batch)?))
    }

    pub(super) fn on(&self, rows: &Rows) -> Result<Vector> {
        if rows.len() == 0 {
            return Ok(Vector::varying(new_empty_array(&self.ty.storage())));
        }
        cancel::spend(ANY_STEP + rows.len());
        if let Some(coded) = self.by_entry(rows.batch) {
            return looked_up(&coded, rows.selection.as_ref());
        }
        let array = match &self.step {
            Step::Constant(value) => return Ok(value.clone()),
            Step::Input(position) => {
                return self.selected(&rows.batch.columns[*position], rows.selection.as_ref());
            }
            Step::Connective { decisive } => self.connect(*decisive, rows)?,
            Step::Let => {
                let shared = Some(self.args[0].on(rows)?);
                return self.args[1].on(&Rows { shared, ..rows.clone() });
            }
            Step::Shared => {
                return rows
                    .shared
                    .clone()
                    .ok_or_else(|| Error::internal("a shared value is out of reach"));
            }
            Step::Lambda(kind) => self.lambda(*kind, rows).map_err(|error| error.at(self.span))?,
            Step::Variable { depth, position } => match rows.variables.iter().nth_back(*depth) {
                Some(Parameters { values, selection }) => {
                    return self.selected(&values.columns[*position], selection.as_ref());
                }
                None => return Err(Error::internal("a parameter of a lambda is out of reach")),
            },
            Step::Parameter(name) => return Err(needs_a_value(name).at(self.span)),
            Step::Try => self.null_on_error(rows)?,
            Step::Case => self.case(rows)?,
            Step::Coalesce => self.coalesce(rows)?,
            step => {
                let args = self.args.iter().map(|arg| arg.on(rows)).collect::<Result<Vec<_>>>()?;
                let is_volatile = match step {
                    Step::Call { is_volatile, .. } => *is_volatile,
                    Step::CustomCall(custom, _) => custom.function.is_volatile,
                    _ => false,
                };
                let is_constant = !is_volatile && args.iter().all(|arg| arg.is_constant);
                let array = self.paced(&args, if is_constant { 1 } else { rows.len() });
                return Ok(Vector {
                    array: array.map_err(|error| error.at(self.span))?,
                    is_constant,
                });
            }
        };
        Ok(Vector::varying(array))
    }

    /// The rows of `column` at the ascending `selection`. A nested value that all of them share
    /// becomes a constant, so a list that a lambda captures is not copied for each element.
    fn selected(&self, column: &ArrayRef, selection: Option<&UInt32Array>) -> Result<Vector> {
        let Some(selection) = selection else { return Ok(Vector::varying(column.clone())) };
        let count = selection.len();
        let repeats_one_row = count > 1 && selection.value(0) == selection.value(count - 1);
        if self.ty.is_nested() && repeats_one_row {
            return Ok(Vector::constant(take(column, &selection.slice(0, 1), None)?));
        }
        Ok(Vector::varying(take(column, selection, None)?))
    }

    fn paced(&self, args: &[Vector], rows: usize) -> Result<ArrayRef> {
        let name = if let Step::Call { name, .. } = self.step { name } else { "expression" };
        room::calling(name, self.memory_limit, || match &self.pace {
            Some(pace) => pace.run(args, rows, &self.ty, |args, rows| self.apply(args, rows)),
            None => self.apply(args, rows),
        })
    }

    /// The steps that need all their arguments for all rows.
    fn apply(&self, args: &[Vector], rows: usize) -> Result<ArrayRef> {
        let answer = match &self.step {
            Step::Call { kernel, types, environment, .. } => {
                return kernel(&Call { args, types, returns: &self.ty, rows, environment });
            }
            Step::CustomCall(custom, environment) => return custom.call(args, rows, environment),
            Step::Cast(on_failure, environment) => {
                return cast(&args[0].array, &self.args[0].ty, &self.ty, *on_failure, environment);
            }
            Step::Compare(op) => compare(*op, &args[0], &args[1], rows)?,
            Step::Not => arrow::compute::not(args[0].array.as_boolean())?,
            Step::IsNull => arrow::compute::is_null(&args[0].array)?,
            Step::InSet { members, has_null } => {
                let groups = members.find(std::slice::from_ref(&args[0].array), rows)?;
                let found = BooleanBuffer::collect_bool(rows, |row| groups[row] != NO_GROUP);
                let unknown = has_null.then(|| NullBuffer::new(found.clone()));
                BooleanArray::new(found, NullBuffer::union(args[0].array.nulls(), unknown.as_ref()))
            }
            _ => in_list(&args[0], &args[1..], rows)?,
        };
        Ok(Arc::new(answer))
    }

    /// AND or OR, in three-valued logic.
    fn connect(&self, decisive: bool, rows: &Rows) -> Result<ArrayRef> {
        let count = rows.len();
        // The rows that no operand has settled, and those for which none has been NULL.
        let mut open = BooleanBuffer::new_set(count);
        let mut known = BooleanBuffer::new_set(count);
        for arg in &self.args {
            // An operand that can fail must not see the settled rows. For any other, picking out
            // the open ones pays only if they are few.
            let open_count = open.count_set_bits();
            let is_narrowed = open_count < count && (arg.can_fail || open_count < count / 8);
            let places = is_narrowed.then(|| set_rows(&open));
            let seen = match &places {
                Some(places) => rows.subset(places)?,
                None => rows.clone(),
            };
            let answers = arg.on(&seen)?.expand(seen.len())?;
            let values = answers.as_boolean().values();
            let mut settled = if decisive { values.clone() } else { !values };
            let widen = |bits: BooleanBuffer| match &places {
                Some(places) => scatter(&bits, places, count),
                None => bits,
            };
            if let Some(nulls) = answers.nulls() {
                settled = &settled & nulls.inner();
                let null_rows = widen(!nulls.inner());
                known = &known & &!&null_rows;
            }
            open = &open & &!&widen(settled);
        }
        let settled = !&open;
        let nulls = Some(NullBuffer::new(&known | &settled)).filter(|nulls| nulls.null_count() > 0);
        Ok(Arc::new(BooleanArray::new(if decisive { settled } else { open }, nulls)))
    }

    fn case(&self, rows: &Rows) -> Result<ArrayRef> {
        let mut result = Patchwork::new(rows.len());
        let (arms, otherwise) = self.args.as_chunks::<2>();
        for [condition, value] in arms {
            let open = rows.subset(&result.open)?;
            let holds = true_rows(&condition.on(&open)?.expand(open.len())?);
            let places = result.close(&holds);
            result.fill(value.on(&rows.subset(&places)?)?, places.into_iter().enumerate());
        }
        let rest = otherwise[0].on(&rows.subset(&result.open)?)?;
        result.finish(rest)
    }

    /// TRY. Halves the rows until each failure stands alone, so rows that pass still run together.
    fn null_on_error(&self, rows: &Rows) -> Result<ArrayRef> {
        match self.args[0].on(rows) {
            Ok(values) => values.expand(rows.len()),
            Err(error) if error.kind() != ErrorKind::Value => Err(error),
            Err(_) if rows.len() == 1 => Ok(Vector::null(&self.ty).array),
            Err(_) => {
                let places: Vec<u32> = (0..rows.len() as u32).collect();
                let (first, second) = places.split_at(places.len() / 2);
                let first = self.null_on_error(&rows.subset(first)?)?;
                let second = self.null_on_error(&rows.subset(second)?)?;
                concat_arrays(&[first, second], &self.ty)
            }
        }
    }

    fn coalesce(&self, rows: &Rows) -> Result<ArrayRef> {
        let mut result = Patchwork::new(rows.len());
        let (candidates, last) = self.args.split_at(self.args.len() - 1);
        for candidate in candidates {
            let values = candidate.on(&rows.subset(&result.open)?)?;
            let count = result.open.len();
            let present = values
                .nulls(count)
                .map_or_else(|| BooleanBuffer::new_set(count), NullBuffer::into_inner);
            let places = result.close(&present);
            result.fill(values, present.set_indices().zip(places));
        }
        let rest = last[0].on(&rows.subset(&result.open)?)?;
        result.finish(rest)
    }
}

/// The selected rows of a coded column. With one entry it is a constant, and so is not copied.
fn looked_up(coded: &Coded, selection: Option<&UInt32Array>) -> Result<Vector> {
    let entries = coded.values();
    Ok(match selection {
        _ if entries.len() == 1 => Vector::constant(entries.clone()),
        Some(rows) => Vector::varying(take(entries, &take(coded.keys(), rows, None)?, None)?),
        None => Vector::varying(take(entries, coded.keys(), None)?),
    })
}

pub(crate) fn needs_a_value(parameter: &str) -> Error {
    Error::name(format!("the plan depends on the value of `${parameter}`, which has none"))
        .with_hint("give it one before the query is planned".to_owned())
}

/// `value IN (items)`, as an OR of equalities.
fn in_list(value: &Vector, items: &[Vector], rows: usize) -> Result<BooleanArray> {
    let mut found = BooleanArray::new(BooleanBuffer::new_unset(rows), None);
    for item in items {
        cancel::spend(rows);
        found = arrow::compute::or_kleene(&found, &compare(Comparison::Eq, value, item, rows)?)?;
    }
    Ok(found)
}

/// A lookup in a hash table of `items`, if all are literals and there are enough of them.
fn constant_set(items: &[Expr]) -> Result<Option<Step>> {
    let values: Option<Vec<&ArrayRef>> =
        items.iter().map(|item| Some(&item.as_literal()?.array)).collect();
    let Some(values) = values.filter(|values| values.len() > SHORT_LIST) else { return Ok(None) };
    let values = concat_arrays(values, &items[0].ty)?;
    let has_null = values.null_count() > 0;
    let mut members = GroupTable::new(std::slice::from_ref(&items[0].ty));
    members.insert(&[values], items.len())?;
    Ok(Some(Step::InSet { members: Box::new(members), has_null }))
}

/// `count` bits, of which the one at `places[i]` is `bits[i]` and the others are unset.
fn scatter(bits: &BooleanBuffer, places: &[u32], count: usize) -> BooleanBuffer {
    let mut all = BooleanBufferBuilder::new(count);
    all.append_n(count, false);
    bits.set_indices().for_each(|i| all.set_bit(places[i] as usize, true));
    all.finish()
}
