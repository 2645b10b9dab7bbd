//! Writing the rows of format 1 as those of the current format. Most keys stay as they were.

use base64::prelude::{BASE64_STANDARD, Engine};
use kibar_core::model::entry::StoredEntry;
use kibar_core::model::identity::Keys;
use kibar_core::model::ids::SourceId;
use kibar_core::model::job::Job;
use kibar_core::sources::fingerprint::{Fingerprint, Unlisted};
use kibar_core::sources::icon::StoredIcon;
use kibar_core::state::numbering::Numbering;
use kibar_core::state::rows::{CachedPreview, QueuePlace, RunState, StoredStory, Timer, TimerId};
use kibar_core::time::{Time, days};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::format1::{self as old, upgrade};
use super::subscriptions::Refs;
use crate::error::{Error, Result};
use crate::interface::Summary;
use crate::layout::chunks::ChunkEdit;
use crate::layout::codec::{decompress, unreadable};
use crate::layout::key::Key;
use crate::layout::keys;
use crate::layout::rows::{Block, DeletionRange, Meta, OpenPage, Slot, StoredChange, WithSeq};
use crate::layout::tree::Pair;
use crate::layout::view::{Batch, View};

/// The large tables in the order in which they are read, each with the last letter that its step covers.
pub const STEPS: [(u8, &str); 6] = [
    (b'c', "entries"),
    (b'g', "fingerprints"),
    (b'p', "hosts"),
    (b'r', "queues and robots.txt"),
    (b's', "sources"),
    (u8::MAX, "timers and indexes"),
];
/// A source's chunks are written when so many have gathered, so that memory stays bounded.
const CHUNKS_PER_BATCH: usize = 64;
/// How long before its timer a deletion was made.
const DELETIONS_KEPT: std::time::Duration = days(30);

/// Returns the step, counting from one, in which a key is read.
pub fn step_of(key: &[u8]) -> (usize, &'static str) {
    let place = STEPS.partition_point(|(last_letter, _)| key.first().is_some_and(|letter| letter > last_letter));
    (place + 1, STEPS[place].1)
}

pub fn convert(pairs: impl Iterator<Item = Result<Pair>>, batch: &mut Batch) -> Result<()> {
    let mut chunks: Option<ChunkEdit> = None;
    let mut refs = Refs::default();
    let mut last_letter = 0;
    for pair in pairs {
        let (key, bytes) = pair?;
        let key = Key::<()>::raw(key);
        let letter = key.bytes[0];
        let bytes = if matches!(letter, b'c' | b'j' | b'v' | b'R') { decompress(&bytes)? } else { bytes };
        let source = SourceId { number: key.number_at(0) };
        if let Some(done) = chunks.take_if(|edit| letter != b'f' || edit.source != source) {
            done.write(batch)?;
        }
        // A later table may add to the rows that an earlier one has made.
        if std::mem::replace(&mut last_letter, letter) != letter {
            batch.apply()?;
        }
        if letter == b'f' {
            add_fingerprints(batch, chunks.get_or_insert_with(|| ChunkEdit::new(source)), read(&bytes)?)?;
            if let Some(full) = chunks.take_if(|edit| edit.len() >= CHUNKS_PER_BATCH) {
                full.write(batch)?;
                batch.apply()?;
            }
        } else if letter == b's' {
            refs.convert_source(batch, &read(&bytes)?)?;
        } else {
            convert_row(batch, key, &bytes)?;
        }
        batch.apply_if_large()?;
    }
    chunks.map_or(Ok(()), |edit| edit.write(batch))?;
    refs.write_sequence(batch)?;
    super::articles::mark_articles(batch)?;
    super::subscriptions::name_preferred_sources(batch.tree)?;
    super::from_format2::finish(batch)
}

