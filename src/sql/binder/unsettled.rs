//! Follows [unsettled](Unsettled) columns through a statement, and refuses what needs their type.
//!
//! To everything else such a column is VARCHAR. A value that is only passed on, by a subquery, a
//! CASE, `first` or a list, stays unsettled. A text function or a cast gives a settled one.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use crate::data::{Comparison, Field, Type};
use crate::functions::Shape;
use crate::functions::calendar::parse_timestamp;
use crate::plan::{
    AggregateCall, Column, ColumnId, Expr, ExprKind, LambdaKind, Plan, SortKey, SubqueryKind,
    Unsettled, WindowFunction,
};
use crate::{Error, Result, Span};

/// The functions that order all their arguments, or the elements of a list.
const ORDERING: &[&str] = &[
    "min",
    "max",
    "median",
    "quantile_disc",
    "quantile_cont",
    "approx_quantile",
    "greatest",
    "least",
    "list_sort",
    "list_reverse_sort",
    "list_grade_up",
    "list_min",
    "list_max",
    "list_median",
];

/// Those that order their second argument, and give their first.
const ORDERING_BY_SECOND: &[&str] = &["arg_min", "arg_max", "arg_min_null", "arg_max_null"];

/// The unsettled columns that have been bound so far. The binder of a view shares them.
#[derive(Clone, Default)]
pub(super) struct UnsettledColumns(Rc<RefCell<HashMap<ColumnId, Arc<Unsettled>>>>);

fn has_text(ty: &Type) -> bool {
    match ty {
        Type::Varchar | Type::Json => true,
        Type::List(element) => has_text(element),
        Type::Map(key, value) => has_text(key) || has_text(value),
        Type::Struct(fields) => fields.iter().any(|field| has_text(&field.ty)),
        _ => false,
    }
}

/// The value that `expr` takes a part of, and the key or the index of that part.
fn extraction(expr: &Expr) -> Option<(&Expr, &Expr)> {
    let (ExprKind::Call(call), [whole, key]) = (&expr.kind, &expr.args[..]) else { return None };
    let is_extraction = matches!(call.function.name, "struct_extract" | "array_extract");
    (is_extraction && whole.ty != Type::Varchar).then_some((whole, key))
}

/// The name of the one of `fields` that a constant `key` picks, by name or by position from 1.
fn field_name<'a>(fields: &'a [Field], key: &'a Expr) -> Option<&'a str> {
    let literal = key.as_literal()?;
    if key.ty == Type::Varchar {
        return literal.get(0);
    }
    let position = usize::try_from(literal.get::<i64>(0)? - 1).ok()?;
    fields.get(position).map(|field| field.name.as_str())
}

impl UnsettledColumns {
    pub fn add(&self, column: &Column, unsettled: Option<Arc<Unsettled>>) {
        self.0.borrow_mut().extend(unsettled.map(|unsettled| (column.id, unsettled)));
    }

    fn of_column(&self, id: ColumnId) -> Option<Arc<Unsettled>> {
        self.0.borrow().get(&id).cloned()
    }

    /// The unsettled column whose values `expr` may give unchanged.
    pub fn of(&self, expr: &Expr) -> Option<Arc<Unsettled>> {
        self.of_within(expr, &[])
    }

