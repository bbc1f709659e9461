//! Builds well-typed expressions: picks overloads, finds common types and inserts the casts.

use super::arguments::Argument;
use super::collation::collation_of_call;
use super::literal::{numbers_if_all_parameters, numeric_parameter, parameter_as_number};
use crate::data::{Comparison, Type};
use crate::functions::Function;
use crate::functions::aggregate::AGGREGATES;
use crate::functions::cast::{OnFailure, can_cast};
use crate::functions::coercion::{Operand, common_operand_type_or, without_rounding};
use crate::functions::scalar::SCALARS;
use crate::plan::{AggregateCall, Expr, ExprKind, FunctionRef};
use crate::sql::binder::Binder;
use crate::{Error, Result, Span};

/// Operands are folded as they are bound, so a constant is never deeper than this, and looking no
/// further keeps a long chain linear.
const DEEPEST_CONSTANT: usize = 8;

/// An operand of up to this many nodes is repeated, where a larger one is computed once.
const LARGEST_REPEATED: usize = 8;

/// A call whose overload has been chosen.
pub(in crate::sql::binder) struct TypedCall<F> {
    pub function: F,
    /// The arguments, cast to the types of the overload's parameters.
    pub args: Vec<Expr>,
    pub returns: Type,
}

pub(in crate::sql::binder) struct CaseArm {
    pub when: Expr,
    pub then: Expr,
}

/// Two types that have no common type, and the place of their expressions.
struct Clash {
    a: Type,
    b: Type,
    span: Option<Span>,
}

fn is_shallow(expr: &Expr, depth: usize) -> bool {
    depth > 0 && expr.args.iter().all(|arg| is_shallow(arg, depth - 1))
}

/// In a test for equality, text is compared as the other type, and a boolean as a number.
fn type_for_equality(a: &Type, b: &Type) -> Option<Type> {
    match (a, b) {
        (Type::Varchar, other) | (other, Type::Varchar) => Some(other.clone()),
        (Type::Boolean, number) | (number, Type::Boolean) if number.is_numeric() => {
            Some(number.clone())
        }
        _ => None,
    }
}

/// JSON is compared with a value of another type as that type, so 10 is not less than 9.
fn type_beside_json(a: &Type, b: &Type) -> Option<Type> {
    match (a, b) {
        (Type::Json, other) | (other, Type::Json) => Some(other.clone()),
        _ => None,
    }
}

/// The expression that `use_it` builds, which may mention `value` several times. A large or
/// volatile `value` is still computed only once.
pub(in crate::sql::binder) fn sharing(
    value: Expr,
    use_it: impl FnOnce(Expr) -> Result<Expr>,
) -> Result<Expr> {
    if value.nodes().nth(LARGEST_REPEATED).is_none() && !value.is_volatile() {
        return use_it(value);
    }
    let body = use_it(Expr::new(ExprKind::Shared, Vec::new(), value.ty.clone()))?;
    let ty = body.ty.clone();
    Ok(Expr::new(ExprKind::Let, vec![value, body], ty))
}

pub(in crate::sql::binder) fn cast(
    expr: Expr,
    ty: &Type,
    on_failure: OnFailure,
    span: Option<Span>,
) -> Result<Expr> {
    if !can_cast(&expr.ty, ty) {
        return Err(Error::types(format!("{} cannot be cast to {ty}", expr.ty)).at(span));
    }
    // Even a cast to its own type stops a literal from adapting.
    Ok(match expr.as_literal() {
        Some(value) if expr.ty == *ty => Expr::constant(value.clone(), ty.clone()),
        None if expr.ty == *ty => expr,
        _ => Expr::new(ExprKind::Cast(on_failure), vec![expr], ty.clone()).at(span),
    })
}

fn cast_all(exprs: Vec<Expr>, ty: &Type) -> Vec<Expr> {
    exprs.into_iter().map(|expr| expr.cast(ty)).collect()
}

/// The first place that is known within `exprs`.
pub(in crate::sql::binder) fn first_place<'a>(
    exprs: impl IntoIterator<Item = &'a Expr>,
) -> Option<Span> {
    exprs.into_iter().flat_map(Expr::nodes).find_map(|node| node.span)
}

/// `expr` as the condition of WHERE, AND, CASE and the like.
pub(in crate::sql::binder) fn condition(expr: Expr) -> Result<Expr> {
    let is_convertible = matches!(expr.ty, Type::Boolean | Type::Null | Type::Varchar | Type::Json);
    if is_convertible || expr.ty.is_numeric() {
        return Ok(expr.cast(&Type::Boolean));
    }
    Err(Error::types(format!("a condition must be BOOLEAN, but this is {}", expr.ty))
        .at(first_place([&expr])))
}

