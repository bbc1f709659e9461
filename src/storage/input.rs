//! The bytes of a file or a pipe, after any decompression and decoding. Readers do not care which.

use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Weak};

use encoding_rs::Encoding;
use parking_lot::Mutex;

use super::archive::{Codec, only_zip_entry, starts_with_tar_header};
use super::decoding::{Decoding, MARK_BYTES, refuse_utf32};
use super::disk::scratch;
use super::pipe::Pipe;
use super::store::Opened;
use super::stored::{FileReader, StoredFile};
use super::stores::Storage;
use super::version::Version;
use crate::pipeline::Run;
use crate::plan::STDIN;
use crate::{Error, Result};

/// Enough of a file to recognise its compression.
const MAGIC_BYTES: usize = 4;

/// The files of a larger set are opened again for each read.
const MOST_KEPT_OPEN: usize = 16;

/// A remote file is fetched this far before a scan starts, and further as the scan goes on.
const FIRST_FETCHED_BYTES: u64 = 4 << 20;

/// What compressed text is taken to grow by, for estimates.
const COMPRESSION_RATIO: u64 = 4;

#[derive(Clone)]
enum Origin {
    /// Only `range` is read, so a scan ends even if the file keeps growing.
    File {
        file: Arc<StoredFile>,
        range: Range<u64>,
    },
    Pipe(Arc<Pipe>),
}

impl Origin {
    fn whole(file: Arc<StoredFile>) -> Self {
        Self::File { range: 0..file.length(), file }
    }
}

#[derive(Clone)]
pub(crate) struct Input {
    pub path: String,
    origin: Origin,
    codec: Option<Codec>,
    pub decoding: Decoding,
    /// Lives only while a reader is being opened, so that an open input takes little memory.
    head: Weak<Mutex<Option<Head>>>,
    /// Whether it is to hold no descriptor, and its reader no samples, once it is open.
    pub is_one_of_many: bool,
    /// Whether other files are read with it, which may have columns that it lacks.
    pub is_in_a_set: bool,
}

/// The bytes that peeks have seen, and the reader that gave them.
struct Head {
    bytes: Vec<u8>,
    rest: BufReader<Box<dyn Read + Send>>,
}

impl Input {
    /// The bytes as they are stored.
    pub fn open(storage: &Storage, path: &str) -> Result<Self> {
        Self::open_among(storage, path, 1)
    }

    /// The same for one of `count` files that are read together.
    pub fn open_among(storage: &Storage, path: &str, count: usize) -> Result<Self> {
        let is_one_of_many = count > MOST_KEPT_OPEN && path != STDIN;
        let origin = match storage.store_of(path).open(path, is_one_of_many)? {
            Opened::Object(object) => {
                let file = StoredFile::of(object).map_err(|it| storage.unreadable(path, &it))?;
                Origin::whole(Arc::new(file))
            }
            Opened::Stream(stream) => Origin::Pipe(Arc::new(Pipe::new(stream, path)?)),
        };
        Ok(Self {
            path: path.to_owned(),
            origin,
            codec: None,
            decoding: Decoding::none(),
            head: Weak::new(),
            is_one_of_many,
            is_in_a_set: count > 1,
        })
    }

    /// Calls `open` with what is inside, if the content is compressed or an archive of one file,
    /// and else with the same bytes. All peeks until it returns share one reading of them.
    pub fn unpack<R>(
        self,
        temp_dir: &Path,
        run: &Run,
        open: impl FnOnce(Self) -> Result<R>,
    ) -> Result<R> {
        let head = Arc::default();
        let mut input = Self { head: Arc::downgrade(&head), ..self };
        input.codec = match input.peek(MAGIC_BYTES)?.as_slice() {
            b"PK\x03\x04" | b"PK\x05\x06" => {
                // A zip is indexed at its end.
                let file = input.whole_file(temp_dir, run)?;
                let bytes = FileReader { file: file.clone(), range: 0..file.length() };
                let Some((range, codec)) = only_zip_entry(bytes, &input.path)? else {
                    input.origin = Origin::whole(file);
                    *head.lock() = None;
                    return open(input);
                };
                if range.end > file.length() {
                    return Err(Error::file(
                        &input.path,
                        "the zip data is truncated or damaged (its file runs past its end)",
                    ));
                }
                input.origin = Origin::File { file, range };
                Some(codec)
            }
            magic => Codec::of_stream(&input, magic)?,
        };
        if input.codec.is_some() {
            *head.lock() = None;
        }
        if starts_with_tar_header(&input)? {
            // A tar is read twice: for its list of files, and for the rows.
            if !input.is_repeatable() {
                let stored = Self { codec: None, ..input.clone() };
                input.origin = Origin::whole(stored.whole_file(temp_dir, run)?);
            }
            input.codec = Some(Codec::of_tar(&input, run)?);
            *head.lock() = None;
        }
        open(input)
    }

