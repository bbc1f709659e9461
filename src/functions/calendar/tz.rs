//! The zones of the IANA time zone database.
//!
//! The rules come from the copy that is compiled in, never from the system's, so that all the
//! machines of a cluster agree.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{LazyLock, OnceLock};

use jiff::Timestamp;
use jiff::tz::{TimeZone, TimeZoneDatabase};

use crate::data::MICROS_PER_SECOND;

/// The Gregorian calendar repeats every 400 years, weekdays and all.
const CYCLE_SECONDS: i64 = 146_097 * 86_400;

/// 2400-01-01, by when every zone has long followed one yearly rule.
const CYCLE_START: i64 = 13_569_465_600;

/// Every zone, by its name in lower case.
static ZONES: LazyLock<BTreeMap<String, Entry>> = LazyLock::new(|| {
    let database = TimeZoneDatabase::bundled();
    let entry = |name: String| (name.to_ascii_lowercase(), Entry { name, rules: OnceLock::new() });
    database.available().map(|name| entry(name.to_string())).collect()
});

struct Entry {
    name: String,
    /// Parsed at first use.
    rules: OnceLock<Option<TimeZone>>,
}

/// A time zone, as a handle that is cheap to copy.
#[derive(Clone, Copy)]
pub(crate) struct Tz {
    name: &'static str,
    /// `None` for UTC, which needs no look-up.
    rules: Option<&'static TimeZone>,
}

impl Tz {
    pub const UTC: Self = Self { name: "UTC", rules: None };

    /// The zone with this IANA name, in any case.
    pub fn named(name: &str) -> Option<Self> {
        if name.eq_ignore_ascii_case(Self::UTC.name) {
            return Some(Self::UTC);
        }
        let Entry { name, rules } = ZONES.get(&name.to_ascii_lowercase())?;
        let rules = rules.get_or_init(|| TimeZoneDatabase::bundled().get(name).ok()).as_ref()?;
        Some(Self { name, rules: Some(rules) })
    }

    /// The zone that is always this many hours ahead of UTC.
    pub fn hours_east(hours: i8) -> Option<Self> {
        // The `Etc` zones count westwards.
        Self::named(&format!("Etc/GMT{:+}", hours.checked_neg()?))
    }

    pub fn all_names() -> impl Iterator<Item = &'static str> {
        ZONES.values().map(|entry| entry.name.as_str())
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    /// How many seconds its clocks are ahead of UTC at `instant`.
    #[inline]
    pub fn utc_offset(self, instant: i64) -> i32 {
        self.rules.map_or(0, |rules| rules.to_offset(within_range(instant)).seconds())
    }

    /// What its time is called at `instant`, such as `CEST`.
    pub fn abbreviation(self, instant: i64) -> String {
        let Some(rules) = self.rules else { return self.name.to_owned() };
        rules.to_offset_info(within_range(instant)).abbreviation().to_owned()
    }

    pub fn is_summer_time(self, instant: i64) -> bool {
        self.rules.is_some_and(|rules| rules.to_offset_info(within_range(instant)).dst().is_dst())
    }
}

/// A moment with the same UTC offset as `instant`, within the years ±9999 that jiff has.
fn within_range(instant: i64) -> Timestamp {
    let mut second = instant.div_euclid(MICROS_PER_SECOND);
    if second > CYCLE_START {
        second = CYCLE_START + (second - CYCLE_START) % CYCLE_SECONDS;
    }
    // No zone changed its offset before the first of those years.
    Timestamp::from_second(second).unwrap_or(Timestamp::MIN)
}

impl Default for Tz {
    fn default() -> Self {
        Self::UTC
    }
}

impl PartialEq for Tz {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Display for Tz {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl fmt::Debug for Tz {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_zone_loads_and_covers_every_instant() {
        for name in Tz::all_names() {
            let zone = Tz::named(&name.to_ascii_uppercase()).unwrap();
            assert_eq!(zone.name(), name);
            for instant in [i64::MIN, 0, i64::MAX] {
                assert!(zone.utc_offset(instant).abs() < 86_400, "{name}");
            }
        }
    }
}
