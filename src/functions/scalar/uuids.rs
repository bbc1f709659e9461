//! Making UUIDs, and reading what RFC 9562 puts into one.

use super::Scalars;
use crate::data::{Foreign, Type};
use crate::{Error, Result};

const UUID: Type = Type::Foreign(Foreign::Uuid);

const VERSION_SHIFT: u32 = 76;
const VARIANT_SHIFT: u32 = 62;

/// Version 7 starts with 48 bits of milliseconds since 1970.
const TIME_SHIFT: u32 = 80;

pub(super) fn register(functions: &mut Scalars) {
    functions
        .add("uuid", "A random UUID, which is not for keeping secrets.")
        .aliases(&["gen_random_uuid", "uuidv4"])
        .volatile()
        .form([], UUID, |call| call.map_rows(|_| marked(fastrand::u128(..), 4)));
    functions.add("uuidv7", "A random UUID that starts with the time.").volatile().form(
        [],
        UUID,
        |call| {
            let time = (chrono::Utc::now().timestamp_millis() as u128) << TIME_SHIFT;
            call.map_rows(|_| marked(time | fastrand::u128(..1 << TIME_SHIFT), 7))
        },
    );
    functions.add("uuid_extract_version", "The version of the UUID.").form(
        [UUID],
        Type::UInteger,
        |call| call.map1(|uuid| version(bits_of(uuid))),
    );
    functions.add("uuid_extract_timestamp", "The time in a UUID of version 7.").form(
        [UUID],
        Type::TimestampTz,
        |call| call.map1(|uuid| time_in(bits_of(uuid))),
    );
}

/// `bits` with the version and the variant in their places.
fn marked(bits: u128, version: u128) -> Vec<u8> {
    let free_bits = !(0xf << VERSION_SHIFT | 0b11 << VARIANT_SHIFT);
    (bits & free_bits | version << VERSION_SHIFT | 0b10 << VARIANT_SHIFT).to_be_bytes().into()
}

fn bits_of(uuid: &[u8]) -> u128 {
    uuid.try_into().map_or(0, u128::from_be_bytes)
}

fn version(bits: u128) -> i64 {
    (bits >> VERSION_SHIFT & 0xf) as i64
}

fn time_in(bits: u128) -> Result<i64> {
    match version(bits) {
        7 => Ok((bits >> TIME_SHIFT) as i64 * 1000),
        other => Err(Error::value(format!("a UUID of version {other} has no time: it must be 7"))),
    }
}
