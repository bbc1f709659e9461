//! Plans and expressions as people read them: the text of EXPLAIN.

use std::fmt::{self, Display, Formatter};

use super::{
    Column, Computed, Expr, ExprKind, FlatMap, Join, JoinKind, Plan, Side, SortKey, TimeWindow,
    UNKNOWN_ROWS, Window, WindowFunction, WindowShape,
};
use crate::data::{SortOrder, Type, sql_string};
use crate::functions::Environment;
use crate::functions::calendar::Tz;
use crate::functions::calendar::hopping::Hopping;
use crate::functions::cast::{OnFailure, format};

/// Writes each of `items`, with `separator` between.
pub(crate) fn joined<T: Display>(
    items: impl IntoIterator<Item = T> + Clone,
    separator: &str,
) -> impl Display {
    fmt::from_fn(move |f| {
        for (index, item) in items.clone().into_iter().enumerate() {
            write!(f, "{}{item}", if index == 0 { "" } else { separator })?;
        }
        Ok(())
    })
}

fn names<'a>(columns: impl IntoIterator<Item = &'a Column> + Clone) -> impl Display {
    fmt::from_fn(move |f| {
        let names: Vec<&str> = columns.clone().into_iter().map(|column| &*column.name).collect();
        write!(f, "[{}]", names.join(", "))
    })
}

fn computed(entries: &[Computed]) -> String {
    let entry = |(column, expr): &Computed| match expr.to_string() {
        text if text == *column.name => text,
        text => format!("{text} AS {}", column.name),
    };
    entries.iter().map(entry).collect::<Vec<_>>().join(", ")
}

fn row_count(rows: usize) -> String {
    if rows == UNKNOWN_ROWS { "?".to_owned() } else { rows.to_string() }
}

fn conditions(all: &[Expr]) -> impl Display {
    joined(
        all.iter().map(|condition| {
            bracketed_if(condition, all.len() > 1 && condition.kind == ExprKind::Or)
        }),
        " AND ",
    )
}

fn bracketed_if(expr: &Expr, is_needed: bool) -> impl Display {
    fmt::from_fn(move |f| if is_needed { write!(f, "({expr})") } else { expr.fmt(f) })
}

fn operator(expr: &Expr) -> Option<&'static str> {
    match &expr.kind {
        ExprKind::Compare(op) => Some(op.symbol()),
        ExprKind::And => Some("AND"),
        ExprKind::Or => Some("OR"),
        ExprKind::Call(call) => match call.function.name {
            "~~" => Some("LIKE"),
            "~~*" => Some("ILIKE"),
            name => (!name.starts_with(char::is_alphabetic)).then_some(name),
        },
        _ => None,
    }
}

/// `expr` as it is written inside another.
pub(super) fn operand(expr: &Expr) -> impl Display {
    bracketed_if(
        expr,
        operator(expr).is_some()
            || matches!(expr.kind, ExprKind::Not | ExprKind::IsNull | ExprKind::InList),
    )
}

impl Display for SortOrder {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let direction = if self.descending { " DESC" } else { "" };
        write!(f, "{direction}{}", if self.nulls_first { " NULLS FIRST" } else { "" })
    }
}

