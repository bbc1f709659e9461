//! Media types: the one that a body must have, and the one that a client wants its rows in.

use std::cmp::Reverse;

use axum::http::header::{ACCEPT, CONTENT_ENCODING, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use sipql::Format;

use super::json::JSON;
use crate::server::problem::Problem;

const JSON_LINES: &str = "application/x-ndjson";

#[derive(Clone, Copy)]
pub struct Media {
    pub format: Format,
    pub content_type: &'static str,
}

/// Among equals, the first wins.
const OFFERED: [Media; 5] = [
    Media { format: Format::Jsonl, content_type: JSON_LINES },
    Media { format: Format::Csv, content_type: "text/csv; charset=utf-8" },
    Media { format: Format::Arrow, content_type: "application/vnd.apache.arrow.stream" },
    Media { format: Format::Jsonl, content_type: "application/jsonl" },
    Media { format: Format::Json, content_type: JSON },
];

impl Media {
    /// One document would never be complete, so a continuous query has lines in its place.
    pub fn for_changes(self) -> Self {
        if self.format == Format::Json { OFFERED[0] } else { self }
    }
}

/// Keeps web pages from posting here: a browser sends JSON to another site only if that site agrees
/// to it by CORS, and this one never does.
pub fn require_json(headers: &HeaderMap) -> Result<(), Problem> {
    let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let message = if !content_type.is_some_and(|text| essence(text).eq_ignore_ascii_case(JSON)) {
        "the Content-Type must be application/json"
    } else if headers.get(CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
        "the body cannot have a Content-Encoding"
    } else {
        return Ok(());
    };
    Err(Problem::request(StatusCode::UNSUPPORTED_MEDIA_TYPE, message))
}

/// How much a client wants a type. The fields are compared in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Preference {
    weight: u16,
    exactness: Exactness,
    /// Where in Accept the type is named.
    position: Reverse<usize>,
}

/// How closely a range in Accept names a type.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exactness {
    /// `*/*`.
    Any,
    /// `text/*`.
    Family,
    Exact,
}

/// The type that Accept prefers, of those that are offered.
pub fn negotiate(headers: &HeaderMap) -> Result<Media, Problem> {
    let lines = headers.get_all(ACCEPT).iter().map(|line| line.to_str().unwrap_or("?"));
    let ranges = lines.flat_map(|line| line.split(',')).filter(|range| !range.trim().is_empty());
    let ranges = Vec::from_iter(ranges);
    if ranges.is_empty() {
        return Ok(OFFERED[0]);
    }
    let accepted = OFFERED.into_iter().filter_map(|it| Some((it, preference(&ranges, it)?)));
    // Unlike `max_by_key`, this takes the first of equals.
    let best = accepted.min_by_key(|&(_, preference)| Reverse(preference));
    best.map(|(media, _)| media).ok_or_else(|| {
        let names = OFFERED.map(|media| essence(media.content_type)).join(", ");
        Problem::request(StatusCode::NOT_ACCEPTABLE, "rows come in no type that Accept allows")
            .with_hint(format!("accept one of {names}"))
    })
}

/// What the range that names `media` most exactly says of it. `None` if it is not accepted.
fn preference(ranges: &[&str], media: Media) -> Option<Preference> {
    let matching = ranges.iter().enumerate().filter_map(|(position, range)| {
        let exactness = exactness(essence(range), essence(media.content_type))?;
        Some(Preference { weight: weight(range), exactness, position: Reverse(position) })
    });
    matching.max_by_key(|it| (it.exactness, it.position)).filter(|it| it.weight > 0)
}

/// A type without its parameters.
fn essence(text: &str) -> &str {
    text.split(';').next().unwrap_or_default().trim()
}

fn exactness(range: &str, offered: &str) -> Option<Exactness> {
    let family = offered.split('/').next().unwrap_or_default();
    match range.strip_suffix("/*") {
        Some("*") => Some(Exactness::Any),
        Some(wanted) => wanted.eq_ignore_ascii_case(family).then_some(Exactness::Family),
        None => range.eq_ignore_ascii_case(offered).then_some(Exactness::Exact),
    }
}

/// The `q` of a range, in thousandths.
fn weight(range: &str) -> u16 {
    let mut parameters = range.split(';').filter_map(|parameter| parameter.split_once('='));
    let written = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("q"));
    let q: f32 = written.and_then(|(_, q)| q.trim().parse().ok()).unwrap_or(1.0);
    (q.min(1.0) * 1000.0).round() as u16
}
