//! One JSON value, and the values directly inside it.

use std::borrow::Cow;

use super::scanner::tokens;
use super::text::{check, unescape, write_compact};
use crate::Result;
use crate::data::room;
use crate::pipeline::cancel;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

/// Well-formed text, with no white space around it.
#[derive(Clone, Copy)]
pub(crate) struct Node<'a>(&'a str);

impl<'a> Node<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        cancel::spend(text.len());
        check(text).map(|()| Self(text.trim_ascii()))
    }

    /// `text` has been checked already, and has no white space around it.
    pub fn well_formed(text: &'a str) -> Self {
        Self(text)
    }

    pub fn kind(self) -> Kind {
        match self.0.bytes().next() {
            Some(b'n') => Kind::Null,
            Some(b't' | b'f') => Kind::Boolean,
            Some(b'"') => Kind::String,
            Some(b'[') => Kind::Array,
            Some(b'{') => Kind::Object,
            _ => Kind::Number,
        }
    }

    pub fn written(self) -> &'a str {
        self.0
    }

    pub fn compact(self) -> String {
        let mut json = String::with_capacity(self.0.len());
        write_compact(self.0, &mut json);
        json
    }

    /// The content of a string, nothing for `null`, and the JSON of anything else.
    pub fn text(self) -> Option<Cow<'a, str>> {
        Some(match self.kind() {
            Kind::Null => return None,
            Kind::String if self.0.contains('\\') => unescape(self.0).into(),
            Kind::String => self.0[1..self.0.len() - 1].into(),
            Kind::Array | Kind::Object => self.compact().into(),
            Kind::Boolean | Kind::Number => self.0.into(),
        })
    }

    /// The elements of an array. Any other value has none.
    pub fn elements(self) -> impl Iterator<Item = Self> {
        self.items(Kind::Array)
    }

    /// The keys and values of an object. Any other value has none.
    pub fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        let mut items = self.items(Kind::Object);
        std::iter::from_fn(move || Some((items.next()?.text()?, items.next()?)))
    }

    pub fn member(self, key: &str) -> Option<Self> {
        self.members().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// The elements of an array, or the values of an object.
    pub fn children(self) -> impl Iterator<Item = Self> {
        self.elements().chain(self.members().map(|(_, value)| value))
    }

    /// Adds this value and all those within it to `found`, parents first.
    pub fn descend(self, found: &mut Vec<Self>) {
        found.push(self);
        self.children().for_each(|child| child.descend(found));
    }

    /// Fails if the running function has no room for so many bytes for each value in it.
    pub fn check_room(self, bytes_each: usize) -> Result<()> {
        // Each takes a byte and a comma at least, so a short text need not be counted.
        room::check(self.0.len() / 2 * bytes_each)
            .or_else(|_| room::check(self.size() * bytes_each))
    }

    /// How many values and keys this value is made of, itself included.
    pub fn size(self) -> usize {
        count_items(self.0)
    }

    /// How many values and keys begin before `part`, which is within this value.
    pub fn items_before(self, part: Self) -> usize {
        count_items(&self.0[..offset_in(self.0, part.0)])
    }

    /// What stands between the commas and colons of this value, if it is of this `kind`.
    fn items(self, kind: Kind) -> impl Iterator<Item = Self> {
        let inside = if self.kind() == kind { &self.0[1..self.0.len() - 1] } else { "" };
        // Many functions go through a value once for each part of another.
        cancel::spend(inside.len());
        let mut tokens = tokens(inside).filter(|token| !matches!(*token, "," | ":"));
        std::iter::from_fn(move || {
            let first = tokens.next()?;
            let mut last = first;
            let mut depth = depth_change(first);
            while depth != 0 {
                last = tokens.next()?;
                depth += depth_change(last);
            }
            let start = offset_in(inside, first);
            let end = offset_in(inside, last) + last.len();
            Some(Self(&inside[start..end]))
        })
    }
}

fn depth_change(token: &str) -> i32 {
    match token {
        "[" | "{" => 1,
        "]" | "}" => -1,
        _ => 0,
    }
}

/// Where `part`, which is a slice of `whole`, starts in it.
fn offset_in(whole: &str, part: &str) -> usize {
    part.as_ptr().addr() - whole.as_ptr().addr()
}

fn count_items(text: &str) -> usize {
    tokens(text).filter(|token| !matches!(*token, "," | ":" | "]" | "}")).count()
}
