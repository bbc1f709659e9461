//! Variance, shape, covariance and regression.
//!
//! A state holds moments about the mean, and not sums of powers, whose differences lose every digit
//! when the mean is large beside the spread.

use super::fold::{Fold, folding};
use super::{Aggregates, Factory};
use crate::data::Type::{Double, UInteger};
use crate::data::canonical_float;
use crate::{Error, Result};

pub(super) fn register(functions: &mut Aggregates) {
    let mut of_one = |name, aliases, doc, factory: Factory| {
        functions.add(name, doc).aliases(aliases).form([Double], Double, factory);
    };
    of_one("var_samp", &["variance"], "The sample variance.", |call| {
        folding(call, |x: Variance, _| x.sample())
    });
    of_one("var_pop", &[], "The population variance.", |call| {
        folding(call, |x: Variance, _| x.population())
    });
    of_one("stddev_samp", &["stddev"], "The sample standard deviation.", |call| {
        folding(call, |x: Variance, _| x.sample().map(f64::sqrt))
    });
    of_one("stddev_pop", &[], "The population standard deviation.", |call| {
        folding(call, |x: Variance, _| x.population().map(f64::sqrt))
    });
    of_one("sem", &[], "The standard error of the mean.", |call| {
        folding(call, |x: Variance, _| {
            x.population().map(|variance| variance.sqrt() / x.count.sqrt())
        })
    });
    of_one("skewness", &[], "The sample skewness.", |call| {
        folding(call, |x: Moments, _| finite("skewness", x.skewness()))
    });
    of_one("kurtosis", &[], "The sample excess kurtosis.", |call| {
        folding(call, |x: Moments, _| finite("kurtosis", x.sample_kurtosis()))
    });
    of_one("kurtosis_pop", &[], "The population excess kurtosis.", |call| {
        folding(call, |x: Moments, _| finite("kurtosis", x.kurtosis()))
    });

    let mut of_pairs = |name, doc, factory: Factory| {
        functions.add(name, doc).form([Double, Double], Double, factory);
    };
    of_pairs("covar_pop", "The population covariance of y and x.", |call| {
        folding(call, |pairs: Pairs, _| pairs.covariance())
    });
    of_pairs("covar_samp", "The sample covariance of y and x.", |call| {
        folding(call, |pairs: Pairs, _| ratio(pairs.products, pairs.x.count - 1.0))
    });
    of_pairs("corr", "The correlation coefficient of y and x.", |call| {
        folding(call, |pairs: Pairs, _| pairs.correlation())
    });
    of_pairs("regr_slope", "The slope of the least-squares line of y on x.", |call| {
        folding(call, |pairs: Pairs, _| pairs.slope())
    });
    of_pairs("regr_intercept", "The intercept of the least-squares line of y on x.", |call| {
        folding(call, |pairs: Pairs, _| pairs.intercept())
    });
    of_pairs("regr_r2", "The share of the variance of y that a line in x explains.", |call| {
        folding(call, |pairs: Pairs, _| pairs.determination())
    });
    of_pairs("regr_avgx", "The mean of x, over the pairs (y, x) with no NULL.", |call| {
        folding(call, |pairs: Pairs, _| pairs.if_any(pairs.x.mean))
    });
    of_pairs("regr_avgy", "The mean of y, over the pairs (y, x) with no NULL.", |call| {
        folding(call, |pairs: Pairs, _| pairs.if_any(pairs.y.mean))
    });
    of_pairs("regr_sxx", "The sum of the squared deviations of x, in the pairs (y, x).", |call| {
        folding(call, |pairs: Pairs, _| pairs.if_any(pairs.x.squares))
    });
    of_pairs("regr_syy", "The sum of the squared deviations of y, in the pairs (y, x).", |call| {
        folding(call, |pairs: Pairs, _| pairs.if_any(pairs.y.squares))
    });
    of_pairs("regr_sxy", "The sum of the products of the deviations of y and x.", |call| {
        folding(call, |pairs: Pairs, _| pairs.if_any(pairs.products))
    });
    functions.add("regr_count", "The number of pairs (y, x) with no NULL.").form(
        [Double, Double],
        UInteger,
        |call| {
            folding(call, |pairs: Pairs, _| {
                let count = pairs.x.count as i64;
                let overflow = || Error::value(format!("overflow: {count} is no UINTEGER"));
                u32::try_from(count).map(i64::from).map_err(|_| overflow())
            })
        },
    );
}

fn ratio(total: f64, count: f64) -> Option<f64> {
    (count > 0.0).then(|| total / count)
}

fn finite(name: &str, result: Option<f64>) -> Result<Option<f64>> {
    match result {
        Some(value) if !value.is_finite() => {
            Err(Error::value(format!("the {name} is out of range: it comes to {value}")))
        }
        _ => Ok(result),
    }
}

#[derive(Clone, Copy, Default)]
struct Variance {
    count: f64,
    mean: f64,
    /// The sum of the squared deviations from the mean.
    squares: f64,
}

impl Variance {
    fn population(self) -> Option<f64> {
        ratio(self.squares, self.count)
    }

    fn sample(self) -> Option<f64> {
        ratio(self.squares, self.count - 1.0)
    }

    /// When `part` joins, a second moment grows by the squared gap between the means times this.
    fn gap_weight(self, part: Self) -> f64 {
        self.count * part.count / (self.count + part.count)
    }
}

impl Fold for Variance {
    type Input = (f64,);
    type Saved = (f64, f64, f64);

