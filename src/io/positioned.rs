//! Reads at a given offset, so that many threads can share one open file.

use std::fs::File;
use std::io;

/// Fills `buffer` from `offset` on, unless the file ends first. Gives the number of bytes read.
pub(super) fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    #[cfg(unix)]
    let read_some = std::os::unix::fs::FileExt::read_at;
    #[cfg(windows)]
    let read_some = std::os::windows::fs::FileExt::seek_read;
    fill(buffer.len(), |filled| read_some(file, &mut buffer[filled..], offset + filled as u64))
}

/// Up to `length` bytes from `offset` on, in a new vector that is not zeroed first.
pub(super) fn read_vec_at(file: &File, length: usize, offset: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length)?;
    #[cfg(unix)]
    let filled = fill(length, |filled| {
        let unused = rustix::buffer::spare_capacity(&mut bytes);
        Ok(rustix::io::pread(file, unused, offset + filled as u64)?)
    })?;
    #[cfg(not(unix))]
    let filled = {
        bytes.resize(length, 0);
        read_at(file, &mut bytes, offset)?
    };
    bytes.truncate(filled.min(length));
    Ok(bytes)
}

/// Calls `read_some(bytes so far)` until there are `length` bytes, or it gives no more.
fn fill(length: usize, mut read_some: impl FnMut(usize) -> io::Result<usize>) -> io::Result<usize> {
    let mut filled = 0;
    while filled < length {
        match read_some(filled) {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}
