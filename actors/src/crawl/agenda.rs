//! What the store says is to be done when a node starts, or takes over shards.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use kibar_core::cluster::lease::Lease;
use kibar_core::model::ids::SourceId;
use kibar_core::model::job::Lane;
use kibar_core::model::mode::Mode;
use kibar_core::outcome::slots::{Slot, host_by_host};
use kibar_core::sources::source::Source;
use kibar_core::time::Time;
use kibar_core::{text, urls};
use kibar_store::{Rows, SourceScope, Store};

use crate::error::Result;
use crate::leases::Cluster;
use crate::settings::Settings;

/// The hosts that an agenda is for.
pub enum Scope {
    All,
    Shards(Arc<Cluster>, BTreeSet<Lease>),
}

impl Scope {
    fn sources(&self, store: &dyn Store) -> Rows<Source> {
        let Self::Shards(cluster, shards) = self else { return store.sources(SourceScope::All, SourceId::default()) };
        let cluster = cluster.clone();
        Box::new(shards.clone().into_iter().flat_map(move |shard| cluster.membership.sources_in(shard)))
    }

    fn has(&self, host: &str) -> bool {
        match self {
            Self::All => true,
            Self::Shards(_, shards) => shards.contains(&Lease::of_host(host)),
        }
    }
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
    pub fn read(store: &dyn Store, scope: &Scope, settings: &Settings, forced: bool, now: Time) -> Result<Self> {
        let publishers = store.publishers();
        let is_round = settings.mode == Mode::Round;
        let mut agenda = Self::default();
        let mut overdue_by_host = HashMap::<u64, Vec<Slot>>::new();
        for source in scope.sources(store) {
            let source = source?;
            let Some(due) = source.due(&publishers) else { continue };
            let is_early = (forced || is_round) && source.is_due_early(&publishers, forced, now);
            let at = if is_early { due.until.min(now) } else { due.until };
            let slot = Slot { at, rank: 0, source: source.id, is_early };
            if at <= now {
                overdue_by_host.entry(text::digest(urls::host_name(&source.url))).or_default().push(slot);
            } else if !is_round {
                agenda.slots.push(slot);
            }
        }
        agenda.slots.extend(host_by_host(overdue_by_host.into_values().collect()));
        for (host, job) in store.first_of_each_queue()?.into_iter().filter(|(host, _)| scope.has(host)) {
            if settings.config.owner_of(&job.hop.url) == host {
                agenda.lanes.push((host, job.lane()));
            } else {
                agenda.former_owners.insert(host);
            }
        }
        Ok(agenda)
    }
}
