//! The pipeline library: laziness, order, stopping, failure, and results against simple models.
//!
//! Nothing here sleeps. A source that never ends stands for work that must be stopped, so a fault
//! shows as a hang, never as a result that depends on timing.

use std::collections::HashSet;
use std::error::Error;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, Mutex};

use sipql::ErrorKind;
use sipql::pipeline::aggregate::Operation;
use sipql::pipeline::{Cause, Operator, Pipeline};

const THREADS: [usize; 3] = [1, 2, 8];

#[derive(Clone, Default)]
pub struct Counter(Arc<AtomicUsize>);

impl Counter {
    /// A closure that passes its argument on, and counts its calls.
    pub fn counting<T>(&self) -> impl Fn(T) -> T + Send + Sync + use<T> {
        let calls = self.0.clone();
        move |value| {
            calls.fetch_add(1, Ordering::SeqCst);
            value
        }
    }

    pub fn get(&self) -> usize {
        self.0.load(Ordering::SeqCst)
    }
}

/// A sum, which panics in the step that it names.
fn sum(faulty: &'static str) -> Operation<usize, usize, usize> {
    let step = move |name: &str, result: usize| {
        assert!(name != faulty, "boom");
        result
    };
    Operation::create(move || step("create", 0))
        .accumulate(move |sum, element| *sum += step("accumulate", *element))
        .combine(move |sum, part| *sum += step("combine", *part))
        .export(move |sum| step("finish", *sum))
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
    Pipeline::from_partitions(2, open).default_parallelism(2)
}

fn explode_at_500(number: usize) -> usize {
    assert!(number != 500, "boom");
    number
}

#[track_caller]
fn assert_reports_the_panic<T: Send + 'static>(pipeline: Pipeline<T>) {
    let error = pipeline.collect().err().expect("the pipeline should fail");
    assert_eq!(error.kind(), ErrorKind::Internal);
    assert!(error.message().contains("boom") && error.message().contains(file!()), "{error}");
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
        .key_by(move |_| key(0))
        .aggregate_by_key(sum(""));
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
        let pipeline = Pipeline::from_partitions(60, uneven).default_parallelism(threads);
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
            .default_parallelism(threads)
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
        let mut paused = source.map(reads.counting()).default_parallelism(2).iter();
        assert!(paused.next().is_some());
        // Meanwhile the same source, pulled, goes far past the bound.
        assert_eq!(endless().default_parallelism(2).iter().take(500_000).count(), 500_000);
        drop(paused);
        let bound = if partition_size == 1 { 5 } else { 40_000 };
        assert!(reads.get() <= bound, "{} elements were read", reads.get());
    }
}

#[test]
fn a_panic_in_a_streaming_node_is_an_error() {
    for threads in THREADS {
        let input = numbers(100_000).default_parallelism(threads);
        let opening = Pipeline::from_partitions(usize::MAX, |n| [explode_at_500(n)]);
        assert_reports_the_panic(opening.default_parallelism(threads));
        let reading = Pipeline::from_partitions(9, |n| (n * 1000..).map(explode_at_500));
        assert_reports_the_panic(reading.default_parallelism(threads));
        assert_reports_the_panic(input.map(explode_at_500));
        assert_reports_the_panic(input.filter(|&n| explode_at_500(n) > 0));
        assert_reports_the_panic(input.flat_map(|n| [explode_at_500(n)]));
        assert_reports_the_panic(input.map_partitions(|all| all.map(explode_at_500)));
        assert_reports_the_panic(input.map_partitions(|all| all.map(explode_at_500).max()));
    }
}

#[test]
fn the_elements_before_a_panic_arrive_and_the_error_is_last() {
    let mut items: Vec<_> =
        numbers(100_000).default_parallelism(8).map(explode_at_500).iter().collect();
    assert!(items.pop().unwrap().is_err());
    assert!(items.into_iter().map(Result::unwrap).eq(0..500));
}

#[test]
fn a_panic_in_any_phase_of_an_aggregate_is_an_error() {
    for phase in ["create", "accumulate", "combine", "finish"] {
        assert_reports_the_panic(numbers(1000).aggregate(sum(phase)));
        assert_reports_the_panic(
            on_two_workers(|_| 0..1000).key_by(|n| n % 7).aggregate_by_key(sum(phase)),
        );
    }
    assert_reports_the_panic(
        numbers(1000).key_by(|&n| explode_at_500(n)).aggregate_by_key(sum("")),
    );
}

