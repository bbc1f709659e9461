//! Cuts a plan into stages, from its leaves up.
//!
//! Each node is added to the `fragment` below it while that has the rows it needs in the right
//! tasks. When not, the fragment is closed as a stage that sends its rows where they are needed,
//! and a new one starts by receiving them. Tasks are in the order of their rows wherever one
//! machine keeps one.
//!
//! `tables` start each `fragment`, and an `exchange` ends it where rows must move, as they must for
//! a `join`.

mod exchange;
mod fragment;
mod join;
mod tables;

use std::collections::BTreeSet;

use foldhash::HashMap;

use self::fragment::Fragment;
pub(crate) use self::tables::check_reader;
pub(super) use self::tables::packed;
use super::program::{Gives, Piece, Route, Work};
use crate::exec::wanting;
use crate::functions::Environment;
use crate::io::OpenFiles;
use crate::optimizer::Estimator;
use crate::plan::{
    CacheName, Column, ColumnId, ColumnSet, Expr, ExprKind, Plan, Received, Top, WindowFunction,
};
use crate::{Error, Result};

/// The driver takes this many times what was thought small before it gives up and shuffles.
const TOLERATED_ERROR: usize = 8;

#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    pub parallelism: usize,
    /// The most of a file that one task reads.
    pub split_bytes: u64,
    /// Rows that are estimated at no more than this may go to one place.
    pub broadcast_bytes: usize,
}

pub(super) struct Query {
    pub plan: Plan,
    pub output: Vec<Column>,
    pub files: Vec<OpenFiles>,
    pub sizes: Sizes,
    pub environment: Environment,
}

pub(super) struct CutStage {
    pub work: Work,
    /// For each task, its piece of each scan.
    pub tasks: Vec<Vec<Piece>>,
    /// The number of the join that it is broadcast for.
    pub join: Option<usize>,
}

/// Each stage comes after those that it reads. No side of `large_joins` is broadcast.
pub(super) fn cut(query: &Query, large_joins: &BTreeSet<usize>) -> Result<Vec<CutStage>> {
    let mut cutter = Cutter {
        query,
        large_joins,
        estimator: Estimator::new(&query.environment),
        shuffle_tasks: query.shuffle_tasks(),
        stages: Vec::new(),
        caches: HashMap::default(),
        joins: 0,
    };
    let wanted = query.output.iter().map(|column| column.id).collect();
    let last = cutter.cut(query.plan.clone(), &wanted)?;
    let route =
        if cutter.is_small(&last, &wanted) { cutter.to_driver(&last) } else { Route::Onward(0) };
    cutter.close(last, Gives::Rows(query.output.clone()), route);
    Ok(cutter.stages)
}

struct Cutter<'a> {
    query: &'a Query,
    large_joins: &'a BTreeSet<usize>,
    estimator: Estimator<'a>,
    /// How many tasks receive what is hashed.
    shuffle_tasks: usize,
    stages: Vec<CutStage>,
    /// A reader of each shared plan that has become a stage.
    caches: HashMap<ColumnId, Fragment>,
    joins: usize,
}

