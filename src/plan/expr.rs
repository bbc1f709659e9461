//! Typed expressions. Operands already have the types that their operation takes.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::Array;
use serde::{Deserialize, Serialize};

use super::{Plan, SieveUse, WindowCall};
use crate::Span;
use crate::data::{Comparison, Field, SortOrder, Storable, Type, Vector, compact};
use crate::functions::aggregate::{Aggregation, CustomAggregate, Factory};
use crate::functions::cast::OnFailure;
use crate::functions::scalar::CustomScalar;
use crate::functions::{Function, Kernel, Signature};

/// Names a column wherever it flows, so a rule can move a node without renumbering anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "u64")]
pub(crate) struct ColumnId(u64);

static NEXT_ID: AtomicU64 = AtomicU64::new(0);

/// An id that comes from another process is never given to a new column of this one.
impl From<u64> for ColumnId {
    fn from(id: u64) -> Self {
        NEXT_ID.fetch_max(id.saturating_add(1), Ordering::Relaxed);
        Self(id)
    }
}

pub(crate) type ColumnSet = foldhash::HashSet<ColumnId>;

/// What to put in the place of some columns.
pub(crate) type Substitution = foldhash::HashMap<ColumnId, Expr>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Column {
    pub id: ColumnId,
    /// For people only.
    pub name: Arc<str>,
    pub ty: Type,
}

impl Column {
    /// A column unlike any other.
    pub fn new(name: impl Into<Arc<str>>, ty: Type) -> Self {
        Self { id: ColumnId(NEXT_ID.fetch_add(1, Ordering::Relaxed)), name: name.into(), ty }
    }

    /// A new column for the value of `expr`, named for EXPLAIN.
    pub fn describing(expr: &Expr) -> Self {
        Self::called(expr.to_string(), &expr.ty)
    }

    /// As [`describing`](Self::describing), for a value that other expressions will read.
    pub fn for_operand(expr: &Expr) -> Self {
        Self::called(super::explain::operand(expr).to_string(), &expr.ty)
    }

    fn called(text: String, ty: &Type) -> Self {
        const LONGEST_NAME: usize = 60;
        let cut = text.floor_char_boundary(LONGEST_NAME);
        Self::new(if cut < text.len() { format!("{}…", &text[..cut]) } else { text }, ty.clone())
    }

    /// A new column with the same name and type.
    pub fn twin(&self) -> Self {
        Self::new(self.name.clone(), self.ty.clone())
    }

    pub fn field(&self) -> Field {
        Field::new(&*self.name, self.ty.clone())
    }

    pub fn expr(&self) -> Expr {
        Expr::new(ExprKind::Column(self.clone()), Vec::new(), self.ty.clone())
    }

    /// The entry of a map or an aggregate that passes this column on unchanged.
    pub fn passed(&self) -> (Column, Expr) {
        (self.clone(), self.expr())
    }
}

impl PartialEq for Column {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

/// One form of a function in a registry. Its name and index identify it in any process.
pub(crate) struct FunctionRef<K: 'static> {
    pub function: &'static Function<K>,
    pub overload: usize,
}

impl<K: Copy> FunctionRef<K> {
    pub fn kernel(&self) -> K {
        self.function.overloads[self.overload].kernel
    }
}

impl<K> Clone for FunctionRef<K> {
    fn clone(&self) -> Self {
        Self { function: self.function, overload: self.overload }
    }
}

impl<K> PartialEq for FunctionRef<K> {
    fn eq(&self, other: &Self) -> bool {
        (self.function.name, self.overload) == (other.function.name, other.overload)
    }
}

impl<K> fmt::Debug for FunctionRef<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.function.name)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Literal {
    pub value: Vector,
    /// Written as a bare number or string, and so free to adapt to the type beside it.
    pub is_bare: bool,
    /// Given as `$name` with no type, so it is a number too if it reads as one.
    pub is_parameter: bool,
}

impl PartialEq for Literal {
    fn eq(&self, other: &Self) -> bool {
        *self.value.array == *other.value.array
    }
}

/// A call of an aggregate. Its expression's arguments are those of the function, then a key for
/// each of `order`, then the FILTER condition if it has one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct AggregateCall {
    pub function: FunctionRef<Factory>,
    #[serde(skip)]
    pub custom: Option<CustomAggregate>,
    pub is_distinct: bool,
    pub order: Vec<SortOrder>,
    pub has_filter: bool,
}

impl AggregateCall {
    /// The function's own arguments, the ORDER BY keys and the FILTER condition.
    pub fn split<'a>(&self, args: &'a [Expr]) -> (&'a [Expr], &'a [Expr], Option<&'a Expr>) {
        let (args, filter) = args.split_at(args.len() - usize::from(self.has_filter));
        let (values, keys) = args.split_at(args.len() - self.order.len());
        (values, keys, filter.first())
    }

    /// What the call computes, given the arguments and the type of its expression.
    pub fn aggregation(&self, args: &[Expr], returns: &Type) -> Aggregation {
        let (values, keys, _) = self.split(args);
        let parameters: Vec<Type> = values.iter().map(|value| value.ty.clone()).collect();
        Aggregation {
            factory: self.function.kernel(),
            custom: self.custom.clone(),
            signature: Signature::new(parameters, returns.clone()),
            constants: values.iter().map(|value| value.as_literal().cloned()).collect(),
            is_distinct: self.is_distinct,
            order: keys.iter().map(|key| key.ty.clone()).zip(self.order.iter().copied()).collect(),
        }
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
    Sieve(SieveUse),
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
    fn is_volatile(&self) -> bool {
        match self {
            Self::Call(call) => call.function.is_volatile,
            Self::CustomCall(custom) => custom.function.is_volatile,
            _ => false,
        }
    }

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
        self.kind == other.kind && self.ty == other.ty && self.args == other.args
    }
}