#[test]
fn a_panic_below_an_aggregate_stops_the_later_partitions() {
    let input = on_two_workers(|number| number * 1000..).map(explode_at_500);
    assert_reports_the_panic(input.key_by(|_| ()).aggregate_by_key(sum("")));
}

#[test]
fn a_panic_on_either_side_of_a_join_is_an_error() {
    for threads in THREADS {
        let sound = numbers(1000).default_parallelism(threads).map(|n| (n, ()));
        let broken = numbers(1000).default_parallelism(threads).map(|n| (explode_at_500(n), ()));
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
    let mut iter = input.key_by(|_| ()).aggregate_by_key(sum("")).iter();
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

#[test]
fn each_action_gives_what_an_iterator_would() {
    for (threads, count) in THREADS.into_iter().zip([0, 1, 5000]) {
        let input = Pipeline::from_iterator(move || 0..count).default_parallelism(threads);
        assert_eq!(input.count().unwrap(), count);
        assert!(input.take(3).unwrap().into_iter().eq((0..count).take(3)));
        let texts = || (0..count).map(|n| n.to_string());
        let joined = input.map(|n| n.to_string()).reduce(|a, b| a + &b).unwrap();
        assert_eq!(joined, texts().reduce(|a, b| a + &b));
        let calls = Counter::default();
        let call = calls.counting();
        input.union(&input).for_each(move |n| _ = call(n)).unwrap();
        assert_eq!(calls.get(), 2 * count);
    }
}

#[test]
fn the_error_of_a_closure_names_its_node_and_is_kept() {
    let input = Pipeline::from_vec(vec!["1", "x"]);
    let (line, unnamed) = (line!(), input.try_filter(|text| text.parse::<u8>().map(|n| n > 0)));
    let error = unnamed.count().unwrap_err();
    assert!(error.message().starts_with(&format!("filter at {}:{line}:", file!())), "{error}");
    assert_eq!(error.kind(), ErrorKind::Closure);
    assert!(error.source().unwrap().is::<std::num::ParseIntError>());

    let named = input.try_flat_map(|_| Err::<[u8; 0], _>("no")).name("split").map(|n| n);
    assert_eq!(named.collect().unwrap_err().message(), "flat_map `split`: no");
    assert!(input.try_for_each(|_| Err("no")).unwrap_err().message().starts_with("for_each at "));
}

#[test]
fn a_cache_runs_its_input_once_and_keeps_no_failure() {
    let calls = Counter::default();
    let (count, so_far) = (calls.counting(), calls.clone());
    let flaky = move |n| if so_far.get() == 1 { Err("first") } else { Ok(n) };
    let cached = Pipeline::from_partitions(1, |_| 0..10).map(count).try_map(flaky).cache();
    assert!(cached.count().is_err());
    let keyed = cached.key_by(|n| *n);
    assert_eq!((keyed.join(&keyed).count().unwrap(), cached.count().unwrap()), (10, 10));
    assert_eq!(calls.get(), 1 + 10);
}

#[test]
fn a_node_has_its_own_parallelism_and_the_others_keep_the_default() {
    let meeting = |workers: usize| {
        let (all_here, seen) = (Barrier::new(workers), Arc::new(Mutex::new(HashSet::new())));
        let threads = seen.clone();
        // Each worker waits at its first element until all have come, so there must be so many.
        let meet = move |n: usize| {
            if threads.lock().unwrap().insert(std::thread::current().id()) {
                all_here.wait();
            }
            n
        };
        (meet, move || assert_eq!(seen.lock().unwrap().len(), workers))
    };
    let [(first, a), (second, b), (third, c), (last, d)] = [2, 1, 5, 2].map(meeting);
    let pipeline = numbers(3000).default_parallelism(2).map(first).map(second).parallelism(1);
    let pipeline = pipeline.map(third).parallelism(5).map(last);
    assert!(pipeline.collect().unwrap().into_iter().eq(0..3000));
    [a, b, c, d].iter().for_each(|check| check());

    let (spread, check) = meeting(3);
    let lopsided = Pipeline::from_partitions(1, |_| 0..100).default_parallelism(3);
    assert!(lopsided.rebalance().map(spread).collect().unwrap().into_iter().eq(0..100));
    check();
}

/// Passes its elements on, notes its life, and fails at the step that it names.
struct Witness {
    log: Arc<Mutex<Vec<&'static str>>>,
    faulty: &'static str,
    home: std::rc::Rc<std::thread::ThreadId>,
}

impl Witness {
    fn step(&self, name: &'static str) -> Result<(), Cause> {
        assert_eq!(*self.home, std::thread::current().id());
        self.log.lock().unwrap().extend((name != "process").then_some(name));
        assert!(self.faulty != "panic" || name != "process", "boom");
        if name == self.faulty { Err(name.into()) } else { Ok(()) }
    }
}

impl Operator<usize> for Witness {
    type Output = usize;

    fn open(&mut self) -> Result<(), Cause> {
        self.step("open")
    }

    fn process(&mut self, element: usize, out: &mut Vec<usize>) -> Result<(), Cause> {
        self.step("process").map(|()| out.push(element))
    }

    fn close(&mut self) -> Result<(), Cause> {
        self.step("close")
    }
}

#[test]
fn an_operator_is_made_on_each_worker_and_always_closed() {
    type Action = fn(Pipeline<usize>) -> sipql::Result<()>;
    let whole: Action = |all| all.count().map(|count| assert_eq!(count, 9000));
    let cancelled: Action = |all| {
        let mut iter = all.iter();
        iter.next();
        iter.cancel_handle().cancel();
        iter.try_for_each(|element| element.map(drop))
    };
    let cases: [(_, _, Action, _); 9] = [
        (numbers(9000), "", whole, None),
        (numbers(9000), "open", whole, Some("operator `w`: open")),
        (numbers(9000), "process", whole, Some("operator `w`: process")),
        (numbers(9000), "close", whole, Some("operator `w`: close")),
        (numbers(9000), "panic", whole, Some("operator `w`: internal error: a panic: boom")),
        (
            numbers(9000).map(explode_at_500),
            "",
            |all| all.aggregate(sum("")).count().map(drop),
            Some("boom"),
        ),
        (numbers(9000), "", |all| all.map(explode_at_500).count().map(drop), Some("boom")),
        (endless(), "", |all| all.rebalance().take(5).map(drop), None),
        (endless(), "", cancelled, Some("cancelled")),
    ];
    for (input, faulty, action, failure) in cases {
        let log = Arc::<Mutex<Vec<_>>>::default();
        let shared = log.clone();
        let make = move || Witness {
            log: shared.clone(),
            faulty,
            home: std::thread::current().id().into(),
        };
        let outcome = action(input.operator(make).name("w").parallelism(3));
        let message = outcome.err().map(|error| error.message().to_owned());
        assert!(
            message
                .as_deref()
                .zip(failure)
                .map_or(message.is_none() && failure.is_none(), |(m, f)| m.ends_with(f)),
            "{message:?}"
        );
        let count = |step| log.lock().unwrap().iter().filter(|noted| **noted == step).count();
        assert!((1..=3).contains(&count("open")) && count("open") == count("close"), "{failure:?}");
    }
}

#[test]
fn metrics_count_each_node_even_one_that_is_read_twice() {
    let keyed =
        numbers(100).name("in").filter(|n| n % 10 == 0).name("tens").key_by(|n| n % 20).name("key");
    let sums = keyed.aggregate_by_key(sum("")).name("sums").parallelism(1);
    let (joined, metrics) = keyed.join(&sums).name("join").measured();
    assert_eq!(joined.count().unwrap(), 10);
    let nodes = metrics.nodes();
    let rows: Vec<_> =
        nodes.iter().map(|node| (&*node.name, node.rows_in, node.rows_out)).collect();
    assert_eq!(
        rows,
        [("join", 12, 10), ("key", 20, 20), ("tens", 200, 20), ("in", 0, 200), ("sums", 10, 2)]
    );
    assert!(nodes.iter().all(|node| !node.time.is_zero()) && nodes[4].peak_bytes > 0, "{metrics}");
    assert!(metrics.to_string().ends_with("    key_by `key`, as above"), "{metrics}");
}
