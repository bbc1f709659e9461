//! Where a stream gets the time from.

use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

/// Tells the time, as how long it is since some fixed moment, and waits for a time to come.
pub trait Clock: Send + Sync + 'static {
    /// The time now. It never goes back.
    fn now(&self) -> Duration;

    /// Returns once it is `time` or later.
    fn wait_until(&self, time: Duration);
}

/// The time since 1970, which goes on evenly even if the system's clock is set.
pub(super) struct SystemClock {
    started: Instant,
    time_then: Duration,
}

impl SystemClock {
    pub fn new() -> Self {
        Self {
            started: Instant::now(),
            time_then: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
        }
    }
}

impl Clock for SystemClock {
    fn now(&self) -> Duration {
        self.time_then + self.started.elapsed()
    }

    fn wait_until(&self, time: Duration) {
        std::thread::sleep(time.saturating_sub(self.now()));
    }
}

/// A clock for tests and replays. It starts at zero, and jumps to any time that is waited for.
#[derive(Debug, Default)]
pub struct VirtualClock(Mutex<Duration>);

impl Clock for VirtualClock {
    fn now(&self) -> Duration {
        *self.0.lock()
    }

    fn wait_until(&self, time: Duration) {
        let mut now = self.0.lock();
        *now = time.max(*now);
    }
}
