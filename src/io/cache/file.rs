//! What is kept of one version of a file, and what of it still holds for the next version.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use encoding_rs::Encoding;
use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};

use super::CacheUse;
use super::block::{Block, ColumnKey};
use super::budget::{Charge, ColumnCache};
use crate::Result;
use crate::functions::Environment;
use crate::io::Survey;
use crate::pipeline::Run;
use crate::plan::Setting;
use crate::storage::{Input, Version, checksum};

/// About what a file takes before it has any block.
const FILE_BYTES: usize = 1 << 10;

/// So many blocks are checked at a time, since those after a changed one need not be.
const CHECKED_AT_ONCE: usize = 64;

/// All that decides, besides its bytes, how a file is cut into rows.
#[derive(PartialEq)]
pub(in crate::io) struct Parsing {
    format: &'static str,
    options: Vec<Setting>,
    encoding: &'static Encoding,
    time_zone: String,
    layout: u32,
}

impl Parsing {
    /// `layout` stands for all that the reader has detected.
    pub fn new(
        format: &'static str,
        input: &Input,
        options: &[Setting],
        environment: &Environment,
        layout: u32,
    ) -> Self {
        Self {
            format,
            options: options.to_vec(),
            encoding: input.decoding.encoding,
            time_zone: environment.time_zone.name().to_owned(),
            layout,
        }
    }
}

pub(super) struct Contents {
    version: Version,
    pub parsing: Parsing,
    /// The number of a statement.
    pub first_read_by: u64,
    state: Mutex<State>,
    _charge: Charge,
}

#[derive(Default)]
pub(super) struct State {
    /// By the offset where each starts.
    pub blocks: BTreeMap<u64, Arc<Block>>,
    /// Those of an earlier version. They are used once their bytes prove to be the same.
    unchecked: Vec<Arc<Block>>,
    /// Whether some of it was read so soon after a change that another change might not show.
    is_doubtful: bool,
    /// The ways in which columns have been read, in the reader's own terms.
    readings: Vec<Vec<u8>>,
    /// The columns that scans have asked for, and how many scans had to start from the top.
    pub asked_for: BTreeSet<usize>,
    pub misses: usize,
    /// By the columns that they looked at.
    surveys: HashMap<Vec<usize>, Survey>,
}

impl Contents {
    pub fn new(
        version: Version,
        parsing: Parsing,
        earlier: Option<&Self>,
        statement: u64,
        cache: &ColumnCache,
    ) -> Self {
        let state = earlier.map_or_else(State::default, |earlier| {
            let old = earlier.state.lock();
            State {
                unchecked: old.blocks.values().chain(&old.unchecked).cloned().collect(),
                readings: old.readings.clone(),
                asked_for: old.asked_for.clone(),
                ..State::default()
            }
        });
        Self {
            version,
            parsing,
            first_read_by: earlier.map_or(statement, |earlier| earlier.first_read_by),
            state: Mutex::new(state),
            _charge: cache.charge(FILE_BYTES),
        }
    }

    /// Whether it surely holds for a file that has this `version`.
    pub fn is_of(&self, version: &Version) -> bool {
        self.version == *version && !self.state.lock().is_doubtful
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Frees the blocks, even if a statement still has the file open.
    pub fn forget_columns(&self) {
        let mut state = self.state.lock();
        state.blocks.clear();
        state.unchecked.clear();
        state.asked_for.clear();
    }
}

impl State {
    pub fn key(&mut self, column: usize, reading: Vec<u8>) -> ColumnKey {
        let known = self.readings.iter().position(|known| *known == reading);
        let reading = known.unwrap_or_else(|| {
            self.readings.push(reading);
            self.readings.len() - 1
        });
        ColumnKey { column, reading }
    }

    /// Puts `block` in the place of those that have any of its bytes.
    pub fn insert(&mut self, block: Block) {
        let bytes = block.extent.bytes();
        self.blocks.extract_if(bytes.clone(), |_, _| true).for_each(drop);
        self.blocks.insert(bytes.start, Arc::new(block));
    }
}

/// A file that a statement has opened, and its part of the cache.
#[derive(Clone)]
pub(in crate::io) struct CachedFile {
    pub(super) contents: Arc<Contents>,
    pub(super) input: Input,
    pub(super) user: Arc<CacheUse>,
}

impl CachedFile {
    /// Whether it has blocks, so that a scan is likely to be served from memory.
    pub fn is_in_use(&self) -> bool {
        let state = self.contents.state();
        !state.blocks.is_empty() || !state.unchecked.is_empty()
    }

    /// What a pass over these `columns` of the whole file finds, for which `survey` is asked once.
    pub fn survey(
        &self,
        columns: &[usize],
        survey: impl FnOnce() -> Result<Survey>,
    ) -> Result<Survey> {
        if let Some(known) = self.contents.state().surveys.get(columns) {
            return Ok(known.clone());
        }
        let is_trustworthy = self.contents.version.is_trustworthy();
        let survey = survey()?;
        if is_trustworthy {
            self.contents.state().surveys.insert(columns.to_vec(), survey.clone());
        }
        Ok(survey)
    }

    /// Must be called before any bytes are read for the cache. It takes over the leading blocks of
    /// an earlier version whose bytes are still the same, so a file that grew is not parsed again.
    pub(super) fn begin_reading(&self, run: &Run) -> Result<()> {
        let mut state = self.contents.state();
        state.is_doubtful |= !self.contents.version.is_trustworthy();
        let unchecked = std::mem::take(&mut state.unchecked);
        drop(state);
        let Some((file, range)) = self.input.as_file() else { return Ok(()) };
        let is_unchanged = |block: &Arc<Block>| {
            let bytes = block.extent.bytes();
            let length = (bytes.end - bytes.start) as usize;
            let read = || file.read_vec_at(length, bytes.start).ok().map(|read| checksum(&read));
            let is_inside = bytes.end < range.end;
            Ok(is_inside && block.extent.checksum.is_some_and(|known| read() == Some(known)))
        };
        let mut count = 0;
        for blocks in unchecked.chunks(CHECKED_AT_ONCE) {
            let verdicts = run.map_in_parallel(blocks, is_unchanged)?;
            count += verdicts.iter().take_while(|is_unchanged| **is_unchanged).count();
            if verdicts.contains(&false) {
                break;
            }
        }
        // What a row is may depend on the lines just after it, so the last is parsed again too.
        let kept = unchecked.into_iter().take(count.saturating_sub(1));
        self.contents.state().blocks.extend(kept.map(|block| (block.extent.start, block)));
        Ok(())
    }
}
