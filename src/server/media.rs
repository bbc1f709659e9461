//! Media types: the one that a body must have, and the one that a client wants its rows in.

use std::cmp::Reverse;

use axum::body::Body;
use axum::http::header::{ACCEPT, CONTENT_ENCODING, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use sipql::Format;

use super::problem::Problem;

const JSON: &str = "application/json";
const JSON_LINES: &str = "application/x-ndjson";

#[derive(Clone, Copy)]
pub struct Media {
    pub format: Format,
    pub content_type: &'static str,
}

/// Among equals, the first wins.
const OFFERED: [Media; 4] = [
    Media { format: Format::Jsonl, content_type: JSON_LINES },
    Media { format: Format::Csv, content_type: "text/csv; charset=utf-8" },
    Media { format: Format::Arrow, content_type: "application/vnd.apache.arrow.stream" },
    Media { format: Format::Jsonl, content_type: "application/jsonl" },
];

pub fn json(text: impl Into<Body>) -> Response {
    ([(CONTENT_TYPE, JSON)], text.into()).into_response()
}

/// A browser sends this type to another site only if that site agrees, and this one never does.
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

/// The type with the highest weight, then the one named most exactly, then the one named first.
pub fn negotiate(headers: &HeaderMap) -> Result<Media, Problem> {
    let lines = headers.get_all(ACCEPT).iter().map(|line| line.to_str().unwrap_or("?"));
    let ranges = lines.flat_map(|line| line.split(',')).filter(|range| !range.trim().is_empty());
    let ranges = Vec::from_iter(ranges);
    if ranges.is_empty() {
        return Ok(OFFERED[0]);
    }
    let ranked = OFFERED.into_iter().filter_map(|media| {
        let matching = ranges.iter().enumerate().filter_map(|(place, range)| {
            Some((exactness(essence(range), essence(media.content_type))?, Reverse(place)))
        });
        let (exactness, place) = matching.max()?;
        let weight = weight(ranges[place.0]);
        (weight > 0).then_some(((weight, exactness, place), media))
    });
    ranked.min_by_key(|&(rank, _)| Reverse(rank)).map(|(_, media)| media).ok_or_else(|| {
        let names = OFFERED.map(|media| essence(media.content_type)).join(", ");
        Problem::request(StatusCode::NOT_ACCEPTABLE, "rows come in no type that Accept allows")
            .with_hint(format!("accept one of {names}"))
    })
}

/// A type without its parameters.
fn essence(text: &str) -> &str {
    text.split(';').next().unwrap_or_default().trim()
}

fn exactness(range: &str, offered: &str) -> Option<u8> {
    let family = offered.split('/').next().unwrap_or_default();
    match range.strip_suffix("/*") {
        // Many clients ask for this unbidden, as `curl --json` does.
        None if range.eq_ignore_ascii_case(JSON) => (offered == JSON_LINES).then_some(0),
        Some("*") => Some(0),
        Some(wanted) => wanted.eq_ignore_ascii_case(family).then_some(1),
        None => range.eq_ignore_ascii_case(offered).then_some(2),
    }
}

/// Its `q`, in thousandths.
fn weight(range: &str) -> u16 {
    let mut parameters = range.split(';').filter_map(|parameter| parameter.split_once('='));
    let written = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("q"));
    let q: f32 = written.and_then(|(_, q)| q.trim().parse().ok()).unwrap_or(1.0);
    (q.min(1.0) * 1000.0).round() as u16
}
