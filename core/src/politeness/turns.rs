//! The **crowded** rule: whose turn it is at a host or a platform, and how long the others will wait.
//!
//! Polls wait in a few lines, each in the order in which they became due. While the wait is short, the longest overdue
//! goes first. Beyond an interval, the one goes first that is latest in proportion to its line's patience. All intervals
//! then stretch by one factor, and no request is left unused.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::job::Line;
use crate::time::{MINUTE, Time};

/// A backlog tells of the first polls of this many refs.
const REFS_IN_A_BACKLOG: usize = 8;

/// A place in a line: when the request became due, and a number that tells it from others, such as its source's.
pub type Place = (Time, u64);

pub struct Turns<T> {
    /// No line is empty.
    lines: BTreeMap<Line, BTreeMap<Place, T>>,
    len: usize,
    /// The line of first polls that was served last.
    last_ref: Line,
    was_first_poll: bool,
}

/// The line whose turn it is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pick {
    line: Line,
    is_from_the_back: bool,
}

impl<T> Default for Turns<T> {
    fn default() -> Self {
        Self { lines: BTreeMap::new(), len: 0, last_ref: Line::First(0), was_first_poll: false }
    }
}

fn lateness(line: Line, due: Time, now: Time) -> f64 {
    now.since(due).div_duration_f64(line.patience())
}

impl<T> Turns<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// It replaces a request that has the same place.
    pub fn push(&mut self, line: Line, place: Place, request: T) {
        self.len += usize::from(self.lines.entry(line).or_default().insert(place, request).is_none());
    }

    /// The first of each line but those of refreshes and first polls, with the time when it became due.
    fn known_heads(&self) -> impl Iterator<Item = (Line, Time)> {
        self.lines.range(Line::Well(0)..Line::First(0)).filter_map(head)
    }

    /// The line among those that is next, and how late it is if that has decided it.
    fn next_known(&self, now: Time, interval: Duration) -> Option<(Line, f64)> {
        let (oldest, due) = self.known_heads().min_by_key(|(_, due)| *due)?;
        if now.since(due) <= interval {
            return Some((oldest, 0.0));
        }
        self.known_heads().map(|(line, due)| (line, lateness(line, due, now))).max_by(|a, b| a.1.total_cmp(&b.1))
    }

    fn next_ref(&self) -> Option<(Line, Time)> {
        let after_last = self.lines.range((Excluded(self.last_ref), Unbounded));
        after_last.chain(self.lines.range(Line::First(0)..)).find_map(head)
    }

    /// Refs take turns with their first polls, and those get every second turn while other polls wait.
    pub fn choose(&self, now: Time, interval: Duration) -> Option<Pick> {
        let line = match (self.next_known(now, interval), self.next_ref()) {
            _ if self.lines.contains_key(&Line::Refresh) => Line::Refresh,
            (Some((known, _)), Some(_)) if self.was_first_poll => known,
            (_, Some((first, _))) => first,
            (known, None) => known?.0,
        };
        Some(Pick { line, is_from_the_back: false })
    }

    /// For a host that is paused: the poll that the pause makes latest.
    pub(super) fn choose_oldest(&self) -> Option<Pick> {
        let (line, _) = self.known_heads().chain(self.next_ref()).min_by_key(|(_, due)| *due)?;
        Some(Pick { line, is_from_the_back: false })
    }

    /// For a host that seems to be down: the poll that is likeliest to succeed. Broken sources often stand side by side
    /// in a list, so every second attempt takes a new source from the other end.
    pub(super) fn choose_probe(&self, attempt: u32) -> Option<Pick> {
        let well = self.known_heads().filter(|(line, _)| line.is_well()).min_by_key(|(_, due)| *due);
        let (line, _) = well.or(self.next_ref()).or(self.known_heads().next())?;
        Some(Pick { line, is_from_the_back: line.is_first() && attempt % 2 == 1 })
    }

    pub fn peek(&self, pick: Pick) -> Option<&T> {
        let mut line = self.lines.get(&pick.line)?.values();
        if pick.is_from_the_back { line.next_back() } else { line.next() }
    }

    pub fn take(&mut self, pick: Pick) -> Option<T> {
        let line = self.lines.get_mut(&pick.line)?;
        let (_, request) = if pick.is_from_the_back { line.pop_last() } else { line.pop_first() }?;
        if line.is_empty() {
            self.lines.remove(&pick.line);
        }
        self.len -= 1;
        self.was_first_poll = pick.line.is_first();
        if self.was_first_poll {
            self.last_ref = pick.line;
        }
        Some(request)
    }

    /// Takes out every request that `leaves`.
    pub fn take_all(&mut self, leaves: impl Fn(&T) -> bool) -> Vec<T> {
        let mut taken = Vec::new();
        self.lines.retain(|_, line| {
            taken.extend(line.extract_if(.., |_, request| leaves(request)).map(|(_, request)| request));
            !line.is_empty()
        });
        self.len -= taken.len();
        taken
    }

    /// Sums up the lines, if they take over a minute when each request takes one `turn`.
    pub fn backlog(&self, turn: Duration, interval: Duration, now: Time) -> Option<Backlog> {
        let length = turn.saturating_mul(self.len as u32);
        if length < MINUTE {
            return None;
        }
        let summary = |(line, places): (&Line, &BTreeMap<Place, T>)| {
            let (first, last) = (*places.keys().next()?, *places.keys().next_back()?);
            Some(LineSummary { line: *line, count: places.len() as u32, first, last })
        };
        let mut lines = Vec::from_iter(self.lines.range(Line::First(0)..).filter_map(summary));
        lines.sort_by_key(|summary| std::cmp::Reverse(summary.count));
        lines.truncate(REFS_IN_A_BACKLOG);
        lines.extend(self.lines.range(Line::Well(0)..Line::First(0)).filter_map(summary));
        let lateness = self.next_known(now, interval).map_or(0.0, |(_, lateness)| lateness);
        Some(Backlog { at: now, until: now + length, is_crowded: length > interval, turn, lateness, lines })
    }
}

