//! Random access to a seekable file in either form: any column of any batch, from any thread.
//!
//! Opening reads headers only. A dictionary is read when a column first needs it.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::Buffer;
use arrow::compute::concat;
use arrow::datatypes::SchemaRef;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::column::{Body, Columns};
use super::index::{Block, DictionaryBlock, Index, misplaced};
use super::message::{IpcSchema, Message, cannot_open, damaged, truncated};
use crate::storage::StoredFile;
use crate::{Error, Result};

/// How many batches are looked at to estimate the number of rows.
const SAMPLED_BATCHES: usize = 8;

/// An open Arrow IPC file. Clones share it.
#[derive(Clone)]
pub(in crate::io) struct IpcFile {
    contents: Arc<Contents>,
    estimated_rows: usize,
}

struct Contents {
    file: Arc<StoredFile>,
    path: String,
    schema: IpcSchema,
    batches: Vec<Block>,
    dictionaries: HashMap<i64, Dictionary>,
}

/// The messages for one dictionary id.
#[derive(Default)]
struct Dictionary {
    /// A version is a whole dictionary and then its deltas. Deltas only append, so a batch can use
    /// all those of its version, even the ones that follow it, and a version is decoded only once.
    versions: Vec<Vec<Block>>,
    /// The version that was used last. Keeping all would make memory grow with the file.
    latest: Mutex<Option<DecodedVersion>>,
}

struct DecodedVersion {
    number: usize,
    values: ArrayRef,
}

impl IpcFile {
    /// Reads the schema of `file` and finds its batches. Errors name it as `path`.
    pub fn open(file: Arc<StoredFile>, path: &str) -> Result<Self> {
        let open = || {
            let contents = Contents::read(file, path)?;
            Ok(Self { estimated_rows: contents.estimate_rows()?, contents: Arc::new(contents) })
        };
        open().map_err(|cause| cannot_open(path, cause))
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.contents.schema.arrow
    }

    pub fn batch_count(&self) -> usize {
        self.contents.batches.len()
    }

    /// Exact for a file of a few batches, and otherwise scaled up from a few.
    pub fn estimated_rows(&self) -> usize {
        self.estimated_rows
    }

    /// Reads the header of a batch, and none of its columns.
    pub fn batch(&self, index: usize) -> Result<IpcBatch> {
        let contents = self.contents.clone();
        let block = self.contents.batches[index];
        let columns = contents.batch(block).map_err(|cause| {
            Error::file(&contents.path, format!("batch {}: {cause}", index + 1))
        })?;
        Ok(IpcBatch { contents, index, columns })
    }
}

/// One batch of an [`IpcFile`], whose columns are read when they are asked for.
pub(in crate::io) struct IpcBatch {
    contents: Arc<Contents>,
    index: usize,
    columns: Columns,
}

impl IpcBatch {
    pub fn rows(&self) -> usize {
        self.columns.rows()
    }

    /// Reads the buffers of column `index` of the schema, and no others.
    pub fn column(&self, index: usize) -> Result<ArrayRef> {
        let contents = &*self.contents;
        let body = FileBody { contents, block: contents.batches[self.index] };
        self.columns.decode(index, &body).map_err(|cause| {
            let batch = self.index + 1;
            let name = contents.schema.arrow.field(index).name();
            Error::file(&contents.path, format!("batch {batch}, column `{name}`: {cause}"))
        })
    }
}

impl Contents {
    fn read(file: Arc<StoredFile>, path: &str) -> io::Result<Self> {
        let Index { schema, dictionaries: blocks, batches } = Index::read(&file)?;
        let mut dictionaries = HashMap::<i64, Dictionary>::default();
        for DictionaryBlock { id, is_delta, block } in blocks {
            let versions = &mut dictionaries.entry(id).or_default().versions;
            match versions.last_mut() {
                Some(version) if is_delta => version.push(block),
                _ => versions.push(vec![block]),
            }
        }
        Ok(Self { file, path: path.to_owned(), schema, batches, dictionaries })
    }

    fn batch(&self, block: Block) -> io::Result<Columns> {
        match block.message(&self.file, &self.schema)? {
            Message::Batch(header) => Columns::locate(header, self.schema.arrow.fields()),
            _ => Err(misplaced()),
        }
    }

    fn estimate_rows(&self) -> io::Result<usize> {
        let bytes = |block: &Block| (block.end - block.start) as f64;
        let step = self.batches.len().div_ceil(SAMPLED_BATCHES).max(1);
        let mut rows = 0;
        let mut sampled_bytes = 0.0;
        for block in self.batches.iter().step_by(step) {
            rows += self.batch(*block)?.rows();
            sampled_bytes += bytes(block);
        }
        let scale = self.batches.iter().map(bytes).sum::<f64>() / sampled_bytes.max(1.0);
        Ok((rows as f64 * scale).round() as usize)
    }

    /// The values of a dictionary and of its deltas, in one array.
    fn dictionary_values(&self, blocks: &[Block]) -> io::Result<ArrayRef> {
        let part = |&block: &Block| match block.message(&self.file, &self.schema)? {
            Message::Dictionary { id, values, .. } => {
                let body = FileBody { contents: self, block };
                Columns::locate(values, self.schema.dictionary(id)?)?.decode(0, &body)
            }
            _ => Err(misplaced()),
        };
        let parts = blocks.iter().map(part).collect::<io::Result<Vec<_>>>()?;
        concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>()).map_err(damaged)
    }
}

struct FileBody<'a> {
    contents: &'a Contents,
    block: Block,
}

impl Body for FileBody<'_> {
    fn bytes(&self, range: Range<usize>) -> io::Result<Buffer> {
        let offset = self.block.body_start + range.start as u64;
        let bytes = self.contents.file.read_vec_at(range.len(), offset)?;
        if bytes.len() == range.len() { Ok(Buffer::from_vec(bytes)) } else { Err(truncated()) }
    }

    fn dictionary(&self, id: i64) -> io::Result<Option<ArrayRef>> {
        let Some(Dictionary { versions, latest }) = self.contents.dictionaries.get(&id) else {
            return Ok(None);
        };
        // The file form may put its one version after the batches.
        let earlier = versions.partition_point(|version| version[0].start < self.block.start);
        let wanted = earlier.saturating_sub(1);
        let mut latest = latest.lock();
        if latest.as_ref().is_none_or(|decoded| decoded.number != wanted) {
            let values = self.contents.dictionary_values(&versions[wanted])?;
            *latest = Some(DecodedVersion { number: wanted, values });
        }
        Ok(latest.as_ref().map(|decoded| decoded.values.clone()))
    }
}
