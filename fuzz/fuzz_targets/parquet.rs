//! Any bytes, read as Parquet: whole, through a filter, and for their first rows in order.

#![no_main]

const QUERIES: &[&str] = &[
    "FROM 'input.parquet'",
    "FROM 'input.parquet' WHERE #1::VARCHAR > '1'",
    "FROM 'input.parquet' ORDER BY 1 LIMIT 2",
    "FROM parquet_metadata('input.parquet')",
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| sipql_fuzz::read_to_end(
    "input.parquet",
    bytes,
    QUERIES
));
