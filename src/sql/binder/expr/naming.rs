//! The name of a select item that has no alias, which is its expression as DuckDB prints it.

use std::fmt::{self, Display, Formatter};
use std::ops::ControlFlow;

use sqlparser::ast::{
    self, AccessExpr, BinaryOperator, CastKind, DataType, DuplicateTreatment, FunctionArg,
    FunctionArgExpr, FunctionArgumentClause, FunctionArguments, NamedWindowDefinition,
    NamedWindowExpr, Subscript, UnaryOperator, VisitMut, VisitorMut, WindowFrame, WindowFrameBound,
    WindowType,
};

use super::interval::interval_function;
use super::operator::{RegexOperator, comparison, regex_operator};
use super::trim_function;
use super::window::{exclusion_mark, partition_keys};
use crate::data::{is_keyword, same_name, sql_identifier};
use crate::plan::Expr;
use crate::redaction::redacted;
use crate::sql::parser::{EXCLUSION_MARKS, is_nothing};

pub(in crate::sql::binder) fn column_name(
    written: &ast::Expr,
    bound: &Expr,
    windows: &[NamedWindowDefinition],
) -> String {
    let last = match written {
        ast::Expr::Nested(inner) => return column_name(inner, bound, windows),
        ast::Expr::Value(_) if let Some(column) = bound.as_column() => {
            return column.name.to_string();
        }
        ast::Expr::Identifier(name) => Some(name),
        ast::Expr::CompoundIdentifier(path) => path.last(),
        _ => None,
    };
    match (last, bound.as_column()) {
        // A column keeps the case that its table gave it.
        (Some(name), Some(column)) if same_name(&name.value, &column.name) => {
            column.name.to_string()
        }
        (Some(name), _) => name.value.clone(),
        (None, _) => {
            let text = ValueFormatter { windows, is_in_subquery: false }.of(written).to_string();
            redacted(&text).into_owned()
        }
    }
}

fn has_case(expr: &ast::Expr) -> bool {
    let stop_at_one = |part: &ast::Expr| match part {
        ast::Expr::Case { .. } => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    ast::visit_expressions(expr, stop_at_one).is_break()
}

#[derive(Clone, Copy)]
struct ValueFormatter<'a> {
    /// A named window is printed in full.
    windows: &'a [NamedWindowDefinition],
    /// A subquery within a subquery stays as it was written, or deep nesting would take cubic time.
    is_in_subquery: bool,
}

/// Replaces each expression of a query by its text, as an identifier, for sqlparser to print.
impl VisitorMut for ValueFormatter<'_> {
    type Break = ();

    fn pre_visit_expr(&mut self, expr: &mut ast::Expr) -> ControlFlow<()> {
        let text = self.of(expr).to_string();
        *expr = ast::Expr::Identifier(ast::Ident::new(text));
        ControlFlow::Continue(())
    }
}

fn identifier(name: &str) -> String {
    if is_keyword(name) { format!("\"{name}\"") } else { sql_identifier(name) }
}

