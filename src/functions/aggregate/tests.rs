//! Each way of sharing work among frames, and the two phases, against plain accumulation.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::buffer::{BooleanBuffer, OffsetBuffer};
use arrow::compute::take;
use fastrand::Rng;

use super::frames::{Frames, places};
use super::{AGGREGATES, Aggregation};
use crate::data::{Batch, Element, SortOrder, Type, Vector, array_of, concat_arrays, list_array};
use crate::functions::coercion::Operand;
use crate::pipeline::{MemoryPool, Run};

const ROWS: u32 = 90;

/// Few distinct values, so that there are ties.
fn random_column(ty: &Type, rng: &mut Rng) -> ArrayRef {
    let numbers = (0..ROWS).map(|_| (rng.u8(..6) > 0).then(|| rng.i64(1..10)));
    match ty {
        Type::Boolean => array_of(numbers.map(|n| n.map(|n| n > 2))),
        Type::Double => array_of(numbers.map(|n| n.map(|n| n as f64))),
        Type::Varchar => array_of(numbers.map(|n| n.map(|n| format!("word {n}")))),
        _ => array_of(numbers),
    }
}

/// Each function of the registry, with each of a few lists of operands that it takes.
fn calls() -> impl Iterator<Item = (&'static str, Aggregation)> {
    let column = Operand::of_type;
    let constant = |ty, value| Operand { constant: Some(value), ..Operand::of_type(ty) };
    let count = constant(Type::BigInt, Vector::of(3_i64));
    let bounds = array_of([6_i64, 2, 4, 2].map(Some));
    let bins = Vector::constant(list_array(OffsetBuffer::from_lengths([4]), bounds, None));
    let candidates = [
        vec![column(Type::BigInt), constant(Type::list(Type::BigInt), bins)],
        vec![column(Type::BigInt)],
        vec![column(Type::Varchar)],
        vec![column(Type::Boolean)],
        vec![column(Type::BigInt), column(Type::BigInt)],
        vec![column(Type::BigInt), constant(Type::Double, Vector::of(0.3))],
        vec![column(Type::Varchar), count.clone()],
        vec![column(Type::Varchar), column(Type::BigInt), count],
    ];
    AGGREGATES.functions().iter().flat_map(move |function| {
        let call = |operands: &Vec<Operand>| {
            let (overload, signature) = function.resolve(operands).ok()?;
            let factory = function.overloads[overload].kernel;
            let constants = operands.iter().map(|operand| operand.constant.clone()).collect();
            let call = Aggregation {
                factory,
                custom: None,
                signature,
                constants,
                is_distinct: false,
                order: Vec::new(),
            };
            Some((function.name, call))
        };
        let calls: Vec<_> = candidates.iter().filter_map(call).collect();
        assert!(!calls.is_empty(), "nothing tests {}", function.name);
        calls
    })
}

/// Each call plain, with DISTINCT, with an ORDER BY and with both, and an input for it.
fn cases(mut check: impl FnMut(&str, &Aggregation, &Batch, &mut Rng)) {
    let mut rng = Rng::with_seed(7);
    let down = SortOrder { descending: true, nulls_first: false };
    for (name, plain) in calls() {
        for (is_distinct, is_ordered) in
            [(false, false), (true, false), (false, true), (true, true)]
        {
            // Under DISTINCT the key must follow from the arguments, so it is the first of them.
            let key = if is_distinct { &plain.signature.parameters[0] } else { &Type::BigInt };
            let order = Vec::from_iter(is_ordered.then(|| (key.clone(), down)));
            let call = Aggregation { is_distinct, order, ..plain.clone() };
            let mut types = call.ordered_input();
            types.pop();
            let column = |(index, ty)| match call.constants.get(index) {
                Some(Some::<Vector>(constant)) => constant.expand(ROWS as usize).unwrap(),
                _ => random_column(ty, &mut rng),
            };
            let mut columns: Vec<ArrayRef> = types.iter().enumerate().map(column).collect();
            if is_distinct && is_ordered {
                columns[types.len() - 1] = columns[0].clone();
            }
            let case = format!("{name}{types:?}, distinct: {is_distinct}, ordered: {is_ordered}");
            check(&case, &call, &Batch::new(columns, ROWS as usize), &mut rng);
        }
    }
}

