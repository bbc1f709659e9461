//! Sums and means beyond the plain ones: compensated, geometric, weighted, and of intervals.

use super::Aggregates;
use super::fold::{Fold, folding};
use super::sums::{FloatSum, rounded_quotient};
use crate::data::Type::{self, Double};
use crate::data::{DAYS_PER_MONTH, Interval, MICROS_PER_DAY, canonical_float};
use crate::{Error, Result};

pub(super) fn register(functions: &mut Aggregates) {
    functions
        .add("kahan_sum", "The total of the values, corrected for what rounding loses.")
        .aliases(&["fsum", "sumkahan"])
        .form([Double], Double, |call| folding(call, |sum: CompensatedSum, _| sum.total()));
    functions.add("favg", "The mean of the values, corrected for what rounding loses.").form(
        [Double],
        Double,
        |call| folding(call, |sum: CompensatedSum, _| Some(sum.total()? / sum.count as f64)),
    );
    functions
        .add("geomean", "The geometric mean of the values.")
        .aliases(&["geometric_mean"])
        .form([Double], Double, |call| {
            folding(call, |logarithms: LogSum, _| logarithms.0.mean().map(f64::exp))
        });
    functions.add("weighted_avg", "The mean of the values, by weight.").aliases(&["wavg"]).form(
        [Double, Double],
        Double,
        |call| folding(call, |sum: WeightedSum, _| Some(sum.products.total()? / sum.weights)),
    );
    functions.extend("avg").form([Type::Interval], Type::Interval, |call| {
        folding(call, |sum: IntervalSum, _| sum.mean())
    });
}

#[derive(Clone, Copy, Default)]
struct CompensatedSum {
    sum: f64,
    /// What rounding has taken from `sum` so far.
    lost: f64,
    count: i64,
}

impl CompensatedSum {
    fn total(self) -> Option<f64> {
        (self.count > 0).then(|| if self.sum.is_finite() { self.sum + self.lost } else { self.sum })
    }
}

impl Fold for CompensatedSum {
    type Input = (f64,);
    type Saved = (f64, f64, i64);

    fn accumulate(&mut self, (value,): (f64,)) {
        self.combine(Self { sum: value, lost: 0.0, count: 1 });
    }

    /// Knuth's two-sum, which finds exactly what one addition rounds away.
    fn combine(&mut self, part: Self) {
        let sum = self.sum + part.sum;
        let added = sum - self.sum;
        self.lost += (self.sum - (sum - added)) + (part.sum - added) + part.lost;
        self.sum = sum;
        self.count += part.count;
    }

    fn save(self) -> Self::Saved {
        (self.sum, self.lost, self.count)
    }

    fn load((sum, lost, count): Self::Saved) -> Self {
        Self { sum, lost, count }
    }
}

/// The sum of the natural logarithms of the values.
#[derive(Clone, Copy, Default)]
struct LogSum(FloatSum);

impl Fold for LogSum {
    type Input = (f64,);
    type Saved = <FloatSum as Fold>::Saved;

    fn accumulate(&mut self, (value,): (f64,)) {
        self.0.accumulate((canonical_float(value.ln()),));
    }

    fn combine(&mut self, part: Self) {
        self.0.combine(part.0);
    }

    fn save(self) -> Self::Saved {
        self.0.save()
    }

    fn load(saved: Self::Saved) -> Self {
        Self(FloatSum::load(saved))
    }
}

#[derive(Clone, Copy, Default)]
struct WeightedSum {
    products: FloatSum,
    weights: f64,
}

impl Fold for WeightedSum {
    type Input = (f64, f64);
    type Saved = (f64, i64, f64);

    fn accumulate(&mut self, (value, weight): (f64, f64)) {
        self.products.accumulate((value * weight,));
        self.weights += weight;
    }

    fn combine(&mut self, part: Self) {
        self.products.combine(part.products);
        self.weights += part.weights;
    }

    fn save(self) -> Self::Saved {
        let (sum, count) = self.products.save();
        (sum, count, self.weights)
    }

    fn load((sum, count, weights): Self::Saved) -> Self {
        Self { products: FloatSum::load((sum, count)), weights }
    }
}

#[derive(Clone, Copy, Default)]
struct IntervalSum {
    months: i128,
    days: i128,
    micros: i128,
    count: i128,
}

impl IntervalSum {
    /// What is left over of each unit is shared out in the next smaller one.
    fn mean(self) -> Result<Option<Interval>> {
        if self.count == 0 {
            return Ok(None);
        }
        let days = self.days + self.months % self.count * i128::from(DAYS_PER_MONTH);
        let micros = self.micros + days % self.count * i128::from(MICROS_PER_DAY);
        let overflow = |_| Error::value("overflow: a mean does not fit in INTERVAL");
        Ok(Some(Interval {
            months: (self.months / self.count).try_into().map_err(overflow)?,
            days: (days / self.count).try_into().map_err(overflow)?,
            micros: rounded_quotient(micros, self.count).try_into().map_err(overflow)?,
        }))
    }
}

impl Fold for IntervalSum {
    type Input = (Interval,);
    type Saved = (i128, i128, i128, i128);

    fn accumulate(&mut self, (Interval { months, days, micros },): (Interval,)) {
        self.combine(Self {
            months: months.into(),
            days: days.into(),
            micros: micros.into(),
            count: 1,
        });
    }

    fn combine(&mut self, part: Self) {
        self.months += part.months;
        self.days += part.days;
        self.micros += part.micros;
        self.count += part.count;
    }

    fn save(self) -> Self::Saved {
        (self.months, self.days, self.micros, self.count)
    }

    fn load((months, days, micros, count): Self::Saved) -> Self {
        Self { months, days, micros, count }
    }
}
