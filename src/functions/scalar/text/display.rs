//! Numbers drawn for people: sizes with units, and bars.

use std::iter::repeat_n;

use arrow::array::ArrayRef;
use bytesize::ByteSize;

use super::build::write_rows;
use crate::data::Type::{BigInt, Double, UBigInt, Varchar};
use crate::error::quoted;
use crate::functions::Call;
use crate::functions::scalar::Scalars;
use crate::{Error, Result};

const DEFAULT_BAR_WIDTH: f64 = 80.0;
const MAX_BAR_WIDTH: f64 = 1000.0;

/// Blocks from one to seven eighths of a cell wide.
const PARTIAL_BLOCKS: [char; 7] = ['▏', '▎', '▍', '▌', '▋', '▊', '▉'];

pub(super) fn register(functions: &mut Scalars) {
    functions
        .add("format_bytes", "A number of bytes in binary units, such as `1.5 KiB`.")
        .aliases(&["formatReadableSize", "pg_size_pretty"])
        .form([BigInt], Varchar, |call| {
            call.map1(|bytes| size(bytes, 1024, ["KiB", "MiB", "GiB", "TiB", "PiB"]))
        });
    functions
        .add("formatReadableDecimalSize", "A number of bytes in decimal units, such as `1.5 kB`.")
        .form([BigInt], Varchar, |call| {
            call.map1(|bytes| size(bytes, 1000, ["kB", "MB", "GB", "TB", "PB"]))
        });
    functions
        .add("parse_formatted_bytes", "The number of bytes in a size such as `1.5 KiB` or `2 MB`.")
        .form([Varchar], UBigInt, |call| {
            call.map1(|text: &str| match text.parse::<ByteSize>() {
                Ok(size) => Ok(i128::from(size.as_u64())),
                Err(_) => Err(Error::value(format!("{} is not a size", quoted(text)))),
            })
        });
    functions
        .add("bar", "A bar that shows a value between a least and a greatest, 80 wide by default.")
        .form([Double, Double, Double], Varchar, bar)
        .form([Double, Double, Double, Double], Varchar, bar);
}

/// The size is cut, not rounded, to one decimal place.
fn size(bytes: i64, base: u64, units: [&str; 5]) -> String {
    let sign = if bytes < 0 { "-" } else { "" };
    let bytes = bytes.unsigned_abs();
    match bytes.checked_ilog(base).unwrap_or(0).min(units.len() as u32) {
        0 => format!("{sign}{bytes} {}", if bytes == 1 { "byte" } else { "bytes" }),
        power => {
            let tenths = bytes / base.pow(power - 1) * 10 / base;
            format!("{sign}{}.{} {}", tenths / 10, tenths % 10, units[power as usize - 1])
        }
    }
}

fn bar(call: &Call) -> Result<ArrayRef> {
    let [value, min, max] = [0, 1, 2].map(|index| call.reader::<f64>(index));
    write_rows(call.rows, call.nulls(), |row, out| {
        let value = value(row);
        let min = min(row);
        let max = max(row);
        let width = call.args.get(3).and_then(|width| width.get(row)).unwrap_or(DEFAULT_BAR_WIDTH);
        if !(1.0..=MAX_BAR_WIDTH).contains(&width) {
            let message = format!("a bar is from 1 to {MAX_BAR_WIDTH} wide, not {width}");
            return Err(Error::value(message));
        }
        let filled = if value <= min {
            0.0
        } else if value >= max {
            width
        } else {
            width * (value - min) / (max - min)
        };
        let eighths = (filled.clamp(0.0, width) * 8.0) as usize;
        out.extend(repeat_n('█', eighths / 8));
        out.extend((eighths % 8).checked_sub(1).map(|index| PARTIAL_BLOCKS[index]));
        out.extend(repeat_n(' ', (width as usize).saturating_sub(eighths.div_ceil(8))));
        Ok(())
    })
}
