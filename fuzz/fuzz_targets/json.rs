//! Any bytes, read as JSON.

#![no_main]

const QUERIES: &[&str] =
    &["FROM read_json('input')", "FROM read_json('input', ignore_errors => true)"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| sipql_fuzz::read_to_end("input", bytes, QUERIES));
