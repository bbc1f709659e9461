//! Any bytes, read as CSV.

#![no_main]

const QUERIES: &[&str] = &["FROM read_csv($file)", "FROM read_csv($file, ignore_errors => true)"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| sipql_fuzz::read_to_end(bytes, QUERIES));
