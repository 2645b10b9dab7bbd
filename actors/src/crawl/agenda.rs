//! What the store says is to be done when a node starts.

use std::collections::{BTreeSet, HashMap};

use kibar_core::model::ids::SourceId;
use kibar_core::model::job::Lane;
use kibar_core::model::mode::Mode;
use kibar_core::time::Time;
use kibar_core::{text, urls};
use kibar_store::{SourceScope, Store};

use crate::error::Result;
use crate::settings::Settings;

/// When a source is to be polled.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    pub at: Time,
    /// A digest of its host's name, or 0. It only keeps together the slots of one host that have the same time.
    pub host: u32,
    pub source: SourceId,
    /// Whether it goes ahead of the source's stored time.
    pub is_early: bool,
}

#[derive(Default)]
pub struct Agenda {
    pub slots: Vec<Slot>,
    /// The hosts' stored lanes in which jobs wait.
    pub lanes: Vec<(String, Lane)>,
    /// The names under which jobs wait that another actor now owns.
    pub former_owners: BTreeSet<String>,
}

impl Agenda {
    /// With `forced`, healthy sources count as due.
    pub fn read(store: &dyn Store, settings: &Settings, forced: bool, now: Time) -> Result<Self> {
        let publishers = store.publishers();
        let is_round = settings.mode == Mode::Round;
        let mut agenda = Self::default();
        for source in store.sources(SourceScope::All, SourceId::default()) {
            let source = source?;
            let Some(due) = source.due(&publishers) else { continue };
            let is_early = (forced || is_round) && source.is_due_early(&publishers, forced, now);
            let at = if is_early { due.until.min(now) } else { due.until };
            if !is_round || at <= now {
                let host = text::digest(urls::host_name(&source.url)) as u32;
                agenda.slots.push(Slot { at, host, source: source.id, is_early });
            }
        }
        gather_by_host(&mut agenda.slots, now);
        for (host, job) in store.first_of_each_queue()? {
            if settings.config.owner_of(&job.hop.url) == host {
                agenda.lanes.push((host, job.lane()));
            } else {
                agenda.former_owners.insert(host);
            }
        }
        Ok(agenda)
    }
}

/// Hands out a host's overdue sources together with its longest overdue one, so that one connection serves them all.
fn gather_by_host(slots: &mut [Slot], now: Time) {
    let mut earliest = HashMap::<u32, Time>::new();
    for slot in slots.iter().filter(|slot| slot.at <= now) {
        let at = earliest.entry(slot.host).or_insert(slot.at);
        *at = slot.at.min(*at);
    }
    for slot in slots.iter_mut().filter(|slot| slot.at <= now) {
        slot.at = earliest[&slot.host];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hosts_overdue_sources_come_together_and_none_comes_early() {
        let slot = |(at, host)| Slot { at: Time::from_secs(at), host, source: SourceId::default(), is_early: false };
        let mut slots = [(1, 7), (2, 8), (3, 7), (20, 7)].map(slot);
        gather_by_host(&mut slots, Time::from_secs(10));
        slots.sort();
        assert!(slots == [(1, 7), (1, 7), (2, 8), (20, 7)].map(slot));
    }
}
