//! A followed pipe.

use super::decoder::Decoder;
use super::intake::Intake;
use super::reading::{Kind, Reading};
use crate::data::Batch;
use crate::pipeline::Run;
use crate::storage::Pipe;
use crate::storage::pipe::PipeReader;
use crate::{Error, Result};

/// Enough to tell a format by.
const HEAD_BYTES: usize = 4096;

pub(super) struct FollowedPipe {
    reader: PipeReader,
    decoder: Decoder,
    is_closed: bool,
}

/// For a pipe that starts with `head`. `None` if that is too short to tell.
pub(super) fn decoder_for(head: &[u8], reading: &Reading) -> Result<Option<Decoder>> {
    let path = &reading.paths[0];
    match reading.kind_of(path, head)? {
        Kind::Growing(format, growing) => Ok(Some(Decoder::new(format, growing, reading))),
        Kind::TooShort => Ok(None),
        Kind::Whole(_) => {
            let what = "following a pipe that is compressed, UTF-16, Parquet or Arrow's file form";
            Err(Error::unsupported(what).within(path))
        }
    }
}

impl FollowedPipe {
    pub fn new(pipe: &Pipe, reading: &Reading, run: &Run) -> Result<Self> {
        let (head, _) = pipe.arrived(HEAD_BYTES)?;
        let blank = || Error::file(&reading.paths[0], "it starts with too much white space");
        let decoder = decoder_for(&head, reading)?.ok_or_else(blank)?;
        Ok(Self { reader: pipe.take(run)?, decoder, is_closed: false })
    }

    pub fn has_ended(&self) -> bool {
        self.is_closed && self.decoder.is_idle()
    }

    /// Up to `most` of the rows that have arrived.
    pub fn take(&mut self, mut most: usize, intake: &mut Intake) -> Result<Vec<Batch>> {
        let path = intake.reading.paths[0].clone();
        let mut batches = Vec::new();
        while most > 0 && !intake.has_drifted() {
            if let Some(batch) = self.decoder.take(most, &path, intake, &|_| Ok(Vec::new()))? {
                most -= batch.rows;
                batches.push(batch);
                continue;
            }
            if self.is_closed || intake.has_drifted() {
                break;
            }
            let arrived = self.reader.take_arrived(self.decoder.appetite());
            let (bytes, is_closed) = arrived.map_err(|cause| Error::file(&path, cause))?;
            if bytes.is_empty() && !is_closed {
                break;
            }
            self.is_closed = is_closed;
            self.decoder.push(&bytes, is_closed);
        }
        Ok(batches)
    }
}
