//! Cuts well-formed objects down to a few of their members, so that the parser has less to read.
//!
//! A member is found by a search for its key. That is sure only in an object with no other inside
//! it, so any other object is left whole.

use memchr::memmem::Finder;

use super::layout::outer_marks;

/// A search for a member costs about as much as the parsing of so many.
const SEARCH_COST: usize = 3;

pub(super) struct Projection {
    /// For each key in its quotes.
    finders: Vec<Finder<'static>>,
}

impl Projection {
    /// To these `keys`, out of about `all`. `None` where that gains nothing, or is not sure.
    pub fn new(keys: &[&str], all: usize) -> Option<Self> {
        // No letter comes after the end of a string, so the quote before one starts a string.
        let is_plain = |key: &&str| {
            key.starts_with(|first: char| first.is_alphabetic() || first == '_')
                && !key.contains(['"', '\\'])
        };
        if keys.len() * SEARCH_COST > all || !keys.iter().all(is_plain) {
            return None;
        }
        let finder = |key: &&str| Finder::new(&format!("\"{key}\"")).into_owned();
        Some(Self { finders: keys.iter().map(finder).collect() })
    }

    /// Appends `object`, or as much of it as has the keys.
    pub fn write(&self, object: &str, out: &mut String) {
        let start = out.len();
        if self.write_members(object, out).is_none() {
            out.truncate(start);
            out.push_str(object);
        }
    }

    /// `None` if a key is not found, since it may be spelled with escapes.
    fn write_members(&self, object: &str, out: &mut String) -> Option<()> {
        let bytes = object.as_bytes();
        if memchr::memchr(b'{', bytes.get(1..)?).is_some() {
            return None;
        }
        out.push('{');
        for (index, finder) in self.finders.iter().enumerate() {
            let start = finder.find(bytes)?;
            let rest = &bytes[start + finder.needle().len()..];
            // The same text may be a value, or the end of a longer key.
            if bytes[..start].ends_with(b"\\") || !rest.trim_ascii_start().starts_with(b":") {
                return None;
            }
            let end = bytes.len() - rest.len() + outer_marks(rest).next()?.offset;
            if index > 0 {
                out.push(',');
            }
            out.push_str(&object[start..end]);
        }
        out.push('}');
        Some(())
    }
}
