//! Medians and quantiles. They are exact: the state of a group is all its values but the NULLs.
//!
//! A `statistic` says which ranks make the result, a `ranking` finds the value at a rank, and
//! `point` interpolates between two values.

mod point;
mod ranking;
mod statistic;

use arrow::array::{Array, ArrayRef};

use self::ranking::{AskedRanks, FrameRanking, GroupRanking, Ranking, SweepRanking};
use self::statistic::{Method, Statistic};
use super::frames::Block;
use super::operands::constant_as;
use super::rows::{Grouped, RowBuffer, any_null, list_elements};
use super::{Accumulator, Aggregates, Aggregation, PickByRank};
use crate::data::{Element, Physical, Type, Vector};
use crate::functions::Signature;
use crate::functions::coercion::Operand;
use crate::{Error, Result};

pub(super) fn register(functions: &mut Aggregates) {
    const OF_FRACTIONS: &str = "(T, DOUBLE or DOUBLE[]) -> T or T[]";
    functions
        .add("median", "The middle value, or the mean of the middle two if they have one.")
        .generic("(T) -> T", median_signature, |call| match &call.signature.returns {
            ty if *ty == Type::Interval || continuous(ty).is_some() => {
                quantiles(call, Method::Continuous)
            }
            _ => quantiles(call, Method::Discrete),
        });
    functions
        .add("quantile_cont", "The point a fraction of the way through the sorted values.")
        .aliases(&["percentile_cont"])
        .generic(
            OF_FRACTIONS,
            |operands| with_fractions(operands, continuous),
            |call| quantiles(call, Method::Continuous),
        );
    functions
        .add("quantile_disc", "The least value with a fraction of the values at or below it.")
        .aliases(&["quantile", "percentile_disc"])
        .generic(
            OF_FRACTIONS,
            |operands| with_fractions(operands, |ty| Some(ty.clone())),
            |call| quantiles(call, Method::Discrete),
        );
    functions.add("approx_quantile", "The quantile that a t-digest aims at. It is exact.").generic(
        OF_FRACTIONS,
        |operands| with_fractions(operands, measurable),
        |call| quantiles(call, Method::Centred),
    );
    functions.add("reservoir_quantile", "The value at or just before quantile_cont.").generic(
        OF_FRACTIONS,
        reservoir_signature,
        |call| quantiles(call, Method::Lower),
    );
    functions.add("mad", "The median of the distances of the values from their median.").generic(
        "(T) -> T or INTERVAL",
        deviation_signature,
        |call| quantiles(call, Method::Deviation),
    );
}

/// The type that has the points between two values of `ty`, if there is one.
fn continuous(ty: &Type) -> Option<Type> {
    match ty {
        Type::Float | Type::Double | Type::Decimal { .. } => Some(ty.clone()),
        Type::Time | Type::Timestamp | Type::TimestampTz => Some(ty.clone()),
        Type::Date => Some(Type::Timestamp),
        _ => (ty.is_integer() || *ty == Type::Null).then_some(Type::Double),
    }
}

/// `ty` itself, if there are points between its values.
fn measurable(ty: &Type) -> Option<Type> {
    continuous(ty).map(|_| ty.clone())
}

fn median_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let [value] = operands else { return Ok(None) };
    let ty = continuous(&value.ty).unwrap_or_else(|| value.ty.clone());
    Ok(Some(Signature::new([ty.clone()], ty)))
}

fn deviation_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let [value] = operands else { return Ok(None) };
    let Some(ty) = continuous(&value.ty) else { return Ok(None) };
    let distance = if ty.is_numeric() { ty.clone() } else { Type::Interval };
    Ok(Some(Signature::new([ty], distance)))
}

/// The signature for a value, which is taken as `taken_as` says, and one fraction or a list.
fn with_fractions(
    operands: &[Operand],
    taken_as: fn(&Type) -> Option<Type>,
) -> Result<Option<Signature>> {
    let [value, fractions] = operands else { return Ok(None) };
    let shaped = |ty| if fractions.ty.element().is_some() { Type::list(ty) } else { ty };
    let constant = constant_as(fractions, &shaped(Type::Double), "the fraction of a quantile")?;
    let Some(constant) = constant else { return Ok(None) };
    let Some(ty) = taken_as(&value.ty) else { return Ok(None) };
    let given = fraction_array(&constant);
    if given.null_count() > 0 {
        return Err(Error::value("the fraction of a quantile cannot be NULL"));
    }
    let given = f64::reader(&given);
    if let Some(wrong) = given.iter().find(|fraction| !(-1.0..=1.0).contains(*fraction)) {
        let message = format!("the fraction of a quantile must be from -1 to 1, but is {wrong}");
        return Err(Error::value(message));
    }
    let has_negative = given.iter().any(|&fraction| fraction < 0.0);
    let has_positive = given.iter().any(|&fraction| fraction > 0.0);
    if has_negative && has_positive {
        return Err(Error::value("the fractions of a quantile must all have the same sign"));
    }
    Ok(Some(Signature::new([ty.clone(), shaped(Type::Double)], shaped(ty))))
}

