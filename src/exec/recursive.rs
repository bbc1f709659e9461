//! WITH RECURSIVE: runs the step on the rows of the last round until a round gives none.
//!
//! Rounds are run only a little ahead of their use, so a LIMIT can end a recursion that never does.

use std::mem::take;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::join::LastingTable;
use super::latest_rows::LatestRows;
use super::{Compiler, Stream};
use crate::Result;
use crate::data::{Batch, GroupTable};
use crate::pipeline::{Partition, Pipeline, Reservation, Run, source_of};
use crate::plan::{Join, Layout, Plan, Recursive};

/// Small rounds are handed to the workers several at a time, or those would spend longer in taking
/// turns than the rounds do. The first come alone, in case they are all that is wanted.
const MOST_ROUNDS_AT_ONCE: usize = 256;
const MOST_BYTES_AT_ONCE: usize = 1 << 20;

/// What the step reads under the recursion's own name.
type LastRound = Arc<Mutex<Vec<Batch>>>;

struct Rounds {
    compiler: Compiler,
    plan: Arc<Recursive>,
    /// The pipeline of the next round. `None` once a round has been empty or has failed.
    next: Option<Pipeline<Batch>>,
    last_round: LastRound,
    /// The step, once it is compiled to a pipeline that can be run again.
    repeatable: Option<Pipeline<Batch>>,
    /// For UNION without ALL, every row so far.
    seen: Option<GroupTable>,
    /// For USING KEY, in its place.
    latest: Option<LatestRows>,
    memory: Reservation,
    run: Run,
}

impl Compiler {
    pub(super) fn recursive(&mut self, plan: &Recursive) -> Result<Stream> {
        let (seed, seed_columns) = &plan.seed;
        let seed = self.exactly(seed, seed_columns)?;
        let layout = Layout::new(plan.columns.clone());
        let types = layout.types();
        let (original_step, _) = &plan.step;
        let plan = Arc::new(plan.clone());
        let (copied_step, _) = &plan.step;
        let profile = self.profile.for_copy(original_step, copied_step);
        let lasting_tables = self.lasting_tables_in(copied_step);
        let mut compiler = Self { profile, lasting_tables, ..self.clone() };
        // A step that cannot be compiled fails before any row is given.
        drop(compiler.step(&plan, LastRound::default())?);
        let batches = Pipeline::new(move |run| {
            let mut rounds = Rounds {
                compiler: compiler.clone(),
                plan: plan.clone(),
                next: Some(seed.clone()),
                last_round: LastRound::default(),
                repeatable: None,
                seen: (plan.is_distinct && plan.keyed.is_none()).then(|| GroupTable::new(&types)),
                latest: plan.keyed.as_ref().map(|keyed| LatestRows::new(keyed, &types)),
                memory: run.reserve("recursive"),
                run: run.clone(),
            };
            let mut count = 0;
            let runs_of_rounds = std::iter::from_fn(move || {
                count = (2 * count).clamp(1, MOST_ROUNDS_AT_ONCE);
                rounds.next.is_some().then(|| rounds.run_several(count))
            });
            Ok(source_of(runs_of_rounds, Ok))
        });
        Ok(Stream { batches, layout })
    }

    /// One for each join of `step` that builds a cache from outside it, by the join's address.
    fn lasting_tables_in(&self, step: &Plan) -> HashMap<usize, LastingTable> {
        let is_from_outside = |input: &Plan| match input {
            Plan::Cached { name, .. } => self.caches.contains_key(&name.id),
            _ => false,
        };
        let lasting = step.nodes().filter_map(|node| match node {
            Plan::Join(join) if is_from_outside(join.build_input()) => Some(address(join)),
            _ => None,
        });
        lasting.map(|join| (join, LastingTable::default())).collect()
    }

    pub(super) fn lasting_table(&self, join: &Join) -> Option<LastingTable> {
        self.lasting_tables.get(&address(join)).cloned()
    }

    /// Whether the pipeline of `step`, compiled now, keeps nothing from one run to the next.
    fn is_repeatable(&self, step: &Plan) -> bool {
        step.nodes().all(|node| match node {
            Plan::Map { .. } | Plan::Filter { .. } | Plan::FlatMap(_) => true,
            Plan::Union { .. } | Plan::Cached { .. } => true,
            Plan::Join(join) => self.lasting_table(join).is_some_and(|table| table.is_made()),
            _ => false,
        })
    }

    fn step(&mut self, plan: &Recursive, last_round: LastRound) -> Result<Pipeline<Batch>> {
        let batches = Pipeline::new(move |_| {
            Ok(source_of(last_round.lock().clone(), |batch| Ok([Ok(batch)])))
        });
        self.caches
            .insert(plan.name.id, Stream { batches, layout: Layout::new(plan.columns.clone()) });
        let (step, step_columns) = &plan.step;
        self.exactly(step, step_columns)
    }
}

