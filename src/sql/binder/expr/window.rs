//! Calls with OVER: their windows and frames, and the nodes that compute them.

use sqlparser::ast::{
    self, FunctionArg, FunctionArgExpr, NamedWindowExpr, WindowFrameBound, WindowFrameUnits,
    WindowType,
};

use super::arguments::WrittenCall;
use super::literal::integer;
use super::typing::{TypedCall, cast};
use crate::data::{Comparison, Foreign, Interval, SortOrder, Type, same_name};
use crate::functions::aggregate::AGGREGATES;
use crate::functions::cast::OnFailure;
use crate::functions::coercion::converts;
use crate::functions::window::{WINDOWS, WindowKernel};
use crate::plan::{
    Exclusion, Expr, ExprKind, Frame, FrameBound, FrameUnit, FunctionRef, Plan, SortKey, Window,
    WindowCall, WindowFunction,
};
use crate::sql::binder::select::lift::{extract, forbid_where, lift_subqueries};
use crate::sql::binder::select::sort_order;
use crate::sql::binder::{Binder, place_of};
use crate::sql::parser::{EXCLUSION_MARKS, is_mark};
use crate::{Error, Result};

pub(in crate::sql::binder) fn is_window(kind: &ExprKind) -> bool {
    matches!(kind, ExprKind::Window(_))
}

/// What each of [`EXCLUSION_MARKS`] means.
const EXCLUSIONS: [Option<Exclusion>; 4] =
    [None, Some(Exclusion::CurrentRow), Some(Exclusion::Group), Some(Exclusion::Ties)];

/// Which of [`EXCLUSION_MARKS`] the parser has put first in a window's PARTITION BY.
pub(super) fn exclusion_mark(spec: &ast::WindowSpec) -> Option<usize> {
    let ast::Expr::Identifier(first) = spec.partition_by.first()? else { return None };
    EXCLUSION_MARKS.iter().position(|mark| is_mark(first, mark))
}

/// The PARTITION BY of a window, without any mark.
pub(super) fn partition_keys(spec: &ast::WindowSpec) -> &[ast::Expr] {
    &spec.partition_by[usize::from(exclusion_mark(spec).is_some())..]
}

/// The definitions of a WINDOW clause, unless two have one name.
pub(in crate::sql::binder) fn distinctly_named(
    windows: &[ast::NamedWindowDefinition],
) -> Result<Vec<ast::NamedWindowDefinition>> {
    let mut names = foldhash::HashSet::default();
    for ast::NamedWindowDefinition(name, _) in windows {
        if !names.insert(name.value.to_ascii_lowercase()) {
            let message = format!("two windows are named `{}`", name.value);
            return Err(Error::name(message).at(place_of(name)));
        }
    }
    Ok(windows.to_vec())
}

fn builtin(call: TypedCall<FunctionRef<WindowKernel>>) -> TypedCall<WindowFunction> {
    let TypedCall { function, args, returns } = call;
    TypedCall { function: WindowFunction::Builtin(function), args, returns }
}

