//! Aggregates and joins of pipelines against simple models, however the input is cut and run.

use std::collections::BTreeMap;

use fastrand::Rng;
use sipql::pipeline::aggregate::{Operation, count, max, mean, min, sum, to_vec, top_n};
use sipql::pipeline::{Partitioner, Pipeline};

pub type Pairs = Vec<(u8, i32)>;

pub fn random_pairs(rng: &mut Rng, most: usize) -> Pairs {
    let (most, keys) = (rng.choice([0, 3, most]).unwrap(), rng.choice([1, 10, 255]).unwrap());
    (0..rng.usize(..=most)).map(|_| (rng.u8(..keys), rng.i32(-1000..1000))).collect()
}

/// `pairs` in random partitions, on a random number of workers.
fn cut_at_random(pairs: &Pairs, rng: &mut Rng) -> Pipeline<(u8, i32)> {
    let mut cuts: Vec<usize> = (0..rng.usize(..9)).map(|_| rng.usize(..=pairs.len())).collect();
    cuts.extend([0, pairs.len()]);
    cuts.sort_unstable();
    let pairs = pairs.clone();
    let all =
        Pipeline::from_partitions(cuts.len() - 1, move |n| pairs[cuts[n]..cuts[n + 1]].to_vec());
    all.default_parallelism(rng.usize(1..5)).parallelism(rng.usize(1..3))
}

pub fn by_key(pairs: impl IntoIterator<Item = (u8, i32)>) -> BTreeMap<u8, Vec<i32>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    pairs.into_iter().for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}

/// Depends on the order of its elements, and so cannot combine.
pub fn checksum() -> Operation<i32, i32, i32> {
    Operation::create(|| 0_i32)
        .accumulate(|sum, value| *sum = sum.wrapping_mul(31) ^ value)
        .export(|sum| *sum)
}

pub fn checksum_of(values: &[i32]) -> i32 {
    values.iter().fold(0, |sum, value| sum.wrapping_mul(31) ^ value)
}

fn sorted<T: Ord + Send + 'static>(pipeline: Pipeline<T>) -> Vec<T> {
    let mut all = pipeline.collect().unwrap();
    all.sort();
    all
}

#[test]
fn stock_operations_give_the_same_in_any_partitions_and_phases() {
    let value = |value: &i32| *value;
    let all = count()
        .and(sum(value))
        .and(mean(value))
        .and(min(value).and(max(value)))
        .and(top_n(3, value));
    let model = |values: &Vec<i32>| {
        let (mut ranked, total) =
            (values.clone(), values.iter().map(|&v| i64::from(v)).sum::<i64>());
        ranked.sort_by(|a, b| b.cmp(a));
        let mean = (!values.is_empty()).then(|| total as f64 / values.len() as f64);
        let ends = (ranked.last().copied(), ranked.first().copied());
        ranked.truncate(3);
        ((((values.len() as u64, total), mean), ends), ranked)
    };
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let pairs = random_pairs(&mut rng, 2000);
        let (groups, values) = (by_key(pairs.clone()), pairs.iter().map(|pair| pair.1).collect());
        for input in [cut_at_random(&pairs, &mut rng), cut_at_random(&pairs, &mut rng).rebalance()]
        {
            let found = input.aggregate_by_key(all.clone().map(Box::new)).collect().unwrap();
            assert_eq!(found.len(), groups.len(), "seed {seed}");
            assert!(
                found.iter().all(|(key, result)| **result == model(&groups[key])),
                "seed {seed}"
            );
            let whole = input.map(|pair| pair.1).aggregate(all.clone().and(to_vec()));
            assert_eq!(whole.collect().unwrap(), [(model(&values), values.clone())], "seed {seed}");
        }
    }
}

#[test]
fn with_no_combine_elements_are_accumulated_in_order() {
    for seed in 0..24 {
        let mut rng = Rng::with_seed(seed);
        let pairs = random_pairs(&mut rng, 200_000);
        let (input, groups) = (cut_at_random(&pairs, &mut rng), by_key(pairs.clone()));
        let expected: Vec<_> = groups.iter().map(|(key, all)| (*key, checksum_of(all))).collect();
        assert_eq!(sorted(input.aggregate_by_key(checksum())), expected, "seed {seed}");
        assert!(sorted(input.group_by_key()) == Vec::from_iter(groups), "seed {seed}");
        let values: Vec<i32> = pairs.iter().map(|pair| pair.1).collect();
        let whole = input.map(|pair| pair.1).aggregate(checksum());
        assert_eq!(whole.collect().unwrap(), [checksum_of(&values)], "seed {seed}");
    }
}

#[test]
fn explain_shows_the_phases() {
    let numbers = Pipeline::from_vec(vec![1]);
    let (keyed, dealt) = (numbers.key_by(|n| *n), numbers.rebalance());
    for (lineage, phases) in [
        (keyed.aggregate_by_key(count()).explain(), "two phases"),
        (keyed.aggregate_by_key(count().and(checksum())).explain(), "one phase"),
        (keyed.rebalance().aggregate_by_key(count()).explain(), "one phase"),
        (dealt.key_by(|n| *n).aggregate_by_key(count()).explain(), "one phase"),
        (dealt.aggregate(count()).explain(), "two phases"),
        (numbers.aggregate(checksum()).explain(), "one phase"),
    ] {
        assert!(lineage.lines().next().unwrap().ends_with(phases), "{lineage}");
    }
}

