//! The previous result, kept in a temporary Arrow file for `FROM _`, `.last` and `.plot`.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use sipql::arrow::array::RecordBatch;
use sipql::arrow::datatypes::SchemaRef;
use sipql::arrow::ipc::reader::StreamReader;
use sipql::{Error, ErrorKind, Format, Session, Writer};

use super::failure::Failure;

pub const TABLE: &str = "_";

const MOST_MEGABYTES: usize = 256;

pub struct Previous {
    /// Whether results are kept at all.
    pub is_wanted: bool,
    folder: PathBuf,
    kept: Option<Kept>,
}

pub struct Kept {
    pub schema: SchemaRef,
    /// How many of the result's rows the file has.
    pub rows: usize,
    batches: usize,
    /// Why the file lacks the other rows, if it does.
    pub shortfall: Option<String>,
    scratch: Option<Scratch>,
}

/// A result on its way to being kept. Nothing that goes wrong here fails its statement.
pub struct Keeper {
    kept: Kept,
    writer: Option<Writer<Capped>>,
}

impl Previous {
    pub fn new(folder: PathBuf) -> Self {
        Self { is_wanted: false, folder, kept: None }
    }

    pub fn keeper(&self, schema: SchemaRef) -> Keeper {
        let open = || {
            let scratch = Scratch::new(&self.folder)?;
            let file = Capped { file: scratch.file.try_clone()?, room: MOST_MEGABYTES * 1_000_000 };
            io::Result::Ok((scratch, Writer::new(file, Format::Arrow, schema.clone())?))
        };
        let mut kept =
            Kept { schema: schema.clone(), rows: 0, batches: 0, shortfall: None, scratch: None };
        match open() {
            Ok((scratch, writer)) => {
                kept.scratch = Some(scratch);
                Keeper { kept, writer: Some(writer) }
            }
            Err(cause) => {
                kept.shortfall = Some(format!("{}: {cause}", self.folder.display()));
                Keeper { kept, writer: None }
            }
        }
    }

    /// Makes the result that `keeper` has seen the previous one. Only a whole one is a table.
    pub fn replace(&mut self, keeper: Keeper, session: &Session) -> sipql::Result<()> {
        let Keeper { mut kept, writer } = keeper;
        if let Some(writer) = writer
            && let Err(cause) = writer.finish().and_then(|mut capped| capped.file.rewind())
        {
            kept.shortfall.get_or_insert(cause.to_string());
        }
        match self.kept.insert(kept) {
            Kept { scratch: Some(scratch), shortfall: None, .. } => {
                session.register_file(TABLE, &*scratch.path)
            }
            _ => session.execute(&format!("DROP TABLE IF EXISTS {TABLE}")).map(drop),
        }
    }

    pub fn get(&self) -> Result<&Kept, Failure> {
        let hint = "run a query first";
        self.kept.as_ref().ok_or_else(|| Failure::with_hint("there is no result yet", hint))
    }

    /// Fails unless the table has all its rows.
    pub fn whole(&self) -> Result<&Kept, Failure> {
        let kept = self.get()?;
        let Some(cause) = &kept.shortfall else { return Ok(kept) };
        let message = format!("the previous result was not kept whole: {cause}");
        Err(Failure::with_hint(message, "keep it with CREATE TABLE or COPY"))
    }
}

impl Kept {
    pub fn batches(&self) -> io::Result<impl Iterator<Item = sipql::Result<RecordBatch>> + use<>> {
        let scratch = self.scratch.as_ref().filter(|_| self.batches > 0);
        let open = |scratch: &Scratch| {
            let mut file = scratch.file.try_clone()?;
            file.rewind()?;
            StreamReader::try_new_buffered(file, None).map_err(io::Error::other)
        };
        let reader = scratch.map(open).transpose()?;
        // A file that reached its cap may end in half a batch.
        let batches = reader.into_iter().flatten().take(self.batches);
        Ok(batches
            .map(|batch| batch.map_err(|cause| Error::new(ErrorKind::File, cause.to_string()))))
    }
}

impl Keeper {
    pub fn add(&mut self, batch: &RecordBatch) {
        let Some(writer) = &mut self.writer else { return };
        match writer.write(batch) {
            Ok(()) => {
                self.kept.rows += batch.num_rows();
                self.kept.batches += 1;
            }
            Err(cause) => {
                self.kept.shortfall = Some(cause.to_string());
                self.writer = None;
            }
        }
    }
}

/// A file that refuses a write of more bytes than it has `room` left for.
struct Capped {
    file: File,
    room: usize,
}

impl Write for Capped {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.len() > self.room {
            return Err(io::Error::other(format!("it is larger than {MOST_MEGABYTES} MB")));
        }
        let written = self.file.write(bytes)?;
        self.room -= written;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// A private file that goes when it is dropped, with a path that the engine can open.
struct Scratch {
    file: File,
    path: Box<dyn AsRef<Path>>,
}

impl Scratch {
    /// The file has no name, so it goes even if the process is killed.
    #[cfg(target_os = "linux")]
    fn new(folder: &Path) -> io::Result<Self> {
        let file = tempfile::tempfile_in(folder)?;
        let path = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file));
        Ok(Self { file, path: Box::new(path) })
    }

    #[cfg(not(target_os = "linux"))]
    fn new(folder: &Path) -> io::Result<Self> {
        let (file, path) = tempfile::NamedTempFile::new_in(folder)?.into_parts();
        Ok(Self { file, path: Box::new(path) })
    }
}
