//! Turns whatever goes wrong in the decoder into an error that names the file.

use parquet::errors::Result as ParquetResult;

use crate::io::decoder_panics::unless_damaged;
use crate::{Error, Result};

/// Calls the decoder on a `part` of the file at `path`.
pub(super) fn guarded<T>(
    path: &str,
    part: &str,
    work: impl FnOnce() -> ParquetResult<T>,
) -> Result<T> {
    let cause = match unless_damaged(work)? {
        Some(Ok(value)) => return Ok(value),
        Some(Err(error)) => error.to_string(),
        None => "it is damaged".to_owned(),
    };
    // Each layer of the decoder puts its own name before the cause.
    let cause = cause.rsplit("Parquet error: ").next().unwrap_or_default();
    let cause = cause.strip_prefix("External: ").unwrap_or(cause);
    Err(Error::file(path, format!("cannot read {part}: {cause}")))
}
