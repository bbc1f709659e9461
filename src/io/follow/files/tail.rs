//! Reads one file on from where the ledger says, up to the version that was seen.

use std::io::{self, Read};
use std::time::Instant;

use super::content::{Comparison, Content};
use super::ledger::{Entry, Opening, Remainder};
use super::whole::WholeFile;
use crate::data::Batch;
use crate::io::Reader;
use crate::io::cutter::PIECE_BYTES;
use crate::io::follow::decoder::{Decoder, Position, Progress};
use crate::io::follow::intake::Intake;
use crate::io::follow::reading::{Kind, Reading};
use crate::io::growing::Stretch;
use crate::pipeline::Run;
use crate::storage::Version;
use crate::storage::decoding::Decoding;
use crate::storage::stored::{MARK_BYTES, mark_before};
use crate::storage::version::checksum;
use crate::{Error, Result};

/// A file that grows has all its consumed bytes checked again for at most one part in so many of
/// the time. Between those checks, only its last bytes are.
const VERIFYING_SHARE: u32 = 50;

/// The most that is read of a file's start, to tell its layout when reading goes on further down.
const MOST_HEAD_BYTES: u64 = 4 << 20;

/// So much after its header is kept of a file that has a remainder.
const KEPT_HEAD_BYTES: u64 = 1024;

pub(super) struct Tail {
    /// `None` if only the remainder of a file is left.
    content: Option<Content>,
    way: Way,
    /// Whether the bytes that are read now are the file's last.
    is_finished: bool,
    /// How long it is, if it is plain.
    length: u64,
    pub verify_at: Instant,
}

enum Way {
    Growing { decoder: Box<Decoder>, bytes: Bytes },
    Whole { format: Reader, file: Box<WholeFile>, progress: Progress },
}

enum Bytes {
    /// With the checksum of the last that were read.
    Plain {
        mark: u32,
        is_at_the_end: bool,
    },
    Packed(Box<dyn Read + Send>),
    Spent,
}

pub(super) enum Step {
    Rows(Batch),
    Done,
    Drifted,
    /// The file was written over while it was being read.
    Disturbed,
    /// It cannot be unpacked or opened, perhaps because it is not all there yet.
    Unreadable(Error),
}

impl Tail {
    /// `content` is known to have what `entry` has consumed. `None` if it has nothing to read yet.
    pub fn open(
        content: Content,
        entry: &Entry,
        reading: &Reading,
        run: &Run,
    ) -> Result<Option<Self>> {
        let version = content.version()?;
        let way = match content.kind(reading, run)? {
            Kind::TooShort => return Ok(None),
            Kind::Whole(format) => {
                let mut progress = entry.progress;
                progress.consumed = content.whole(reading, run)?;
                progress.is_unended = is_wide_and_unended(&content, &version)?;
                if progress.is_unended && !entry.is_finished(&version, reading) {
                    return Ok(None);
                }
                let mut file = WholeFile::open(&content.path, reading, run)?;
                file.given = progress.resume_at.rows;
                Way::Whole { format, file: file.into(), progress }
            }
            Kind::Growing(format, growing) => {
                let mut decoder = Box::new(Decoder::new(format, growing, reading));
                let offset = entry.progress.resume_at.offset;
                let most = offset.clamp(PIECE_BYTES as u64, MOST_HEAD_BYTES);
                let head = if offset > 0 { content.head(most, reading, run)? } else { Vec::new() };
                decoder.resume(entry.progress, &head_of(&head, &content.path, entry))?;
                let bytes = Bytes::from(offset, &content, reading, run)?;
                Way::Growing { decoder, bytes }
            }
        };
        let content = Some(content);
        Ok(Some(Self { content, way, is_finished: false, length: 0, verify_at: Instant::now() }))
    }