/// What an accumulator takes for these `rows` of `inputs`.
fn accumulator_input(call: &Aggregation, inputs: &Batch, rows: Vec<u32>) -> Batch {
    let mut inputs = inputs.clone();
    if call.reads_order() {
        inputs.columns.push(places(inputs.rows));
    } else {
        inputs.columns.truncate(call.signature.parameters.len());
    }
    inputs.take(&rows.into()).unwrap()
}

/// The reference results: a fresh accumulator for each set of rows.
fn each_set_alone(
    call: &Aggregation,
    inputs: &Batch,
    sets: impl Iterator<Item = Vec<u32>>,
) -> ArrayRef {
    let result = |rows| {
        let rows = accumulator_input(call, inputs, rows);
        let mut accumulator = call.create(false);
        accumulator.create(1);
        accumulator.accumulate(&vec![0; rows.rows], &rows.columns).unwrap();
        accumulator.finish().unwrap()
    };
    concat_arrays(&sets.map(result).collect::<Vec<_>>(), &call.signature.returns).unwrap()
}

fn assert_same(case: &str, call: &Aggregation, actual: &ArrayRef, expected: &ArrayRef) {
    if call.signature.returns != Type::Double {
        return assert_eq!(actual, expected, "{case}");
    }
    assert_eq!(actual.len(), expected.len(), "{case}");
    for row in 0..actual.len() {
        match (f64::at(actual, row), f64::at(expected, row)) {
            (Some(a), Some(b)) if a.is_nan() && b.is_nan() => {}
            (Some(a), Some(b)) if (a - b).abs() <= 1e-9 * b.abs().max(1.0) => {}
            (a, b) => assert_eq!(a, b, "{case}, row {row}"),
        }
    }
}

fn random_frames(rng: &mut Rng) -> [Vec<Range<u32>>; 3] {
    let before = rng.u32(..20);
    let after = rng.u32(..8);
    let partition = rng.u32(20..ROWS);
    let sliding = (0..ROWS).map(|row| {
        let first = row / partition * partition;
        row.saturating_sub(before).max(first)..(row + after).min(first + partition).min(ROWS)
    });
    let mut bounds = || (0..ROWS).map(|_| rng.u32(..=ROWS)).collect::<Vec<_>>();
    let mut starts = bounds();
    let mut ends = bounds();
    let wild = starts.iter().zip(&ends).map(|(&start, &end)| start.min(end)..end).collect();
    starts.sort_unstable();
    ends.sort_unstable();
    let jumping = starts.iter().zip(&ends).map(|(&start, &end)| end.min(start / 2)..end).collect();
    [sliding.collect(), jumping, wild]
}

/// Takes out of each frame the run of rows that its own row is in, but perhaps not that row.
fn with_gaps(frames: &[Range<u32>], rng: &mut Rng) -> Frames {
    let peers = rng.u32(1..6);
    let kept = rng.u32(..2);
    let split = |(row, frame): (u32, &Range<u32>)| {
        let gap = row / peers * peers;
        let inside = |edge: u32| edge.clamp(frame.start, frame.end);
        [frame.start..inside(gap), inside(row)..inside(row + kept), inside(gap + peers)..frame.end]
    };
    Frames { ranges: (0..).zip(frames).flat_map(split).collect(), parts: 3 }
}

fn unlimited() -> Run {
    Run::new(1, MemoryPool::unlimited())
}

fn check_frames(case: &str, call: &Aggregation, inputs: &Batch, frames: Frames, rng: &mut Rng) {
    let filter = rng.bool().then(|| BooleanBuffer::collect_bool(inputs.rows, |_| rng.u8(..4) > 0));
    let passes = |row: &u32| filter.as_ref().is_none_or(|it| it.value(*row as usize));
    let rows = |frame: &[Range<u32>]| frame.iter().cloned().flatten().filter(passes).collect();
    // The reference is slow, so it checks a sample.
    let sample: Vec<u32> = (0..12).map(|_| rng.u32(..frames.len() as u32)).collect();
    let expected =
        each_set_alone(call, inputs, sample.iter().map(|&it| rows(frames.get(it as usize))));
    let all = call.over_frames(inputs.clone(), filter.as_ref(), frames, &unlimited()).unwrap();
    assert_same(case, call, &take(&all, &UInt32Array::from(sample), None).unwrap(), &expected);
}

