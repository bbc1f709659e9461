//! Typed expressions. Operands already have the types that their operation takes.

use std::sync::Arc;

use arrow::array::{Array, AsArray};
use serde::{Deserialize, Serialize};

use super::{AggregateCall, Column, DynamicFilterUse, FunctionRef, Plan, WindowCall};
use crate::Span;
use crate::data::{Comparison, Storable, Type, Vector, compact};
use crate::functions::Kernel;
use crate::functions::cast::OnFailure;
use crate::functions::scalar::CustomScalar;
use crate::pipeline::cancel;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Literal {
    pub value: Vector,
    /// Written as a bare number or string, and so free to adapt to the type beside it.
    pub is_bare: bool,
    /// Given as `$name`, so text is never rounded to fit a number beside it.
    pub is_parameter: bool,
    /// Given with no type, so it is a number wherever it reads as one.
    pub is_untyped: bool,
}

impl PartialEq for Literal {
    fn eq(&self, other: &Self) -> bool {
        *self.value.array == *other.value.array
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum SubqueryKind {
    /// The value of the argument, which is a column of the subquery's only row.
    Scalar,
    Exists,
    /// Whether the argument, a condition, holds for any row: three-valued, as IN is.
    Any,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Subquery {
    pub kind: SubqueryKind,
    pub plan: Plan,
    /// Stands for the subquery once it has become a join.
    pub result: Column,
}

impl PartialEq for Subquery {
    fn eq(&self, other: &Self) -> bool {
        self.result == other.result
    }
}

/// The parameters of a body are an element and its position, after the result so far for `Reduce`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum LambdaKind {
    Transform,
    Filter,
    Reduce,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum ExprKind {
    Column(Column),
    Literal(Literal),
    /// A `$name` that has a type and no value yet. A plan with one can be read, but not run.
    Parameter(Arc<str>),
    Call(FunctionRef<Kernel>),
    /// A call of a function of the program that embeds the engine.
    CustomCall(CustomScalar),
    Cast(OnFailure),
    Compare(Comparison),
    /// Any number of arguments. An argument that can fail sees only the rows still undecided.
    And,
    Or,
    Not,
    IsNull,
    /// Pairs of a condition and its result, then the ELSE result.
    Case,
    Coalesce,
    /// Whether the first argument equals one of the others.
    InList,
    /// The second argument, in which `Shared` stands for the first.
    Let,
    Shared,
    /// A list, a body to compute for each of its elements, and for `Reduce` an optional start.
    Lambda(LambdaKind),
    /// A parameter of the lambda that is `depth` lambdas further out than the innermost. Having no
    /// name or id, it lets equal lambdas compare equal, and move into the body of another.
    Variable {
        depth: usize,
        position: usize,
    },
    /// The argument, or NULL for the rows where it fails.
    Try,
    /// Only as a condition of a scan or a filter: whether its argument, a column, passes.
    DynamicFilter(DynamicFilterUse),
    /// Only as an entry of an aggregate node, once the binder is done.
    Aggregate(AggregateCall),
    /// Only as an entry of a window node, once the binder is done.
    Window(Box<WindowCall>),
    /// Only while binding: `grouping(…)`, which tells the keys that a row is not grouped by.
    Grouping,
    /// Only while binding: becomes a flat_map.
    Unnest,
    /// Only while binding: becomes a join.
    Subquery(Box<Subquery>),
}

impl ExprKind {
    /// Whether it cannot be computed from one row alone.
    pub fn needs_a_node(&self) -> bool {
        matches!(
            self,
            Self::Aggregate(_)
                | Self::Window(_)
                | Self::Grouping
                | Self::Unnest
                | Self::Subquery(_)
        )
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Expr {
    pub kind: ExprKind,
    pub args: Vec<Expr>,
    pub ty: Type,
    /// Where it was written, for errors. It takes no part in equality.
    pub span: Option<Span>,
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        cancel::spend(1);
        self.kind == other.kind && self.ty == other.ty && self.args == other.args
    }
}

impl Expr {
    pub fn new(kind: ExprKind, args: Vec<Expr>, ty: Type) -> Self {
        cancel::spend(1);
        Self { kind, args, ty, span: None }
    }

    pub fn constant(value: Vector, ty: Type) -> Self {
        let value = Vector::constant(compact(&value.array));
        Self::new(
            ExprKind::Literal(Literal {
                value,
                is_bare: false,
                is_parameter: false,
                is_untyped: false,
            }),
            Vec::new(),
            ty,
        )
    }

    pub fn literal(value: impl Storable, ty: Type) -> Self {
        Self::constant(Vector::of(value), ty)
    }

    pub fn boolean(value: bool) -> Self {
        Self::literal(value, Type::Boolean)
    }

    pub fn null(ty: Type) -> Self {
        Self::constant(Vector::null(&ty), ty)
    }

    /// Both sides have one type.
    pub fn compare(self, op: Comparison, other: Expr) -> Self {
        Self::new(ExprKind::Compare(op), vec![self, other], Type::Boolean)
    }

    pub fn negated(self) -> Self {
        Self::new(ExprKind::Not, vec![self], Type::Boolean)
    }

    pub fn null_test(self) -> Self {
        Self::new(ExprKind::IsNull, vec![self], Type::Boolean)
    }

    pub fn all(conditions: Vec<Expr>) -> Self {
        Self::connect(ExprKind::And, conditions)
    }

    pub fn any(conditions: Vec<Expr>) -> Self {
        Self::connect(ExprKind::Or, conditions)
    }

    /// One flat AND or OR.
    pub fn connect(connective: ExprKind, conditions: Vec<Expr>) -> Self {
        let mut flat = Vec::with_capacity(conditions.len());
        for condition in conditions {
            if condition.kind == connective {
                flat.extend(condition.args)
            } else {
                flat.push(condition)
            }
        }
        match flat.len() {
            0 => Self::boolean(connective == ExprKind::And),
            1 => flat.remove(0),
            _ => Self::new(connective, flat, Type::Boolean),
        }
    }

    /// `CASE WHEN condition THEN self ELSE otherwise END`, where both results have one type.
    pub fn when(self, condition: Expr, otherwise: Expr) -> Self {
        let ty = self.ty.clone();
        Self::new(ExprKind::Case, vec![condition, self, otherwise], ty)
    }

    /// The cast must be possible.
    pub fn cast(self, ty: &Type) -> Self {
        if self.ty == *ty {
            return self;
        }
        let span = self.span;
        Self::new(ExprKind::Cast(OnFailure::Error), vec![self], ty.clone()).at(span)
    }

    pub fn at(mut self, span: Option<Span>) -> Self {
        self.span = span;
        self
    }

    /// Moves the expression out, and leaves a husk that must be overwritten.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(ExprKind::And, Vec::new(), Type::Boolean))
    }

    /// The conditions that must all hold for this one to.
    pub fn conjuncts(self) -> Vec<Expr> {
        match self.kind {
            ExprKind::And => self.args.into_iter().flat_map(Self::conjuncts).collect(),
            _ if self.as_boolean() == Some(true) => Vec::new(),
            _ => vec![self],
        }
    }

    pub fn as_column(&self) -> Option<&Column> {
        if let ExprKind::Column(column) = &self.kind { Some(column) } else { None }
    }

    pub fn as_literal(&self) -> Option<&Vector> {
        if let ExprKind::Literal(literal) = &self.kind { Some(&literal.value) } else { None }
    }

    /// A literal for each element, if it is a literal list that is not NULL.
    pub fn list_items(&self) -> Option<Vec<Self>> {
        let Type::List(ty) = &self.ty else { return None };
        let elements = self.as_literal()?.array.as_list::<i32>().iter().next()??;
        let item = |at| Self::constant(Vector::constant(elements.slice(at, 1)), Type::clone(ty));
        Some((0..elements.len()).map(item).collect())
    }

    pub fn as_boolean(&self) -> Option<bool> {
        self.as_literal().filter(|_| self.ty == Type::Boolean)?.get(0)
    }

    /// Whether it is a comparison that a hash table can answer.
    pub fn is_equality(&self) -> bool {
        matches!(self.kind, ExprKind::Compare(Comparison::Eq | Comparison::NotDistinct))
    }

    pub fn is_null_literal(&self) -> bool {
        self.as_literal().is_some_and(|value| value.array.is_null(0))
    }
}
