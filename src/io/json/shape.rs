//! What the records have shown: at each place in them, the kinds of value and the keys.
//!
//! The order of the records matters only to the order of the keys, which is that of their first
//! appearance. So shapes can be gathered in parallel, and the last row counts as the first does.

use serde::{Deserialize, Serialize};

use super::chunk::Value;
use super::inference::Inference;
use super::keys::{Keys, Matcher};
use super::tape::Kind;
use crate::data::{Foreign, MAX_COLUMNS, MAX_PRECISION, MICROS_PER_DAY, NANOS_PER_MICRO, Type};
use crate::error::quoted;
use crate::io::NestedField;
use crate::io::csv::is_date_out_of_order;
use crate::io::field::{self, InNanos, is_exact_as_double};

/// Inside a record, objects with more keys than this between them use their keys as data.
const MAX_STRUCT_FIELDS: usize = 1_000;

/// Once words outnumber the figures by so many, no string is tried as a date.
const FEW_WORDS: u64 = 16;

/// With more words than this for each number, a column is not meant as numbers.
const WORDS_PER_NUMBER: u64 = 4;

/// The `map_inference_threshold` option.
#[derive(Clone, Copy, Default)]
pub(super) enum MapThreshold {
    /// No object is a map, and one with too many keys for a struct is JSON.
    #[default]
    Unset,
    /// Objects are structs however many keys they have.
    Never,
    /// Objects with at least so many keys are maps, if one type holds all their values.
    Keys(usize),
}

impl MapThreshold {
    pub fn most_struct_fields(self) -> usize {
        match self {
            Self::Unset => MAX_STRUCT_FIELDS,
            Self::Never => MAX_COLUMNS,
            Self::Keys(keys) => keys.clamp(MAX_STRUCT_FIELDS, MAX_COLUMNS),
        }
    }
}

const BOOLEAN: u32 = 1;
const INTEGER: u32 = 1 << 1;
/// An integer that a double would round.
const LONG_INTEGER: u32 = 1 << 2;
/// An integer past 64 bits.
const HUGE_INTEGER: u32 = 1 << 3;
const FRACTION: u32 = 1 << 4;
const DATE: u32 = 1 << 5;
const TIMESTAMP: u32 = 1 << 6;
const INSTANT: u32 = 1 << 7;
const STRING: u32 = 1 << 8;
const ARRAY: u32 = 1 << 9;
const OBJECT: u32 = 1 << 10;
/// A number that no type holds.
const OVERSIZED: u32 = 1 << 11;
/// With seven to nine digits of a second.
const NANO_TIMESTAMP: u32 = 1 << 12;
const NANO_INSTANT: u32 = 1 << 13;
/// Beside a date or a timestamp, that no count of nanoseconds reaches it.
const FAR: u32 = 1 << 14;
/// Objects with too many keys between them to keep track of.
const MANY_KEYS: u32 = 1 << 15;
/// A date such as `03/04/2024`, whose order as text is not that in time.
const SPELLED_DATE: u32 = 1 << 16;
const EMPTY_STRING: u32 = 1 << 17;
/// A string such as `"42"`, under `convert_strings_to_integers`.
const INTEGER_STRING: u32 = 1 << 18;
const NUMBERS: u32 = INTEGER | LONG_INTEGER | HUGE_INTEGER | FRACTION | OVERSIZED;
const MOMENTS: u32 = DATE | TIMESTAMP | INSTANT | NANO_TIMESTAMP | NANO_INSTANT | FAR;

/// Each flat type, narrowest first, with the kinds that it holds.
const TYPES: [(Type, u32); 10] = [
    (Type::Boolean, BOOLEAN),
    (Type::BigInt, INTEGER | LONG_INTEGER | INTEGER_STRING),
    (Type::HugeInt, INTEGER | LONG_INTEGER | HUGE_INTEGER),
    (Type::Double, INTEGER | FRACTION),
    (Type::Date, DATE | FAR),
    (Type::Timestamp, DATE | TIMESTAMP | FAR),
    (Type::TimestampTz, INSTANT | FAR),
    (Type::Foreign(Foreign::TimestampNs), DATE | TIMESTAMP | NANO_TIMESTAMP),
    (Type::Foreign(Foreign::TimestampTzNs), INSTANT | NANO_INSTANT),
    (Type::Varchar, MOMENTS | SPELLED_DATE | EMPTY_STRING | INTEGER_STRING | STRING),
];

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Shape {
    kinds: u32,
    /// How many values it has seen, `null` included, and how many were objects.
    count: u64,
    objects: u64,
    /// How many of those were strings, other than dates and empty ones, and one such string.
    words: u64,
    word: String,
    /// How many were numbers or dates, and one date that is not in ISO 8601.
    figures: u64,
    spelled_date: String,
    element: Option<Box<Shape>>,
    keys: Keys,
    /// For each slot of `keys`.
    members: Vec<Member>,
    matcher: Matcher,
    /// Of the values under all keys, once there are too many keys and if maps are allowed.
    values: Option<Box<Shape>>,
}

