//! The sources whose entries one ref reads.

use std::collections::BTreeMap;

use super::lookup;
use crate::model::ids::SourceId;
use crate::state::{Loaded, Tables, all};
use crate::text;

/// Each source, with the one that it names in `same_as`.
pub struct Timeline(BTreeMap<SourceId, Option<SourceId>>);

impl Timeline {
    /// With `only` or `tag`, it takes just the subscriptions to that source, or with that tag.
    pub fn of(state: &Tables, reference: &str, only: Option<SourceId>, tag: Option<&str>) -> Loaded<Self> {
        let mut next = state.sources_of_ref(reference, SourceId::default(), usize::MAX)?;
        next.retain(|id| only.is_none_or(|only| only == *id));
        if let Some(tag) = tag {
            let subscriptions = all(next.iter().map(|id| lookup::subscription_of(state, *id, reference)))?;
            next = subscriptions
                .into_iter()
                .flatten()
                .filter(|it| text::has_tag(&it.tags, tag))
                .map(|it| it.source)
                .collect();
        }
        let mut sources = BTreeMap::new();
        while !next.is_empty() {
            let found = Vec::from_iter(all(next.iter().map(|id| state.sources.get(id)))?.into_iter().flatten());
            sources.extend(found.iter().map(|source| (source.id, source.same_as())));
            next = found.iter().filter_map(|source| source.same_as()).filter(|id| !sources.contains_key(id)).collect();
        }
        Ok(Self(sources))
    }

    pub fn sources(&self) -> impl Iterator<Item = SourceId> {
        self.0.keys().copied()
    }

    pub fn has(&self, source: SourceId) -> bool {
        self.0.contains_key(&source)
    }

    /// The sources that have taken a held one's place. They may list its last posts too.
    pub fn successors(&self, source: SourceId) -> Vec<SourceId> {
        let next = |id: &SourceId| self.0.get(id).copied().flatten().filter(|next| *next != source);
        std::iter::successors(next(&source), next).take(self.0.len()).collect()
    }
}
