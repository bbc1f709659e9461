//! Parquet's hybrid of repeated and bit-packed runs, which holds dictionary codes and NULL marks.

use bytes::Bytes;
use parquet::errors::Result;

use crate::io::parquet::stored::damaged;

/// Bit-packed numbers come in groups of this many, which fill a whole number of bytes.
const GROUP: usize = 8;

enum Run {
    Repeated(u32),
    /// The place of the next number, in bits from the start of the bytes.
    Packed(usize),
}

pub(super) struct Runs {
    bytes: Bytes,
    width: usize,
    run: Run,
    left_in_run: usize,
    next_header: usize,
}

impl Runs {
    /// Numbers of `width` bits.
    pub fn new(bytes: Bytes, width: u8) -> Result<Self> {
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
        let mut numbers = vec![0; count];
        let mut rest = numbers.as_mut_slice();
        while !rest.is_empty() {
            self.open_run()?;
            let part;
            (part, rest) = rest.split_at_mut(self.left_in_run.min(rest.len()));
            self.left_in_run -= part.len();
            match &mut self.run {
                Run::Repeated(value) => part.fill(*value),
                Run::Packed(bit) => {
                    let end = *bit + part.len() * self.width;
                    if end > self.bytes.len() * 8 {
                        return Err(ends_early());
                    }
                    unpack(&self.bytes, std::mem::replace(bit, end), self.width, part);
                }
            }
        }
        Ok(numbers)
    }

    /// Reads headers until a run has a number left.
    fn open_run(&mut self) -> Result<()> {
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
        ($($width:literal)*) => {
            match width {
                $($width if bit.is_multiple_of(8) => {
                    unpack_groups::<$width>(&bytes[bit / 8..], numbers)
                })*
                _ => 0,
            }
        };
    }
    let done = by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18);
    for (index, number) in numbers.iter_mut().enumerate().skip(done) {
        let at = bit + index * width;
        let word = match bytes[at / 8..].first_chunk() {
            Some(eight) => u64::from_le_bytes(*eight),
            None => bytes[at / 8..].iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        *number = (word >> (at % 8) & ((1 << width) - 1)) as u32;
    }
}

/// Unpacks whole groups, where every shift is a constant, and tells how many numbers that made.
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
