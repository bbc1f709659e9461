//! Each way of sharing work among frames, and the two phases, against plain accumulation.

use std::ops::Range;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::BooleanBuffer;
use fastrand::Rng;

use super::frames::places;
use super::{AGGREGATES, Aggregation};
use crate::data::{Batch, Element, SortOrder, Type, Vector, array_of, concat_arrays};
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
    let candidates = [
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

/// Each call plain, with DISTINCT, and with an ORDER BY, and an input for it.
fn cases(mut check: impl FnMut(&str, &Aggregation, &Batch, &mut Rng)) {
    let mut rng = Rng::with_seed(7);
    let down = vec![(Type::BigInt, SortOrder { descending: true, nulls_first: false })];
    for (name, plain) in calls() {
        let distinct = Aggregation { is_distinct: true, ..plain.clone() };
        let ordered = Aggregation { order: down.clone(), ..plain.clone() };
        for (variant, call) in [("", plain), ("DISTINCT", distinct), ("ORDER BY", ordered)] {
            let mut types = call.ordered_input();
            types.pop();
            let column = |(index, ty)| match call.constants.get(index) {
                Some(Some::<Vector>(constant)) => constant.expand(ROWS as usize).unwrap(),
                _ => random_column(ty, &mut rng),
            };
            let inputs = Batch::new(types.iter().enumerate().map(column).collect(), ROWS as usize);
            check(&format!("{name}{types:?} {variant}"), &call, &inputs, &mut rng);
        }
    }
}

/// What an accumulator takes for these `rows` of `inputs`.
fn fed(call: &Aggregation, inputs: &Batch, rows: Vec<u32>) -> Batch {
    let mut inputs = inputs.clone();
    match call.reads_order() {
        true => inputs.columns.push(places(inputs.rows)),
        false => inputs.columns.truncate(call.signature.parameters.len()),
    }
    inputs.take(&rows.into()).unwrap()
}

fn plainly(call: &Aggregation, inputs: &Batch, sets: impl Iterator<Item = Vec<u32>>) -> ArrayRef {
    let result = |rows| {
        let (rows, mut accumulator) = (fed(call, inputs, rows), call.create(false));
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
    let (before, after, partition) = (rng.u32(..20), rng.u32(..8), rng.u32(20..ROWS));
    let sliding = (0..ROWS).map(|row| {
        let first = row / partition * partition;
        row.saturating_sub(before).max(first)..(row + after).min(first + partition).min(ROWS)
    });
    let mut bounds = || (0..ROWS).map(|_| rng.u32(..=ROWS)).collect::<Vec<_>>();
    let (mut starts, mut ends) = (bounds(), bounds());
    let wild = starts.iter().zip(&ends).map(|(&start, &end)| start..end).collect();
    starts.sort_unstable();
    ends.sort_unstable();
    let jumping = starts.iter().zip(&ends).map(|(&start, &end)| start / 2..end).collect();
    [sliding.collect(), jumping, wild]
}

#[test]
fn frames_give_what_their_rows_give_alone() {
    let run = Run::new(1, MemoryPool::unlimited());
    cases(|case, call, inputs, rng| {
        for frames in random_frames(rng) {
            let filter =
                rng.bool().then(|| BooleanBuffer::collect_bool(inputs.rows, |_| rng.u8(..4) > 0));
            let passes = |row: &u32| filter.as_ref().is_none_or(|it| it.value(*row as usize));
            let sets = frames.iter().map(|frame| frame.clone().filter(passes).collect());
            let actual = call.over_frames(inputs, filter.as_ref(), &frames, &run).unwrap();
            assert_same(case, call, &actual, &plainly(call, inputs, sets));
        }
    });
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
            let (groups, mut part) =
                (Vec::from_iter(share.iter().map(group_of)), call.create(true));
            part.create(GROUPS as usize);
            part.accumulate(&groups, &fed(call, inputs, share.to_vec()).columns).unwrap();
            total.combine(&Vec::from_iter(0..GROUPS), &part.save().unwrap()).unwrap();
        }
        let sets =
            (0..GROUPS).map(|group| (0..ROWS).filter(|row| group_of(row) == group).collect());
        assert_same(case, call, &total.finish().unwrap(), &plainly(call, inputs, sets));
    });
}
