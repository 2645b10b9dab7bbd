//! The **cadence** rule: how long after a good poll the next one comes.
//!
//! For a given number of requests, entries wait least when a source is polled at a rate that goes as the square root
//! of its posting rate. That holds between sources, and between the hours of one source's day.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::Policy;
use crate::time::{DAY, HOUR, MINUTE, Time};

/// The interval of a source that posts once an hour.
const HOURLY_SOURCE: Duration = Duration::from_mins(45);
/// How many of the latest entries tell the rhythm.
const SAMPLE: usize = 200;
/// Entries' worth of belief that all hours of the day are alike.
const EVEN_PRIOR: f64 = 6.0;

/// When a source publishes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rhythm {
    oldest: Time,
    newest: Time,
    /// The sampled entries in each hour of the day (UTC). Empty if there are none.
    hours: Vec<u8>,
    /// The shortest time in which the source has posted as many entries as it lists.
    turnover: Option<Duration>,
}

/// What the publisher says about polling.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hints {
    /// From `ttl` or `sy:updatePeriod`.
    pub wait: Duration,
    /// One bit for each hour (UTC) of `skipHours`.
    pub skip_hours: u32,
}

impl Rhythm {
    /// How many of the latest dates [`Self::of`] looks at, for a source that lists so many entries.
    pub fn dates_needed(lists: usize) -> usize {
        SAMPLE.max(2 * lists)
    }

    /// From the dates of a source's entries, of which it `lists` some now.
    pub fn of(mut dates: Vec<Time>, lists: usize) -> Self {
        dates.sort_unstable();
        let recent = &dates[dates.len().saturating_sub(Self::dates_needed(lists))..];
        let windows = (lists > 1).then(|| recent.windows(lists).map(|window| window[lists - 1].since(window[0])));
        // Entries with one date came in one batch, which says nothing of how fast the window turns.
        let turnover = windows.into_iter().flatten().filter(|span| !span.is_zero()).min();
        let sample = &dates[dates.len().saturating_sub(SAMPLE)..];
        let Some(&oldest) = sample.first() else { return Self::default() };
        let newest = sample[sample.len() - 1];
        let mut hours = vec![0; 24];
        sample.iter().for_each(|date| hours[date.hour()] += 1);
        Self { oldest, newest, hours, turnover }
    }

    pub fn newest(&self) -> Option<Time> {
        (!self.hours.is_empty()).then_some(self.newest)
    }

    /// The mean time between its latest entries, unless they all have one date.
    pub fn usual_gap(&self) -> Option<Duration> {
        let span = self.newest.since(self.oldest);
        (!span.is_zero()).then(|| span.div_f64((self.count() - 1.0).max(1.0)))
    }

    fn count(&self) -> f64 {
        self.hours.iter().copied().map(f64::from).sum()
    }

    /// Entries an hour, over the whole day. A silence that the past rate cannot explain lowers it.
    pub(crate) fn rate(&self, now: Time) -> f64 {
        let hours = |since: Time| now.since(since).as_secs_f64() / 3600.0;
        let overall = self.count() / hours(self.oldest).max(1.0);
        let silence = (hours(self.newest) - 16.0).max(0.0);
        overall / (1.0 + overall * silence / 4.0)
    }

    /// How much busier than its average the source is in this hour.
    fn weight(&self, hour: usize) -> f64 {
        if self.newest.since(self.oldest) < DAY {
            return 1.0;
        }
        let at = |offset: usize| f64::from(self.hours[(hour + offset) % 24]);
        let smoothed = (at(23) + 2.0 * at(0) + at(1)) / 4.0;
        (24.0 * smoothed + EVEN_PRIOR) / (self.count() + EVEN_PRIOR)
    }

    /// The wait before any bounds, for a node at which an hourly source is polled every `hourly`.
    pub(crate) fn wait(&self, now: Time, hourly: Duration, longest: Duration) -> Duration {
        let rate = self.rate(now);
        let mut waited = Duration::ZERO;
        let mut owed = hourly.as_secs_f64();
        while waited < longest.min(7 * DAY) {
            let at = now + waited;
            let step = HOUR - Duration::from_secs(at.secs().rem_euclid(3600) as u64);
            let urgency = (rate * self.weight(at.hour())).sqrt();
            if urgency * step.as_secs_f64() >= owed {
                return (waited + Duration::from_secs_f64(owed / urgency)).min(longest);
            }
            waited += step;
            owed -= urgency * step.as_secs_f64();
        }
        longest
    }
}

