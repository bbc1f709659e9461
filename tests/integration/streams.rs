//! Micro-batch streams, on a clock that never sleeps.

use std::sync::mpsc::channel;
use std::time::Duration;

use sipql::pipeline::aggregate::{Operation, count, max, sum};
use sipql::pipeline::stream::{Stream, Ticker, VirtualClock};

use crate::keyed::{Pairs, Remainder, by_key, checksum, checksum_of, random_pairs};
use crate::pipeline::Counter;

const SECOND: Duration = Duration::from_secs(1);

fn ticker() -> Ticker {
    Ticker::on_clock(SECOND, VirtualClock::default())
}

/// The elements of each tick, sorted, by its second.
fn run<T: Ord + Send + 'static>(stream: Stream<T>) -> Vec<(u64, Vec<T>)> {
    let mut ticks = stream.collect().unwrap();
    ticks.iter_mut().for_each(|(_, all)| all.sort());
    ticks.into_iter().map(|(time, all)| (time.as_secs(), all)).collect()
}

#[test]
fn a_channel_gives_what_was_sent_since_the_last_tick() {
    let (sender, receiver) = channel();
    let words = ticker()
        .from_channel::<&str>(receiver)
        .flat_map(|line| line.split(' '))
        .filter(|word| *word != "b");
    let stamped =
        words.transform(|words, time| words.map(move |word| format!("{word}{}", time.as_secs())));
    let mut ticks = stamped.ticks().map(|tick| tick.unwrap().1.collect().unwrap());
    ["a b", "c"].into_iter().for_each(|line| sender.send(line).unwrap());
    assert_eq!(ticks.next().unwrap(), ["a1", "c1"]);
    assert!(ticks.next().unwrap().is_empty());
    sender.send("d").unwrap();
    drop(sender);
    assert_eq!(Vec::from_iter(ticks), [["d3"]]);
}

#[test]
fn windows_and_their_aggregates_agree_with_a_model() {
    for seed in 0..40 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let ticks: Vec<Pairs> = (0..rng.usize(..9)).map(|_| random_pairs(&mut rng, 20)).collect();
        let (length, slide) = (rng.usize(1..5), rng.usize(1..4));
        let (long, often) = (length as u32 * SECOND, slide as u32 * SECOND);
        let stream = || ticker().from_iterator(ticks.clone());
        let model =
            |length: usize, slide: usize, result: fn(&[i32]) -> i64| -> Vec<(u64, Vec<_>)> {
                let window = |end: usize| {
                    let inside = ticks.iter().take(end).skip(end.saturating_sub(length)).flatten();
                    let groups = by_key(inside.copied()).into_iter();
                    (end as u64, groups.map(|(key, all)| (key, result(&all))).collect())
                };
                (1..=ticks.len().div_ceil(slide)).map(|n| window(n * slide)).collect()
            };
        let (total, most) =
            (|| sum(|n: &i32| *n), || max(|n: &i32| *n).map(|n| i64::from(n.unwrap())));
        let total_of = |all: &[i32]| all.iter().map(|&n| i64::from(n)).sum();
        let (most_of, in_order) = (
            |all: &[i32]| (*all.iter().max().unwrap()).into(),
            |all: &[i32]| checksum_of(all).into(),
        );
        let grouped = stream().group_by_key_and_window(long, often);
        for (found, expected) in [
            (
                stream().aggregate_by_key_and_window(total(), long, often),
                model(length, slide, total_of),
            ),
            (
                stream().aggregate_by_key_and_window(most(), long, often),
                model(length, slide, most_of),
            ),
            (
                stream().aggregate_by_key_and_window(checksum().map(i64::from), long, often),
                model(length, slide, in_order),
            ),
            (grouped.map(move |(key, all)| (key, in_order(&all))), model(length, slide, in_order)),
            (stream().running_aggregate_by_key(total()), model(usize::MAX, 1, total_of)),
            (
                stream().running_aggregate_by_key(checksum().map(i64::from)),
                model(usize::MAX, 1, in_order),
            ),
        ] {
            assert_eq!(run(found), expected, "seed {seed}");
        }
    }
}