    /// For the `remainder` of the file of `entry`, which has gone.
    pub fn of_remainder(
        remainder: &Remainder,
        entry: &Entry,
        reading: &Reading,
    ) -> Result<Option<Self>> {
        let head = remainder.head();
        let rest = remainder.rest();
        let Kind::Growing(format, growing) =
            reading.kind_of(&entry.path, &[&*head, &rest].concat())?
        else {
            return Ok(None);
        };
        let mut decoder = Box::new(Decoder::new(format, growing, reading));
        decoder.resume(entry.progress, &head_of(&head, &entry.path, entry))?;
        decoder.push(&rest, true);
        let way = Way::Growing { decoder, bytes: Bytes::Spent };
        Ok(Some(Self {
            content: None,
            way,
            is_finished: true,
            length: 0,
            verify_at: Instant::now(),
        }))
    }

    /// Whether it is worth keeping open for what is appended.
    pub fn can_go_on(&self) -> bool {
        let Way::Growing { decoder, bytes: Bytes::Plain { .. } } = &self.way else { return false };
        decoder.progress().consumed.length > 0
    }

    pub fn has_decoded_rows(&self) -> bool {
        match &self.way {
            Way::Growing { decoder, .. } => decoder.has_rows_ready(),
            Way::Whole { .. } => true,
        }
    }

    pub fn version(&self) -> Option<Version> {
        self.content.as_ref()?.version().ok()
    }

    /// Makes ready to read on, if its file still has what `entry` has consumed.
    pub fn check(&mut self, entry: &Entry, reading: &Reading, run: &Run) -> Result<Check> {
        let (Some(content), Way::Growing { decoder, bytes }) = (&mut self.content, &mut self.way)
        else {
            return Ok(Check::Changed);
        };
        content.path.clone_from(&entry.path);
        let started = Instant::now();
        if let Bytes::Plain { mark, .. } = bytes
            && started < self.verify_at
            && !entry.progress.is_unended
            && mark_before(&*content.file, decoder.offset()).ok().flatten() == Some(*mark)
        {
            return Ok(Check::Likely);
        }
        if !matches!(entry.compare(content, reading, run)?, Comparison::Starts { .. }) {
            return Ok(Check::Changed);
        }
        self.verify_at = Instant::now() + started.elapsed() * VERIFYING_SHARE;
        decoder.rewind();
        *bytes = Bytes::from(decoder.offset(), content, reading, run)?;
        Ok(Check::Sure)
    }

    /// Has it read up to `version`.
    pub fn aim_at(&mut self, version: &Version, is_finished: bool) {
        self.length = version.length;
        self.is_finished = is_finished;
        if let Way::Growing { bytes: Bytes::Plain { is_at_the_end, .. }, .. } = &mut self.way {
            *is_at_the_end = false;
        }
    }

    pub fn progress(&self) -> Progress {
        match &self.way {
            Way::Growing { decoder, .. } => decoder.progress(),
            Way::Whole { file, progress, .. } => {
                let resume_at = Position { rows: file.given, ..Position::default() };
                Progress { resume_at, ..*progress }
            }
        }
    }

