//! Unpacks Snappy, which most Parquet is compressed with, and where most of the time of a scan goes.
//!
//! The text is a row of elements, each a literal or a copy of earlier output. Unlike the library's
//! decoder, this one stops where it is told to, and keeps only the output that a copy can reach. So
//! a page of many megabytes passes through the cache in pieces, and its end is never unpacked for
//! a query that wants only its start.

use std::mem::MaybeUninit;
use std::ptr;

use arrow::buffer::Buffer;
use bytes::Bytes;
use parquet::errors::{ParquetError, Result};

use crate::io::parquet::stored::damaged;

/// No compressor in use copies from further back, though the format allows it.
const REACH: usize = 1 << 16;

/// The least that is unpacked at a time, so that to carry the [`REACH`] over costs little.
const STEP: usize = if cfg!(debug_assertions) { 64 } else { 1 << 18 };

/// No copy is longer, and no literal that has its length in its tag.
const LONGEST_SHORT: usize = 64;

const WORD: usize = 8;

/// The longest copy takes three bytes of input.
const GREATEST_RATIO: usize = LONGEST_SHORT.div_ceil(3);

/// The kinds of element, which are the low two bits of its first byte, the tag. A copy's kind tells
/// whether its offset has one, two or four more bytes.
const LITERAL: usize = 0;
const NEAR_COPY: usize = 1;
const COPY: usize = 2;

pub(super) struct Snappy {
    input: Bytes,
    /// Where the first element is, and the next.
    first: usize,
    next: usize,
    /// The latest output, and how much came before it.
    window: Buffer,
    dropped: usize,
    /// That of the whole output.
    length: usize,
}

fn broken() -> ParquetError {
    damaged("the Snappy data of a page is corrupt")
}

impl Snappy {
    pub fn new(input: Bytes) -> Result<Self> {
        let last = input.iter().take(5).position(|byte| byte & 0x80 == 0).ok_or_else(broken)?;
        let length =
            input[..=last].iter().rfold(0, |all, byte| all << 7 | usize::from(byte & 0x7f));
        if length / GREATEST_RATIO > input.len() {
            return Err(broken());
        }
        let window = Buffer::default();
        Ok(Self { input, first: last + 1, next: last + 1, window, dropped: 0, length })
    }

    pub fn has_ended(&self) -> bool {
        self.dropped + self.window.len() == self.length
    }

    /// The last `unread` bytes of the output so far, and then more: `wanted` in all, unless it ends.
    pub fn more(&mut self, unread: usize, wanted: usize) -> Result<Buffer> {
        let done = self.dropped + self.window.len();
        let start = done - unread;
        let end = start.saturating_add(wanted).max(done + STEP).min(self.length);
        let kept = self.window.len().min(unread.max(REACH));
        let mut output = Vec::with_capacity(kept + (end - done) + 2 * LONGEST_SHORT);
        output.extend_from_slice(&self.window[self.window.len() - kept..]);
        self.dropped = done - kept;
        if self.unpack(&mut output, end).is_none() {
            // It may be a copy from beyond the reach, so all is unpacked again, with nothing dropped.
            self.next = self.first;
            self.dropped = 0;
            output = Vec::with_capacity(self.length + 2 * LONGEST_SHORT);
            self.unpack(&mut output, self.length).ok_or_else(broken)?;
        }
        self.window = output.into();
        Ok(self.window.slice(start - self.dropped))
    }

    /// Goes on until at least `end` bytes of the whole have been made.
    fn unpack(&mut self, output: &mut Vec<u8>, end: usize) -> Option<()> {
        let wanted = end - self.dropped;
        while output.len() < wanted {
            self.next = short_elements(&self.input, self.next, output, wanted);
            if output.len() < wanted {
                self.next = any_element(&self.input, self.next, output)?;
            }
        }
        let made = self.dropped + output.len();
        (made < self.length || made == self.length && self.next == self.input.len()).then_some(())
    }
}

/// Unpacks the element at `at`, and tells where the next is.
fn any_element(input: &[u8], at: usize, output: &mut Vec<u8>) -> Option<usize> {
    let tag = usize::from(*input.get(at)?);
    let number = |bytes: usize| {
        let digits = input.get(at + 1..at + 1 + bytes)?;
        Some(digits.iter().rfold(0, |all, &byte| all << 8 | usize::from(byte)))
    };
    let (length, offset, offset_bytes) = match tag & 3 {
        LITERAL => {
            let length_bytes = (tag >> 2).saturating_sub(59);
            let length = 1 + if length_bytes == 0 { tag >> 2 } else { number(length_bytes)? };
            let start = at + 1 + length_bytes;
            output.extend_from_slice(input.get(start..)?.get(..length)?);
            return Some(start + length);
        }
        NEAR_COPY => ((tag >> 2 & 7) + 4, tag >> 5 << 8 | number(1)?, 1),
        COPY => ((tag >> 2) + 1, number(2)?, 2),
        _ => ((tag >> 2) + 1, number(4)?, 4),
    };
    let start = output.len().checked_sub(offset).filter(|_| offset > 0)?;
    // A copy may overlap its own output, and so repeat a pattern.
    (start..start + length).for_each(|from| output.push(output[from]));
    Some(at + 1 + offset_bytes)
}

