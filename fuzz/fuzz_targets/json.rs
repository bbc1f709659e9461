//! Any bytes, read as JSON.

#![no_main]

const QUERIES: &[&str] = &["FROM read_json($file)", "FROM read_json($file, ignore_errors => true)"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| sipql_fuzz::read_to_end(bytes, QUERIES));