    /// `lists` has that of the list of each lambda that `expr` is in, the innermost last.
    fn of_within(&self, expr: &Expr, lists: &[Option<Arc<Unsettled>>]) -> Option<Arc<Unsettled>> {
        let of = |expr: &Expr| self.of_within(expr, lists);
        if !has_text(&expr.ty) || self.0.borrow().is_empty() {
            return None;
        }
        let any_of = |args: &[Expr]| args.iter().find_map(of);
        match &expr.kind {
            ExprKind::Column(column) => self.of_column(column.id),
            ExprKind::Case | ExprKind::Coalesce | ExprKind::Try | ExprKind::Unnest => {
                any_of(&expr.args)
            }
            ExprKind::Subquery(subquery) if subquery.kind == SubqueryKind::Scalar => {
                any_of(&expr.args)
            }
            ExprKind::Let if expr.args[1].kind == ExprKind::Case => any_of(&expr.args),
            ExprKind::Lambda(LambdaKind::Filter) => of(&expr.args[0]),
            ExprKind::Lambda(_) => {
                self.of_within(&expr.args[1], &[lists, &[of(&expr.args[0])]].concat())
            }
            ExprKind::Variable { depth, .. } => lists.iter().nth_back(*depth)?.clone(),
            ExprKind::Call(call) if call.function.name == "struct_pack" => {
                let Type::Struct(fields) = &expr.ty else { return None };
                let member = |(field, arg): (&Field, &Expr)| Some((field.name.clone(), of(arg)?));
                Unsettled::of_struct(fields.iter().zip(&expr.args).filter_map(member).collect())
            }
            ExprKind::Call(_) if let Some((whole, key)) = extraction(expr) => match &whole.ty {
                Type::Struct(fields) => of(whole)?.of_member(field_name(fields, key)?, fields),
                _ => of(whole),
            },
            // These take values of any type into a list or a struct, or out of one.
            ExprKind::Call(call)
                if let Shape::Generic { .. } = call.function.overloads[call.overload].shape =>
            {
                let is_joined = matches!(
                    call.function.name,
                    "array_to_string"
                        | "list_to_string"
                        | "typeof"
                        | "concat"
                        | "concat_ws"
                        | "format"
                        | "printf"
                );
                let moves = |arg: &&Expr| !is_joined && (arg.ty.is_nested() || expr.ty.is_nested());
                expr.args.iter().filter(moves).find_map(of)
            }
            ExprKind::Aggregate(call) if call.function.function.name != "string_agg" => {
                of(expr.args.first()?)
            }
            ExprKind::Window(call) => match &call.function {
                WindowFunction::Aggregate(call) if call.function.function.name == "string_agg" => {
                    None
                }
                _ => of(expr.args.first()?),
            },
            _ => None,
        }
    }

    /// Learns which columns of `plan` are unsettled, from those that it reads.
    pub fn follow(&self, plan: &Plan) {
        let pass_on = |to: &Column, from: ColumnId| self.add(to, self.of_column(from));
        let pass_all = |to: &[Column], from: &[Column]| {
            to.iter().zip(from).for_each(|(to, from)| pass_on(to, from.id))
        };
        if self.0.borrow().is_empty() {
            return;
        }
        plan.inputs().into_iter().for_each(|input| self.follow(input));
        let computed: Vec<_> = match plan {
            Plan::Map { columns, .. } => columns.iter().collect(),
            Plan::FlatMap(node) => node.lists.iter().collect(),
            Plan::Aggregate { keys, aggregates, .. } => keys.iter().chain(aggregates).collect(),
            Plan::Window(node) => node.functions.iter().collect(),
            _ => Vec::new(),
        };
        computed.into_iter().for_each(|(column, expr)| self.add(column, self.of(expr)));
        match plan {
            Plan::Values { columns, rows } => {
                let cells = rows.iter().flat_map(|row| columns.iter().zip(row));
                cells.for_each(|(column, cell)| self.add(column, self.of(cell)))
            }
            Plan::Union { inputs, columns } => {
                inputs.iter().for_each(|(_, own)| pass_all(columns, own))
            }
            Plan::Cached { columns, .. } => {
                columns.iter().for_each(|(own, shown)| pass_on(own, *shown))
            }
            Plan::Recursive(node) => {
                [&node.seed, &node.step].iter().for_each(|(_, own)| pass_all(&node.columns, own))
            }
            _ => {}
        }
    }

