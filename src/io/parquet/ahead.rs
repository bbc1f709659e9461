//! Fetches the chunks of a remote file ahead of its scan.
//!
//! The decoder reads a page at a time, and each read of a remote file would wait for the network.
//! So the wanted chunks of a row group are all asked for at once, and so are those of the next
//! row groups, as far as there is memory for them.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::file::ParquetFile;
use super::stored::HEADER_READ_BYTES;
use crate::pipeline::{Reservation, Run};

/// How far ahead it goes before the scan starts, while many other files may do the same, and after.
const BYTES_AT_FIRST: u64 = 4 << 20;
const BYTES_AHEAD: u64 = 64 << 20;
const MOST_GROUPS_AHEAD: usize = 32;

/// No more than this share of the memory limit is fetched ahead, or held for one row group.
const MEMORY_SHARE: usize = 16;

/// A row group, and the file to read it from.
pub(super) struct RowGroup {
    pub number: usize,
    pub file: Arc<ParquetFile>,
    /// For the chunks that `file` holds.
    pub memory: Option<Reservation>,
}

pub(super) struct FetchedAhead {
    file: Arc<ParquetFile>,
    columns: Vec<usize>,
    run: Run,
    started: VecDeque<RowGroup>,
    waiting: VecDeque<usize>,
}

impl FetchedAhead {
    pub fn new(file: Arc<ParquetFile>, groups: Vec<usize>, columns: &[usize], run: &Run) -> Self {
        let mut groups = Self {
            file,
            columns: columns.to_vec(),
            run: run.clone(),
            started: VecDeque::new(),
            waiting: groups.into(),
        };
        groups.start_within(BYTES_AT_FIRST);
        groups
    }

    fn chunks_of(&self, group: usize) -> Vec<Range<u64>> {
        let chunks = self.file.metadata().row_group(group).columns();
        let range_of = |leaf: usize| {
            let chunk = &chunks[leaf];
            let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()) as u64;
            let length = chunk.compressed_size() as u64 + HEADER_READ_BYTES as u64;
            start..start.saturating_add(length)
        };
        self.file.leaves_of(&self.columns).map(range_of).collect()
    }

    fn bytes_of(&self, group: usize) -> u64 {
        let lengths = self.chunks_of(group).into_iter().map(|chunk| chunk.end - chunk.start);
        lengths.fold(0, u64::saturating_add)
    }

    fn most_bytes(&self) -> u64 {
        (self.run.memory_limit() / MEMORY_SHARE) as u64
    }

    /// One that does not fit is read a page at a time after all.
    fn start(&self, number: usize) -> RowGroup {
        let holding = || {
            let bytes = Some(self.bytes_of(number)).filter(|bytes| *bytes <= self.most_bytes())?;
            let mut memory = self.run.reserve("scan");
            memory.grow(bytes as usize).ok()?;
            let stored = self.file.stored.holding(&self.chunks_of(number))?;
            let file = Arc::new(self.file.through(stored));
            Some(RowGroup { number, file, memory: Some(memory) })
        };
        let holding = self.file.stored.is_remote().then(holding).flatten();
        holding.unwrap_or_else(|| RowGroup { number, file: self.file.clone(), memory: None })
    }

    fn start_within(&mut self, bytes: u64) {
        if !self.file.stored.is_remote() {
            return;
        }
        let mut ahead: u64 = self.started.iter().map(|group| self.bytes_of(group.number)).sum();
        while let Some(&next) = self.waiting.front() {
            ahead = ahead.saturating_add(self.bytes_of(next));
            if ahead > bytes.min(self.most_bytes()) || self.started.len() == MOST_GROUPS_AHEAD {
                return;
            }
            self.waiting.pop_front();
            self.started.push_back(self.start(next));
        }
    }
}

impl Iterator for FetchedAhead {
    type Item = RowGroup;

    fn next(&mut self) -> Option<RowGroup> {
        let group = match self.started.pop_front() {
            Some(started) => started,
            None => self.waiting.pop_front().map(|number| self.start(number))?,
        };
        self.start_within(BYTES_AHEAD);
        Some(group)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let count = self.started.len() + self.waiting.len();
        (count, Some(count))
    }
}
