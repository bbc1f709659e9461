//! `POST /v1/query`: runs the query as a job, and holds back the status until it has rows to show.

use std::io::{self, Write};
use std::sync::Arc;

use axum::Extension;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::header::{CONTENT_TYPE, TE, TRAILER};
use axum::http::{HeaderMap, HeaderValue, StatusCode, Version};
use axum::response::{IntoResponse, Response};
use sipql::arrow::array::RecordBatch;
use sipql::{Format, Query, Writer};

use super::media::{self, Media};
use super::request::Question;
use super::rows::{NOTES, Piece, Rows, Start, notes_field};
use super::socket::Abort;
use crate::server::Server;
use crate::server::feed::{Feed, Feeder, Notes};
use crate::server::log::Entry;
use crate::server::problem::Problem;

/// The largest result that is held whole, for a client that knows no chunks.
const MOST_UNCHUNKED_BYTES: usize = 4 << 20;

pub(super) async fn answer(
    State(server): State<Arc<Server>>,
    Extension(abort): Extension<Abort>,
    Extension(entry): Extension<Arc<Entry>>,
    version: Version,
    headers: HeaderMap,
    question: Question,
) -> Result<Response, Problem> {
    let media = media::negotiate(&headers)?;
    let is_chunked = version >= Version::HTTP_11;
    let starting = Feed::start(&server.jobs, move |session, feeder| {
        let query = question.bind(session)?.sql(&question.sql)?;
        if query.is_continuous() && !is_chunked {
            return Err(needs_chunks("a continuous query"));
        }
        send_rows(query, media, feeder)
    });
    let mut rows = Rows::new(starting.await?, abort, entry);
    let Start { media, mut notes } = rows.start().await?;
    let mut response = if is_chunked {
        let mut response = Response::new(Body::new(rows));
        // Otherwise nginx holds back the rows of a continuous query.
        response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
        if headers.contains_key(TE) {
            response.headers_mut().insert(TRAILER, NOTES.into());
        }
        response
    } else {
        let whole = rows.whole(MOST_UNCHUNKED_BYTES).await?;
        let whole = whole.ok_or_else(|| needs_chunks("a result of over 4 MiB"))?;
        notes = whole.notes;
        whole.bytes.into_response()
    };
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media.content_type));
    response.headers_mut().extend(notes_field(&notes));
    Ok(response)
}

/// In HTTP/1.0 a stream that breaks off looks just like one that has ended.
fn needs_chunks(what: &str) -> Problem {
    Problem::request(StatusCode::HTTP_VERSION_NOT_SUPPORTED, format!("{what} needs HTTP/1.1"))
        .with_hint("if there is a proxy, have it speak HTTP/1.1 to this server")
}

/// Runs on the job's thread, and gives the readers' notes.
fn send_rows(query: Query, media: Media, feeder: &Feeder<Piece>) -> Result<Notes, Problem> {
    let supervision = feeder.supervision;
    let is_continuous = query.is_continuous();
    if is_continuous {
        supervision.take_a_lasting_slot()?;
    }
    let media = if is_continuous { media.for_changes() } else { media };
    let format = media.format;
    let mut batches = query.run();
    let schema = batches.schema()?;
    let first = if is_continuous {
        supervision.lift_time_limit();
        // An empty batch sends the CSV header or the Arrow schema without waiting for a row.
        Some(RecordBatch::new_empty(schema.clone()))
    } else {
        batches.next().transpose()?
    };
    let outlet = Outlet { format, feeder, unsent: Vec::new() };
    let mut writer = Writer::new(outlet, format, schema)?;
    feeder.send(Piece::Start(Start { media, notes: batches.notes() }))?;
    for batch in first.map(Ok).into_iter().chain(&mut batches) {
        writer.write(&batch?)?;
    }
    writer.finish()?;
    Ok(batches.notes())
}

/// Sends whole rows or whole Arrow messages, so a result never breaks off inside a value.
struct Outlet<'a> {
    format: Format,
    feeder: &'a Feeder<'a, Piece>,
    unsent: Vec<u8>,
}

impl Write for Outlet<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unsent.extend_from_slice(bytes);
        // Text is written some rows at a time, and Arrow a buffer at a time.
        if self.format != Format::Arrow {
            self.flush()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        match Bytes::from(std::mem::take(&mut self.unsent)) {
            bytes if bytes.is_empty() => Ok(()),
            bytes => self.feeder.send(Piece::Data(bytes)),
        }
    }
}