fn joined(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

fn type_name(ty: &DataType) -> String {
    use ast::ArrayElemTypeDef::{Qualified, SquareBracket};
    match ty {
        DataType::Int(None) => "INTEGER".to_owned(),
        DataType::Real => "FLOAT".to_owned(),
        DataType::DoublePrecision => "DOUBLE".to_owned(),
        DataType::JSON => "\"JSON\"".to_owned(),
        DataType::Decimal(size) | DataType::Numeric(size) => {
            format!("DECIMAL{size}").replace(',', ", ")
        }
        DataType::Array(SquareBracket(element, None) | Qualified(element, None)) => {
            format!("{}[]", type_name(element))
        }
        _ => ty.to_string(),
    }
}

fn negated_if(f: &mut Formatter<'_>, is_negated: bool, test: String) -> fmt::Result {
    if is_negated { write!(f, "(NOT {test})") } else { f.write_str(&test) }
}

impl ValueFormatter<'_> {
    fn of(self, expr: &ast::Expr) -> impl Display {
        fmt::from_fn(move |f| self.write(f, expr))
    }

    fn list<'e>(self, exprs: impl IntoIterator<Item = &'e ast::Expr>) -> String {
        joined(exprs.into_iter().map(|expr| self.of(expr)), ", ")
    }

    fn write(self, f: &mut Formatter<'_>, expr: &ast::Expr) -> fmt::Result {
        use ast::Expr as E;
        match expr {
            E::Identifier(name) => f.write_str(&identifier(&name.value)),
            E::CompoundIdentifier(path) => {
                f.write_str(&joined(path.iter().map(|part| identifier(&part.value)), "."))
            }
            E::CompoundFieldAccess { root, access_chain } => {
                f.write_str(&self.accesses(root, access_chain))
            }
            E::Nested(inner) => self.write(f, inner),
            E::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => {
                let mut terms = Vec::new();
                let mut rest = expr;
                while let E::BinaryOp { left, op: own, right } = rest
                    && own == op
                {
                    terms.push(self.of(right));
                    rest = left;
                }
                terms.push(self.of(rest));
                write!(f, "({})", joined(terms.iter().rev(), &format!(" {op} ")))
            }
            E::BinaryOp { left, op: BinaryOperator::NotEq, right } => {
                write!(f, "({} != {})", self.of(left), self.of(right))
            }
            E::BinaryOp { left, op: BinaryOperator::Custom(words), right }
                if words.ends_with("IN") =>
            {
                negated_if(f, words != "IN", format!("contains({})", self.list([&**right, left])))
            }
            E::BinaryOp { left, op, right }
                if let Some(RegexOperator { options, is_negated }) = regex_operator(op) =>
            {
                let options = options.map_or(String::new(), |options| format!(", '{options}'"));
                negated_if(
                    f,
                    is_negated,
                    format!("regexp_matches({}{options})", self.list([&**left, right])),
                )
            }
            E::BinaryOp { left, op, right } => {
                write!(f, "({} {op} {})", self.of(left), self.of(right))
            }
            E::UnaryOp { op: UnaryOperator::Not, expr } => write!(f, "(NOT {})", self.of(expr)),
            E::UnaryOp { op: UnaryOperator::PGPostfixFactorial, expr } => {
                write!(f, "factorial({})", self.of(expr))
            }
            E::UnaryOp { op, expr } if !matches!(**expr, E::Value(_)) => {
                write!(f, "({op}({}))", self.of(expr))
            }
            E::IsNull(expr) | E::IsUnknown(expr) => write!(f, "({} IS NULL)", self.of(expr)),
            E::IsNotNull(expr) | E::IsNotUnknown(expr) => {
                write!(f, "({} IS NOT NULL)", self.of(expr))
            }
            E::IsTrue(value) | E::IsFalse(value) | E::IsNotTrue(value) | E::IsNotFalse(value) => {
                let not = if matches!(expr, E::IsTrue(_) | E::IsFalse(_)) { " NOT" } else { "" };
                let truth = matches!(expr, E::IsTrue(_) | E::IsNotTrue(_));
                write!(f, "(CAST({} AS BOOLEAN) IS{not} DISTINCT FROM {truth})", self.of(value))
            }
            E::IsDistinctFrom(left, right) => {
                write!(f, "({} IS DISTINCT FROM {})", self.of(left), self.of(right))
            }
            E::IsNotDistinctFrom(left, right) => {
                write!(f, "({} IS NOT DISTINCT FROM {})", self.of(left), self.of(right))
            }
            E::Between { expr, negated, low, high } => negated_if(
                f,
                *negated,
                format!("({} BETWEEN {} AND {})", self.of(expr), self.of(low), self.of(high)),
            ),
            E::In { expr, target: ast::InTarget::List(items), negated, .. } => {
                negated_if(f, *negated, format!("({} IN ({}))", self.of(expr), self.list(items)))
            }
            E::Like { negated, expr: value, pattern, escape_char: None, .. }
            | E::ILike { negated, expr: value, pattern, escape_char: None, .. } => {
                let not = if *negated { "!" } else { "" };
                let op = if matches!(expr, E::Like { .. }) { "~~" } else { "~~*" };
                write!(f, "({} {not}{op} {})", self.of(value), self.of(pattern))
            }
            E::Like { negated, expr: value, pattern, escape_char: Some(escape), .. }
            | E::ILike { negated, expr: value, pattern, escape_char: Some(escape), .. } => {
                let name = if matches!(expr, E::Like { .. }) { "like" } else { "ilike" };
                negated_if(
                    f,
                    *negated,
                    format!("{name}_escape({})", self.list([&**value, pattern, escape])),
                )
            }
            E::SimilarTo { negated, expr, pattern, .. } => negated_if(
                f,
                *negated,
                format!("regexp_full_match({})", self.list([&**expr, pattern])),
            ),
            E::Case { operand, conditions, else_result, .. } => {
                f.write_str("CASE ")?;
                // Repeated for each arm, a CASE within the operand would double at every level.
                let mut operand = operand.as_deref();
                if let Some(nested) = operand.take_if(|operand| has_case(operand)) {
                    write!(f, "{}", self.of(nested))?;
                }
                for ast::CaseWhen { condition, result } in conditions {
                    match operand {
                        Some(operand) => {
                            write!(f, " WHEN (({} = {}))", self.of(operand), self.of(condition))?
                        }
                        None => write!(f, " WHEN ({})", self.of(condition))?,
                    }
                    write!(f, " THEN ({})", self.of(result))?;
                }
                match else_result {
                    Some(otherwise) => write!(f, " ELSE {} END", self.of(otherwise)),
                    None => f.write_str(" ELSE NULL END"),
                }
            }
            E::Cast { kind, expr, data_type, .. } => {
                let name = if *kind == CastKind::TryCast { "TRY_CAST" } else { "CAST" };
                write!(f, "{name}({} AS {})", self.of(expr), type_name(data_type))
            }
            E::TypedString(typed) => {
                write!(f, "CAST({} AS {})", typed.value, type_name(&typed.data_type))
            }
            E::Interval(ast::Interval { value, leading_field: None, .. }) => {
                write!(f, "CAST({value} AS INTERVAL)")
            }
            E::Interval(ast::Interval { value, leading_field: Some(unit), .. }) => {
                let name = interval_function(unit);
                let amount = format!("CAST({} AS DOUBLE)", self.of(value));
                let whole = match name.as_str() {
                    "to_seconds" | "to_milliseconds" => return write!(f, "{name}({amount})"),
                    "to_hours" | "to_minutes" | "to_microseconds" => "BIGINT",
                    _ => "INTEGER",
                };
                write!(f, "{name}(CAST(trunc({amount}) AS {whole}))")
            }
            E::Map(map) => {
                let keys = self.list(map.entries.iter().map(|entry| &*entry.key));
                let values = self.list(map.entries.iter().map(|entry| &*entry.value));
                write!(f, "\"map\"(list_value({keys}), list_value({values}))")
            }
            E::Array(array) if array.named => write!(f, "(ARRAY[{}])", self.list(&array.elem)),
            E::Array(array) => write!(f, "list_value({})", self.list(&array.elem)),
            E::Tuple(items) => write!(f, "\"row\"({})", self.list(items)),
            E::Dictionary(fields) => {
                let fields = fields.iter().map(|field| {
                    format!("{} := {}", identifier(&field.key.value), self.of(&field.value))
                });
                write!(f, "struct_pack({})", joined(fields, ", "))
            }
            E::Lambda(lambda) => write!(
                f,
                "(lambda {}: {})",
                joined(lambda.params.iter(), ", "),
                self.of(&lambda.body)
            ),
            E::Function(call) => f.write_str(&self.call(call, None)),
            _ => self.subquery(f, expr),
        }
    }

    /// IN and ALL are printed with ANY.
    fn subquery(self, f: &mut Formatter<'_>, expr: &ast::Expr) -> fmt::Result {
        use ast::Expr as E;
        let query = |query: &ast::Query| {
            if self.is_in_subquery {
                return format!("({query})");
            }
            let mut copy = query.clone();
            _ = VisitMut::visit(&mut copy, &mut Self { is_in_subquery: true, ..self });
            format!("({copy})")
        };
        match expr {
            E::Subquery(subquery) => f.write_str(&query(subquery)),
            E::Exists { subquery, negated } => {
                negated_if(f, *negated, format!("EXISTS{}", query(subquery)))
            }
            E::In { expr, target: ast::InTarget::Subquery(subquery), negated, .. } => {
                negated_if(f, *negated, format!("({} = ANY{})", self.of(expr), query(subquery)))
            }
            E::AnyOp { left, compare_op, right, .. } | E::AllOp { left, compare_op, right }
                if let Some(op) = comparison(compare_op) =>
            {
                let is_all = matches!(expr, E::AllOp { .. });
                let op = if is_all { op.negated() } else { op };
                let op = op.symbol().replace("<>", "!=");
                let rows = match &**right {
                    E::Subquery(subquery) => query(subquery),
                    list => format!("(SELECT unnest({}))", self.of(list)),
                };
                negated_if(f, is_all, format!("({} {op} ANY{rows})", self.of(left)))
            }
            _ => self.worded_call(f, expr),
        }
    }

    /// The functions whose arguments are separated by words are printed with commas.
    fn worded_call(self, f: &mut Formatter<'_>, expr: &ast::Expr) -> fmt::Result {
        use ast::Expr as E;
        let (name, args): (_, Vec<&ast::Expr>) = match expr {
            E::Ceil { expr, .. } => ("ceil", vec![expr]),
            E::Floor { expr, .. } => ("floor", vec![expr]),
            E::Position { expr, r#in } => ("position", vec![r#in, expr]),
            E::AtTimeZone { timestamp, time_zone } => ("timezone", vec![time_zone, timestamp]),
            E::Substring {
                expr, substring_from: Some(start), substring_for, shorthand, ..
            } => {
                let name = if *shorthand { "substr" } else { "substring" };
                (name, [&**expr, start].into_iter().chain(substring_for.as_deref()).collect())
            }
            E::Trim { trim_where, trim_what, expr, trim_characters } => {
                let name = trim_function(*trim_where);
                let characters =
                    trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
                (name, [&**expr].into_iter().chain(characters).collect())
            }
            E::Extract { field, expr, .. } => {
                let part = field.to_string().replace('\'', "");
                return write!(f, "date_part('{part}', {})", self.of(expr));
            }
            E::Overlay { expr, overlay_what, overlay_from, overlay_for } => {
                let args = [&**expr, overlay_what, overlay_from];
                ("overlay", args.into_iter().chain(overlay_for.as_deref()).collect())
            }
            other => return other.fmt(f),
        };
        write!(f, "{}({})", identifier(name), self.list(args))
    }

    /// `a[1].b`, and `x.f().g()`, which is `g(x.f())`.
    fn accesses(self, root: &ast::Expr, chain: &[AccessExpr]) -> String {
        let mut is_path = matches!(root, ast::Expr::Identifier(_));
        let bound =
            |bound: &Option<ast::Expr>| self.list(bound.iter().filter(|bound| !is_nothing(bound)));
        chain.iter().fold(self.of(root).to_string(), |value, access| {
            let follows_a_path = is_path;
            is_path &= matches!(access, AccessExpr::Dot(ast::Expr::Identifier(_)));
            match access {
                AccessExpr::Dot(member) if follows_a_path => format!("{value}.{}", self.of(member)),
                AccessExpr::Dot(ast::Expr::Function(call)) => self.call(call, Some(value)),
                AccessExpr::Dot(field) => format!("({value}).{}", self.of(field)),
                AccessExpr::Subscript(Subscript::Index { index }) => {
                    format!("{value}[{}]", self.of(index))
                }
                AccessExpr::Subscript(Subscript::Slice { lower_bound, upper_bound, stride }) => {
                    let bounds = [lower_bound, upper_bound]
                        .into_iter()
                        .chain(stride.is_some().then_some(stride));
                    format!("{value}[{}]", joined(bounds.map(bound), ":"))
                }
            }
        })
    }

    fn call(self, call: &ast::Function, receiver: Option<String>) -> String {
        let FunctionArguments::List(list) = &call.args else { return call.to_string() };
        let argument = |arg: &FunctionArg| match arg {
            FunctionArg::Unnamed(FunctionArgExpr::Wildcard) => None,
            FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(self.of(value).to_string()),
            FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } => {
                Some(format!("{} := {}", identifier(&name.value), self.of(value)))
            }
            other => Some(other.to_string()),
        };
        let mut inside =
            joined(receiver.into_iter().chain(list.args.iter().filter_map(argument)), ", ");
        let parts = call.name.0.iter().filter_map(|part| part.as_ident());
        let written = joined(parts.map(|part| identifier(&part.value.to_lowercase())), ".");
        let name = match written.as_str() {
            "count" if inside.is_empty() && call.over.is_none() => "count_star",
            "date" => return format!("CAST({inside} AS DATE)"),
            "coalesce" | "ifnull" => "COALESCE",
            "\"grouping\"" | "\"grouping_id\"" => "GROUPING",
            "percentile_cont" => "quantile_cont",
            "percentile_disc" => "quantile_disc",
            name => name,
        };
        if list.duplicate_treatment == Some(DuplicateTreatment::Distinct) {
            inside.insert_str(0, "DISTINCT ");
        }
        let mut order = &call.within_group;
        for clause in &list.clauses {
            match clause {
                FunctionArgumentClause::OrderBy(keys) => order = keys,
                other => inside += &format!(" {other}"),
            }
        }
        let mut text = match self.order(order) {
            None => format!("{name}({inside})"),
            Some(order) if inside.is_empty() => format!("{name}() WITHIN GROUP ( {order})"),
            Some(order) => format!("{name}({inside} {order})"),
        };
        if let Some(filter) = &call.filter {
            text += &format!(" FILTER (WHERE {})", self.of(filter));
        }
        if let Some(window) = &call.over {
            text += &format!(" OVER ({})", self.window(window));
        }
        text
    }

    fn order(self, keys: &[ast::OrderByExpr]) -> Option<String> {
        let texts = keys.iter().map(|key| format!("{}{}", self.of(&key.expr), key.options));
        (!keys.is_empty()).then(|| format!("ORDER BY {}", joined(texts, ", ")))
    }

    fn window(self, window: &WindowType) -> String {
        let spec = match window {
            WindowType::WindowSpec(spec) => spec,
            WindowType::NamedWindow(name) => {
                match self.windows.iter().find(|known| same_name(&known.0.value, &name.value)) {
                    Some(NamedWindowDefinition(_, NamedWindowExpr::WindowSpec(spec))) => spec,
                    _ => return name.value.clone(),
                }
            }
        };
        let base = spec.window_name.clone().map(|base| self.window(&WindowType::NamedWindow(base)));
        let keys = partition_keys(spec);
        let partition = (!keys.is_empty()).then(|| format!("PARTITION BY {}", self.list(keys)));
        let order = self.order(&spec.order_by);
        let frame = spec.window_frame.as_ref().and_then(frame_text);
        let exclusion = exclusion_mark(spec).map(|mark| EXCLUSION_MARKS[mark].to_uppercase());
        joined([base, partition, order, frame, exclusion].into_iter().flatten(), " ")
    }
}

/// `None` for the default frame, which is left out.
fn frame_text(frame: &WindowFrame) -> Option<String> {
    let end = frame.end_bound.as_ref().unwrap_or(&WindowFrameBound::CurrentRow);
    let default = WindowFrame::default();
    let is_default = frame.units == default.units
        && frame.start_bound == default.start_bound
        && *end == WindowFrameBound::CurrentRow;
    (!is_default).then(|| format!("{} BETWEEN {} AND {end}", frame.units, frame.start_bound))
}
