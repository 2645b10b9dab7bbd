//! What the store says is to be done when a node starts.

use std::collections::BTreeSet;

use kibar_core::model::ids::SourceId;
use kibar_core::model::job::Lane;
use kibar_core::model::mode::Mode;
use kibar_core::time::Time;
use kibar_store::{SourceScope, Store};

use crate::error::Result;
use crate::settings::Settings;

/// When a source is to be polled.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    pub at: Time,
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
                agenda.slots.push(Slot { at, source: source.id, is_early });
            }
        }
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
