//! Finds the fields of well-formed CSV 64 bytes at a time.
//!
//! Each block becomes 64-bit masks: its quotes, delimiters, LFs and CRs. The running XOR of the
//! quotes marks the bytes inside quoted fields, and the separators that are left are the ends of
//! fields. A few more bit operations prove that every quote opens or closes a field. If one does
//! not, or a record has the wrong width, the text is left to the plain path.

use std::mem::MaybeUninit;

use super::field::{Depth, Fields};
use super::text::Text;

const BLOCK: usize = 64;

/// All that the vector path knows of a dialect and a table.
#[derive(Clone, Copy)]
pub(super) struct Format {
    pub delimiter: u8,
    pub quote: u8,
    /// The fields of every record.
    pub width: usize,
}

/// Bit `i` is set if byte `i` of the block is that character.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Masks {
    quotes: u64,
    delimiters: u64,
    line_feeds: u64,
    returns: u64,
    /// LFs and CRs alike, which can be found together for less than each apart.
    line_ends: u64,
}

/// Which line ends a scan expects.
#[derive(Clone, Copy)]
enum LineEnds {
    /// Most texts have no CR, and are scanned with less work.
    Lf,
    LfOrCrLf,
}

pub(super) struct Index {
    pub fields: Fields,
    /// The starts of the records that `is_unusual` picked out.
    pub unusual: Vec<usize>,
}

/// `None` if the text needs the plain path.
pub(super) fn index(
    text: &Text,
    format: Format,
    depth: Depth,
    is_unusual: impl Fn(usize) -> bool,
) -> Option<Index> {
    let stride = if depth == Depth::Fields { format.width } else { 1 };
    let buffer = text.buffer.as_slice();
    let attempt = |expected: LineEnds| {
        let fields = find_separators(text, format, depth, expected)?;
        // One pass does two jobs, since each record's edge has to be fetched from memory again.
        let mut unusual = Vec::new();
        let mut start = fields.starts[0] as usize;
        for record in fields.starts[1..].chunks_exact(stride) {
            let end = record[stride - 1] as usize;
            // Each record has one line end, so if an LF ends them all, none ends another field.
            if buffer[end - 1] != b'\n' {
                return None;
            } else if is_unusual(start) {
                unusual.push(start);
            }
            start = end;
        }
        Some(Index { fields, unusual })
    };
    let first_end = memchr::memchr2(b'\n', b'\r', text.bytes());
    let starts_with_lf = first_end.is_some_and(|at| text.bytes()[at] == b'\n');
    if starts_with_lf && let Some(index) = attempt(LineEnds::Lf) {
        return Some(index);
    }
    attempt(LineEnds::LfOrCrLf)
}

fn find_separators(
    text: &Text,
    format: Format,
    depth: Depth,
    expected: LineEnds,
) -> Option<Fields> {
    #[cfg(target_arch = "x86_64")]
    if avx512::is_available() {
        // SAFETY: the processor has the features that the function is compiled for.
        return unsafe { avx512::index(text, format, depth, expected) };
    }
    #[cfg(target_arch = "x86_64")]
    if avx2::is_available() {
        // SAFETY: the processor has the features that the function is compiled for.
        return unsafe { avx2::index(text, format, depth, expected) };
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: every ARM64 processor has NEON.
    return unsafe { neon::index(text, format, depth, expected) };
    #[cfg(not(target_arch = "aarch64"))]
    portable::index(text, format, depth, expected)
}

/// Inlined into each caller, so that it is compiled with the caller's instruction set.
#[inline(always)]
fn index_with(
    text: &Text,
    format: Format,
    depth: Depth,
    expected: LineEnds,
    classify: impl Fn(&[u8; BLOCK]) -> Masks + Copy,
    running_xor: impl Fn(u64) -> u64 + Copy,
    write_fields: impl Fn(u64, Starts) + Copy,
) -> Option<Fields> {
    let width = format.width;
    match (expected, depth) {
        (LineEnds::Lf, Depth::Records) => {
            scan::<false, false>(text, width, classify, running_xor, write_fields)
        }
        (LineEnds::Lf, Depth::Fields) => {
            scan::<false, true>(text, width, classify, running_xor, write_fields)
        }
        (_, Depth::Records) => {
            scan::<true, false>(text, width, classify, running_xor, write_fields)
        }
        (_, Depth::Fields) => scan::<true, true>(text, width, classify, running_xor, write_fields),
    }
}

/// What a scan carries from block to block.
#[derive(Default)]
struct Scanner {
    /// What the last byte of the previous block was, as the lowest bit.
    was_inside: u64,
    was_separator: u64,
    was_closing: u64,
    was_return: u64,
    /// Not zero once a block has had a misplaced quote, a lone CR or a record of the wrong width.
    faults: u64,
    /// Not zero once a block has had a doubled quote.
    escapes: u64,
    /// Not zero once a block has had a CR outside quotes.
    returns: u64,
    records: usize,
    separators: usize,
}

/// The bytes of a block that end something.
struct Ends {
    /// Delimiters and line ends, each of which ends a field.
    separators: u64,
    line_ends: u64,
}

/// Slots for the starts in one block, the first of whose bytes ends at `origin`.
struct Starts<'a> {
    slots: &'a mut [MaybeUninit<u32>; BLOCK],
    origin: u32,
}

