//! What the fuzz targets share: giving arbitrary bytes to sipql, through its public API.
//!
//! A session is confined to a temporary folder, so that no input can name another file or a URL.

use std::fs;
use std::io::{Cursor, Write};
use std::sync::Once;
use std::time::Duration;

use sipql::{ErrorKind, Policy, Session};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

const MEMORY_LIMIT: usize = 256 << 20;
const TIMEOUT: Duration = Duration::from_secs(2);

/// Runs each of `queries` to its end, in a folder that has `bytes` as the file `name`.
///
/// # Panics
/// On an internal error. Any other error is a fair answer to bad input.
pub fn read_to_end(name: &str, bytes: &[u8], queries: &[&str]) {
    let folder = tempfile::tempdir().expect("a temporary folder can be made");
    let path = folder.path().join(name);
    fs::create_dir_all(path.with_file_name("")).expect("the file's folder can be made");
    fs::write(path, bytes).expect("the file can be written");
    let session = session_under(Policy::files_under(folder.path()).expect("the folder exists"));
    queries.iter().for_each(|sql| run_to_end(&session, sql));
}

pub fn session_under(policy: Policy) -> Session {
    static HOOK: Once = Once::new();
    HOOK.call_once(pass_over_handled_panics);
    let session = Session::builder().threads(1).memory_limit(MEMORY_LIMIT).build();
    // Small batches make the readers cut even a short input into several pieces.
    session.execute("SET batch_rows = 3").expect("the setting exists");
    session.restricted(policy).with_timeout(TIMEOUT)
}

/// # Panics
/// On an internal error.
pub fn run_to_end(session: &Session, sql: &str) {
    let outcome =
        session.sql(sql).and_then(|query| query.run().try_for_each(|batch| batch.map(drop)));
    if let Err(error) = outcome {
        assert_ne!(error.kind(), ErrorKind::Internal, "{sql}: {error}");
    }
}

/// The fuzzer aborts at any panic. A library's panic on a damaged file becomes a plain error.
fn pass_over_handled_panics() {
    let abort = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !sipql::is_panic_handled() {
            abort(panic);
        }
    }));
}

/// A zip of these `files`, each with its name. A fuzzer would seldom get the checksums right.
pub fn zipped(files: &[(&str, &[u8])]) -> Vec<u8> {
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive.start_file(*name, options).expect("memory can be written");
        archive.write_all(bytes).expect("memory can be written");
    }
    archive.finish().expect("memory can be written").into_inner()
}
