//! Word count and a keyed sum, as pipelines and as hand-written rayon code with the same hasher.
//!
//! `cargo bench --bench pipeline` prints the median of each, timed by turns, and their ratio.

use std::fmt::Debug;
use std::hash::Hash;
use std::time::Instant;

use foldhash::HashMap;
use rayon::prelude::*;
use sipql::pipeline::Pipeline;
use sipql::pipeline::aggregate::{count, sum};

const RUNS: usize = 9;

fn main() {
    let mut rng = fastrand::Rng::with_seed(1);
    println!("{:28}{:>10}{:>10}{:>8}", "milliseconds", "rayon", "sipql", "ratio");

    let word = |_| (0..rng.usize(2..11)).map(|_| rng.lowercase()).collect();
    let vocabulary: Vec<String> = (0..50_000).map(word).collect();
    // As in prose, the word of rank n comes about once for every n of the commonest.
    let mut word = |_| &*vocabulary[(vocabulary.len() as f64).powf(rng.f64()) as usize - 1];
    let line = |_| &*Vec::from_iter((0..12).map(&mut word)).join(" ").leak();
    let lines: Vec<&'static str> = (0..1_000_000).map(line).collect();
    let words =
        Pipeline::from_vec(lines.clone()).flat_map(|line| line.split(' ').map(|word| (word, ())));
    let by_hand = || {
        sums_by_key(lines.par_iter().flat_map_iter(|line| line.split(' ').map(|word| (word, 1))))
    };
    race("word count", by_hand, words.aggregate_by_key(count()));

    for keys in [1_000, 100_000, 2_000_000] {
        let pairs: Vec<(u64, u64)> =
            (0..20_000_000).map(|_| (rng.u64(..keys), rng.u64(..100))).collect();
        let sums = Pipeline::from_vec(pairs.clone()).aggregate_by_key(sum(|value: &u64| *value));
        race(&format!("keyed sum, {keys} keys"), || sums_by_key(pairs.par_iter().copied()), sums);
    }
}

/// The usual way: a table for each of rayon's jobs, and the smaller of two merged into the larger.
fn sums_by_key<K: Hash + Eq + Send>(
    pairs: impl ParallelIterator<Item = (K, u64)>,
) -> Vec<(K, u64)> {
    let add = |mut sums: HashMap<K, u64>, (key, value)| {
        *sums.entry(key).or_default() += value;
        sums
    };
    let merge = |a: HashMap<K, u64>, b: HashMap<K, u64>| {
        let (larger, smaller) = if a.len() < b.len() { (b, a) } else { (a, b) };
        smaller.into_iter().fold(larger, add)
    };
    pairs.fold(HashMap::default, add).reduce(HashMap::default, merge).into_iter().collect()
}

fn race<K: Ord + Debug + Send + 'static>(
    name: &str,
    by_hand: impl Fn() -> Vec<(K, u64)>,
    pipeline: Pipeline<(K, u64)>,
) {
    let timed = |work: &dyn Fn() -> Vec<(K, u64)>| {
        let start = Instant::now();
        let mut result = work();
        let millis = start.elapsed().as_secs_f64() * 1e3;
        result.sort_unstable();
        (millis, result)
    };
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..RUNS {
        let (theirs, expected) = timed(&by_hand);
        let (ours, found) = timed(&|| pipeline.collect().expect("nothing in it can fail"));
        assert!(found == expected, "{name}: the results differ");
        times[0].push(theirs);
        times[1].push(ours);
    }
    let [theirs, ours] =
        times.map(|mut all| *all.select_nth_unstable_by(RUNS / 2, f64::total_cmp).1);
    println!("{name:28}{theirs:>10.1}{ours:>10.1}{:>8.2}", ours / theirs);
}