/// Orders the keys of several files: the number of the file, and the place in it.
type Position = (usize, (usize, u32));

#[derive(Clone, Serialize, Deserialize)]
struct Member {
    first_position: Position,
    shape: Shape,
}

/// What a shape comes to.
pub(super) enum Outline<'a> {
    /// No value but `null`.
    Nothing,
    /// JSON, if nothing narrower holds all the values.
    Flat(Type),
    Array(Option<&'a Shape>),
    /// In the order of their first appearance.
    Object(Vec<(&'a str, &'a Shape)>),
    TooManyKeys,
}

fn far(micros: i64) -> u32 {
    if micros.checked_mul(NANOS_PER_MICRO).is_none() { FAR } else { 0 }
}

/// As [`kind_of_string`], where options say how strings are read.
fn kind_of_converted_string(value: Value, inference: &Inference) -> u32 {
    let text = value.text();
    if let Some(day) = inference.formatted_date(&text) {
        return DATE | far(day.saturating_mul(MICROS_PER_DAY));
    }
    if let Some(micros) = inference.formatted_timestamp(&text) {
        let has_zone = inference.formatted_timestamp_type() == Some(Type::TimestampTz);
        return far(micros) | if has_zone { INSTANT } else { TIMESTAMP };
    }
    if inference.integer_in(&text).is_some() {
        return INTEGER_STRING;
    }
    let kind = kind_of_string(value);
    let has_another_format = match kind & !FAR {
        DATE => inference.date_format.is_some(),
        other => other & MOMENTS != 0 && inference.timestamp_format.is_some(),
    };
    if has_another_format { STRING } else { kind }
}

fn kind_of_string(value: Value) -> u32 {
    if let Some(day) = value.parsed::<field::Date>() {
        DATE | far(day * MICROS_PER_DAY)
    } else if let Some(micros) = value.parsed::<field::Timestamp>() {
        TIMESTAMP | far(micros)
    } else if let Some(micros) = value.parsed::<field::Instant>() {
        INSTANT | far(micros)
    } else if value.parsed::<InNanos<field::Timestamp>>().is_some() {
        NANO_TIMESTAMP
    } else if value.parsed::<InNanos<field::Instant>>().is_some() {
        NANO_INSTANT
    } else if is_date_out_of_order(&value.text()) {
        SPELLED_DATE
    } else if value.text().is_empty() {
        EMPTY_STRING
    } else {
        STRING
    }
}

/// The value of an integer that a HUGEINT holds.
pub(super) fn huge_integer(value: Value) -> Option<i128> {
    let written = value.written();
    (written.trim_start_matches('-').len() <= MAX_PRECISION.into()).then(|| written.parse().ok())?
}

