//! Dates, times and intervals as plain numbers: their fields, arithmetic, time zones and text.
//!
//! A date counts days from 1970-01-01 in the Gregorian calendar, which is extended backwards with
//! year 0 for 1 BC. A timestamp counts microseconds. The greatest value of each stands for
//! `infinity` and its negation for `-infinity`, so both sort where they should. A function that
//! returns `None` was given an invalid value, or would have left the range.
//!
//! `civil` turns counts into years, months and days, and `part` names those fields and units.
//! `arithmetic` adds intervals, and `hopping` finds the windows that a time is in. `zone` converts
//! between instants and local times, by the rules in `tz`. For CAST, `display` writes text and
//! `parse` reads it with a `scanner`; `format` does both for `strftime` and `strptime`.

mod arithmetic;
mod civil;
mod display;
mod format;
pub(crate) mod hopping;
mod parse;
mod part;
mod scanner;
mod tz;
mod zone;

pub(crate) use arithmetic::*;
pub(crate) use civil::*;
pub(crate) use display::*;
pub(crate) use format::Format;
pub(crate) use parse::*;
pub(crate) use part::*;
pub(crate) use tz::Tz;
pub(crate) use zone::*;
