//! Any bytes, read as a change log.

#![no_main]

const QUERIES: &[&str] = &[
    "FROM read_debezium('input', key => ['id'])",
    "FROM read_debezium('input', key => ['id'], unwrapped => true, unavailable => 'null')",
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| sipql_fuzz::read_to_end("input", bytes, QUERIES));
