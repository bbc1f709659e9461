//! The name of a select item that has no alias, as DuckDB spells it.

use std::fmt::{self, Display, Formatter};

use sqlparser::ast::{
    self, AccessExpr, BinaryOperator, CastKind, FunctionArg, FunctionArgExpr, FunctionArguments,
    UnaryOperator,
};

use crate::data::{same_name, sql_identifier};
use crate::plan::Expr;

pub(super) fn column_name(written: &ast::Expr, bound: &Expr) -> String {
    let last = match written {
        ast::Expr::Nested(inner) => return column_name(inner, bound),
        ast::Expr::Identifier(name) => Some(name),
        ast::Expr::CompoundIdentifier(path) => path.last(),
        ast::Expr::CompoundFieldAccess { access_chain, .. } => match access_chain.last() {
            Some(AccessExpr::Dot(ast::Expr::Identifier(name))) => Some(name),
            _ => None,
        },
        _ => None,
    };
    match (last, bound.as_column()) {
        // A column keeps the case that its table gave it.
        (Some(name), Some(column)) if same_name(&name.value, &column.name) => {
            column.name.to_string()
        }
        (Some(name), _) => name.value.clone(),
        (None, _) => Spelled(written).to_string(),
    }
}

pub(super) struct Spelled<'a>(pub &'a ast::Expr);

fn list<T>(
    f: &mut Formatter<'_>,
    items: &[T],
    write: impl Fn(&mut Formatter<'_>, &T) -> fmt::Result,
) -> fmt::Result {
    items.iter().enumerate().try_for_each(|(index, item)| {
        f.write_str(if index == 0 { "" } else { ", " })?;
        write(f, item)
    })
}

impl Display for Spelled<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        use ast::Expr as E;
        match self.0 {
            E::Identifier(name) => f.write_str(&sql_identifier(&name.value)),
            E::Nested(inner) => Self(inner).fmt(f),
            E::BinaryOp { left, op: BinaryOperator::NotEq, right } => {
                write!(f, "({} != {})", Self(left), Self(right))
            }
            E::BinaryOp { left, op, right } => write!(f, "({} {op} {})", Self(left), Self(right)),
            E::UnaryOp { op: UnaryOperator::Not, expr } => write!(f, "(NOT {})", Self(expr)),
            E::UnaryOp { op, expr } if !matches!(**expr, E::Value(_)) => {
                write!(f, "({op}({}))", Self(expr))
            }
            E::IsNull(expr) => write!(f, "({} IS NULL)", Self(expr)),
            E::IsNotNull(expr) => write!(f, "({} IS NOT NULL)", Self(expr)),
            E::Cast { kind: CastKind::Cast | CastKind::DoubleColon, expr, data_type, .. } => {
                write!(f, "CAST({} AS {data_type})", Self(expr))
            }
            E::TypedString(typed) => write!(f, "CAST({} AS {})", typed.value, typed.data_type),
            E::Array(array) => {
                f.write_str("list_value(")?;
                list(f, &array.elem, |f, item| Spelled(item).fmt(f))?;
                f.write_str(")")
            }
            E::Function(call) => spell_call(f, call),
            E::Ceil { expr, .. } => write!(f, "ceil({})", Self(expr)),
            E::Floor { expr, .. } => write!(f, "floor({})", Self(expr)),
            E::Extract { field, expr, .. } => {
                let part = field.to_string().replace('\'', "");
                write!(f, "date_part('{part}', {})", Self(expr))
            }
            E::Between { .. } | E::In { .. } | E::Like { .. } | E::ILike { .. } => {
                write!(f, "({})", self.0)
            }
            other => other.fmt(f),
        }
    }
}

fn spell_call(f: &mut Formatter<'_>, call: &ast::Function) -> fmt::Result {
    let FunctionArguments::List(arguments) = &call.args else { return call.fmt(f) };
    let name = call.name.to_string().to_lowercase();
    match (name.as_str(), arguments.args.as_slice()) {
        ("count", [] | [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)]) => {
            f.write_str("count_star(")?
        }
        (name, args) => {
            write!(f, "{}(", if name == "coalesce" { "COALESCE" } else { name })?;
            arguments
                .duplicate_treatment
                .iter()
                .try_for_each(|distinct| write!(f, "{distinct} "))?;
            list(f, args, |f, arg| match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Spelled(value).fmt(f),
                other => other.fmt(f),
            })?;
        }
    }
    arguments.clauses.iter().try_for_each(|clause| write!(f, " {clause}"))?;
    f.write_str(")")?;
    call.filter.iter().try_for_each(|filter| write!(f, " FILTER (WHERE {})", Spelled(filter)))?;
    call.over.iter().try_for_each(|window| write!(f, " OVER {window}"))
}
