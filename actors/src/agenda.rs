//! What the store says is to be done when a node starts.

use std::collections::BTreeSet;

use kibar_core::model::ids::SourceId;
use kibar_core::model::job::Lane;
use kibar_core::time::Time;

use crate::error::Result;
use crate::node::{Mode, Node};
use crate::store::keys;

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
    pub strays: BTreeSet<String>,
}

impl Agenda {
    /// With `forced`, healthy sources count as due.
    pub fn read(node: &Node, forced: bool) -> Result<Self> {
        let (now, publishers, is_round) = (node.clock.now(), node.store.publishers(), node.mode == Mode::Round);
        let mut agenda = Self::default();
        for source in node.store.scan(&keys::sources()) {
            let (_, source) = source?;
            let Some(due) = source.due(&publishers) else { continue };
            let is_early = (forced || is_round) && source.is_due_early(&publishers, forced, now);
            let at = if is_early { due.until.min(now) } else { due.until };
            if !is_round || at <= now {
                agenda.slots.push(Slot { at, source: source.id, is_early });
            }
        }
        // One job of each lane is enough, so the scan leaps from lane to lane.
        let mut from = keys::queues();
        while let Some((key, job)) = node.store.scan_from(&from).next().transpose()? {
            let host = key.names().next().unwrap_or_default().to_owned();
            from = keys::lane(&host, job.lane()).number(u64::MAX).number(u64::MAX).number(0);
            if node.config.owner_of(&job.hop.url) == host {
                agenda.lanes.push((host, job.lane()));
            } else {
                agenda.strays.insert(host);
            }
        }
        Ok(agenda)
    }
}
