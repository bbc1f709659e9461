//! Cuts input that can be read only once into chunks. The worker that claims one indexes it, which
//! is faster than any pipe, and so learns where the next starts. Converting is still parallel.

use std::io::Read;
use std::sync::Arc;

use super::chunk::Chunk;
use super::text::{Fault, PADDING, Text, count_lines, start_of_last_lines};
use crate::Result;
use crate::io::csv::rows::Shape;

pub(in crate::io::csv) struct CsvStream<R> {
    /// `None` once it has ended or failed.
    input: Option<R>,
    path: String,
    shape: Arc<Shape>,
    chunk_bytes: usize,
    /// The start of a record whose end has not come yet.
    pending: Vec<u8>,
    lines_before: usize,
    /// Lines to leave out at the end.
    pub skip_last: usize,
    /// Whether a short read means that the writer has paused, so that what came should not wait.
    pub may_pause: bool,
}

impl<R: Read> CsvStream<R> {
    /// `input` starts at the first row of data, after `lines_before` lines.
    pub fn new(
        input: R,
        path: &str,
        shape: Arc<Shape>,
        chunk_bytes: usize,
        lines_before: usize,
    ) -> Self {
        Self {
            input: Some(input),
            path: path.to_owned(),
            shape,
            chunk_bytes,
            pending: Vec::new(),
            lines_before,
            skip_last: 0,
            may_pause: false,
        }
    }

    fn read(&mut self, mut input: R) -> Result<(Chunk, usize)> {
        let kept = self.pending.len();
        // At least as much again as is pending, so a long record is indexed only a few times.
        let wanted = self.chunk_bytes.max(kept);
        let mut bytes = Vec::with_capacity(kept + wanted + 1 + PADDING);
        bytes.append(&mut self.pending);
        let has_ended = if self.may_pause {
            bytes.resize(kept + wanted, 0);
            let read = input.read(&mut bytes[kept..]);
            bytes.truncate(kept + read.as_ref().unwrap_or(&0));
            read.map(|read| read == 0)
        } else {
            input.by_ref().take(wanted as u64).read_to_end(&mut bytes).map(|read| read < wanted)
        };
        let has_ended = has_ended.map_err(|error| {
            let line = self.lines_before + count_lines(&bytes) + 1;
            Fault::new(0, &error.to_string()).at_line(&self.path, line)
        })?;
        let length = bytes.len();
        let end = start_of_last_lines(&bytes, self.skip_last);
        let text = Text::new(bytes, 0, end, has_ended);
        let chunk = Chunk::parse(text.clone(), &self.shape)
            .map_err(|fault| fault.in_text(&self.path, &text, self.lines_before))?;
        self.pending.extend_from_slice(&text.buffer[chunk.end.min(length)..length]);
        self.input = (!text.is_last).then_some(input);
        let lines_before = self.lines_before;
        self.lines_before += count_lines(&text.buffer[..chunk.end]);
        Ok((chunk, lines_before))
    }
}

/// Each chunk comes with the number of lines before it.
impl<R: Read> Iterator for CsvStream<R> {
    type Item = Result<(Chunk, usize)>;

    fn next(&mut self) -> Option<Self::Item> {
        self.input.take().map(|input| self.read(input))
    }
}
