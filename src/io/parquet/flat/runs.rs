//! Parquet's hybrid of repeated and bit-packed runs, which holds dictionary codes and NULL marks.

use arrow::buffer::Buffer;
use parquet::errors::Result;

use crate::data::vectorised;
use crate::io::parquet::stored::damaged;

/// Bit-packed numbers come in groups of this many, which fill a whole number of bytes.
const GROUP: usize = 8;

enum Run {
    Repeated(u32),
    /// The place of the next number, in bits from the start of the bytes.
    Packed(usize),
}

pub(super) struct Runs {
    bytes: Buffer,
    width: usize,
    run: Run,
    left_in_run: usize,
    next_header: usize,
}

impl Runs {
    /// Numbers of `width` bits.
    pub fn new(bytes: Buffer, width: u8) -> Result<Self> {
        if width > 32 {
            return Err(damaged(format!("a page has codes of {width} bits")));
        }
        let width = width.into();
        let run = Run::Repeated(0);
        Ok(Self { bytes, width, run, left_in_run: 0, next_header: 0 })
    }

    /// Skips the next `count` numbers if they are all `value`, and in one run.
    pub fn skip_repeated(&mut self, value: u32, count: usize) -> Result<bool> {
        self.open_run()?;
        let is_so =
            matches!(self.run, Run::Repeated(own) if own == value) && self.left_in_run >= count;
        self.left_in_run -= if is_so { count } else { 0 };
        Ok(is_so)
    }

    pub fn read(&mut self, count: usize) -> Result<Vec<u32>> {
        // A short run is written as a block of a fixed size, whose excess the next overwrites.
        const BLOCK: usize = 16;
        let mut numbers = vec![0; count + BLOCK];
        let mut done = 0;
        while done < count {
            self.open_run()?;
            let length = self.left_in_run.min(count - done);
            let rest = &mut numbers[done..];
            self.left_in_run -= length;
            done += length;
            match &mut self.run {
                Run::Repeated(value) if length <= BLOCK => rest[..BLOCK].fill(*value),
                Run::Repeated(value) => rest[..length].fill(*value),
                Run::Packed(bit) => {
                    let end = *bit + length * self.width;
                    if end > self.bytes.len() * 8 {
                        return Err(ends_early());
                    }
                    unpack(
                        &self.bytes,
                        std::mem::replace(bit, end),
                        self.width,
                        &mut rest[..length],
                    );
                }
            }
        }
        numbers.truncate(count);
        Ok(numbers)
    }

    pub fn skip(&mut self, mut count: usize) -> Result<()> {
        while count > 0 {
            self.open_run()?;
            let skipped = self.left_in_run.min(count);
            if let Run::Packed(bit) = &mut self.run {
                *bit += skipped * self.width;
            }
            self.left_in_run -= skipped;
            count -= skipped;
        }
        Ok(())
    }

    /// Opens a run whose header is one byte, as that of each short run is, with one load.
    #[inline(always)]
    fn open_short_run(&mut self) {
        let bytes = self.bytes.get(self.next_header..).and_then(<[u8]>::first_chunk);
        let Some(word) = bytes.map(|bytes| u64::from_le_bytes(*bytes)).filter(|it| it & 0x80 == 0)
        else {
            return;
        };
        let start = self.next_header + 1;
        let count = (word >> 1 & 0x3f) as usize;
        if word & 1 == 1 {
            self.run = Run::Packed(start * 8);
            self.left_in_run = count * GROUP;
            self.next_header = start + count * self.width;
        } else {
            let value_bytes = self.width.div_ceil(8);
            self.run = Run::Repeated((word >> 8 & ((1 << (8 * value_bytes)) - 1)) as u32);
            self.left_in_run = count;
            self.next_header = start + value_bytes;
        }
    }

    /// Reads headers until a run has a number left.
    #[inline(always)]
    fn open_run(&mut self) -> Result<()> {
        if self.left_in_run == 0 {
            self.open_short_run();
        }
        if self.left_in_run == 0 { self.open_any_run() } else { Ok(()) }
    }

    fn open_any_run(&mut self) -> Result<()> {
        while self.left_in_run == 0 {
            let rest = self.bytes.get(self.next_header..).unwrap_or_default();
            let last =
                rest.iter().take(5).position(|byte| byte & 0x80 == 0).ok_or_else(ends_early)?;
            let header =
                rest[..=last].iter().rfold(0, |all, byte| all << 7 | usize::from(byte & 0x7f));
            let start = self.next_header + last + 1;
            let count = header >> 1;
            if header & 1 == 1 {
                self.run = Run::Packed(start * 8);
                self.left_in_run = count * GROUP;
                self.next_header = start + count * self.width;
            } else {
                self.next_header = start + self.width.div_ceil(8);
                let value = self.bytes.get(start..self.next_header).ok_or_else(ends_early)?;
                let value = value.iter().rfold(0, |all, &byte| all << 8 | u32::from(byte));
                self.run = Run::Repeated(value);
                self.left_in_run = count;
            }
        }
        Ok(())
    }
}

pub(super) fn ends_early() -> parquet::errors::ParquetError {
    damaged("a page ends before its last value")
}

/// Fills `numbers` from those of `width` bits that start at `bit`.
fn unpack(bytes: &[u8], bit: usize, width: usize, numbers: &mut [u32]) {
    macro_rules! by_width {
        ($bytes:expr, $numbers:expr; $($width:literal)*) => {
            match width {
                $($width => vectorised(
                    #[inline(always)]
                    || unpack_groups::<$width>($bytes, $numbers),
                ),)*
                _ => 0,
            }
        };
    }
    // The numbers before the first that starts a byte are taken one at a time, as the last are.
    let starts_a_byte = |&index: &usize| (bit + index * width).is_multiple_of(8);
    let first = (0..numbers.len()).find(starts_a_byte).unwrap_or(numbers.len());
    let whole = &bytes[(bit + first * width) / 8..];
    let done =
        by_width!(whole, &mut numbers[first..]; 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18);
    for index in (0..first).chain(first + done..numbers.len()) {
        let at = bit + index * width;
        let word = match bytes[at / 8..].first_chunk() {
            Some(eight) => u64::from_le_bytes(*eight),
            None => bytes[at / 8..].iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        numbers[index] = (word >> (at % 8) & ((1 << width) - 1)) as u32;
    }
}

/// Unpacks whole groups, where every shift is a constant, and tells how many numbers that made.
#[inline(always)]
fn unpack_groups<const WIDTH: usize>(bytes: &[u8], numbers: &mut [u32]) -> usize {
    let mut done = 0;
    for group in numbers.as_chunks_mut::<GROUP>().0 {
        let Some(window) = bytes[done / GROUP * WIDTH..].first_chunk::<24>() else { break };
        *group = std::array::from_fn(|index| {
            let at = index * WIDTH;
            let word = u32::from_le_bytes(*window[at / 8..].first_chunk().unwrap_or(&[0; 4]));
            word >> (at % 8) & ((1 << WIDTH) - 1)
        });
        done += GROUP;
    }
    done
}
