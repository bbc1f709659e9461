//! Finds the fields of well-formed CSV 64 bytes at a time.
//!
//! Each block becomes four 64-bit masks: its quotes, delimiters, LFs and CRs. The running XOR of the
//! quotes marks the bytes inside quoted fields, and the separators that are left are the ends of
//! fields. A few more bit operations prove that every quote opens or closes a field. If one does
//! not, or a record has the wrong width, the text is left to the plain path.

use super::chunk::{Dialect, Fields, Text};

const BLOCK: usize = 64;

/// Bit `i` is set if byte `i` of the block is that character.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Masks {
    quotes: u64,
    delimiters: u64,
    line_feeds: u64,
    returns: u64,
}

/// `None` if the text needs the plain path.
pub(super) fn index(text: &Text, dialect: Dialect) -> Option<Fields> {
    #[cfg(target_arch = "x86_64")]
    if avx2::is_available() {
        // SAFETY: the processor has the features that the function is compiled for.
        return unsafe { avx2::index(text, dialect) };
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: every ARM64 processor has NEON.
    return unsafe { neon::index(text, dialect) };
    #[cfg(not(target_arch = "aarch64"))]
    portable::index(text, dialect)
}

/// Inlined into each caller, so that it is compiled with the caller's instruction set.
#[inline(always)]
fn index_with(
    text: &Text,
    dialect: Dialect,
    classify: impl Fn(&[u8; BLOCK]) -> Masks,
    running_xor: impl Fn(u64) -> u64,
) -> Option<Fields> {
    let length = text.range.len();
    let (blocks, _) =
        text.buffer[text.range.start..][..length.next_multiple_of(BLOCK)].as_chunks::<BLOCK>();
    let mut starts: Vec<u32> = Vec::with_capacity(length + 1 + BLOCK);
    starts.push(u32::try_from(text.range.end).ok().map(|_| text.range.start as u32)?);
    let (spare, mut written) = (starts.spare_capacity_mut(), 0);

    // What the last byte of the previous block was, as the lowest bit.
    let (mut was_inside, mut was_separator, mut was_closing, mut was_return) =
        (0_u64, 1_u64, 0_u64, 0_u64);
    let (mut odd, mut escapes, mut all_returns, mut records) = (0, 0, 0, 0);
    for (number, block) in blocks.iter().enumerate() {
        let real = u64::MAX >> BLOCK.saturating_sub(length - number * BLOCK);
        let masks = classify(block);
        // An opening quote counts as inside, and a closing one as outside.
        let inside = running_xor(masks.quotes) ^ was_inside.wrapping_neg();
        let outside = !inside & real;
        let (opening, closing) = (masks.quotes & inside, masks.quotes & outside);
        let (line_feeds, returns) = (masks.line_feeds & outside, masks.returns & outside);
        let mut separators = masks.delimiters & outside | line_feeds;

        let after_closing = closing << 1 | was_closing;
        let misplaced_opening = opening & !(separators << 1 | was_separator | after_closing);
        let text_after_closing = after_closing & !(separators | returns | opening);
        let lone_return = (returns << 1 | was_return) & !line_feeds;
        odd |= (misplaced_opening | text_after_closing | lone_return) & real;
        escapes |= opening & after_closing;
        all_returns |= returns;
        records += line_feeds.count_ones() as usize;
        (was_inside, was_separator, was_closing, was_return) =
            (inside >> 63, separators >> 63, closing >> 63, returns >> 63);

        // Starts are written several at a time, real or not, so the loop's length is predictable.
        let (count, after_first_byte) =
            (separators.count_ones() as usize, (text.range.start + number * BLOCK + 1) as u32);
        let slots = spare[written..].first_chunk_mut::<BLOCK>()?;
        let mut write = |from: usize, to: usize| {
            for slot in &mut slots[from..to] {
                slot.write(after_first_byte.wrapping_add(separators.trailing_zeros()));
                separators &= separators.wrapping_sub(1);
            }
        };
        write(0, 4);
        if count > 4 {
            write(4, 14);
            if count > 14 {
                write(14, count);
            }
        }
        written += count;
    }
    // SAFETY: each block wrote at least its `count` slots, right after those of the block before.
    unsafe { starts.set_len(1 + written) };

    // There are `records` LFs in all, so if one ends every `width`-th field, none ends any other.
    let complete = records.checked_mul(dialect.width).filter(|fields| *fields <= written)?;
    starts.truncate(1 + complete);
    let buffer = text.buffer.as_slice();
    let is_even = starts
        .iter()
        .step_by(dialect.width)
        .skip(1)
        .all(|&start| buffer[start as usize - 1] == b'\n');
    (odd == 0 && is_even).then_some(Fields {
        starts,
        has_escapes: escapes != 0,
        has_returns: all_returns != 0,
    })
}

/// Bit `i` of the result is the XOR of bits `0..=i`.
#[inline(always)]
fn running_xor_by_shifts(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |bits, shift| bits ^ bits << shift)
}

