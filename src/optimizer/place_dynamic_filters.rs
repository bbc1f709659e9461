//! Lets each join and top-k tell the scans below it which rows it will drop: see [`DynamicFilter`].
//!
//! A dynamic filter goes down as a condition on its column would, and across the equalities of
//! inner joins. It stops at a limit, at the side of an outer join that is padded, and above a
//! cache, whose rows have other readers too.
//!
//! [`DynamicFilter`]: crate::eval::DynamicFilter

use super::Context;
use crate::data::{Physical, Type};
use crate::functions::coercion::converts;
use crate::plan::{
    Column, ColumnSet, Computed, DynamicFilterName, DynamicFilterUse, Expr, ExprKind, Join,
    JoinKind, Plan, Side,
};

/// At most this many dynamic filters, the nearest ones, go on down. Otherwise a chain of joins
/// would cost the square of its length.
const MOST_WAITING: usize = 12;

pub(super) fn place_dynamic_filters(plan: Plan, _: &Context) -> Plan {
    with_dynamic_filters(plan)
}

pub(crate) fn with_dynamic_filters(mut plan: Plan) -> Plan {
    place(&mut plan, Vec::new(), &mut ColumnSet::default());
    plan
}

/// A dynamic filter on its way down.
#[derive(Clone)]
struct Waiting {
    filter: DynamicFilterUse,
    column: Column,
    /// Whether this is the bound of a top-k, which moves while the scan runs. Such a filter could
    /// cut a group in two, so it stays above an aggregate or a window.
    is_moving: bool,
}

impl Waiting {
    fn new(name: &DynamicFilterName, column: &Column, is_moving: bool) -> Self {
        let filter = DynamicFilterUse { name: name.clone(), is_mandatory: false };
        Self { filter, column: column.clone(), is_moving }
    }

    fn on(&self, column: &Column) -> Self {
        Self { column: column.clone(), ..self.clone() }
    }

    /// The filter as a condition. Its name is added to `placed`.
    fn condition(self, placed: &mut ColumnSet) -> Expr {
        placed.insert(self.filter.name.id);
        Expr::new(ExprKind::DynamicFilter(self.filter), vec![self.column.expr()], Type::Boolean)
    }
}

/// The column whose stored values `expr` gives unchanged.
fn plain_column(expr: &Expr) -> Option<&Column> {
    let is_small_integer = |ty: &Type| ty.is_integer() && ty.physical() == Physical::I64;
    match (&expr.kind, &expr.args[..]) {
        (ExprKind::Cast(_), [inner])
            if is_small_integer(&expr.ty)
                && is_small_integer(&inner.ty)
                && converts(&inner.ty, &expr.ty) =>
        {
            inner.as_column()
        }
        _ => expr.as_column(),
    }
}

/// Takes out of `waiting` each filter for which `below` gives a column of the input, and returns it
/// as a filter on that column.
fn pass_down<'a>(
    waiting: &mut Vec<Waiting>,
    below: impl Fn(&Waiting) -> Option<&'a Column>,
) -> Vec<Waiting> {
    let passed = waiting.iter().filter_map(|filter| Some(filter.on(below(filter)?))).collect();
    waiting.retain(|filter| below(filter).is_none());
    passed
}

/// The input column that `computed` passes on as `column`.
fn source_of<'a>(column: &Column, computed: &'a [Computed]) -> Option<&'a Column> {
    let (_, expr) = computed.iter().find(|(given, _)| given == column)?;
    plain_column(expr)
}

/// Takes out of `waiting` the filters on columns of `plan`.
fn given_by(plan: &Plan, waiting: &mut Vec<Waiting>) -> Vec<Waiting> {
    let given = if waiting.is_empty() { ColumnSet::default() } else { plan.column_ids() };
    waiting.extract_if(.., |filter| given.contains(&filter.column.id)).collect()
}

fn mandatory(mut filters: Vec<Waiting>) -> Vec<Waiting> {
    filters.iter_mut().for_each(|waiting| waiting.filter.is_mandatory = true);
    filters
}

