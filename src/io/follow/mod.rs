//! `follow`: a table of what is in some files or a pipe, and then of what is added.
//!
//! When the query is planned, a `survey` of the first rows gives the table's `columns`, or a
//! checkpoint does. The `source` has those as they were then. Its `feed` takes rows from the
//! `files` or from a `pipe`, until the columns drift and the query is planned again.
//!
//! All are read with one `reading`. A `decoder` makes rows of the bytes as they come, once they are
//! `text`, and can `trace` each to its line. The `intake` fits them to the table.

mod columns;
mod decoder;
mod feed;
mod files;
mod intake;
mod pipe;
mod reading;
mod source;
mod survey;
mod text;
mod trace;

use std::sync::Arc;

use self::columns::Columns;
use self::feed::Followed;
pub(crate) use self::files::{ConsumedFile, consumed_files};
use self::reading::Reading;
use self::source::FollowSource;
use super::{FileSource, ReadContext, Reader};
use crate::plan::{STDIN, SavedFeed, Setting};
use crate::storage::{FileKind, Input, is_several};
use crate::{Error, Result};

/// How a statement follows its inputs.
pub(crate) struct Following<'a> {
    /// Whether it stops at the end of what is there now.
    pub once: bool,
    pub is_checkpointed: bool,
    /// How many other inputs it has followed before this one.
    pub number: usize,
    /// The feeds of its checkpoint.
    pub saved: &'a [SavedFeed],
}

/// Whether `options` ask to follow, and the others.
pub(crate) fn is_asked_for(options: &[Setting]) -> Result<(bool, Vec<Setting>)> {
    let (own, others): (Vec<_>, Vec<_>) =
        options.iter().cloned().partition(|option| option.name == "follow");
    Ok((own.last().map_or(Ok(false), Setting::boolean)?, others))
}

/// Waits until there is enough input to tell its columns. `input` opens a pipe.
pub(crate) fn open(
    paths: &[String],
    reader: Option<Reader>,
    options: &[Setting],
    context: ReadContext,
    following: Following,
    input: impl FnOnce(&str) -> Result<Input>,
) -> Result<Arc<dyn FileSource>> {
    if let Some(format) = super::registry::of_folder(context.storage, paths, reader) {
        let hint = "make a materialised view of it, and follow that".to_owned();
        return Err(Error::unsupported(format!("following {}", format.title)).with_hint(hint));
    }
    let reading = Arc::new(Reading::new(paths, reader, options, context, &following)?);
    let saved = following.saved.iter().find(|saved| reading.is_that_of(saved));
    let pipe = pipe_among(paths, saved.is_some(), &reading)?;
    let pipe = pipe.map(|path| input(path)?.into_pipe()).transpose()?;
    let columns = match saved {
        Some(saved) => {
            let columns = Columns::restored(saved, &reading)?;
            reading.restore_formats(saved, &columns.fields)?;
            columns
        }
        None => survey::wait(&reading, pipe.as_deref(), false, context.run)?,
    };
    let followed = Followed::new(reading, columns, pipe, saved.cloned());
    Ok(Arc::new(FollowSource::of(Arc::new(followed.into()))))
}

/// The path of a pipe, if that is what is followed. A file that a checkpoint knows may be gone.
fn pipe_among<'a>(
    paths: &'a [String],
    is_resumed: bool,
    reading: &Reading,
) -> Result<Option<&'a String>> {
    let storage = &reading.storage;
    for path in paths.iter().filter(|path| !is_several(storage, path)) {
        let is_a_pipe = match storage.stat(path) {
            Ok(found) => found.kind != FileKind::File,
            Err(_) if is_resumed || path == STDIN => path == STDIN,
            Err(cause) => return Err(storage.unreadable(path, &cause)),
        };
        let refused = match paths {
            _ if !is_a_pipe => continue,
            _ if reading.is_checkpointed => "a checkpoint of a pipe",
            [_] => return Ok(Some(path)),
            _ => "following a pipe among other files",
        };
        let hint = "a pipe cannot be read again: write it to a file, and follow that";
        return Err(Error::unsupported(refused).with_hint(hint.to_owned()));
    }
    Ok(None)
}