/// Eight bytes at a time, in ordinary registers.
#[cfg(any(test, not(target_arch = "aarch64")))]
mod portable {
    use super::*;

    fn matches(block: &[u8; BLOCK], byte: u8) -> u64 {
        const LOW_BITS: u64 = u64::from_ne_bytes([0x7f; 8]);
        block.as_chunks::<8>().0.iter().rev().fold(0, |mask, word| {
            let difference = u64::from_le_bytes(*word) ^ u64::from_ne_bytes([byte; 8]);
            let is_zero = !(((difference & LOW_BITS) + LOW_BITS) | difference | LOW_BITS) >> 7;
            // The product gathers the low bit of each byte in the top byte.
            mask << 8 | is_zero.wrapping_mul(0x0102_0408_1020_4080) >> 56
        })
    }

    pub(super) fn index(text: &Text, dialect: Dialect) -> Option<Fields> {
        let classify = |block: &[u8; BLOCK]| Masks {
            quotes: matches(block, dialect.quote),
            delimiters: matches(block, dialect.delimiter),
            line_feeds: matches(block, b'\n'),
            returns: matches(block, b'\r'),
        };
        index_with(text, dialect, classify, running_xor_by_shifts)
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::*;

    pub(super) fn is_available() -> bool {
        is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("popcnt")
            && is_x86_feature_detected!("pclmulqdq")
    }

    #[target_feature(enable = "avx2,bmi1,bmi2,popcnt,pclmulqdq")]
    pub(super) fn index(text: &Text, dialect: Dialect) -> Option<Fields> {
        let [quote, delimiter, line_feed, cr] = [dialect.quote, dialect.delimiter, b'\n', b'\r']
            .map(|byte| _mm256_set1_epi8(byte as i8));
        let classify = |block: &[u8; BLOCK]| {
            // SAFETY: both loads are within the block, and neither needs alignment.
            let (low, high) = unsafe {
                (
                    _mm256_loadu_si256(block.as_ptr().cast()),
                    _mm256_loadu_si256(block[32..].as_ptr().cast()),
                )
            };
            let half = |bytes, wanted| {
                u64::from(_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, wanted)) as u32)
            };
            let matches = |wanted| half(low, wanted) | half(high, wanted) << 32;
            Masks {
                quotes: matches(quote),
                delimiters: matches(delimiter),
                line_feeds: matches(line_feed),
                returns: matches(cr),
            }
        };
        // A carry-less product with all ones is a running XOR.
        let running_xor = |bits: u64| {
            _mm_cvtsi128_si64(_mm_clmulepi64_si128::<0>(
                _mm_cvtsi64_si128(bits as i64),
                _mm_set1_epi8(-1),
            )) as u64
        };
        index_with(text, dialect, classify, running_xor)
    }
}

#[cfg(target_arch = "aarch64")]
mod neon {
    use std::arch::aarch64::*;

    use super::*;

    #[target_feature(enable = "neon")]
    pub(super) fn index(text: &Text, dialect: Dialect) -> Option<Fields> {
        let bit_of_byte = vreinterpretq_u8_u64(vdupq_n_u64(0x8040_2010_0804_0201));
        let classify = |block: &[u8; BLOCK]| {
            // SAFETY: the load is of exactly the block, and needs no alignment.
            let quarters = unsafe { vld1q_u8_x4(block.as_ptr()) };
            let matches = |byte: u8| {
                let bits = |quarter| vandq_u8(vceqq_u8(quarter, vdupq_n_u8(byte)), bit_of_byte);
                // Three rounds of adding neighbours pack each eight bytes into one.
                let halves = vpaddq_u8(
                    vpaddq_u8(bits(quarters.0), bits(quarters.1)),
                    vpaddq_u8(bits(quarters.2), bits(quarters.3)),
                );
                vgetq_lane_u64::<0>(vreinterpretq_u64_u8(vpaddq_u8(halves, halves)))
            };
            Masks {
                quotes: matches(dialect.quote),
                delimiters: matches(dialect.delimiter),
                line_feeds: matches(b'\n'),
                returns: matches(b'\r'),
            }
        };
        index_with(text, dialect, classify, running_xor_by_shifts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::io::csv::tests::{DIALECT, random_csv};

    #[test]
    fn this_processor_s_vector_code_agrees_with_the_portable_code() {
        let mut indexed = 0;
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (bytes, _) = random_csv(&mut rng);
            let end = rng.usize(..=bytes.len());
            let text = Text::new(bytes, 0, end, false);
            let fields = index(&text, DIALECT);
            assert_eq!(fields, portable::index(&text, DIALECT), "seed {seed}");
            indexed += usize::from(fields.is_some());
        }
        assert!((100..500).contains(&indexed), "{indexed} texts took the vector path");
    }
}