    /// Up to `most` rows of the file at `path`.
    pub fn take(
        &mut self,
        most: usize,
        path: &str,
        intake: &mut Intake,
        run: &Run,
    ) -> Result<Step> {
        let reading = intake.reading.clone();
        let content = self.content.as_ref();
        let head = |most| content.map_or(Ok(Vec::new()), |it| it.head(most, &reading, run));
        loop {
            run.check()?;
            let rows = match &mut self.way {
                Way::Growing { decoder, .. } => decoder.take(most, path, intake, &head)?,
                Way::Whole { format, file, .. } => file.take(most, format, intake, run)?,
            };
            match rows {
                Some(batch) => return Ok(Step::Rows(batch)),
                None if intake.has_drifted() => return Ok(Step::Drifted),
                None => {}
            }
            let (Some(content), Way::Growing { decoder, bytes }) = (content, &mut self.way) else {
                return Ok(Step::Done);
            };
            match bytes {
                Bytes::Spent | Bytes::Plain { is_at_the_end: true, .. } => return Ok(Step::Done),
                Bytes::Plain { mark, is_at_the_end } => {
                    let offset = decoder.offset();
                    let overlap = offset.min(MARK_BYTES) as usize;
                    let left = self.length.saturating_sub(offset);
                    let wanted = left.min(decoder.appetite() as u64) as usize;
                    // In one read, so that the new bytes surely follow the old.
                    let read = content.file.read_range(offset - overlap as u64, overlap + wanted);
                    let read = read.map_err(|cause| content.failed(cause))?;
                    if read.len() < overlap + wanted || checksum(&read[..overlap]) != *mark {
                        return Ok(Step::Disturbed);
                    }
                    *mark = checksum(&read[read.len().saturating_sub(MARK_BYTES as usize)..]);
                    *is_at_the_end = wanted as u64 == left;
                    decoder.push(&read[overlap..], *is_at_the_end && self.is_finished);
                }
                Bytes::Packed(reader) => {
                    let mut read = Vec::new();
                    let wanted = decoder.appetite();
                    if let Err(cause) = reader.take(wanted as u64).read_to_end(&mut read) {
                        return Ok(Step::Unreadable(content.failed(cause)));
                    }
                    decoder.push(&read, read.len() < wanted);
                    if read.len() < wanted {
                        *bytes = Bytes::Spent;
                    }
                }
            }
        }
    }

    /// Notes in `entry` what it takes to know the file again, now that it has been read to its end.
    pub fn describe(&self, entry: &mut Entry, reading: &Reading, run: &Run) -> Result<()> {
        entry.remainder = None;
        let (Some(content), Way::Growing { decoder, .. }) = (&self.content, &self.way) else {
            return Ok(());
        };
        let first = decoder.first_record;
        let consumed = entry.progress.consumed.length;
        if entry.opening.is_none() && entry.has_rows() && decoder.is_text() {
            let head = content.head(consumed.min(PIECE_BYTES as u64), reading, run)?;
            entry.opening = Opening::of(&head, first.lines + 1, head.len() as u64 == consumed);
        }
        if !decoder.remainder().is_empty() && decoder.is_text() {
            let head = content.head(consumed.min(first.offset + KEPT_HEAD_BYTES), reading, run)?;
            entry.remainder = Some(Remainder::new(&head, decoder.remainder()));
        }
        Ok(())
    }
}

/// Whether a file still has what was consumed of it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Check {
    Sure,
    /// Its last bytes are as they were.
    Likely,
    Changed,
}

impl Bytes {
    fn from(offset: u64, content: &Content, reading: &Reading, run: &Run) -> Result<Self> {
        let failed = |cause| content.failed(cause);
        if !content.is_packed {
            let mark = mark_before(&*content.file, offset).map_err(failed)?.unwrap_or_default();
            return Ok(Self::Plain { mark, is_at_the_end: false });
        }
        let mut reader = content.reader(reading, run)?;
        io::copy(&mut reader.by_ref().take(offset), &mut io::sink()).map_err(failed)?;
        Ok(Self::Packed(reader))
    }
}

/// A header that was consumed with no line end, and with no rows below it, is whole all the same.
fn head_of<'a>(bytes: &'a [u8], path: &'a str, entry: &Entry) -> Stretch<'a> {
    let is_last = entry.progress.is_unended && bytes.len() as u64 == entry.progress.consumed.length;
    Stretch { bytes, path, lines_before: 0, is_last }
}

/// Whether it is UTF-16, and its last line has no line end.
fn is_wide_and_unended(content: &Content, version: &Version) -> Result<bool> {
    let read = |offset| content.file.read_range(offset, 4).map_err(|cause| content.failed(cause));
    let is_wide = !content.is_packed && !Decoding::of(&read(0)?, None).is_utf8();
    Ok(is_wide && !read(version.length.saturating_sub(2))?.contains(&b'\n'))
}