impl Display for SortKey {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.expr, self.order)
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let args = self.args.as_slice();
        match (operator(self), args) {
            (Some(symbol), [only]) => return write!(f, "{symbol}{}", operand(only)),
            (Some(symbol), _) => {
                return joined(args.iter().map(operand), &format!(" {symbol} ")).fmt(f);
            }
            (None, _) => {}
        }
        match &self.kind {
            ExprKind::Column(column) => f.write_str(&column.name),
            ExprKind::Literal(_) if self.is_null_literal() => f.write_str("NULL"),
            ExprKind::Literal(literal) => {
                let mut text = String::new();
                format(
                    &literal.value.array,
                    &self.ty,
                    0,
                    &Environment::starting_now(Tz::UTC),
                    &mut text,
                );
                match &self.ty {
                    Type::Varchar => f.write_str(&sql_string(&text)),
                    Type::Boolean => f.write_str(&text),
                    ty if ty.is_numeric() || ty.is_nested() => f.write_str(&text),
                    ty => write!(f, "{ty} '{text}'"),
                }
            }
            ExprKind::Call(call) => write!(f, "{}({})", call.function.name, joined(args, ", ")),
            ExprKind::CustomCall(custom) => {
                write!(f, "{}({})", custom.function.name, joined(args, ", "))
            }
            ExprKind::Parameter(name) => write!(f, "${name}"),
            ExprKind::Cast(OnFailure::Error) => write!(f, "CAST({} AS {})", args[0], self.ty),
            ExprKind::Cast(OnFailure::Null) => write!(f, "TRY_CAST({} AS {})", args[0], self.ty),
            ExprKind::Not => write!(f, "NOT {}", operand(&args[0])),
            ExprKind::IsNull => write!(f, "{} IS NULL", operand(&args[0])),
            ExprKind::Case => {
                let (arms, otherwise) = args.as_chunks::<2>();
                f.write_str("CASE")?;
                arms.iter().try_for_each(|[when, then]| write!(f, " WHEN {when} THEN {then}"))?;
                write!(f, " ELSE {} END", otherwise[0])
            }
            ExprKind::Coalesce => write!(f, "coalesce({})", joined(args, ", ")),
            ExprKind::InList => {
                write!(f, "{} IN ({})", operand(&args[0]), joined(&args[1..], ", "))
            }
            ExprKind::Aggregate(call) => {
                let (values, keys, filter) = call.split(args);
                let distinct = if call.is_distinct { "DISTINCT " } else { "" };
                let star = if values.is_empty() { "*" } else { "" };
                write!(
                    f,
                    "{}({distinct}{star}{}",
                    call.function.function.name,
                    joined(values, ", ")
                )?;
                for (index, (key, order)) in keys.iter().zip(&call.order).enumerate() {
                    write!(f, "{} {key}{order}", if index == 0 { " ORDER BY" } else { "," })?;
                }
                f.write_str(")")?;
                filter.map_or(Ok(()), |filter| write!(f, " FILTER (WHERE {filter})"))
            }
            ExprKind::Let => write!(f, "(with it = {}: {})", args[0], args[1]),
            ExprKind::Lambda(kind) => {
                write!(f, "list_{}({})", format!("{kind:?}").to_lowercase(), joined(args, ", "))
            }
            ExprKind::Variable { depth, position } => {
                write!(f, "{}#{}", "^".repeat(*depth), position + 1)
            }
            ExprKind::Try => write!(f, "try({})", args[0]),
            ExprKind::DynamicFilter(dynamic_filter) => {
                write!(f, "dynamic_filter({} by {})", args[0], dynamic_filter.name.name)
            }
            ExprKind::Shared => f.write_str("it"),
            ExprKind::Window(call) => {
                let own = call.split(args)[0];
                match &call.function {
                    WindowFunction::Builtin(called) => {
                        write!(f, "{}({})", called.function.name, joined(own, ", "))
                    }
                    WindowFunction::Aggregate(call) => {
                        Expr::new(ExprKind::Aggregate(call.clone()), own.to_vec(), self.ty.clone())
                            .fmt(f)
                    }
                }
            }
            ExprKind::Grouping => write!(f, "grouping({})", joined(args, ", ")),
            ExprKind::Unnest => write!(f, "unnest({})", args[0]),
            ExprKind::Subquery(subquery) => f.write_str(&subquery.result.name),
            ExprKind::Compare(_) | ExprKind::And | ExprKind::Or => Ok(()),
        }
    }
}

impl Plan {
    /// A line for each node, below and to the right of the node that reads it.
    pub fn explain(&self) -> Vec<String> {
        self.explain_nodes().concat()
    }

    /// The lines of each of the [`nodes`](Self::nodes).
    pub fn explain_nodes(&self) -> Vec<Vec<String>> {
        let mut nodes = Vec::new();
        let mut waiting = vec![(self, 0)];
        while let Some((plan, depth)) = waiting.pop() {
            let indented = |(step, depth): (String, _)| "  ".repeat(depth) + step.trim_end();
            let lines: Vec<String> = plan.steps().into_iter().zip(depth..).map(indented).collect();
            waiting
                .extend(plan.inputs().into_iter().rev().map(|input| (input, depth + lines.len())));
            nodes.push(lines);
        }
        nodes
    }

