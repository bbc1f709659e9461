//! Distributes each table to tasks: files as splits, and a table in memory as its rows.

use super::fragment::Fragment;
use super::{Cutter, Query, Sizes};
use crate::cluster::program::Piece;
use crate::data::Batch;
use crate::exec::Compiler;
use crate::io::registry;
use crate::io::{OpenFiles, Reader, Split, follow};
use crate::optimizer::Estimator;
use crate::plan::{Plan, Portable, Scan, Setting};
use crate::storage::{Storage, is_url};
use crate::{Error, Result};

/// A split is made smaller than the most, to keep the cluster busy, down to this share of it.
const SMALLEST_SPLIT_SHARE: u64 = 16;

/// A shuffle has one task for so many splits of the input, since most rows and columns are gone.
const SPLITS_PER_SHUFFLE_TASK: u64 = 4;

/// Refuses, before any of it is read, what only the driver could read.
pub(crate) fn check_reader(
    storage: &Storage,
    paths: &[String],
    reader: Option<Reader>,
    options: &[Setting],
) -> Result<()> {
    if paths.iter().any(|path| is_url(path)) {
        return Err(Error::unsupported("reading a URL on a cluster"));
    }
    let what = match registry::of_folder(storage, paths, reader).or(reader) {
        _ if follow::is_asked_for(options)?.0 => "a continuous query".to_owned(),
        Some(format) if !format.is_read_by_file() || format.name == "sqlite" => {
            format!("`{}`", format.function_called_with(options).name())
        }
        _ if storage.is_restricted() => "reading files under a policy".to_owned(),
        _ => return Ok(()),
    };
    Err(Error::unsupported(format!("{what} on a cluster")))
}

impl Sizes {
    /// For a table of so many `bytes`. Its tasks come in whole waves.
    fn tasks_for(self, bytes: u64) -> u64 {
        let worthwhile = bytes / (self.split_bytes / SMALLEST_SPLIT_SHARE).max(1);
        bytes
            .div_ceil(self.split_bytes)
            .next_multiple_of(self.parallelism as u64)
            .min(worthwhile)
            .max(1)
    }

    pub(in crate::cluster) fn split_bytes_for(self, bytes: u64) -> u64 {
        bytes.div_ceil(self.tasks_for(bytes))
    }
}

/// The splits of each task, in order. There is at least one task.
pub(in crate::cluster) fn packed(splits: Vec<Split>, sizes: Sizes) -> Vec<Vec<Split>> {
    let all: u64 = splits.iter().map(|split| split.bytes).sum();
    let each = sizes.split_bytes_for(all).max(1);
    let mut before = 0;
    let mut tasks = vec![Vec::new()];
    let mut current = 0;
    for split in splits {
        let task = (before + split.bytes / 2) / each;
        before += split.bytes;
        match tasks.last_mut() {
            Some(own) if own.is_empty() || task == current => own.push(split),
            _ => tasks.push(vec![split]),
        }
        current = task;
    }
    tasks
}

impl Query {
    fn files_of(&self, scan: &Scan) -> Option<&OpenFiles> {
        self.files.iter().find(|files| files.is_source_of(&scan.source))
    }

    pub(super) fn shuffle_tasks(&self) -> usize {
        let bytes = |node: &Plan| match node {
            Plan::Scan(scan) if self.files_of(scan).is_some() => {
                scan.source.estimated_rows()
                    * Estimator::row_bytes(scan.columns.iter().map(|(column, _)| column))
            }
            _ => 0.0,
        };
        let bytes = self.plan.nodes().map(bytes).sum::<f64>();
        let Sizes { parallelism, split_bytes, .. } = self.sizes;
        let tasks = (bytes as u64).div_ceil(split_bytes.saturating_mul(SPLITS_PER_SHUFFLE_TASK));
        (tasks as usize).max(1).next_multiple_of(parallelism)
    }
}

impl Cutter<'_> {
    pub(super) fn scan(&mut self, mut scan: Scan) -> Result<Fragment> {
        let sizes = self.query.sizes;
        let in_memory = scan.source.estimated_rows()
            * Estimator::row_bytes(scan.columns.iter().map(|(column, _)| column));
        let runs = sizes.tasks_for(in_memory as u64).min(sizes.parallelism as u64);
        let pieces: Vec<Piece> = match (self.query.files_of(&scan), scan.source.portable()) {
            (Some(files), _) => {
                let mut compiler = Compiler::new(self.query.environment, 1);
                let (request, _) = compiler.scan_request(&scan, &Default::default())?;
                let splits = files.splits(request, &|bytes| sizes.split_bytes_for(bytes))?;
                let piece = |splits| Piece::Files(scan.source.fields().to_vec(), splits);
                packed(splits, sizes).into_iter().map(piece).collect()
            }
            (_, Some(Portable::Series(series))) => {
                series.split(runs).into_iter().map(Piece::Series).collect()
            }
            (_, Some(Portable::Batches(batches))) => {
                let renumbered = scan.columns.iter_mut().zip(0..);
                let read = Vec::from_iter(
                    renumbered.map(|((_, position), new)| std::mem::replace(position, new)),
                );
                in_runs(batches.iter().map(|batch| batch.project(&read)).collect(), runs as usize)
            }
            (None, None) => {
                let name = &scan.name;
                return Err(Error::unsupported(format!(
                    "on a cluster, a database's or the program's own table `{name}`"
                )));
            }
        };
        let tasks = pieces.into_iter().map(|piece| vec![piece]).collect();
        Ok(Fragment { is_only_of_splits: true, ..Fragment::leaf(Plan::Scan(scan), tasks) })
    }
}

fn in_runs(batches: Vec<Batch>, runs: usize) -> Vec<Piece> {
    let each = batches.iter().map(|batch| batch.rows).sum::<usize>().div_ceil(runs).max(1);
    let mut pieces = vec![Vec::new(); runs];
    let mut before = 0;
    for batch in batches.into_iter().flat_map(|batch| batch.split(each)) {
        let run = (before / each).min(runs - 1);
        before += pieces[run].push_mut(batch).rows;
    }
    pieces.into_iter().map(Piece::Batches).collect()
}
