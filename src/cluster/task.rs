//! One task of a stage, on whichever machine the cluster has chosen.
//!
//! It has one worker, so that its sums of doubles, its order and its random numbers are the same
//! when it is run again. The cluster gets its parallelism from running many.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion_common::stats::Precision;

use super::TaskError;
use super::blocks::{Content, Inbox, Label, add_notes};
use super::program::{Gives, Job, Piece, Program, Route, Setup, Share, Work};
use super::send::{Sender, SortKeys};
use crate::data::wire::{pack, unpack};
use crate::data::{Batch, Field, array_of};
use crate::exec::Compiler;
use crate::io::copy::Export;
use crate::io::{FileSource, ReadContext, Split, UsedColumns};
use crate::pipeline::{MemoryPool, Pipeline, Run, Spilling, guarded, with_deep_stack};
use crate::plan::{Column, Layout, Plan, ScanRequest, TableSource};
use crate::storage::Storage;
use crate::{Error, Result};

/// One task of a [`Stage`](super::Stage). It first receives all its blocks, and is then an iterator
/// of those that it sends, each with the number of the task that it is for.
pub struct Task {
    phase: Phase,
}

enum Phase {
    Receiving(Box<Opened>),
    Sending(Box<Sending>),
    Ended,
}

struct Opened {
    program: Program,
    share: Share,
    inbox: Inbox,
    run: Run,
    temp_dir: PathBuf,
}

struct Sending {
    /// `None` once they have ended.
    batches: Option<Box<dyn Iterator<Item = Result<Batch>> + Send>>,
    sender: Sender,
    sources: Vec<ScannedFiles>,
    notes: BTreeSet<String>,
}

struct ScannedFiles {
    source: Arc<dyn FileSource>,
    used: UsedColumns,
}

impl Task {
    /// From the stage's [program](super::Stage::program) and one of its
    /// [tasks](super::Stage::tasks). It spills to `temp_dir`, and fails if it would hold more than
    /// `memory_limit` bytes.
    pub fn open(
        program: &[u8],
        task: &[u8],
        memory_limit: usize,
        temp_dir: &Path,
    ) -> Result<Self, TaskError> {
        let opened = guarded(|| {
            let mut program = Program::from_bytes(program)?;
            let setup = &mut program.setup;
            setup.memory_limit = setup.memory_limit.min(memory_limit);
            let spilling = Spilling {
                threshold: setup.spill_threshold,
                threads: 1,
                folder: temp_dir.to_owned(),
            };
            let run = Run::new(1, MemoryPool::spilling(setup.memory_limit, spilling));
            let mut inbox = Inbox::new(&run);
            program.broadcast.drain(..).try_for_each(|block| inbox.receive(block))?;
            Ok(Opened { program, share: unpack(task)?, inbox, run, temp_dir: temp_dir.to_owned() })
        });
        Ok(Self { phase: Phase::Receiving(Box::new(opened?)) })
    }

    /// Takes a block that was sent to it. All must come before the first `next`.
    pub fn receive(&mut self, block: Vec<u8>) -> Result<(), TaskError> {
        Ok(match &mut self.phase {
            Phase::Receiving(opened) => guarded(|| opened.inbox.receive(block)),
            _ => Err(Error::value("a block came after the task had started")),
        }?)
    }
}

impl Iterator for Task {
    type Item = Result<(usize, Vec<u8>), TaskError>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = guarded(|| {
            let mut sending = match std::mem::replace(&mut self.phase, Phase::Ended) {
                Phase::Receiving(opened) => Box::new(opened.start()?),
                Phase::Sending(sending) => sending,
                Phase::Ended => return Ok(None),
            };
            let block = sending.next_block()?;
            self.phase = Phase::Sending(sending);
            Ok(block)
        });
        next.map_err(TaskError::from).transpose()
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        with_deep_stack(|| self.phase = Phase::Ended);
    }
}

impl Sending {
    fn next_block(&mut self) -> Result<Option<(usize, Vec<u8>)>> {
        while let Some(batches) = self.batches.as_mut().filter(|_| self.sender.ready.is_empty()) {
            if !batches.next().map_or(Ok(false), |batch| self.sender.push(batch?))? {
                self.batches = None;
                self.sender.flush()?;
                add_notes(
                    &mut self.notes,
                    self.sources.iter().flat_map(|files| files.source.notes(&files.used)),
                );
                if !self.notes.is_empty() {
                    self.sender.send(
                        self.sender.usual_receiver(),
                        Content::Notes,
                        pack(&self.notes)?,
                    )?;
                }
            }
        }
        Ok(self.sender.ready.pop_front())
    }
}

