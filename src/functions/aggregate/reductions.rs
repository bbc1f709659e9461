//! Aggregates that join their values with one associative operator: AND, OR, XOR and the product.
//! `min` and `max` bring an operator of their own.

use std::marker::PhantomData;
use std::ops::{BitAnd, BitOr, BitXor, Mul};

use super::fold::{Fold, Record, folding};
use super::{Accumulator, Aggregates, Aggregation};
use crate::data::Type::{self, BigInt, Boolean, Double};
use crate::data::{Physical, Storable};
use crate::functions::Signature;
use crate::functions::coercion::Operand;
use crate::{Error, Result};

pub(super) fn register(functions: &mut Aggregates) {
    const BITS: &str = "(integer) -> integer";
    functions.add("bool_and", "Whether all values are true.").form(
        [Boolean],
        Boolean,
        reducing::<bool, And>,
    );
    functions.add("bool_or", "Whether any value is true.").form(
        [Boolean],
        Boolean,
        reducing::<bool, Or>,
    );
    functions.add("bit_and", "The bits set in all values.").generic(BITS, integer, bitwise::<And>);
    functions.add("bit_or", "The bits set in any value.").generic(BITS, integer, bitwise::<Or>);
    functions.add("bit_xor", "The bits set in an odd number of values.").generic(
        BITS,
        integer,
        bitwise::<Xor>,
    );
    functions.add("product", "The product of the values.").form(
        [Double],
        Double,
        reducing::<f64, Times>,
    );
}

fn integer(operands: &[Operand]) -> Result<Option<Signature>> {
    Ok(match operands {
        [Operand { ty: Type::Null, .. }] => Some(Signature::new([BigInt], BigInt)),
        [Operand { ty, .. }] if ty.is_integer() => Some(Signature::new([ty.clone()], ty.clone())),
        _ => None,
    })
}

fn bitwise<O: Operator<i64> + Operator<i128>>(call: &Aggregation) -> Box<dyn Accumulator> {
    if call.signature.returns.physical() == Physical::I64 {
        return reducing::<i64, O>(call);
    }
    // HUGEINT ends at 38 digits, which is not a whole number of bits.
    folding(call, |bits: Reduced<i128, O>, Signature { returns, .. }| {
        match (bits.value(), returns.integer_range()) {
            (Some(value), Some((min, max))) if !(min..=max).contains(&value) => {
                Err(Error::value(format!("overflow: {value} does not fit in {returns}")))
            }
            (value, _) => Ok(value),
        }
    })
}

pub(super) fn reducing<T: Storable + 'static, O>(call: &Aggregation) -> Box<dyn Accumulator>
where
    Reduced<T, O>: Fold,
{
    folding(call, |reduced: Reduced<T, O>, _| reduced.value())
}

pub(super) trait Operator<T>: Copy + Default + Send + 'static {
    fn apply(a: T, b: T) -> T;
}

macro_rules! operators {
    ($($name:ident: $bound:ident::$method:ident),*) => {$(
        #[derive(Clone, Copy, Default)]
        struct $name;

        impl<T: $bound<Output = T>> Operator<T> for $name {
            #[inline(always)]
            fn apply(a: T, b: T) -> T {
                a.$method(b)
            }
        }
    )*};
}

operators!(And: BitAnd::bitand, Or: BitOr::bitor, Xor: BitXor::bitxor, Times: Mul::mul);

/// The values so far, joined by `O`. Not an `Option`: with a value that can always be read, a
/// row needs no branch.
#[derive(Clone, Copy, Default)]
pub(super) struct Reduced<T, O> {
    so_far: T,
    is_set: bool,
    operator: PhantomData<O>,
}

impl<T, O> Reduced<T, O> {
    fn value(self) -> Option<T> {
        self.is_set.then_some(self.so_far)
    }
}

impl<T: Copy + Default + Send + 'static, O: Operator<T>> Fold for Reduced<T, O>
where
    (T,): Record,
    (T, bool): Record,
{
    type Input = (T,);
    type Saved = (T, bool);

    #[inline(always)]
    fn accumulate(&mut self, (value,): (T,)) {
        let joined = O::apply(self.so_far, value);
        self.so_far = if self.is_set { joined } else { value };
        self.is_set = true;
    }

    fn combine(&mut self, part: Self) {
        if let Some(value) = part.value() {
            self.accumulate((value,));
        }
    }

    fn save(self) -> (T, bool) {
        (self.so_far, self.is_set)
    }

    fn load((so_far, is_set): (T, bool)) -> Self {
        Self { so_far, is_set, operator: PhantomData }
    }
}
