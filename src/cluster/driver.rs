//! Has a cluster run the stages of a query, and takes in little of what they give.
//!
//! The driver holds a broadcast table or a small result, each within a bound, and a large result a
//! page at a time. It starts over if a table proves too large to broadcast, or if a file was split
//! in the middle of a record. No row leaves before every task that reads a file has succeeded.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::blocks::{Content, Label, add_notes};
use super::cut::{CutStage, Query, Sizes, cut, packed};
use super::explain::explain;
use super::failure::error_in;
use super::program::{Gives, Job, Piece, Program, Route, Setup, Share, Work};
use super::send::PAGE_BYTES;
use super::{Cluster, Stage, TaskError};
use crate::data::wire::{pack, unpack};
use crate::data::{Batch, Element};
use crate::io::copy::Export;
use crate::io::{Needed, OpenFiles, Split, Survey};
use crate::pipeline::{Elements, Pipeline, Run, partition};
use crate::plan::{Column, Plan, Received, Setting};
use crate::{Error, ErrorKind, Result};

#[derive(Clone)]
pub(crate) struct Driver {
    cluster: Arc<dyn Cluster>,
    sizes: Sizes,
    setup: Setup,
    notes: Arc<Mutex<BTreeSet<String>>>,
}

/// What later stages need of one that is under way.
enum Started {
    /// It runs when one of them does.
    Pending(Arc<Stage>),
    Collected(Vec<Vec<u8>>),
}

impl Driver {
    pub fn new(cluster: Arc<dyn Cluster>, sizes: Sizes, setup: Setup) -> Self {
        Self { cluster, sizes, setup, notes: Arc::default() }
    }

    /// What the readers of the tasks have done that the user may not expect.
    pub fn notes(&self) -> Vec<String> {
        self.notes.lock().iter().cloned().collect()
    }

    fn query(&self, plan: &Plan, output: &[Column], files: &[OpenFiles]) -> Query {
        let plan = plan.clone();
        let output = output.to_vec();
        let files = files.to_vec();
        Query { plan, output, files, sizes: self.sizes, environment: self.setup.environment() }
    }

    /// Fails if the plan has something that cannot be sent.
    pub fn explain(
        &self,
        plan: &Plan,
        output: &[Column],
        files: &[OpenFiles],
    ) -> Result<Vec<String>> {
        Ok(explain(&cut(&self.query(plan, output, files), &BTreeSet::new())?))
    }

    /// The `output` columns of `plan`. Nothing runs until it is pulled.
    pub fn rows(
        &self,
        plan: &Plan,
        output: &[Column],
        files: &[OpenFiles],
    ) -> Result<Pipeline<Batch>> {
        let driver = self.clone();
        let query = self.query(plan, output, files);
        // What cannot be sent is refused before anything runs.
        cut(&query, &BTreeSet::new())?;
        Ok(Pipeline::new(move |run| {
            let driver = driver.clone();
            let run = run.clone();
            let result =
                driver.drive(&query, &run, |started, last| driver.result(started, last, &run))?;
            let open = move || -> Result<Elements<Batch>> {
                let stage = match result {
                    Started::Collected(blocks) => return Ok(Box::new(batches(blocks))),
                    Started::Pending(pages) => pages,
                };
                Ok(Box::new((0..stage.tasks.len()).flat_map(move |page| -> Elements<Batch> {
                    match driver.collect(&stage, page..page + 1, &run) {
                        Ok(blocks) => Box::new(batches(blocks.unwrap_or_default())),
                        Err(error) => Box::new([Err(error)].into_iter()),
                    }
                })))
            };
            Ok(Box::new([partition(open)].into_iter()))
        }))
    }