impl Cutter<'_> {
    fn cut(&mut self, mut plan: Plan, wanted: &ColumnSet) -> Result<Fragment> {
        plan.exprs().into_iter().flat_map(Expr::nodes).try_for_each(refuse_closure)?;
        let mut needed = wanting(wanted, plan.exprs());
        let ids = |columns: &[Column]| Vec::from_iter(columns.iter().map(|column| column.id));
        match plan {
            Plan::TimeWindow(window) => return self.cut(window.expanded()?, wanted),
            Plan::Cache { name, shared, body } => return self.cache(name, *shared, *body, wanted),
            Plan::Union { ref inputs, .. } => {
                needed.extend(inputs.iter().flat_map(|(_, own)| ids(own)))
            }
            Plan::Recursive(ref node) => {
                needed.extend([ids(&node.seed.1), ids(&node.step.1)].concat())
            }
            _ => {}
        }
        let inputs = plan.inputs_mut().into_iter().map(|input| self.cut(input.take(), &needed));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let rows =
            self.estimator.rows(&plan, &Vec::from_iter(inputs.iter().map(|input| input.rows)));
        self.joins += usize::from(matches!(plan, Plan::Join(_)));
        Ok(Fragment { rows, ..self.place(plan, inputs, &needed, rows)? })
    }

    /// `node` has husks where its `inputs` go, and is estimated to give so many `rows`.
    fn place(
        &mut self,
        node: Plan,
        mut inputs: Vec<Fragment>,
        needed: &ColumnSet,
        rows: f64,
    ) -> Result<Fragment> {
        let is_in_one_task = inputs.iter().all(Fragment::is_single)
            || inputs.iter().any(|input| !input.local_caches.is_empty());
        Ok(match node {
            Plan::Scan(scan) => self.scan(scan)?,
            Plan::Cached { name, columns } => self.cached(name, columns),
            Plan::Map { .. } | Plan::Filter { .. } | Plan::FlatMap(_) => {
                inputs.remove(0).under(node)
            }
            Plan::Join(join) if !is_in_one_task => self.join(join, inputs, needed),
            Plan::Union { .. } if !is_in_one_task => self.union(node, inputs, needed),
            Plan::Aggregate { .. } if !is_in_one_task => {
                self.aggregate(node, inputs.remove(0), rows)
            }
            Plan::Window(ref window)
                if !is_in_one_task
                    && !window.partition_by.is_empty()
                    && !window.partition_by.iter().any(Expr::is_volatile) =>
            {
                let input = self.grouped_by(inputs.remove(0), &window.partition_by, needed);
                Fragment { keys: input.keys.clone(), ..Fragment::of(node, vec![input]) }
            }
            Plan::Sort { input, keys, limit: None }
                if !is_in_one_task && !self.is_small(&inputs[0], needed) =>
            {
                let (ranges, keys) = self.in_ranges(inputs.remove(0), keys, needed);
                Fragment::of(Plan::Sort { input, keys, limit: None }, vec![ranges])
            }
            // Each task keeps all the rows that the whole might take from it.
            Plan::Sort { ref input, ref keys, limit: Some(Top { count, .. }) }
                if !is_in_one_task =>
            {
                let top = Plan::Sort {
                    input: input.clone(),
                    keys: keys.clone(),
                    limit: Some(Top::new(count)),
                };
                self.in_one_task(top, vec![Fragment::of(node, inputs)], needed)
            }
            Plan::Limit { ref input, offset, count: Some(count) } if !is_in_one_task => {
                let count = Some(offset.saturating_add(count));
                let own =
                    Fragment::of(Plan::Limit { input: input.clone(), offset: 0, count }, inputs);
                self.in_one_task(node, vec![own], needed)
            }
            node => self.in_one_task(node, inputs, needed),
        })
    }

    fn in_one_task(&mut self, node: Plan, inputs: Vec<Fragment>, needed: &ColumnSet) -> Fragment {
        Fragment::of(node, inputs.into_iter().map(|input| self.gathered(input, needed)).collect())
    }

    /// Each task accumulates its own rows, and only states change machines.
    fn aggregate(&mut self, node: Plan, input: Fragment, groups: f64) -> Fragment {
        let Plan::Aggregate { keys, .. } = &node else { unreachable!("the caller has matched it") };
        let given_as = |key: &Expr| Some(keys.iter().find(|(_, own)| own == key)?.0.expr());
        let kept =
            Vec::from_iter(input.keys.iter().filter_map(|own| own.iter().map(given_as).collect()));
        if !kept.is_empty() {
            return Fragment { keys: kept, ..Fragment::of(node, vec![input]) };
        }
        let columns = Vec::from_iter(keys.iter().map(|(column, _)| column.clone()));
        let state_bytes = groups * input.tasks.len() as f64 * Estimator::row_bytes(&node.columns());
        let (keys, tasks) =
            match columns.is_empty() || state_bytes <= self.query.sizes.broadcast_bytes as f64 {
                true => (Vec::new(), 1),
                false => (Vec::from_iter(columns.iter().map(Column::expr)), self.shuffle_tasks),
            };
        let route =
            if tasks == 1 { Route::ToOne } else { Route::ByKey { keys: keys.clone(), tasks } };
        let stage = self.close(Fragment::of(node.clone(), vec![input]), Gives::States, route);
        let columns = node.columns().into_iter().zip(0..).collect();
        let states = Received { stage, columns, holds_states: true, is_sorted: false };
        let keys = Vec::from_iter((!keys.is_empty()).then_some(keys));
        Fragment { keys, ..Fragment::of(node, vec![Fragment::receiving(states, tasks, groups)]) }
    }

    /// The tasks of each input follow those of the one before, and have nothing of the others.
    fn union(&mut self, node: Plan, inputs: Vec<Fragment>, needed: &ColumnSet) -> Fragment {
        if inputs.iter().all(|input| input.is_only_of_splits) {
            return Fragment::in_turn(node, inputs);
        }
        let all = inputs.iter().map(|input| input.tasks.len()).sum();
        let mut first = 0;
        let onward = |input: Fragment| {
            let route = Route::Onward(first);
            first += input.tasks.len();
            self.sent(input, route, all, needed)
        };
        Fragment::of(node, inputs.into_iter().map(onward).collect())
    }

    /// A shared plan becomes a stage that each reader receives from, unless it is part of a
    /// recursion.
    fn cache(
        &mut self,
        name: CacheName,
        shared: Plan,
        body: Plan,
        wanted: &ColumnSet,
    ) -> Result<Fragment> {
        let read = body.read_from_cache(&name);
        let shared = self.cut(shared, &read)?;
        self.estimator.note_cache(name.id, shared.rows);
        if shared.local_caches.is_empty() {
            let reader = self.kept(shared, &read);
            self.caches.insert(name.id, reader);
            return self.cut(body, wanted);
        }
        let body = self.cut(body, wanted)?;
        let husk = || Box::new(Plan::unit());
        let rows = body.rows;
        let node = Plan::Cache { name, shared: husk(), body: husk() };
        Ok(Fragment { rows, ..self.in_one_task(node, vec![shared, body], wanted) })
    }

    fn cached(&self, name: CacheName, columns: Vec<(Column, ColumnId)>) -> Fragment {
        let Some(reader @ Fragment { plan: Plan::Received(sent), .. }) = self.caches.get(&name.id)
        else {
            let local_caches = [name.id].into_iter().collect();
            return Fragment {
                local_caches,
                ..Fragment::of(Plan::Cached { name, columns }, Vec::new())
            };
        };
        let positions: HashMap<ColumnId, usize> =
            sent.columns.iter().map(|(own, at)| (own.id, *at)).collect();
        let columns =
            columns.into_iter().map(|(column, shown)| (column, positions[&shown])).collect();
        Fragment::receiving(Received { columns, ..sent.clone() }, reader.tasks.len(), reader.rows)
    }
}

fn refuse_closure(expr: &Expr) -> Result<()> {
    let name = match &expr.kind {
        ExprKind::CustomCall(custom) if custom.is_in_order => {
            return Err(Error::unsupported("a sequence on a cluster").at(expr.span));
        }
        ExprKind::CustomCall(custom) => custom.function.name,
        ExprKind::Aggregate(call) if call.custom.is_some() => call.function.function.name,
        ExprKind::Window(window)
            if let WindowFunction::Aggregate(call) = &window.function
                && call.custom.is_some() =>
        {
            call.function.function.name
        }
        _ => return Ok(()),
    };
    Err(Error::unsupported(format!("on a cluster, the program's own function `{name}`"))
        .at(expr.span))
}
