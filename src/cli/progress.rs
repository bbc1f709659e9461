//! The progress bar of a statement that takes a while.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use sipql::Progress;

/// A statement that is quicker shows nothing.
const FIRST_SHOWN_AFTER: Duration = Duration::from_secs(1);

/// The rate and the time left change no more often than they can be read.
const REFRESH: Duration = Duration::from_millis(100);

const STEPS: u64 = 1000;

/// A progress bar, which is wiped off the screen when it is dropped.
pub struct Bar {
    started: Instant,
    next_refresh: Duration,
    /// `None` while the statement is being planned.
    pub progress: Option<Progress>,
    drawn: Option<ProgressBar>,
}

impl Bar {
    pub fn new() -> Self {
        Self {
            started: Instant::now(),
            next_refresh: FIRST_SHOWN_AFTER,
            progress: None,
            drawn: None,
        }
    }

    pub fn refresh(&mut self) {
        let elapsed = self.started.elapsed();
        if elapsed < self.next_refresh {
            return;
        }
        self.next_refresh = elapsed + REFRESH;
        let fraction = self.progress.as_ref().and_then(Progress::fraction);
        let template = match fraction {
            Some(_) => "{percent:>3}% {wide_bar:.cyan} {msg} ",
            None => "{spinner:.cyan} {wide_msg}",
        };
        let bar = self.drawn.get_or_insert_with(|| ProgressBar::new(STEPS));
        if let Ok(style) = ProgressStyle::with_template(template) {
            bar.set_style(style.progress_chars("█░"));
        }
        bar.update(|state| state.set_pos((fraction.unwrap_or(0.0) * STEPS as f64) as u64));
        let rows = self.progress.as_ref().map(Progress::rows_read);
        bar.set_message(status(rows, fraction, elapsed.as_secs_f64()));
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        if let Some(bar) = &self.drawn {
            bar.finish_and_clear();
        }
    }
}

fn status(rows: Option<u64>, fraction: Option<f64>, seconds: f64) -> String {
    let Some(rows) = rows.filter(|rows| *rows > 0) else {
        let doing = if rows.is_some() { "running" } else { "planning" };
        return format!("{doing}, {}", duration(seconds));
    };
    let rate = format!("{} rows/s", rounded(rows as f64 / seconds));
    match fraction {
        Some(0.99..) => format!("input read, {} so far", duration(seconds)),
        Some(done) if done > 0.0 => format!("{rate}, {} left", duration(seconds / done - seconds)),
        _ => format!("{} rows, {rate}", rounded(rows as f64)),
    }
}

fn rounded(count: f64) -> String {
    let unit = [(1e9, "G"), (1e6, "M"), (1e3, "k")].into_iter().find(|(size, _)| count >= *size);
    unit.map_or(format!("{count:.0}"), |(size, unit)| format!("{:.1}{unit}", count / size))
}

fn duration(seconds: f64) -> String {
    match seconds.ceil() as u64 {
        seconds @ ..100 => format!("{seconds} s"),
        seconds @ ..6000 => format!("{} min", seconds.div_ceil(60)),
        seconds => format!("{} h", seconds.div_ceil(3600)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_left_follows_the_pace_so_far() {
        assert_eq!(status(Some(5_000_000), Some(0.25), 2.0), "2.5M rows/s, 6 s left");
        assert_eq!(status(Some(900), Some(0.01), 3.0), "300 rows/s, 5 min left");
        assert_eq!(status(Some(4200), None, 2.0), "4.2k rows, 2.1k rows/s");
        assert_eq!(status(Some(4200), Some(1.0), 2.0), "input read, 2 s so far");
    }
}