impl Binder<'_> {
    pub(in crate::sql::binder) fn window_call(
        &mut self,
        written: WrittenCall,
        over: &WindowType,
        ignores_nulls: bool,
    ) -> Result<Expr> {
        let span = place_of(written.name);
        let spec = match over {
            WindowType::WindowSpec(spec) => self.inherited(spec, 0)?,
            WindowType::NamedWindow(name) => self.named_window(name, 0)?,
        };
        let order =
            spec.order_by.iter().map(|key| sort_order(&key.options)).collect::<Result<Vec<_>>>()?;
        let order_keys = self.exprs(spec.order_by.iter().map(|key| &key.expr))?;
        let filled = self.value_to_fill(&written, ignores_nulls).map_err(|error| error.at(span))?;
        let filled_type = filled.as_ref().map(|value| value.ty.clone());
        // A function with an order of its own sees to its NULLs itself.
        let skips_rows = filled.is_some() || ignores_nulls && written.order_by.is_empty();
        let call = match filled {
            Some(value) => self.fill(value, &order_keys).map(builtin),
            None => self.windowed_function(written, ignores_nulls),
        };
        let TypedCall { function, mut args, returns } = call.map_err(|error| error.at(span))?;
        let argument_count = args.len();
        let frame = match &spec.window_frame {
            Some(written) => self
                .frame(written, &order_keys, &order, &mut args)
                .map_err(|error| error.at(span))?,
            None => Frame::DEFAULT,
        };
        let exclusion = exclusion_mark(&spec).and_then(|mark| EXCLUSIONS[mark]);
        let frame = Frame { exclusion, ..frame };
        // The keys stay among the arguments until `lift_windows` moves them to a node.
        args.extend(self.exprs(partition_keys(&spec))?.into_iter().chain(order_keys));
        let is_forbidden = |kind: &ExprKind| is_window(kind) || *kind == ExprKind::Unnest;
        args.iter().try_for_each(|arg| forbid_where(arg, "a window function", is_forbidden))?;
        let call = WindowCall { function, argument_count, ignores_nulls: skips_rows, frame, order };
        let ty = filled_type.filter(|ty| *ty != Type::Null).unwrap_or_else(|| returns.clone());
        Ok(Expr::new(ExprKind::Window(Box::new(call)), args, returns).at(span).cast(&ty))
    }

    /// The argument of the call, if that is one of `fill`.
    fn value_to_fill(
        &mut self,
        written: &WrittenCall,
        ignores_nulls: bool,
    ) -> Result<Option<Expr>> {
        if !same_name(&written.name.value, "fill") {
            return Ok(None);
        }
        let is_plain = !written.has_modifiers() && !ignores_nulls && written.receiver.is_none();
        match written.args {
            [FunctionArg::Unnamed(FunctionArgExpr::Expr(value))] if is_plain => {
                self.expr(value).map(Some)
            }
            _ => Err(Error::syntax("`fill` takes one value, and nothing else")),
        }
    }

    fn windowed_function(
        &mut self,
        mut written: WrittenCall,
        ignores_nulls: bool,
    ) -> Result<TypedCall<WindowFunction>> {
        let name = written.name.value.to_ascii_lowercase();
        let span = place_of(written.name);
        let is_plain = !written.has_modifiers();
        // With an order of its own, `first_value` is the aggregate `first`.
        if let Some(name @ ("first" | "last")) = name.strip_suffix("_value")
            && let [FunctionArg::Unnamed(FunctionArgExpr::Expr(value))] = written.args
            && !written.order_by.is_empty()
            && written.filter.is_none()
        {
            let name = ast::Ident::with_span(written.name.span, name);
            let filter = ignores_nulls.then(|| ast::Expr::IsNotNull(Box::new(value.clone())));
            return self.windowed_function(
                WrittenCall { name: &name, filter: filter.as_ref(), ..written },
                false,
            );
        }
        let known = match name.as_str() {
            "first" | "last" if is_plain => WINDOWS.find(&format!("{name}_value")),
            other => WINDOWS.find(other),
        };
        if let Some(function) = known {
            if written.is_distinct || written.filter.is_some() {
                return Err(Error::unsupported(format!("DISTINCT or FILTER in `{name}`")));
            }
            let picks_a_value =
                matches!(function.name, "lag" | "lead") || function.name.ends_with("_value");
            if ignores_nulls && !picks_a_value {
                return Err(Error::syntax(format!("`{name}` takes no IGNORE NULLS")));
            }
            if !is_plain {
                return self.in_own_order(function, written, ignores_nulls).map(builtin);
            }
            let args = self.arguments(&mut written, false)?;
            return self.choose(function, args, span).map(builtin);
        }
        let Some(function) = self.aggregate_named(&name) else {
            let error = Error::name(format!("no window function or aggregate named `{name}`"));
            let typeable = WINDOWS.names().filter(|name| !name.contains(' '));
            return Err(error.suggesting(&name, typeable.chain(AGGREGATES.names())));
        };
        if ignores_nulls {
            return Err(Error::syntax(format!(
                "`{name}` is an aggregate, so it takes no IGNORE NULLS"
            )));
        }
        match self.aggregate(function, written)? {
            Expr { kind: ExprKind::Aggregate(call), args, ty, .. } => {
                Ok(TypedCall { function: WindowFunction::Aggregate(call), args, returns: ty })
            }
            other => Err(Error::internal(format!("`{other}` is no aggregate"))),
        }
    }

    /// `depth` counts the names that have been followed to get here, to catch a cycle.
    fn named_window(&self, name: &ast::Ident, depth: usize) -> Result<ast::WindowSpec> {
        let windows = self.scopes.last().map_or(&[][..], |scope| &scope.windows);
        let names = windows.iter().map(|ast::NamedWindowDefinition(own, _)| own.value.as_str());
        let Some(index) = names.clone().position(|own| same_name(own, &name.value)) else {
            let error = Error::name(format!("no window named `{}`", name.value));
            return Err(error.at(place_of(name)).suggesting(&name.value, names));
        };
        if depth > windows.len() {
            let error = Error::name(format!("the window `{name}` is defined by itself"));
            return Err(error.at(place_of(name)));
        }
        let ast::NamedWindowDefinition(_, definition) = &windows[index];
        match definition {
            NamedWindowExpr::NamedWindow(other) => self.named_window(other, depth + 1),
            NamedWindowExpr::WindowSpec(spec) => self.inherited(spec, depth + 1),
        }
    }

    /// `spec`, with what it takes from the window that it names.
    fn inherited(&self, spec: &ast::WindowSpec, depth: usize) -> Result<ast::WindowSpec> {
        let Some(name) = &spec.window_name else { return Ok(spec.clone()) };
        let mut base = self.named_window(name, depth)?;
        let has_keys = |spec| !partition_keys(spec).is_empty();
        let overrides = has_keys(spec) && has_keys(&base)
            || !spec.order_by.is_empty() && !base.order_by.is_empty()
            || spec.window_frame.is_some() && base.window_frame.is_some();
        if overrides {
            return Err(Error::syntax(format!(
                "this window replaces a part of `{name}`, but may only add to it"
            ))
            .at(place_of(name)));
        }
        // The one with the frame goes first, so that the mark of an exclusion still leads.
        let at = if spec.window_frame.is_some() { 0 } else { base.partition_by.len() };
        base.partition_by.splice(at..at, spec.partition_by.iter().cloned());
        base.order_by.extend_from_slice(&spec.order_by);
        Ok(ast::WindowSpec {
            window_frame: base.window_frame.or_else(|| spec.window_frame.clone()),
            ..base
        })
    }

    /// Adds the operands of the frame's bounds to `operands`.
    fn frame(
        &mut self,
        written: &ast::WindowFrame,
        keys: &[Expr],
        order: &[SortOrder],
        operands: &mut Vec<Expr>,
    ) -> Result<Frame> {
        let unit = match written.units {
            WindowFrameUnits::Rows => FrameUnit::Rows,
            WindowFrameUnits::Range => FrameUnit::Range,
            WindowFrameUnits::Groups => FrameUnit::Groups,
        };
        let mut bind = |bound: &WindowFrameBound, is_end: bool| {
            let offset = match bound {
                WindowFrameBound::CurrentRow => return Ok(FrameBound::CurrentRow),
                WindowFrameBound::Preceding(None) if !is_end => return Ok(FrameBound::Unbounded),
                WindowFrameBound::Following(None) if is_end => return Ok(FrameBound::Unbounded),
                WindowFrameBound::Preceding(Some(offset))
                | WindowFrameBound::Following(Some(offset)) => self.expr(offset)?,
                _ => {
                    let verb = if is_end { "end" } else { "start" };
                    return Err(Error::syntax(format!("a frame cannot {verb} at {bound}")));
                }
            };
            let is_preceding = matches!(bound, WindowFrameBound::Preceding(_));
            match (unit, keys) {
                (FrameUnit::Range, [key]) => {
                    let is_below = is_preceding != order[0].descending;
                    operands.extend(self.range_operands(key, offset, is_below)?);
                }
                (FrameUnit::Range, _) => {
                    return Err(Error::syntax(
                        "a RANGE frame with an offset needs exactly one ORDER BY key",
                    ));
                }
                _ => operands.push(cast(offset, &Type::BigInt, OnFailure::Error, None)?),
            }
            Ok(if is_preceding { FrameBound::Preceding } else { FrameBound::Following })
        };
        let start = bind(&written.start_bound, false)?;
        let end = bind(written.end_bound.as_ref().unwrap_or(&WindowFrameBound::CurrentRow), true)?;
        if matches!(
            (start, end),
            (FrameBound::CurrentRow, FrameBound::Preceding)
                | (FrameBound::Following, FrameBound::Preceding | FrameBound::CurrentRow)
        ) {
            return Err(Error::syntax("this frame ends before it starts"));
        }
        Ok(Frame { unit, start, end, exclusion: None })
    }

    /// See [`Frame::operands`].
    fn range_operands(&self, key: &Expr, offset: Expr, is_below: bool) -> Result<Vec<Expr>> {
        let offset = if offset.ty == Type::Varchar && !key.ty.is_numeric() {
            offset.cast(&Type::Interval)
        } else {
            offset
        };
        let zero = if offset.ty == Type::Interval {
            Expr::literal(Interval::default(), Type::Interval)
        } else {
            integer(0)
        };
        // Widened, so that a limit past the range of a narrow key is no overflow.
        let key = if converts(&key.ty, &Type::BigInt) {
            key.clone().cast(&Type::BigInt)
        } else if key.ty == Type::Foreign(Foreign::TimestampNs) {
            key.clone()
        } else if key.ty.nearest() == Type::Time {
            // A time alone would wrap around at midnight.
            self.call("+", vec![Expr::literal(0_i64, Type::Date), key.clone()], None)?
        } else {
            key.clone().cast(&key.ty.nearest())
        };
        let limit =
            self.call(if is_below { "-" } else { "+" }, vec![key.clone(), offset.clone()], None)?;
        let is_negative = self.compare(Comparison::Lt, offset, zero)?;
        Ok([vec![is_negative], self.comparable(Comparison::Lt, vec![limit, key])?].concat())
    }
}