/// What the tag of a copy says.
#[derive(Clone, Copy)]
struct CopyTag {
    length: u16,
    /// The bits of the next two bytes that belong to the offset, and those that the tag adds.
    offset_mask: u16,
    offset_base: u32,
}

/// A copy with four bytes of offset is given an offset of zero, which sends it the slow way.
static COPY_TAGS: [CopyTag; 256] = {
    let mut table = [CopyTag { length: 1, offset_mask: 0, offset_base: 0 }; 256];
    let mut tag = 0;
    while tag < 256 {
        if tag & 3 == NEAR_COPY {
            let length = (tag >> 2 & 7) as u16 + 4;
            table[tag] = CopyTag { length, offset_mask: 0xff, offset_base: (tag >> 5 << 8) as u32 };
        } else if tag & 3 == COPY {
            let length = (tag >> 2) as u16 + 1;
            table[tag] = CopyTag { length, offset_mask: 0xffff, offset_base: 0 };
        }
        tag += 1;
    }
    table
};

/// What most values of a column of numbers become: a literal of the low bytes, and a copy of the
/// others from an earlier value. The copy takes none of the literal's bytes.
struct Number {
    literal: [u8; 4],
    literal_length: usize,
    copy_length: usize,
    offset: usize,
    input_length: usize,
}

impl Number {
    /// The one that the next `word` of input starts with, if any.
    #[inline(always)]
    fn starting(word: u64) -> Option<Self> {
        let tag = usize::from(word as u8);
        // Only a literal of one to four bytes has no other bits.
        if tag & !0b1100 != 0 {
            return None;
        }
        let literal_length = (tag >> 2) + 1;
        let copy = word >> 16 >> (2 * tag);
        let copy_tag = usize::from(copy as u8);
        let CopyTag { length, offset_mask, offset_base } = COPY_TAGS[copy_tag];
        let copy_length = usize::from(length);
        let offset = usize::from((copy >> 8) as u16 & offset_mask) + offset_base as usize;
        (copy_length <= WORD && offset >= literal_length + copy_length).then_some(Self {
            literal: ((word >> 8) as u32).to_le_bytes(),
            literal_length,
            copy_length,
            offset,
            input_length: 2 + literal_length + (copy_tag & 3),
        })
    }
}

