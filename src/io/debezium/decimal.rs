//! Decimal numbers of any length and scale, and the types that hold them.

use std::fmt::Write;
use std::iter::repeat_n;

use crate::data::{Foreign, MAX_PRECISION, Type};

/// The most digits of a [`Foreign::WideDecimal`].
const WIDE_PRECISION: u32 = 76;

/// PostgreSQL's numbers are the longest, with up to 131,072 digits before the point and 16,383
/// after it. These limits leave room for them.
const MOST_PLACES: u32 = 1 << 17;
const MOST_BYTES: usize = 1 << 16;

/// Long numbers are worked on in limbs of nine digits.
const LIMB: u64 = 1_000_000_000;

/// `digits` times ten to the power of minus `scale`.
pub(super) struct Decimal {
    is_negative: bool,
    /// With no zero in front, so zero has none.
    digits: String,
    scale: i32,
}

/// How many digits a number needs before its point, and after it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Digits {
    pub whole: u32,
    pub scale: u32,
}

impl Decimal {
    fn new(is_negative: bool, digits: &str, scale: i32) -> Option<Self> {
        let digits = digits.trim_start_matches('0').to_owned();
        let is_negative = is_negative && !digits.is_empty();
        (scale.unsigned_abs() <= MOST_PLACES).then_some(Self { is_negative, digits, scale })
    }

    /// From its digits as a big-endian integer in two's complement.
    pub fn from_bytes(bytes: &[u8], scale: i32) -> Option<Self> {
        let is_negative = bytes.first()?.cast_signed() < 0;
        if bytes.len() <= size_of::<i128>() {
            let sign = -i128::from(is_negative);
            let number = bytes.iter().fold(sign, |number, byte| number << 8 | i128::from(*byte));
            return Self::new(
                is_negative,
                itoa::Buffer::new().format(number.unsigned_abs()),
                scale,
            );
        }
        if bytes.len() > MOST_BYTES {
            return None;
        }
        Self::new(is_negative, &magnitude(bytes, is_negative), scale)
    }

    /// From a number such as `-1.5`, `.5` or `15e-1`.
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = [whole, fraction].concat();
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let scale = i32::try_from(fraction.len()).ok()?.checked_sub(exponent.parse().ok()?)?;
        Self::new(unsigned.len() < text.len(), &digits, scale)
    }

    /// The same number with no zero at the end of its fraction.
    pub fn trimmed(mut self) -> Self {
        while self.scale > 0 && (self.digits.is_empty() || self.digits.ends_with('0')) {
            self.digits.pop();
            self.scale -= 1;
        }
        self
    }

    pub fn digits(&self) -> Digits {
        if self.digits.is_empty() {
            return Digits::default();
        }
        let zeros = self.digits.len() - self.digits.trim_end_matches('0').len();
        let whole = self.digits.len() as i64 - i64::from(self.scale);
        let scale = i64::from(self.scale) - zeros as i64;
        Digits { whole: whole.max(0) as u32, scale: scale.max(0) as u32 }
    }

    /// Writes it as a JSON number with no exponent.
    pub fn write(&self, out: &mut String) {
        let places = self.scale.unsigned_abs() as usize;
        if self.is_negative {
            out.push('-');
        }
        if self.scale > 0 {
            out.extend(repeat_n('0', (places + 1).saturating_sub(self.digits.len())));
            out.push_str(&self.digits);
            out.insert(out.len() - places, '.');
        } else if self.digits.is_empty() {
            out.push('0');
        } else {
            out.push_str(&self.digits);
            out.extend(repeat_n('0', places));
        }
    }
}

/// The digits of the absolute value of an integer in two's complement.
fn magnitude(bytes: &[u8], is_negative: bool) -> String {
    // The lowest limb comes first.
    let mut limbs: Vec<u64> = Vec::new();
    let mut multiply_and_add = |factor: u64, mut carry: u64| {
        for limb in &mut limbs {
            carry += *limb * factor;
            *limb = carry % LIMB;
            carry /= LIMB;
        }
        limbs.extend((carry > 0).then_some(carry));
    };
    // To negate is to flip every bit and add one.
    for &byte in bytes {
        multiply_and_add(256, u64::from(if is_negative { !byte } else { byte }));
    }
    multiply_and_add(1, u64::from(is_negative));
    let mut digits = String::new();
    limbs.iter().rev().for_each(|limb| _ = write!(digits, "{limb:09}"));
    digits
}

impl Digits {
    /// Those of an integer or a decimal type.
    pub fn of(ty: &Type) -> Option<Self> {
        let (precision, scale) = match ty {
            Type::Foreign(Foreign::WideDecimal { precision, scale }) => {
                (*precision, u8::try_from(*scale).ok()?)
            }
            _ => ty.as_decimal()?,
        };
        Some(Self { whole: precision.saturating_sub(scale).into(), scale: scale.into() })
    }

    /// Enough for the numbers of both.
    pub fn max(self, other: Self) -> Self {
        Self { whole: self.whole.max(other.whole), scale: self.scale.max(other.scale) }
    }

    pub fn precision(self) -> u32 {
        self.whole.saturating_add(self.scale)
    }

    /// The precision of the widest type of the kind that they need.
    pub fn most_precision(self) -> u32 {
        if self.precision() <= MAX_PRECISION.into() { MAX_PRECISION.into() } else { WIDE_PRECISION }
    }

    /// The narrowest type that holds them. Past the widest decimal, that is text.
    pub fn ty(self) -> Type {
        match self.precision().max(1) {
            precision if precision <= MAX_PRECISION.into() => {
                Type::decimal(precision as u8, self.scale as u8)
            }
            precision @ ..=WIDE_PRECISION => Type::Foreign(Foreign::WideDecimal {
                precision: precision as u8,
                scale: self.scale as i8,
            }),
            _ => Type::Varchar,
        }
    }
}
