//! From a plan to a dataflow. What cannot be kept up to date at a cost that follows the size of the
//! change is refused here, by name.
//!
//! Each node gives a `wire`, which says what is known of its changes, and that decides how the next
//! node is run. As in `exec`, a node is told which of its columns are wanted above.
//!
//! `aggregate`, `join`, `order`, `time`, `clock` and `table` build the operators of those nodes.
//! `meaning` sums the plan up, so that a checkpoint can tell whether an edit has changed it.

mod aggregate;
mod clock;
mod join;
mod meaning;
mod order;
mod table;
mod time;
mod wire;

use std::sync::Arc;

use self::wire::Wire;
use super::clock::Now;
use super::dataflow::{Dataflow, FeedSlot, Node, Progress, StateShape};
use super::delivery::Shape;
use super::kernel::{Kernel, Slot};
use super::operator::Operator;
use super::plain::Union;
use super::time::Frontier;
use crate::data::{Batch, Field, Type};
use crate::exec::{Observers, compile, wanting};
use crate::functions::Environment;
use crate::pipeline::{Pipeline, Run};
use crate::plan::{
    CacheName, Column, ColumnId, ColumnSet, Expr, FeedRequest, FlatMap, Layout, Plan, Rejects,
    Scan, TRACE_TYPES, TableSource,
};
use crate::{Error, Result};

/// A continuous query that has read nothing yet.
pub(crate) struct Blueprint {
    pub(super) dataflow: Dataflow,
    pub(super) shape: Shape,
    /// Where the records go that its tables leave out.
    pub rejects: Vec<Rejects>,
    /// The same for two plans that compute the same.
    pub meaning: u32,
    /// Whether it may come to an end while its input is still growing, or its input may.
    pub can_end: bool,
    /// Whether a table that it does not follow depends on `now()`.
    pub(super) has_timed_tables: bool,
}

