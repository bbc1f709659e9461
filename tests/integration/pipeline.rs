//! The pipeline library: laziness, order, stopping, failure, and results against simple models.
//!
//! Nothing here sleeps. A source that never ends stands for work that must be stopped, so a fault
//! shows as a hang, never as a result that depends on timing.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, Mutex};

use sipql::ErrorKind;
use sipql::pipeline::{Aggregate, Pipeline};

const THREADS: [usize; 3] = [1, 2, 8];

#[derive(Clone, Default)]
struct Counter(Arc<AtomicUsize>);

impl Counter {
    /// A closure that passes its argument on, and counts its calls.
    fn counting<T>(&self) -> impl Fn(T) -> T + Send + Sync + use<T> {
        let calls = self.0.clone();
        move |value| {
            calls.fetch_add(1, Ordering::SeqCst);
            value
        }
    }

    fn get(&self) -> usize {
        self.0.load(Ordering::SeqCst)
    }
}

/// A sum, which panics in the phase that it names.
struct Sum(&'static str);

impl Sum {
    fn enter(&self, phase: &str) {
        assert!(self.0 != phase, "boom");
    }
}

impl Aggregate<usize> for Sum {
    type Accumulator = usize;
    type Output = usize;

    fn create(&self) -> usize {
        self.enter("create");
        0
    }

    fn accumulate(&self, sum: &mut usize, element: usize) {
        self.enter("accumulate");
        *sum += element;
    }

    fn combine(&self, sum: &mut usize, part: usize) {
        self.enter("combine");
        *sum += part;
    }

    fn finish(&self, sum: usize) -> usize {
        self.enter("finish");
        sum
    }
}

fn numbers(count: usize) -> Pipeline<usize> {
    Pipeline::from_vec((0..count).collect())
}

fn endless() -> Pipeline<usize> {
    Pipeline::from_partitions(usize::MAX, |_| 0..)
}

/// Two partitions that are sure to be on different workers.
fn on_two_workers<I: Iterator<Item = usize> + 'static>(
    open: impl Fn(usize) -> I + Send + Sync + 'static,
) -> Pipeline<usize> {
    let both_open = Barrier::new(2);
    let open = move |number| {
        both_open.wait();
        open(number)
    };
    Pipeline::from_partitions(2, open).threads(2)
}

fn explode_at_500(number: usize) -> usize {
    assert!(number != 500, "boom");
    number
}

#[track_caller]
fn assert_reports_the_panic<T: Send + 'static>(pipeline: Pipeline<T>) {
    let error = pipeline.collect().err().expect("the pipeline should fail");
    assert_eq!(error.kind(), ErrorKind::Internal);
    assert!(error.message().contains("boom"), "{error}");
}

#[test]
fn no_closure_runs_before_an_action() {
    let calls = Counter::default();
    let (open, keep, expand, key) =
        (calls.counting(), calls.counting(), calls.counting(), calls.counting());
    let whole = calls.counting();
    let sums = Pipeline::from_partitions(2, move |number| [open(number)])
        .map(calls.counting())
        .filter(move |_| keep(true))
        .flat_map(move |number| [expand(number)])
        .map_partitions(move |elements| whole(elements.collect::<Vec<usize>>()))
        .aggregate(move |_| key(0), Sum(""));
    let joined = sums.join(&sums);
    drop(joined.iter());
    assert_eq!(calls.get(), 0);
    assert_eq!(joined.collect().unwrap(), [(0, (1, 1))]);
    assert_eq!(calls.get(), 2 * 2 * 6);
}

