//! Runs tables of calls against their expected results.
//!
//! A line is `expression => TYPE value` or `expression => error: words in the message`. The
//! expressions are a little of SQL: literals, lists, casts, calls, and one operator between spaces.
//! Each call is made with every mix of constant and sliced arguments, and with rows that are NULL.

use std::cell::Cell;

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::compute::nullif;

use super::SCALARS;
use crate::Result;
use crate::data::{Element, Type, Vector};
use crate::error::printable;
use crate::functions::calendar::Tz;
use crate::functions::cast::{OnFailure, cast};
use crate::functions::coercion::Operand;
use crate::functions::scalar::operands::INTEGERS;
use crate::functions::{Call, Environment, Kernel, Signature};

const ROWS: usize = 3;

thread_local! {
    /// The time zone of the table that is being checked. The time is always 1970-01-01 00:00 UTC.
    static ZONE: Cell<Tz> = const { Cell::new(Tz::UTC) };
}

fn environment() -> Environment {
    Environment { time_zone: ZONE.get(), now: 0, memory_limit: usize::MAX }
}

#[track_caller]
pub(super) fn check(table: &str) {
    check_in(Tz::UTC, table);
}

#[track_caller]
pub(super) fn check_in(zone: Tz, table: &str) {
    ZONE.set(zone);
    let mut failures = String::new();
    for line in table.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (expression, expected) = line.split_once(" => ").expect("an expected result");
        let actual = match (Parser { rest: expression }).expression() {
            Ok(Operand { ty, constant, .. }) => {
                format!("{ty} {}", formatted(&constant.unwrap().array, &ty, 0))
            }
            Err(error) => format!("error: {}", error.message()),
        };
        let is_right = match (expected.strip_prefix("error:"), actual.strip_prefix("error:")) {
            (Some(words), Some(message)) => message.contains(words),
            _ => actual == expected,
        };
        if !is_right {
            failures += &format!("\n{line}\n    but got {actual}");
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

fn converted(array: &ArrayRef, from: &Type, to: &Type) -> Result<ArrayRef> {
    cast(array, from, to, OnFailure::Error, &environment())
}

fn formatted(array: &ArrayRef, ty: &Type, row: usize) -> String {
    let texts = converted(array, ty, &Type::Varchar).unwrap();
    texts.to_data().validate_full().unwrap();
    match (<&str>::at(&texts, row), ty) {
        (None, _) => "NULL".to_owned(),
        (Some(text), Type::Varchar) => format!("'{}'", printable(text)),
        (Some(text), _) => text.to_owned(),
    }
}

fn value(ty: Type, array: ArrayRef) -> Operand {
    Operand { constant: Some(Vector::constant(array)), ..Operand::of_type(ty) }
}

fn cast_to(operand: &Operand, ty: &Type) -> Result<ArrayRef> {
    converted(&operand.constant.as_ref().unwrap().array, &operand.ty, ty)
}

fn run(kernel: Kernel, signature: &Signature, args: &[Vector], rows: usize) -> Result<ArrayRef> {
    let Signature { parameters: types, returns } = signature;
    let result = kernel(&Call { args, types, returns, rows, environment: &environment() })?;
    assert_eq!((result.len(), result.data_type()), (rows, &returns.storage()));
    result.to_data().validate_full().unwrap();
    Ok(result)
}

fn call(name: &str, operands: &[Operand]) -> Result<Operand> {
    let function = SCALARS.find(name).unwrap_or_else(|| panic!("no function {name}"));
    let (index, signature) = function.resolve(operands)?;
    let kernel = function.overloads[index].kernel;
    let returns = &signature.returns;
    let args = operands.iter().zip(&signature.parameters);
    let args: Vec<Vector> = args
        .map(|(operand, ty)| cast_to(operand, ty).map(Vector::constant))
        .collect::<Result<_>>()?;
    let result = run(kernel, &signature, &args, 1);

    let last_row = |args: &[Vector]| {
        run(kernel, &signature, args, ROWS).map(|array| formatted(&array, returns, ROWS - 1)).ok()
    };
    let expected = result.as_ref().map(|array| formatted(array, returns, 0)).ok();
    let sliced = |arg: &Vector| arg.expand(ROWS + 2).unwrap().slice(1, ROWS);
    for varying in 0..1_usize << args.len().min(4) {
        let shape = |(at, arg): (usize, &Vector)| match varying >> at & 1 {
            1 => Vector::varying(sliced(arg)),
            _ => arg.clone(),
        };
        let args: Vec<Vector> = args.iter().enumerate().map(shape).collect();
        assert_eq!(last_row(&args), expected, "{name}, with arguments {varying:b} varying");
    }

    // What lies under a NULL must not show: it is as good as a NULL with nothing under it.
    if let Some((first, others)) = args.split_first() {
        let hidden = nullif(&sliced(first), &BooleanArray::from(vec![true; ROWS]))?;
        let [hidden, plain] = [Vector::varying(hidden), Vector::null(&signature.parameters[0])]
            .map(|first| last_row(&[&[first], others].concat()));
        assert_eq!(hidden, plain, "{name}, with its first argument NULL");
    }
    Ok(value(returns.clone(), result?))
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let length = self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn word(&mut self) -> &'a str {
        self.take(|c| c.is_alphanumeric() || "_.-".contains(c))
    }

    fn expression(&mut self) -> Result<Operand> {
        let left = self.term()?;
        if !self.eat(" ") {
            return Ok(left);
        }
        let operator = self.take(|c| c != ' ');
        self.eat(" ");
        call(operator, &[left, self.term()?])
    }

    fn term(&mut self) -> Result<Operand> {
        let mut operand = self.primary()?;
        while self.eat("::") {
            let ty = self.type_name()?;
            operand = value(ty.clone(), cast_to(&operand, &ty)?);
        }
        Ok(operand)
    }

    fn primary(&mut self) -> Result<Operand> {
        if self.eat("[") {
            return call("list_value", &self.arguments("]")?);
        }
        if self.eat("~(") {
            return call("~", &self.arguments(")")?);
        }
        if self.eat("'") {
            let text = Vector::of(self.take(|c| c != '\''));
            self.eat("'");
            return Ok(Operand { is_literal: true, ..value(Type::Varchar, text.array) });
        }
        let word = self.word();
        if self.eat("(") {
            return call(word, &self.arguments(")")?);
        }
        if self.eat(" := ") {
            return Ok(Operand { name: word.to_owned(), ..self.expression()? });
        }
        let digits = word.bytes().filter(u8::is_ascii_digit).count() as u8;
        let ty = match (word, word.split_once('.')) {
            ("NULL", _) => return Ok(value(Type::Null, Vector::null(&Type::Null).array)),
            ("true" | "false", _) => Type::Boolean,
            _ if word.contains('e') => Type::Double,
            (_, Some((_, fraction))) => Type::decimal(digits, fraction.len() as u8),
            _ if word.parse::<i32>().is_ok() => Type::Integer,
            _ => Type::BigInt,
        };
        let array = converted(&Vector::of(word).array, &Type::Varchar, &ty)?;
        Ok(Operand { is_literal: true, ..value(ty, array) })
    }

    fn arguments(&mut self, closer: &str) -> Result<Vec<Operand>> {
        let mut arguments = Vec::new();
        while !self.eat(closer) {
            arguments.push(self.expression()?);
            self.eat(", ");
        }
        Ok(arguments)
    }

    fn type_name(&mut self) -> Result<Type> {
        let name = self.word();
        let ty = if self.eat("(") {
            let digits = self.arguments(")")?;
            let [precision, scale] = [0, 1].map(|at| digits[at].constant_integer().unwrap() as u8);
            Type::decimal(precision, scale)
        } else if name == "TIMESTAMPTZ" {
            Type::TimestampTz
        } else {
            let temporal = [Type::Date, Type::Time, Type::Timestamp, Type::Interval];
            let others = [Type::Boolean, Type::Float, Type::Double, Type::Varchar, Type::Blob];
            let mut types = INTEGERS.into_iter().chain(temporal).chain(others);
            types.find(|ty| ty.to_string() == name).expect("a type")
        };
        Ok(if self.eat("[]") { Type::list(ty) } else { ty })
    }
}