impl Blueprint {
    /// Whether its result can take rows back.
    pub fn retracts(&self) -> bool {
        self.shape.retracts
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Setup<'a> {
    pub environment: Environment,
    pub batch_rows: usize,
    /// That of a time window for which none is given.
    pub default_lateness: Option<i64>,
    pub run: &'a Run,
}

/// `plan` has been through the rules for continuous plans.
pub(crate) fn build(plan: &Plan, output: &[Column], setup: Setup) -> Result<Blueprint> {
    let Setup { environment, batch_rows, default_lateness, run } = setup;
    let mut plan = time::with_lateness(plan.clone(), default_lateness);
    let meaning = meaning::of(&plan, output);
    let type_sensitive = meaning::type_sensitive_calls(&plan);
    let is_by_file = plan.nodes().any(time::has_a_watermark);
    let mut traces = foldhash::HashMap::default();
    time::trace_late_rows(&mut plan, &mut traces);
    let (hidden, orders): (Vec<Column>, Vec<_>) = order::lift(&mut plan).into_iter().unzip();
    let mut builder = Builder {
        environment,
        batch_rows,
        run,
        now: Now::at(environment.now),
        feeds: followed(&plan),
        nodes: Vec::new(),
        shared: foldhash::HashMap::default(),
        static_caches: Vec::new(),
        traces,
        may_stamp: true,
        has_timed_tables: false,
    };
    let columns = [output, &hidden].concat();
    let result = builder.wire(plan, &columns.iter().map(|column| column.id).collect())?;
    let is_shown = |column: &Column| output.contains(column);
    let shape = Shape {
        positions: result.layout.positions(&columns)?,
        names: columns.iter().map(|column| column.name.to_string()).collect(),
        types: Layout::new(columns).types(),
        orders,
        retracts: result.retracts,
        is_consolidated: result.is_consolidated && result.layout.columns.iter().all(is_shown),
    };
    let Builder { feeds, nodes, now, has_timed_tables, .. } = builder;
    let sources =
        || feeds.iter().filter_map(|(source, columns)| Some((source.growing()?, columns)));
    let is_a_limit = |node: &Node| node.state.as_ref().is_some_and(|state| state.name == "limit");
    let can_end = nodes.iter().any(is_a_limit) || sources().all(|(source, _)| source.can_end());
    let slots = sources().map(|(source, columns)| {
        FeedSlot::new(source.feed(FeedRequest { columns: columns.clone(), is_by_file }), run)
    });
    let dataflow = Dataflow {
        feeds: slots.collect(),
        nodes,
        result: result.node,
        type_sensitive,
        environment,
        now,
        progress: Progress::default(),
    };
    let rejects = sources().filter_map(|(source, _)| source.rejects()).collect();
    Ok(Blueprint { dataflow, shape, rejects, meaning, can_end, has_timed_tables })
}

fn fields_of(columns: &[Column]) -> Vec<Field> {
    columns.iter().map(|column| Field::new(&*column.name, column.ty.clone())).collect()
}

/// Each followed table once, with all the columns that its scans read.
fn followed(plan: &Plan) -> Vec<(Arc<dyn TableSource>, Vec<usize>)> {
    let mut feeds: Vec<(Arc<dyn TableSource>, Vec<usize>)> = Vec::new();
    for node in plan.nodes() {
        let Plan::Scan(Scan { source, columns, .. }) = node else { continue };
        let (_, all) = match feeds.iter().position(|(known, _)| Arc::ptr_eq(known, source)) {
            Some(known) => &mut feeds[known],
            None if source.growing().is_some() => feeds.push_mut((source.clone(), Vec::new())),
            None => continue,
        };
        all.extend(columns.iter().map(|(_, position)| position));
        all.sort_unstable();
        all.dedup();
    }
    feeds
}

fn refusal(what: impl std::fmt::Display, hint: &str) -> Error {
    Error::unsupported(format_args!("{what} in a continuous query")).with_hint(hint.to_owned())
}

/// A row that is taken back must give what it gave when it came.
fn refuse_volatile<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Result<()> {
    let is_itself_volatile =
        |expr: &&Expr| expr.is_volatile() && !expr.args.iter().any(Expr::is_volatile);
    exprs.into_iter().flat_map(Expr::nodes).find(is_itself_volatile).map_or(Ok(()), |call| {
        let hint = "compute it earlier, in a subquery over rows that are only ever added";
        Err(refusal(format_args!("`{call}` over rows that can be taken back"), hint).at(call.span))
    })
}

struct Builder<'a> {
    environment: Environment,
    batch_rows: usize,
    run: &'a Run,
    now: Now,
    feeds: Vec<(Arc<dyn TableSource>, Vec<usize>)>,
    nodes: Vec<Node>,
    /// The caches that are nodes of the dataflow, by name.
    shared: foldhash::HashMap<ColumnId, Wire>,
    /// The others, the outermost first. Each static part that reads one gets a copy.
    static_caches: Vec<(CacheName, Plan)>,
    /// By the start of a time window, the columns with the line and the text of its rows.
    traces: foldhash::HashMap<ColumnId, [Column; 2]>,
    /// Whether the rows of the current node go straight to the result or into time windows. `now()`
    /// is then the time at which each came.
    may_stamp: bool,
    has_timed_tables: bool,
}

