//! Parses the commonest formats of numbers and dates four fields at a time, with AVX2.
//!
//! Each field has a 64-bit lane in two vectors, for its first eight bytes and its next eight. A
//! field in any other format is only marked, and left to [`Parse`](crate::io::field::Parse).

use std::arch::x86_64::*;
use std::ops::Range;

use super::vector::avx2::is_available;
use crate::io::field::Common;

const LANES: usize = 4;

/// Fills `values` with the bits of the value of each `field` of `data`, and gives the rows that it
/// could not read, in order. `None` if the processor lacks the instructions.
#[inline(always)]
pub(super) fn parse(
    format: Common,
    data: &[u8],
    field: impl Fn(usize) -> Range<usize>,
    values: &mut [u64],
) -> Option<Vec<usize>> {
    // SAFETY: the processor has the features that the function is compiled for.
    is_available().then(|| unsafe { parse_with_avx2(format, data, field, values) })
}

#[target_feature(enable = "avx2")]
fn parse_with_avx2(
    format: Common,
    data: &[u8],
    field: impl Fn(usize) -> Range<usize>,
    values: &mut [u64],
) -> Vec<usize> {
    match format {
        Common::Integer => each_four(data, field, values, |fields| integers(fields)),
        Common::Double => each_four(data, field, values, |fields| doubles(fields)),
        Common::Date => each_four(data, field, values, |fields| dates(fields)),
    }
}

/// Four fields. Bytes past the end of one are those that follow it in the text.
#[derive(Clone, Copy)]
struct Fields {
    first: __m256i,
    second: __m256i,
    /// The length, in bits.
    length: __m256i,
}

/// The values of four fields.
struct Parsed {
    values: __m256i,
    /// A lane is zero if its value is right.
    faults: __m256i,
}

#[inline]
#[target_feature(enable = "avx2")]
fn each_four(
    data: &[u8],
    field: impl Fn(usize) -> Range<usize>,
    values: &mut [u64],
    parse: impl Fn(Fields) -> Parsed,
) -> Vec<usize> {
    let mut unread = Vec::new();
    let rows = values.len();
    let load = |field: &Range<usize>| {
        let bytes = &data[field.start..field.start + 16];
        // SAFETY: the load is of exactly those bytes, and needs no alignment.
        unsafe { _mm_loadu_si128(bytes.as_ptr().cast()) }
    };
    for (four, slots) in values.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
        let row = four * LANES;
        let a = field(row);
        let b = field(row + 1);
        let c = field(row + 2);
        let d = field(row + 3);
        let even = _mm256_set_m128i(load(&c), load(&a));
        let odd = _mm256_set_m128i(load(&d), load(&b));
        let length = |field: Range<usize>| field.end.wrapping_sub(field.start) as i64;
        let Parsed { values: parsed, faults } = parse(Fields {
            first: _mm256_unpacklo_epi64(even, odd),
            second: _mm256_unpackhi_epi64(even, odd),
            length: _mm256_slli_epi64::<3>(_mm256_setr_epi64x(
                length(a),
                length(b),
                length(c),
                length(d),
            )),
        });
        // SAFETY: the store is of exactly the four slots, and needs no alignment.
        unsafe { _mm256_storeu_si256(slots.as_mut_ptr().cast(), parsed) };
        if _mm256_testz_si256(faults, faults) == 0 {
            let valid_lanes =
                _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpeq_epi64(faults, words(0))));
            note_unread(&mut unread, row, valid_lanes);
        }
    }
    unread.extend(rows - rows % LANES..rows);
    unread
}

#[inline(never)]
fn note_unread(unread: &mut Vec<usize>, first_row: usize, valid_lanes: i32) {
    let faulty = (0..LANES).filter(|lane| valid_lanes >> lane & 1 == 0);
    unread.extend(faulty.map(|lane| first_row + lane));
}