#[test]
fn frames_give_what_their_rows_give_alone() {
    cases(|case, call, inputs, rng| {
        for ranges in random_frames(rng) {
            check_frames(case, call, inputs, with_gaps(&ranges, rng), rng);
            check_frames(case, call, inputs, Frames { ranges, parts: 1 }, rng);
        }
    });
}

fn call_of_integers(name: &str) -> Aggregation {
    let mut overloads = calls().filter(|(known, _)| *known == name).map(|(_, call)| call);
    overloads.find(|call| call.signature.parameters == [Type::BigInt]).unwrap()
}

fn integers(values: impl Iterator<Item = i64>) -> Batch {
    let values = array_of(values.map(Some));
    Batch::new(vec![values.clone()], values.len())
}

#[test]
fn lists_over_frames_count_against_the_memory_limit() {
    let inputs = integers(0..1000);
    let run = Run::new(1, MemoryPool::new(1_000_000));
    let over = |name, frame: fn(u32) -> Range<u32>| {
        let frames = Frames { ranges: (0..1000).map(frame).collect(), parts: 1 };
        call_of_integers(name).over_frames(inputs.clone(), None, frames, &run)
    };
    for frame in [|row| 0..row, |_| 0..1000] as [fn(u32) -> Range<u32>; 2] {
        assert!(over("list", frame).unwrap_err().message().contains("`window` needs more"));
        assert_eq!(over("mode", frame).unwrap().len(), 1000);
    }
}

#[test]
fn approximate_counts_are_close_and_their_states_small() {
    let call = call_of_integers("approx_count_distinct");
    for (count, step) in [(500, 1), (501, 3), (4000, 1 << 32), (12_000, 1000), (100_000, 1)] {
        let mut total = call.plain_groups(1);
        for share in [0..count / 50, 0..count * 2 / 3, count / 2..count, 0..7] {
            let rows = integers(share.map(|n| n * step));
            let mut part = call.plain_groups(1);
            part.accumulate(&vec![0; rows.rows], &rows.columns).unwrap();
            total.combine(&[0], &part.save().unwrap()).unwrap();
        }
        assert!(total.bytes() < 5000);
        let estimate = i64::at(&total.finish().unwrap(), 0).unwrap();
        let allowed = if count <= 500 { 0 } else { count / 20 };
        assert!((estimate - count).abs() <= allowed, "{estimate} for {count}");
    }
}

#[test]
fn approximate_counts_of_wide_frames_are_those_of_their_rows() {
    let call = call_of_integers("approx_count_distinct");
    let mut rng = Rng::with_seed(3);
    let inputs = integers((0..4000).map(|_| rng.i64(0..3000)));
    let ranges = (0..40).map(|step| step * step * 5 / 2..(step + 1) * 100).collect();
    check_frames("wide", &call, &inputs, Frames { ranges, parts: 1 }, &mut rng);
}

#[test]
fn results_do_not_depend_on_how_rows_are_shared_among_workers() {
    const GROUPS: u32 = 4;
    cases(|case, call, inputs, rng| {
        // The last group stays empty.
        let group_of = |row: &u32| row % (GROUPS - 1);
        let mut rows: Vec<u32> = (0..ROWS).collect();
        rng.shuffle(&mut rows);
        let mut total = call.create(true);
        total.create(GROUPS as usize);
        for share in rows.chunks(rng.usize(1..40)) {
            let groups = Vec::from_iter(share.iter().map(group_of));
            let mut part = call.create(true);
            part.create(GROUPS as usize);
            part.accumulate(&groups, &accumulator_input(call, inputs, share.to_vec()).columns)
                .unwrap();
            total.combine(&Vec::from_iter(0..GROUPS), &part.save().unwrap()).unwrap();
        }
        let sets =
            (0..GROUPS).map(|group| (0..ROWS).filter(|row| group_of(row) == group).collect());
        assert_same(case, call, &total.finish().unwrap(), &each_set_alone(call, inputs, sets));
    });
}