/// Takes the `waiting` filters down into `plan`, along with those of its own joins and top-ks. The
/// name of each that becomes a condition somewhere is added to `placed`.
fn place(plan: &mut Plan, mut waiting: Vec<Waiting>, placed: &mut ColumnSet) {
    let surplus = waiting.len().saturating_sub(MOST_WAITING);
    let mut stopped: Vec<Waiting> = waiting.drain(..surplus).collect();
    match plan {
        Plan::Scan(scan) => {
            scan.conditions.extend(waiting.drain(..).map(|filter| filter.condition(placed)))
        }
        Plan::Cached { .. } => {
            *plan = plan
                .take()
                .filter(waiting.drain(..).map(|filter| filter.condition(placed)).collect())
        }
        Plan::Filter { input, conditions } if matches!(**input, Plan::Cached { .. }) => {
            conditions.extend(waiting.drain(..).map(|filter| filter.condition(placed)))
        }
        Plan::Map { input, columns } => place(
            input,
            pass_down(&mut waiting, |filter| source_of(&filter.column, columns)),
            placed,
        ),
        Plan::Aggregate { input, keys, .. } => {
            let key =
                |filter: &Waiting| source_of(&filter.column, keys).filter(|_| !filter.is_moving);
            place(input, mandatory(pass_down(&mut waiting, key)), placed);
        }
        Plan::Window(window) => {
            let keys = || window.partition_by.iter().filter_map(Expr::as_column);
            let key =
                |filter: &Waiting| keys().find(|key| **key == filter.column && !filter.is_moving);
            place(&mut window.input, mandatory(pass_down(&mut waiting, key)), placed);
        }
        Plan::Filter { input, .. } | Plan::Sort { input, limit: None, .. } => {
            place(input, std::mem::take(&mut waiting), placed)
        }
        Plan::FlatMap(node) => {
            let below = given_by(&node.input, &mut waiting);
            place(&mut node.input, below, placed);
        }
        Plan::Sort { input, keys, limit: Some(top) } => {
            let name = Column::new(format!("top {}", top.count), Type::Null);
            let first_key = keys.first().and_then(|key| plain_column(&key.expr));
            let bound = first_key.map(|key| Waiting::new(&name, key, true));
            place(input, Vec::from_iter(bound), placed);
            top.dynamic_filter = placed.contains(&name.id).then_some(name);
        }
        Plan::Union { inputs, columns } => {
            for (input, own) in inputs {
                let position =
                    |filter: &Waiting| columns.iter().position(|column| *column == filter.column);
                let below =
                    waiting.iter().filter_map(|filter| Some(filter.on(&own[position(filter)?])));
                place(input, below.collect(), placed);
            }
            waiting.clear();
        }
        Plan::Cache { shared, body, .. } => {
            place(shared, Vec::new(), placed);
            place(body, std::mem::take(&mut waiting), placed);
        }
        // A step reads only caches, and a join there keeps its table from round to round.
        Plan::Recursive(node) => {
            let (seed, _) = &mut node.seed;
            place(seed, Vec::new(), placed);
        }
        Plan::Join(join) => place_in_join(join, &mut waiting, placed),
        _ => plan.inputs_mut().into_iter().for_each(|input| place(input, Vec::new(), placed)),
    }
    // A mandatory dynamic filter must meet every row on every way down, or it would leave part of a
    // group.
    stopped.append(&mut waiting);
    stopped.retain(|waiting| waiting.filter.is_mandatory);
    *plan =
        plan.take().filter(stopped.into_iter().map(|filter| filter.condition(placed)).collect());
}

/// An equality of a join that can be hashed, with its operand on each side.
struct JoinKey<'a> {
    /// Where the equality is among the join's conditions.
    position: usize,
    left: &'a Expr,
    right: &'a Expr,
}

fn join_keys(join: &Join) -> Vec<JoinKey<'_>> {
    let left_ids = join.left.column_ids();
    let right_ids = join.right.column_ids();
    let mut keys = Vec::new();
    for (position, condition) in join.conditions.iter().enumerate() {
        if !condition.is_equality() || condition.is_volatile() {
            continue;
        }
        let a = &condition.args[0];
        let b = &condition.args[1];
        if a.reads_only(&left_ids) && b.reads_only(&right_ids) {
            keys.push(JoinKey { position, left: a, right: b });
        } else if b.reads_only(&left_ids) && a.reads_only(&right_ids) {
            keys.push(JoinKey { position, left: b, right: a });
        }
    }
    keys
}

/// Those of `filters` that are on `from` and do not move, as filters on `to`, which equals it.
fn across(from: &Column, to: &Column, filters: &[Waiting]) -> Vec<Waiting> {
    let on_key = filters.iter().filter(|filter| filter.column == *from && !filter.is_moving);
    on_key.map(|filter| filter.on(to)).collect()
}

fn place_in_join(join: &mut Join, waiting: &mut Vec<Waiting>, placed: &mut ColumnSet) {
    let keys = join_keys(join);
    let (mut to_left, mut to_right) = match join.kind {
        JoinKind::Full => (Vec::new(), Vec::new()),
        JoinKind::Inner => (given_by(&join.left, waiting), given_by(&join.right, waiting)),
        _ => (given_by(&join.left, waiting), Vec::new()),
    };
    if matches!(join.kind, JoinKind::Inner | JoinKind::Semi) {
        let own_left = to_left.clone();
        let own_right = to_right.clone();
        for key in &keys {
            if let Some(left) = plain_column(key.left)
                && let Some(right) = plain_column(key.right)
            {
                to_right.extend(across(left, right, &own_left));
                to_left.extend(across(right, left, &own_right));
            }
        }
    }
    let drops_unmatched_probes = match join.kind {
        JoinKind::Inner | JoinKind::Semi => true,
        JoinKind::Left | JoinKind::Anti => join.build == Side::Left,
        _ => false,
    };
    let mut own = Vec::new();
    if drops_unmatched_probes {
        for key in keys {
            let (probe, build, to_probe) = match join.build {
                Side::Right => (key.left, key.right, &mut to_left),
                Side::Left => (key.right, key.left, &mut to_right),
            };
            if let Some(column) = plain_column(probe) {
                let name = Column::describing(build);
                to_probe.push(Waiting::new(&name, column, false));
                own.push((name, key.position));
            }
        }
    }
    place(&mut join.left, to_left, placed);
    place(&mut join.right, to_right, placed);
    own.retain(|(name, _)| placed.contains(&name.id));
    join.dynamic_filters = own;
}
