//! Any text, as a value to cast or as the pattern of a function. The first byte picks the parser,
//! and a line end separates the two operands.

#![no_main]

use sipql::Policy;
use sipql_fuzz::{run_to_end, session_under};

const EXPRESSIONS: &[&str] = &[
    "$a::INTEGER[]",
    "$a::VARCHAR[][]",
    "$a::DOUBLE[3]",
    "$a::STRUCT(a INTEGER, b VARCHAR[])",
    "$a::MAP(VARCHAR, DATE)",
    "$a::UNION(n INTEGER, t VARCHAR)",
    "$a::JSON::STRUCT(a DECIMAL(9, 2), b UNION(n INTEGER, t TIME))",
    "$a::INTERVAL",
    "$a::TIMESTAMPTZ",
    "$a::TIMESTAMP_NS",
    "$a::DECIMAL(38, 10)",
    "$a::HUGEINT",
    "$a::UUID",
    "$a::BLOB",
    "strptime($a, $b)",
    "strftime(TIMESTAMP '2024-02-29 23:59:59.5', $a)",
    "printf($a, 1.5, 2, $b)",
    "format($a, 1.5, 2, $b)",
    "json_extract($a::JSON, $b)",
    "json_transform($a::JSON, $b)",
    "regexp_replace($b, $a, $b, 'g')",
    "$b GLOB $a",
    "$b SIMILAR TO $a",
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((choice, rest)) = bytes.split_first() else { return };
    let text = String::from_utf8_lossy(rest);
    let (first, second) = text.split_once('\n').unwrap_or((&text, ""));
    let session = session_under(Policy::no_files());
    let session = session.with_parameter("a", first).with_parameter("b", second);
    let expression = EXPRESSIONS[usize::from(*choice) % EXPRESSIONS.len()];
    run_to_end(&session, &format!("SELECT ({expression})::VARCHAR"));
});
