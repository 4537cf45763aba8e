//! When a log line was written, as far as the line says.

use std::cmp::Ordering;

use jiff::civil::DateTime;
use jiff::{SignedDuration, Timestamp, Zoned};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stamp {
    pub clock: Option<WallTime>,
    pub uptime: Option<SignedDuration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WallTime {
    Exact(Timestamp),
    /// As `dmesg -T` writes it.
    WithoutZone(DateTime),
    /// As syslog writes it, with no zone either. The year is a stand-in leap year.
    WithoutYear(DateTime),
}

impl Stamp {
    /// How far apart two lines are, if their stamps can be compared.
    pub fn distance(&self, other: &Self) -> Option<SignedDuration> {
        let gap = self.uptime_since(other).or_else(|| self.clock_since(other));
        gap.map(SignedDuration::abs)
    }

    /// `Equal` if they cannot be compared. The clock goes first, because uptime starts over.
    pub fn compare(&self, other: &Self) -> Ordering {
        let sign = |gap: Option<SignedDuration>| gap.unwrap_or_default().cmp(&SignedDuration::ZERO);
        sign(self.clock_since(other)).then(sign(self.uptime_since(other)))
    }

    fn uptime_since(&self, other: &Self) -> Option<SignedDuration> {
        Some(self.uptime? - other.uptime?)
    }

    fn clock_since(&self, other: &Self) -> Option<SignedDuration> {
        match (self.clock?, other.clock?) {
            (WallTime::Exact(own), WallTime::Exact(other)) => Some(own.duration_since(other)),
            (WallTime::WithoutZone(own), WallTime::WithoutZone(other))
            | (WallTime::WithoutYear(own), WallTime::WithoutYear(other)) => {
                Some(own.duration_since(other))
            }
            _ => None,
        }
    }
}

impl WallTime {
    /// Assumes the zone of `now`, and the latest year that is not in the future.
    pub fn resolve(self, now: &Zoned) -> Option<Timestamp> {
        let place = |civil: DateTime| now.time_zone().to_timestamp(civil).ok();
        // The writer's zone may be ahead of the reader's.
        let tomorrow = now.timestamp() + SignedDuration::from_hours(26);
        match self {
            Self::Exact(time) => Some(time),
            Self::WithoutZone(civil) => place(civil),
            Self::WithoutYear(civil) => (now.year() - 8..=now.year() + 1)
                .rev()
                .filter_map(|year| place(civil.with().year(year).build().ok()?))
                .find(|time| *time <= tomorrow),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_year_is_the_latest_that_has_passed() {
        let now: Zoned = "2027-01-02T10:00+01:00[+01:00]".parse().unwrap();
        for (logged, time) in [
            ("2000-01-02T09:00", "2027-01-02T08:00:00Z"),
            ("2000-12-31T23:00", "2026-12-31T22:00:00Z"),
            ("2000-02-29T12:00", "2024-02-29T11:00:00Z"),
        ] {
            let clock = WallTime::WithoutYear(logged.parse().unwrap());
            assert_eq!(clock.resolve(&now).unwrap().to_string(), time);
        }
    }
}
