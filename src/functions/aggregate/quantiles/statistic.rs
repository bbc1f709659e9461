//! Which values in sorted order make a quantile, and the point between two of them.

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;

use super::ranking::Ranking;
use crate::Result;
use crate::data::{
    DAYS_PER_MONTH, Element, Interval, MICROS_PER_DAY, Physical, Type, array_of, list_array,
};
use crate::functions::aggregate::rows::offsets;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Method {
    /// The values are evenly spaced from the fraction 0 to the fraction 1.
    Continuous,
    /// As `Continuous`, but gives the value before a point that falls between two.
    Lower,
    /// Each value has an equal share of the fractions.
    Discrete,
    /// Each value is at the centre of its share.
    Centred,
    /// The median absolute deviation.
    Deviation,
}

pub(super) struct Statistic {
    pub method: Method,
    pub fractions: Vec<f64>,
    /// Whether the fractions count down from the greatest value.
    pub from_the_top: bool,
    pub gives_lists: bool,
    /// The type of the values.
    pub ty: Type,
}

impl Statistic {
    /// Whether to sort a set is cheaper than to select each value that will be asked of it.
    pub fn asks_often(&self) -> bool {
        self.method == Method::Deviation || self.fractions.len() > 4
    }

    /// The result for each set of `ranking`, whose rows are those of `values`.
    pub fn results(&self, values: &ArrayRef, ranking: &mut dyn Ranking) -> Result<ArrayRef> {
        let mut sets = Sets { ranking, has_values: Vec::new() };
        let flat = match (self.method, self.ty.physical()) {
            (Method::Discrete | Method::Lower, _) => {
                let rows = self.each(&mut sets, |ranking, count, fraction| {
                    ranking.nth(self.rank(self.position(count, fraction) as usize, count))
                });
                take(values, &UInt32Array::from(rows), None)?
            }
            (Method::Deviation, Physical::I64) => {
                let lengths = self.points::<i64>(values, &mut sets).into_iter();
                array_of(lengths.map(|micros| micros.map(|micros| days_and_micros(micros.into()))))
            }
            (_, Physical::I64) => array_of(self.points::<i64>(values, &mut sets)),
            (_, Physical::I128) => array_of(self.points::<i128>(values, &mut sets)),
            (_, Physical::Interval) => array_of(self.points::<Interval>(values, &mut sets)),
            _ => {
                let stored = |x: f64| if self.ty == Type::Float { f64::from(x as f32) } else { x };
                array_of(self.points(values, &mut sets).into_iter().map(|point| point.map(stored)))
            }
        };
        if !self.gives_lists {
            return Ok(flat);
        }
        let length = u32::try_from(self.fractions.len()).unwrap_or(u32::MAX);
        let starts: Vec<u32> =
            (0..=sets.has_values.len() as u32).map(|set| set.saturating_mul(length)).collect();
        Ok(list_array(offsets(&starts)?, flat, Some(sets.has_values.into())))
    }

    /// `compute` of each set, its size and each fraction. An empty set gives NULLs.
    fn each<T>(
        &self,
        Sets { ranking, has_values }: &mut Sets,
        compute: impl Fn(&mut dyn Ranking, usize, f64) -> T,
    ) -> Vec<Option<T>> {
        let mut results = Vec::new();
        for set in 0..ranking.set_count() {
            let count = ranking.open(set);
            has_values.push(count > 0);
            for &fraction in &self.fractions {
                results.push((count > 0).then(|| compute(*ranking, count, fraction)));
            }
        }
        results
    }

    fn points<T: Point>(&self, values: &ArrayRef, sets: &mut Sets) -> Vec<Option<T>> {
        let reader = T::reader(values);
        self.each(sets, |ranking, count, fraction| {
            let mut nth = |rank| T::read(reader, ranking.nth(self.rank(rank, count)) as usize);
            let position = self.position(count, fraction);
            let point = interpolate(position, &mut nth);
            match self.method {
                Method::Deviation => {
                    interpolate(position, |rank| nth_distance(point, rank, count, &mut nth))
                }
                _ => point,
            }
        })
    }

    /// Where `fraction` falls among `count` values, from 0 to `count - 1`.
    fn position(&self, count: usize, fraction: f64) -> f64 {
        /// 0.55 of 100 values is 55 of them, although the product of the doubles is a little more.
        const JUST_UNDER: f64 = 1.0 - 2.0 * f64::EPSILON;
        let (share, last) = (count as f64 * fraction, (count - 1) as f64);
        match self.method {
            Method::Continuous | Method::Lower | Method::Deviation => last * fraction,
            Method::Discrete => ((share * JUST_UNDER).ceil() - 1.0).clamp(0.0, last),
            Method::Centred => (share - 0.5).clamp(0.0, last),
        }
    }

