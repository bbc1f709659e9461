//! A quick filter on the first bytes of a record. It tells in a few instructions that the record is
//! no empty row, no repeat of the header and no total.

use super::totals::first_words;

/// The bits in the hash set of prefixes.
const SLOTS: usize = 1 << 13;

/// Letters in lower case, digits and the bytes beyond ASCII as they are, and 0 for all others.
const FOLDED: [u8; 256] = {
    let mut folded = [0; 256];
    let mut byte = u8::MAX;
    while byte > 0 {
        if byte.is_ascii_alphanumeric() || !byte.is_ascii() {
            folded[byte as usize] = byte.to_ascii_lowercase();
        }
        byte -= 1;
    }
    folded
};

/// The prefixes of the records that need a closer look. Each of three tests is slower and more
/// exact than the one before, and a record passes as soon as one rules it out.
pub(in crate::io::csv) struct Screen {
    /// For each first byte, a bit for each second byte with which such a record may start. Most
    /// rows pass by that alone, with no branch that is hard to predict.
    pairs: Box<[[u64; 4]; 256]>,
    /// A bit for the [`slot_of`] each prefix.
    is_taken: Box<[u64; SLOTS / 64]>,
    prefixes: Vec<Prefix>,
}

struct Prefix {
    slot: usize,
    text: Vec<u8>,
}

impl Screen {
    /// `cells` are the first of each line above the table, and the header's names.
    pub fn new(cells: &[&[u8]]) -> Self {
        let mut screen = Self {
            // A record that starts with punctuation is left to the later tests.
            pairs: Box::new(FOLDED.map(|folded| [if folded == 0 { u64::MAX } else { 0 }; 4])),
            is_taken: Box::new([0; SLOTS / 64]),
            prefixes: Vec::new(),
        };
        cells.iter().for_each(|cell| screen.add(cell));
        first_words().for_each(|word| screen.add(word.as_bytes()));
        if let Some(first) = cells.first() {
            // Files that are joined end to end may each have their byte order mark.
            let mark = "\u{feff}".as_bytes();
            screen.add(&[mark, first].concat());
            screen.add(mark);
        }
        screen
    }

    fn add(&mut self, cell: &[u8]) {
        let Some(text) = from_first_word(cell) else { return };
        // As in a record, a delimiter ends a word that is shorter than the bytes that are hashed.
        let padded = [text, b",,"].concat();
        self.add_pair(padded[0], padded[1]);
        let slot = slot_of(&padded);
        self.is_taken[slot / 64] |= 1 << (slot % 64);
        self.prefixes.push(Prefix { slot, text: text.to_vec() });
    }

    /// Adds the first two bytes of a word, in either case. Any byte may follow a word of one.
    fn add_pair(&mut self, first: u8, second: u8) {
        let cases = |byte: u8| [byte.to_ascii_lowercase(), byte.to_ascii_uppercase()];
        for first in cases(first) {
            let seconds = &mut self.pairs[usize::from(first)];
            if FOLDED[usize::from(second)] == 0 {
                *seconds = [u64::MAX; 4];
                continue;
            }
            for second in cases(second) {
                seconds[usize::from(second / 64)] |= 1 << (second % 64);
            }
        }
    }

    /// Whether the record that `text` starts with needs no closer look.
    #[inline(always)]
    pub fn passes(&self, text: &[u8]) -> bool {
        if let [first, second, ..] = *text
            && self.pairs[usize::from(first)][usize::from(second / 64)] >> (second % 64) & 1 == 0
        {
            return true;
        }
        let Some(text) = from_first_word(text) else { return false };
        let slot = slot_of(text);
        self.is_taken[slot / 64] >> (slot % 64) & 1 == 0 || !self.has_prefix_of(text, slot)
    }

    #[inline(never)]
    fn has_prefix_of(&self, text: &[u8], slot: usize) -> bool {
        self.prefixes.iter().filter(|prefix| prefix.slot == slot).any(|prefix| {
            text.split_at_checked(prefix.text.len()).is_some_and(|(leading, rest)| {
                leading.eq_ignore_ascii_case(&prefix.text)
                    && !rest.first().is_some_and(u8::is_ascii_alphanumeric)
            })
        })
    }
}

/// A record from its first letter or digit on, if it has one.
#[inline(always)]
fn from_first_word(mut text: &[u8]) -> Option<&[u8]> {
    while let [first, rest @ ..] = text {
        if FOLDED[usize::from(*first)] != 0 {
            return Some(text);
        }
        text = Some(rest).filter(|_| !matches!(first, b'\n' | b'\r'))?;
    }
    None
}

/// The hash of the first three bytes of a word, or of fewer if it ends sooner.
#[inline(always)]
fn slot_of(text: &[u8]) -> usize {
    let [first, second, third] =
        text.first_chunk().unwrap_or(&[0; 3]).map(|byte| u32::from(FOLDED[usize::from(byte)]));
    let word = first | second << 8 | if second == 0 { 0 } else { third << 16 };
    (word.wrapping_mul(0x9e37_79b1) >> (32 - SLOTS.ilog2())) as usize
}
