//! A source's entries: taking in a document, changing one entry, and deleting.

use std::cmp::Reverse;

use kibar_core::limits::NEW_ENTRIES;
use kibar_core::model::ids::EntryId;
use kibar_core::model::records::{DeleteReason, Entry, RecordType, SourceKind};
use kibar_core::model::rule::Rule;
use kibar_core::parse::ParsedItem;
use kibar_core::politeness::cadence::Rhythm;
use kibar_core::sources::identity::{self, Fingerprint, ROOT};
use kibar_core::sources::source::Source;
use kibar_core::time::Time;

use super::txn::Txn;
use crate::error::Result;
use crate::node::locked;
use crate::store::values::Change;
use crate::store::{FINGERPRINTS_PER_CHUNK, Read, keys};

/// How a document's items are taken in.
#[derive(Clone, Copy)]
pub struct Listing {
    /// [`ROOT`], or the digest of an index's child.
    pub document: u64,
    /// Whether an entry that it leaves out is no longer listed.
    pub is_whole: bool,
}

/// What a document changes. It is written after its source, so that the source comes first in an export.
pub struct Intake {
    before: Vec<Fingerprint>,
    known: Vec<Fingerprint>,
    /// With their places in `known`.
    changed: Vec<(usize, Entry)>,
}

impl Txn<'_> {
    /// Matches items with the source's entries. `admits` says whether an unknown item may become an entry.
    pub(super) fn take_in(
        &mut self,
        source: &mut Source,
        items: Vec<ParsedItem>,
        listing: Listing,
        admits: impl Fn(&ParsedItem) -> bool,
    ) -> Result<Intake> {
        let (before, store_content) = (self.fingerprints(source.id)?, self.node.config.policy.store_content);
        let matches = identity::recognise(&Vec::from_iter(items.iter().map(|item| item.keys)), &before);
        let was_listed = |known: &Fingerprint| known.listed_in == Some(listing.document);
        let overlaps = matches.iter().flatten().any(|&at| was_listed(&before[at]));
        let is_feed = source.kind == Some(SourceKind::Feed);
        if is_feed && listing.is_whole && !overlaps && !items.is_empty() && before.iter().any(was_listed) {
            let (host, url) = (self.node.config.owner_of(&source.url), source.shown_url());
            log::warn!(host, source:% = source.id, url, rule:% = Rule::Identity; "possible-gap: no entry is shared with the poll before");
        }

        let (mut known, mut changed, mut new) = (before.clone(), Vec::new(), Vec::new());
        known.iter_mut().filter(|known| listing.is_whole && was_listed(known)).for_each(|known| known.listed_in = None);
        for (item, at) in items.into_iter().zip(matches) {
            let Some(at) = at else {
                new.extend(Some(item).filter(&admits));
                continue;
            };
            let entry = &mut known[at];
            (entry.listed_in, entry.keys) = (Some(listing.document), item.keys);
            if std::mem::replace(&mut entry.digest, item.digest) != item.digest
                && let Some(Change::Entry(old)) = self.change(entry.seq)?.cloned()
                && let Some(edited) = identity::edit(&old, item.into_entry(store_content), entry.filled, self.wall)
            {
                entry.date = edited.date();
                changed.push((at, edited));
            }
        }

        // The sort is stable, so undated items keep the document's order, which is newest first.
        new.sort_by_key(|item| Reverse(item.date().unwrap_or(self.wall).min(self.wall)));
        new.truncate(NEW_ENTRIES);
        for item in new.into_iter().rev() {
            source.last_entry_number += 1;
            let (id, keys, digest) =
                (EntryId { source: source.id.number, number: source.last_entry_number }, item.keys, item.digest);
            let mut entry = Entry { id, source: source.id, first_seen: self.wall, ..item.into_entry(store_content) };
            identity::hold_dates(&mut entry, self.wall);
            let filled = self.want_page(source, &mut entry)?;
            let (date, first_seen, listed_in) = (entry.date(), entry.first_seen, Some(listing.document));
            changed.push((known.len(), entry));
            known.push(Fingerprint { number: id.number, seq: 0, keys, digest, date, first_seen, listed_in, filled });
        }

        let lists = known.iter().filter(|known| is_feed && known.listed_in == Some(ROOT)).count();
        source.rhythm = Rhythm::of(known.iter().map(|known| known.date).collect(), lists);
        source.oldest_unlisted = oldest_unlisted(&known);
        Ok(Intake { before, known, changed })
    }

    pub(super) fn write_intake(
        &mut self,
        source: &Source,
        Intake { before, mut known, changed }: Intake,
    ) -> Result<()> {
        for (at, entry) in changed {
            self.retract(known[at].seq)?;
            known[at].seq = self.append(Change::Entry(Box::new(entry)));
        }
        let added = (known.len() - before.len()) as u64;
        self.meta.counts.entries += added;
        locked(&self.node.stats).new_entries += added;
        self.write_fingerprints(source, &before, &known)
    }

    /// Writes the chunks that differ.
    fn write_fingerprints(&mut self, source: &Source, before: &[Fingerprint], after: &[Fingerprint]) -> Result<()> {
        fn chunks(known: &[Fingerprint]) -> std::collections::BTreeMap<u64, &[Fingerprint]> {
            let of = |known: &Fingerprint| known.number / FINGERPRINTS_PER_CHUNK;
            known.chunk_by(|a, b| of(a) == of(b)).map(|chunk| (of(&chunk[0]), chunk)).collect()
        }
        let mut before = chunks(before);
        for (number, chunk) in chunks(after) {
            if before.remove(&number) != Some(chunk) {
                self.put(keys::fingerprints(source.id).number(number), &chunk.to_vec())?;
            }
        }
        before.into_keys().for_each(|number| self.delete(keys::fingerprints(source.id).number(number)));
        Ok(())
    }

    /// Marks the entries of the documents that `is_dropped` as no longer listed.
    pub(super) fn unlist(&mut self, source: &mut Source, is_dropped: impl Fn(u64) -> bool) -> Result<()> {
        let before = self.fingerprints(source.id)?;
        let mut known = before.clone();
        known.iter_mut().for_each(|known| _ = known.listed_in.take_if(|document| is_dropped(*document)));
        source.oldest_unlisted = oldest_unlisted(&known);
        self.write_fingerprints(source, &before, &known)
    }

    /// Lets a page fill a stored entry. `fill` says whether it changed anything.
    pub(super) fn fill_entry(&mut self, id: EntryId, fill: impl FnOnce(&mut Entry) -> bool) -> Result<()> {
        let key = keys::fingerprints(id.source_id()).number(id.number / FINGERPRINTS_PER_CHUNK);
        let mut chunk = self.get(&key)?.unwrap_or_default();
        let Some(known) = chunk.iter_mut().find(|known| known.number == id.number) else { return Ok(()) };
        let Some(Change::Entry(mut entry)) = self.change(known.seq)?.cloned() else { return Ok(()) };
        if !fill(&mut entry) {
            return Ok(());
        }
        self.retract(known.seq)?;
        (known.seq, known.filled) = (self.append(Change::Entry(entry)), true);
        self.put(key, &chunk)
    }

    pub(super) fn delete_entries(
        &mut self,
        source: &mut Source,
        reason: DeleteReason,
        goes: impl Fn(&Fingerprint) -> bool,
    ) -> Result<()> {
        let before = self.fingerprints(source.id)?;
        let (going, kept): (Vec<_>, Vec<_>) = before.iter().cloned().partition(goes);
        for known in going {
            let id = EntryId { source: source.id.number, number: known.number };
            if let Some(Change::Entry(entry)) = self.bury(known.seq, id, RecordType::Entry, reason)? {
                self.leave_story(&entry, reason)?;
                if reason == DeleteReason::Withdrawn {
                    self.forget_page_of(&entry)?;
                }
            }
            self.meta.counts.entries -= 1;
        }
        source.oldest_unlisted = oldest_unlisted(&kept);
        self.write_fingerprints(source, &before, &kept)
    }

    /// Deletes the entries that are older than `storage.keep` and that the source no longer lists.
    pub(super) fn expire(&mut self, source: &mut Source) -> Result<()> {
        let cutoff = self.wall - self.node.config.storage.keep.0;
        if source.oldest_unlisted.is_none_or(|oldest| oldest > cutoff) {
            return Ok(());
        }
        self.delete_entries(source, DeleteReason::Expired, |known| {
            known.listed_in.is_none() && known.first_seen <= cutoff
        })
    }

    /// When, by the clock for waits, an unlisted entry that was first seen then expires.
    pub(super) fn expiry_of(&self, first_seen: Time) -> Time {
        match (first_seen + self.node.config.storage.keep.0).if_after(self.wall) {
            Some(at) => self.now + at.since(self.wall),
            None => Time::default(),
        }
    }
}

fn oldest_unlisted(known: &[Fingerprint]) -> Option<Time> {
    known.iter().filter(|known| known.listed_in.is_none()).map(|known| known.first_seen).min()
}
