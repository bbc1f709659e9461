//! Drives a continuous query: waits for input, runs micro-batches, and takes checkpoints.
//!
//! A checkpoint covers only changes that have been delivered: written to the output of a COPY, or
//! given to a caller who has since come back for more.

use std::time::{Duration, Instant};

use super::Blueprint;
use super::checkpoint::{Identity, Keeper};
use super::dataflow::Dataflow;
use super::delivery::Delivery;
use super::output::{Output, Presentation};
use super::sinks::Sinks;
use crate::Result;
use crate::data::Batch;
use crate::io::copy::Export;
use crate::pipeline::Run;
use crate::storage::Watch;

/// The most records in a micro-batch, unless the user says.
const BATCH_ROWS: usize = 1 << 16;

/// An idle query looks at its input after a pause that doubles from the one to the other.
const SHORTEST_PAUSE: Duration = Duration::from_micros(200);
const LONGEST_PAUSE: Duration = Duration::from_millis(30);

/// While there is more to read, a table is not shown more often than this.
const FRAME: Duration = Duration::from_millis(100);

/// After a checkpoint, the next waits this long, or so many times as long as that one took.
const CHECKPOINT_PAUSE: Duration = Duration::from_millis(50);
const CHECKPOINT_SHARE: u32 = 10;

/// A table that depends on `now()` is read again after so long, or so many times as long as it
/// took.
const TIMED_TABLE_PAUSE: Duration = Duration::from_secs(1);
const TIMED_TABLE_SHARE: u32 = 40;

#[derive(Clone, Copy, Default)]
pub(crate) struct Pace {
    /// Whether the query stops at the end of what is there when it starts.
    pub once: bool,
    pub batch_rows: Option<usize>,
    /// Whether rows count as delivered only when the caller says so.
    pub defers_checkpoint: bool,
}

/// One plan of the query, ready to run.
pub(crate) struct Job {
    pub blueprint: Blueprint,
    pub export: Option<Export>,
    /// The files of the tables that it does not follow.
    pub tables: Watch,
    /// The paths of the rejects files that another query writes.
    pub shared_rejects: Vec<String>,
}

pub(crate) enum Pulled {
    Rows(Delivery),
    /// The query must be planned again, since a column has drifted or a table has changed.
    Stale,
    End,
}

pub(crate) struct Follower {
    dataflow: Dataflow,
    tables: Watch,
    /// Set if some table depends on `now()`: when the plan was made, and how long it may last.
    shelf_life: Option<(Instant, Duration)>,
    output: Output,
    sinks: Sinks,
    keeper: Option<Keeper>,
    pace: Pace,
    run: Run,
    /// For how long the changes of a backlog are taken together, and since when they have been.
    patience: Duration,
    gathering_since: Option<Instant>,
    has_delivered: bool,
    is_saved: bool,
    next_checkpoint: Instant,
}

impl Follower {
    /// If the job has an export, the changes go there, and the deliveries are empty.
    pub fn new(
        job: Job,
        presentation: Presentation,
        mut keeper: Option<Keeper>,
        pace: Pace,
        run: &Run,
    ) -> Result<Self> {
        let Job { blueprint, export, tables, shared_rejects } = job;
        let Blueprint { mut dataflow, shape, rejects, has_timed_tables, .. } = blueprint;
        if let Some(keeper) = &mut keeper {
            keeper.restore(&mut dataflow, run)?;
            dataflow.look(run)?;
        }
        // Nobody asked for micro-batches, so the run gives its net change, in order.
        let is_one_change =
            pace.batch_rows.is_none() && (shape.retracts || !shape.orders.is_empty());
        let patience = match presentation {
            Presentation::Table { .. } if pace.once => Duration::MAX,
            Presentation::Table { .. } => FRAME,
            Presentation::Changes if pace.once && is_one_change => Duration::MAX,
            Presentation::Changes => Duration::ZERO,
        };
        let mut follower = Self {
            sinks: Sinks::open(
                export,
                rejects,
                &shared_rejects,
                dataflow.environment,
                keeper.as_ref(),
                run,
            )?,
            output: Output::new(shape, presentation, run)?,
            dataflow,
            tables,
            shelf_life: has_timed_tables.then(|| (Instant::now(), TIMED_TABLE_PAUSE)),
            keeper,
            pace,
            run: run.clone(),
            patience,
            gathering_since: None,
            has_delivered: false,
            is_saved: true,
            next_checkpoint: Instant::now(),
        };
        if follower.keeper.as_ref().is_some_and(|keeper| keeper.is_outdated) {
            follower.commit()?;
        }
        Ok(follower)
    }

    /// Goes on with another plan, which takes over the state of the last.
    pub fn replan(&mut self, job: Job, identity: Identity) -> Result<()> {
        let Job { blueprint, export, tables, .. } = job;
        let has_drifted = self.dataflow.has_drifted();
        let mut dataflow = blueprint.dataflow;
        dataflow.load(self.dataflow.save_nodes()?, &self.run)?;
        self.output.reshape(blueprint.shape, dataflow.environment)?;
        self.dataflow = dataflow;
        self.tables = tables;
        self.shelf_life = blueprint.has_timed_tables.then(|| (Instant::now(), TIMED_TABLE_PAUSE));
        self.keeper.iter_mut().for_each(|keeper| keeper.identify(identity.clone()));
        // If the output cannot take the new columns, a later run must know of them from its start.
        let holds_rows = self.gathering_since.is_some() || self.is_deferred() && self.has_delivered;
        if has_drifted && !holds_rows {
            self.commit()?;
        }
        export.map_or(Ok(()), |export| self.sinks.retype(export))
    }

