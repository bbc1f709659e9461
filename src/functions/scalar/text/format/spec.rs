//! How one value is written into a template: its notation, sign, grouping and padding.

use std::iter::repeat_n;

use crate::error::quoted;
use crate::functions::scalar::text::build::check_size;
use crate::functions::scalar::text::encoding::character;
use crate::functions::scalar::text::slice::{Chars, Unit};
use crate::{Error, Result};

const DEFAULT_PRECISION: usize = 6;

/// More than the 1,074 places that the smallest DOUBLE has.
const MAX_FLOAT_PRECISION: usize = 10_000;

/// From ten to this power, a number in its shortest form is written with an exponent.
const SHORTEST_EXPONENT: i32 = 16;

#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Boolean(bool),
    Integer(i128),
    Float(f64),
    Text(&'a str),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Align {
    Left,
    Right,
    Center,
    /// Padding goes between the sign and the digits.
    AfterSign,
}

#[derive(Default)]
pub(super) struct Spec {
    pub fill: Option<char>,
    pub align: Option<Align>,
    /// What stands before a number that is not negative.
    pub plus: Option<char>,
    /// Shows the radix of an integer, and the point and trailing zeros of a float.
    pub is_alternate: bool,
    pub pads_with_zeros: bool,
    pub width: usize,
    pub thousands: Option<char>,
    pub precision: Option<usize>,
    /// The letter of the notation.
    pub kind: Option<char>,
}

impl Spec {
    pub fn write(&self, value: Value, out: &mut String) -> Result<()> {
        check_size(self.width.max(self.precision.unwrap_or(0)).saturating_add(out.len()))?;
        match (value, self.kind) {
            (Value::Text(text), None | Some('s')) => self.write_text(text, out),
            (Value::Boolean(truth), None | Some('s')) => self.write_text(&truth.to_string(), out),
            (Value::Boolean(truth), _) => self.write(Value::Integer(truth.into()), out)?,
            (Value::Integer(code), Some('c')) => {
                self.write_text(&character(code)?.to_string(), out)
            }
            (
                Value::Integer(number),
                None | Some('d' | 'i' | 'u' | 'x' | 'X' | 'o' | 'b' | 'B'),
            ) => {
                self.write_integer(number, out);
            }
            (Value::Float(number), None | Some('f' | 'F' | 'e' | 'E' | 'g' | 'G')) => {
                self.write_float(number, out)?;
            }
            (value, Some(kind)) => return Err(misfit(kind, value)),
        }
        Ok(())
    }

    fn write_text(&self, text: &str, out: &mut String) {
        let text = self.precision.map_or(text, |length| Chars::cut(text, 0..length));
        self.pad("", text, self.align.unwrap_or(Align::Left), self.fill, out);
    }

    fn write_integer(&self, number: i128, out: &mut String) {
        let magnitude = number.unsigned_abs();
        let (radix, digits) = match self.kind {
            Some('x' | 'X') => ("0x", format!("{magnitude:x}")),
            Some('b' | 'B') => ("0b", format!("{magnitude:b}")),
            Some('o') => (if magnitude == 0 { "" } else { "0" }, format!("{magnitude:o}")),
            _ => ("", magnitude.to_string()),
        };
        let zeros = "0".repeat(self.precision.unwrap_or(0).saturating_sub(digits.len()));
        let radix = if self.is_alternate { radix } else { "" };
        self.write_number(number < 0, radix, &(zeros + &digits), out);
    }

    fn write_float(&self, number: f64, out: &mut String) -> Result<()> {
        let magnitude = number.abs();
        let precision = self.precision.unwrap_or(DEFAULT_PRECISION);
        if precision > MAX_FLOAT_PRECISION {
            return Err(Error::limit("a number cannot be written with more than 10,000 places"));
        }
        let mut digits = match self.kind.map(|kind| kind.to_ascii_lowercase()) {
            _ if magnitude.is_nan() => "nan".to_owned(),
            _ if magnitude.is_infinite() => "inf".to_owned(),
            Some('f') => format!("{magnitude:.precision$}"),
            Some('e') => Scientific::of(magnitude, Some(precision)).text(),
            None if self.precision.is_none_or(|precision| precision == 0) => {
                let shortest = Scientific::of(magnitude, None);
                let is_plain = (-4..SHORTEST_EXPONENT).contains(&shortest.exponent);
                if is_plain { magnitude.to_string() } else { shortest.text() }
            }
            _ => self.significant(magnitude, precision.max(1)),
        };
        if digits.bytes().all(|byte| byte.is_ascii_digit()) {
            match self.kind {
                None if self.precision != Some(0) => digits.push_str(".0"),
                _ if self.is_alternate => digits.push('.'),
                _ => {}
            }
        }
        self.write_number(number.is_sign_negative() && !number.is_nan(), "", &digits, out);
        Ok(())
    }

