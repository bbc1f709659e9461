//! Runs the stages of a view, each for just those pieces that it has not kept.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::by_piece::ByPiece;
use super::kept_rows::KeptRows;
use super::meaning::meaning_of;
use super::stages::{Keeps, Stage, Upkeep};
use super::store::{Kept, Reader, Store, Writer};
use crate::data::{Batch, Fingerprint};
use crate::exec::Compiler;
use crate::functions::Environment;
use crate::optimizer::with_dynamic_filters;
use crate::pipeline::{Pipeline, Run};
use crate::plan::{Column, Plan, Scan, TablePiece, TableSource};
use crate::{Error, Result};

/// What a refresh needs of the statement that it is a part of.
pub(crate) struct Inputs<'a> {
    /// The pieces of a table that may have rows for a scan.
    pub pieces_of: &'a dyn Fn(&Scan) -> Result<Vec<TablePiece>>,
    pub environment: Environment,
    pub batch_rows: usize,
    pub run: &'a Run,
}

pub(crate) struct Refreshed {
    pub rows: KeptRows,
    /// For each stage.
    pub(super) work: Vec<Work>,
}

/// What a stage had to do.
#[derive(Default)]
pub(super) struct Work {
    pub pieces: usize,
    pub computed: usize,
    /// The files that it read, or their parts.
    pub files: Vec<String>,
}

pub(crate) fn refresh(stages: &[Stage], store: &Store, inputs: &Inputs) -> Result<Refreshed> {
    let mut refresh = Refresh { store, inputs, done: Vec::new() };
    let mut work = Vec::new();
    for stage in stages {
        let rows = refresh.stage(stage, work.push_mut(Work::default()))?;
        refresh.done.push(rows.into());
    }
    let rows = refresh.done.pop().ok_or_else(|| Error::internal("a view has no stage"))?;
    // Once a row has gone to the reader, it is too late to make any again.
    store.verify(&rows.slices(), inputs.run)?;
    Ok(Refreshed { rows: Arc::unwrap_or_clone(rows), work })
}

struct Refresh<'a> {
    store: &'a Store,
    inputs: &'a Inputs<'a>,
    /// What each of the stages so far has given.
    done: Vec<Arc<KeptRows>>,
}

pub(super) fn node_at<'a>(plan: &'a Plan, path: &[usize]) -> &'a Plan {
    path.iter().fold(plan, |node, &input| node.inputs()[input])
}