/// `plan`, with a node for each different window in `exprs`.
pub(in crate::sql::binder) fn lift_windows(plan: Plan, exprs: &mut [&mut Expr]) -> Plan {
    let mut calls = extract(exprs, |node| is_window(&node.kind));
    let plan = lift_subqueries(plan, calls.iter_mut().map(|(_, call)| call));
    let mut windows: Vec<Window> = Vec::new();
    for (column, mut expr) in calls {
        let ExprKind::Window(call) = &mut expr.kind else { continue };
        let [.., keys] = call.split(&expr.args);
        let key_count = keys.len();
        let mut partition_by = expr.args.split_off(expr.args.len() - key_count);
        let order_keys = partition_by.split_off(key_count - call.order.len());
        let order_by: Vec<SortKey> = order_keys
            .into_iter()
            .zip(call.order.drain(..))
            .map(|(expr, order)| SortKey { expr, order })
            .collect();
        let has_the_keys =
            |it: &&mut Window| it.partition_by == partition_by && it.order_by == order_by;
        match windows.iter_mut().find(has_the_keys) {
            Some(window) => window.functions.push((column, expr)),
            None => windows.push(Window {
                last_rank: None,
                input: Box::new(Plan::unit()),
                partition_by,
                order_by,
                functions: vec![(column, expr)],
            }),
        }
    }
    // A window with no order sees the rows as they came, so it goes before any that sorts them.
    windows.sort_by_key(|window| (!window.order_by.is_empty(), !window.partition_by.is_empty()));
    windows
        .into_iter()
        .fold(plan, |input, window| Plan::Window(Window { input: Box::new(input), ..window }))
}
