//! The places of sources in the schedule.

use crate::model::ids::SourceId;
use crate::model::job::Job;
use crate::politeness::publisher::Publishers;
use crate::sources::source::Source;
use crate::time::Time;

/// When a source is to be polled.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    pub at: Time,
    /// The order among slots that have the same time.
    pub rank: u32,
    pub source: SourceId,
    /// Whether it goes ahead of the source's stored time.
    pub is_early: bool,
}

impl Slot {
    /// Returns its poll, unless the source has been given a later time since.
    pub fn due_poll(&self, source: &Source, publishers: &Publishers, now: Time) -> Option<Box<Job>> {
        let mut due = source.due(publishers).filter(|due| self.is_early || due.until <= now)?;
        due.until = due.until.min(now);
        Some(Box::new(source.job(due)))
    }
}

/// Gives all of a host's overdue sources the time of its earliest, so that one connection serves them.
pub fn host_by_host(mut hosts: Vec<Vec<Slot>>) -> impl Iterator<Item = Slot> {
    for slots in &mut hosts {
        slots.sort_unstable();
    }
    hosts.sort_unstable_by_key(|slots| slots[0]);
    let at_time_of_first = |slots: Vec<Slot>| {
        let at = slots[0].at;
        slots.into_iter().map(move |slot| Slot { at, ..slot })
    };
    hosts.into_iter().flat_map(at_time_of_first).zip(0..).map(|(slot, rank)| Slot { rank, ..slot })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hosts_overdue_sources_come_together_with_the_longest_overdue_first() {
        let slot = |number, at| Slot { at: Time::from_secs(at), rank: 0, source: SourceId { number }, is_early: false };
        let mut slots = Vec::from_iter(host_by_host(vec![vec![slot(1, 20)], vec![slot(2, 30), slot(3, 10)]]));
        slots.sort();
        assert_eq!(Vec::from_iter(slots.iter().map(|slot| slot.source.number)), [3, 2, 1]);
    }
}