    /// Has each task of the last stage write a file of the folder that `export` names.
    pub fn write(
        &self,
        plan: &Plan,
        output: &[Column],
        files: &[OpenFiles],
        export: &Export,
        options: &[Setting],
        run: &Run,
    ) -> Result<()> {
        // A folder that is in the way is found before any work is done.
        drop(export.in_parts(0)?);
        self.drive(&self.query(plan, output, files), run, |started, mut last| {
            let folder = export.in_parts(last.tasks.len())?;
            last.work.route = Route::ToFiles { paths: folder.paths()?, options: options.to_vec() };
            self.collect_all(&self.stage(started, &last)?, run)?;
            folder.publish(run)
        })
    }

    /// As [`OpenFiles::settle`], with the reading done by tasks.
    pub fn settle(&self, files: &mut OpenFiles, needed: Needed, run: &Run) -> Result<bool> {
        let survey = |splits| self.survey(splits, run);
        files.settle_with(needed, &|bytes| self.sizes.split_bytes_for(bytes), &survey)
    }

    fn survey(&self, splits: Vec<Split>, run: &Run) -> Result<Vec<Result<Survey>>> {
        let tasks =
            packed(splits, self.sizes).into_iter().map(|own| vec![Piece::Files(Vec::new(), own)]);
        let stage =
            self.stage_of(0, Job::Survey, &Vec::from_iter(tasks), Vec::new(), Vec::new())?;
        let mut surveys = Vec::new();
        for block in self.collect_all(&stage, run)?.unwrap_or_default() {
            let own: Vec<Result<Survey, TaskError>> = unpack(&Label::take_off(block)?.1)?;
            surveys.extend(own.into_iter().map(|survey| survey.map_err(Error::from)));
        }
        Ok(surveys)
    }

    /// Starts all stages but the last, and calls `finish` with that.
    fn drive<R>(
        &self,
        query: &Query,
        run: &Run,
        finish: impl Fn(&mut Vec<Started>, CutStage) -> Result<R>,
    ) -> Result<R> {
        let mut large_joins = BTreeSet::new();
        loop {
            self.notes.lock().clear();
            let mut attempt = || {
                let mut stages = cut(query, &large_joins)?;
                let mut started = Vec::new();
                let last = stages.pop().ok_or_else(|| Error::internal("a plan has no stage"))?;
                for cut in stages {
                    let stage = self.stage(&started, &cut)?;
                    started.push(match cut.work.route {
                        Route::ToDriver(_) => match self.collect_all(&stage, run)? {
                            Some(blocks) => Started::Collected(blocks),
                            None => {
                                large_joins.extend(cut.join);
                                return Ok(None);
                            }
                        },
                        _ => Started::Pending(stage),
                    });
                }
                finish(&mut started, last).map(Some)
            };
            let outcome: Result<Option<R>> = attempt();
            match outcome {
                Ok(Some(outcome)) => return Ok(outcome),
                Ok(None) => {}
                // A task that starts inside a quoted field may fail in any way that data can.
                Err(error)
                    if matches!(error.kind(), ErrorKind::File | ErrorKind::Value)
                        && self.moves_a_split(query, run)? => {}
                Err(error) => return Err(error),
            }
        }
    }

    fn moves_a_split(&self, query: &Query, run: &Run) -> Result<bool> {
        let survey = |splits| self.survey(splits, run);
        query.files.iter().try_fold(false, |has_moved, files| {
            Ok(files.find_starts(&|bytes| self.sizes.split_bytes_for(bytes), &survey)? || has_moved)
        })
    }

