//! The layout of a followed file, which may have only its first lines yet.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::Result;
use crate::io::csv::dialect::{Dialect, Separator};
use crate::io::csv::options::Options;
use crate::io::csv::rows::{Leniency, Record, Shape};
use crate::io::csv::scan::{PADDING, Text};
use crate::io::csv::sniff::{Layout, sniff};
use crate::io::format::format_extension;
use crate::io::growing::{SavedFormat, Stretch, fact};

/// So much of a file tells its quotes and its marks for NULL as well as more would.
const TELLING_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub(super) struct FileLayout {
    pub shape: Arc<Shape>,
    pub names: Option<Vec<String>>,
    /// All that comes before the first row.
    pub preamble: Vec<u8>,
    pub notes: Vec<String>,
}

pub(super) fn text_of(bytes: &[u8], is_last: bool) -> Text {
    let mut padded = Vec::with_capacity(bytes.len() + 1 + PADDING);
    padded.extend_from_slice(bytes);
    Text::new(padded, 0, bytes.len(), is_last)
}

impl FileLayout {
    /// That of the file that starts with `head`, given that of the `first` file. `None` if it takes
    /// more lines to tell.
    pub fn of(head: &Stretch, first: Option<&Self>, options: &Options) -> Result<Option<Self>> {
        let Some(first) = first else { return Self::sniffed(head, options) };
        if head.bytes.starts_with(&first.preamble) {
            let is_telling = head.is_last || head.bytes.len() >= TELLING_BYTES;
            let own = is_telling.then(|| Self::sniffed(head, options).ok().flatten()).flatten();
            let agrees = |own: &Self| {
                own.names == first.names
                    && own.shape.dialect.separator == first.shape.dialect.separator
            };
            return Ok(Some(own.filter(agrees).unwrap_or_else(|| first.clone())));
        }
        if first.preamble.starts_with(head.bytes) && !head.is_last {
            return Ok(None);
        }
        match Self::sniffed(head, options) {
            Ok(Some(own)) if own.names.is_some() && own.shape.width > 1 => Ok(Some(own)),
            _ => first.of_a_continuation(head, options),
        }
    }

    /// Whoever writes on after a truncation does not write the header again.
    fn of_a_continuation(&self, head: &Stretch, options: &Options) -> Result<Option<Self>> {
        let separator = options.separator.clone().unwrap_or(self.shape.dialect.separator.clone());
        let options = Options { separator: Some(separator), ..options.clone() };
        let continued = |own: Self| match own.names {
            None if own.shape.width == self.shape.width => {
                Self { preamble: own.preamble, ..self.clone() }
            }
            _ => own,
        };
        Ok(Self::sniffed(head, &options)?.map(continued))
    }

    /// By the whole lines of `head` alone.
    fn sniffed(head: &Stretch, options: &Options) -> Result<Option<Self>> {
        let lines = head.whole_lines();
        if lines.trim_ascii().is_empty() {
            return Ok(None);
        }
        let extension = format_extension(head.path);
        let text = text_of(lines, head.is_last);
        let layout = sniff(&text, options, &extension)
            .map_err(|fault| fault.in_text(head.path, &text, 0))?;
        // Too few lines may yet be a header alone.
        let as_a_whole = || sniff(&text_of(lines, true), options, &extension).ok().flatten();
        let Some(Layout { shape, names, notes, data_start, .. }) = layout.or_else(as_a_whole)
        else {
            return Ok(None);
        };
        Ok(Some(Self {
            shape,
            names,
            notes,
            preamble: lines[..data_start.min(lines.len())].into(),
        }))
    }

    pub fn facts(&self) -> Value {
        let Shape { dialect, leniency, .. } = &*self.shape;
        json!({
            "separator": dialect.separator,
            "quote": dialect.quote,
            "escape": dialect.escape,
            "trims_spaces": dialect.trims_spaces,
            "has_backslash_escapes": dialect.has_backslash_escapes,
            "is_backslash_n_null": dialect.is_backslash_n_null,
            "is_quoted_empty_null": dialect.is_quoted_empty_null,
            "width": self.shape.width,
            "named_width": self.shape.named_width,
            "spare_fields": self.shape.spare_fields,
            "kinds": self.shape.kinds,
            "header_rows": self.shape.header.len(),
            "is_verbatim": self.shape.is_verbatim,
            "skips_empty_rows": leniency.skips_empty_rows,
            "preamble": String::from_utf8_lossy(&self.preamble),
            "header": self.names,
        })
    }

    /// An option that is given now overrules what was saved. Format 1 lacks some facts, and names
    /// the delimiter by its byte.
    pub fn restored(saved: SavedFormat, options: &Options) -> Result<Self> {
        let SavedFormat { facts, fields } = saved;
        let is_set = |name: &str| fact::<Option<bool>>(facts, name).map(|fact| fact == Some(true));
        let separator = match fact(facts, "delimiter")? {
            None => fact(facts, "separator")?,
            Some(0) => Separator::None,
            Some(byte) => Separator::Byte(byte),
        };
        let given = options.dialect(options.separator.clone().unwrap_or(separator));
        let is_quoting_given = options.quote.is_some() || options.has_backslash_escapes.is_some();
        let escape = if is_quoting_given { given.escape } else { fact(facts, "escape")? };
        let dialect = Dialect {
            quote: options.quote.unwrap_or(fact(facts, "quote")?),
            escape: options.escape.unwrap_or(escape),
            trims_spaces: options.trims_spaces.unwrap_or(fact(facts, "trims_spaces")?),
            has_backslash_escapes: (options.has_backslash_escapes)
                .unwrap_or(is_set("has_backslash_escapes")?),
            is_backslash_n_null: is_set("is_backslash_n_null")?,
            is_quoted_empty_null: (options.allows_quoted_nulls)
                .unwrap_or(is_set("is_quoted_empty_null")?),
            ..given
        };
        let leniency = match options.settles_empty_rows {
            true => options.leniency,
            false => {
                Leniency { skips_empty_rows: fact(facts, "skips_empty_rows")?, ..options.leniency }
            }
        };
        let preamble = fact::<String>(facts, "preamble")?.into_bytes();
        let top: Vec<Record> = Record::all(&text_of(&preamble, true), &dialect).collect();
        let header_rows = fact::<Option<usize>>(facts, "header_rows")?.unwrap_or(0);
        let (title, header) = top.split_at(top.len().saturating_sub(header_rows));
        let width = fact::<Option<usize>>(facts, "width")?.unwrap_or(fields.len());
        let bare = Shape::new(dialect, leniency, width, &[]);
        let shape = Shape {
            spare_fields: fact(facts, "spare_fields")?,
            named_width: fact::<Option<_>>(facts, "named_width")?.unwrap_or(width),
            kinds: fact::<Option<_>>(facts, "kinds")?.unwrap_or(bare.kinds.clone()),
            is_verbatim: is_set("is_verbatim")?,
            ..bare.below(title, header)
        };
        Ok(Self { shape: shape.into(), names: fact(facts, "header")?, preamble, notes: Vec::new() })
    }
}