fn convert_row(batch: &mut Batch, key: Key<()>, bytes: &[u8]) -> Result<()> {
    match key.bytes[0] {
        b'b' | b'd' | b'e' | b'u' | b'X' => same_row::<old::Id>(batch, key, bytes),
        b'a' => same_row::<old::Time>(batch, key, bytes),
        b'g' => same_row::<old::Page>(batch, key, bytes),
        b'i' => same_row::<old::SiteIcon>(batch, key, bytes),
        b'j' => same_row::<Vec<old::Sent>>(batch, key, bytes),
        b'l' => same_row::<old::Budget>(batch, key, bytes),
        b'n' => same_row::<Vec<(old::Time, u64)>>(batch, key, bytes),
        b'p' => batch.put_borrowed(key, &(read::<old::Publishers>(bytes)?,)),
        b'r' => same_row::<old::RobotsCopy>(batch, key, bytes),
        b'R' => same_row::<serde_bytes::ByteBuf>(batch, key, bytes),
        b'w' => same_row::<old::Subscription>(batch, key, bytes),
        b'x' => same_row::<old::Child>(batch, key, bytes),
        b'y' => same_row::<Vec<u64>>(batch, key, bytes),
        b'c' => block(batch, Key::raw(key.bytes), read(bytes)?),
        b'h' => host(batch, &key.name_at(0), &read(bytes)?),
        b'k' => batch.put_borrowed(key, &read::<old::IconUse>(bytes)?.holders),
        b'm' => meta(batch, &read(bytes)?),
        b'q' => queued_job(batch, &key.name_at(0), &upgrade(&read::<old::Job>(bytes)?)?),
        b't' => timer(batch, key.time_at(0), &read(bytes)?),
        b'v' => preview(batch, Key::raw(key.bytes), read(bytes)?),
        b'z' => story_mark(batch, Key::raw(key.bytes), &read(bytes)?),
        // The index of what expires is made anew from the fingerprints.
        b'o' => Ok(()),
        letter => Err(Error::Damaged(format!("it has a key of the unknown table {letter}"))),
    }
}

fn read<Old: DeserializeOwned>(bytes: &[u8]) -> Result<Old> {
    postcard::from_bytes(bytes).map_err(unreadable)
}

/// Writes a row whose key and shape have not changed.
fn same_row<Old: Serialize + DeserializeOwned>(batch: &mut Batch, key: Key<()>, bytes: &[u8]) -> Result<()> {
    batch.put_borrowed(key, &read::<Old>(bytes)?)
}

fn meta(batch: &mut Batch, old: &old::Meta) -> Result<()> {
    let summary = Summary {
        epoch: old.epoch,
        seq: old.seq,
        horizon: old.horizon,
        counts: upgrade(&old.counts)?,
        skipped: Vec::new(),
    };
    batch.put(keys::meta(), &Meta { summary, ..Meta::default() })?;
    batch.put(keys::numbering(), &Numbering { last_source: old.last_source, last_story: old.last_story, floor: 0 })?;
    batch.put(
        keys::run(),
        &RunState { is_open: old.is_open, recovered_at: Time::from_micros(old.recovered_at), is_free_of_text: false },
    )
}

fn host(batch: &mut Batch, name: &str, old: &old::Host) -> Result<()> {
    let page = OpenPage { number: old.journal_pages, lines: upgrade(&old.latest)? };
    super::from_format2::put_host(batch, name, &upgrade(&old.state)?, page)
}

fn entry(old: &old::Entry) -> Result<StoredEntry> {
    upgrade(&(old.id, old.first_seen, &old.fields))
}

