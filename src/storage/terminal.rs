//! Keeps data from driving a terminal.

use std::io::{self, Write};

use crate::error::is_printable;

/// Writes text for a terminal: each control character but a tab and a line feed becomes an escape
/// such as `\u001b`, which JSON reads as that character. Each write must be of whole characters.
///
/// ```
/// use std::io::Write;
///
/// let mut shown = Vec::new();
/// write!(sipql::text::Escaping(&mut shown), "a\x1b[2J\n")?;
/// assert_eq!(shown, b"a\\u001b[2J\n");
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
pub struct Escaping<W>(pub W);

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut shown = String::with_capacity(bytes.len());
        for c in String::from_utf8_lossy(bytes).chars() {
            match c {
                '\t' | '\n' => shown.push(c),
                _ if is_printable(c) => shown.push(c),
                _ => shown += &format!("\\u{:04x}", u32::from(c)),
            }
        }
        self.0.write_all(shown.as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