    /// The error for the first of `exprs` that is unsettled. A struct is no cause of a wrong type,
    /// whatever its fields are.
    pub fn refusal<'a>(
        &self,
        exprs: impl IntoIterator<Item = &'a Expr>,
        span: Option<Span>,
    ) -> Option<Error> {
        exprs.into_iter().find_map(|expr| {
            let unsettled = self.of(expr).filter(|unsettled| unsettled.members.is_empty())?;
            Some(unsettled.refusal().at(expr.span.or(span)))
        })
    }

    /// Fails if any of `exprs`, which are to be ordered, is unsettled or has a field that is.
    fn refuse<'a>(&self, exprs: impl IntoIterator<Item = &'a Expr>) -> Result<()> {
        let refusal = |expr: &Expr| Some(self.of(expr)?.refusal().at(expr.span));
        exprs.into_iter().find_map(refusal).map_or(Ok(()), Err)
    }

    /// Only equality with other text is a question about text. `'2024-03-04'` is no text beside
    /// `04/03/2024`, which it would never equal.
    pub fn check_comparison(&self, op: Comparison, operands: &[Expr]) -> Result<()> {
        let is_text = |operand: &Expr| has_text(&operand.ty) || operand.ty == Type::Null;
        let is_a_date = |operand: &Expr| {
            let text = operand
                .as_literal()
                .filter(|_| operand.ty == Type::Varchar)
                .and_then(|literal| literal.get::<&str>(0));
            text.is_some_and(|text| text.find('-') == Some(4) && parse_timestamp(text).is_some())
        };
        let has_dates =
            |operand: &Expr| self.of(operand).is_some_and(|it| it.is_of_respelled_dates);
        let is_about_text = !op.is_ordering()
            && operands.iter().all(is_text)
            && !(operands.iter().any(has_dates) && operands.iter().any(is_a_date));
        // JSON is cast to the type of the other side, which fails for a value that is not of it.
        let is_cast = operands.iter().any(|operand| operand.ty == Type::Json);
        if is_about_text || is_cast { Ok(()) } else { self.refuse(operands) }
    }

    /// Fails if any node of a bound `plan` orders an unsettled value.
    pub fn check(&self, plan: &Plan) -> Result<()> {
        if self.0.borrow().is_empty() {
            return Ok(());
        }
        self.follow(plan);
        for node in plan.nodes() {
            let keys: &[SortKey] = match node {
                Plan::Sort { keys, .. } => keys,
                Plan::Window(window) => &window.order_by,
                _ => &[],
            };
            self.refuse(keys.iter().map(|key| &key.expr))?;
            node.exprs().into_iter().try_for_each(|expr| self.check_within(expr, &[]))?;
        }
        Ok(())
    }

    fn check_within(&self, expr: &Expr, lists: &[Option<Arc<Unsettled>>]) -> Result<()> {
        for arg in ordered_arguments(expr) {
            if let Some(unsettled) = self.of_within(arg, lists) {
                return Err(unsettled.refusal().at(arg.span.or(expr.span)));
            }
        }
        for (place, arg) in expr.args.iter().enumerate() {
            match expr.kind {
                ExprKind::Lambda(_) if place == 1 => {
                    let own = self.of_within(&expr.args[0], lists);
                    self.check_within(arg, &[lists, &[own]].concat())?
                }
                _ => self.check_within(arg, lists)?,
            }
        }
        Ok(())
    }
}

/// The arguments that `expr` itself puts in order.
fn ordered_arguments(expr: &Expr) -> Vec<&Expr> {
    fn by_name<'a>(name: &str, args: &'a [Expr]) -> &'a [Expr] {
        let is_ordering = |arg: &Expr| {
            let name = arg
                .as_literal()
                .filter(|_| arg.ty == Type::Varchar)
                .and_then(|name| name.get::<&str>(0));
            name.is_some_and(|name| ORDERING.contains(&name.to_ascii_lowercase().as_str()))
        };
        match args {
            _ if ORDERING.contains(&name) => args,
            [_, _, ..] if ORDERING_BY_SECOND.contains(&name) => &args[1..2],
            [_, aggregate, ..] if name == "list_aggregate" && is_ordering(aggregate) => &args[..1],
            _ => &[],
        }
    }
    fn of_aggregate<'a>(call: &AggregateCall, args: &'a [Expr]) -> Vec<&'a Expr> {
        let (values, keys, _) = call.split(args);
        by_name(call.function.function.name, values).iter().chain(keys).collect()
    }
    match &expr.kind {
        ExprKind::Compare(op) if op.is_ordering() => expr.args.iter().collect(),
        ExprKind::Call(call) => by_name(call.function.name, &expr.args).iter().collect(),
        ExprKind::Aggregate(call) => of_aggregate(call, &expr.args),
        ExprKind::Window(window) if let WindowFunction::Aggregate(call) = &window.function => {
            of_aggregate(call, &expr.args[..window.argument_count])
        }
        _ => Vec::new(),
    }
}