#[test]
fn a_sum_that_overflows_fails() {
    let total = Pipeline::from_vec(vec![i64::MAX, 1]).aggregate(sum(|n: &i64| *n)).name("total");
    let error = total.collect().unwrap_err();
    assert!(
        error.message().starts_with("aggregate `total`") && error.message().contains("overflow")
    );
}

#[test]
fn three_inputs_share_an_accumulator() {
    let totals = Operation::create(|| [0, 0, 0])
        .accumulate3(
            |all, n: &usize| all[0] += n,
            |all, text: &&str| all[1] += text.len(),
            |all, ()| all[2] += 1,
        )
        .combine(|all, part| (0..3).for_each(|n| all[n] += part[n]))
        .export(|all| *all);
    let (a, b, c) = (
        Pipeline::from_vec(vec![5, 6]),
        Pipeline::from_vec(vec!["abc"]),
        Pipeline::from_vec(vec![(); 4]),
    );
    assert_eq!(a.co_aggregate3(&b, &c, totals.clone()).collect().unwrap(), [[11, 3, 4]]);
    let keyed =
        a.key_by(|n| n % 2).co_aggregate3_by_key(&b.key_by(|_| 1), &c.key_by(|_| 2), totals);
    assert_eq!(sorted(keyed), [(0, [6, 0, 0]), (1, [5, 3, 0]), (2, [0, 0, 4])]);
}

/// Has so many partitions, and sends each key to its remainder by the second number.
#[derive(Clone, Copy)]
pub struct Remainder(pub usize, pub usize);

impl Partitioner<u8> for Remainder {
    fn partitions(&self) -> usize {
        self.0
    }

    fn partition(&self, key: &u8) -> usize {
        usize::from(*key) % self.1
    }
}

#[test]
fn joins_agree_with_nested_loops_in_any_partitioning() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let (left, right) = (random_pairs(&mut rng, 60), random_pairs(&mut rng, 60));
        let mut full = Vec::new();
        for &(key, value) in &left {
            let matches = right.iter().filter(|other| other.0 == key).map(|other| Some(other.1));
            let matches = matches.clone().chain(matches.clone().next().is_none().then_some(None));
            full.extend(matches.map(|other| (key, (Some(value), other))));
        }
        let inner: Vec<_> =
            full.iter().filter_map(|&(key, (a, b))| Some((key, a.zip(b)?))).collect();
        let alone = right.iter().filter(|other| left.iter().all(|own| own.0 != other.0));
        full.extend(alone.map(|&(key, value)| (key, (None, Some(value)))));
        full.sort();

        let (a, b) = (cut_at_random(&left, &mut rng), cut_at_random(&right, &mut rng));
        assert_eq!(a.join(&b).collect().unwrap(), inner, "seed {seed}");
        let (count, own) = (rng.usize(1..9), Remainder(3, 3));
        let expect = |found, is_kept: fn(Option<i32>, Option<i32>) -> bool| {
            let kept = full.iter().copied().filter(|&(_, (a, b))| is_kept(a, b));
            assert_eq!(sorted(found), Vec::from_iter(kept), "seed {seed}");
        };
        for joined in [a.join_with(&b, count), a.join_with(&b, own)] {
            expect(joined.map(|(k, (a, b))| (k, (Some(a), Some(b)))), |a, b| a.and(b).is_some());
        }
        for joined in [a.left_join(&b), a.left_join_with(&b, count), a.left_join_with(&b, own)] {
            expect(joined.map(|(k, (a, b))| (k, (Some(a), b))), |a, _| a.is_some());
        }
        for joined in [a.right_join(&b), a.right_join_with(&b, count), a.right_join_with(&b, own)] {
            expect(joined.map(|(k, (a, b))| (k, (a, Some(b)))), |_, b| b.is_some());
        }
        for joined in [a.full_join(&b), a.full_join_with(&b, count), a.full_join_with(&b, own)] {
            expect(joined, |_, _| true);
        }
        let mut groups = BTreeMap::<u8, (Vec<_>, Vec<_>)>::new();
        left.iter().for_each(|&(key, value)| groups.entry(key).or_default().0.push(value));
        right.iter().for_each(|&(key, value)| groups.entry(key).or_default().1.push(value));
        for grouped in [a.cogroup(&b), a.cogroup_with(&b, count), a.cogroup_with(&b, own)] {
            assert_eq!(sorted(grouped), Vec::from_iter(groups.clone()), "seed {seed}");
        }
        assert_eq!(a.join_with(&b, count).map_partitions(|_| [()]).count().unwrap(), count);
    }
}

#[test]
fn a_partitioner_that_breaks_its_word_is_an_error() {
    let pairs = Pipeline::from_vec(vec![(5_u8, ())]);
    let message = |partitioner| {
        pairs.join_with(&pairs, partitioner).name("j").count().unwrap_err().to_string()
    };
    assert_eq!(
        message(Remainder(2, 3)),
        "join `j`: the partitioner gave partition 2, but has only 2"
    );
    assert!(message(Remainder(0, 3)).ends_with("partitions, not 0"));
}