fn address(join: &Join) -> usize {
    std::ptr::from_ref(join).addr()
}

/// The distinct `rows` that `seen` did not have. They are added to it.
fn first_seen(rows: &Batch, seen: &mut GroupTable) -> Result<Batch> {
    let known = seen.len();
    let groups = seen.insert(&rows.columns, rows.rows)?;
    // For each new group, whether its first row is still to come.
    let mut is_awaited = vec![true; seen.len() - known];
    let is_first = |group: u32| {
        (group as usize).checked_sub(known).is_some_and(|new| take(&mut is_awaited[new]))
    };
    rows.filter(&groups.into_iter().map(is_first).collect())
}

impl Rounds {
    /// The rows of `count` rounds, or of fewer if those make a batch, and then any error.
    fn run_several(&mut self, count: usize) -> Vec<Result<Batch>> {
        let mut batches = Vec::new();
        let mut rows = 0;
        let mut bytes = 0;
        for _ in 0..count {
            let Some(pipeline) = self.next.take() else { break };
            match self.run(&pipeline) {
                Ok(round) => {
                    rows += round.iter().map(|batch| batch.rows).sum::<usize>();
                    bytes += round.iter().map(Batch::bytes).sum::<usize>();
                    batches.extend(round.into_iter().map(Ok));
                }
                Err(error) => batches.push(Err(error)),
            }
            if rows >= self.compiler.batch_rows || bytes >= MOST_BYTES_AT_ONCE {
                break;
            }
        }
        batches
    }

    fn run(&mut self, pipeline: &Pipeline<Batch>) -> Result<Vec<Batch>> {
        let making = Mutex::new(self.run.reserve("recursive"));
        let compacted = |partition: Partition<Batch>| {
            let kept = |batch: Batch| making.lock().grow(batch.bytes()).map(|()| batch);
            partition().map(|batch| kept(batch?.compact())).collect::<Result<Vec<_>>>()
        };
        // The size of the last round tells whether this one is worth more than one thread.
        let workers = self.run.sized_for(self.memory.bytes() / size_of::<i64>());
        let mut made = workers.map_in_parallel(pipeline.open(&self.run)?, compacted)?.concat();
        let mut making = making.into_inner();
        if let Some(seen) = &mut self.seen {
            // Batch by batch, so that the table is counted as it grows.
            for batch in &mut made {
                let known_bytes = seen.bytes();
                let made_bytes = batch.bytes();
                // A table that grows is held beside one of twice its size.
                let mut growth = self.run.reserve("recursive");
                growth.grow(known_bytes)?;
                *batch = first_seen(batch, seen)?.compact();
                drop(growth);
                self.memory.grow(seen.bytes().saturating_sub(known_bytes))?;
                making.resize(making.bytes() - made_bytes + batch.bytes())?;
            }
        }
        // The round is copied into one batch.
        making.grow(making.bytes())?;
        let mut round = Batch::concat(&made, &Layout::new(self.plan.columns.clone()).types())?;
        drop(made);
        let mut recurring = None;
        if let Some(latest) = &mut self.latest {
            making.resize(LatestRows::bytes_to_update(&round))?;
            round = latest.update(round, self.plan.is_distinct)?;
            recurring = latest.for_step()?;
        }
        drop(making);
        let seen_bytes = self.seen.as_ref().map_or(0, GroupTable::bytes);
        let latest_bytes = self.latest.as_ref().map_or(0, LatestRows::bytes);
        let recurring_bytes = recurring.as_ref().map_or(0, Batch::bytes);
        self.memory.resize(round.bytes() + seen_bytes + latest_bytes + recurring_bytes)?;
        let batch_rows = self.compiler.batch_rows;
        let batches: Vec<Batch> = round.split(batch_rows).collect();
        if !batches.is_empty() {
            let recurring = recurring.into_iter().flat_map(|all| all.split(batch_rows));
            *self.last_round.lock() = batches.iter().cloned().chain(recurring).collect();
            self.next = Some(self.next_step()?);
        }
        Ok(match &self.latest {
            None => batches,
            Some(latest) if batches.is_empty() => latest.all()?.split(batch_rows).collect(),
            // Any of its rows may yet be replaced.
            Some(_) => Vec::new(),
        })
    }

    /// Compiling takes longer than a round of a few rows, so it is not repeated without need.
    fn next_step(&mut self) -> Result<Pipeline<Batch>> {
        if let Some(step) = &self.repeatable {
            return Ok(step.clone());
        }
        let step = self.compiler.step(&self.plan, self.last_round.clone())?;
        let (step_plan, _) = &self.plan.step;
        if self.compiler.is_repeatable(step_plan) {
            self.repeatable = Some(step.clone());
        }
        Ok(step)
    }
}