    /// C's `%g`: `count` significant digits, with an exponent only if the number needs one.
    fn significant(&self, magnitude: f64, count: usize) -> String {
        let trimmed = |digits: String| {
            if digits.contains('.') && !self.is_alternate {
                digits.trim_end_matches('0').trim_end_matches('.').to_owned()
            } else {
                digits
            }
        };
        let Scientific { mantissa, exponent } = Scientific::of(magnitude, Some(count - 1));
        match usize::try_from(count as i32 - 1 - exponent) {
            Ok(places) if exponent >= -4 => trimmed(format!("{magnitude:.places$}")),
            _ => Scientific { mantissa: trimmed(mantissa), exponent }.text(),
        }
    }

    fn write_number(&self, is_negative: bool, radix: &str, digits: &str, out: &mut String) {
        let mut prefix = String::from_iter(if is_negative { Some('-') } else { self.plus }) + radix;
        let mut digits =
            self.thousands.map_or_else(|| digits.to_owned(), |mark| grouped(digits, mark));
        if self.kind.is_some_and(|kind| kind.is_ascii_uppercase()) {
            prefix.make_ascii_uppercase();
            digits.make_ascii_uppercase();
        }
        match self.align.unwrap_or(Align::Right) {
            Align::Right if self.pads_with_zeros => {
                self.pad(&prefix, &digits, Align::AfterSign, Some('0'), out);
            }
            align => self.pad(&prefix, &digits, align, self.fill, out),
        }
    }

    fn pad(&self, prefix: &str, body: &str, align: Align, fill: Option<char>, out: &mut String) {
        let room = self.width.saturating_sub(prefix.len() + Chars::count(body));
        let before = match align {
            Align::Left | Align::AfterSign => 0,
            Align::Right => room,
            Align::Center => room / 2,
        };
        let between = if align == Align::AfterSign { room } else { 0 };
        let after = room - before - between;
        for (count, text) in [(before, prefix), (between, body), (after, "")] {
            out.extend(repeat_n(fill.unwrap_or(' '), count));
            out.push_str(text);
        }
    }
}

fn misfit(kind: char, value: Value) -> Error {
    let value = match value {
        Value::Boolean(truth) => truth.to_string(),
        Value::Integer(number) => format!("the integer {number}"),
        Value::Float(number) => format!("the floating-point number {number}"),
        Value::Text(text) => format!("the text {}", quoted(text)),
    };
    Error::value(format!("a field of kind `{kind}` cannot show {value}")).with_hint(
        "`d` is for integers, `f`, `e` and `g` for other numbers, and `s` for text".to_owned(),
    )
}

/// A finite number in scientific notation.
struct Scientific {
    mantissa: String,
    exponent: i32,
}

impl Scientific {
    /// The mantissa has `places` decimal places, or else as few as it needs.
    fn of(magnitude: f64, places: Option<usize>) -> Self {
        let text = places
            .map_or_else(|| format!("{magnitude:e}"), |places| format!("{magnitude:.places$e}"));
        let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
        Self { mantissa: mantissa.to_owned(), exponent: exponent.parse().unwrap_or(0) }
    }

    fn text(&self) -> String {
        format!("{}e{:+03}", self.mantissa, self.exponent)
    }
}

/// `digits` with `mark` between the thousands. If that is a point, the decimal point is a comma.
fn grouped(digits: &str, mark: char) -> String {
    let whole = digits.find(|c: char| !c.is_ascii_digit()).unwrap_or(digits.len());
    let mut text = String::new();
    for (index, c) in digits.char_indices() {
        if (1..whole).contains(&index) && (whole - index).is_multiple_of(3) {
            text.push(mark);
        }
        text.push(if c == '.' && mark == '.' { ',' } else { c });
    }
    text
}