    /// What this node does, last step first.
    pub fn steps(&self) -> Vec<String> {
        let clause = |word: &str, all: &[Expr]| {
            if all.is_empty() { String::new() } else { format!(" {word} {}", conditions(all)) }
        };
        let line = match self {
            Self::Scan(scan) => {
                format!(
                    "{} {} {}{}",
                    if scan.source.growing().is_some() { "follow" } else { "scan" },
                    scan.name,
                    names(&self.columns()),
                    clause("filter", &scan.conditions)
                )
            }
            Self::Values { columns, rows } => {
                format!("values {} rows {}", names(columns), rows.len())
            }
            Self::Map { columns, .. } => format!("map {}", computed(columns)),
            Self::Filter { conditions: all, .. } => format!("filter {}", conditions(all)),
            Self::FlatMap(FlatMap { lists, ordinality, outer, .. }) => {
                let ordinality = ordinality
                    .as_ref()
                    .map_or(String::new(), |c| format!(" ordinality {}", c.name));
                let outer = outer
                    .as_ref()
                    .map_or(String::new(), |on| format!(" outer{}", clause("on", on)));
                format!("flat_map {}{ordinality}{outer}", computed(lists))
            }
            Self::Aggregate { input, keys, aggregates } => {
                let phase = |name: &str, keys: String, aggregates: String| {
                    let by = if keys.is_empty() { keys } else { format!(" by {keys}") };
                    format!(
                        "aggregate {name}{by}{}{aggregates}",
                        if aggregates.is_empty() { "" } else { ": " }
                    )
                };
                let outputs = |all: &[Computed]| {
                    joined(all.iter().map(|(column, _)| &column.name), ", ").to_string()
                };
                let mut phases = vec![phase("combine", outputs(keys), outputs(aggregates))];
                if !input.holds_states() {
                    phases.push(phase("accumulate", computed(keys), computed(aggregates)));
                }
                return phases;
            }
            Self::Join(Join { kind, conditions, build, .. }) => {
                let kind = match kind {
                    JoinKind::Inner if conditions.is_empty() => "cross".to_owned(),
                    JoinKind::Inner => "inner".to_owned(),
                    JoinKind::Left => "left".to_owned(),
                    JoinKind::Full => "full".to_owned(),
                    JoinKind::Semi => "semi".to_owned(),
                    JoinKind::Anti => "anti".to_owned(),
                    JoinKind::Single => "single".to_owned(),
                    JoinKind::Mark { column, test } => {
                        format!("mark {}{}", column.name, clause("if", test.as_slice()))
                    }
                };
                let build = if *build == Side::Left { "first" } else { "second" };
                format!("join {kind}{} (builds the {build})", clause("on", conditions))
            }
            Self::Sort { keys, limit: None, .. } => format!("sort {}", joined(keys, ", ")),
            Self::Sort { keys, limit: Some(top), .. } => {
                format!("sort {} (top {})", joined(keys, ", "), row_count(top.count))
            }
            Self::Limit { offset, count, .. } => {
                let offset = (*offset > 0).then(|| format!(" offset {}", row_count(*offset)));
                let count = count.map_or("all".to_owned(), row_count);
                format!("limit {count}{}", offset.unwrap_or_default())
            }
            Self::Window(Window { partition_by, order_by, functions, last_rank, .. }) => {
                let keys = |words: &str, keys: String| {
                    if keys.is_empty() { keys } else { format!(" {words} {keys}") }
                };
                let partition = joined(partition_by, ", ").to_string();
                let order = joined(order_by, ", ").to_string();
                format!(
                    "window {}{}{}{}",
                    computed(functions),
                    keys("partition by", partition),
                    keys("order by", order),
                    last_rank.map_or(String::new(), |rank| format!(" (top {rank})"))
                )
            }
            Self::TimeWindow(TimeWindow { time, shape, partition_by, lateness, .. }) => {
                let span = |micros: i64| format!("{} s", micros as f64 / 1e6);
                let what = match *shape {
                    WindowShape::Hopping(Hopping { slide, size }) if slide == size => {
                        format!("tumble of {}", span(size))
                    }
                    WindowShape::Hopping(Hopping { slide, size }) => {
                        format!("hop of {} every {}", span(size), span(slide))
                    }
                    WindowShape::Session { gap } => format!("session with gaps of {}", span(gap)),
                    WindowShape::Unwindowed => "watermark".to_owned(),
                };
                let by = if partition_by.is_empty() { "" } else { " by " };
                let lateness = lateness.map(|micros| format!(" (lateness {})", span(micros)));
                let keys = joined(partition_by, ", ");
                format!("{what} on {time}{by}{keys}{}", lateness.unwrap_or_default())
            }
            Self::Recursive(node) => {
                format!(
                    "recursive {} {}{}",
                    node.name.name,
                    names(&node.columns),
                    match (node.is_distinct, &node.keyed) {
                        (_, Some(_)) => " by key",
                        (true, None) => " distinct",
                        (false, None) => "",
                    }
                )
            }
            Self::Union { columns, .. } => format!("union {}", names(columns)),
            Self::Received(node) => {
                format!("receive stage {} {}", node.stage + 1, names(&self.columns()))
            }
            Self::Barrier { .. } => "barrier".to_owned(),
            Self::Cache { name, .. } => format!("cache {}", name.name),
            Self::Cached { name, .. } => {
                format!("scan cache {} {}", name.name, names(&self.columns()))
            }
        };
        vec![line]
    }
}
