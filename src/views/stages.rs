//! Cuts the plan of a view into stages, each of which keeps what it gives.
//!
//! A node is *linear* in an input if its rows for two pieces of that input are its rows for the
//! first and then those for the second. Maps, filters and UNNEST are, and so is a join in the side
//! that it gives row by row. A chain of such nodes above a table can be kept by piece, and so can
//! the first phase of an aggregate or a top-k above that. All else is computed again from what is
//! kept below it.

use datafusion_common::stats::Precision;
use foldhash::HashMap;
use serde::Serialize;

use crate::Result;
use crate::exec::wanting;
use crate::plan::{
    CacheName, Column, ColumnId, ColumnSet, Expr, ExprKind, Join, JoinKind, Plan, Received, Scan,
    Side,
};

/// It reads an earlier stage through a [`Received`] node. The last gives the rows of the view.
pub(crate) struct Stage {
    pub(super) plan: Plan,
    pub(super) columns: Vec<Column>,
    pub(super) upkeep: Upkeep,
}

#[derive(Serialize)]
pub(super) enum Upkeep {
    /// For each piece of the leaf at the end of `path`, which has the number of an input of each
    /// node on the way down.
    ByPiece { path: Vec<usize>, keeps: Keeps },
    /// A UNION ALL of earlier stages, whose pieces are its own.
    Chained,
    /// It is computed again after any change to its inputs, for this reason, if it reads any table.
    Whole(Option<String>),
    /// It is computed at every read, for this reason.
    Never(String),
}

#[derive(Clone, Copy, Serialize)]
pub(super) enum Keeps {
    Rows,
    /// The plan is an aggregate, of which only the first phase is done.
    States,
    /// The plan is a top-k.
    FirstRows,
}

/// A plan that is in no stage yet.
struct Part {
    plan: Plan,
    shape: Shape,
}

#[derive(Clone)]
enum Shape {
    Linear(Chain),
    Whole(Option<String>),
    Never(String),
}

/// The linear nodes above a leaf that has pieces.
#[derive(Clone)]
struct Chain {
    path: Vec<usize>,
    /// Those of the table at the very bottom.
    table_rows: f64,
    /// Whether to scan the leaf is to parse text.
    parses: bool,
    has_a_join: bool,
    /// Whether the rows would come in another order by piece than they do all at once.
    is_reordered: bool,
}

impl Shape {
    fn whole(reason: &str) -> Self {
        Self::Whole(Some(reason.to_owned()))
    }

    /// That of a node that is linear in this input, which has this `number` among its inputs.
    fn below(mut self, number: usize) -> Self {
        if let Self::Linear(chain) = &mut self {
            chain.path.insert(0, number);
        }
        self
    }

    /// That of a node above it that is not linear, for this `reason`.
    fn blocked(self, reason: &str) -> Self {
        match self {
            Self::Linear(_) => Self::whole(reason),
            other => other,
        }
    }
}

/// Why `expr` may give another value for the same row, if it may.
fn why_unsteady(expr: &Expr) -> Option<String> {
    expr.nodes().find_map(|node| match &node.kind {
        ExprKind::Call(call) if node.is_a_clock() => {
            Some(format!("`{}` depends on the time", call.function.name))
        }
        ExprKind::Call(call) if call.function.is_volatile => {
            Some(format!("`{}` differs at each call", call.function.name))
        }
        ExprKind::CustomCall(custom) => {
            Some(format!("`{}` is computed by the program", custom.function.name))
        }
        ExprKind::Aggregate(call) if call.custom.is_some() => {
            Some("an aggregate is computed by the program".to_owned())
        }
        _ => None,
    })
}

fn reads_order(call: &Expr) -> bool {
    matches!(&call.kind, ExprKind::Aggregate(it) if it.aggregation(&call.args, &call.ty).reads_order())
}

fn ids_of(columns: &[Column]) -> ColumnSet {
    columns.iter().map(|column| column.id).collect()
}

fn received(stage: usize, columns: &[Column], holds_states: bool) -> Plan {
    let columns = columns.iter().cloned().zip(0..).collect();
    Plan::Received(Received { stage, columns, holds_states, is_sorted: false })
}

