//! One scan of a cached file: the blocks that serve it, and the keeping of what is parsed after them.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;

use super::block::{Block, BlockRows, ColumnKey, Extent, Kept, Position, key_of};
use super::bounds::Bounds;
use super::file::CachedFile;
use super::packed::Packed;
use crate::Result;
use crate::data::{Batch, Physical};
use crate::eval::prune::candidates;
use crate::functions::Environment;
use crate::pipeline::{Run, Source, source_of};
use crate::plan::{ScanRequest, TableSource};

/// Of a wider table, and of longer text, only the columns that were asked for are kept.
const MOST_FORESEEN_COLUMNS: usize = 64;
const LONGEST_FORESEEN_TEXT: usize = 24;

/// What a reader says of a scan that it is asked for.
pub(in crate::io) struct CachedScan<'a> {
    pub source: &'a dyn TableSource,
    pub request: &'a Arc<ScanRequest>,
    /// Bytes that differ wherever the values of this column might, in the same rows.
    pub reading: &'a dyn Fn(usize) -> Vec<u8>,
    /// Where the first record starts, and whether the reader can start at any other.
    pub start: u64,
    pub can_resume: bool,
    pub environment: &'a Environment,
}

/// How a scan goes.
pub(in crate::io) struct Served {
    /// The first rows.
    pub batches: Source<Batch>,
    /// Those of their extents that have any.
    pub remarks: Vec<Vec<u8>>,
    /// Where the reader is to parse on, unless those were all.
    pub rest: Option<Position>,
    /// What it is to do with each piece, if they are to be kept.
    pub filler: Option<Filler>,
}

impl Served {
    /// For a file that is not cached, whose first record is at `start`.
    pub fn nothing(start: u64) -> Self {
        let rest = Some(Position { offset: start, lines: 0 });
        Self { batches: Box::new(std::iter::empty()), remarks: Vec::new(), rest, filler: None }
    }
}

impl CachedFile {
    pub fn scan(&self, scan: CachedScan, run: &Run) -> Result<Served> {
        self.begin_reading(run)?;
        let mut state = self.contents.state();
        let mut keys = Vec::from_iter(
            scan.request.columns.iter().map(|&column| state.key(column, (scan.reading)(column))),
        );
        keys.sort_unstable();
        state.asked_for.extend(&scan.request.columns);

        let top = Position { offset: scan.start, lines: 0 };
        let mut blocks = Vec::new();
        let mut rest = Some(top);
        while let Some(block) = rest.and_then(|next| state.blocks.get(&next.offset))
            && keys.iter().all(|&key| block.column(key).is_some())
        {
            rest = (!block.extent.is_last).then_some(block.extent.end);
            blocks.push(block.clone());
        }
        drop(state);
        if rest.is_some() && !scan.can_resume {
            blocks.clear();
            rest = Some(top);
        }

        let is_kept = rest.is_some() && self.user.keeps(self.contents.first_read_by);
        let filler = is_kept.then(|| self.filler(&scan, keys.clone(), blocks.is_empty()));
        let remarks = blocks.iter().map(|block| &block.extent.remarks);
        let remarks = remarks.filter(|remarks| !remarks.is_empty()).cloned().collect();
        Ok(Served { batches: batches_of(blocks, keys, &scan), remarks, rest, filler })
    }

    /// A pass over the text costs more than a column does, so it keeps more than it is `asked` for:
    /// what earlier scans wanted, and from the second pass on, all that is cheap to keep.
    fn filler(&self, scan: &CachedScan, asked: Vec<ColumnKey>, is_a_miss: bool) -> Filler {
        let cache = &self.user.cache;
        let text_bytes = self.input.estimated_bytes().unwrap_or(0) as usize;
        let width = scan.source.fields().len();
        let is_full = || cache.bytes() > cache.allowance() / 8 * 7;
        if is_a_miss && is_full() && !cache.make_room(cache.allowance() / 8, self.user.statement) {
            // The columns that fill the cache make way for those that are wanted now.
            self.contents.forget_columns();
        }
        let has_missed_before = self.contents.state().misses > 0;
        let foresees = is_a_miss
            && has_missed_before
            && width <= MOST_FORESEEN_COLUMNS
            && cache.bytes() + text_bytes < cache.allowance();
        let foreseen =
            Vec::from_iter((0..width).filter(|&it| foresees && is_cheap(scan.source, it)));

        let mut state = self.contents.state();
        state.misses += usize::from(is_a_miss && !asked.is_empty());
        state.asked_for.extend(foreseen);
        // A count does not look for the fields at all.
        let is_other = |&column: &usize| {
            !asked.is_empty() && column < width && key_of(column, &asked).is_none()
        };
        let others = Vec::from_iter(state.asked_for.iter().copied().filter(is_other));
        let others = others.into_iter().map(|it| state.key(it, (scan.reading)(it))).collect();
        Filler { file: self.clone(), request: scan.request.clone(), asked, others }
    }
}

