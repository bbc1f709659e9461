//! Opens a path, and picks the reader for what is there.

use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;
use std::sync::Arc;

use super::Pipe;
use super::arrow::{ArrowFileSource, ArrowPipeSource, is_arrow};
use super::csv::CsvSource;
use super::positioned::read_vec_at;
use crate::functions::Environment;
use crate::plan::{Reader, STDIN, Setting, TableSource};
use crate::{Error, Result};

/// Enough of a file to recognise its format.
const MAGIC_BYTES: usize = 8;

/// How many neighbours of a missing file are searched for a near name.
const MOST_NEIGHBOURS: usize = 10_000;

const ARROW_EXTENSIONS: &[&str] = &["arrow", "arrows", "feather", "ipc"];

#[derive(Clone)]
pub(crate) enum Input {
    /// Only the first `length` bytes are read, so a scan ends even if the file keeps growing.
    File {
        file: Arc<File>,
        length: u64,
    },
    Pipe(Arc<Pipe>),
}

/// A table, and the same again as a CSV source if it is one, whose types may be guesses.
#[derive(Clone)]
pub(crate) enum Opened {
    Csv(Arc<CsvSource>),
    Typed(Arc<dyn TableSource>),
}

impl Opened {
    pub fn table(&self) -> Arc<dyn TableSource> {
        match self {
            Self::Csv(source) => source.clone(),
            Self::Typed(source) => source.clone(),
        }
    }
}

fn standard_input() -> io::Result<File> {
    #[cfg(unix)]
    let handle = std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned();
    #[cfg(windows)]
    let handle = std::os::windows::io::AsHandle::as_handle(&io::stdin()).try_clone_to_owned();
    handle.map(File::from)
}

/// The error for a path that cannot be opened, with a near name if it is missing.
pub(crate) fn unreadable(path: &str, error: &io::Error) -> Error {
    if error.kind() != io::ErrorKind::NotFound {
        return Error::file(path, error);
    }
    let (folder, name) = (
        Path::new(path).parent().unwrap_or(Path::new("")),
        Path::new(path).file_name().unwrap_or_default(),
    );
    let entries = std::fs::read_dir(Path::new(".").join(folder))
        .into_iter()
        .flatten()
        .flatten()
        .take(MOST_NEIGHBOURS);
    let names: Vec<String> =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    let near = crate::error::closest(&name.to_string_lossy(), names.iter().map(String::as_str));
    Error::file(path, "no such file")
        .with_hint(near.map(|near| format!("did you mean '{}'?", folder.join(near).display())))
}

impl Input {
    pub fn open(path: &str) -> Result<Self> {
        let unreadable = |error| unreadable(path, &error);
        let mut file =
            if path == STDIN { standard_input() } else { File::open(path) }.map_err(unreadable)?;
        let metadata = file.metadata().map_err(unreadable)?;
        if metadata.is_dir() {
            return Err(Error::file(path, "this is a folder, not a file"));
        }
        // Standard input may be a file that someone has read a part of, and the system's own
        // files claim to be empty whatever they hold.
        if metadata.is_file()
            && metadata.len() > 0
            && file.stream_position().is_ok_and(|position| position == 0)
        {
            return Ok(Self::File { file: Arc::new(file), length: metadata.len() });
        }
        Ok(Self::Pipe(Arc::new(Pipe::new(file, path)?)))
    }

    /// With no `reader`, the content decides, and failing that the name.
    pub fn read(
        self,
        path: &str,
        reader: Option<Reader>,
        options: &[Setting],
        environment: Environment,
    ) -> Result<Opened> {
        let head = match &self {
            Self::File { file, .. } => {
                read_vec_at(file, MAGIC_BYTES, 0).map_err(|error| Error::file(path, error))?
            }
            Self::Pipe(pipe) => pipe.peek(MAGIC_BYTES)?,
        };
        let has_arrow_name = Path::new(path).extension().is_some_and(|own| {
            ARROW_EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known))
        });
        match reader.unwrap_or(if is_arrow(&head) || has_arrow_name {
            Reader::Arrow
        } else {
            Reader::Csv
        }) {
            Reader::Csv if is_arrow(&head) => {
                Err(Error::file(path, "this is Arrow, not CSV")
                    .with_hint("use read_arrow".to_owned()))
            }
            Reader::Csv => {
                Ok(Opened::Csv(Arc::new(CsvSource::open(self, path, options, environment)?)))
            }
            Reader::Arrow if !options.is_empty() => Err(options[0].unknown("read_arrow", &[])),
            Reader::Arrow => Ok(Opened::Typed(match self {
                Self::File { file, .. } => Arc::new(ArrowFileSource::open(&file, path)?),
                Self::Pipe(pipe) => Arc::new(ArrowPipeSource::open(pipe, path)?),
            })),
        }
    }
}
