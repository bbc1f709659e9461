//! Which of the values in sorted order make a quantile.

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;

use super::point::{self, Interpolation, Point, days_and_micros};
use super::ranking::Ranking;
use crate::Result;
use crate::data::{Physical, Type, array_of, list_array};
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
    /// Whether sorting a set is cheaper than selecting each value that will be asked of it.
    pub fn needs_many_ranks(&self) -> bool {
        self.method == Method::Deviation || self.fractions.len() > 4
    }

    /// The result for each set of `ranking`, whose rows are those of `values`.
    pub fn results(&self, values: &ArrayRef, ranking: &mut dyn Ranking) -> Result<ArrayRef> {
        let mut sets = Sets { ranking, has_values: Vec::new() };
        let flat = match (self.method, self.ty.physical()) {
            (Method::Discrete | Method::Lower, _) => {
                let rows = self.each(&mut sets, |ranking, count, fraction| {
                    let position = self.position(count, fraction) as usize;
                    ranking.nth(self.rank(position, count))
                });
                take(values, &UInt32Array::from(rows), None)?
            }
            (Method::Deviation, Physical::I64) => {
                let lengths = self.points(values, &mut sets, point::nearest_integer).into_iter();
                array_of(lengths.map(|micros| micros.map(|micros| days_and_micros(micros.into()))))
            }
            (_, Physical::I64) => array_of(self.points(values, &mut sets, point::nearest_integer)),
            (_, Physical::I128) => {
                array_of(self.points(values, &mut sets, point::decimal(&self.ty)))
            }
            (_, Physical::Interval) => array_of(self.points(values, &mut sets, point::interval)),
            _ if self.ty == Type::Float => {
                // A distance between two floats may be no float.
                let points = self.points(values, &mut sets, point::float).into_iter();
                array_of(points.map(|point| point.map(|point| f64::from(point as f32))))
            }
            _ => array_of(self.points(values, &mut sets, point::double)),
        };
        if !self.gives_lists {
            return Ok(flat);
        }
        let length = u32::try_from(self.fractions.len()).unwrap_or(u32::MAX);
        let starts: Vec<u32> =
            (0..=sets.has_values.len() as u32).map(|set| set.saturating_mul(length)).collect();
        Ok(list_array(offsets(&starts)?, flat, Some(sets.has_values.into())))
    }

    /// Calls `compute(ranking, size, fraction)` for each set and each fraction. An empty set gives
    /// NULLs.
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

    fn points<T: Point>(
        &self,
        values: &ArrayRef,
        sets: &mut Sets,
        toward: Interpolation<T>,
    ) -> Vec<Option<T>> {
        let reader = T::reader(values);
        self.each(sets, |ranking, count, fraction| {
            let mut nth = |rank| T::read(reader, ranking.nth(self.rank(rank, count)) as usize);
            let position = self.position(count, fraction);
            let point = interpolate(position, toward, &mut nth);
            match self.method {
                Method::Deviation => {
                    interpolate(position, toward, |rank| nth_distance(point, rank, count, &mut nth))
                }
                _ => point,
            }
        })
    }

    /// Where `fraction` falls among `count` values, from 0 to `count - 1`.
    fn position(&self, count: usize, fraction: f64) -> f64 {
        /// 0.55 of 100 values is 55 of them, although the product of the doubles is a little more.
        const JUST_UNDER: f64 = 1.0 - 2.0 * f64::EPSILON;
        let share = count as f64 * fraction;
        let last = (count - 1) as f64;
        match self.method {
            Method::Continuous | Method::Lower | Method::Deviation => last * fraction,
            Method::Discrete => ((share * JUST_UNDER).ceil() - 1.0).clamp(0.0, last),
            Method::Centred => (share - 0.5).clamp(0.0, last),
        }
    }

    /// The rank from the least value, for a `position` that may count from the greatest.
    fn rank(&self, position: usize, count: usize) -> usize {
        if self.from_the_top { count - 1 - position } else { position }
    }
}

/// The sets that are being read, and which of those so far were not empty.
struct Sets<'a> {
    ranking: &'a mut dyn Ranking,
    has_values: Vec<bool>,
}

/// The point at a `position` that may fall between two values.
fn interpolate<T: Point>(
    position: f64,
    toward: Interpolation<T>,
    mut nth: impl FnMut(usize) -> T,
) -> T {
    let before = nth(position as usize);
    match position.fract() {
        0.0 => before,
        weight => toward(before, nth(position as usize + 1), weight),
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
    let mut start = 0;
    let mut latest = count - 1 - rank;
    while start < latest {
        let middle = start.midpoint(latest);
        // Moving the run up by one, from `middle`, drops one value and gains another.
        let dropped = nth(middle);
        let gained = nth(middle + rank + 1);
        let is_nearer = gained.distance(median).is_at_most(dropped.distance(median));
        if gained.is_at_most(median) || (dropped.is_at_most(median) && is_nearer) {
            start = middle + 1;
        } else {
            latest = middle;
        }
    }
    let first = nth(start).distance(median);
    let last = nth(start + rank).distance(median);
    if first.is_at_most(last) { last } else { first }
}
