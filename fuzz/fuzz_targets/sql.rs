//! Any text, run as a query.

#![no_main]

use sipql::Policy;
use sipql_fuzz::{run_to_end, session_under};

libfuzzer_sys::fuzz_target!(|sql: &str| run_to_end(&session_under(Policy::no_files()), sql));
