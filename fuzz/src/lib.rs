//! What the fuzz targets share: reading arbitrary bytes as a file, through the public API.

use std::io::Write;

use sipql::{ErrorKind, Session};
use tempfile::NamedTempFile;

/// Runs each of `queries` to its end, with `bytes` as the file `$file`.
///
/// # Panics
/// On an internal error. Any other error is a fair answer to bad input.
pub fn read_to_end(bytes: &[u8], queries: &[&str]) {
    let mut file = NamedTempFile::new().expect("a temporary file can be made");
    file.write_all(bytes).expect("the temporary file can be written");
    let session = Session::builder().threads(1).build();
    let session = session.with_parameter("file", &*file.path().to_string_lossy());
    // Small batches make the readers cut even a short input into several pieces.
    session.execute("SET batch_rows = 3").expect("the setting exists");
    for sql in queries {
        let outcome =
            session.sql(sql).and_then(|query| query.run().try_for_each(|batch| batch.map(drop)));
        if let Err(error) = outcome {
            assert_ne!(error.kind(), ErrorKind::Internal, "{sql}: {error}");
        }
    }
}