fn head<T>((line, places): (&Line, &BTreeMap<Place, T>)) -> Option<(Line, Time)> {
    Some((*line, places.keys().next()?.0))
}

/// What waited at a host or a platform after its last request. It is stored, so any node can tell a source's time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Backlog {
    at: Time,
    /// When all of it will have been sent, if nothing is added.
    pub until: Time,
    /// Whether that takes longer than an interval.
    is_crowded: bool,
    turn: Duration,
    /// How late polls are, as a multiple of their line's patience.
    lateness: f64,
    lines: Vec<LineSummary>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct LineSummary {
    line: Line,
    count: u32,
    first: Place,
    last: Place,
}

impl LineSummary {
    /// About how many stand before a place. The sources of one import have like times, and ids that follow each other.
    fn ahead_of(&self, (due, number): Place) -> f64 {
        let share = if self.line.is_first() || self.first.0 == self.last.0 {
            number.saturating_sub(self.first.1) as f64 / self.last.1.saturating_sub(self.first.1).max(1) as f64
        } else {
            due.since(self.first.0).div_duration_f64(self.last.0.since(self.first.0))
        };
        share.min(1.0) * f64::from(self.count)
    }
}

impl Backlog {
    /// Until when it makes its host or platform count as being in trouble.
    pub(super) fn crowded_until(&self) -> Time {
        if self.is_crowded { self.until } else { Time::default() }
    }

    /// Estimates when a poll will have its turn. It knows nothing of a time after all that waits has been sent.
    pub fn turn_of(&self, line: Line, place: Place, now: Time) -> Option<Time> {
        let (due, _) = place;
        if self.until <= now.max(due) {
            return None;
        }
        let mut ahead = self.lines.iter().find(|own| own.line == line).map_or(0.0, |own| own.ahead_of(place));
        if line.is_first() {
            let refs = self.lines.iter().filter(|other| other.line.is_first());
            ahead = refs.map(|other| ahead.min(other.count.into())).sum();
        }
        if self.lines.iter().any(|other| other.line.is_first() != line.is_first()) {
            ahead *= 2.0;
        }
        let by_place = self.at + self.turn.mul_f64(ahead);
        Some(if line.is_first() { by_place } else { by_place.max(due + line.patience().mul_f64(self.lateness)) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::{DAY, HOUR, SECOND};

    const NOW: Time = Time::from_secs(20_000 * 86_400);
    const INTERVAL: Duration = Duration::from_mins(15);

    fn order(polls: &[(Line, Duration)]) -> Vec<usize> {
        let mut turns = Turns::default();
        for (number, (line, late)) in polls.iter().enumerate() {
            turns.push(*line, (NOW - *late, number as u64), number);
        }
        std::iter::from_fn(|| turns.take(turns.choose(NOW, INTERVAL)?)).collect()
    }

    #[test]
    fn crowded_hosts_serve_busy_sources_first_until_a_quiet_one_is_as_late_in_proportion() {
        assert_eq!(order(&[(Line::Well(4), 2 * MINUTE), (Line::Well(0), MINUTE)]), [0, 1]);
        assert_eq!(order(&[(Line::Well(4), 2 * HOUR), (Line::Well(0), HOUR)]), [1, 0]);
        assert_eq!(order(&[(Line::Well(4), DAY), (Line::Well(0), HOUR)]), [0, 1]);
    }

    #[test]
    fn crowded_hosts_take_first_polls_in_turn_by_ref_and_every_second_turn() {
        let lines = [Line::First(1), Line::First(1), Line::First(1), Line::First(2), Line::Well(0), Line::Well(0)];
        assert_eq!(order(&lines.map(|line| (line, SECOND))), [0, 4, 3, 5, 1, 2]);
    }
}
