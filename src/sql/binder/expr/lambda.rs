//! The functions that take a lambda, and `ANY` over a list, which is bound as one.

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr};

use super::typing::{cast, condition, sharing};
use super::unnest::listed;
use crate::data::{Comparison, Field, Type, same_name};
use crate::functions::cast::OnFailure;
use crate::functions::coercion::common_type;
use crate::plan::{Expr, ExprKind, LambdaKind};
use crate::sql::binder::{Binder, place_of};
use crate::{Error, Result};

/// An expression that is known to be a list.
struct TypedList {
    list: Expr,
    element: Type,
}

/// Checks that the argument of `function` is a list. A bare NULL passes as one.
fn as_list(list: Expr, function: &str) -> Result<TypedList> {
    let list = listed(list);
    let Some(element) = list.ty.element().cloned() else {
        let message = format!("`{function}` needs a list, but this is {}", list.ty);
        return Err(Error::types(message).at(list.span));
    };
    Ok(TypedList { list, element })
}

fn variable(depth: usize, position: usize, ty: &Type) -> Expr {
    Expr::new(ExprKind::Variable { depth, position }, Vec::new(), ty.clone())
}

fn transform(list: Expr, body: Expr) -> Expr {
    let ty = Type::list(body.ty.clone());
    Expr::new(ExprKind::Lambda(LambdaKind::Transform), vec![list, body], ty)
}

/// `expr`, adjusted to read the same parameters from inside so many more `lambdas`.
pub(in crate::sql::binder) fn moved_inside(mut expr: Expr, lambdas: usize) -> Expr {
    fn shift(expr: &mut Expr, by: usize, own_lambdas: usize) {
        if let ExprKind::Variable { depth, .. } = &mut expr.kind
            && *depth >= own_lambdas
        {
            *depth += by;
        }
        let is_lambda = matches!(expr.kind, ExprKind::Lambda(_));
        for (index, arg) in expr.args.iter_mut().enumerate() {
            shift(arg, by, own_lambdas + usize::from(is_lambda && index == 1));
        }
    }
    shift(&mut expr, lambdas, 0);
    expr
}

/// Refuses what is computed by a plan node of its own, and so cannot see a lambda's parameters.
fn check_body(body: &Expr) -> Result<()> {
    for node in body.nodes().filter(|node| node.kind.needs_a_node()) {
        if matches!(node.kind, ExprKind::Subquery(_)) {
            return Err(Error::unsupported("a subquery in a lambda").at(node.span));
        }
        if node.find(|kind| matches!(kind, ExprKind::Variable { .. })).is_some() {
            let what = "a parameter of a lambda in an aggregate, a window or UNNEST";
            return Err(Error::unsupported(what).at(node.span));
        }
    }
    Ok(())
}