fn is_cheap(source: &dyn TableSource, column: usize) -> bool {
    let is_short = |sample: ArrayRef| {
        let lengths = sample.as_string_view().lengths().map(|length| length as usize);
        lengths.sum::<usize>() <= LONGEST_FORESEEN_TEXT * sample.len()
    };
    match source.fields()[column].ty.physical() {
        Physical::Text => source.sample(column).is_some_and(is_short),
        Physical::Bytes | Physical::List | Physical::Struct => false,
        _ => true,
    }
}

fn batches_of(blocks: Vec<Arc<Block>>, keys: Vec<ColumnKey>, scan: &CachedScan) -> Source<Batch> {
    let request = scan.request.clone();
    let bounds_of = |column| Bounds::of(&blocks, key_of(column, &keys)?);
    let may_match = candidates::<BooleanBuffer, _>(&request, scan.environment, bounds_of);
    let may_match = may_match.unwrap_or_else(|| BooleanBuffer::new_set(blocks.len()));
    let blocks = Vec::from_iter(may_match.set_indices().map(|place| blocks[place].clone()));
    source_of(blocks, move |block| {
        let mut rows = BlockRows { block: &block, keys: &keys, request: &request };
        Ok(request.in_batches(request.assemble_from(block.extent.rows, &mut rows)?))
    })
}

/// Keeps the pieces that one scan parses.
pub(in crate::io) struct Filler {
    file: CachedFile,
    request: Arc<ScanRequest>,
    asked: Vec<ColumnKey>,
    /// A failure to parse one of these is no concern of this scan.
    others: Vec<ColumnKey>,
}

impl Filler {
    /// All that [`keep`](Self::keep) may ask for.
    pub fn columns(&self) -> Vec<usize> {
        self.asked.iter().chain(&self.others).map(|key| key.column).collect()
    }

    /// Whether a piece of so many `bytes` of text is worth preparing for [`keep`](Self::keep).
    pub fn has_room(&self, bytes: usize) -> bool {
        self.file.user.cache.make_room(bytes, self.file.user.statement)
    }

    /// Keeps the piece with this `extent`, and gives the scan's batch of it. `parse` gives a whole
    /// column that the scan needs, and `try_parse` one of the others.
    pub fn keep(
        &self,
        extent: Extent,
        parse: impl Fn(usize) -> Result<ArrayRef>,
        try_parse: impl Fn(usize) -> Option<ArrayRef>,
    ) -> Result<Option<Batch>> {
        let CachedFile { contents, user, .. } = &self.file;
        let rows = extent.rows;
        let known = contents.state().blocks.get(&extent.start).cloned();
        let known = known.filter(|known| known.extent.end == extent.end);
        let known_column = |key| known.as_ref().and_then(|known| known.column(key));
        let mut columns = known.as_ref().map_or(Vec::new(), |known| known.columns.clone());
        let mut add = |key: ColumnKey, values: &ArrayRef| {
            let values = Packed::new(values)?;
            let _charge = user.cache.charge(values.bytes());
            columns.push((key, Arc::new(Kept { values, _charge })));
            Result::<()>::Ok(())
        };

        let mut asked = Vec::new();
        for &key in &self.asked {
            match known_column(key) {
                Some(packed) => asked.push(packed.unpack(None, false)?),
                None => add(key, asked.push_mut(parse(key.column)?))?,
            }
        }
        for &key in self.others.iter().filter(|&&key| known_column(key).is_none()) {
            if let Some(values) = try_parse(key.column) {
                add(key, &values)?;
            }
        }
        columns.sort_unstable_by_key(|(key, _)| *key);
        if extent.is_last || !extent.bytes().is_empty() {
            let _charge = user.cache.charge(size_of::<Block>() + size_of_val(&columns[..]));
            contents.state().insert(Block { extent, columns, _charge });
        }
        let place_of = |column| self.asked.partition_point(|key| key.column < column);
        self.request.assemble_whole(rows, |column| Ok(asked[place_of(column)].clone()))
    }
}