#[test]
fn an_element_passes_every_stage_before_the_next_is_read() {
    let log = Arc::new(Mutex::new(Vec::new()));
    let note = |stage: &'static str| {
        let log = log.clone();
        move |number: usize| {
            log.lock().unwrap().push(format!("{stage} {number}"));
            number
        }
    };
    let (read, filter, expand) = (note("read"), note("filter"), note("expand"));
    let pipeline = Pipeline::from_partitions(1, move |_| (1..=3).map(read.clone()))
        .filter(move |&number| filter(number) != 2)
        .flat_map(move |number| [expand(number), number * 10])
        .map(note("map"));
    assert_eq!(pipeline.collect().unwrap(), [1, 10, 3, 30]);
    assert_eq!(
        log.lock().unwrap().join(", "),
        "read 1, filter 1, expand 1, map 1, map 10, read 2, filter 2, \
         read 3, filter 3, expand 3, map 3, map 30"
    );
}

#[test]
fn flat_map_skips_empty_expansions() {
    let repeated = Pipeline::from_partitions(1, |_| [0, 2, 0, 0, 1, 0]).flat_map(|n| vec![n; n]);
    assert_eq!(repeated.collect().unwrap(), [2, 2, 1]);
    let last = numbers(200_000).flat_map(|n| (n == 199_999).then_some(n));
    assert_eq!(last.collect().unwrap(), [199_999]);
}

#[test]
fn flat_map_pulls_an_expansion_only_as_far_as_needed() {
    let first: sipql::Result<Vec<_>> = numbers(3).flat_map(|n| n..).iter().take(4).collect();
    assert_eq!(first.unwrap(), [0, 1, 2, 3]);
}

#[test]
fn map_partitions_is_called_once_for_each_partition() {
    let sums = Pipeline::from_partitions(4, |n| 0..n).map_partitions(|all| [all.sum::<usize>()]);
    assert_eq!(sums.collect().unwrap(), [0, 0, 1, 3]);
}

#[test]
fn order_is_kept_on_any_number_of_threads() {
    let uneven = |number: usize| (0..number * 7919 % 3000).map(move |index| (number, index));
    let expected: Vec<_> = (0..60).flat_map(uneven).collect();
    for threads in [0, 1, 3, 16, usize::MAX] {
        let pipeline = Pipeline::from_partitions(60, uneven).threads(threads);
        assert!(pipeline.collect().unwrap() == expected, "{threads} threads");
    }
}

#[test]
fn dropping_the_iterator_stops_the_workers() {
    for threads in THREADS {
        let calls = Counter::default();
        // After its first element, every worker is busy for ever and hands nothing over.
        let mut iter = Pipeline::from_partitions(usize::MAX, |number| number..)
            .map(calls.counting())
            .filter(|&number| number == 0)
            .threads(threads)
            .iter();
        assert_eq!(iter.next().unwrap().unwrap(), 0);
        drop(iter);
        assert_eq!(Arc::strong_count(&calls.0), 1, "a worker still holds the closure");
    }
}

#[test]
fn a_consumer_that_stops_pulling_stops_the_reading() {
    for partition_size in [1, usize::MAX] {
        let reads = Counter::default();
        let source = Pipeline::from_partitions(usize::MAX, move |_| 0..partition_size);
        let mut paused = source.map(reads.counting()).threads(2).iter();
        assert!(paused.next().is_some());
        // Meanwhile the same source, pulled, goes far past the bound.
        assert_eq!(endless().threads(2).iter().take(500_000).count(), 500_000);
        drop(paused);
        let bound = if partition_size == 1 { 5 } else { 40_000 };
        assert!(reads.get() <= bound, "{} elements were read", reads.get());
    }
}

#[test]
fn a_panic_in_a_streaming_node_is_an_error() {
    for threads in THREADS {
        let input = numbers(100_000).threads(threads);
        let opening = Pipeline::from_partitions(usize::MAX, |n| [explode_at_500(n)]);
        assert_reports_the_panic(opening.threads(threads));
        let reading = Pipeline::from_partitions(9, |n| (n * 1000..).map(explode_at_500));
        assert_reports_the_panic(reading.threads(threads));
        assert_reports_the_panic(input.map(explode_at_500));
        assert_reports_the_panic(input.filter(|&n| explode_at_500(n) > 0));
        assert_reports_the_panic(input.flat_map(|n| [explode_at_500(n)]));
        assert_reports_the_panic(input.map_partitions(|all| all.map(explode_at_500)));
        assert_reports_the_panic(input.map_partitions(|all| all.map(explode_at_500).max()));
    }
}

