//! Functions that take values of any type.

use arrow::array::{Array, ArrayRef};
use arrow::compute::interleave;

use super::operands::{meeting_type, own_types, uniform};
use super::{Scalars, is_valid};
use crate::data::{Comparison, Type, Vector, compare, true_rows};
use crate::functions::coercion::Operand;
use crate::functions::key::{Key, Keys};
use crate::functions::{Call, Signature, build_rows};
use crate::{Error, Result};

pub(super) fn register(functions: &mut Scalars) {
    functions.add("greatest", "The largest of the values that are not NULL.").generic(
        "(T, ...) -> T",
        all_alike,
        |call| extreme(call, Comparison::Gt),
    );
    functions.add("least", "The smallest of the values that are not NULL.").generic(
        "(T, ...) -> T",
        all_alike,
        |call| extreme(call, Comparison::Lt),
    );
    functions.add("typeof", "The name of the value's type.").generic(
        "(any) -> VARCHAR",
        |operands| {
            Ok((operands.len() == 1).then(|| Signature::new(own_types(operands), Type::Varchar)))
        },
        |call| Vector::of(call.types[0].to_string()).expand(call.rows),
    );
    functions
        .add("hash", "A 64-bit hash of the values, which is not for cryptography or for keeping.")
        .generic(
            "(any, ...) -> UBIGINT",
            |operands| {
                Ok((!operands.is_empty())
                    .then(|| Signature::new(own_types(operands), Type::UBigInt)))
            },
            hash,
        );
    functions.add("version", "The version of sipql.").form([], Type::Varchar, |call| {
        Vector::of(concat!("v", env!("CARGO_PKG_VERSION"))).expand(call.rows)
    });
    functions.add("error", "Fails the statement with this message.").volatile().form(
        [Type::Varchar],
        Type::Null,
        |call| call.map1(|message: &str| Err::<i64, _>(Error::value(message))),
    );
}

fn all_alike(operands: &[Operand]) -> Result<Option<Signature>> {
    let ty = meeting_type(operands)?;
    Ok((!operands.is_empty()).then(|| uniform(operands.len(), ty)))
}

/// In each row, the first argument that no later one `beats`.
fn extreme(call: &Call, beats: Comparison) -> Result<ArrayRef> {
    let mut best = call.args[0].clone();
    for rival in &call.args[1..] {
        let wins = true_rows(&compare(beats, rival, &best, call.rows)?);
        let best_nulls = best.nulls(call.rows);
        // A pick is an index into `sources`, and a row of that source.
        let pick = |row| {
            let is_replaced = wins.value(row) || !is_valid(&best_nulls, row);
            if is_replaced { (1, rival.index(row)) } else { (0, best.index(row)) }
        };
        let picks: Vec<_> = (0..call.rows).map(pick).collect();
        let sources: [&dyn Array; 2] = [&best.array, &rival.array];
        best = Vector::varying(interleave(&sources, &picks)?);
    }
    best.expand(call.rows)
}

// The constants are DuckDB's, so a sample taken by `hash(id) % 10` has the same rows in both.
const MULTIPLIER: u64 = 0xd6e8_feb8_6659_fd93;
const NULL_HASH: u64 = 0xbf58_476d_1ce4_e5b9;
const BYTES_SEED: u64 = 0xe17a_1465;
const LENGTH_MULTIPLIER: u64 = 0xc6a4_a793_5bd1_e995;

fn hash(call: &Call) -> Result<ArrayRef> {
    // `stir(0)` is 0, so the first argument's hash is taken as it is.
    let mut hashes = vec![0; call.rows];
    for (arg, ty) in call.args.iter().zip(call.types) {
        let keys = Keys::of(&arg.array)?;
        let keys = keys.read();
        for (row, hash) in hashes.iter_mut().enumerate() {
            *hash = stir(*hash) ^ keys[arg.index(row)].map_or(NULL_HASH, |key| hash_key(key, ty));
        }
    }
    build_rows(call.rows, None, |row| i128::from(hashes[row]))
}

fn hash_key(key: Key, ty: &Type) -> u64 {
    match key {
        Key::Narrow(value) => match ty {
            Type::TinyInt | Type::SmallInt | Type::Integer | Type::Date => {
                mix((value as u32).into())
            }
            _ => mix(value as u64),
        },
        Key::Wide(value) => mix(value as u64) ^ mix((value >> 64) as u64),
        Key::Bytes(bytes) => {
            let seed = BYTES_SEED ^ (bytes.len() as u64).wrapping_mul(LENGTH_MULTIPLIER);
            let word = |chunk: &[u8]| chunk.iter().rfold(0, |word, &b| word << 8 | u64::from(b));
            let absorb = |hash: u64, word: u64| (hash ^ word).wrapping_mul(MULTIPLIER);
            mix(bytes.chunks(8).map(word).fold(seed, absorb))
        }
    }
}

fn stir(x: u64) -> u64 {
    (x ^ x >> 32).wrapping_mul(MULTIPLIER)
}

fn mix(x: u64) -> u64 {
    let x = stir(stir(x));
    x ^ x >> 32
}

#[cfg(test)]
mod tests {
    use crate::functions::scalar::testing::check;

    #[test]
    fn any_type() {
        check(
            r#"
            greatest(1, NULL, 2.5) => DECIMAL(11,1) 2.5
            greatest(NULL, NULL) => "NULL" NULL
            greatest('10', 9) => INTEGER 10
            greatest(1e0, 'nan'::DOUBLE) => DOUBLE nan
            least('b', NULL, 'a') => VARCHAR 'a'
            least([1, NULL], [1, 2]) => INTEGER[] [1, 2]
            greatest(1, 'a'::VARCHAR) => error: VARCHAR and INTEGER values cannot be combined
            typeof([1.5]) => VARCHAR 'DECIMAL(2,1)[]'
            error('too few rows') => error: too few rows
            error(NULL) => "NULL" NULL
            hash(-1) => UBIGINT 4739667815145166545
            hash(-1::BIGINT) => UBIGINT 4939931809569846361
            hash(NULL) => UBIGINT 13787848793156543929
            hash('a') => UBIGINT 12561829011207016135
            hash('a longer piece of text') => UBIGINT 2237523865106067004
            hash(1, 2) => UBIGINT 6530802887144669425
            hash(1.5e0) => UBIGINT 1706605666616485939
            hash(true) => UBIGINT 4717996019076358352
            "#,
        );
    }
}
