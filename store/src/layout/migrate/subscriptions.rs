//! What format 2 says about subscribers and format 1 did not: subscriptions, and which source replaces a held one.

use std::sync::Arc;

use kibar_core::model::ids::SourceId;
use kibar_core::model::records::Subscription;
use kibar_core::politeness::publisher::{PublisherRequest, Publishers, StandingRequest};
use kibar_core::sources::address::SourceAddress;
use kibar_core::state::{WritesPublishers, WritesSources, all};

use super::format1::{self as old, upgrade};
use super::from_format2;
use crate::error::Result;
use crate::layout::keys;
use crate::layout::rows::{StoredChange, WithSeq};
use crate::layout::sequence::SequenceEdit;
use crate::layout::tree::Tree;
use crate::layout::view::{Batch, View};

/// So many changes are written together, so that memory stays bounded.
const CHANGES_PER_BATCH: usize = 4096;

/// Makes a subscription of each ref. They come at the end of the sequence, so every cursor gets them.
#[derive(Default)]
pub struct Refs {
    unwritten: Vec<Subscription>,
}

impl Refs {
    pub fn convert_source(&mut self, batch: &mut Batch, old: &old::Source) -> Result<()> {
        let mut source = from_format2::source(upgrade(old)?);
        for reference in &old.refs {
            if reference.is_empty() {
                source.subscribers.has_operator = true;
                continue;
            }
            source.subscribers.subscriptions += 1;
            source.subscribers.last_number += 1;
            let id = source.id.subscription(source.subscribers.last_number);
            self.unwritten.push(Subscription {
                id,
                source: source.id,
                reference: reference.clone(),
                title: None,
                tags: Vec::new(),
            });
        }
        from_format2::put_source(batch, old.seq, source)?;
        if self.unwritten.len() >= CHANGES_PER_BATCH { self.write_sequence(batch) } else { Ok(()) }
    }

    pub fn write_sequence(&mut self, batch: &mut Batch) -> Result<()> {
        batch.apply()?;
        let Some(mut meta) = batch.tree.get(&keys::meta())? else { return Ok(()) };
        let mut sequence = SequenceEdit::new(meta.summary.seq);
        for row in self.unwritten.drain(..) {
            let seq = sequence.append(StoredChange::Subscription(row.id));
            batch.put(keys::subscriber(&(row.reference.clone(), row.source)), &row.id)?;
            batch.put(keys::subscription(&row.id), &WithSeq { seq, row })?;
        }
        meta.summary.seq = sequence.last_seq;
        sequence.write(batch)?;
        batch.put(keys::meta(), &meta)?;
        batch.apply()
    }
}

/// Has each source that is held by `prefer` name the preferred one.
pub fn name_preferred_sources(tree: &Arc<dyn Tree>) -> Result<()> {
    let stored = tree.get(&keys::publishers())?.unwrap_or_default();
    let mut publishers = Publishers::default();
    let mut affected: Vec<SourceId> = Vec::new();
    for (site, standing) in stored.all() {
        let source = match &standing.request {
            PublisherRequest::Prefer { url } => tree.get(&keys::address(&SourceAddress::new(url, None)))?,
            _ => None,
        };
        affected.extend(source);
        publishers.set(site, StandingRequest { source, ..standing.clone() });
    }
    if affected.is_empty() {
        return Ok(());
    }
    for row in tree.scan(&keys::troubled_source(SourceId::default()).whole_table()) {
        affected.push(row?.1);
    }
    for ids in affected.chunks(CHANGES_PER_BATCH) {
        from_format2::decide(tree, |state| {
            state.set_publishers(publishers.clone());
            for mut source in all(ids.iter().map(|id| state.sources.cloned(id)))?.into_iter().flatten() {
                source.apply_publisher_requests(&publishers);
                state.sources_mut().put(source.id, source);
            }
            Ok(())
        })?;
    }
    Ok(())
}