    /// Welford's update.
    #[inline(always)]
    fn accumulate(&mut self, (value,): (f64,)) {
        let deviation = value - self.mean;
        self.count += 1.0;
        self.mean += deviation / self.count;
        self.squares += deviation * (value - self.mean);
    }

    fn combine(&mut self, part: Self) {
        if self.count == 0.0 {
            *self = part;
        } else if part.count > 0.0 {
            let gap = part.mean - self.mean;
            self.squares += part.squares + gap * gap * self.gap_weight(part);
            self.count += part.count;
            self.mean += gap * part.count / self.count;
        }
    }

    fn save(self) -> Self::Saved {
        (self.count, self.mean, self.squares)
    }

    fn load((count, mean, squares): Self::Saved) -> Self {
        Self { count, mean, squares }
    }
}

/// A [`Variance`], and the sums of the third and fourth powers of the deviations.
#[derive(Clone, Copy, Default)]
struct Moments {
    spread: Variance,
    cubes: f64,
    fourths: f64,
}

impl Moments {
    /// `None` for fewer than `least` values, or if they are all the same.
    fn variance(self, least: f64) -> Option<f64> {
        self.spread.population().filter(|&variance| variance != 0.0 && self.spread.count >= least)
    }

    fn skewness(self) -> Option<f64> {
        let n = self.spread.count;
        let sample_correction = (n * (n - 1.0)).sqrt() / (n - 2.0);
        let third_moment = self.cubes / n;
        Some(sample_correction * third_moment / self.variance(3.0)?.powf(1.5))
    }

    fn kurtosis(self) -> Option<f64> {
        let fourth_moment = self.fourths / self.spread.count;
        Some(fourth_moment / self.variance(2.0)?.powi(2) - 3.0)
    }

    fn sample_kurtosis(self) -> Option<f64> {
        let n = self.spread.count;
        let population = self.kurtosis().filter(|_| n >= 4.0)?;
        Some((n - 1.0) * ((n + 1.0) * population + 6.0) / ((n - 2.0) * (n - 3.0)))
    }
}

impl Fold for Moments {
    type Input = (f64,);
    type Saved = (f64, f64, f64, f64, f64);

    fn accumulate(&mut self, (value,): (f64,)) {
        let spread = Variance { count: 1.0, mean: value, squares: 0.0 };
        self.combine(Self { spread, cubes: 0.0, fourths: 0.0 });
    }

    /// Moves the moments of each side to the common mean, by the binomial theorem, and adds them.
    fn combine(&mut self, part: Self) {
        let mut spread = self.spread;
        spread.combine(part.spread);
        let mut sum = Self { spread, ..Self::default() };
        for side in [*self, part].into_iter().filter(|side| side.spread.count > 0.0) {
            let Variance { count, mean, squares } = side.spread;
            let shift = mean - spread.mean;
            sum.cubes += side.cubes + shift * (3.0 * squares + shift * shift * count);
            sum.fourths += side.fourths
                + shift * (4.0 * side.cubes + shift * (6.0 * squares + shift * shift * count));
        }
        *self = sum;
    }

    fn save(self) -> Self::Saved {
        let (count, mean, squares) = self.spread.save();
        (count, mean, squares, self.cubes, self.fourths)
    }

    fn load((count, mean, squares, cubes, fourths): Self::Saved) -> Self {
        Self { spread: Variance { count, mean, squares }, cubes, fourths }
    }
}

#[derive(Clone, Copy, Default)]
struct Pairs {
    y: Variance,
    x: Variance,
    /// The sum of the products of the deviations from the two means.
    products: f64,
}

impl Pairs {
    fn if_any(self, result: f64) -> Option<f64> {
        (self.x.count > 0.0).then_some(result)
    }

    fn covariance(self) -> Option<f64> {
        ratio(self.products, self.x.count)
    }

    fn correlation(self) -> Option<f64> {
        let spreads = self.x.population()?.sqrt() * self.y.population()?.sqrt();
        Some(canonical_float(self.covariance()? / spreads))
    }

    fn slope(self) -> Option<f64> {
        Some(canonical_float(self.covariance()? / self.x.population()?))
    }

    fn intercept(self) -> Option<f64> {
        if self.x.squares == 0.0 {
            return None;
        }
        Some(self.y.mean - self.slope()? * self.x.mean)
    }

    fn determination(self) -> Option<f64> {
        if self.x.squares == 0.0 {
            return None;
        }
        let correlation = self.correlation()?;
        Some(if self.y.squares == 0.0 { 1.0 } else { correlation * correlation })
    }
}

impl Fold for Pairs {
    type Input = (f64, f64);
    type Saved = (f64, f64, f64, f64, f64, f64);

    #[inline(always)]
    fn accumulate(&mut self, (y, x): (f64, f64)) {
        let deviation = x - self.x.mean;
        self.x.accumulate((x,));
        self.y.accumulate((y,));
        self.products += deviation * (y - self.y.mean);
    }

    fn combine(&mut self, part: Self) {
        self.products += part.products;
        if self.x.count > 0.0 && part.x.count > 0.0 {
            let gaps = (part.x.mean - self.x.mean) * (part.y.mean - self.y.mean);
            self.products += gaps * self.x.gap_weight(part.x);
        }
        self.x.combine(part.x);
        self.y.combine(part.y);
    }

    fn save(self) -> Self::Saved {
        (self.x.count, self.y.mean, self.y.squares, self.x.mean, self.x.squares, self.products)
    }

    fn load((count, y_mean, y_squares, x_mean, x_squares, products): Self::Saved) -> Self {
        let y = Variance { count, mean: y_mean, squares: y_squares };
        Self { y, x: Variance { count, mean: x_mean, squares: x_squares }, products }
    }
}