    /// The text that the bytes are, in UTF-8 and without any byte order mark. They are in the
    /// `given` encoding unless such a mark says otherwise.
    pub fn decoded(self, given: Option<&'static Encoding>) -> Result<Self> {
        let start = self.peek(self.wait_for(1..MARK_BYTES)?)?;
        refuse_utf32(&start, &self.path)?;
        let decoding = Decoding::of(&start, given);
        if let Some(head) =
            self.head.upgrade().filter(|_| decoding.mark_bytes > 0 || !decoding.is_utf8())
        {
            *head.lock() = None;
        }
        Ok(Self { decoding, ..self })
    }

    pub(crate) fn codec(&self) -> Option<Codec> {
        self.codec
    }

    /// What `sniff` tells of a text in this `format`.
    pub(crate) fn decisions(&self, format: &str) -> Vec<(&'static str, String)> {
        vec![
            ("format", format.to_owned()),
            ("compression", self.codec.map_or("none", |codec| codec.name()).to_owned()),
            ("encoding", self.decoding.encoding.name().to_ascii_lowercase()),
        ]
    }

    /// The line that has the byte at `offset`. It reads the input up to there.
    pub(crate) fn line_at(&self, offset: u64) -> Result<usize> {
        let mut before = BufReader::new(self.previewer()?.take(offset)).split(b'\n');
        let count = before.try_fold(1, |lines, line| line.map(|_| lines + 1));
        count.map_err(|cause| Error::file(&self.path, cause))
    }

    /// The file and where the bytes are in it, if they can be read from it at any offset.
    pub fn as_file(&self) -> Option<(&Arc<StoredFile>, Range<u64>)> {
        match &self.origin {
            Origin::File { file, range } if self.codec.is_none() && self.decoding.is_utf8() => {
                Some((file, range.start + self.decoding.mark_bytes as u64..range.end))
            }
            _ => None,
        }
    }

    /// The stored bytes as a pipe, even if they are in a file, as standard input may be.
    pub(crate) fn into_pipe(self) -> Result<Arc<Pipe>> {
        match &self.origin {
            Origin::Pipe(pipe) => Ok(pipe.clone()),
            Origin::File { .. } => Pipe::new(self.previewer()?, &self.path).map(Arc::new),
        }
    }

    /// That of the file when it was opened. A pipe has none.
    pub fn version(&self) -> Option<Version> {
        let Origin::File { file, .. } = &self.origin else { return None };
        Some(file.version_at_opening())
    }

    /// Whether [`reader`](Self::reader) can be called more than once.
    pub fn is_repeatable(&self) -> bool {
        matches!(self.origin, Origin::File { .. })
    }

    /// Whether the bytes come straight from a pipe, so that a short read means a pause.
    pub fn is_plain_pipe(&self) -> bool {
        !self.is_repeatable() && self.codec.is_none() && self.decoding.is_utf8()
    }

    /// How much to [`peek`](Self::peek) at: the end of `wanted`, or less if a pipe is slow.
    pub fn wait_for(&self, wanted: Range<usize>) -> Result<usize> {
        match &self.origin {
            Origin::Pipe(pipe) if self.is_plain_pipe() => {
                let mark = self.decoding.mark_bytes;
                Ok(pipe.wait_for(wanted.start + mark..wanted.end + mark)? - mark)
            }
            _ => Ok(wanted.end),
        }
    }

    /// About how many bytes a reader will give. Unknown for a pipe.
    pub fn estimated_bytes(&self) -> Option<u64> {
        let Origin::File { range, .. } = &self.origin else { return None };
        Some((range.end - range.start) * if self.codec.is_some() { COMPRESSION_RATIO } else { 1 })
    }