/// The size of the sample may follow the fractions. It changes nothing, since every value is kept.
fn reservoir_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let [_, _, size] = operands else { return with_fractions(operands, measurable) };
    let signature = with_fractions(&operands[..2], measurable)?.filter(|_| size.ty.is_integer());
    Ok(signature.map(|mut signature| {
        signature.parameters.push(size.ty.clone());
        signature
    }))
}

fn fraction_array(constant: &Vector) -> ArrayRef {
    match Physical::of(&constant.array) {
        Physical::List => list_elements(&constant.array),
        _ => constant.array.clone(),
    }
}

fn quantiles(call: &Aggregation, method: Method) -> Box<dyn Accumulator> {
    let parameters = &call.signature.parameters;
    let given = call.constants.get(1);
    let fractions = match given.and_then(Option::as_ref) {
        Some(constant) => f64::reader(&fraction_array(constant)).to_vec(),
        None => vec![0.5],
    };
    // ORDER BY … DESC and a negative fraction each count from the top, and together cancel out.
    let is_descending = matches!(call.order[..], [(_, order)] if order.descending);
    let is_negative = fractions.iter().any(|&fraction| fraction < 0.0);
    let statistic = Statistic {
        method,
        from_the_top: given.is_some() && is_descending != is_negative,
        fractions: fractions.into_iter().map(f64::abs).collect(),
        gives_lists: parameters.get(1).is_some_and(|ty| ty.element().is_some()),
        ty: parameters[0].clone(),
    };
    Box::new(Quantiles { values: RowBuffer::new(parameters[..1].to_vec()), statistic })
}

struct Quantiles {
    values: RowBuffer,
    statistic: Statistic,
}

impl Accumulator for Quantiles {
    fn create(&mut self, groups: usize) {
        self.values.group_count = groups;
    }

    fn accumulate(&mut self, groups: &[u32], args: &[ArrayRef]) -> Result<()> {
        let rows = Grouped::new(args[..1].to_vec(), groups.to_vec(), self.values.group_count);
        self.values.push(rows.without(any_null(&args[..1]))?);
        Ok(())
    }

    fn combine(&mut self, groups: &[u32], states: &[ArrayRef]) -> Result<()> {
        self.values.push(Grouped::load(groups, states, self.values.group_count));
        Ok(())
    }

    fn save(&self) -> Result<Vec<ArrayRef>> {
        self.values.all()?.save()
    }

    fn export(&self) -> Result<ArrayRef> {
        let all = self.values.all()?;
        let mut ranking = GroupRanking::new(&all, self.statistic.needs_many_ranks())?;
        self.statistic.results(&all.rows.columns[0], &mut ranking)
    }

    /// A dry run, over a stand-in for the values, learns which ranks are needed. A second run then
    /// reads the values that `pick` gave for them.
    fn of_ranks(&self, sizes: &[usize], pick: &PickByRank) -> Option<Result<ArrayRef>> {
        (self.statistic.method != Method::Deviation).then(|| {
            let stand_in = Vector::null(&self.statistic.ty).array;
            let mut dry_run = AskedRanks { sizes, set: 0, asked: Vec::new(), has_answers: false };
            self.statistic.results(&stand_in, &mut dry_run)?;
            let values = pick(&dry_run.asked)?;
            let mut real_run = AskedRanks { asked: Vec::new(), has_answers: true, ..dry_run };
            self.statistic.results(&values, &mut real_run)
        })
    }

    fn bytes(&self) -> usize {
        self.values.bytes()
    }

    fn grows_with_input(&self) -> bool {
        true
    }

    fn keeps_every_row(&self) -> bool {
        true
    }

    fn slide(&self, block: &Block) -> Result<Option<ArrayRef>> {
        let is_distinct = block.call.is_distinct;
        if is_distinct && !block.frames.is_monotone() {
            return Ok(None);
        }
        let ranking: &mut dyn Ranking = if is_distinct {
            &mut SweepRanking::new(block)?
        } else {
            &mut FrameRanking::new(block)?
        };
        self.statistic.results(&block.inputs.columns[0], ranking).map(Some)
    }
}