impl Builder<'_> {
    /// The wire has those of the plan's columns that are `wanted`, and no others.
    fn wire(&mut self, plan: Plan, wanted: &ColumnSet) -> Result<Wire> {
        let wire = self.wire_or_snapshot(plan, wanted)?;
        self.for_good(wire)
    }

    /// For a node that knows what to do when a table changes.
    fn wire_or_snapshot(&mut self, plan: Plan, wanted: &ColumnSet) -> Result<Wire> {
        if self.is_static(&plan) {
            return self.snapshot(plan, wanted);
        }
        let may_stamp = self.may_stamp;
        self.may_stamp = clock::may_stamp_below(&plan, may_stamp);
        let wire = self.node(clock::lifted(plan), wanted);
        self.may_stamp = may_stamp;
        self.narrowed(wire?, wanted)
    }

    fn narrowed(&mut self, wire: Wire, wanted: &ColumnSet) -> Result<Wire> {
        match wire.layout.columns.iter().all(|column| wanted.contains(&column.id)) {
            true => Ok(wire),
            false => self.streaming(&wire, wanted, |all| all),
        }
    }

    fn node(&mut self, mut plan: Plan, wanted: &ColumnSet) -> Result<Wire> {
        let needed = wanting(wanted, plan.exprs());
        match plan {
            Plan::Scan(scan) => self.scan(scan, wanted),
            Plan::Filter { input, conditions } => {
                let input = self.wire(*input, &needed)?;
                self.filter(&input, conditions, wanted)
            }
            Plan::Map { input, columns } if columns.iter().any(|(_, expr)| expr.reads_clock()) => {
                let input = self.wire(*input, &needed)?;
                self.clock_map(&input, columns)
            }
            Plan::Map { ref mut input, .. } | Plan::FlatMap(FlatMap { ref mut input, .. }) => {
                let input = self.wire(input.take(), &needed)?;
                self.streaming(&input, wanted, |rows| plan.map_inputs(|_| rows.clone()))
            }
            Plan::Aggregate { input, keys, aggregates } => self.aggregate(*input, keys, aggregates),
            Plan::Join(join) => self.join(join, &needed, wanted),
            Plan::Window(window) => self.window(window, &needed, wanted),
            Plan::TimeWindow(window) => self.time_window(window, &needed),
            Plan::Sort { input, keys, limit } => {
                self.sort(*input, &keys, limit.map(|top| 0..top.count), wanted)
            }
            Plan::Limit { input, offset, count } => self.limit(*input, offset, count, wanted),
            Plan::Union { inputs, columns } => self.union(inputs, columns),
            Plan::Cache { name, shared, body } => self.cache(name, *shared, *body, wanted),
            Plan::Cached { name, columns } => {
                let shared = self.shared[&name.id].clone();
                self.streaming(&shared, wanted, |rows| rows.shown_as(columns))
            }
            Plan::Recursive(_) => {
                Err(refusal("WITH RECURSIVE over a followed table", "it may read static tables"))
            }
            Plan::Barrier { .. } => Err(Error::internal("the optimiser has left a barrier")),
            Plan::Values { .. } | Plan::Received(_) => self.snapshot(plan, wanted),
        }
    }

    fn is_static(&self, plan: &Plan) -> bool {
        let is_shared = |node: &Plan| match node {
            Plan::Cached { name, .. } => self.shared.contains_key(&name.id),
            _ => false,
        };
        !plan.is_continuous() && !plan.nodes().any(is_shared)
    }

    /// Adds a node, and gives its number. With a `name`, it has state, of rows like those of its
    /// inputs.
    fn add(
        &mut self,
        name: Option<&'static str>,
        operator: impl Operator + 'static,
        inputs: &[&Wire],
    ) -> usize {
        let columns = inputs.iter().map(|input| fields_of(&input.layout.columns)).collect();
        self.add_holding(name.map(|name| (name, columns)), operator, inputs)
    }

    /// As [`add`](Self::add), where the `state` has a name and its own lists of columns.
    fn add_holding(
        &mut self,
        state: Option<(&'static str, Vec<Vec<Field>>)>,
        operator: impl Operator + 'static,
        inputs: &[&Wire],
    ) -> usize {
        let columns = inputs.iter().flat_map(|input| &input.layout.columns);
        let types = Vec::from_iter(columns.map(|column| column.ty.to_string())).join(", ");
        let state = state.map(|(name, columns)| {
            let format_1 = (name != table::CHANGES).then(|| format!("{name}({types})"));
            StateShape { name, columns, format_1 }
        });
        self.nodes.push(Node {
            operator: Box::new(operator),
            inputs: inputs.iter().map(|input| input.node).collect(),
            memory: self.run.reserve(state.as_ref().map_or("map", |state| state.name)),
            state,
        });
        self.feeds.len() + self.nodes.len() - 1
    }

    /// The `wanted` columns of `plan`, and the batch pipeline that gives them.
    fn compiled(&self, plan: &Plan, wanted: &ColumnSet) -> Result<(Layout, Pipeline<Batch>)> {
        let columns =
            Vec::from_iter(plan.columns().into_iter().filter(|column| wanted.contains(&column.id)));
        let pipeline =
            compile(plan, &columns, self.environment, self.batch_rows, Observers::default())?;
        Ok((Layout::new(columns), pipeline))
    }

    fn scan(&mut self, scan: Scan, wanted: &ColumnSet) -> Result<Wire> {
        let node =
            self.feeds.iter().take_while(|(source, _)| !Arc::ptr_eq(source, &scan.source)).count();
        let column = |position: &usize| match scan.columns.iter().find(|(_, own)| own == position) {
            Some((column, _)) => column.clone(),
            None => {
                let own = scan.source.fields().iter().map(|field| field.ty.clone());
                Column::new("", own.chain(TRACE_TYPES).nth(*position).unwrap_or(Type::Null))
            }
        };
        let layout = Layout::new(self.feeds[node].1.iter().map(column).collect());
        let retracts = scan.source.growing().is_some_and(|source| source.retracts());
        let feed = Wire { is_in_order: !retracts, ..Wire::new(node, layout, retracts) };
        self.filter(&feed, scan.conditions, wanted)
    }

    /// One node of a batch query that works row by row. `over` puts it above the rows of `input`.
    fn streaming(
        &mut self,
        input: &Wire,
        wanted: &ColumnSet,
        over: impl FnOnce(Plan) -> Plan,
    ) -> Result<Wire> {
        self.kernel(input, wanted, false, over)
    }

    fn kernel(
        &mut self,
        input: &Wire,
        wanted: &ColumnSet,
        is_blocking: bool,
        over: impl FnOnce(Plan) -> Plan,
    ) -> Result<Wire> {
        let (slot, rows) = Slot::new(&input.layout.columns);
        let plan = over(rows);
        refuse_volatile(plan.nodes().flat_map(Plan::exprs).filter(|_| input.retracts))?;
        let (layout, pipeline) = self.compiled(&plan, wanted)?;
        let node =
            self.add(None, Kernel::new(slot, pipeline, layout.types(), is_blocking), &[input]);
        Ok(match &plan {
            Plan::Map { columns, .. } => input.computing(columns, node, layout),
            _ => input.passing(node, layout),
        })
    }

    /// A column for each of `exprs`, in their order.
    fn computing(&mut self, input: &Wire, exprs: Vec<Expr>) -> Result<Wire> {
        let columns =
            Vec::from_iter(exprs.into_iter().map(|expr| (Column::new("", expr.ty.clone()), expr)));
        self.streaming(input, &columns.iter().map(|(column, _)| column.id).collect(), |rows| {
            rows.map(columns)
        })
    }

    fn union(&mut self, inputs: Vec<(Plan, Vec<Column>)>, columns: Vec<Column>) -> Result<Wire> {
        let mut wires = Vec::new();
        let mut positions = Vec::new();
        for (input, own) in inputs {
            let wanted = own.iter().map(|column| column.id).collect();
            let wire = self.wire_or_snapshot(input, &wanted)?;
            positions.push(wire.layout.positions(&own)?);
            wires.push(self.table_changes(wire)?);
        }
        let frontier = |(place, column): (usize, &Column)| {
            let growing = wires.iter().zip(&positions).filter(|(wire, _)| !wire.is_static);
            let each = growing
                .map(|(wire, positions)| wire.frontier(&wire.layout.columns[positions[place]]));
            Some((column.id, Frontier::least(each.collect::<Option<Vec<_>>>()?.into_iter())))
        };
        let frontiers = columns.iter().enumerate().filter_map(frontier).collect();
        let layout = Layout::new(columns);
        let node =
            self.add(None, Union { positions, types: layout.types() }, &Vec::from_iter(&wires));
        let retracts = wires.iter().any(|wire| wire.retracts);
        let is_summary = wires.iter().all(|wire| wire.is_summary || wire.is_static);
        let union = Wire { frontiers, is_summary, ..Wire::new(node, layout, retracts) };
        Ok(self.guarded(union, &Vec::from_iter(&wires)))
    }

    fn cache(
        &mut self,
        name: CacheName,
        shared: Plan,
        body: Plan,
        wanted: &ColumnSet,
    ) -> Result<Wire> {
        if self.is_static(&shared) && !shared.nodes().flat_map(Plan::exprs).any(Expr::is_volatile) {
            self.static_caches.push((name, shared));
        } else {
            let may_stamp = std::mem::take(&mut self.may_stamp);
            let wire = self.wire(shared, &body.read_from_cache(&name))?;
            self.may_stamp = may_stamp;
            self.shared.insert(name.id, wire);
        }
        self.wire(body, wanted)
    }
}
