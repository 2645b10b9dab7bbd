//! Moments and waits. Nothing here reads a clock.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Add, Sub};
use std::time::Duration;

use chrono::{DateTime, SecondsFormat};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_mins(1);
pub const HOUR: Duration = Duration::from_hours(1);
pub const DAY: Duration = days(1);

pub const fn days(count: u64) -> Duration {
    Duration::from_hours(24 * count)
}

/// Microseconds since 1970. The default is long past. In JSON it is RFC 3339 in UTC, to the second.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

impl Time {
    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    pub const fn from_secs(seconds: i64) -> Self {
        Self(seconds.saturating_mul(1_000_000))
    }

    pub const fn micros(self) -> i64 {
        self.0
    }

    pub const fn secs(self) -> i64 {
        self.0.div_euclid(1_000_000)
    }

    /// Midnight before it, in UTC.
    pub fn start_of_day(self) -> Self {
        Self::from_secs(self.secs() - self.secs().rem_euclid(86_400))
    }

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0).max(0) as u64)
    }

    /// The hour of the day in UTC.
    pub fn hour(self) -> usize {
        (self.secs().rem_euclid(86_400) / 3600) as usize
    }

    pub fn if_after(self, now: Self) -> Option<Self> {
        (self > now).then_some(self)
    }
}

fn micros(span: Duration) -> i64 {
    span.as_micros().try_into().unwrap_or(i64::MAX)
}

impl Add<Duration> for Time {
    type Output = Self;
    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(micros(span)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;
    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(micros(span)))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let moment = DateTime::from_timestamp(self.secs(), 0).unwrap_or_default();
        f.write_str(&moment.to_rfc3339_opts(SecondsFormat::Secs, true))
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() { to.collect_str(self) } else { to.serialize_i64(self.0) }
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        if !from.is_human_readable() {
            return i64::deserialize(from).map(Self);
        }
        let moment = DateTime::parse_from_rfc3339(&String::deserialize(from)?).map_err(de::Error::custom)?;
        Ok(Self(moment.timestamp_micros()))
    }
}

impl JsonSchema for Time {
    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "date-time"})
    }
}

/// A wait that doubles from `first` up to `cap`.
#[derive(Clone, Copy)]
pub struct DoublingWait {
    pub first: Duration,
    pub cap: Duration,
}

impl DoublingWait {
    /// The wait after the `count`-th failure, counting from one.
    pub fn step(self, count: u32) -> Duration {
        self.first.saturating_mul(1 << count.saturating_sub(1).min(31)).min(self.cap)
    }
}

/// The caller's random draw for one decision.
#[derive(Clone, Copy, Default)]
pub struct Jitter(pub u8);

impl Jitter {
    /// Adds less than a tenth, and never takes away.
    pub fn stretch(self, wait: Duration) -> Duration {
        wait + wait / 2560 * u32::from(self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jitter_only_adds_and_at_most_a_tenth() {
        assert_eq!(Jitter(0).stretch(HOUR), HOUR);
        assert!((HOUR + 5 * MINUTE..HOUR + 6 * MINUTE).contains(&Jitter(255).stretch(HOUR)));
    }

    #[test]
    fn a_ladder_doubles_to_its_cap() {
        let wait = DoublingWait { first: 15 * MINUTE, cap: DAY };
        assert_eq!([1, 2, 7, 8, u32::MAX].map(|n| wait.step(n)), [15 * MINUTE, 30 * MINUTE, 16 * HOUR, DAY, DAY]);
    }
}