/// The stages of `plan`, whose `output` columns the view has. `has_pieces` tells whether the table
/// of a scan can say what has changed in it.
pub(crate) fn stages_of(
    plan: Plan,
    output: &[Column],
    has_pieces: &dyn Fn(&Scan) -> bool,
) -> Result<Vec<Stage>> {
    let mut cutter = Cutter { stages: Vec::new(), caches: HashMap::default(), has_pieces };
    let part = cutter.part(plan, &ids_of(output))?;
    cutter.stage(part, output.to_vec());
    Ok(cutter.stages)
}

struct Cutter<'a> {
    stages: Vec<Stage>,
    /// The caches that have become stages, by name, each with the shape of its readers.
    caches: HashMap<ColumnId, (usize, Shape)>,
    has_pieces: &'a dyn Fn(&Scan) -> bool,
}

impl Cutter<'_> {
    fn add(&mut self, plan: Plan, columns: Vec<Column>, upkeep: Upkeep) -> usize {
        self.stages.push(Stage { plan, columns, upkeep });
        self.stages.len() - 1
    }

    /// Makes a stage of `part`, and gives what reads these `columns` of it.
    fn stage(&mut self, Part { plan, shape }: Part, columns: Vec<Column>) -> Part {
        let shape = match shape {
            Shape::Linear(Chain { is_reordered: true, .. }) => {
                Shape::whole("the rows of the join come in the order of its other side")
            }
            other => other,
        };
        let (upkeep, shape) = match shape {
            Shape::Linear(chain) => (
                Upkeep::ByPiece { path: chain.path.clone(), keeps: Keeps::Rows },
                Shape::Linear(Chain {
                    path: Vec::new(),
                    parses: false,
                    has_a_join: false,
                    ..chain
                }),
            ),
            Shape::Whole(reason) => (Upkeep::Whole(reason.clone()), Shape::Whole(reason)),
            Shape::Never(reason) => (Upkeep::Never(reason.clone()), Shape::Never(reason)),
        };
        let number = self.add(plan, columns.clone(), upkeep);
        Part { plan: received(number, &columns, false), shape }
    }

    /// `part`, as a stage if that saves any work.
    fn kept(&mut self, part: Part, wanted: &ColumnSet) -> Part {
        let is_cheap = match (&part.plan, &part.shape) {
            (_, Shape::Never(_)) | (Plan::Received(_) | Plan::Values { .. }, _) => true,
            (Plan::Scan(scan), Shape::Linear(chain)) => scan.conditions.is_empty() && !chain.parses,
            _ => false,
        };
        if is_cheap {
            return part;
        }
        let mut columns = part.plan.columns();
        columns.retain(|column| wanted.contains(&column.id));
        self.stage(part, columns)
    }

    /// `plan`, with what can be kept of it cut off. Only its `wanted` columns are read.
    fn part(&mut self, mut plan: Plan, wanted: &ColumnSet) -> Result<Part> {
        let needed = wanting(wanted, plan.exprs());
        let unsteady = plan.exprs().into_iter().find_map(why_unsteady);
        match plan {
            Plan::Scan(scan) => self.scan(scan, wanted),
            Plan::TimeWindow(node) => self.part(node.expanded()?, wanted),
            Plan::Cache { name, shared, body } => self.cache(name, *shared, *body, wanted),
            Plan::Cached { name, columns } => Ok(self.cached(name, columns)),
            Plan::Union { inputs, columns } => self.union(inputs, columns),
            Plan::Recursive(_) => self.recursive(plan),
            _ if let Some(reason) = unsteady => {
                for input in plan.inputs_mut() {
                    let part = self.part(input.take(), &needed)?;
                    *input = self.kept(part, &needed).plan;
                }
                Ok(Part { plan, shape: Shape::Never(reason) })
            }
            Plan::Values { .. } | Plan::Received(_) => Ok(Part { plan, shape: Shape::Whole(None) }),
            Plan::Join(join) => self.join(join, &needed),
            _ => {
                let input = self.part(plan.inputs_mut()[0].take(), &needed)?;
                Ok(self.above(plan, input, &needed))
            }
        }
    }

    fn scan(&mut self, mut scan: Scan, wanted: &ColumnSet) -> Result<Part> {
        if let Some(first) = scan.conditions.iter().position(|it| why_unsteady(it).is_some()) {
            let conditions = scan.conditions.split_off(first);
            return self.part(Plan::Scan(Scan { limit: None, ..scan }).filter(conditions), wanted);
        }
        let chain = Chain {
            path: Vec::new(),
            table_rows: scan.source.estimated_rows(),
            // Only a format that needs no parsing knows how many rows it has.
            parses: !matches!(scan.source.row_count(), Precision::Exact(_)),
            has_a_join: false,
            is_reordered: false,
        };
        let shape = match scan.limit {
            _ if !(self.has_pieces)(&scan) => {
                Shape::Never(format!("nothing tells whether `{}` has changed", scan.name))
            }
            Some(_) => Shape::whole("LIMIT reads only the first rows"),
            None => Shape::Linear(chain),
        };
        Ok(Part { plan: Plan::Scan(scan), shape })
    }

    /// `node`, which has one input, over `input`.
    fn above(&mut self, node: Plan, input: Part, needed: &ColumnSet) -> Part {
        let over = |plan: Plan, shape: Shape| {
            let mut node = node.clone();
            *node.inputs_mut()[0] = plan;
            Part { plan: node, shape }
        };
        let Shape::Linear(chain) = &input.shape else { return over(input.plan, input.shape) };
        let reason = match &node {
            Plan::Map { .. } | Plan::Filter { .. } | Plan::FlatMap(_) => {
                return over(input.plan, input.shape.below(0));
            }
            Plan::Limit { .. } => {
                return over(input.plan, Shape::whole("LIMIT reads only the first rows"));
            }
            Plan::Aggregate { aggregates, .. }
                if !aggregates.iter().any(|(_, call)| reads_order(call)) =>
            {
                let path = [&[0], &chain.path[..]].concat();
                let Part { plan, .. } = over(input.plan, input.shape);
                let upkeep = Upkeep::ByPiece { path, keeps: Keeps::States };
                let states = received(self.add(plan, Vec::new(), upkeep), &[], true);
                return over(states, Shape::whole("it combines the groups of all the pieces"));
            }
            Plan::Sort { limit: Some(_), .. } if !chain.is_reordered => {
                // Each piece is run alone, and should not build the table of a join again.
                let input = if chain.has_a_join { self.kept(input, needed) } else { input };
                let Part { plan, shape } = over(input.plan, input.shape.below(0));
                let Shape::Linear(Chain { path, .. }) = shape else { return Part { plan, shape } };
                let mut columns = plan.columns();
                columns.retain(|column| needed.contains(&column.id));
                let upkeep = Upkeep::ByPiece { path, keeps: Keeps::FirstRows };
                let rows = received(self.add(plan, columns.clone(), upkeep), &columns, false);
                return over(
                    rows,
                    Shape::whole("it chooses among the first rows of all the pieces"),
                );
            }
            Plan::Aggregate { .. } => "an aggregate depends on the order of its rows",
            Plan::Sort { .. } => "ORDER BY needs all the rows",
            _ => "a window function needs all the rows",
        };
        let Part { plan, shape } = self.kept(input, needed);
        over(plan, shape.blocked(reason))
    }

    /// A change to one side meets only the rows that are kept of the other. The join is by the
    /// pieces of its larger table, where it can be.
    fn join(&mut self, mut join: Join, needed: &ColumnSet) -> Result<Part> {
        let mut left = self.part(join.left.take(), needed)?;
        let mut right = self.part(join.right.take(), needed)?;
        let is_steady = [&left, &right].iter().all(|side| !matches!(side.shape, Shape::Never(_)));
        let rows_of = |side: &Part, is_linear: bool| match &side.shape {
            Shape::Linear(chain) if is_linear && is_steady => Some(chain.table_rows),
            _ => None,
        };
        let left_rows = rows_of(&left, !matches!(join.kind, JoinKind::Full));
        let right_rows = rows_of(&right, matches!(join.kind, JoinKind::Inner));
        let by =
            if right_rows > left_rows { Some(Side::Right) } else { left_rows.map(|_| Side::Left) };
        let mut ready = |part: Part, side: Side| match &part.shape {
            Shape::Linear(chain) if by == Some(side) && !chain.parses => part,
            _ => self.kept(part, needed),
        };
        left = ready(left, Side::Left);
        right = ready(right, Side::Right);
        let mut shape = match (by, left.shape, right.shape) {
            (_, Shape::Never(reason), _) | (_, _, Shape::Never(reason)) => Shape::Never(reason),
            (Some(Side::Left), shape, _) => shape.below(0),
            (Some(Side::Right), _, shape) => shape.below(1),
            (None, Shape::Whole(None), Shape::Whole(None)) => Shape::Whole(None),
            (None, ..) => Shape::whole("the join needs all the rows of both sides"),
        };
        if let Shape::Linear(chain) = &mut shape {
            chain.has_a_join = true;
            chain.is_reordered |= by == Some(join.build);
        }
        *join.left = left.plan;
        *join.right = right.plan;
        Ok(Part { plan: Plan::Join(join), shape })
    }

    fn union(&mut self, inputs: Vec<(Plan, Vec<Column>)>, columns: Vec<Column>) -> Result<Part> {
        let mut parts = Vec::new();
        for (input, own) in inputs {
            let part = self.part(input, &ids_of(&own))?;
            let is_steady = !matches!(part.shape, Shape::Never(_));
            parts.push((if is_steady { self.stage(part, own.clone()) } else { part }, own));
        }
        let shapes = Vec::from_iter(parts.iter().map(|(part, _)| part.shape.clone()));
        let inputs = parts.into_iter().map(|(part, own)| (part.plan, own)).collect();
        let plan = Plan::Union { inputs, columns: columns.clone() };
        let mut table_rows = 0.0;
        for shape in shapes {
            match shape {
                Shape::Never(_) => return Ok(Part { plan, shape }),
                Shape::Linear(chain) => table_rows += chain.table_rows,
                Shape::Whole(_) => {}
            }
        }
        let path = Vec::new();
        let chain =
            Chain { path, table_rows, parses: false, has_a_join: false, is_reordered: false };
        let number = self.add(plan, columns.clone(), Upkeep::Chained);
        Ok(Part { plan: received(number, &columns, false), shape: Shape::Linear(chain) })
    }

    fn cache(
        &mut self,
        name: CacheName,
        shared: Plan,
        body: Plan,
        wanted: &ColumnSet,
    ) -> Result<Part> {
        let read = body.read_from_cache(&name);
        let shared = self.part(shared, &read)?;
        if let Shape::Never(_) = shared.shape {
            let body = Box::new(self.part(body, wanted)?.plan);
            let plan = Plan::Cache { name, shared: Box::new(shared.plan), body };
            return Ok(Part { plan, shape: shared.shape });
        }
        let mut columns = shared.plan.columns();
        columns.retain(|column| read.contains(&column.id));
        let Part { shape, .. } = self.stage(shared, columns);
        self.caches.insert(name.id, (self.stages.len() - 1, shape));
        self.part(body, wanted)
    }

    fn cached(&self, name: CacheName, columns: Vec<(Column, ColumnId)>) -> Part {
        let Some((stage, shape)) = self.caches.get(&name.id).cloned() else {
            let shape = Shape::Never(format!("`{}` is not kept", name.name));
            return Part { plan: Plan::Cached { name, columns }, shape };
        };
        let kept = &self.stages[stage].columns;
        let place = |(column, shown)| Some((column, kept.iter().position(|it| it.id == shown)?));
        let columns = columns.into_iter().filter_map(place).collect();
        let node = Received { stage, columns, holds_states: false, is_sorted: false };
        Part { plan: Plan::Received(node), shape }
    }

    /// No round can be kept, but the tables that the rounds read can, and so can the result.
    fn recursive(&mut self, mut plan: Plan) -> Result<Part> {
        for input in plan.inputs_mut() {
            let all = input.column_ids();
            let part = self.part(input.take(), &all)?;
            *input = self.kept(part, &all).plan;
        }
        let is_own = |name: &CacheName| {
            plan.nodes().any(|node| match node {
                Plan::Recursive(node) => node.name == *name,
                Plan::Cache { name: own, .. } => own == name,
                _ => false,
            })
        };
        let unsteady = plan.nodes().find_map(|node| match node {
            Plan::Cached { name, .. } if !is_own(name) => {
                Some(format!("`{}` is not kept", name.name))
            }
            Plan::Scan(scan) if !(self.has_pieces)(scan) => {
                Some(format!("nothing tells whether `{}` has changed", scan.name))
            }
            _ => node.exprs().into_iter().find_map(why_unsteady),
        });
        let shape = unsteady.map_or(Shape::whole("a recursion needs all the rows"), Shape::Never);
        Ok(Part { plan, shape })
    }
}
