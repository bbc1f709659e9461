//! Functions of integers alone: bits, divisors and counting.

use arrow::array::ArrayRef;

use super::{exact_reader, map_exact, shown};
use crate::data::Type::{self, BigInt, HugeInt, SmallInt, TinyInt};
use crate::functions::coercion::Operand;
use crate::functions::scalar::Scalars;
use crate::functions::scalar::operands::{INTEGERS, SIGNED_INTEGERS, cheapest_type, uniform};
use crate::functions::{Call, Kernel, Signature};
use crate::{Error, Result};

pub(super) fn register(functions: &mut Scalars) {
    let operators: [(_, _, Kernel); 5] = [
        ("&", "The bits that are set in both integers.", |call| {
            map_pairs(call, "&", |a, b| Some(a & b))
        }),
        ("|", "The bits that are set in either integer.", |call| {
            map_pairs(call, "|", |a, b| Some(a | b))
        }),
        ("xor", "The bits that are set in just one of two integers.", |call| {
            map_pairs(call, "xor", |a, b| Some(a ^ b))
        }),
        ("<<", "Shifts the bits of an integer to the left.", shift_left),
        (">>", "Shifts the bits of an integer to the right, keeping its sign.", shift_right),
    ];
    for (name, doc, kernel) in operators {
        functions.add(name, doc).generic("(integer, integer) -> integer", integers::<2>, kernel);
    }
    functions.add("~", "The integer with every bit flipped.").generic(
        "(integer) -> integer",
        integers::<1>,
        flip_bits,
    );
    functions.add("bit_count", "How many bits of the integer are set.").generic(
        "(integer) -> TINYINT",
        bit_count_signature,
        bit_count,
    );
    functions
        .add("gcd", "The greatest common divisor.")
        .aliases(&["greatest_common_divisor"])
        .form([BigInt, BigInt], BigInt, gcd)
        .form([HugeInt, HugeInt], HugeInt, gcd);
    functions
        .add("lcm", "The least common multiple.")
        .aliases(&["least_common_multiple"])
        .form([BigInt, BigInt], BigInt, lcm)
        .form([HugeInt, HugeInt], HugeInt, lcm);
    functions
        .add("factorial", "The product of the integers from 1 to this one.")
        .aliases(&["!__postfix"])
        .form([BigInt], HugeInt, factorial);
    functions.add("binom", "The number of ways to choose k of n things.").form(
        [BigInt, BigInt],
        HugeInt,
        binom,
    );
}

/// `COUNT` integers, and a result of the type in which they meet.
fn integers<const COUNT: usize>(operands: &[Operand]) -> Result<Option<Signature>> {
    Ok(cheapest_type(operands, &INTEGERS).map(|ty| uniform(COUNT, ty)))
}

fn bit_count_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    Ok(cheapest_type(operands, &SIGNED_INTEGERS).map(|ty| {
        let returns = if ty == HugeInt { SmallInt } else { TinyInt };
        Signature::new([ty], returns)
    }))
}

/// How many bits an integer type has.
fn width(ty: &Type) -> u32 {
    ty.integer_range().map_or(0, |(min, max)| max.abs_diff(min).ilog2() + 1)
}

fn map_pairs(call: &Call, name: &str, op: impl Fn(i128, i128) -> Option<i128>) -> Result<ArrayRef> {
    let a = exact_reader(call, 0);
    let b = exact_reader(call, 1);
    map_exact(call, name, |row| Ok(op(a(row), b(row))))
}

fn shift_left(call: &Call) -> Result<ArrayRef> {
    let value = exact_reader(call, 0);
    let shift = exact_reader(call, 1);
    map_exact(call, "<<", |row| match (value(row), shift(row)) {
        (..0, _) | (_, ..0) => Err(negative_operand(call, "<<", row)),
        (0, _) => Ok(Some(0)),
        (value, shift) => Ok((shift < value.leading_zeros().into()).then(|| value << shift)),
    })
}

fn shift_right(call: &Call) -> Result<ArrayRef> {
    let shifts = 0..i128::from(width(call.returns));
    map_pairs(call, ">>", |value, shift| {
        Some(if shifts.contains(&shift) { value >> shift } else { 0 })
    })
}

fn flip_bits(call: &Call) -> Result<ArrayRef> {
    // In an unsigned type, only the bits that the type has are flipped.
    let all_set = match call.returns.integer_range() {
        Some((0, max)) => max,
        _ => -1,
    };
    let value = exact_reader(call, 0);
    map_exact(call, "~", |row| Ok(Some(value(row) ^ all_set)))
}

fn bit_count(call: &Call) -> Result<ArrayRef> {
    let value = exact_reader(call, 0);
    let unused = i128::BITS - width(&call.types[0]);
    call.map_rows(|row| i64::from((value(row) << unused).count_ones()))
}

fn common_divisor(mut a: i128, mut b: i128) -> i128 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a.abs()
}

fn gcd(call: &Call) -> Result<ArrayRef> {
    map_pairs(call, "gcd", |a, b| Some(common_divisor(a, b)))
}

fn lcm(call: &Call) -> Result<ArrayRef> {
    map_pairs(call, "lcm", |a, b| (a / common_divisor(a, b).max(1)).checked_mul(b)?.checked_abs())
}

fn factorial(call: &Call) -> Result<ArrayRef> {
    let number = exact_reader(call, 0);
    map_exact(call, "factorial", |row| match number(row) {
        ..0 => Err(negative_operand(call, "factorial", row)),
        number => Ok((1..=number).try_fold(1, i128::checked_mul)),
    })
}

fn binom(call: &Call) -> Result<ArrayRef> {
    let n = exact_reader(call, 0);
    let k = exact_reader(call, 1);
    map_exact(call, "binom", |row| match (n(row), k(row)) {
        (..0, _) | (_, ..0) => Err(negative_operand(call, "binom", row)),
        (n, k) if k > n => Ok(Some(0)),
        (n, k) => Ok(binomial_coefficient(n, k.min(n - k))),
    })
}

/// C(m, i) = C(m - 1, i - 1) * m / i. As `k` is at most half of `n`, each step at least doubles the
/// result, so an overflow ends the loop within 127 steps.
fn binomial_coefficient(n: i128, k: i128) -> Option<i128> {
    (1..=k).try_fold(1, |ways: i128, i| {
        // Dividing first keeps a result that fits from overflowing on the way.
        let shared = common_divisor(ways, i);
        (ways / shared).checked_mul((n - k + i) / (i / shared))
    })
}

fn negative_operand(call: &Call, name: &str, row: usize) -> Error {
    Error::value(format!(
        "{} is not defined, because of the negative number",
        shown(call, name, row)
    ))
}