#[inline]
#[target_feature(enable = "avx2")]
fn words(word: u64) -> __m256i {
    _mm256_set1_epi64x(word as i64)
}

#[inline]
#[target_feature(enable = "avx2")]
fn bytes(byte: u8) -> __m256i {
    _mm256_set1_epi8(byte as i8)
}

#[inline]
#[target_feature(enable = "avx2")]
fn any<const N: usize>(faults: [__m256i; N]) -> __m256i {
    let mut all = words(0);
    for fault in faults {
        all = _mm256_or_si256(all, fault);
    }
    all
}

/// Each byte minus `'0'`, so that a digit is its own value.
#[inline]
#[target_feature(enable = "avx2")]
fn as_digits(text: __m256i) -> __m256i {
    _mm256_xor_si256(text, bytes(b'0'))
}

/// Not zero where a byte of either is above 9.
#[inline]
#[target_feature(enable = "avx2")]
fn non_digits(a: __m256i, b: __m256i) -> __m256i {
    _mm256_subs_epu8(_mm256_max_epu8(a, b), bytes(9))
}

/// Joins neighbouring digits into four numbers of two, in 16-bit lanes.
#[inline]
#[target_feature(enable = "avx2")]
fn pairs(digits: __m256i) -> __m256i {
    _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10))
}

/// The value of sixteen digits, the eight of `high` and then those of `low`.
#[inline]
#[target_feature(enable = "avx2")]
fn number(high: __m256i, low: __m256i) -> __m256i {
    let fours = |digits| _mm256_madd_epi16(pairs(digits), _mm256_set1_epi32(1 << 16 | 100));
    let all_fours = _mm256_or_si256(fours(high), _mm256_slli_epi32::<16>(fours(low)));
    // Each lane now has the first half of `high` and of `low`, then the second half of each.
    let in_order =
        _mm256_shufflehi_epi16::<0b11_01_10_00>(_mm256_shufflelo_epi16::<0b11_01_10_00>(all_fours));
    let eights = _mm256_madd_epi16(in_order, _mm256_set1_epi32(1 << 16 | 10_000));
    _mm256_add_epi64(_mm256_mul_epu32(eights, words(100_000_000)), _mm256_srli_epi64::<32>(eights))
}

/// The digits of a number, with a zero for any minus sign.
struct Signed {
    first: __m256i,
    /// All ones if there is a sign.
    is_negative: __m256i,
    /// The length of the sign, in bits.
    sign: __m256i,
}

impl Signed {
    #[inline]
    #[target_feature(enable = "avx2")]
    fn new(first: __m256i) -> Self {
        let head = _mm256_and_si256(first, words(0xff));
        let is_negative = _mm256_cmpeq_epi64(head, words(b'-'.into()));
        let as_zero = _mm256_and_si256(is_negative, words((b'-' ^ b'0').into()));
        let sign = _mm256_and_si256(is_negative, words(8));
        Self { first: as_digits(_mm256_xor_si256(first, as_zero)), is_negative, sign }
    }

    /// Not zero if the whole part, in the first `length` bits, has no digit or a leading zero.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn bad_whole_part(&self, length: __m256i) -> __m256i {
        let unsigned = _mm256_sub_epi64(length, self.sign);
        let leading = _mm256_and_si256(_mm256_srlv_epi64(self.first, self.sign), words(0xff));
        let is_padded = _mm256_and_si256(
            _mm256_cmpeq_epi64(leading, words(0)),
            _mm256_cmpgt_epi64(unsigned, words(8)),
        );
        _mm256_or_si256(is_padded, _mm256_cmpgt_epi64(words(8), unsigned))
    }
}

