//! A file of batches that has no name, so only this process can read it, and it is gone however the
//! process ends.

use std::fs::File;
use std::io;
use std::sync::Arc;

use crate::data::{Batch, Type};
use crate::pipeline::Run;
use crate::storage::Object;
use crate::storage::disk::scratch;
use crate::{Error, Result};

pub(crate) struct SpillFile {
    /// `None` until something is written.
    file: Option<Arc<File>>,
    length: u64,
    buffer: Vec<u8>,
    pub run: Run,
}

/// One batch in a file, which lasts as long as any of its blocks.
#[derive(Clone)]
pub(crate) struct Block {
    file: Arc<File>,
    offset: u64,
    bytes: usize,
    pub rows: usize,
}

impl SpillFile {
    pub fn new(run: &Run) -> Self {
        Self { file: None, length: 0, buffer: Vec::new(), run: run.clone() }
    }

    pub fn write(&mut self, batch: Batch) -> Result<Block> {
        let rows = batch.rows;
        self.buffer.clear();
        batch.encode_into(&mut self.buffer)?;
        self.write_buffer(rows)
    }

    /// As [`write`](Self::write), for a batch of `rows` rows that is an Arrow stream already.
    pub fn write_encoded(&mut self, bytes: Vec<u8>, rows: usize) -> Result<Block> {
        self.buffer = bytes;
        self.write_buffer(rows)
    }

    fn write_buffer(&mut self, rows: usize) -> Result<Block> {
        self.run.check()?;
        let offset = self.length;
        let file = self.append().map_err(|cause| {
            let hint =
                "choose a temporary folder with more room, or raise the memory limit".to_owned();
            let folder = self.run.spilling().folder.to_string_lossy();
            Error::file(&folder, format_args!("rows cannot be spilled here: {cause}"))
                .with_hint(hint)
        })?;
        Ok(Block { file, offset, bytes: self.buffer.len(), rows })
    }

    fn append(&mut self) -> io::Result<Arc<File>> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(scratch::create(&self.run.spilling().folder)?.into()),
        };
        scratch::append(file, &self.buffer)?;
        self.length += self.buffer.len() as u64;
        Ok(file.clone())
    }
}

impl Block {
    /// About the memory that its rows take while they are sorted or indexed.
    pub fn weight(&self) -> usize {
        self.bytes + 16 * self.rows
    }

    pub fn read(&self) -> Result<Batch> {
        let bytes = self.file.read_range(self.offset, self.bytes);
        let bytes = bytes.map_err(|cause| Error::file("a spill file", cause))?;
        Batch::from_bytes(bytes)
    }
}

pub(in crate::exec) fn weight_of(blocks: &[Block]) -> usize {
    blocks.iter().map(Block::weight).sum()
}

pub(in crate::exec) fn read_all(blocks: &[Block], types: &[Type], run: &Run) -> Result<Batch> {
    let batches = blocks.iter().map(|block| run.check().and_then(|()| block.read()));
    Batch::concat(&batches.collect::<Result<Vec<_>>>()?, types)
}
