//! Percent-encoding, as URLs and the names of `key=value` folders use it.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Writes `%XX` for every byte but letters, digits and `-._~`.
pub(crate) fn encode(bytes: &[u8], out: &mut String) {
    out.extend(percent_encode(bytes, ENCODED));
}

/// `None` if the bytes are not UTF-8. A `%` without two hexadecimal digits stands for itself.
pub(crate) fn decode(text: &str) -> Option<String> {
    percent_decode_str(text).decode_utf8().ok().map(String::from)
}