#[test]
fn with_deduct_the_work_of_a_slide_does_not_grow_with_the_window() {
    let steps = |length: u32, deducts: bool| {
        let calls = Counter::default();
        let (plus, minus) = (calls.counting(), calls.counting());
        let counting = Operation::create(|| 0)
            .accumulate(|n, ()| *n += 1)
            .combine(move |n, part| *n += plus(*part));
        let counting =
            if deducts { counting.deduct(move |n, part| *n -= minus(*part)) } else { counting };
        let ones = ticker().from_iterator([[((), ())]; 100]);
        let counts =
            ones.aggregate_by_key_and_window(counting.export(|n| *n), length * SECOND, SECOND);
        let (_, last) = counts.ticks().nth(99).unwrap().unwrap();
        assert_eq!(last.collect().unwrap(), [((), length)]);
        calls.get()
    };
    assert_eq!([steps(2, true), steps(50, true)], [100 + 98, 100 + 50]);
    assert_eq!(steps(50, false), (1..=50).sum::<usize>() + 50 * 50);
}

#[test]
fn only_rows_of_the_same_tick_or_window_meet() {
    type Join = fn(&Stream<(u8, char)>, &Stream<(u8, char)>) -> Stream<(u8, (char, char))>;
    let forms: [Join; 3] =
        [|a, b| a.join(b), |a, b| a.join_with(b, 3), |a, b| a.join_with(b, Remainder(2, 2))];
    for join in forms {
        let both = |length| {
            let ticker = ticker();
            let a = ticker.from_iterator([vec![(1, 'a'), (2, 'b')]]).window(length, SECOND);
            run(join(&a, &ticker.from_iterator([[(1, 'x')], [(2, 'y')]]).window(length, SECOND)))
        };
        let (ax, by) = ((1, ('a', 'x')), (2, ('b', 'y')));
        assert_eq!(both(SECOND), [(1, vec![ax]), (2, vec![])]);
        assert_eq!(both(2 * SECOND), [(1, vec![ax]), (2, vec![ax, by])]);
    }
}

#[test]
fn branches_share_each_tick_and_a_window_computes_it_once() {
    let calls = Counter::default();
    let numbers =
        ticker().from_iterator([[1], [2], [3]]).map(calls.counting()).window(2 * SECOND, SECOND);
    let sizes = numbers.transform(|all, _| all.aggregate(count()));
    let both =
        numbers.transform_with(&sizes, |a, b, time| a.union(&b).map(move |n| n * time.as_secs()));
    assert_eq!(run(both), [(1, vec![1, 1]), (2, vec![2, 4, 4]), (3, vec![6, 6, 9])]);
    assert_eq!(calls.get(), 3);
    assert!(sizes.collect().unwrap_err().message().contains("only once"));
}

#[test]
fn a_misuse_or_a_panic_is_an_error_that_names_its_place() {
    let pairs = || ticker().from_iterator([[(1, 1)], [(2, 0)]]);
    let (same, slow) = (pairs(), 2 * SECOND);
    for (stream, cause) in [
        (pairs().window(SECOND / 2, SECOND), "must be multiples of the stream's 1s"),
        (pairs().window(slow, slow).window(SECOND, slow), "must be multiples of the stream's 2s"),
        (pairs().window(SECOND, Duration::ZERO), "must be multiples"),
        (pairs().transform_with(&pairs(), |a, _, _| a), "of one ticker"),
        (same.transform_with(&same.window(slow, slow), |a, _, _| a), "slide alike"),
        (pairs().map(|(key, n)| (key, 1 / n)), "divide by zero"),
        (pairs().running_aggregate_by_key(sum(|n: &i64| 1 / n)), "divide by zero"),
    ] {
        let error = stream.collect().unwrap_err();
        assert!(error.message().contains(cause) && error.message().contains(file!()), "{error}");
    }
}