/// A sign and digits, sixteen bytes at most. A shift by 64 or more, or by less than 0, gives zero.
#[inline]
#[target_feature(enable = "avx2")]
fn integers(Fields { first, second, length }: Fields) -> Parsed {
    let signed = Signed::new(first);
    let first = signed.first;
    let second = as_digits(second);
    let room = _mm256_sub_epi64(words(128), length);
    let excess = _mm256_sub_epi64(length, words(64));
    let high = _mm256_sllv_epi64(first, room);
    let low = any([
        _mm256_sllv_epi64(first, _mm256_sub_epi64(words(64), length)),
        _mm256_srlv_epi64(first, excess),
        _mm256_sllv_epi64(second, room),
    ]);
    let too_long = _mm256_cmpgt_epi64(length, words(128));
    let magnitude = number(high, low);
    let values =
        _mm256_sub_epi64(_mm256_xor_si256(magnitude, signed.is_negative), signed.is_negative);
    let faults = any([non_digits(high, low), too_long, signed.bad_whole_part(length)]);
    Parsed { values, faults }
}

/// A sign and digits, seven bytes at most, and a point and up to eight more digits. A hundred
/// million times such a number is exact as a double, so the quotient is correctly rounded.
#[inline]
#[target_feature(enable = "avx2")]
fn doubles(Fields { first, second, length }: Fields) -> Parsed {
    let points = _mm256_cmpeq_epi8(first, bytes(b'.'));
    let before_point = _mm256_andnot_si256(points, _mm256_sub_epi64(points, words(1)));
    let point = _mm256_sad_epu8(_mm256_and_si256(before_point, bytes(8)), words(0));
    let whole_length = _mm256_min_epu32(point, length);
    let signed = Signed::new(first);
    let whole = _mm256_sllv_epi64(signed.first, _mm256_sub_epi64(words(64), whole_length));

    let skipped = _mm256_add_epi64(whole_length, words(8));
    let after_point = _mm256_or_si256(
        _mm256_srlv_epi64(signed.first, skipped),
        _mm256_sllv_epi64(as_digits(second), _mm256_sub_epi64(words(64), skipped)),
    );
    let fraction_length = _mm256_sub_epi64(_mm256_max_epu32(length, skipped), skipped);
    let past_end = _mm256_sllv_epi64(words(u64::MAX), fraction_length);
    let fraction = _mm256_andnot_si256(past_end, after_point);
    let too_long = _mm256_or_si256(
        _mm256_cmpeq_epi64(whole_length, words(64)),
        _mm256_cmpgt_epi64(_mm256_sub_epi64(length, skipped), words(64)),
    );

    // A whole number below 2^52 is the low bits of the double that is 2^52 more.
    let offset = _mm256_set1_pd((1_u64 << 52) as f64);
    let raised = _mm256_or_pd(_mm256_castsi256_pd(number(whole, fraction)), offset);
    let magnitude = _mm256_div_pd(_mm256_sub_pd(raised, offset), _mm256_set1_pd(1e8));
    let values = _mm256_or_si256(
        _mm256_castpd_si256(magnitude),
        _mm256_slli_epi64::<63>(signed.is_negative),
    );
    let faults = any([non_digits(whole, fraction), too_long, signed.bad_whole_part(whole_length)]);
    Parsed { values, faults }
}