impl Starts<'_> {
    /// Writes where the text after the first of `ends` starts, or anything if there is none.
    #[inline(always)]
    fn write(&mut self, slot: usize, ends: u64) {
        self.slots[slot % BLOCK].write(self.origin.wrapping_add(ends.trailing_zeros()));
    }
}

#[inline(always)]
fn without_first(bits: u64) -> u64 {
    bits & bits.wrapping_sub(1)
}

impl Scanner {
    /// The ends of the fields and of the records among the `real` bytes of a block. Unless `CRLF`,
    /// a CR ends a record as LF does.
    #[inline(always)]
    fn ends<const CRLF: bool>(&mut self, masks: Masks, quoted: u64, real: u64) -> Ends {
        // An opening quote counts as inside, and a closing one as outside.
        let inside = quoted ^ self.was_inside.wrapping_neg();
        let outside = !inside & real;
        let opening = masks.quotes & inside;
        let closing = masks.quotes & outside;
        let line_ends = (if CRLF { masks.line_feeds } else { masks.line_ends }) & outside;
        let returns = if CRLF { masks.returns & outside } else { 0 };
        let separators = masks.delimiters & outside | line_ends;

        let after_closing = closing << 1 | self.was_closing;
        let misplaced_opening = opening & !(separators << 1 | self.was_separator | after_closing);
        let text_after_closing = after_closing & !(separators | returns | opening);
        let lone_return = (returns << 1 | self.was_return) & !line_ends;
        self.faults |= (misplaced_opening | text_after_closing | lone_return) & real;
        self.escapes |= opening & after_closing;
        self.returns |= returns;
        self.was_inside = inside >> 63;
        self.was_separator = separators >> 63;
        self.was_closing = closing >> 63;
        self.was_return = returns >> 63;
        Ends { separators, line_ends }
    }

    /// Starts are written several at a time, real or not, so that the branches are few.
    #[inline(always)]
    fn write_fields(mut separators: u64, mut starts: Starts) {
        let count = separators.count_ones() as usize;
        let mut write = |from: usize, to: usize| {
            for slot in from..to {
                starts.write(slot, separators);
                separators = without_first(separators);
            }
        };
        write(0, 8);
        if count > 8 {
            write(8, 12);
            if count > 12 {
                write(12, 16);
                if count > 16 {
                    write(16, count);
                }
            }
        }
    }

    /// Checks that each line end is the `width`-th separator of its record.
    #[inline(always)]
    fn write_records(&mut self, separators: u64, mut ends: u64, width: usize, mut starts: Starts) {
        for slot in 0.. {
            starts.write(slot, ends);
            let up_to_end = (separators & (ends ^ ends.wrapping_sub(1))).count_ones() as usize;
            let misfit = (self.separators + up_to_end) ^ ((self.records + slot + 1) * width);
            self.faults |= std::hint::select_unpredictable(ends == 0, 0, misfit as u64);
            ends = without_first(ends);
            if ends == 0 {
                break;
            }
        }
    }
}

