//! The options that a COPY was given, for its format to take those that it knows.

use std::path::Path;

use crate::data::{Field, same_name};
use crate::plan::Setting;
use crate::storage::without_query;
use crate::{Error, Result};

/// What a format is asked to write.
#[derive(Clone, Copy)]
pub(in crate::io) struct Layout<'a> {
    /// One of the format's own, such as `jsonl`.
    pub name: &'static str,
    pub path: &'a str,
    pub fields: &'a [Field],
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Compression {
    Gzip,
    Zstd,
}

/// Each is both a value of COMPRESSION and an extension. The first of a kind is its usual extension.
pub(super) const COMPRESSIONS: &[(&str, Compression)] = &[
    ("gz", Compression::Gzip),
    ("gzip", Compression::Gzip),
    ("zst", Compression::Zstd),
    ("zstd", Compression::Zstd),
];

impl Layout<'_> {
    /// The compression that the path's extension asks for.
    pub(super) fn outer_compression(&self) -> Option<Compression> {
        let extension = last_extension(self.path);
        COMPRESSIONS.iter().find(|(name, _)| *name == extension).map(|(_, kind)| *kind)
    }

    /// For a format that compresses its own parts.
    pub fn refuse_outer_compression(&self) -> Result<()> {
        if self.outer_compression().is_none() {
            return Ok(());
        }
        let name = self.name;
        Err(Error::unsupported(format!("{name} inside a .{} file", last_extension(self.path)))
            .with_hint(format!("{name} compresses its own parts: use `COMPRESSION zstd`")))
    }
}

/// The options that nothing has used yet, under their usual names.
pub(in crate::io) struct Given<'a>(Vec<(&'static str, &'a Setting)>);

impl<'a> Given<'a> {
    /// `known` has every option, by its usual name and then its others.
    pub(super) fn new(options: &'a [Setting], known: &[&[&'static str]]) -> Result<Self> {
        let mut given = Self(Vec::new());
        for option in options {
            let Some(names) = known.iter().find(|names| names.contains(&&*option.name)) else {
                let known: Vec<_> = known.iter().map(|names| names[0]).collect();
                return Err(option.unknown("COPY", &known));
            };
            if let Some(earlier) = given.take(names[0]) {
                let message = format!("`{}` and `{}` are one option", earlier.name, option.name);
                return Err(Error::name(message).at(option.span));
            }
            given.0.push((names[0], option));
        }
        Ok(given)
    }

    fn take(&mut self, name: &str) -> Option<&'a Setting> {
        self.0.iter().position(|(own, _)| *own == name).map(|at| self.0.remove(at).1)
    }

    pub fn read<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(&'a Setting) -> Result<T>,
    ) -> Result<Option<T>> {
        self.take(name)
            .map(|option| read(option).map_err(|error| error.at(option.span)))
            .transpose()
    }

    pub fn flag(&mut self, name: &str, default: bool) -> Result<bool> {
        Ok(self.read(name, Setting::boolean)?.unwrap_or(default))
    }

    pub(super) fn unused(&self) -> Option<&'a Setting> {
        self.0.first().map(|(_, option)| *option)
    }
}

/// In lower case, and empty if there is none.
pub(super) fn last_extension(path: &str) -> String {
    Path::new(without_query(path))
        .extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_ascii_lowercase()
}

/// Where among `fields` the columns are that `option` names.
pub(in crate::io) fn positions(option: &Setting, fields: &[Field]) -> Result<Vec<usize>> {
    let mut positions = Vec::new();
    for name in option.texts()? {
        let Some(position) = fields.iter().position(|field| same_name(&field.name, &name)) else {
            return Err(Error::name(format!("`{}` names no column: `{name}`", option.name))
                .suggesting(&name, fields.iter().map(|field| &*field.name)));
        };
        if positions.contains(&position) {
            return Err(Error::name(format!("`{}` names `{name}` twice", option.name)));
        }
        positions.push(position);
    }
    if positions.is_empty() { Err(option.must_be("one or more columns")) } else { Ok(positions) }
}

/// The last extension that is not that of a compression which COPY writes.
pub(in crate::io) fn inner_extension(path: &str) -> String {
    let last = last_extension(path);
    match COMPRESSIONS.iter().any(|(name, _)| *name == last) {
        true => {
            last_extension(&Path::new(without_query(path)).with_extension("").to_string_lossy())
        }
        false => last,
    }
}
