//! `count`, `count_if`, `sum` and `avg`.

use std::marker::PhantomData;

use arrow::datatypes::i256;

use super::Aggregates;
use super::fold::{Fold, Record, folding};
use crate::data::Type::{self, BigInt, Double, HugeInt};
use crate::data::{MAX_PRECISION, Physical};
use crate::functions::Signature;
use crate::functions::coercion::Operand;
use crate::functions::quotient::{nearest_double, nearest_double_of_wide};
use crate::{Error, Result};

pub(super) fn register(functions: &mut Aggregates) {
    functions
        .add("count", "The number of rows, or of those where the value is not NULL.")
        .aliases(&["count_star"])
        .generic(
            "([T]) -> BIGINT",
            |operands| {
                let parameters: Vec<Type> = operands.iter().take(1).map(|o| o.ty.clone()).collect();
                Ok(Some(Signature::new(parameters, BigInt)))
            },
            |call| folding(call, |count: Count, _| count.0),
        );
    functions
        .add("count_if", "The number of values that are true, or NULL if there are no values.")
        .aliases(&["countif"])
        .form([Type::Boolean], HugeInt, |call| folding(call, ExactSum::<bool>::total));
    functions
        .add("sum", "The total of the values, or NULL if there are none.")
        .generic(
            "(integer) -> HUGEINT",
            |operands| Ok(narrow_signature(operands, HugeInt)),
            |call| folding(call, ExactSum::<i64>::total),
        )
        .generic(
            "(DECIMAL(p,s)) -> DECIMAL(38,s)",
            |operands| {
                Ok(wide_signature(operands, |ty| match ty {
                    Type::Decimal { scale, .. } => Type::decimal(MAX_PRECISION, *scale),
                    _ => HugeInt,
                }))
            },
            |call| folding(call, ExactSum::<i128>::total),
        )
        .form([Double], Double, |call| folding(call, |sum: FloatSum, _| sum.total()));
    functions
        .add("avg", "The mean of the values, or NULL if there are none.")
        .aliases(&["mean"])
        .generic(
            "(integer) -> DOUBLE",
            |operands| Ok(narrow_signature(operands, Double)),
            |call| folding(call, ExactSum::<i64>::mean),
        )
        .generic(
            "(DECIMAL) -> DOUBLE",
            |operands| Ok(wide_signature(operands, |_| Double)),
            |call| folding(call, ExactSum::<i128>::mean),
        )
        .form([Double], Double, |call| folding(call, |sum: FloatSum, _| sum.mean()));
    for ty in [Type::Timestamp, Type::TimestampTz, Type::Time] {
        functions.extend("avg").form([ty.clone()], ty, |call| {
            folding(call, |sum: ExactSum<i64>, _| {
                (sum.count > 0).then(|| rounded_quotient(sum.sum, sum.count.into()) as i64)
            })
        });
    }
}

/// The integer nearest to `total / count`; a tie goes toward zero.
pub(super) fn rounded_quotient(total: i128, count: i128) -> i128 {
    (total + (count - 1) / 2 * total.signum()) / count
}

/// The signature for one operand that is held in, or counts as, an `i64`.
fn narrow_signature(operands: &[Operand], returns: Type) -> Option<Signature> {
    match operands {
        [Operand { ty: Type::Boolean, .. }] => Some(Signature::new([BigInt], returns)),
        [Operand { ty, .. }]
            if ty.physical() == Physical::I64 && (ty.is_integer() || *ty == Type::Null) =>
        {
            Some(Signature::new([ty.clone()], returns))
        }
        _ => None,
    }
}

/// The signature for one operand that is held in an `i128`.
fn wide_signature(operands: &[Operand], returns: fn(&Type) -> Type) -> Option<Signature> {
    match operands {
        [Operand { ty, .. }] if ty.is_numeric() && ty.physical() == Physical::I128 => {
            Some(Signature::new([ty.clone()], returns(ty)))
        }
        _ => None,
    }
}

#[derive(Clone, Copy, Default)]
struct Count(i64);

impl Fold for Count {
    type Input = ();
    type Saved = (i64,);

    fn accumulate(&mut self, (): ()) {
        self.0 += 1;
    }

    fn combine(&mut self, part: Self) {
        self.0 += part.0;
    }

    fn deduct(&mut self, part: Self) -> Result<()> {
        self.0 -= part.0;
        Ok(())
    }

    fn save(self) -> (i64,) {
        (self.0,)
    }

    fn load((count,): (i64,)) -> Self {
        Self(count)
    }
}

/// A sum of integers or decimals. It wraps around and counts how often, so whether it overflows
/// depends on the total alone, and not on how the rows were shared among workers.
#[derive(Clone, Copy, Default)]
struct ExactSum<T> {
    sum: i128,
    /// The true total is `sum + wraps * 2^128`.
    wraps: i64,
    count: i64,
    input: PhantomData<T>,
}