impl Opened {
    fn start(self) -> Result<Sending> {
        let Self { program: Program { setup, stage, job, .. }, share, mut inbox, run, temp_dir } =
            self;
        let environment = setup.environment();
        let context = ReadContext {
            cache: None,
            tracking: None,
            environment,
            storage: &Storage::unrestricted(),
            temp_dir: &temp_dir,
            run: &run,
            encoding: None,
        };
        let label = Label { stage, task: share.number, number: 0, content: Content::Rows(0) };
        let mut work = match job {
            Job::Run(work) => *work,
            Job::Survey => return survey(share.pieces, label, &setup, context),
        };
        let mut sources = Vec::new();
        give_sources(&mut work.plan, &mut share.pieces.into_iter(), context, &mut sources)?;
        let notes = std::mem::take(&mut inbox.notes);
        let mut compiler = Compiler::new(environment, setup.batch_rows);
        compiler.received = inbox.open(&work.inputs(), setup.batch_rows);
        let samples = match &work.route {
            Route::ByRange { sample, .. } => {
                compiler.received[sample].clone().into_iter_in(&run).collect::<Result<_>>()?
            }
            _ => Vec::new(),
        };
        let (rows, layout) = compile(&work, &mut compiler, share.number)?;
        let rows = seeded(&rows, &setup, label);
        let sender = Sender::new(&work.route, label, &layout, &samples, &setup)?;
        let batches: Box<dyn Iterator<Item = _> + Send> = match (&work.gives, &work.route) {
            (_, Route::ToFiles { paths, options }) => {
                let fields = layout.columns.iter().map(Column::field).collect();
                let export = Export::new(&paths[share.number], options, fields, environment)?;
                export.write(rows, &run, setup.memory_limit)?;
                Box::new(std::iter::empty())
            }
            (Gives::Sample(keys), _) => {
                let sample =
                    SortKeys::new(keys, &layout, &environment)?.sample(rows.into_iter_in(&run));
                Box::new([sample].into_iter())
            }
            (Gives::Size(_), _) => Box::new([size_of(rows.into_iter_in(&run))].into_iter()),
            _ => Box::new(rows.into_iter_in(&run)),
        };
        Ok(Sending { batches: Some(batches), sender, sources, notes })
    }
}

/// The batches that the plan gives, and their first columns.
fn compile(work: &Work, compiler: &mut Compiler, task: usize) -> Result<(Pipeline<Batch>, Layout)> {
    let layout = match (&work.gives, &work.plan) {
        (Gives::States, Plan::Aggregate { input, keys, aggregates }) => {
            let layout = Layout::new(keys.iter().map(|(column, _)| column.clone()).collect());
            return Ok((compiler.accumulated(input, keys, aggregates, task)?, layout));
        }
        (Gives::States, _) => return Err(Error::internal("only an aggregate has states")),
        (Gives::Rows(columns) | Gives::Size(columns), _) => Layout::new(columns.clone()),
        (Gives::Sample(keys), _) => Layout::read_by(keys.iter().map(|key| &key.expr)),
    };
    Ok((compiler.exactly(&work.plan, &layout.columns)?, layout))
}

fn seeded(
    rows: &Pipeline<Batch>,
    setup: &Setup,
    Label { stage, task, .. }: Label,
) -> Pipeline<Batch> {
    let seed = fastrand::Rng::with_seed(setup.seed ^ ((stage as u64) << 32 | task as u64)).u64(..);
    rows.above(move |rows, run| {
        fastrand::seed(seed);
        rows.open(run)
    })
}

/// One value: the bytes of all `batches`, as a [`Sender`] counts them.
fn size_of(batches: impl Iterator<Item = Result<Batch>>) -> Result<Batch> {
    let bytes: Result<usize> = batches.map(|batch| Ok(batch?.compact().bytes())).sum();
    Ok(Batch::new(vec![array_of([Some(bytes? as i64)])], 1))
}

/// A split that fails is no failure of the task, since it may only have been cut in the wrong
/// place.
fn survey(
    pieces: Vec<Piece>,
    label: Label,
    setup: &Setup,
    context: ReadContext,
) -> Result<Sending> {
    let splits = pieces.iter().flat_map(|piece| match piece {
        Piece::Files(_, splits) => splits.as_slice(),
        _ => &[],
    });
    let surveys =
        Vec::from_iter(splits.map(|split| split.survey(context).map_err(TaskError::from)));
    let mut sender = Sender::new(&Route::ToOne, label, &Layout::default(), &[], setup)?;
    sender.send(0, Content::Surveys, pack(&surveys)?)?;
    Ok(Sending { batches: None, sender, sources: Vec::new(), notes: BTreeSet::new() })
}

fn give_sources(
    plan: &mut Plan,
    pieces: &mut dyn Iterator<Item = Piece>,
    context: ReadContext,
    files: &mut Vec<ScannedFiles>,
) -> Result<()> {
    if let Plan::Scan(scan) = plan {
        scan.source = match pieces.next().ok_or_else(|| Error::internal("a scan has no piece"))? {
            Piece::Files(fields, splits) => {
                let source = Split::table(&splits, fields, context)?;
                let used = UsedColumns::of(scan.columns.iter().map(|(_, position)| *position));
                files.push_mut(ScannedFiles { source, used }).source.clone()
            }
            Piece::Series(series) => Arc::new(series),
            Piece::Batches(batches) => Arc::new(SentTable(batches)),
        };
    }
    plan.inputs_mut().into_iter().try_for_each(|input| give_sources(input, pieces, context, files))
}

/// Rows of a table in the driver's memory. The plan has settled all else about them.
struct SentTable(Vec<Batch>);

impl TableSource for SentTable {
    fn fields(&self) -> &[Field] {
        &[]
    }

    fn row_count(&self) -> Precision<usize> {
        Precision::Exact(self.0.iter().map(|batch| batch.rows).sum())
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch> {
        request.over_batches(self.0.clone())
    }
}
