//! WITH RECURSIVE: runs the step on the rows of the last round until a round gives none.
//!
//! A round is run only when its rows are wanted, so a LIMIT can end a recursion that never does.

use std::mem::take;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Compiler, Stream};
use crate::Result;
use crate::data::{Batch, GroupTable};
use crate::pipeline::{Partition, Pipeline, Reservation, Run, source_of};
use crate::plan::{Layout, Recursive};

struct Rounds {
    compiler: Compiler,
    plan: Arc<Recursive>,
    /// The pipeline of the next round. `None` once a round has been empty or has failed.
    next: Option<Pipeline<Batch>>,
    /// For UNION without ALL, every row so far.
    seen: Option<GroupTable>,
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
        let mut compiler = Self { profile, ..self.clone() };
        // The step is compiled once up front, so that its sources learn which columns are used.
        drop(compiler.step(&plan, Vec::new())?);
        let batches = Pipeline::new(move |run| {
            let seen = plan.is_distinct.then(|| GroupTable::new(&types));
            let compiler = compiler.clone();
            let plan = plan.clone();
            let memory = run.reserve("recursive");
            let mut rounds =
                Rounds { compiler, plan, next: Some(seed.clone()), seen, memory, run: run.clone() };
            let rounds = std::iter::from_fn(move || {
                rounds.next.take().map(|pipeline| rounds.run(&pipeline))
            });
            Ok(source_of(rounds, |batches| Ok(batches?.into_iter().map(Ok))))
        });
        Ok(Stream { batches, layout })
    }

    fn step(&mut self, plan: &Recursive, last_round: Vec<Batch>) -> Result<Pipeline<Batch>> {
        let batches =
            Pipeline::new(move |_| Ok(source_of(last_round.clone(), |batch| Ok([Ok(batch)]))));
        // What the last round put in its dynamic filters does not hold for this one.
        self.dynamic_filters.clear();
        self.caches
            .insert(plan.name.id, Stream { batches, layout: Layout::new(plan.columns.clone()) });
        let (step, step_columns) = &plan.step;
        self.exactly(step, step_columns)
    }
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
    fn run(&mut self, pipeline: &Pipeline<Batch>) -> Result<Vec<Batch>> {
        let making = Mutex::new(self.run.reserve("recursive"));
        let compacted = |partition: Partition<Batch>| {
            let kept = |batch: Batch| making.lock().grow(batch.bytes()).map(|()| batch);
            partition().map(|batch| kept(batch?.compact())).collect::<Result<Vec<_>>>()
        };
        // The size of the last round tells whether this one is worth more than one thread.
        let workers = self.run.sized_for(self.memory.bytes() / size_of::<i64>());
        let made = workers.map_in_parallel(pipeline.open(&self.run)?, compacted)?.concat();
        let mut round = Batch::concat(&made, &Layout::new(self.plan.columns.clone()).types())?;
        if let Some(seen) = &mut self.seen {
            round = first_seen(&round, seen)?;
        }
        drop((made, making));
        self.memory.resize(round.bytes() + self.seen.as_ref().map_or(0, GroupTable::bytes))?;
        let batches: Vec<Batch> = round.split(self.compiler.batch_rows).collect();
        if !batches.is_empty() {
            self.next = Some(self.compiler.step(&self.plan, batches.clone())?);
        }
        Ok(batches)
    }
}