/// The longest that anything may make a healthy source wait: `max_interval`, or less if it would lose entries.
pub fn longest(rhythm: &Rhythm, policy: &Policy, now: Time) -> Duration {
    // While the source keeps to its pace, its list must not turn over between two polls.
    let turnover = rhythm.turnover.filter(|&span| now.since(rhythm.newest) < (4 * span).max(2 * DAY));
    turnover.map_or(Duration::MAX, |span| span / 2).clamp(policy.interval.0, policy.max_interval.0)
}

/// The shortest wait that the policy and the publisher's hints allow.
pub fn shortest(rhythm: &Rhythm, hints: &Hints, fresh_for: Duration, policy: &Policy, now: Time) -> Duration {
    hints.wait.max(fresh_for).clamp(policy.interval.0, longest(rhythm, policy, now))
}

/// The wait until the next poll, before slowdown and jitter. `fresh_for` is what the response's headers promised.
pub fn interval(rhythm: &Rhythm, hints: &Hints, fresh_for: Duration, policy: &Policy, now: Time) -> Duration {
    let longest = longest(rhythm, policy, now);
    // An operator who shortens or lengthens `interval` moves the whole curve with it.
    let hourly = HOURLY_SOURCE.mul_f64(policy.interval.0.div_duration_f64(15 * MINUTE));
    let by_rhythm = if rhythm.hours.is_empty() { hourly } else { rhythm.wait(now, hourly, longest) };
    let mut wait = by_rhythm.min(longest).max(shortest(rhythm, hints, fresh_for, policy, now));
    while wait < longest && hints.skip_hours & (1 << (now + wait).hour()) != 0 {
        wait += HOUR - Duration::from_secs((now + wait).secs().rem_euclid(3600) as u64);
    }
    wait.min(longest)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOON: Time = Time::from_secs(20_000 * 86_400 + 12 * 3600);

    fn every(gap: Duration, count: u32) -> Rhythm {
        Rhythm::of((0..count).map(|n| NOON - gap * n).collect(), count as usize)
    }

    fn wait(rhythm: &Rhythm, hints: Hints, now: Time) -> Duration {
        interval(rhythm, &hints, Duration::ZERO, &Policy::default(), now)
    }

    #[test]
    fn cadence_goes_as_the_square_root_of_the_rate_within_its_bounds() {
        let waits =
            [MINUTE, HOUR, 250 * MINUTE, 30 * DAY + 7 * HOUR].map(|gap| wait(&every(gap, 192), Hints::default(), NOON));
        assert_eq!([waits[0], waits[3]], [15 * MINUTE, 12 * HOUR]);
        assert!((1.9..2.2).contains(&waits[2].div_duration_f64(waits[1])), "{waits:?}");
    }

    #[test]
    fn cadence_follows_the_sources_day() {
        let office = Rhythm::of((0..160).map(|n| NOON + 4 * HOUR - DAY * (n / 8) - HOUR * (n % 8)).collect(), 160);
        let [day, night] = [DAY, 10 * HOUR].map(|later| wait(&office, Hints::default(), NOON + later));
        assert!(night > 3 * day, "{day:?} by day, {night:?} by night");
    }

    #[test]
    fn cadence_lets_no_hint_pass_half_the_turnover() {
        let busy = every(10 * MINUTE, 13);
        assert_eq!(wait(&busy, Hints { wait: 4 * HOUR, skip_hours: 0 }, NOON), HOUR);
        assert_eq!(wait(&busy, Hints { wait: Duration::ZERO, skip_hours: u32::MAX }, NOON), HOUR);
        assert_eq!(interval(&busy, &Hints::default(), 4 * HOUR, &Policy::default(), NOON), HOUR);
    }

    #[test]
    fn cadence_is_lengthened_by_hints_up_to_max_interval() {
        let busy = Rhythm::of((0..100).map(|n| NOON - MINUTE * n).collect(), 0);
        assert_eq!(wait(&busy, Hints { wait: 2 * HOUR, skip_hours: 0 }, NOON), 2 * HOUR);
        assert_eq!(wait(&busy, Hints { wait: DAY, skip_hours: 0 }, NOON), 12 * HOUR);
        assert_eq!(wait(&busy, Hints { wait: Duration::ZERO, skip_hours: 0b111 << 12 }, NOON), 3 * HOUR);
        assert_eq!(wait(&busy, Hints { wait: Duration::ZERO, skip_hours: u32::MAX }, NOON), 12 * HOUR);
    }
}
