//! Writing the rows of format 2 as those of the current format. Most rows stay as they were.

use std::collections::HashSet;
use std::sync::Arc;

use kibar_core::config::Config;
use kibar_core::model::fault::ErrorCode;
use kibar_core::model::ids::{SourceId, StoryId, SubscriptionId};
use kibar_core::model::mode::Mode;
use kibar_core::outcome::{Context, stories, upgrade};
use kibar_core::politeness::host::HostState;
use kibar_core::sources::source::{About, Choices, Health, Moves, Reading, Schedule, Source, Standing};
use kibar_core::sources::subscribers::Subscribers;
use kibar_core::sources::websub::Push;
use kibar_core::state::rows::{Timer, TimerId};
use kibar_core::state::{Loaded, State, all};
use kibar_core::time::Jitter;

use super::format2 as old;
use crate::error::Result;
use crate::layout::codec::{decode, decode_each};
use crate::layout::history::wall_clock;
use crate::layout::key::Key;
use crate::layout::rows::{OpenPage, StoredChange, WithSeq};
use crate::layout::sequence::{self, SequenceEdit};
use crate::layout::tree::{Pair, Tree};
use crate::layout::view::{Batch, View};
use crate::layout::{commit, keys, load};

/// The first bytes of the keys whose rows change.
const CHANGED_TABLES: [u8; 4] = *b"Thst";
const SOURCES_PER_COMMIT: usize = 512;
const STORIES_PER_COMMIT: usize = 64;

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
                put_source(batch, seq, source(row))?;
            }
            b'h' => {
                let key = Key::<old::HostRow>::raw(key);
                let row = decode(&key, &bytes)?;
                put_host(
                    batch,
                    &key.name_at(0),
                    &row.state,
                    OpenPage { number: row.journal_pages, lines: decode_each(&row.latest)? },
                )?;
            }
            // A timer's key had the digest of its debug form.
            b't' => {
                let key = Key::<Timer>::raw(key);
                let timer = decode(&key, &bytes)?;
                let id = TimerId::of(key.time_at(0), &timer);
                batch.delete(key);
                batch.put(keys::timer(&id), &timer)?;
            }
            _ => batch.put_bytes(key, bytes),
        }
        batch.apply_if_large()?;
    }
    batch.apply()?;
    for ids in retagged.chunks(SOURCES_PER_COMMIT) {
        export_again(batch, ids)?;
    }
    finish(batch)
}

/// The last steps for both older formats, on rows that are of the current one.
pub(super) fn finish(batch: &mut Batch) -> Result<()> {
    super::derived::locate_entries(batch)?;
    super::derived::read_content_signals(batch)?;
    super::derived::widen_withdrawals(batch)?;
    let stories = batch.tree.scan(&keys::story(&StoryId::default()).whole_table());
    let stories: Vec<StoryId> = stories.map(|row| Ok(row?.1.row.id)).collect::<Result<_>>()?;
    for ids in stories.chunks(STORIES_PER_COMMIT) {
        decide(batch.tree, |state| all(ids.iter().map(|&id| stories::complete(state, id))))?;
    }
    set_users_apart(batch.tree)
}

pub(super) fn put_source(batch: &mut Batch, seq: u64, source: Source) -> Result<()> {
    batch.put(keys::schedule(&source.id), &source.schedule)?;
    batch.put(keys::source(&source.id), &WithSeq { seq, row: source })
}

pub(super) fn put_host(batch: &mut Batch, name: &str, state: &HostState, page: OpenPage) -> Result<()> {
    batch.put(keys::open_page(name), &page)?;
    batch.put(keys::host(name), state)
}

pub(super) fn source(old: old::Source) -> Source {
    // Format 1 kept no code for an error.
    let guessed_code = old.last_status.map_or(ErrorCode::Unreachable, ErrorCode::of_status);
    let old::Subscribers { has_operator, subscriptions, last_number, .. } = old.subscribers;
    Source {
        id: old.id,
        url: old.url,
        credentials: old.credentials,
        revision: old.revision,
        is_removed: old.is_removed,
        subscribers: Subscribers { has_operator, subscriptions, last_number, first_ref: 0 },
        choices: Choices {
            label: old.label,
            tags: old.tags,
            is_paused: old.is_paused,
            interval: old.interval,
            is_timed_by_ref: old.is_timed_by_ref,
            wants_full_text: false,
        },
        about: About {
            kind: old.kind,
            title: old.title,
            site: old.site,
            description: old.description,
            language: old.language,
            image: old.image,
            declared_icon: old.declared_icon,
            icon: old.icon,
            icon_known_until: old.icon_known_until,
        },
        reading: Reading {
            growth_repaid_at: Default::default(),
            validators: old.validators,
            rhythm: old.rhythm,
            hints: old.hints,
            last_entry_number: old.last_entry_number,
            newest_listed: old.newest_listed,
            tombstones: old.tombstones,
            untaken_since: old.untaken_since,
            is_read_anew: old.is_read_anew,
            is_archive_unread: old.is_archive_unread,
            is_at_backlog: false,
            refuses_ai: false,
        },
        warnings: old.warnings,
        health: Health {
            has_succeeded: old.last_good_poll.is_some(),
            failures: old.failures,
            last_error_code: old.last_error.as_ref().and(old.last_error_code.or(Some(guessed_code))),
            last_error: old.last_error,
            is_gone: old.gone,
            failed_at: None,
            denied: old.denied,
        },
        moves: Moves {
            former_urls: old.former_urls,
            moved_onto: old.moved_onto,
            hop: old.hop,
            moving: old.moving,
            redirected_to: old.redirected_to,
            new_address: old.new_address,
            ..Moves::default()
        },
        push: Push { hub: old.hub, token: old.hub_token, until: old.pushed_until, trust: old.hub_trust },
        standing: Standing { stop: old.publisher_stop, preferred_by: old.preferred_by, replaced_by: old.replaced_by },
        schedule: Schedule {
            next: old.next,
            round_due: old.round_due,
            retry_after: old.retry_after,
            hinted_until: old.hinted_until,
            is_hurried: old.is_hurried,
            last_poll: old.last_poll,
            last_good_poll: old.last_good_poll,
            last_status: old.last_status,
        },
    }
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

fn set_users_apart(tree: &Arc<dyn Tree>) -> Result<()> {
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
    for deletion in sequence::kept_deletions(tree, None) {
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
        decide(tree, |state| all(ids.iter().map(|&id| upgrade::set_apart(state, &context, id, &ended))))?;
    }
    Ok(())
}

/// Runs a decision on a store that is not open yet, and commits it.
pub(super) fn decide<T>(tree: &Arc<dyn Tree>, decision: impl FnMut(&mut State) -> Loaded<T>) -> Result<()> {
    let mut state = State::new(Arc::new(tree.get(&keys::publishers())?.unwrap_or_default()));
    state.decide(|tables| load::load(tree, tables), decision)?;
    commit::commit(tree, &tree.get(&keys::meta())?.unwrap_or_default(), &mut state).map(drop)
}