impl Binder<'_> {
    /// The parameter of a lambda that has this name. It hides any column.
    pub(in crate::sql::binder) fn lambda_parameter(&self, name: &ast::Ident) -> Option<Expr> {
        self.lambdas.iter().rev().enumerate().find_map(|(depth, parameters)| {
            let position = parameters.iter().position(|p| same_name(&p.name, &name.value))?;
            Some(variable(depth, position, &parameters[position].ty).at(place_of(name)))
        })
    }

    pub(in crate::sql::binder) fn lambda_call(
        &mut self,
        kind: LambdaKind,
        name: &ast::Ident,
        receiver: Option<Expr>,
        args: &[FunctionArg],
    ) -> Result<Expr> {
        let span = place_of(name);
        let misuse = || {
            Error::types(format!("`{name}` takes a list and a lambda, such as `x -> x + 1`"))
                .at(span)
        };
        let args = args.iter().map(|arg| match arg {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Ok(value),
            _ => Err(misuse()),
        });
        let args = args.collect::<Result<Vec<_>>>()?;
        let (list, rest) = match (receiver, &args[..]) {
            (Some(list), rest) => (list, rest),
            (None, [list, rest @ ..]) => (self.expr(list)?, rest),
            (None, []) => return Err(misuse()),
        };
        let TypedList { list, element } = as_list(list, &name.value)?;
        let call = match (kind, rest) {
            (LambdaKind::Transform, [ast::Expr::Lambda(lambda)]) => {
                transform(list, self.lambda_body(lambda, &[&element])?)
            }
            (LambdaKind::Filter, [ast::Expr::Lambda(lambda)]) => {
                let body = condition(self.lambda_body(lambda, &[&element])?)?;
                Expr::new(ExprKind::Lambda(kind), vec![list, body], Type::list(element))
            }
            (LambdaKind::Reduce, [ast::Expr::Lambda(lambda), start @ ..]) if start.len() < 2 => {
                let start = self.exprs(start.iter().copied())?.pop();
                self.reduce(list, element, lambda, start)?
            }
            _ => return Err(misuse()),
        };
        Ok(call.at(span))
    }

    /// The accumulator has the common type of the start and of the body's first result. If that
    /// is not the type of the start, the body is bound again with it.
    fn reduce(
        &mut self,
        mut list: Expr,
        mut element: Type,
        lambda: &ast::LambdaFunction,
        start: Option<Expr>,
    ) -> Result<Expr> {
        let first = match &start {
            Some(start) if start.ty != Type::Null => start.ty.clone(),
            _ => element.clone(),
        };
        let mut body = self.lambda_body(lambda, &[&first, &element])?;
        let ty = common_type(&first, &body.ty).unwrap_or_else(|| body.ty.clone());
        let converted = |expr: Expr, ty: &Type| {
            let span = expr.span;
            cast(expr, ty, OnFailure::Error, span)
        };
        if start.is_none() {
            list = converted(list, &Type::list(ty.clone()))?;
            element = ty.clone();
        }
        if ty != first {
            body = self.lambda_body(lambda, &[&ty, &element])?;
        }
        let mut args = vec![list, converted(body, &ty)?];
        if let Some(start) = start {
            args.push(converted(start, &ty)?);
        }
        Ok(Expr::new(ExprKind::Lambda(LambdaKind::Reduce), args, ty))
    }

    /// The body of a lambda whose parameters have these `types`, and may end with a position.
    fn lambda_body(&mut self, lambda: &ast::LambdaFunction, types: &[&Type]) -> Result<Expr> {
        let needed = types.len();
        let given = lambda.params.len();
        if !(needed..=needed + 1).contains(&given) {
            return Err(Error::types(format!(
                "this lambda must have {needed} or {} parameters, not {given}",
                needed + 1
            ))
            .at(lambda.params.first().and_then(|parameter| place_of(&parameter.name))));
        }
        let typed = lambda.params.iter().zip(types.iter().copied().chain([&Type::BigInt]));
        let parameters = typed.map(|(parameter, ty)| Field::new(&parameter.name.value, ty.clone()));
        let body = self.inside_lambda(parameters.collect(), &lambda.body)?;
        check_body(&body)?;
        Ok(body)
    }

    fn inside_lambda(&mut self, parameters: Vec<Field>, expr: &ast::Expr) -> Result<Expr> {
        self.lambdas.push(parameters);
        let bound = self.expr(expr);
        self.lambdas.pop();
        bound
    }

    /// Whether `left op element` holds for any element of `list`: three-valued, as IN is.
    pub(in crate::sql::binder) fn any_element(
        &mut self,
        left: &ast::Expr,
        op: Comparison,
        list: &ast::Expr,
    ) -> Result<Expr> {
        let TypedList { list, element } = as_list(self.expr(list)?, "ANY")?;
        if op == Comparison::Eq
            && let Some(items) = self.constant_items(&list).filter(|items| !items.is_empty())
        {
            let operands = [vec![self.expr(left)?], items].concat();
            return Ok(Expr::new(ExprKind::InList, self.comparable(op, operands)?, Type::Boolean));
        }
        let left = self.inside_lambda(Vec::new(), left)?;
        let tests = transform(list, self.compare(op, left, variable(0, 0, &element))?);
        sharing(tests, |tests| {
            let has = |answer| -> Result<Expr> {
                let position = self.call("list_position", vec![tests.clone(), answer], None)?;
                Ok(position.null_test().negated())
            };
            let unknown = Expr::null(Type::Boolean);
            let otherwise = unknown.clone().when(has(unknown)?, Expr::boolean(false));
            Ok(Expr::boolean(true).when(has(Expr::boolean(true))?, otherwise))
        })
    }

    /// The elements of `list`, if it is the same for every row and at every time.
    fn constant_items(&self, list: &Expr) -> Option<Vec<Expr>> {
        let is_fixed = list.is_constant() && !list.reads_clock();
        let value = is_fixed.then(|| list.evaluate(self.environment))?.ok()?;
        Expr::constant(value, list.ty.clone()).list_items()
    }
}
