//! `printf` and `format`: two syntaxes for templates, which both come down to a [`Spec`] per value.

mod spec;

use arrow::array::ArrayRef;

use self::spec::{Align, Spec, Value};
use super::build::rewrite;
use crate::data::{Physical, Type};
use crate::error::quoted;
use crate::functions::coercion::Operand;
use crate::functions::scalar::Scalars;
use crate::functions::scalar::operands::all_become;
use crate::functions::{Call, Signature};
use crate::{Error, Result};

const SHOWN: &str = "(VARCHAR, any, ...) -> VARCHAR";

pub(super) fn register(functions: &mut Scalars) {
    functions
        .add("printf", "Fills a template that has fields such as `%s`, `%5d` and `%.2f`.")
        .generic(SHOWN, signature, |call| fill(call, |template, out| template.printf(out)));
    functions
        .add("format", "Fills a template that has fields such as `{}`, `{0}` and `{:>8.2f}`.")
        .generic(SHOWN, signature, |call| fill(call, |template, out| template.format(out)));
}

fn signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let parameter = |operand: &Operand| match &operand.ty {
        ty if ty.is_integer() || *ty == Type::Boolean => ty.clone(),
        ty if ty.is_numeric() => Type::Double,
        _ => Type::Varchar,
    };
    let has_template = operands.get(..1).is_some_and(|first| all_become(first, &Type::Varchar));
    let parameters: Vec<Type> = operands.iter().map(parameter).collect();
    Ok(has_template.then(|| Signature::new(parameters, Type::Varchar)))
}

fn fill(call: &Call, write: fn(&mut Template, &mut String) -> Result<()>) -> Result<ArrayRef> {
    rewrite(call, |row, whole, out| {
        write(&mut Template { whole, rest: whole, call, row, next_value: 0 }, out)
    })
}

/// A template that is being filled with the values of one row.
struct Template<'a> {
    whole: &'a str,
    rest: &'a str,
    call: &'a Call<'a>,
    row: usize,
    next_value: usize,
}

impl<'a> Template<'a> {
    fn printf(&mut self, out: &mut String) -> Result<()> {
        while self.copy_until(&['%'], out).is_some() {
            if self.eat("%").is_some() {
                out.push('%');
                continue;
            }
            let index = self.printf_index();
            let spec = self.printf_spec()?;
            let value = match (self.value(index)?, spec.kind) {
                // As in C, only `%d` and `%i` write a sign.
                (Value::Integer(number @ ..0), Some('u' | 'x' | 'X' | 'o' | 'b' | 'B')) => {
                    Value::Integer(i64::try_from(number).map_or(number, |n| (n as u64).into()))
                }
                (value, _) => value,
            };
            spec.write(value, out)?;
        }
        Ok(())
    }

    /// Reads the `2$` of `%2$s`.
    fn printf_index(&mut self) -> Option<usize> {
        let before = self.rest;
        let position = self.number().filter(|_| self.eat("$").is_some());
        if position.is_none() {
            self.rest = before;
        }
        position.map(|position| position.wrapping_sub(1))
    }

    fn printf_spec(&mut self) -> Result<Spec> {
        let mut spec = Spec { align: Some(Align::Right), ..Spec::default() };
        while let Some(flag) = self.eat("-+ #0,'_") {
            match flag {
                '-' => spec.align = Some(Align::Left),
                '+' | ' ' => spec.plus = spec.plus.max(Some(flag)),
                '#' => spec.is_alternate = true,
                '0' => spec.pads_with_zeros = true,
                _ => spec.thousands = Some(flag),
            }
        }
        spec.width = self.printf_size()?.unwrap_or(0);
        let has_point = self.eat(".").is_some();
        let precision = if has_point { self.printf_size()? } else { None };
        while self.eat("hlLjzt").is_some() {}
        spec.kind = Some(self.next().ok_or_else(|| self.broken("ends inside a field"))?);
        match (has_point, precision, spec.kind) {
            // In `%.d` the point separates the thousands.
            (true, None, Some('d' | 'i')) => spec.thousands = Some('.'),
            _ => spec.precision = has_point.then(|| precision.unwrap_or(0)),
        }
        Ok(spec)
    }

    /// Reads a width or a precision: digits, or `*` for the next value.
    fn printf_size(&mut self) -> Result<Option<usize>> {
        if self.eat("*").is_some() { self.size(None).map(Some) } else { Ok(self.number()) }
    }