#[test]
fn the_elements_before_a_panic_arrive_and_the_error_is_last() {
    let mut items: Vec<_> = numbers(100_000).threads(8).map(explode_at_500).iter().collect();
    assert!(items.pop().unwrap().is_err());
    assert!(items.into_iter().map(Result::unwrap).eq(0..500));
}

#[test]
fn a_panic_in_any_phase_of_an_aggregate_is_an_error() {
    for phase in ["create", "accumulate", "combine", "finish"] {
        assert_reports_the_panic(on_two_workers(|_| 0..1000).aggregate(|n| n % 7, Sum(phase)));
    }
    assert_reports_the_panic(numbers(1000).aggregate(|&n| explode_at_500(n), Sum("")));
}

#[test]
fn a_panic_below_an_aggregate_stops_the_later_partitions() {
    let input = on_two_workers(|number| number * 1000..).map(explode_at_500);
    assert_reports_the_panic(input.aggregate(|_| (), Sum("")));
}

#[test]
fn a_panic_on_either_side_of_a_join_is_an_error() {
    for threads in THREADS {
        let sound = numbers(1000).threads(threads).map(|n| (n, ()));
        let broken = numbers(1000).threads(threads).map(|n| (explode_at_500(n), ()));
        assert_reports_the_panic(sound.join(&broken));
        assert_reports_the_panic(broken.join(&sound));
    }
}

#[test]
fn a_cancel_stops_a_stage_that_has_given_nothing() {
    let (started, has_started) = std::sync::mpsc::sync_channel(1);
    let input = endless().map(move |number| {
        let _ = started.try_send(());
        number
    });
    let mut iter = input.aggregate(|_| (), Sum("")).iter();
    let handle = iter.cancel_handle();
    let canceller = std::thread::spawn(move || has_started.recv().map(|()| handle.cancel()));
    assert_eq!(iter.next().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
    assert!(iter.next().is_none());
    canceller.join().unwrap().unwrap();
}

#[test]
fn a_cancel_ends_a_stream_with_an_error() {
    let mut iter = endless().iter();
    assert!(iter.next().unwrap().is_ok());
    iter.cancel_handle().cancel();
    assert_eq!(iter.last().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
}

fn random_pairs(rng: &mut fastrand::Rng) -> Vec<(usize, usize)> {
    let (most, keys) = (rng.choice([0, 3, 300]).unwrap(), rng.choice([1, 10, 1000]).unwrap());
    (0..rng.usize(..=most)).map(|_| (rng.usize(..keys), rng.usize(..1000))).collect()
}

#[test]
fn aggregate_agrees_with_a_map_of_sums() {
    for seed in 0..60 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (count, keys) = (rng.usize(..40).pow(2), rng.choice([1, 7, 1000]).unwrap());
        let values: Vec<usize> = (0..count).map(|_| rng.usize(..1000)).collect();
        let mut model = BTreeMap::new();
        values.iter().for_each(|value| *model.entry(value % keys).or_insert(0) += value);
        let input = Pipeline::from_vec(values).threads(rng.usize(1..6));
        let mut sums = input.aggregate(move |value| value % keys, Sum("")).collect().unwrap();
        sums.sort_unstable();
        assert_eq!(sums, Vec::from_iter(model), "seed {seed}");
    }
}

#[test]
fn join_agrees_with_nested_loops() {
    for seed in 0..60 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (left, right) = (random_pairs(&mut rng), random_pairs(&mut rng));
        let mut model = Vec::new();
        for &(key, value) in &left {
            let matches = right.iter().filter(|(other, _)| *other == key);
            model.extend(matches.map(|&(_, matched)| (key, (value, matched))));
        }
        let left = Pipeline::from_vec(left).threads(rng.usize(1..6));
        assert_eq!(left.join(&Pipeline::from_vec(right)).collect().unwrap(), model, "seed {seed}");
    }
}