/// Icons and stories move from the sequence to rows of their own.
fn block(batch: &mut Batch, key: Key<Block>, old: Vec<(u64, old::Change)>) -> Result<()> {
    let mut block = Block::new();
    for (seq, change) in old {
        let change = match change {
            old::Change::Source(id) => StoredChange::Source(upgrade(&id)?),
            old::Change::Entry(old) => StoredChange::Entry(Box::new(entry(&old)?)),
            old::Change::Delete(delete) => StoredChange::Delete(upgrade(&delete)?),
            old::Change::Icon(icon) => {
                let id = upgrade(&icon.id)?;
                let image = BASE64_STANDARD.decode(icon.base64).map_err(unreadable)?;
                let row = StoredIcon { id, url: icon.url, media_type: icon.media_type, image };
                batch.put(keys::icon(&id), &WithSeq { seq, row })?;
                StoredChange::Icon(id)
            }
            old::Change::Story(story) => {
                let row: StoredStory =
                    upgrade(&(story.id, story.entries, story.outlets, story.brief, story.updated, 0, 0))?;
                let id = row.id;
                batch.put(keys::story(&id), &WithSeq { seq, row })?;
                StoredChange::Story(id)
            }
        };
        block.push((seq, change));
    }
    batch.put(key, &block)
}

fn story_mark(batch: &mut Batch, key: Key<WithSeq<StoredStory>>, mark: &old::StoryMark) -> Result<()> {
    let Some(mut story) = batch.tree.get(&key)? else { return Ok(()) };
    story.row.briefed_sites = mark.briefed_sites;
    story.row.asked_sites = mark.asked_sites;
    batch.put(key, &story)
}

fn add_fingerprints(batch: &Batch, chunks: &mut ChunkEdit, old: Vec<old::Fingerprint>) -> Result<()> {
    for old in old {
        let first_seen = Time::from_micros(old.first_seen);
        let fingerprint = Fingerprint {
            keys: keys_of(&old),
            digest: u64::from_le_bytes(old.digest),
            date: Time::from_micros(old.date),
            first_seen,
            listed_in: old.listed_in,
            filled: old.filled,
            reader_version: 0,
            is_cut: false,
            as_written: None,
            rereads: None,
            unlisted: old.listed_in.is_none().then_some(Unlisted { since: first_seen, kept_from: first_seen }),
        };
        chunks.insert(
            batch.tree,
            Slot { number: old.number, seq: old.seq, fingerprint, whereabouts: Default::default() },
        )?;
    }
    Ok(())
}

/// Format 1 kept a title only mixed with its date, and gave an undated entry the date of its first sight. The key
/// for an enclosure comes when the feed is next read.
fn keys_of(old: &old::Fingerprint) -> Keys {
    let link = u64::from_le_bytes(old.link);
    let title_and_date = u64::from_le_bytes(old.title_and_date);
    let mut keys = Keys { guid: u64::from_le_bytes(old.guid), link, title_and_date, ..Keys::default() };
    // A sitemap's entries have only their links.
    if title_and_date != 0 {
        keys.date = (old.date != old.first_seen).then_some(Time::from_micros(old.date));
        keys.title = title_and_date ^ Keys::date_digest(keys.date, link);
    }
    keys
}

fn queued_job(batch: &mut Batch, host: &str, job: &Job) -> Result<()> {
    let place = QueuePlace::of(host, job);
    if let Some((id, timer)) = Timer::to_give_up(&place, job) {
        batch.put(keys::timer(&id), &timer)?;
    }
    batch.put(keys::queued(&place), job)
}

fn timer(batch: &mut Batch, at: Time, old: &old::Timer) -> Result<()> {
    if let old::Timer::ForgetDeletions(first, last) = *old {
        return batch.put(
            keys::deletions().time(at - DELETIONS_KEPT).number(first),
            &DeletionRange { first, last, areas: None },
        );
    }
    let timer: Timer = upgrade(old)?;
    batch.put(keys::timer(&TimerId::of(at, &timer)), &timer)
}

fn preview(batch: &mut Batch, key: Key<CachedPreview>, old: old::Preview) -> Result<()> {
    let result = match old.result {
        Ok(entries) => Ok(entries.iter().map(entry).collect::<Result<_>>()?),
        Err(why) => Err(why),
    };
    batch.put(key, &CachedPreview { until: Time::from_micros(old.until), result, fault: None, title: None, url: None })
}
