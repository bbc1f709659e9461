//! `follow`: a table of what is in some files or a pipe, and then of what is added.
//!
//! `detect` fixes the format from a `sample` of what is there when the query is planned. The `feed`
//! of the `source` then polls the `files`, each with a `tail` that copes with rotation and
//! truncation, and a `decoder` that takes only whole records.

mod decoder;
mod detect;
mod feed;
mod files;
mod packing;
mod reading;
mod sample;
mod source;
mod tail;
mod text;
mod whole;

use std::sync::Arc;

use self::detect::{Detected, WHOLE};
use self::reading::Reading;
use self::sample::Sampled;
use self::source::FollowSource;
use super::growing::fact;
use super::set::filename_option;
use super::{FileSource, ReadContext};
use crate::data::interchange::import_fields;
use crate::data::{Field, Type};
use crate::io::Reader;
use crate::plan::{STDIN, SavedFeed, Setting};
use crate::storage::decoding::take_option;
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
    let (filename, options) = filename_option(options)?;
    let (encoding, options) = take_option(&options)?;
    let context = ReadContext { encoding: encoding.or(context.encoding), ..context };
    text::check_followable(context.encoding)?;
    let Following { once, is_checkpointed, number, saved } = following;
    let is_own = |saved: &&SavedFeed| {
        saved.facts["number"] == number && saved.facts["paths"] == serde_json::json!(paths)
    };
    let saved = saved.iter().find(is_own);
    let mut pipe = None;
    for path in paths.iter().filter(|path| !is_several(context.storage, path)) {
        let is_a_pipe = match context.storage.stat(path) {
            Ok(found) => found.kind != FileKind::File,
            Err(_) if saved.is_some() || path == STDIN => path == STDIN,
            Err(cause) => return Err(context.storage.unreadable(path, &cause)),
        };
        if is_a_pipe && (is_checkpointed || paths.len() > 1) {
            let what = if is_checkpointed {
                "a checkpoint of a pipe"
            } else {
                "following a pipe among other files"
            };
            return Err(Error::unsupported(what).with_hint(
                "a pipe cannot be read again: write it to a file, and follow that".to_owned(),
            ));
        }
        pipe = pipe.or(is_a_pipe.then_some(path));
    }
    let pipe = pipe.map(|path| input(path)?.into_pipe()).transpose()?;
    let Detected { kind, format, change_log } = match saved {
        Some(SavedFeed { facts, tables }) => {
            let fields =
                tables.first().map(|columns| import_fields(&columns.schema())).transpose()?;
            Detected::restore(
                &fact::<String>(facts, "kind")?,
                &facts["format"],
                fields.unwrap_or_default(),
                &options,
                context,
            )?
        }
        None => {
            let input = Sampled {
                paths,
                pipe: pipe.as_deref(),
                reader,
                options: &options,
                once,
                is_checkpointed,
            };
            input.wait(false, context)?
        }
    };
    if filename.is_some() && change_log.is_some() {
        return Err(Error::unsupported("`filename` for a change log"));
    }
    let fields = format
        .fields()
        .iter()
        .cloned()
        .chain(filename.map(|name| Field::new(name, Type::Varchar)))
        .collect();
    let reading = Reading {
        paths: paths.into(),
        reader,
        options: options.into(),
        format,
        is_whole: kind == WHOLE,
        columns: Vec::new(),
        once,
        is_checkpointed,
        environment: context.environment,
        encoding: context.encoding,
        storage: context.storage.clone(),
        temp_dir: context.temp_dir.to_owned(),
        restarts: Arc::default(),
        losses: Arc::default(),
    };
    let saved = saved.cloned().map(Arc::new);
    Ok(Arc::new(FollowSource { reading, kind, change_log, fields, pipe, number, saved }))
}
