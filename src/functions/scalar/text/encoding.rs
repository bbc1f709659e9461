//! Between text, bytes and digits: code points, radixes, Base64, URL escapes and digests.

use arrow::array::ArrayRef;
use arrow::datatypes::i256;
use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::build::write_rows;
use crate::data::Type::{self, BigInt, Blob, HugeInt, Integer, UBigInt, Varchar};
use crate::data::{Foreign, Storable, pack_wide, unpack_wide};
use crate::error::quoted;
use crate::functions::scalar::Scalars;
use crate::functions::{Call, Kernel, percent};
use crate::{Error, Result};

const DIGITS: &[u8; 36] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// No HUGEINT has so many digits.
const DIGEST_NUMBER: Type = Type::Foreign(Foreign::WideDecimal { precision: 39, scale: 0 });

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

pub(super) fn register(functions: &mut Scalars) {
    register_characters(functions);
    register_digits(functions);
    functions.add("to_base64", "The blob in Base64.").aliases(&["base64"]).form(
        [Blob],
        Varchar,
        |call| write_bytes(call, |bytes, out| BASE64.encode_string(bytes, out)),
    );
    functions.add("from_base64", "The blob that Base64 text stands for.").form(
        [Varchar],
        Blob,
        |call| call.map1(|text: &str| BASE64.decode(text).map_err(|_| not_in("Base64", text))),
    );
    functions
        .add("url_encode", "The text with `%XX` for each byte that a URL reserves or forbids.")
        .form([Varchar], Varchar, |call| write_bytes(call, percent::encode));
    functions.add("url_decode", "The text with each `%XX` turned back into its byte.").form(
        [Varchar],
        Varchar,
        |call| call.map1(url_decode),
    );
    let mut add_digest = |name, doc, kernel: Kernel| {
        functions.add(name, doc).form([Varchar], Varchar, kernel).form([Blob], Varchar, kernel);
    };
    add_digest("md5", "The MD5 digest, in hexadecimal.", digest::<Md5>);
    add_digest("sha1", "The SHA-1 digest, in hexadecimal.", digest::<Sha1>);
    add_digest("sha256", "The SHA-256 digest, in hexadecimal.", digest::<Sha256>);
    register_digest_numbers(functions);
}

fn register_digest_numbers(functions: &mut Scalars) {
    let mut add = |name, doc, returns: Type, kernel: Kernel| {
        functions.add(name, doc).form([Varchar], returns.clone(), kernel).form(
            [Blob],
            returns,
            kernel,
        );
    };
    add("md5_number", "The MD5 digest as a number of 128 bits.", DIGEST_NUMBER, |call| {
        md5_numbers(call, |number| pack_wide(i256::from_parts(number, 0)))
    });
    add("md5_number_lower", "The last 8 bytes of the MD5 digest as a number.", UBigInt, |call| {
        md5_numbers(call, |number| (number >> 64) as i128)
    });
    add("md5_number_upper", "The first 8 bytes of the MD5 digest as a number.", UBigInt, |call| {
        md5_numbers(call, |number| i128::from(number as u64))
    });
    // Rows are put into buckets by this remainder, for which a DOUBLE is far too coarse.
    functions.extend("%").form([DIGEST_NUMBER, HugeInt], HugeInt, |call| {
        call.map2(|number: &[u8], divisor: i128| {
            unpack_wide(number).checked_rem(i256::from_i128(divisor))?.to_i128()
        })
    });
}

fn md5_numbers<T: Storable>(call: &Call, part: impl Fn(u128) -> T) -> Result<ArrayRef> {
    let of_bytes = |bytes: &[u8]| part(u128::from_le_bytes(Md5::digest(bytes).into()));
    match call.types[0] {
        Varchar => call.map1(|text: &str| of_bytes(text.as_bytes())),
        _ => call.map1(of_bytes),
    }
}

fn register_characters(functions: &mut Scalars) {
    functions.add("ascii", "The code point of the first character, or 0 if there is none.").form(
        [Varchar],
        Integer,
        |call| first_code_point(call, 0),
    );
    functions
        .add("unicode", "The code point of the first character, or -1 if there is none.")
        .aliases(&["ord"])
        .form([Varchar], Integer, |call| first_code_point(call, -1));
    functions.add("chr", "The character with this code point.").form([BigInt], Varchar, |call| {
        call.map1(|code: i64| character(code.into()).map(String::from))
    });
    functions
        .add("encode", "The bytes of the text in UTF-8.")
        .form([Varchar], Blob, |call| call.map1(str::as_bytes));
    functions
        .add("decode", "The blob as UTF-8 text; bad bytes fail unless told 'replace' or 'ignore'.")
        .form([Blob], Varchar, |call| call.map1(|bytes| decode(bytes, "strict")))
        .form([Blob, Varchar], Varchar, |call| call.map2(decode));
}

