//! Round numbers for an axis.

/// Equal steps of 1, 2 or 5 times a power of ten, which cover some values.
#[derive(Debug, PartialEq)]
pub struct Scale {
    /// The number of the step, counted from zero, in which the least value lies.
    pub first: f64,
    pub step: f64,
    pub steps: usize,
}

impl Scale {
    /// A scale with about `wanted` steps, each at least `finest`.
    pub fn covering(least: f64, greatest: f64, wanted: usize, finest: f64) -> Self {
        let magnitude = least.abs().max(greatest.abs());
        let rough = match greatest / wanted as f64 - least / wanted as f64 {
            0.0 => 1.0_f64.max(magnitude / 100.0),
            rough => rough,
        };
        // A finer step would be lost in the rounding of the values.
        let rough = rough.max(finest).max(magnitude * 1e-12).max(1e-300);
        let power = 10_f64.powi(rough.log10().floor() as i32);
        let steps = [1.0, 2.0, 5.0].map(|digit| digit * power);
        let step = steps.into_iter().find(|step| *step >= rough).unwrap_or(10.0 * power);
        let step_of = |value: f64| (value / step + Self::SLACK).floor();
        let first = step_of(least);
        let last = step_of(greatest);
        Self { first, step, steps: (last - first) as usize + 1 }
    }

    /// Keeps a value such as 0.3, which is a little less than three tenths, in its own step.
    pub const SLACK: f64 = 1e-9;

    /// Where the step with this number starts.
    pub fn edge(&self, number: usize) -> f64 {
        (self.first + number as f64) * self.step
    }

    /// The start of a step, with as many digits as tell it from the next.
    pub fn label(&self, number: usize) -> String {
        // Adding zero turns -0 into 0.
        let edge = self.edge(number) + 0.0;
        let decimals = (-self.step.log10()).ceil().max(0.0) as usize;
        if decimals <= 9 && edge.abs() < 1e15 {
            return format!("{edge:.decimals$}");
        }
        let digits = (self.first + number as f64).abs().max(1.0).log10() as usize + 1;
        format!("{edge:.digits$e}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(least: f64, greatest: f64, finest: f64) -> Vec<String> {
        let scale = Scale::covering(least, greatest, 4, finest);
        (0..=scale.steps).map(|number| scale.label(number)).collect()
    }

    #[test]
    fn steps_are_round_and_cover_the_values() {
        assert_eq!(labels(-3.0, 14.0, 0.0), ["-5", "0", "5", "10", "15"]);
        assert_eq!(labels(0.1, 0.3, 0.0), ["0.10", "0.15", "0.20", "0.25", "0.30", "0.35"]);
        assert_eq!(labels(1.0, 2.0, 1.0), ["1", "2", "3"]);
        assert_eq!(labels(7.0, 7.0, 0.0), ["7", "8"]);
        assert_eq!(labels(0.0, f64::MAX, 0.0).last().unwrap(), "inf");
        for (least, greatest) in [(-1e308, 1e308), (1e18, 1e18 + 256.0), (0.0, 5e-324)] {
            assert!((1..8).contains(&Scale::covering(least, greatest, 4, 0.0).steps));
        }
    }
}
