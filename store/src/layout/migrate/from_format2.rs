//! Writing the rows of format 2 as those of the current format. Most rows stay as they were.

use std::collections::HashSet;
use std::sync::Arc;

use kibar_core::config::Config;
use kibar_core::model::ids::{SourceId, SubscriptionId};
use kibar_core::model::mode::Mode;
use kibar_core::outcome::{Context, upgrade};
use kibar_core::sources::source::Source;
use kibar_core::state::State;
use kibar_core::time::Jitter;

use super::format1::upgrade;
use super::format2 as old;
use crate::error::Result;
use crate::layout::codec::decode;
use crate::layout::history::wall_clock;
use crate::layout::key::Key;
use crate::layout::rows::{StoredChange, WithSeq};
use crate::layout::sequence::{self, SequenceEdit};
use crate::layout::tree::{Pair, Tree};
use crate::layout::view::{Batch, View};
use crate::layout::{commit, keys, load};

/// The first bytes of the keys whose rows change.
const CHANGED_TABLES: [u8; 2] = [b'T', b's'];
const SOURCES_PER_COMMIT: usize = 512;

/// Converts a store where it lies. The caller must see to it that all of this is written, or none.
pub fn convert_in_place(tree: &Arc<dyn Tree>) -> Result<()> {
    let pairs = CHANGED_TABLES.into_iter().flat_map(|letter| tree.pairs(vec![letter], vec![letter + 1]));
    convert(pairs, &mut Batch::new(tree))
}

pub fn convert(pairs: impl Iterator<Item = Result<Pair>>, batch: &mut Batch) -> Result<()> {
    let mut retagged = Vec::new();
    for pair in pairs {
        let (key, bytes) = pair?;
        match key[0] {
            // These counted the tags of each source's subscriptions.
            b'T' => batch.delete(Key::<()>::raw(key)),
            b's' => {
                let WithSeq { seq, row } = decode(&Key::<WithSeq<old::Source>>::raw(key), &bytes)?;
                if row.subscribers.tags.iter().any(|tag| !row.tags.contains(tag)) {
                    retagged.push(row.id);
                }
                let source: Source = upgrade(&row)?;
                batch.put(keys::source(&source.id), &WithSeq { seq, row: source })?;
            }
            _ => batch.put_bytes(key, bytes),
        }
        batch.apply_if_large()?;
    }
    batch.apply()?;
    for ids in retagged.chunks(SOURCES_PER_COMMIT) {
        export_again(batch, ids)?;
    }
    set_users_apart(batch.tree)
}

/// Gives sources a new `seq`, so that consumers drop the tags that were their subscribers'.
fn export_again(batch: &mut Batch, ids: &[SourceId]) -> Result<()> {
    let mut meta = batch.tree.get(&keys::meta())?.unwrap_or_default();
    let mut sequence = SequenceEdit::new(meta.summary.seq);
    for &id in ids {
        let Some(mut stored) = batch.tree.get(&keys::source(&id))? else { continue };
        sequence.retract(stored.seq);
        stored.seq = sequence.append(StoredChange::Source(id));
        batch.put(keys::source(&id), &stored)?;
    }
    meta.summary.seq = sequence.last_seq;
    sequence.write(batch)?;
    batch.put(keys::meta(), &meta)?;
    batch.apply()
}

/// The last step for both older formats, on rows that are of the current one.
pub(super) fn set_users_apart(tree: &Arc<dyn Tree>) -> Result<()> {
    let mut affected = Vec::new();
    for row in tree.scan(&keys::source(&SourceId::default()).whole_table()) {
        let source = row?.1.row;
        if upgrade::needs_setting_apart(&source) {
            affected.push(source.id);
        }
    }
    if affected.is_empty() {
        return Ok(());
    }
    let mut ended = HashSet::new();
    for deletion in sequence::kept_deletions(tree) {
        ended.extend(deletion?.1.id.parse::<SubscriptionId>());
    }
    let now = wall_clock();
    let context = Context {
        config: &Config::default(),
        mode: Mode::Command,
        now,
        wall: now,
        round_began: None,
        jitter: Jitter::default(),
        entropy: [0; 32],
    };
    for ids in affected.chunks(SOURCES_PER_COMMIT) {
        let set_apart = |state: &mut State| {
            for &id in ids {
                upgrade::set_apart(state, &context, id, |subscription| ended.contains(&subscription));
            }
        };
        let mut state = State::default();
        state.decide(|state| load::load(tree, state), set_apart)?;
        commit::commit(tree, &tree.get(&keys::meta())?.unwrap_or_default(), &state)?;
    }
    Ok(())
}