    fn rank(&self, position: usize, count: usize) -> usize {
        if self.from_the_top { count - 1 - position } else { position }
    }
}

/// The sets that are being read, and which of those so far were not empty.
struct Sets<'a> {
    ranking: &'a mut dyn Ranking,
    has_values: Vec<bool>,
}

fn interpolate<T: Point>(position: f64, mut nth: impl FnMut(usize) -> T) -> T {
    let before = nth(position as usize);
    match position.fract() {
        0.0 => before,
        weight => before.toward(nth(position as usize + 1), weight),
    }
}

/// Of the distances of `count` sorted values from their `median`, the one with `rank` others below
/// it. The nearest values are a run, so this is a binary search for where that run starts.
fn nth_distance<T: Point>(
    median: T,
    rank: usize,
    count: usize,
    nth: &mut impl FnMut(usize) -> T,
) -> T {
    let (mut start, mut latest) = (0, count - 1 - rank);
    while start < latest {
        let middle = start.midpoint(latest);
        let (dropped, gained) = (nth(middle), nth(middle + rank + 1));
        let is_nearer = gained.distance(median).is_at_most(dropped.distance(median));
        if gained.is_at_most(median) || (dropped.is_at_most(median) && is_nearer) {
            start = middle + 1;
        } else {
            latest = middle;
        }
    }
    let (first, last) = (nth(start).distance(median), nth(start + rank).distance(median));
    if first.is_at_most(last) { last } else { first }
}

/// A value on a line.
trait Point: for<'a> Element<'a> {
    /// The point that is `weight` of the way to `other`.
    fn toward(self, other: Self, weight: f64) -> Self;

    fn distance(self, other: Self) -> Self;

    fn is_at_most(self, other: Self) -> bool;
}

impl Point for f64 {
    fn toward(self, other: f64, weight: f64) -> f64 {
        if self == other { self } else { self * (1.0 - weight) + other * weight }
    }

    fn distance(self, other: f64) -> f64 {
        (self - other).abs()
    }

    fn is_at_most(self, other: f64) -> bool {
        self <= other || other.is_nan()
    }
}

/// Integers and times, which are rounded.
impl Point for i64 {
    fn toward(self, other: i64, weight: f64) -> i64 {
        let step = ((i128::from(other) - i128::from(self)) as f64 * weight + 0.5).floor();
        (i128::from(self) + step as i128).clamp(self.min(other).into(), self.max(other).into())
            as i64
    }

    fn distance(self, other: i64) -> i64 {
        self.saturating_sub(other).saturating_abs()
    }

    fn is_at_most(self, other: i64) -> bool {
        self <= other
    }
}

/// Decimals, which are cut toward zero.
impl Point for i128 {
    fn toward(self, other: i128, weight: f64) -> i128 {
        const EXACT_IN_A_DOUBLE: i128 = 1 << 52;
        if self.abs().max(other.abs()) <= EXACT_IN_A_DOUBLE {
            return (self as f64 + (other - self) as f64 * weight) as i128;
        }
        let step = ((self.abs_diff(other) as f64 * weight) as u128).min(self.abs_diff(other));
        match self <= other {
            true => self.saturating_add_unsigned(step),
            false => self.saturating_sub_unsigned(step),
        }
    }

    fn distance(self, other: i128) -> i128 {
        self.saturating_sub(other).saturating_abs()
    }

    fn is_at_most(self, other: i128) -> bool {
        self <= other
    }
}

impl Point for Interval {
    fn toward(self, other: Self, weight: f64) -> Self {
        days_and_micros(self.nominal_micros().toward(other.nominal_micros(), weight))
    }

    fn distance(self, other: Self) -> Self {
        days_and_micros(self.nominal_micros().distance(other.nominal_micros()))
    }

    fn is_at_most(self, other: Self) -> bool {
        self.nominal_micros() <= other.nominal_micros()
    }
}

/// An interval of this nominal length, with months only if the days cannot hold it.
fn days_and_micros(length: i128) -> Interval {
    let (days, micros) = (length / i128::from(MICROS_PER_DAY), length % i128::from(MICROS_PER_DAY));
    let clamped = |count: i128| count.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
    let month = i128::from(DAYS_PER_MONTH);
    let months = if i32::try_from(days).is_ok() { 0 } else { clamped(days / month) };
    Interval { months, days: clamped(days - i128::from(months) * month), micros: micros as i64 }
}
