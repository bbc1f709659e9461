//! The operations that everyone needs. Most take a closure that picks a value from each element.

use std::cmp::Ordering;

use super::Operation;

/// A number that [`sum`] and [`mean`] take: any of Rust's integers and floats.
pub trait Number: sealed::Widen {}

mod sealed {
    pub trait Widen: Copy + 'static {
        type Total: Total;
        /// The type in which a mean is summed. Nobody sees that sum, so it should not overflow.
        type Widest: super::Number;

        fn widen(self) -> Self::Total;
        fn widest(self) -> Self::Widest;
    }

    pub trait Total: Copy + Default + Send + Sync + 'static {
        /// Whether taking a part away always gives back what was there before it.
        const IS_EXACT: bool;

        fn plus(self, other: Self) -> Self;
        fn minus(self, other: Self) -> Self;
        fn to_f64(self) -> f64;
    }
}

use sealed::{Total, Widen};

macro_rules! numbers {
    ($total:ty, $widest:ty: $($number:ty),*) => {$(
        impl Number for $number {}

        impl Widen for $number {
            type Total = $total;
            type Widest = $widest;

            #[inline]
            fn widest(self) -> $widest {
                self as $widest
            }

            #[inline]
            fn widen(self) -> $total {
                self as $total
            }
        }
    )*};
}

numbers!(i64, i128: i8, i16, i32, i64, isize);
numbers!(u64, u128: u8, u16, u32, u64, usize);
numbers!(i128, i128: i128);
numbers!(u128, u128: u128);
numbers!(f64, f64: f32, f64);

macro_rules! exact_totals {
    ($($total:ty),*) => {$(
        impl Total for $total {
            const IS_EXACT: bool = true;

            #[inline]
            fn plus(self, other: Self) -> Self {
                self.strict_add(other)
            }

            #[inline]
            fn minus(self, other: Self) -> Self {
                self.strict_sub(other)
            }

            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )*};
}

exact_totals!(i64, u64, i128, u128);

impl Total for f64 {
    const IS_EXACT: bool = false;

    #[inline]
    fn plus(self, other: Self) -> Self {
        self + other
    }

    #[inline]
    fn minus(self, other: Self) -> Self {
        self - other
    }

    fn to_f64(self) -> f64 {
        self
    }
}

/// How many elements there are.
pub fn count<T: 'static>() -> Operation<T, u64, u64> {
    sum(|_| 1_u64)
}

/// The sum, as an `i64`, `u64` or `f64`, or in 128 bits if the numbers have them. Overflow fails
/// the run. A sum of floats has no `deduct`, since it would drift.
pub fn sum<T: 'static, N: Number>(
    value: impl Fn(&T) -> N + Send + Sync + 'static,
) -> Operation<T, N::Total, N::Total> {
    let adding = Operation::create(N::Total::default)
        .accumulate(move |total, element| *total = total.plus(value(element).widen()))
        .combine(|total, part| *total = total.plus(*part));
    match N::Total::IS_EXACT {
        true => adding.deduct(|total, part| *total = total.minus(*part)).export(|total| *total),
        false => adding.export(|total| *total),
    }
}

/// The mean, or `None` of no elements. Integers are summed exactly, in 128 bits.
pub fn mean<T: 'static, N: Number>(
    value: impl Fn(&T) -> N + Send + Sync + 'static,
) -> Operation<T, (<N::Widest as Widen>::Total, u64), Option<f64>> {
    let total = sum(move |element| value(element).widest());
    total.and(count()).map(|(total, count)| (count > 0).then(|| total.to_f64() / count as f64))
}

/// The least value, or `None` of no elements. NaN is greater than any number.
pub fn min<T, V: PartialOrd + Clone + 'static>(
    value: impl Fn(&T) -> V + Send + Sync + 'static,
) -> Operation<T, Option<V>, Option<V>> {
    extreme(value, Ordering::Less)
}

/// The greatest value, or `None` of no elements. NaN is greater than any number.
pub fn max<T, V: PartialOrd + Clone + 'static>(
    value: impl Fn(&T) -> V + Send + Sync + 'static,
) -> Operation<T, Option<V>, Option<V>> {
    extreme(value, Ordering::Greater)
}