    /// A reader from the first byte that uses nothing up. What it reads of a pipe stays in memory.
    pub fn previewer(&self) -> Result<Box<dyn Read + Send>> {
        match &self.origin {
            Origin::File { file, range } => {
                self.layered(FileReader { file: file.clone(), range: range.clone() })
            }
            Origin::Pipe(pipe) => self.layered(pipe.clone().previewer()?),
        }
    }

    /// All the bytes. A pipe gives them once, and its reader fails when `run` is cancelled.
    pub fn reader(&self, run: &Run) -> Result<Box<dyn Read + Send>> {
        match &self.origin {
            Origin::File { range, .. } => {
                self.will_read_from(range.start);
                self.previewer()
            }
            Origin::Pipe(pipe) => self.layered(pipe.take(run)?),
        }
    }

    /// Tells the store that the file will be read in order from this `offset`.
    pub fn will_read_from(&self, offset: u64) {
        if let Origin::File { file, range } = &self.origin {
            file.will_read(offset..range.end.min(offset + FIRST_FETCHED_BYTES));
        }
    }

    fn layered(&self, stored: impl Read + Send + 'static) -> Result<Box<dyn Read + Send>> {
        let bytes = match self.codec {
            Some(codec) => {
                codec.decompress(stored).map_err(|error| Error::file(&self.path, error))?
            }
            None => Box::new(stored),
        };
        self.decoding.reader(bytes).map_err(|error| Error::file(&self.path, error))
    }

    /// The first `length` bytes, or all if there are fewer.
    pub fn peek(&self, length: usize) -> Result<Vec<u8>> {
        let head = self.head.upgrade().unwrap_or_default();
        let mut head = head.lock();
        let Head { bytes, rest } = match &mut *head {
            Some(head) => head,
            none => {
                none.insert(Head { bytes: Vec::new(), rest: BufReader::new(self.previewer()?) })
            }
        };
        match rest.take(length.saturating_sub(bytes.len()) as u64).read_to_end(bytes) {
            Ok(_) => Ok(bytes[..length.min(bytes.len())].to_vec()),
            Err(cause) => Err(Error::file(
                &self.path,
                format!("line {}: {cause}", memchr::memchr_iter(b'\n', bytes).count() + 1),
            )),
        }
    }

    /// The file of [`as_file`](Self::as_file), by way of a nameless copy in `temp_dir` if need be.
    pub fn whole_file(&self, temp_dir: &Path, run: &Run) -> Result<Arc<StoredFile>> {
        if let Some((file, _)) = self.as_file() {
            return Ok(file.clone());
        }
        let mut reader = self.reader(run)?;
        let failed = |error| {
            Error::file(
                &self.path,
                format!("cannot keep a copy in {}: {error}", temp_dir.display()),
            )
        };
        let copy = scratch::create(temp_dir).map_err(failed)?;
        let mut block = Vec::new();
        loop {
            block.clear();
            let read = reader.by_ref().take(1 << 20).read_to_end(&mut block);
            if run.check().and(read.map_err(|cause| Error::file(&self.path, cause)))? == 0 {
                return StoredFile::new(copy).map(Arc::new).map_err(failed);
            }
            scratch::append(&copy, &block).map_err(failed)?;
        }
    }

    /// Other `bytes` under the same path, which take this much `memory`.
    #[cfg(feature = "workbooks")]
    pub fn holding(&self, bytes: Vec<u8>, memory: crate::pipeline::Reservation) -> Result<Self> {
        let own = self.version().ok_or_else(|| Error::internal("a pipe has not been copied"))?;
        let version = Version { length: bytes.len() as u64, ..own };
        let file = StoredFile::new(super::held::Held { bytes, version, _memory: memory });
        let origin = Origin::whole(file.map_err(|cause| Error::file(&self.path, cause))?.into());
        Ok(Self { origin, codec: None, head: Weak::new(), ..self.clone() })
    }

    /// The same bytes from a file, so that they can be read again.
    pub fn spooled(&self, temp_dir: &Path, run: &Run) -> Result<Self> {
        let origin = Origin::whole(self.whole_file(temp_dir, run)?);
        Ok(Self { origin, codec: None, decoding: Decoding::none(), ..self.clone() })
    }
}
