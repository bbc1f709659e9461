//! Any bytes, read as the first commit of a Delta table.

#![no_main]

const QUERIES: &[&str] =
    &["FROM delta_scan('table')", "SELECT count(*) FROM delta_scan('table') WHERE #1 > '1'"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| sipql_fuzz::read_to_end(
    "table/_delta_log/00000000000000000000.json",
    bytes,
    QUERIES
));