#[inline(always)]
fn scan<const CRLF: bool, const FIELDS: bool>(
    text: &Text,
    width: usize,
    classify: impl Fn(&[u8; BLOCK]) -> Masks,
    running_xor: impl Fn(u64) -> u64,
    write_fields: impl Fn(u64, Starts),
) -> Option<Fields> {
    let length = text.range.len();
    let (blocks, _) =
        text.buffer[text.range.start..][..(length / BLOCK + 1) * BLOCK].as_chunks::<BLOCK>();
    let (last, blocks) = blocks.split_last()?;
    // Every offset must fit in 32 bits.
    u32::try_from(text.range.end).ok()?;
    let mut starts: Vec<u32> = Vec::with_capacity(length + 1 + BLOCK);
    starts.push(text.range.start as u32);
    let spare = starts.spare_capacity_mut();
    let mut origin = text.range.start as u32 + 1;
    let mut scanner = Scanner { was_separator: 1, ..Scanner::default() };
    // A macro, since a closure that is called twice may not be inlined.
    macro_rules! step {
        ($block:expr, $real:expr) => {
            let masks = classify($block);
            let quoted = running_xor(masks.quotes);
            let Ends { separators, line_ends } = scanner.ends::<CRLF>(masks, quoted, $real);
            let written = if FIELDS { scanner.separators } else { scanner.records };
            let starts = Starts { slots: spare.get_mut(written..)?.first_chunk_mut()?, origin };
            match FIELDS {
                true => write_fields(separators, starts),
                false => scanner.write_records(separators, line_ends, width, starts),
            }
            scanner.separators += separators.count_ones() as usize;
            scanner.records += line_ends.count_ones() as usize;
        };
    }
    for block in blocks {
        step!(block, u64::MAX);
        origin = origin.wrapping_add(BLOCK as u32);
    }
    step!(last, (1 << (length % BLOCK)) - 1);

    let stride = if FIELDS { width } else { 1 };
    let written = if FIELDS { scanner.separators } else { scanner.records };
    let complete = scanner.records.checked_mul(stride).filter(|starts| *starts <= written)?;
    // SAFETY: each block wrote a slot for each of its ends, right after those of the block before.
    unsafe { starts.set_len(1 + complete) };
    let has_escapes = scanner.escapes != 0;
    let has_returns = scanner.returns != 0;
    (scanner.faults == 0).then_some(Fields { starts, has_escapes, has_returns })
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

    pub(super) fn index(
        text: &Text,
        format: Format,
        depth: Depth,
        expected: LineEnds,
    ) -> Option<Fields> {
        let classify = |block: &[u8; BLOCK]| Masks {
            quotes: matches(block, format.quote),
            delimiters: matches(block, format.delimiter),
            line_feeds: matches(block, b'\n'),
            returns: matches(block, b'\r'),
            line_ends: matches(block, b'\n') | matches(block, b'\r'),
        };
        index_with(
            text,
            format,
            depth,
            expected,
            classify,
            running_xor_by_shifts,
            Scanner::write_fields,
        )
    }
}

#[cfg(target_arch = "x86_64")]
pub(super) mod avx2 {
    use std::arch::x86_64::*;

    use super::*;

    pub(in crate::io::csv) fn is_available() -> bool {
        is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("popcnt")
            && is_x86_feature_detected!("pclmulqdq")
    }

    /// A carry-less product with all ones is a running XOR.
    #[inline]
    #[target_feature(enable = "pclmulqdq")]
    pub(super) fn running_xor(bits: u64) -> u64 {
        let product = _mm_clmulepi64_si128::<0>(_mm_cvtsi64_si128(bits as i64), _mm_set1_epi8(-1));
        _mm_cvtsi128_si64(product) as u64
    }

    #[target_feature(enable = "avx2,bmi1,bmi2,popcnt,pclmulqdq")]
    pub(super) fn index(
        text: &Text,
        format: Format,
        depth: Depth,
        expected: LineEnds,
    ) -> Option<Fields> {
        let [quote, delimiter, line_feed, cr] =
            [format.quote, format.delimiter, b'\n', b'\r'].map(|byte| _mm256_set1_epi8(byte as i8));
        // Looked up by its low four bits, a byte finds itself only if it is an LF or a CR.
        let line_ends = _mm256_broadcastsi128_si256(_mm_setr_epi8(
            -1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 10, 0, 0, 13, 0, 0,
        ));
        let classify = |block: &[u8; BLOCK]| {
            // SAFETY: the load is of the first half of the block, and needs no alignment.
            let low = unsafe { _mm256_loadu_si256(block.as_ptr().cast()) };
            // SAFETY: the load is of the second half of the block, and needs no alignment.
            let high = unsafe { _mm256_loadu_si256(block[32..].as_ptr().cast()) };
            let half = |bytes, wanted| {
                u64::from(_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, wanted)) as u32)
            };
            let matches = |wanted| half(low, wanted) | half(high, wanted) << 32;
            Masks {
                quotes: matches(quote),
                delimiters: matches(delimiter),
                line_feeds: matches(line_feed),
                returns: matches(cr),
                line_ends: half(low, _mm256_shuffle_epi8(line_ends, low))
                    | half(high, _mm256_shuffle_epi8(line_ends, high)) << 32,
            }
        };
        let running_xor = |bits| running_xor(bits);
        index_with(text, format, depth, expected, classify, running_xor, Scanner::write_fields)
    }
}

