//! Responses in JSON: every answer that is not rows.

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};

pub const JSON: &str = "application/json";

pub fn json_response(text: impl Into<Body>) -> Response {
    ([(CONTENT_TYPE, JSON)], text.into()).into_response()
}
