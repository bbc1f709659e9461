//! A typed pipeline with no SQL: counts words on all cores, with an aggregate of its own.
//!
//! `cargo run --example word_count`

use std::cmp::Reverse;

use sipql::pipeline::{Aggregate, Pipeline};

const TEXT: &str = "\
    A worker pulls a line, and the line becomes words.
    The worker counts the words in a table of its own.
    At the end, the tables become one.";

struct Count;

impl<T> Aggregate<T> for Count {
    type Accumulator = u64;
    type Output = u64;

    fn create(&self) -> u64 {
        0
    }

    fn accumulate(&self, count: &mut u64, _: T) {
        *count += 1;
    }

    fn combine(&self, count: &mut u64, part: u64) {
        *count += part;
    }

    fn finish(&self, count: u64) -> u64 {
        count
    }
}

fn main() -> sipql::Result<()> {
    for (word, count) in repeated_words()? {
        println!("{count} {word}");
    }
    Ok(())
}

/// The words that occur more than once, the commonest first.
pub fn repeated_words() -> sipql::Result<Vec<(String, u64)>> {
    let repeated = Pipeline::from_vec(TEXT.lines().collect())
        .flat_map(|line| line.split(|c: char| !c.is_alphabetic()))
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .aggregate(String::clone, Count)
        .filter(|(_, count)| *count > 1);

    // No closure has been called so far.
    let mut words = repeated.collect()?;
    words.sort_by_key(|(word, count)| (Reverse(*count), word.clone()));
    Ok(words)
}