    /// Waits for the next micro-batch.
    pub fn pull(&mut self) -> Result<Pulled> {
        let mut pause = SHORTEST_PAUSE;
        loop {
            let has_drifted = self.dataflow.has_drifted();
            if self.gathering_since.is_none() && !has_drifted {
                if !self.is_deferred() {
                    self.commit_if_due()?;
                }
                if self.dataflow.is_finished() {
                    return Ok(Pulled::End);
                }
            }
            self.run.check()?;
            if has_drifted {
                return Ok(Pulled::Stale);
            }
            // In this order, no row meets a table that was out of date when the row came.
            self.dataflow.look(&self.run)?;
            if self.are_tables_out_of_date()? {
                return Ok(Pulled::Stale);
            }
            let has_news = self.step()?;
            if self.is_delivery_due(has_news) {
                return self.deliver().map(Pulled::Rows);
            }
            if has_news {
                pause = SHORTEST_PAUSE;
            } else {
                std::thread::sleep(pause);
                pause = LONGEST_PAUSE.min(2 * pause);
            }
        }
    }

    fn are_tables_out_of_date(&mut self) -> Result<bool> {
        if self.pace.once {
            return Ok(false);
        }
        let has_expired = self.shelf_life.is_some_and(|(made, life)| made.elapsed() > life);
        Ok(has_expired || self.tables.has_changed(self.dataflow.has_backlog(), &self.run)?)
    }

    /// Runs a micro-batch, if there is anything to do. Tells whether there was.
    fn step(&mut self) -> Result<bool> {
        let started = Instant::now();
        let most = self.pace.batch_rows.unwrap_or(BATCH_ROWS);
        let Some(step) = self.dataflow.step(most, !self.pace.once, &self.run)? else {
            return Ok(false);
        };
        if let Some((_, life)) = &mut self.shelf_life {
            *life = (started.elapsed() * TIMED_TABLE_SHARE).max(*life);
        }
        self.sinks.write_rejects(&mut self.keeper)?;
        self.is_saved &= !step.has_news && step.change.is_empty();
        if step.has_records || !step.change.is_empty() || !self.has_delivered {
            self.output.add(&step.change)?;
            self.gathering_since.get_or_insert_with(Instant::now);
        }
        Ok(true)
    }

    fn is_delivery_due(&self, has_news: bool) -> bool {
        let Some(since) = self.gathering_since else { return false };
        // The first delivery fixes the columns for some readers, so it waits for the wider ones.
        if self.dataflow.has_drifted() && !self.has_delivered {
            return false;
        }
        let is_idle = !has_news && self.patience != Duration::MAX;
        is_idle || since.elapsed() >= self.patience || self.dataflow.is_finished()
    }

    fn deliver(&mut self) -> Result<Delivery> {
        let mut delivery = self.output.deliver()?;
        if self.sinks.has_the_result() {
            let rows = std::mem::replace(&mut delivery.rows, Batch::new(Vec::new(), 0));
            self.sinks.write_result(rows, &mut self.keeper)?;
        }
        self.gathering_since = None;
        self.has_delivered = true;
        Ok(delivery)
    }

    fn is_deferred(&self) -> bool {
        self.pace.defers_checkpoint && self.keeper.is_some()
    }

    /// Takes the checkpoint that was deferred.
    pub fn checkpoint(&mut self) -> Result<()> {
        if self.is_deferred() && !self.is_saved { self.commit() } else { Ok(()) }
    }

    fn commit_if_due(&mut self) -> Result<()> {
        let is_last_chance = self.dataflow.is_finished() || self.run.check().is_err();
        let is_time = Instant::now() >= self.next_checkpoint && !self.sinks.are_gathering();
        // The checkpoint must say that the old output is done with, before a new one is started.
        let was_shipped = self.sinks.release_shipped()?;
        let is_saved = self.is_saved && self.keeper.as_ref().is_none_or(Keeper::covers_all);
        if was_shipped || !is_saved && (is_time || is_last_chance) {
            self.commit()?;
        }
        Ok(())
    }

    /// Takes a checkpoint, if the query has those, and publishes the rows that waited for it.
    fn commit(&mut self) -> Result<()> {
        let started = Instant::now();
        if self.keeper.is_some() || self.sinks.hold_rows() {
            let outputs = self.sinks.prepare()?;
            if let Some(keeper) = &mut self.keeper {
                keeper.save(self.dataflow.save_feeds()?, self.dataflow.save_nodes()?, outputs)?;
            }
            self.sinks.publish()?;
        }
        self.next_checkpoint =
            Instant::now() + CHECKPOINT_PAUSE.max(started.elapsed() * CHECKPOINT_SHARE);
        self.is_saved = true;
        Ok(())
    }

    /// After a failure, leaves the outputs as the last checkpoint has them, so that they can be
    /// shipped.
    pub fn roll_back(&mut self) -> Result<()> {
        let Some(keeper) = &mut self.keeper else { return Ok(()) };
        self.sinks.roll_back()?;
        keeper.retract_announcements()
    }

    pub fn notes(&self) -> Vec<String> {
        self.dataflow.notes()
    }
}