/// A whole block is one register, and one instruction lists the places of its separators.
#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::*;

    use super::*;

    pub(super) fn is_available() -> bool {
        avx2::is_available()
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vbmi2")
    }

    #[target_feature(enable = "avx512bw,avx512vbmi2,bmi1,bmi2,popcnt,pclmulqdq")]
    pub(super) fn index(
        text: &Text,
        format: Format,
        depth: Depth,
        expected: LineEnds,
    ) -> Option<Fields> {
        // SAFETY: the load is of exactly the block, and needs no alignment.
        let load = |block: &[u8; BLOCK]| unsafe { _mm512_loadu_si512(block.as_ptr().cast()) };
        let [quote, delimiter, line_feed, cr] =
            [format.quote, format.delimiter, b'\n', b'\r'].map(|byte| _mm512_set1_epi8(byte as i8));
        // Looked up by its low four bits, a byte finds itself only if it is an LF or a CR.
        let line_ends = _mm512_broadcast_i32x4(_mm_setr_epi8(
            -1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 10, 0, 0, 13, 0, 0,
        ));
        let classify = |block: &[u8; BLOCK]| {
            let bytes = load(block);
            Masks {
                quotes: _mm512_cmpeq_epi8_mask(bytes, quote),
                delimiters: _mm512_cmpeq_epi8_mask(bytes, delimiter),
                line_feeds: _mm512_cmpeq_epi8_mask(bytes, line_feed),
                returns: _mm512_cmpeq_epi8_mask(bytes, cr),
                line_ends: _mm512_cmpeq_epi8_mask(bytes, _mm512_shuffle_epi8(line_ends, bytes)),
            }
        };
        let all_places = load(&std::array::from_fn(|place| place as u8));
        let write_fields = |separators: u64, Starts { slots, origin }: Starts| {
            let places = _mm512_maskz_compress_epi8(separators, all_places);
            let mut write = |quarter: usize, places: __m128i| {
                let starts = _mm512_add_epi32(
                    _mm512_cvtepu8_epi32(places),
                    _mm512_set1_epi32(origin as i32),
                );
                let slots = &mut slots[16 * quarter..][..16];
                // SAFETY: the store is of exactly those slots, and needs no alignment.
                unsafe { _mm512_storeu_si512(slots.as_mut_ptr().cast(), starts) };
            };
            write(0, _mm512_castsi512_si128(places));
            if separators.count_ones() > 16 {
                write(1, _mm512_extracti32x4_epi32::<1>(places));
                write(2, _mm512_extracti32x4_epi32::<2>(places));
                write(3, _mm512_extracti32x4_epi32::<3>(places));
            }
        };
        let running_xor = |bits| avx2::running_xor(bits);
        index_with(text, format, depth, expected, classify, running_xor, write_fields)
    }
}

#[cfg(target_arch = "aarch64")]
mod neon {
    use std::arch::aarch64::*;

    use super::*;

    #[target_feature(enable = "neon")]
    pub(super) fn index(
        text: &Text,
        format: Format,
        depth: Depth,
        expected: LineEnds,
    ) -> Option<Fields> {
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
                quotes: matches(format.quote),
                delimiters: matches(format.delimiter),
                line_feeds: matches(b'\n'),
                returns: matches(b'\r'),
                line_ends: matches(b'\n') | matches(b'\r'),
            }
        };
        index_with(
            text,
            format,
            depth,
            expected,
            classify,
            running_xor_by_shifts,
            Scanner::write_fields,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::io::csv::scan::tests::random_csv;

    const FORMAT: Format = Format { delimiter: b',', quote: b'"', width: 3 };

    #[test]
    fn this_processor_s_vector_code_agrees_with_the_portable_code() {
        let mut indexed = 0;
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (bytes, _) = random_csv(&mut rng);
            let end = rng.usize(..=bytes.len());
            let text = Text::new(bytes, 0, end, false);
            for expected in [LineEnds::Lf, LineEnds::LfOrCrLf] {
                let portable = portable::index(&text, FORMAT, Depth::Fields, expected);
                assert_eq!(
                    find_separators(&text, FORMAT, Depth::Fields, expected),
                    portable,
                    "seed {seed}"
                );
                #[cfg(target_arch = "x86_64")]
                if avx2::is_available() {
                    // SAFETY: the processor has the features that the function is compiled for.
                    let narrower = unsafe { avx2::index(&text, FORMAT, Depth::Fields, expected) };
                    assert_eq!(narrower, portable, "seed {seed}");
                }
            }
            let fields = index(&text, FORMAT, Depth::Fields, |_| false).map(|it| it.fields);
            let every_record =
                |all: &Fields| all.starts.iter().copied().step_by(FORMAT.width).collect();
            let records =
                index(&text, FORMAT, Depth::Records, |_| false).map(|it| it.fields.starts);
            assert_eq!(records, fields.as_ref().map(every_record), "seed {seed}");
            indexed += usize::from(fields.is_some());
        }
        assert!((100..500).contains(&indexed), "{indexed} texts took the vector path");
    }
}