impl Binder<'_> {
    /// Describes `expr` for the choice of a type, and folds it if it is constant. `now()` is
    /// not, if the query turns out to be continuous.
    pub(in crate::sql::binder) fn operand(&self, expr: &mut Expr, name: String) -> Operand {
        if expr.as_literal().is_none()
            && is_shallow(expr, DEEPEST_CONSTANT)
            && expr.is_constant()
            && !expr.reads_clock()
            && let Ok(value) = expr.evaluate(self.environment)
        {
            *expr = Expr::constant(value, expr.ty.clone()).at(expr.span);
        }
        let is_literal = matches!(&expr.kind, ExprKind::Literal(literal) if literal.is_bare);
        let name = match expr.as_column() {
            Some(column) if name.is_empty() => column.name.to_string(),
            _ => name,
        };
        Operand { ty: expr.ty.clone(), constant: expr.as_literal().cloned(), is_literal, name }
    }

    /// Makes numbers of the parameters that read as one, unless `function` wants them as text.
    fn read_parameters<K>(
        &self,
        function: &Function<K>,
        operands: &mut [Operand],
        args: &mut [Expr],
    ) {
        if !args.iter().any(|arg| numeric_parameter(arg).is_some()) {
            return;
        }
        let as_text = function.resolve(operands).ok().map(|(_, signature)| signature);
        // `greatest($a, $b)` takes text too, but gives a number if it is given numbers.
        let gives_text = as_text.as_ref().is_some_and(|it| it.returns == Type::Varchar);
        if gives_text && let Some(mut numbers) = numbers_if_all_parameters(args) {
            let mut typed =
                Vec::from_iter(numbers.iter_mut().map(|n| self.operand(n, String::new())));
            if function.resolve(&typed).is_ok_and(|(_, signature)| signature.returns.is_numeric()) {
                operands.swap_with_slice(&mut typed);
                args.swap_with_slice(&mut numbers);
                return;
            }
        }
        let mut new_operands = operands.to_vec();
        let mut new_args = args.to_vec();
        for (index, (operand, arg)) in new_operands.iter_mut().zip(&mut new_args).enumerate() {
            let is_text = as_text.as_ref().is_some_and(|it| it.parameters[index] == Type::Varchar);
            if let Some(number) = numeric_parameter(arg).filter(|_| !is_text) {
                *arg = number;
                *operand = self.operand(arg, operand.name.clone());
            }
        }
        if function.resolve(&new_operands).is_ok() {
            operands.swap_with_slice(&mut new_operands);
            args.swap_with_slice(&mut new_args);
        }
    }

    /// Chooses the overload of `function` for these arguments.
    pub(in crate::sql::binder) fn choose<K>(
        &self,
        function: &'static Function<K>,
        args: Vec<Argument>,
        span: Option<Span>,
    ) -> Result<TypedCall<FunctionRef<K>>> {
        let TypedCall { function: overload, args, returns } =
            self.choose_overload(function, args, span)?;
        Ok(TypedCall { function: FunctionRef { function, overload }, args, returns })
    }

    /// As [`choose`](Self::choose), for a function that is not static. The overload is an index.
    pub(in crate::sql::binder) fn choose_overload<K>(
        &self,
        function: &Function<K>,
        given: Vec<Argument>,
        span: Option<Span>,
    ) -> Result<TypedCall<usize>> {
        let mut operands = Vec::with_capacity(given.len());
        let mut args = Vec::with_capacity(given.len());
        for Argument { name, mut value } in given {
            operands.push(self.operand(&mut value, name));
            args.push(value);
        }
        self.read_parameters(function, &mut operands, &mut args);
        let (overload, signature) = function
            .resolve(&operands)
            .map_err(|error| self.unsettled.refusal(&args, span).unwrap_or(error))
            .map_err(|error| error.at(span.or_else(|| first_place(&args))))?;
        // Text is cast to whatever a function needs, but not from a column whose type is in doubt.
        let is_cast_from_text = |(arg, ty): &(&Expr, &Type)| {
            arg.ty == Type::Varchar && !matches!(ty, Type::Varchar | Type::Json)
        };
        let texts = args.iter().zip(&signature.parameters).filter(is_cast_from_text);
        if let Some(refusal) = self.unsettled.refusal(texts.map(|(arg, _)| arg), span) {
            return Err(refusal);
        }
        let converted = |(arg, ty): (Expr, &Type)| {
            let span = arg.span.or(span);
            if arg.ty == *ty { Ok(arg) } else { cast(arg, ty, OnFailure::Error, span) }
        };
        let args =
            args.into_iter().zip(&signature.parameters).map(converted).collect::<Result<_>>()?;
        Ok(TypedCall { function: overload, args, returns: signature.returns })
    }

    /// A call of the scalar function or operator `name`.
    pub(in crate::sql::binder) fn call(
        &self,
        name: &str,
        args: Vec<Expr>,
        span: Option<Span>,
    ) -> Result<Expr> {
        self.call_with_names(name, args.into_iter().map(Argument::positional).collect(), span)
    }

    pub(in crate::sql::binder) fn call_with_names(
        &self,
        name: &str,
        args: Vec<Argument>,
        span: Option<Span>,
    ) -> Result<Expr> {
        let function = SCALARS
            .find(name)
            .ok_or_else(|| Error::unsupported(format!("the operator `{name}`")).at(span))?;
        let collation = collation_of_call(function.name, &args).map_err(|error| error.at(span))?;
        if let Some(collated) = collation {
            return self.collated_call(function.name, args, collated, span);
        }
        let TypedCall { function, args, returns } = self.choose(function, args, span)?;
        let span = span.or_else(|| args.iter().find_map(|arg| arg.span));
        Ok(Expr::new(ExprKind::Call(function), args, returns).at(span))
    }

    /// A call of the aggregate `name` with no modifiers, for the rewrites that need one.
    pub(in crate::sql::binder) fn plain_aggregate(
        &self,
        name: &str,
        args: Vec<Expr>,
    ) -> Result<Expr> {
        let function = AGGREGATES
            .find(name)
            .ok_or_else(|| Error::internal(format!("no aggregate `{name}`")))?;
        let args = args.into_iter().map(Argument::positional).collect();
        let TypedCall { function, args, returns } = self.choose(function, args, None)?;
        let call = AggregateCall {
            function,
            custom: None,
            is_distinct: false,
            order: Vec::new(),
            has_filter: false,
        };
        Ok(Expr::new(ExprKind::Aggregate(call), args, returns))
    }

    /// The common type of `exprs`. `otherwise` is asked about two that no implicit cast joins.
    fn common_type_of(
        &self,
        exprs: &mut [Expr],
        otherwise: &dyn Fn(&Type, &Type) -> Option<Type>,
    ) -> Result<Type, Clash> {
        // Beside a number, a parameter is read as a number: cast from text, it would be rounded.
        if exprs.iter().any(|expr| expr.ty.is_numeric()) {
            for expr in exprs.iter_mut() {
                if let Some(number) = parameter_as_number(expr) {
                    *expr = number;
                }
            }
        }
        let operands: Vec<Operand> =
            exprs.iter_mut().map(|expr| self.operand(expr, String::new())).collect();
        common_operand_type_or(&operands, otherwise).map_err(|(a, b)| Clash {
            a,
            b,
            span: first_place(&*exprs),
        })
    }

    /// `exprs`, cast to one type, as the results of `construct` must be.
    pub(in crate::sql::binder) fn unified(
        &self,
        mut exprs: Vec<Expr>,
        construct: &str,
    ) -> Result<Vec<Expr>> {
        let common =
            self.common_type_of(&mut exprs, &|_, _| None).map_err(|Clash { a, b, span }| {
                self.unsettled.refusal(&exprs, span).unwrap_or_else(|| {
                    Error::types(format!("{construct} cannot mix {a} and {b}"))
                        .at(span)
                        .with_hint("cast one to the type of the other".to_owned())
                })
            })?;
        Ok(cast_all(exprs, &common))
    }

    /// `exprs`, cast to the type in which `op` compares them.
    pub(in crate::sql::binder) fn comparable(
        &self,
        op: Comparison,
        exprs: Vec<Expr>,
    ) -> Result<Vec<Expr>> {
        let mut exprs = numbers_if_all_parameters(&exprs).unwrap_or(exprs);
        self.unsettled.check_comparison(op, &exprs)?;
        let otherwise = |a: &Type, b: &Type| {
            type_beside_json(a, b).or_else(|| type_for_equality(a, b).filter(|_| !op.is_ordering()))
        };
        let common =
            self.common_type_of(&mut exprs, &otherwise).map_err(|Clash { a, b, span }| {
                Error::types(format!("{a} cannot be compared with {b}"))
                    .at(span)
                    .with_hint("cast one to the type of the other".to_owned())
            })?;
        let exact = exprs.iter().fold(common, |common, expr| without_rounding(common, &expr.ty));
        Ok(cast_all(exprs, &exact))
    }

    pub(in crate::sql::binder) fn compare(
        &self,
        op: Comparison,
        left: Expr,
        right: Expr,
    ) -> Result<Expr> {
        let span = left.span.or(right.span);
        let operands = self.comparable(op, vec![left, right])?;
        Ok(Expr::new(ExprKind::Compare(op), operands, Type::Boolean).at(span))
    }

    pub(in crate::sql::binder) fn coalesce(&self, args: Vec<Expr>) -> Result<Expr> {
        let args = self.unified(args, "coalesce")?;
        let ty = args[0].ty.clone();
        Ok(Expr::new(ExprKind::Coalesce, args, ty))
    }

    pub(in crate::sql::binder) fn case(&self, arms: Vec<CaseArm>, otherwise: Expr) -> Result<Expr> {
        let (conditions, mut results): (Vec<Expr>, Vec<Expr>) =
            arms.into_iter().map(|arm| (arm.when, arm.then)).unzip();
        results.push(otherwise);
        let mut conditions = conditions.into_iter();
        // Each condition before its result, and the ELSE last.
        let mut args = Vec::new();
        for result in self.unified(results, "CASE")? {
            args.extend(conditions.next().map(condition).transpose()?);
            args.push(result);
        }
        let ty = args[args.len() - 1].ty.clone();
        Ok(Expr::new(ExprKind::Case, args, ty))
    }
}