fn order<V: PartialOrd>(a: &V, b: &V) -> Ordering {
    let is_nan = |value: &V| value.partial_cmp(value).is_none();
    a.partial_cmp(b).unwrap_or_else(|| is_nan(a).cmp(&is_nan(b)))
}

fn extreme<T, V: PartialOrd + Clone + 'static>(
    value: impl Fn(&T) -> V + Send + Sync + 'static,
    better: Ordering,
) -> Operation<T, Option<V>, Option<V>> {
    let offer = move |best: &mut Option<V>, value: V| {
        if best.as_ref().is_none_or(|best| order(&value, best) == better) {
            *best = Some(value);
        }
    };
    Operation::create(|| None)
        .accumulate(move |best, element| offer(best, value(element)))
        .combine(move |best, part| part.iter().for_each(|value| offer(best, value.clone())))
        .export(Option::clone)
}

/// The `n` greatest values, the greatest first.
/// To rank by one thing and keep another, pick a tuple.
pub fn top_n<T: 'static, V: PartialOrd + Clone + 'static>(
    n: usize,
    value: impl Fn(&T) -> V + Send + Sync + 'static,
) -> Operation<T, Vec<V>, Vec<V>> {
    let best_of = move |mut values: Vec<V>| {
        values.sort_by(|a, b| order(b, a));
        values.truncate(n);
        values
    };
    // Sorting only when there are twice as many costs the logarithm of `n` for each value.
    let trim = move |values: &mut Vec<V>| {
        if values.len() / 2 >= n {
            *values = best_of(std::mem::take(values));
        }
    };
    Operation::create(Vec::new)
        .accumulate(move |values, element| {
            values.push(value(element));
            trim(values);
        })
        .combine(move |values, part| {
            values.extend_from_slice(part);
            trim(values);
        })
        .export(move |values| best_of(values.clone()))
        .finish(best_of)
}

/// Clones of all the elements. They are in the order of the input, except after two phases by key.
pub fn to_vec<T: Clone + 'static>() -> Operation<T, Vec<T>, Vec<T>> {
    Operation::create(Vec::new)
        .accumulate(|all, element: &T| all.push(element.clone()))
        .combine(|all, part| all.extend_from_slice(part))
        .export(Vec::clone)
        .finish(|all| all)
}

#[cfg(test)]
mod tests {
    use std::fmt::Debug;

    use super::*;

    /// Cuts random values into three parts, and checks the laws of each step that `operation` has.
    fn obeys_the_laws<A, R: PartialEq + Debug>(operation: Operation<i32, A, R>, deducts: bool) {
        let Operation { steps, export, finish } = operation;
        let combine = steps.combine.clone().unwrap();
        assert_eq!(steps.deduct.is_some(), deducts);
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let parts: [Vec<i32>; 3] =
                [(); 3].map(|()| (0..rng.usize(..9)).map(|_| rng.i32(..)).collect());
            let of = |values: &[i32]| {
                let mut accumulator = (steps.create)();
                values.iter().for_each(|value| (steps.accumulate)(&mut accumulator, value));
                accumulator
            };
            let mut all = (steps.create)();
            for (done, part) in parts.iter().enumerate() {
                combine(&mut all, &of(part));
                assert_eq!(export(&all), finish(of(&parts[..=done].concat())), "seed {seed}");
            }
            for (done, part) in parts.iter().enumerate().filter(|_| deducts) {
                steps.deduct.as_ref().unwrap()(&mut all, &of(part));
                assert_eq!(export(&all), finish(of(&parts[done + 1..].concat())), "seed {seed}");
            }
        }
    }

    #[test]
    fn combine_equals_accumulate_and_deduct_undoes_it() {
        let value = |value: &i32| *value;
        obeys_the_laws(count().and(sum(value)).and(mean(value)), true);
        obeys_the_laws(sum(|value| f64::from(*value)), false);
        obeys_the_laws(count().and(min(value)).and(max(value)), false);
        obeys_the_laws(top_n(3, value).and(top_n(0, value)).and(to_vec()), false);
    }
}