/// Why the values of a shape have no sure type.
#[derive(Clone, Copy)]
pub(super) enum Doubt<'a> {
    /// Numbers that no one type holds, or that have this string, in quotes, among them.
    MixedNumbers(Option<&'a str>),
    /// Dates like this one, which is not in ISO 8601.
    SpelledDates(&'a str),
    WordAmongDates(&'a str),
    /// Only some have an offset, or they have both nanoseconds and far years.
    MixedTimestamps,
    /// Objects with too many keys for a struct. A member gets its type only where it is named.
    ManyKeys,
}

/// Shapes that stand for the records which an earlier run has read.
impl Shape {
    pub fn of_flat(ty: &Type) -> Self {
        let (kinds, words) = match ty {
            Type::Boolean => (BOOLEAN, 0),
            Type::BigInt => (INTEGER, 0),
            Type::HugeInt => (HUGE_INTEGER, 0),
            Type::Double => (FRACTION, 0),
            Type::Date => (DATE, 0),
            Type::Timestamp => (TIMESTAMP, 0),
            Type::TimestampTz => (INSTANT, 0),
            Type::Foreign(Foreign::TimestampNs) => (NANO_TIMESTAMP, 0),
            Type::Foreign(Foreign::TimestampTzNs) => (NANO_INSTANT, 0),
            Type::Varchar => (STRING, FEW_WORDS + 1),
            _ => (ARRAY | OBJECT, 0),
        };
        Self { kinds, words, ..Self::default() }
    }

    pub fn of_arrays(element: Self) -> Self {
        Self { kinds: ARRAY, element: Some(element.into()), ..Self::default() }
    }

    pub fn of_objects<'a>(members: impl Iterator<Item = (&'a str, Self)>) -> Self {
        let member = |(key, shape)| (key, Member { first_position: Position::default(), shape });
        let (keys, members): (Vec<_>, _) = members.map(member).unzip();
        Self { kinds: OBJECT, keys: keys.into_iter().collect(), members, ..Self::default() }
    }

    pub fn of_many_keys(values: Option<Self>) -> Self {
        Self { kinds: OBJECT | MANY_KEYS, values: values.map(Box::new), ..Self::default() }
    }
}

impl Shape {
    /// The keys of its objects at any depth.
    pub fn all_keys(&self) -> Vec<NestedField> {
        let mut found = Vec::new();
        self.add_nested_keys("", &mut found);
        found
    }

    pub fn observe_record(&mut self, record: Value, inference: &Inference) {
        self.observe(record, MAX_COLUMNS, inference);
    }