    /// A small result itself, or else a stage with a task for each page.
    fn result(&self, started: &mut Vec<Started>, mut last: CutStage, run: &Run) -> Result<Started> {
        if matches!(last.work.route, Route::ToDriver(_))
            && let Some(blocks) = self.collect_all(&self.stage(started, &last)?, run)?
        {
            return Ok(Started::Collected(blocks));
        }
        let Gives::Rows(output) = &last.work.gives else {
            return Err(Error::internal("a result has no rows"));
        };
        // Two columns of a result may be one column of the plan.
        let columns = Vec::from_iter(output.iter().map(Column::twin));
        let kept = started.len();
        let tasks = last.tasks.len();
        let reader = |stage, tasks, gives: fn(Vec<Column>) -> Gives, route| {
            let placed = columns.iter().cloned().zip(0..).collect();
            let plan = Plan::Received(Received {
                stage,
                columns: placed,
                holds_states: false,
                is_sorted: false,
            });
            let work = Work { plan, gives: gives(columns.clone()), route };
            CutStage { work, tasks: vec![Vec::new(); tasks], join: None }
        };
        last.work.route = Route::Onward(0);
        started.push(Started::Pending(self.stage(started, &last)?));

        let sizing =
            self.stage(started, &reader(kept, tasks, Gives::Size, Route::ToDriver(usize::MAX)))?;
        let mut edges = vec![0];
        let mut bytes = 0;
        for size in batches(self.collect_all(&sizing, run)?.unwrap_or_default()) {
            bytes += i64::at(&size?.columns[0], 0).unwrap_or_default() as u64;
            edges.push(bytes);
        }
        let paging = reader(kept, tasks, Gives::Rows, Route::ByPage(edges));
        started.push(Started::Pending(self.stage(started, &paging)?));
        let pages = (bytes / PAGE_BYTES + 1) as usize;
        self.stage(started, &reader(kept + 1, pages, Gives::Rows, Route::ToDriver(usize::MAX)))
            .map(Started::Pending)
    }

    /// The stage that comes after those `started`.
    fn stage(&self, started: &[Started], cut: &CutStage) -> Result<Arc<Stage>> {
        let mut inputs = Vec::new();
        let mut broadcast = Vec::new();
        for input in cut.work.inputs() {
            match &started[input] {
                Started::Pending(stage) => inputs.push(stage.clone()),
                Started::Collected(blocks) => broadcast.extend_from_slice(blocks),
            }
        }
        self.stage_of(
            started.len(),
            Job::Run(Box::new(cut.work.clone())),
            &cut.tasks,
            inputs,
            broadcast,
        )
    }

    fn stage_of(
        &self,
        stage: usize,
        job: Job,
        tasks: &[Vec<Piece>],
        inputs: Vec<Arc<Stage>>,
        broadcast: Vec<Vec<u8>>,
    ) -> Result<Arc<Stage>> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let share = |(number, pieces): (usize, &Vec<Piece>)| {
            pack(&Share { number, pieces: pieces.clone() })
        };
        Ok(Arc::new(Stage {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            program: Program { setup: self.setup.clone(), stage, job, broadcast }.to_bytes()?,
            tasks: tasks.iter().enumerate().map(share).collect::<Result<_>>()?,
            inputs,
        }))
    }

    fn collect_all(&self, stage: &Arc<Stage>, run: &Run) -> Result<Option<Vec<Vec<u8>>>> {
        self.collect(stage, 0..stage.tasks.len(), run)
    }

    /// The blocks of these tasks, in order. `None` if one had too much to send.
    fn collect(
        &self,
        stage: &Arc<Stage>,
        tasks: Range<usize>,
        run: &Run,
    ) -> Result<Option<Vec<Vec<u8>>>> {
        run.check()?;
        let sent = self.cluster.run(stage, tasks, &run.cancel).map_err(error_in);
        let mut blocks = Vec::new();
        for block in run.check().and(sent)? {
            match Label::of(&block)? {
                (Label { content: Content::TooMuch, .. }, _) => return Ok(None),
                (Label { content: Content::Notes, .. }, body) => {
                    add_notes(&mut self.notes.lock(), unpack::<Vec<String>>(&block[..body])?);
                }
                (label, _) => blocks.push((label, block)),
            }
        }
        blocks.sort_unstable_by_key(|(label, _)| *label);
        Ok(Some(blocks.into_iter().map(|(_, block)| block).collect()))
    }
}

fn batches(blocks: Vec<Vec<u8>>) -> impl Iterator<Item = Result<Batch>> {
    blocks.into_iter().map(|block| Batch::from_bytes(Label::take_off(block)?.1))
}
