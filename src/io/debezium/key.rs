//! The key of a row: the values of its key columns, each in one spelling.

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::LazyLock;

use foldhash::HashMap;
use foldhash::fast::RandomState;

use super::decimal::Decimal;
use crate::data::{NANOS_PER_MICRO, Type};
use crate::functions::json::{Kind, Node};
use crate::io::field::{InNanos, Instant, Parse};

#[derive(Clone, PartialEq)]
pub(super) enum Key {
    /// The usual key, which needs no allocation.
    Integer(i64),
    Text(Text),
}

/// JSON values with commas between them.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Text {
    /// It is kept so that a table can grow without reading every text again.
    hash: u64,
    values: Box<str>,
}

impl Text {
    fn new(values: &str) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
        Self { hash: HASHER.hash_one(values), values: values.into() }
    }
}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

impl Key {
    /// From the text that [`push_part`] has built, or that a key is displayed as.
    pub fn new(text: &str) -> Self {
        text.parse().map_or_else(|_| Self::Text(Text::new(text)), Self::Integer)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(integer) => integer.fmt(f),
            Self::Text(text) => text.values.fmt(f),
        }
    }
}

/// The slot of each key. Integers have a table of their own, which is half the size.
#[derive(Default)]
pub(super) struct Slots {
    integers: HashMap<i64, usize>,
    texts: HashMap<Text, usize>,
    text_bytes: usize,
}

impl Slots {
    #[inline(always)]
    pub fn get_or_insert(&mut self, key: &Key, new_slot: impl FnOnce() -> usize) -> usize {
        match key {
            Key::Integer(integer) => *self.integers.entry(*integer).or_insert_with(new_slot),
            Key::Text(text) => self.texts.get(text).copied().unwrap_or_else(|| {
                self.text_bytes += text.values.len();
                *self.texts.entry(text.clone()).or_insert_with(new_slot)
            }),
        }
    }

    /// The keys in the order of their slots, which are numbered from 0 with no gaps.
    pub fn keys(&self) -> Vec<Key> {
        let mut keys = vec![Key::Integer(0); self.integers.len() + self.texts.len()];
        self.integers.iter().for_each(|(integer, slot)| keys[*slot] = Key::Integer(*integer));
        self.texts.iter().for_each(|(text, slot)| keys[*slot] = Key::Text(text.clone()));
        keys
    }

    pub fn bytes(&self) -> usize {
        self.integers.capacity() * size_of::<(i64, usize)>()
            + self.texts.capacity() * size_of::<(Text, usize)>()
            + self.text_bytes
    }
}

/// Adds the `value` of a column to the text of a key. `ty` is the column's type, if that is known.
///
/// JSON can write a text with other escapes, and a number with more zeros or an exponent. A number
/// may be in a string as well, and an instant may have any offset.
pub(super) fn push_part(value: Node, ty: Option<&Type>, key: &mut String) {
    if !key.is_empty() {
        key.push(',');
    }
    let written = value.written();
    let ty = ty.map(Type::nearest);
    let is_a_number = value.kind() == Kind::Number || ty.as_ref().is_some_and(Type::is_numeric);
    if written.bytes().all(|byte| byte.is_ascii_digit()) {
        key.push_str(written);
    } else if is_a_number && let Some(number) = Decimal::parse(written.trim_matches('"')) {
        number.trimmed().write(key);
    } else if ty == Some(Type::TimestampTz)
        && let Some(nanos) = nanos_of(written.trim_matches('"'))
    {
        key.push_str(itoa::Buffer::new().format(nanos));
    } else if value.kind() != Kind::String {
        key.push_str(&value.compact());
    } else if memchr::memchr(b'\\', written.as_bytes()).is_some() {
        key.push_str(&serde_json::Value::from(value.text()).to_string());
    } else {
        key.push_str(written);
    }
}

fn nanos_of(instant: &str) -> Option<i128> {
    let from_micros = |micros| i128::from(micros) * i128::from(NANOS_PER_MICRO);
    InNanos::<Instant>::fully(instant).or_else(|| Instant::fully(instant).map(from_micros))
}