    /// Observes a record that has only these `members`. One with no value shows only its key.
    ///
    /// It is for the types alone: a value that cannot change one is not counted.
    #[inline(always)]
    pub fn observe_members<'a>(
        &mut self,
        members: impl Iterator<Item = (Value<'a>, Option<Value<'a>>)>,
        inference: &Inference,
    ) {
        self.kinds |= OBJECT;
        self.count += 1;
        self.objects += 1;
        self.matcher.start_object();
        for (key, value) in members {
            let member = match self.matcher.find(&self.keys, &key.text()) {
                Some(slot) => &mut self.members[slot].shape,
                None => match self.member(&key.text(), (0, key.position()), MAX_COLUMNS, inference)
                {
                    Some(member) => member,
                    None => return self.forget_keys(inference),
                },
            };
            if let Some(value) = value.filter(|value| !member.has_seen_the_like_of(*value)) {
                member.observe(value, inference.most_struct_fields(), inference);
            }
        }
    }

    /// Whether a glance at `value` shows that it cannot change the type.
    #[inline(always)]
    fn has_seen_the_like_of(&self, value: Value) -> bool {
        let kinds = match value.kind() {
            Kind::Null => return true,
            Kind::Boolean => BOOLEAN,
            Kind::PlainString | Kind::EscapedString => STRING,
            // The first integer that a double rounds has 16 digits, and starts with a 9.
            Kind::Integer => match value.length() {
                ..16 => INTEGER,
                16 if value.bytes()[0] < b'9' => INTEGER,
                16..19 => LONG_INTEGER,
                _ => return false,
            },
            // Only an exponent, or a great many digits, can make it too large.
            Kind::Fraction if value.length() < 16 && value.bytes().iter().all(|it| *it <= b'9') => {
                FRACTION
            }
            _ => return false,
        };
        self.kinds & kinds != 0
    }

    /// Adds the records that `other` has seen, all of them in the file with the number `file`.
    pub fn merge_records(&mut self, other: &Self, file: usize, inference: &Inference) {
        self.merge(other, Some(file), MAX_COLUMNS, inference);
    }

    fn observe(&mut self, value: Value, most_keys: usize, inference: &Inference) {
        let most_inner_keys = inference.most_struct_fields();
        let kind = self.kind_of(value, inference);
        self.kinds |= kind;
        self.count += 1;
        self.objects += u64::from(kind == OBJECT);
        self.figures += u64::from(kind & (NUMBERS | MOMENTS | SPELLED_DATE) != 0);
        self.words += u64::from(kind == STRING);
        if kind == STRING && self.word.is_empty() {
            self.word = quoted(&value.text());
        } else if kind == SPELLED_DATE && self.spelled_date.is_empty() {
            self.spelled_date = value.text().into_owned();
        }
        if self.kinds == ARRAY {
            let element = self.element.get_or_insert_default();
            value.children().for_each(|child| element.observe(child, most_inner_keys, inference));
        } else if self.kinds == OBJECT {
            self.matcher.start_object();
            for (key, value) in value.members() {
                let Some(member) =
                    self.member(&key.text(), (0, key.position()), most_keys, inference)
                else {
                    self.forget_keys(inference);
                    break;
                };
                member.observe(value, most_inner_keys, inference);
            }
        }
        if let Some(values) = &mut self.values
            && value.kind() == Kind::Object
        {
            value
                .members()
                .for_each(|(_, value)| values.observe(value, most_inner_keys, inference));
        }
    }

    /// Without a `file`, the keys of `other` stay in the files that they were seen in.
    fn merge(
        &mut self,
        other: &Self,
        file: Option<usize>,
        most_keys: usize,
        inference: &Inference,
    ) {
        let most_inner_keys = inference.most_struct_fields();
        self.kinds |= other.kinds;
        self.count += other.count;
        self.objects += other.objects;
        self.words += other.words;
        self.figures += other.figures;
        for (own, others) in
            [(&mut self.word, &other.word), (&mut self.spelled_date, &other.spelled_date)]
        {
            if own.is_empty() {
                own.clone_from(others);
            }
        }
        if let Some(element) = &other.element {
            self.element.get_or_insert_default().merge(element, file, most_inner_keys, inference);
        }
        self.matcher.start_object();
        for (key, Member { first_position, shape }) in other.keys.iter().zip(&other.members) {
            let position = (file.unwrap_or(first_position.0), first_position.1);
            let Some(member) = self.member(key, position, most_keys, inference) else { break };
            member.merge(shape, file, most_inner_keys, inference);
        }
        if self.kinds & MANY_KEYS != 0 {
            self.forget_keys(inference);
        }
        if let Some(values) = &mut self.values {
            values.merge(&other.all_values(inference), file, most_inner_keys, inference);
        }
    }

    /// The shape of the values under all its keys together.
    pub fn all_values(&self, inference: &Inference) -> Self {
        let mut values = self.values.as_deref().cloned().unwrap_or_default();
        for Member { shape, .. } in &self.members {
            values.merge(shape, None, inference.most_struct_fields(), inference);
        }
        values
    }

    #[cold]
    fn forget_keys(&mut self, inference: &Inference) {
        let values = inference.allows_maps().then(|| Box::new(self.all_values(inference)));
        *self = Self { kinds: self.kinds, count: self.count, values, ..Self::default() };
    }

    /// The shape under the current object's `key`, unless that is one key too many.
    #[inline]
    fn member(
        &mut self,
        key: &str,
        position: Position,
        most_keys: usize,
        inference: &Inference,
    ) -> Option<&mut Self> {
        let respelled = inference.ignores_case_of_keys.then(|| self.keys.other_spelling(key));
        let slot = match respelled.flatten().map(str::to_owned) {
            Some(known) => self.matcher.find_or_add(&mut self.keys, &known),
            None => self.matcher.find_or_add(&mut self.keys, key),
        };
        if slot == most_keys {
            self.kinds |= MANY_KEYS;
            return None;
        }
        if slot == self.members.len() {
            self.members.push(Member { first_position: position, shape: Self::default() });
        }
        let member = &mut self.members[slot];
        member.first_position = member.first_position.min(position);
        Some(&mut member.shape)
    }

    #[inline]
    fn kind_of(&self, value: Value, inference: &Inference) -> u32 {
        match value.kind() {
            Kind::Null => 0,
            Kind::Boolean => BOOLEAN,
            Kind::Integer => match value.parsed::<field::Integer>() {
                Some(integer) if is_exact_as_double(integer) => INTEGER,
                Some(_) => LONG_INTEGER,
                None => huge_integer(value).map_or(OVERSIZED, |_| HUGE_INTEGER),
            },
            Kind::Fraction | Kind::NotFinite => {
                value.parsed::<field::Double>().map_or(OVERSIZED, |_| FRACTION)
            }
            Kind::Array => ARRAY,
            Kind::Object => OBJECT,
            Kind::PlainString | Kind::EscapedString if self.words > self.figures + FEW_WORDS => {
                STRING
            }
            Kind::PlainString | Kind::EscapedString
                if inference.has_formats() || inference.converts_strings_to_integers =>
            {
                kind_of_converted_string(value, inference)
            }
            Kind::PlainString | Kind::EscapedString => kind_of_string(value),
        }
    }

    fn of_key(&self, key: &str) -> Option<&Self> {
        let slot = self.keys.iter().position(|known| known == key)?;
        Some(&self.members[slot].shape)
    }

    /// Whether its objects have `key`, or `None` if only some do.
    pub fn has_key(&self, key: &str) -> Option<bool> {
        match self.of_key(key) {
            Some(member) => (member.count >= self.count).then_some(true),
            None => (self.kinds == OBJECT).then_some(false),
        }
    }

    /// The share of its objects that the average key is in, if they have keys.
    pub fn average_appearance(&self) -> Option<f64> {
        let appearances: u64 = self.members.iter().map(|member| member.shape.count).sum();
        let places = self.objects as f64 * self.members.len() as f64;
        (places > 0.0).then(|| appearances as f64 / places)
    }

    /// Each key of its objects, with the shape of the values under it.
    pub fn members(&self) -> impl Iterator<Item = (&str, &Self)> {
        self.keys.iter().zip(self.members.iter().map(|member| &member.shape))
    }

    /// The keys of the objects at any depth under `key`.
    pub fn nested_keys(&self, key: &str) -> Vec<NestedField> {
        let mut found = Vec::new();
        self.of_key(key).inspect(|shape| shape.add_nested_keys("", &mut found));
        found
    }

    fn add_nested_keys(&self, parent: &str, found: &mut Vec<NestedField>) {
        self.element.as_ref().inspect(|element| element.add_nested_keys(parent, found));
        for (key, shape) in self.members() {
            let is_always_there = shape.count >= self.objects;
            found.push(NestedField { parent: parent.into(), name: key.into(), is_always_there });
            shape.add_nested_keys(&format!("{parent}.{key}"), found);
        }
    }

    /// Why the values have no order, if they are meant as numbers or dates but are read as text or
    /// JSON.
    pub fn doubt(&self) -> Option<Doubt<'_>> {
        let has = |kinds: u32| self.kinds & kinds != 0;
        let is_typed = !matches!(self.outline(), Outline::Flat(Type::Varchar | Type::Json));
        let word = if self.words > 0 { self.word.as_str() } else { "''" };
        let but_for_empty_strings = self.kinds & !EMPTY_STRING;
        let is_one_kind_of_date = TYPES
            .iter()
            .any(|(ty, holds)| *ty != Type::Varchar && but_for_empty_strings & !holds == 0);
        match () {
            () if is_typed || has(ARRAY | OBJECT) => None,
            () if has(NUMBERS) && self.words <= self.figures * WORDS_PER_NUMBER => {
                Some(Doubt::MixedNumbers(has(STRING | EMPTY_STRING).then_some(word)))
            }
            () if self.figures <= self.words || has(BOOLEAN | NUMBERS) => None,
            () if has(SPELLED_DATE) => Some(Doubt::SpelledDates(&self.spelled_date)),
            () if has(STRING) => Some(Doubt::WordAmongDates(word)),
            // The empty string sorts before all dates of one kind.
            () if is_one_kind_of_date => None,
            () => Some(Doubt::MixedTimestamps),
        }
    }

    pub fn outline(&self) -> Outline<'_> {
        match self.kinds {
            0 => Outline::Nothing,
            ARRAY => Outline::Array(self.element.as_deref()),
            OBJECT => {
                let mut members: Vec<_> = self.keys.iter().zip(&self.members).collect();
                members.sort_by_key(|(_, member)| member.first_position);
                Outline::Object(members.iter().map(|(key, member)| (*key, &member.shape)).collect())
            }
            kinds if kinds == OBJECT | MANY_KEYS => Outline::TooManyKeys,
            kinds => {
                let narrowest = TYPES.into_iter().find(|(_, holds)| kinds & !holds == 0);
                Outline::Flat(narrowest.map_or(Type::Json, |(ty, _)| ty))
            }
        }
    }
}