/// `YYYY-MM-DD`, but for 29 February and the first century.
#[inline]
#[target_feature(enable = "avx2")]
fn dates(Fields { first, second, length }: Fields) -> Parsed {
    /// From 1 March of the year 0, which is day 1, to 1 January 1970.
    const DAYS_TO_EPOCH: u64 = 719_469;
    let digits = as_digits(any([
        _mm256_and_si256(first, words(0xffff_ffff)),
        _mm256_and_si256(_mm256_srli_epi64::<8>(first), words(0xffff_0000_0000)),
        _mm256_slli_epi64::<48>(second),
    ]));
    let dashes = _mm256_and_si256(first, words(0xff00_00ff_0000_0000));
    let parts = pairs(digits);
    let month = _mm256_and_si256(_mm256_srli_epi64::<32>(parts), words(0xff));
    let day = _mm256_srli_epi64::<48>(parts);
    // The other bytes of a lane are zero, and look up the zero at the start of the table.
    let by_month = |table| _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(table), month);
    let last_day =
        by_month(_mm_setr_epi8(0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 0, 0, 0));

    // Counted from March, a leap day is the last of its year.
    let whole_months = by_month(_mm_setr_epi8(0, 10, 11, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 0, 0));
    let extra_days = by_month(_mm_setr_epi8(0, 6, 7, 0, 1, 1, 2, 2, 3, 4, 4, 5, 5, 0, 0, 0));
    let civil_year = _mm256_madd_epi16(parts, words(1 << 16 | 100));
    let year = _mm256_add_epi64(civil_year, _mm256_cmpgt_epi64(words(3), month));
    // 5243 / 2^19 is close enough to 1 / 100 for any year of four digits.
    let centuries = _mm256_srli_epi64::<19>(_mm256_mul_epu32(year, words(5243)));
    let mut date = _mm256_sub_epi64(day, _mm256_add_epi64(centuries, words(DAYS_TO_EPOCH)));
    for days in [
        _mm256_mul_epu32(year, words(365)),
        _mm256_srli_epi64::<2>(year),
        _mm256_srli_epi64::<2>(centuries),
        _mm256_mul_epu32(whole_months, words(30)),
        extra_days,
    ] {
        date = _mm256_add_epi64(date, days);
    }
    let faults = [
        _mm256_xor_si256(length, words(80)),
        _mm256_xor_si256(dashes, words(0x2d00_002d_0000_0000)),
        non_digits(digits, digits),
        _mm256_cmpgt_epi64(words(100), civil_year),
        _mm256_cmpgt_epi64(month, words(12)),
        _mm256_cmpgt_epi64(day, last_day),
        _mm256_cmpeq_epi64(day, words(0)),
    ];
    Parsed { values: date, faults: any(faults) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::io::field::{Date, Double, Integer, Parse};

    /// Whatever the lanes accept, the full parser reads as the same bits.
    fn agree<P: Parse>(samples: &[&str], bits: fn(P::Value) -> u64) {
        let mut rng = fastrand::Rng::with_seed(5);
        let mut data = Vec::new();
        let mut fields = Vec::new();
        for _ in 0..60_001 {
            let mut text = rng.choice(samples).unwrap().as_bytes().to_vec();
            for _ in 0..rng.usize(..4) {
                let at = rng.usize(..text.len());
                text[at] = *rng.choice(b"000111223456789999.-/: e\xb0").unwrap();
            }
            text.truncate(if rng.bool() { text.len() } else { rng.usize(..=text.len()) });
            fields.push(data.len()..data.len() + text.len());
            data.extend(text);
            data.push(*rng.choice(b",.-1").unwrap());
        }
        data.extend([b'1'; 16]);
        let mut values = vec![0; fields.len()];
        let Some(unread) = parse(P::COMMON.unwrap(), &data, |row| fields[row].clone(), &mut values)
        else {
            return;
        };
        for row in (0..fields.len()).filter(|row| unread.binary_search(row).is_err()) {
            let text = str::from_utf8(&data[fields[row].clone()]).unwrap();
            assert_eq!(Some(values[row]), P::fully(text).map(bits), "{text}");
        }
        assert!(unread.len() < 52_000, "{} were left", unread.len());
    }

    #[test]
    fn lanes_agree_with_the_full_parsers() {
        let integers =
            ["7", "-1234567", "12345678", "-123456789", "9007199254740993", "12345678901234567"];
        agree::<Integer>(&integers, |value| value as u64);
        let doubles =
            ["0.1", "-0.0", "-123456.12345678", "9999999.99999999", "12345678.5", "3.123456789"];
        agree::<Double>(&doubles, f64::to_bits);
        let dates =
            ["2024-02-28", "1900-03-01", "1969-12-31", "2000-01-10", "9999-10-30", "0100-01-011"];
        agree::<Date>(&dates, |value| value as u64);
    }
}