impl Expr {
    pub fn new(kind: ExprKind, args: Vec<Expr>, ty: Type) -> Self {
        Self { kind, args, ty, span: None }
    }

    pub fn constant(value: Vector, ty: Type) -> Self {
        let value = Vector::constant(compact(&value.array));
        Self::new(
            ExprKind::Literal(Literal { value, is_bare: false, is_parameter: false }),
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

    /// This result of the aggregate `call`, or if an outer join left it NULL, the result for no rows.
    pub fn or_aggregate_of_nothing(self, call: &Expr) -> crate::Result<Self> {
        let ExprKind::Aggregate(aggregate) = &call.kind else { return Ok(self) };
        let mut accumulator = aggregate.aggregation(&call.args, &call.ty).create(false);
        accumulator.create(1);
        let of_nothing = Self::constant(Vector::constant(accumulator.finish()?), call.ty.clone());
        Ok(if of_nothing.is_null_literal() {
            self
        } else {
            Self::new(ExprKind::Coalesce, vec![self, of_nothing], call.ty.clone())
        })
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

    /// This expression and all below it, parents first. Subquery plans are not entered.
    pub fn nodes(&self) -> impl Iterator<Item = &Expr> {
        let (mut next, mut waiting) = (Some(self), Vec::new());
        std::iter::from_fn(move || {
            let node = next.take().or_else(|| waiting.pop())?;
            waiting.extend(node.args.iter().rev());
            Some(node)
        })
    }

    pub fn find(&self, is_it: impl Fn(&ExprKind) -> bool) -> Option<&Expr> {
        self.nodes().find(|node| is_it(&node.kind))
    }

    pub fn columns(&self) -> impl Iterator<Item = &Column> {
        self.nodes().filter_map(Self::as_column)
    }

    pub fn column_ids(&self) -> impl Iterator<Item = ColumnId> {
        self.columns().map(|column| column.id)
    }

    /// Whether it reads no column but those in `available`.
    pub fn reads_only(&self, available: &ColumnSet) -> bool {
        self.column_ids().all(|id| available.contains(&id))
    }

    pub fn reads_any(&self, columns: &ColumnSet) -> bool {
        self.column_ids().any(|id| columns.contains(&id))
    }

    pub fn is_volatile(&self) -> bool {
        self.find(ExprKind::is_volatile).is_some()
    }

    /// The name of the first parameter in it that has no value.
    pub fn open_parameter(&self) -> Option<&str> {
        self.nodes().find_map(|node| match &node.kind {
            ExprKind::Parameter(name) => Some(&**name),
            _ => None,
        })
    }

    /// Whether some input might make it raise an error.
    pub fn can_fail(&self) -> bool {
        self.find(|kind| {
            matches!(
                kind,
                ExprKind::Call(_)
                    | ExprKind::CustomCall(_)
                    | ExprKind::Lambda(_)
                    | ExprKind::Cast(OnFailure::Error)
            )
        })
        .is_some()
    }

    /// Whether it has one value that can be computed now.
    pub fn is_constant(&self) -> bool {
        self.is_closed_constant(false, 0)
    }

    fn is_closed_constant(&self, is_inside_let: bool, lambdas: usize) -> bool {
        match &self.kind {
            ExprKind::Column(_) | ExprKind::Parameter(_) => false,
            ExprKind::Shared => is_inside_let,
            ExprKind::Variable { depth, .. } => *depth < lambdas,
            ExprKind::Lambda(_) => self.args.iter().enumerate().all(|(index, arg)| {
                arg.is_closed_constant(is_inside_let, lambdas + usize::from(index == 1))
            }),
            ExprKind::Let => {
                self.args[0].is_closed_constant(is_inside_let, lambdas)
                    && self.args[1].is_closed_constant(true, lambdas)
            }
            kind if kind.is_volatile() => false,
            kind => {
                !kind.needs_a_node()
                    && self.args.iter().all(|arg| arg.is_closed_constant(is_inside_let, lambdas))
            }
        }
    }

    /// Replaces each outermost part for which `replacement` gives something.
    pub fn replace(&mut self, replacement: &mut impl FnMut(&Expr) -> Option<Expr>) {
        match replacement(self) {
            Some(new) => *self = new,
            None => self.args.iter_mut().for_each(|arg| arg.replace(replacement)),
        }
    }

    pub fn substitute(&mut self, substitution: &Substitution) {
        self.replace(&mut |node| substitution.get(&node.as_column()?.id).cloned());
    }

    /// Whether it is NULL whenever all of `columns` are. `false` is always a safe answer.
    pub fn is_null_without(&self, columns: &ColumnSet) -> bool {
        match &self.kind {
            ExprKind::Column(column) => columns.contains(&column.id),
            ExprKind::Compare(Comparison::Distinct | Comparison::NotDistinct) => false,
            ExprKind::Compare(_) | ExprKind::Cast(_) | ExprKind::Not => {
                self.args.iter().any(|arg| arg.is_null_without(columns))
            }
            ExprKind::Call(call)
                if matches!(call.function.name, "+" | "-" | "*" | "/" | "~~" | "~~*") =>
            {
                self.args.iter().any(|arg| arg.is_null_without(columns))
            }
            ExprKind::InList => self.args[0].is_null_without(columns),
            _ => false,
        }
    }
}
