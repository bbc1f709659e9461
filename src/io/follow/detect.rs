//! Works out the format of a followed input from what it has so far, or from a checkpoint.

use std::any::Any;
use std::sync::Arc;

use serde_json::Value;

use super::packing::Packing;
use super::text::Decoded;
use super::whole::WholeFiles;
use crate::data::Field;
use crate::io::debezium::ChangeLog;
use crate::io::growing::{Growing, GrowingFormat, Stretch};
use crate::io::open::format_by_name;
use crate::io::{ReadContext, Reader, read, registry};
use crate::plan::Setting;
use crate::storage::Input;
use crate::storage::decoding::Decoding;
use crate::{Error, Result};

/// What a checkpoint has in the place of a format's name, for files that are read whole.
pub(super) const WHOLE: &str = "whole";

pub(super) struct Detected {
    pub kind: &'static str,
    pub format: Growing,
    /// The same format, if it is one.
    pub change_log: Option<Arc<ChangeLog>>,
}

impl Detected {
    fn of(kind: &'static str, format: Growing) -> Self {
        let change_log = (format.clone() as Arc<dyn Any + Send + Sync>).downcast().ok();
        Self { kind, format, change_log }
    }

    /// `None` if the `sample` of a file, or of a pipe, is too short to tell.
    pub fn from_sample(
        sample: &Stretch,
        is_a_pipe: bool,
        reader: Option<Reader>,
        options: &[Setting],
        context: ReadContext,
    ) -> Result<Option<Self>> {
        let head = sample.bytes;
        let text = head[Decoding::of(head, None).mark_bytes..].trim_ascii_start();
        let recognises =
            |format: &Reader| format.follow.as_ref().is_some_and(|it| (it.recognises)(text));
        let named = reader.or(format_by_name(sample.path));
        let format = named.or(registry::all().find(recognises)).unwrap_or(registry::DEFAULT);
        let is_plain = Packing::of(head) == Packing::Plain || !format.is_read_by_file();
        let follow = format.follow.as_ref().filter(|it| is_plain && (it.can_grow)(text, options));
        if text.is_empty() && (named.is_none() || follow.is_none()) {
            return Ok(None);
        }
        if let Some(follow) = follow {
            let decoding = if format.is_text() {
                Decoding::of(head, context.encoding)
            } else {
                Decoding::none()
            };
            let decoded = Decoded::new(sample, decoding)?;
            let detected = (follow.detect)(&decoded.stretch(), options, context.environment)?;
            return Ok(detected.map(|growing| Self::of(format.name, growing)));
        }
        if is_a_pipe {
            return Arc::new(WholeFiles(Vec::new())).begin(sample).map(|_| None);
        }
        let source = read(Input::open(context.storage, sample.path)?, reader, options, context)?;
        let fields = source.with_true_types(context.run)?.fields().to_vec();
        Ok(Some(Self::of(WHOLE, Arc::new(WholeFiles(fields)))))
    }

    pub fn restore(
        kind: &str,
        facts: &Value,
        fields: Vec<Field>,
        options: &[Setting],
        context: ReadContext,
    ) -> Result<Self> {
        if kind == WHOLE {
            return Ok(Self::of(WHOLE, Arc::new(WholeFiles(fields))));
        }
        let unknown =
            || Error::file("the checkpoint", format!("it has the unknown format `{kind}`"));
        let format = registry::named(kind).ok_or_else(unknown)?;
        let restore = format.follow.as_ref().ok_or_else(unknown)?.restore;
        Ok(Self::of(format.name, restore(facts, fields, options, context.environment)?))
    }
}
