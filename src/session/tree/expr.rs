//! The expressions and the columns of a tree.

use std::fmt;
use std::hash::{Hash, Hasher};

use arrow::datatypes::DataType;

use crate::data::interchange::export_schema;
use crate::data::{self, Field, Type};
use crate::functions::cast::OnFailure;
use crate::pipeline::with_deep_stack;
use crate::plan::{self, LambdaKind, WindowFunction};
use crate::session::Value;

/// A column of a plan. Two are equal only if they are the very same, whatever their names, so an
/// expression's column can be looked up among those of its node's inputs.
#[derive(Clone, PartialEq)]
pub struct Column(pub(super) plan::Column);

/// A typed expression, whose operands already have the types that it takes. `Display` spells it
/// much as SQL would.
#[derive(Clone, Copy)]
pub struct Expr<'a>(pub(super) &'a plan::Expr);

/// What an [`Expr`] does with its [operands](Expr::operands).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ExprKind<'a> {
    /// A column of the node's input, or of the table that it scans.
    Column(Column),
    /// A constant.
    Literal(Value),
    /// A `$name`, in lower case.
    Parameter(&'a str),
    /// A scalar function, or an operator such as `+`.
    Call(&'a str),
    /// An aggregate function. Its operands end with any keys of its ORDER BY, and then its FILTER.
    #[non_exhaustive]
    Aggregate {
        /// Such as `sum`.
        name: &'a str,
        /// Whether it takes each value once.
        is_distinct: bool,
    },
    /// A window function, or an aggregate over a window.
    Window(&'a str),
    /// Compares its two operands.
    Compare(Comparison),
    /// CAST to its own type.
    Cast,
    /// TRY_CAST to its own type.
    TryCast,
    /// Whether all its operands hold.
    And,
    /// Whether any of its operands holds.
    Or,
    /// Whether its operand is false.
    Not,
    /// Whether its operand is NULL.
    IsNull,
    /// Its operands are pairs of a condition and a result, and then the ELSE result.
    Case,
    /// The first of its operands that is not NULL.
    Coalesce,
    /// Whether its first operand equals one of the others.
    InList,
    /// Its operand, or NULL where that fails.
    Try,
    /// Such as `list_transform`. Its operands are a list, a body, and perhaps a start.
    Lambda(&'a str),
    /// Its second operand, which has the first as a `Variable`.
    Let,
    /// A parameter of a `Lambda` around it, or the value of a `Let`.
    Variable,
    /// Drops early the rows that a join or a top-k above would drop.
    DynamicFilter,
}

/// How an expression compares two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Comparison {
    /// `=`
    Eq,
    /// `<>`
    NotEq,
    /// `<`
    Lt,
    /// `<=`
    LtEq,
    /// `>`
    Gt,
    /// `>=`
    GtEq,
    /// `IS DISTINCT FROM`
    Distinct,
    /// `IS NOT DISTINCT FROM`
    NotDistinct,
}

fn comparison(own: data::Comparison) -> Comparison {
    match own {
        data::Comparison::Eq => Comparison::Eq,
        data::Comparison::NotEq => Comparison::NotEq,
        data::Comparison::Lt => Comparison::Lt,
        data::Comparison::LtEq => Comparison::LtEq,
        data::Comparison::Gt => Comparison::Gt,
        data::Comparison::GtEq => Comparison::GtEq,
        data::Comparison::Distinct => Comparison::Distinct,
        data::Comparison::NotDistinct => Comparison::NotDistinct,
    }
}

fn arrow_type(ty: &Type) -> DataType {
    export_schema(&[Field::new("", ty.clone())], "UTC").field(0).data_type().clone()
}

impl Column {
    /// For people. Several columns may have it.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Its type in Arrow.
    pub fn data_type(&self) -> DataType {
        arrow_type(&self.0.ty)
    }

    /// Its type in SQL, such as `DECIMAL(9,2)`.
    pub fn type_name(&self) -> String {
        self.0.ty.to_string()
    }
}

impl<'a> Expr<'a> {
    /// What it does.
    pub fn kind(self) -> ExprKind<'a> {
        use plan::ExprKind as Own;
        match &self.0.kind {
            Own::Column(column) => ExprKind::Column(Column(column.clone())),
            Own::Literal(_) => ExprKind::Literal(Value(self.0.clone())),
            Own::Parameter(name) => ExprKind::Parameter(name),
            Own::Call(call) => ExprKind::Call(call.function.name),
            Own::CustomCall(custom) => ExprKind::Call(custom.function.name),
            Own::Aggregate(call) => ExprKind::Aggregate {
                name: call.function.function.name,
                is_distinct: call.is_distinct,
            },
            Own::Window(call) => ExprKind::Window(match &call.function {
                WindowFunction::Builtin(builtin) => builtin.function.name,
                WindowFunction::Aggregate(call) => call.function.function.name,
            }),
            Own::Compare(own) => ExprKind::Compare(comparison(*own)),
            Own::Cast(OnFailure::Error) => ExprKind::Cast,
            Own::Cast(OnFailure::Null) => ExprKind::TryCast,
            Own::And => ExprKind::And,
            Own::Or => ExprKind::Or,
            Own::Not => ExprKind::Not,
            Own::IsNull => ExprKind::IsNull,
            Own::Case => ExprKind::Case,
            Own::Coalesce => ExprKind::Coalesce,
            Own::InList => ExprKind::InList,
            Own::Try => ExprKind::Try,
            Own::Lambda(LambdaKind::Transform) => ExprKind::Lambda("list_transform"),
            Own::Lambda(LambdaKind::Filter) => ExprKind::Lambda("list_filter"),
            Own::Lambda(LambdaKind::Reduce) => ExprKind::Lambda("list_reduce"),
            Own::Let => ExprKind::Let,
            Own::Shared | Own::Variable { .. } => ExprKind::Variable,
            Own::DynamicFilter(_) => ExprKind::DynamicFilter,
            Own::Grouping | Own::Unnest | Own::Subquery(_) => unreachable!("these become nodes"),
        }
    }

    /// The expressions that it is computed from.
    pub fn operands(self) -> Vec<Self> {
        self.0.args.iter().map(Self).collect()
    }

    /// This expression and all within it, each before its operands.
    pub fn descendants(self) -> impl Iterator<Item = Self> {
        self.0.nodes().map(Self)
    }

    /// Its type in Arrow.
    pub fn data_type(self) -> DataType {
        arrow_type(&self.0.ty)
    }

    /// Its type in SQL, such as `DECIMAL(9,2)`.
    pub fn type_name(self) -> String {
        self.0.ty.to_string()
    }
}

impl Eq for Column {}

impl Hash for Column {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.id.hash(state);
    }
}

impl fmt::Debug for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Column({} {})", self.0.name, self.0.ty)
    }
}

impl fmt::Display for Expr<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        with_deep_stack(|| fmt::Display::fmt(self.0, f))
    }
}

impl fmt::Debug for Expr<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Expr({self})")
    }
}
