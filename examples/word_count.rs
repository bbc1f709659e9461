//! Counts the words of a file on all cores, and finds the commonest.
//!
//! `cargo run --example word_count`

use std::cmp::Reverse;

use sipql::Session;
use sipql::pipeline::aggregate::{count, top_n};

fn main() -> sipql::Result<()> {
    report().map(|lines| println!("{}", lines.join("\n")))
}

pub fn report() -> sipql::Result<Vec<String>> {
    let words_of = |line: String| {
        let words = line.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
        words.map(|word| (word.to_lowercase(), ())).collect::<Vec<_>>()
    };
    let commonest = Session::new()
        .lines("examples/data/workers.txt")
        .flat_map(words_of)
        .aggregate_by_key(count())
        .aggregate(top_n(3, |(word, count): &(String, u64)| (*count, Reverse(word.clone()))))
        .flat_map(|top| top);
    commonest.map(|(count, Reverse(word))| format!("{count} {word}")).collect()
}