/// Unpacks the usual elements from `at` on, until `output` has the `wanted` length or an element
/// needs more care, and tells where the next is. Each is copied as a block of a fixed size, whose
/// excess the next one overwrites.
fn short_elements(input: &[u8], mut at: usize, output: &mut Vec<u8>, wanted: usize) -> usize {
    const BLOCK: usize = 16;
    // From before these ends, a literal and then a copy stay within the input and the capacity.
    let input_end = input.len().saturating_sub(2 * LONGEST_SHORT);
    let output_end = wanted.min(output.capacity().saturating_sub(2 * LONGEST_SHORT));
    let source = input.as_ptr();
    let target = output.as_mut_ptr();
    let mut done = output.len();
    // SAFETY: one turn reads less than `2 * LONGEST_SHORT` bytes from `at` on, and writes no more
    // than that from `done` on. A copy starts within the output so far, as `offset` is in
    // `1..=done`. The first `length` bytes that it writes come from bytes that are written already,
    // and only those are counted into `done`. The rest is moved as bytes that may be uninitialised.
    unsafe {
        while at < input_end && done < output_end {
            let word = u64::from_le(source.add(at).cast::<u64>().read_unaligned());
            if let Some(number) = Number::starting(word).filter(|number| number.offset <= done) {
                let to = target.add(done + number.literal_length);
                // Reading first spares the wait for the literal to reach the cache.
                let copied = to.sub(number.offset).cast::<MaybeUninit<u64>>().read_unaligned();
                target.add(done).cast::<[u8; 4]>().write(number.literal);
                to.cast::<MaybeUninit<u64>>().write_unaligned(copied);
                at += number.input_length;
                done += number.literal_length + number.copy_length;
                continue;
            }
            let mut tag = usize::from(word as u8);
            if tag & 3 == LITERAL {
                let length = (tag >> 2) + 1;
                if length <= BLOCK {
                    ptr::copy_nonoverlapping(source.add(at + 1), target.add(done), BLOCK);
                } else if length <= 60 {
                    ptr::copy_nonoverlapping(source.add(at + 1), target.add(done), LONGEST_SHORT);
                } else {
                    break;
                }
                at += 1 + length;
                done += length;
                // What follows a literal is nearly always a copy. A literal's entry has no offset.
                tag = usize::from(*source.add(at));
            }
            let CopyTag { length, offset_mask, offset_base } = COPY_TAGS[tag];
            let length = usize::from(length);
            let next_bytes = u16::from_le(source.add(at + 1).cast::<u16>().read_unaligned());
            let offset = usize::from(next_bytes & offset_mask) + offset_base as usize;
            if offset > done {
                break;
            }
            let to = target.add(done);
            let from = to.sub(offset);
            if offset >= length && length <= BLOCK {
                ptr::copy(from, to, BLOCK);
            } else if offset >= length {
                ptr::copy(from, to, LONGEST_SHORT);
            } else if offset == WORD {
                let repeated = from.cast::<[u8; WORD]>().read();
                to.cast::<[[u8; WORD]; LONGEST_SHORT / WORD]>().write([repeated; _]);
            } else if offset > WORD {
                for step in (0..LONGEST_SHORT).step_by(WORD) {
                    ptr::copy(from.add(step), to.add(step), WORD);
                }
            } else if offset > 0 {
                (0..length).for_each(|step| *to.add(step) = *from.add(step));
            } else {
                break;
            }
            at += 1 + (tag & 3);
            done += length;
        }
        output.set_len(done);
    }
    at
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Unpacks in steps of any size, and leaves a few bytes unread each time.
    fn unpacked(input: &[u8], rng: &mut fastrand::Rng) -> Result<Vec<u8>> {
        let mut snappy = Snappy::new(Bytes::copy_from_slice(input))?;
        let mut all = Vec::new();
        let mut unread = 0;
        while !snappy.has_ended() {
            let piece = snappy.more(unread, rng.usize(1..50_000))?;
            all.extend_from_slice(&piece[unread..]);
            unread = rng.usize(..=piece.len().min(100));
        }
        Ok(all)
    }

    /// Literals and repeats of every length and distance.
    fn repetitive(rng: &mut fastrand::Rng, length: usize) -> Vec<u8> {
        let mut text = vec![0];
        while text.len() < length {
            let longest = 1 << rng.usize(1..8);
            text.extend((0..rng.usize(..longest)).map(|_| rng.u8(..)));
            let furthest = text.len().min(1 << rng.usize(..17));
            let start = text.len() - rng.usize(1..=furthest);
            (start..start + rng.usize(..longest)).for_each(|from| text.push(text[from]));
        }
        text
    }

    /// Integers of eight bytes that need up to five, and often repeat.
    fn numbers(rng: &mut fastrand::Rng, length: usize) -> Vec<u8> {
        let bits = rng.u32(1..40);
        let runs = std::iter::repeat_with(|| vec![rng.u64(..1 << bits); rng.usize(1..4).pow(2)]);
        runs.flatten().flat_map(u64::to_le_bytes).take(length).collect()
    }

    #[test]
    fn it_agrees_with_the_library_on_sound_and_on_damaged_input() {
        for seed in 0..300 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let generate = if seed % 4 == 2 { numbers } else { repetitive };
            let text = generate(&mut rng, if seed % 30 == 0 { 200_000 } else { 3_000 });
            let mut packed = snap::raw::Encoder::new().compress_vec(&text).unwrap();
            assert!(unpacked(&packed, &mut rng).unwrap() == text, "seed {seed}");
            let place = rng.usize(3..packed.len());
            packed[place] = rng.u8(..);
            let expected = snap::raw::Decoder::new().decompress_vec(&packed).ok();
            assert!(unpacked(&packed, &mut rng).ok() == expected, "seed {seed}");
        }
    }

    #[test]
    fn a_copy_may_reach_further_back_than_is_kept() {
        let mut rng = fastrand::Rng::with_seed(0);
        let mut text = Vec::from_iter((0..3 * REACH).map(|_| rng.u8(..)));
        // The length is 3 × 2^16 + 4, and the last element copies the first four bytes.
        let mut packed = vec![0x84, 0x80, 0x0c];
        text.chunks(32).for_each(|literal| packed.extend([31 << 2].iter().chain(literal)));
        packed.extend([3 << 2 | 3, 0, 0, 3, 0]);
        text.extend_from_within(..4);
        assert!(unpacked(&packed, &mut rng).unwrap() == text);
    }
}