    fn format(&mut self, out: &mut String) -> Result<()> {
        while let Some(brace) = self.copy_until(&['{', '}'], out) {
            if self.rest.starts_with(brace) {
                out.extend(self.next());
                continue;
            }
            if brace == '}' {
                return Err(self.broken("has a `}` without a `{`"));
            }
            let index = self.number();
            let value = self.value(index)?;
            let spec = if self.eat(":").is_some() { self.format_spec()? } else { Spec::default() };
            self.close_field()?;
            spec.write(value, out)?;
        }
        Ok(())
    }

    fn format_spec(&mut self) -> Result<Spec> {
        let mut spec = Spec::default();
        // In `{:*>8}`, the character before the alignment is the fill.
        let aligns_next = self.rest.chars().nth(1).is_some_and(|c| "<>^=".contains(c));
        if aligns_next && !self.rest.starts_with('}') {
            spec.fill = self.next();
        }
        spec.align = self.eat("<>^=").map(|align| match align {
            '<' => Align::Left,
            '>' => Align::Right,
            '^' => Align::Center,
            _ => Align::AfterSign,
        });
        spec.plus = self.eat("+- ").filter(|&sign| sign != '-');
        spec.thousands = self.thousands();
        spec.is_alternate = self.eat("#").is_some();
        spec.pads_with_zeros = self.eat("0").is_some();
        if spec.pads_with_zeros {
            spec.align = Some(Align::Right);
        }
        spec.width = self.format_size()?.unwrap_or(0);
        spec.thousands = self.thousands().or(spec.thousands);
        if self.eat(".").is_some() {
            spec.precision = self.format_size()?;
        }
        if !self.rest.starts_with('}') {
            spec.kind = self.next();
        }
        Ok(spec)
    }

    /// Reads a separator of thousands: one of the usual ones, or any character after a `t`.
    fn thousands(&mut self) -> Option<char> {
        self.eat(",_'t").and_then(|mark| if mark == 't' { self.next() } else { Some(mark) })
    }

    /// Reads a width or a precision: digits, or a field such as `{}` that names a value.
    fn format_size(&mut self) -> Result<Option<usize>> {
        if self.eat("{").is_none() {
            return Ok(self.number());
        }
        let index = self.number();
        self.close_field()?;
        self.size(index).map(Some)
    }

    fn close_field(&mut self) -> Result<char> {
        self.eat("}")
            .ok_or_else(|| self.broken("has a field that does not end in `}` where it should"))
    }

    /// Copies text up to the first of `marks`, and takes that mark.
    fn copy_until(&mut self, marks: &[char], out: &mut String) -> Option<char> {
        let (text, rest) = self.rest.split_at(self.rest.find(marks).unwrap_or(self.rest.len()));
        out.push_str(text);
        self.rest = rest;
        self.next()
    }

    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    /// Takes the next character if it is one of `wanted`.
    fn eat(&mut self, wanted: &str) -> Option<char> {
        if self.rest.starts_with(|c| wanted.contains(c)) { self.next() } else { None }
    }

    fn number(&mut self) -> Option<usize> {
        let rest = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let digits = &self.rest[..self.rest.len() - rest.len()];
        self.rest = rest;
        (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX))
    }

    /// The value at `index`, or else the next in turn.
    fn value(&mut self, index: Option<usize>) -> Result<Value<'a>> {
        let argument = index.unwrap_or(self.next_value).saturating_add(1);
        self.next_value += usize::from(index.is_none());
        let call = self.call;
        let row = self.row;
        let Some(ty) = call.types.get(argument) else {
            let given = call.args.len() - 1;
            return Err(
                self.broken(&format!("asks for a value that is not among the {given} given"))
            );
        };
        Ok(match ty.physical() {
            Physical::Bool => Value::Boolean(call.reader(argument)(row)),
            Physical::I64 => Value::Integer(call.reader::<i64>(argument)(row).into()),
            Physical::I128 => Value::Integer(call.reader(argument)(row)),
            Physical::F64 => Value::Float(call.reader(argument)(row)),
            _ => Value::Text(call.reader(argument)(row)),
        })
    }

    /// A width or precision that is given as a value.
    fn size(&mut self, index: Option<usize>) -> Result<usize> {
        match self.value(index)? {
            Value::Integer(size @ 0..) => Ok(size.try_into().unwrap_or(usize::MAX)),
            _ => Err(self.broken("needs an integer from 0 for a width or precision")),
        }
    }

    fn broken(&self, how: &str) -> Error {
        Error::value(format!("the template {} {how}", quoted(self.whole)))
    }
}
