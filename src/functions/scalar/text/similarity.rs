//! How alike two texts are, character by character.

use arrow::array::ArrayRef;

use super::short_text::{Positions, is_short};
use super::slice::{Chars, Unit};
use crate::data::Type::{BigInt, Double, Varchar};
use crate::data::room;
use crate::error::quoted;
use crate::functions::scalar::Scalars;
use crate::functions::{Call, Kernel};
use crate::pipeline::cancel;
use crate::{Error, Result};

/// The most pairs of characters for a measure that keeps a word of memory for each.
const MAX_STORED_PAIRS: usize = 25_000_000;

pub(super) fn register(functions: &mut Scalars) {
    functions
        .add(
            "levenshtein",
            "How many insertions, deletions and changes turn one text into the other.",
        )
        .aliases(&["editdist3"])
        .form([Varchar, Varchar], BigInt, levenshtein);
    functions
        .add("damerau_levenshtein", "As `levenshtein`, but swapping two neighbours is one edit.")
        .form([Varchar, Varchar], BigInt, |call| call.map2(damerau_levenshtein));
    functions
        .add("hamming", "At how many positions two texts of equal length differ.")
        .aliases(&["mismatches"])
        .form([Varchar, Varchar], BigInt, |call| call.map2(hamming));
    functions
        .add("jaccard", "The share of all the characters in two texts that are in both.")
        .form([Varchar, Varchar], Double, |call| call.map2(jaccard));
    let mut add = |name, doc, kernel: Kernel| {
        let function = functions.add(name, doc).form([Varchar, Varchar], Double, kernel);
        function.form([Varchar, Varchar, Double], Double, kernel);
    };
    add("jaro_similarity", "The Jaro similarity, or 0 if it is below a cutoff.", |call| {
        similarity(call, |jaro, _, _| jaro)
    });
    add("jaro_winkler_similarity", "As `jaro_similarity`, but favours a shared prefix.", |call| {
        similarity(call, winkler)
    });
}

/// The characters of a text. The measures go through one text for each character of the other, so
/// the start of each pass is where they can be cancelled.
///
/// A call must name this type. On macOS, inferring it overflows on an impl in one of the system's
/// crates.
struct Watched<'a>(&'a str);

impl<'a> IntoIterator for &Watched<'a> {
    type Item = char;
    type IntoIter = std::str::Chars<'a>;

    fn into_iter(self) -> Self::IntoIter {
        cancel::spend(self.0.len());
        self.0.chars()
    }
}

fn levenshtein(call: &Call) -> Result<ArrayRef> {
    let mut positions = Positions::new();
    call.map2(|a: &str, b: &str| match is_short(a) && b.is_ascii() {
        true => positions.set(a).levenshtein(b),
        false => {
            strsim::generic_levenshtein::<Watched, Watched, _, _>(&Watched(a), &Watched(b)) as i64
        }
    })
}

fn damerau_levenshtein(a: &str, b: &str) -> Result<i64> {
    let lengths = [a, b].map(Chars::count);
    let pairs = lengths[0].saturating_mul(lengths[1]);
    if pairs > MAX_STORED_PAIRS {
        return Err(Error::limit(format!(
            "texts of {} and {} characters are too long to compare: the product of their lengths \
             may be at most {MAX_STORED_PAIRS}",
            lengths[0], lengths[1]
        )));
    }
    room::check(pairs * size_of::<usize>())?;
    cancel::spend(pairs);
    Ok(strsim::damerau_levenshtein(a, b) as i64)
}

/// Winkler's bonus for up to four shared first characters, which only similar texts get.
fn winkler(jaro: f64, a: &str, b: &str) -> f64 {
    if jaro <= 0.7 {
        return jaro;
    }
    let shared = a.chars().zip(b.chars()).take(4).take_while(|(a, b)| a == b).count();
    jaro + 0.1 * shared as f64 * (1.0 - jaro)
}

/// `adjusted` is given the Jaro similarity and the texts.
fn similarity(call: &Call, adjusted: impl Fn(f64, &str, &str) -> f64) -> Result<ArrayRef> {
    let a = call.reader::<&str>(0);
    let b = call.reader::<&str>(1);
    let cutoffs = (call.args.len() > 2).then(|| call.reader::<f64>(2));
    let cutoff = |row: usize| cutoffs.as_ref().map_or(0.0, |cutoffs| cutoffs(row));
    // Winkler's bonus closes at most 0.4 of the gap to 1.
    let least_jaro = |cutoff: f64| (cutoff.min(1.0) - 0.4) * (1.0 / 0.6);
    let mut positions = Positions::new();
    call.map_rows(|row| {
        let a = a(row);
        let b = b(row);
        let jaro = match a {
            "" => 0.0,
            _ if is_short(a) && is_short(b) => positions.set(a).jaro(b, least_jaro(cutoff(row))),
            _ => strsim::generic_jaro::<Watched, Watched, _, _>(&Watched(a), &Watched(b)),
        };
        let score = adjusted(jaro, a, b);
        // No score reaches a cutoff of NaN, which is greater than every number.
        if score >= cutoff(row) { score } else { 0.0 }
    })
}

fn hamming(a: &str, b: &str) -> Result<i64> {
    let differences = strsim::hamming(a, b).ok().filter(|_| !a.is_empty());
    differences.map(|count| count as i64).ok_or_else(|| {
        let a = quoted(a);
        let b = quoted(b);
        Error::value(format!("`hamming` needs texts of one length above 0, not {a} and {b}"))
    })
}

fn jaccard(a: &str, b: &str) -> Result<f64> {
    if a.is_empty() || b.is_empty() {
        return Err(Error::value("`jaccard` cannot compare an empty text"));
    }
    let [a, b] = [a, b].map(|text| text.chars().collect::<foldhash::HashSet<char>>());
    let shared = a.intersection(&b).count();
    Ok(shared as f64 / (a.len() + b.len() - shared) as f64)
}
