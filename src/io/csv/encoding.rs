//! Works out how a text is encoded.
//!
//! UTF-16 shows in the first bytes, and is decoded as it is read. Windows-1252 may first show on
//! the last row. It spells delimiters, quotes and line ends as UTF-8 does, so a chunk is cut up as
//! it is and decoded afterwards: no query starts over, and a file is still read in parallel.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use parking_lot::Mutex;

use super::text::Fault;

/// Enough of a text to recognise UTF-16.
pub(super) const TELLING_BYTES: usize = 1024;

/// Western words have few accented letters in a row, and other scripts have nothing else.
const LONGEST_WESTERN_RUN: usize = 3;

/// The bytes that mean nothing in Windows-1252.
const UNASSIGNED: &[u8] = b"\x81\x8d\x8f\x90\x9d";

/// The quotes, dashes, signs and hard space that follow a word in Windows-1252.
const PUNCTUATION: &[u8] = b"\x85\x91\x92\x93\x94\x96\x97\x99\xa0\xab\xae\xbb";

/// The encoding with this name, in any of its usual spellings.
pub(super) fn named(name: &str) -> Option<&'static Encoding> {
    let spellings = [name.to_owned(), name.replace('_', "-"), name.replace(['-', '_'], "")];
    spellings.iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))
}

/// The encoding that is `given`, or else that a byte order mark or the zeros of UTF-16 show.
pub(super) fn evident(head: &[u8], given: Option<&'static Encoding>) -> Option<&'static Encoding> {
    let (units, _) = head.as_chunks::<2>();
    let zeros =
        |side: usize| units.iter().filter(|unit| unit[side] == 0 && unit[1 - side] != 0).count();
    // A stray zero in other text leaves its line ends one byte long.
    let ends_lines = |side: usize| {
        let line_feeds = || units.iter().filter(|unit| unit.contains(&b'\n'));
        line_feeds().filter(|unit| unit[side] == 0).count() * 2 >= line_feeds().count()
    };
    let is_high_side = |side: usize| {
        zeros(side) > (units.len() / 8).max(8 * zeros(1 - side)).max(1)
            && ends_lines(side)
            && !units.contains(&[0, 0])
    };
    let shown = Encoding::for_bom(head)
        .map(|(encoding, _)| encoding)
        .or(is_high_side(1).then_some(UTF_16LE))
        .or(is_high_side(0).then_some(UTF_16BE));
    // The name `utf-16` stands for both byte orders.
    if given == Some(UTF_16LE) && shown == Some(UTF_16BE) { shown } else { given.or(shown) }
}

/// Text that is either UTF-8 or Windows-1252.
pub(super) fn to_text(bytes: &[u8]) -> String {
    let encoding = if str::from_utf8(bytes).is_ok() { UTF_8 } else { WINDOWS_1252 };
    encoding.decode_without_bom_handling(bytes).0.into_owned()
}

pub(super) fn append_decoded(legacy: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(WINDOWS_1252.decode_without_bom_handling(legacy).0.as_bytes());
}

/// Whether `bytes` have UTF-8 beyond ASCII.
/// The end of `Fuß“` in Windows-1252 is that only by chance.
fn has_real_utf8(bytes: &[u8]) -> bool {
    let is_real = |text: &str, (at, character): (usize, char)| match &text.as_bytes()
        [at..at + character.len_utf8()]
    {
        [] | [_] => false,
        [0xc2..=0xc5 | 0xe2, ..] => true,
        [_, rest @ ..] => {
            !text[..at].ends_with(|before: char| before.is_ascii_alphabetic())
                || !rest.iter().all(|byte| PUNCTUATION.contains(byte))
        }
    };
    bytes
        .utf8_chunks()
        .any(|piece| piece.valid().char_indices().any(|found| is_real(piece.valid(), found)))
}

/// Other encodings have some UTF-8 by chance, but more that is not.
fn is_mostly_stray(bytes: &[u8]) -> bool {
    let strays: usize = bytes.utf8_chunks().map(|piece| piece.invalid().len()).sum();
    strays * 3 > bytes.iter().filter(|byte| !byte.is_ascii()).count()
}

fn is_western(bytes: &[u8]) -> bool {
    let is_letter = |byte: &&u8| **byte >= 0xa1;
    bytes.split(u8::is_ascii).all(|run| {
        run.iter().filter(is_letter).count() <= LONGEST_WESTERN_RUN
            && !run.iter().any(|byte| UNASSIGNED.contains(byte))
    })
}

struct Seen {
    has_utf8: bool,
    /// The place of the first byte that is not UTF-8.
    stray: Option<u64>,
}

/// What the parts of one input have shown beyond ASCII. They must agree.
pub(super) struct Witness {
    /// Whether the head settled it.
    pub expects_utf8: bool,
    seen: Mutex<Seen>,
}

impl Witness {
    pub fn new(head: &[u8], is_said_to_be_utf8: bool) -> Self {
        let expects_utf8 =
            is_said_to_be_utf8 || !head.is_ascii() && has_real_utf8(head) && !is_mostly_stray(head);
        Self { expects_utf8, seen: Mutex::new(Seen { has_utf8: expects_utf8, stray: None }) }
    }

    pub fn first_legacy_place(&self) -> Option<u64> {
        self.seen.lock().stray
    }

    /// Whether `bytes` are Windows-1252. `place` turns an offset in them into a place in the input,
    /// and a fault comes with its place.
    pub fn is_legacy(
        &self,
        bytes: &[u8],
        is_utf8: bool,
        place: impl Fn(usize) -> u64,
    ) -> Result<bool, (u64, Fault)> {
        let stray = if is_utf8 {
            None
        } else {
            str::from_utf8(bytes).err().map(|error| place(error.valid_up_to()))
        };
        let has_utf8 = has_real_utf8(bytes);
        let is_foreign =
            !is_utf8 && !self.expects_utf8 && !is_western(bytes) && is_mostly_stray(bytes);
        let mut seen = self.seen.lock();
        seen.has_utf8 |= has_utf8;
        seen.stray = seen.stray.into_iter().chain(stray).min();
        let Some(first) = seen.stray else { return Ok(false) };
        let (cause, hint) = if is_foreign {
            (
                "the text is not UTF-8, and does not look like Windows-1252",
                "name its encoding, as in read_csv(…, encoding => 'shift_jis') or 'windows-1251'",
            )
        } else if seen.has_utf8 {
            (
                "the text here is not UTF-8, though the rest is",
                "name the true encoding, as in read_csv(…, encoding => 'windows-1252'), or skip \
                 such rows with encoding => 'utf-8', ignore_errors => true",
            )
        } else {
            return Ok(true);
        };
        Err((first, Fault::new(0, cause).with_hint(hint)))
    }
}