fn register_digits(functions: &mut Scalars) {
    functions
        .add("hex", "The integer, or each byte of the text or blob, in hexadecimal.")
        .aliases(&["to_hex"])
        .form([Varchar], Varchar, bytes_in_digits::<4>)
        .form([Blob], Varchar, bytes_in_digits::<4>)
        .form([BigInt], Varchar, |call| call.map1(|number: i64| format!("{number:X}")))
        .form([HugeInt], Varchar, |call| call.map1(|number: i128| format!("{number:X}")));
    functions
        .add("bin", "The integer, or each byte of the text, in binary digits.")
        .aliases(&["to_binary"])
        .form([Varchar], Varchar, bytes_in_digits::<1>)
        .form([BigInt], Varchar, |call| call.map1(|number: i64| format!("{number:b}")))
        .form([HugeInt], Varchar, |call| call.map1(|number: i128| format!("{number:b}")));
    functions
        .add("unhex", "The blob that hexadecimal digits stand for.")
        .aliases(&["from_hex"])
        .form([Varchar], Blob, |call| {
            call.map1(|text: &str| parse_digits(text, 4).ok_or_else(|| not_in("hexadecimal", text)))
        });
    functions
        .add("unbin", "The blob that binary digits stand for.")
        .aliases(&["from_binary"])
        .form([Varchar], Blob, |call| {
            call.map1(|text: &str| parse_digits(text, 1).ok_or_else(|| not_in("binary", text)))
        });
    functions
        .add("to_base", "The integer in a radix from 2 to 36, with zeros up to a least length.")
        .form([BigInt, BigInt], Varchar, |call| {
            call.map2(|number, radix| to_base(number, radix, 0))
        })
        .form([BigInt, BigInt, BigInt], Varchar, |call| call.map3(to_base));
}

fn not_in(encoding: &str, text: &str) -> Error {
    Error::value(format!("{} is not valid {encoding}", quoted(text)))
}

/// Writes text from the bytes of an argument that is text or a blob.
fn write_bytes(call: &Call, write: impl Fn(&[u8], &mut String)) -> Result<ArrayRef> {
    let text = (call.types[0] == Varchar).then(|| call.reader::<&str>(0));
    write_rows(call.rows, call.nulls(), |row, out| {
        match &text {
            Some(text) => write(text(row).as_bytes(), out),
            None => write(call.reader::<&[u8]>(0)(row), out),
        }
        Ok(())
    })
}

fn first_code_point(call: &Call, if_empty: i64) -> Result<ArrayRef> {
    call.map1(|text: &str| text.chars().next().map_or(if_empty, |c| u32::from(c).into()))
}

pub(super) fn character(code: i128) -> Result<char> {
    let found = u32::try_from(code).ok().and_then(char::from_u32);
    found.ok_or_else(|| Error::value(format!("{code} is not the code point of a character")))
}

fn decode(bytes: &[u8], on_error: &str) -> Result<String> {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        let Some(bad) = chunk.invalid().first() else { break };
        match on_error.to_ascii_lowercase().as_str() {
            "replace" => text.extend(chunk.invalid().iter().map(|_| '?')),
            "ignore" => {}
            _ => {
                let position = text.len() + 1;
                let hint = "pass 'replace' or 'ignore' to go on";
                let message = format!("the blob is not UTF-8: byte {position} is \\x{bad:02X}");
                return Err(Error::value(message).with_hint(hint.to_owned()));
            }
        }
    }
    Ok(text)
}

/// Writes `bytes` as digits of `bits` bits each.
fn push_digits(bytes: &[u8], bits: usize, out: &mut String) {
    for &byte in bytes {
        let digit = |place: usize| usize::from(byte) >> (place * bits) & ((1 << bits) - 1);
        out.extend((0..8 / bits).rev().map(|place| char::from(DIGITS[digit(place)])));
    }
}

/// The bytes that digits of `bits` bits each stand for. The first byte may have fewer digits.
fn parse_digits(text: &str, bits: usize) -> Option<Vec<u8>> {
    text.as_bytes().rchunks(8 / bits).rev().map(|digits| parse_byte(digits, bits)).collect()
}

fn parse_byte(digits: &[u8], bits: usize) -> Option<u8> {
    let value = |digit: u8| char::from(digit).to_digit(1 << bits);
    digits.iter().try_fold(0, |byte, &digit| Some(byte << bits | value(digit)? as u8))
}

fn bytes_in_digits<const BITS: usize>(call: &Call) -> Result<ArrayRef> {
    write_bytes(call, |bytes, out| push_digits(bytes, BITS, out))
}

fn digest<D: Digest>(call: &Call) -> Result<ArrayRef> {
    write_bytes(call, |bytes, out| {
        push_digits(&D::digest(bytes), 4, out);
        out.make_ascii_lowercase();
    })
}

fn to_base(mut number: i64, radix: i64, least_length: i64) -> Result<String> {
    if number < 0 || !(2..=36).contains(&radix) || !(0..=64).contains(&least_length) {
        return Err(Error::value(format!(
            "`to_base` needs a number from 0, a radix from 2 to 36 and a length up to 64, not \
             {number}, {radix} and {least_length}"
        )));
    }
    let mut digits = Vec::<char>::new();
    while number > 0 || digits.len() < least_length.max(1) as usize {
        digits.push(char::from(DIGITS[(number % radix) as usize]));
        number /= radix;
    }
    Ok(digits.iter().rev().collect())
}

fn url_decode(text: &str) -> Result<String> {
    percent::decode(text).ok_or_else(|| not_in("UTF-8 once it is decoded", text))
}