impl Refresh<'_> {
    fn stage(&self, stage: &Stage, work: &mut Work) -> Result<KeptRows> {
        let pieces = match &stage.upkeep {
            Upkeep::ByPiece { path, keeps } => self.by_piece(stage, path, *keeps, work)?,
            Upkeep::Whole(_) => vec![self.whole(stage, work)?],
            Upkeep::Chained => {
                let inputs = stage.plan.inputs().into_iter().map(|input| self.pieces_of(input));
                let pieces = inputs.collect::<Result<Vec<_>>>()?.concat();
                pieces
                    .iter()
                    .map(|piece| self.kept_under(piece.fingerprint))
                    .collect::<Result<_>>()?
            }
            Upkeep::Never(_) => {
                let rows =
                    self.all_rows(stage, self.store.passing_writer(self.inputs.run), work)?;
                vec![(Fingerprint::unique(), rows)]
            }
        };
        work.pieces = pieces.len();
        Ok(KeptRows {
            fields: stage.columns.iter().map(Column::field).collect(),
            unsettled: Vec::new(),
            pieces,
            is_steady: !matches!(stage.upkeep, Upkeep::Never(_)),
        })
    }

    fn kept_under(&self, key: Fingerprint) -> Result<(Fingerprint, Kept)> {
        let kept = self.store.get(key).ok_or_else(|| Error::internal("a piece was not kept"))?;
        Ok((key, kept))
    }

    /// None, if `node` is no leaf.
    fn pieces_of(&self, node: &Plan) -> Result<Vec<TablePiece>> {
        match node {
            Plan::Scan(scan) => (self.inputs.pieces_of)(scan),
            Plan::Received(node) => {
                Ok(self.done[node.stage].clone().into_pieces(&[]).unwrap_or_default())
            }
            _ => Ok(Vec::new()),
        }
    }

    /// Of the stage, and of all that it reads but the leaf that it is kept `by`.
    fn fingerprint(&self, stage: &Stage, by: Option<&Plan>) -> Result<Fingerprint> {
        let mut leaves = Vec::new();
        for node in stage.plan.nodes().filter(|node| !by.is_some_and(|by| std::ptr::eq(by, *node)))
        {
            leaves.push(Vec::from_iter(self.pieces_of(node)?.iter().map(|it| it.fingerprint)));
        }
        Ok(meaning_of(stage, &self.inputs.environment)?.and(Fingerprint::of(&leaves)?))
    }

    fn whole(&self, stage: &Stage, work: &mut Work) -> Result<(Fingerprint, Kept)> {
        let key = self.fingerprint(stage, None)?;
        if self.store.get(key).is_none() {
            self.store.put(key, self.all_rows(stage, self.store.writer(self.inputs.run), work)?);
        }
        self.kept_under(key)
    }

    fn all_rows(&self, stage: &Stage, mut writer: Writer, work: &mut Work) -> Result<Kept> {
        work.computed = 1;
        let (plan, mut compiler) = self.runnable(stage.plan.clone(), None, work)?;
        let rows = compiler.exactly(&with_dynamic_filters(plan), &stage.columns)?;
        rows.into_iter_in(self.inputs.run).try_for_each(|batch| writer.add(batch?, 0))?;
        Ok(writer.finish(1)?.remove(0))
    }

    fn by_piece(
        &self,
        stage: &Stage,
        path: &[usize],
        keeps: Keeps,
        work: &mut Work,
    ) -> Result<Vec<(Fingerprint, Kept)>> {
        let leaf = node_at(&stage.plan, path);
        let common = self.fingerprint(stage, Some(leaf))?;
        let pieces = self.pieces_of(leaf)?;
        let keys = Vec::from_iter(pieces.iter().map(|piece| common.and(piece.fingerprint)));
        // A list of files may name one twice.
        let mut seen = HashSet::default();
        let is_missing = |(key, _): &(_, _)| self.store.get(*key).is_none() && seen.insert(*key);
        let (missing_keys, missing): (Vec<_>, Vec<_>) =
            keys.iter().copied().zip(pieces).filter(is_missing).unzip();
        if !missing.is_empty() {
            missing.iter().for_each(|piece| (piece.mark_as_read)());
            work.computed = missing.len();
            work.files.extend(missing.iter().filter_map(|piece| piece.label.clone()));
            let computed = self.compute(stage, path, keeps, missing, work)?;
            missing_keys
                .into_iter()
                .zip(computed)
                .for_each(|(key, kept)| self.store.put(key, kept));
        }
        keys.into_iter().map(|key| self.kept_under(key)).collect()
    }

    /// What the stage gives for each of `pieces`.
    fn compute(
        &self,
        stage: &Stage,
        path: &[usize],
        keeps: Keeps,
        pieces: Vec<TablePiece>,
        work: &mut Work,
    ) -> Result<Vec<Kept>> {
        let count = pieces.len();
        let (plan, compiler) = self.runnable(stage.plan.clone(), Some(path), work)?;
        let mut writer = self.store.writer(self.inputs.run);
        let computation = ByPiece::new(plan, path, &stage.columns, compiler, self.inputs.run);
        computation.write(keeps, pieces, &mut writer)?;
        writer.finish(count)
    }

    /// `plan` with a scan in the place of each earlier stage, and its compiler. Each table is
    /// noted as read in full, but that at the end of the path that it is kept `by`.
    fn runnable(
        &self,
        mut plan: Plan,
        by: Option<&[usize]>,
        work: &mut Work,
    ) -> Result<(Plan, Compiler)> {
        let mut compiler = Compiler::new(self.inputs.environment, self.inputs.batch_rows);
        compiler.progress = self.inputs.run.progress.clone();
        self.connect(&mut plan, by, &mut compiler.received, work)?;
        Ok((plan, compiler))
    }

    fn connect(
        &self,
        plan: &mut Plan,
        by: Option<&[usize]>,
        states: &mut HashMap<usize, Pipeline<Batch>>,
        work: &mut Work,
    ) -> Result<()> {
        match plan {
            Plan::Received(node) if node.holds_states => {
                states.insert(node.stage, Reader::default().read(self.done[node.stage].slices()));
            }
            Plan::Received(node) => {
                *plan = Plan::Scan(Scan {
                    name: String::new(),
                    source: self.done[node.stage].clone(),
                    columns: std::mem::take(&mut node.columns),
                    conditions: Vec::new(),
                    limit: None,
                });
            }
            Plan::Scan(scan) if by.is_none() => {
                for piece in (self.inputs.pieces_of)(scan)? {
                    (piece.mark_as_read)();
                    work.files.extend(piece.label);
                }
            }
            _ => {}
        }
        for (number, input) in plan.inputs_mut().into_iter().enumerate() {
            let by = by.and_then(|path| path.strip_prefix(&[number]));
            self.connect(input, by, states, work)?;
        }
        Ok(())
    }
}
