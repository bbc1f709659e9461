//! Any bytes, read as CSV.

#![no_main]

const QUERIES: &[&str] =
    &["FROM read_csv('input')", "FROM read_csv('input', ignore_errors => true)"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| sipql_fuzz::read_to_end("input", bytes, QUERIES));