impl<T> ExactSum<T> {
    #[inline(always)]
    fn add(&mut self, value: i128) {
        let (sum, has_wrapped) = self.sum.overflowing_add(value);
        self.sum = sum;
        if has_wrapped {
            self.wraps += value.signum() as i64;
        }
    }

    fn total(self, signature: &Signature) -> Result<Option<i128>> {
        let has_too_many_digits = self.sum.unsigned_abs() >= 10_u128.pow(MAX_PRECISION.into());
        if self.wraps != 0 || has_too_many_digits {
            return Err(Error::value(format!(
                "overflow: a sum does not fit in {}",
                signature.returns
            )));
        }
        Ok((self.count > 0).then_some(self.sum))
    }

    fn mean(self, signature: &Signature) -> Option<f64> {
        let scale = signature.parameters[0].as_decimal().map_or(0, |(_, scale)| scale);
        let one = 10_i128.pow(scale.into());
        (self.count > 0).then(|| match one.checked_mul(self.count.into()) {
            Some(divisor) if self.wraps == 0 => nearest_double(self.sum, divisor),
            _ => {
                let sum = i256::from_i128(self.sum) + i256::from_parts(0, self.wraps.into());
                nearest_double_of_wide(sum, i256::from_i128(one) * i256::from(self.count))
            }
        })
    }
}

impl<T: Into<i128> + Copy + Default + Send + 'static> Fold for ExactSum<T>
where
    (T,): Record,
{
    type Input = (T,);
    type Saved = (i128, i64, i64);

    #[inline(always)]
    fn accumulate(&mut self, (value,): (T,)) {
        self.add(value.into());
        self.count += 1;
    }

    fn combine(&mut self, part: Self) {
        self.add(part.sum);
        self.wraps += part.wraps;
        self.count += part.count;
    }

    fn deduct(&mut self, part: Self) -> Result<()> {
        let (sum, has_wrapped) = self.sum.overflowing_sub(part.sum);
        let wrap = if has_wrapped { part.sum.signum() as i64 } else { 0 };
        self.sum = sum;
        self.wraps = self.wraps - part.wraps - wrap;
        self.count -= part.count;
        Ok(())
    }

    fn save(self) -> Self::Saved {
        (self.sum, self.wraps, self.count)
    }

    fn load((sum, wraps, count): Self::Saved) -> Self {
        Self { sum, wraps, count, input: PhantomData }
    }
}

/// A sum of doubles. It has no `deduct`, since subtracting does not undo a rounding.
#[derive(Clone, Copy, Default)]
pub(super) struct FloatSum {
    sum: f64,
    count: i64,
}

impl FloatSum {
    pub fn total(self) -> Option<f64> {
        (self.count > 0).then_some(self.sum)
    }

    pub fn mean(self) -> Option<f64> {
        Some(self.total()? / self.count as f64)
    }
}

impl Fold for FloatSum {
    type Input = (f64,);
    type Saved = (f64, i64);

    #[inline(always)]
    fn accumulate(&mut self, (value,): (f64,)) {
        self.combine(Self { sum: value, count: 1 });
    }

    #[inline(always)]
    fn combine(&mut self, part: Self) {
        self.sum += part.sum;
        self.count += part.count;
    }

    fn save(self) -> Self::Saved {
        (self.sum, self.count)
    }

    fn load((sum, count): Self::Saved) -> Self {
        Self { sum, count }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::array_of;
    use crate::functions::aggregate::Aggregation;

    #[test]
    fn deduct_undoes_combine_and_export_leaves_the_state_usable() {
        let call = Aggregation {
            factory: |call| folding(call, ExactSum::<i128>::total),
            signature: Signature::new([HugeInt], HugeInt),
            constants: vec![None],
            custom: None,
            is_distinct: false,
            order: Vec::new(),
        };
        let sum_of = |values: &[i128]| {
            let mut sum = call.create(false);
            sum.create(1);
            sum.accumulate(&vec![0; values.len()], &[array_of(values.iter().copied().map(Some))])
                .unwrap();
            sum
        };
        let mut total = sum_of(&[1, 2]);
        let huge = sum_of(&[9 * 10_i128.pow(37); 5]).save().unwrap();
        total.combine(&[0], &huge).unwrap();
        assert!(total.export().unwrap_err().message().contains("overflow"));
        total.deduct(&[0], &huge).unwrap();
        assert_eq!(&total.export().unwrap(), &array_of([Some(3_i128)]));
        total.deduct(&[0], &sum_of(&[1, 2]).save().unwrap()).unwrap();
        assert_eq!(&total.finish().unwrap(), &array_of([None::<i128>]));
    }
}
