//! Any bytes, read as a zip and as a tar of several files.

#![no_main]

use sipql_fuzz::read_to_end;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    read_to_end("input.zip", bytes, &["FROM 'input.zip/**/*.csv'"]);
    read_to_end("input.tar", bytes, &["FROM 'input.tar/**/*.csv'"]);
});
