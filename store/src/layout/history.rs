//! Beginning a history of changes, whose cursors and ids cannot be taken for those of another.

use std::time::{SystemTime, UNIX_EPOCH};

use kibar_core::politeness::publisher::Publishers;
use kibar_core::time::Time;
use ring::rand::SystemRandom;

use super::keys;
use super::rows::Meta;
use super::view::{Batch, View};
use crate::error::Result;

/// No store makes a million changes a second. So a `seq` that counts the microseconds since then is past any that a lost
/// history has used, and it stays exact in JSON for 285 years.
const SEQ_COUNTS_FROM: Time = Time::from_secs(1_767_225_600);
/// For a clock that is wrong.
const LEAST_SKIP: u64 = 1 << 20;
const SKIPS_KEPT: usize = 128;

/// Whether the store has ever had a record or a publisher's request.
pub fn has_data(view: &impl View) -> Result<bool> {
    let meta = view.get(&keys::meta())?.unwrap_or_default();
    let publishers = view.get(&keys::publishers())?.unwrap_or_default();
    Ok(meta.summary.changes_after(0) > 0 || publishers != Publishers::default())
}

/// Gives a new store its epoch. One that has an epoch keeps it.
pub fn begin_first_history(batch: &mut Batch, meta: &mut Meta) -> Result<()> {
    if meta.summary.epoch != 0 {
        return Ok(());
    }
    meta.summary.epoch = new_epoch();
    batch.put(keys::meta(), meta)
}

/// For a store that may be behind what has been seen of it: its old cursors are refused, and its ids skip ahead.
pub fn begin_new_history(batch: &mut Batch, meta: &mut Meta) -> Result<()> {
    meta.summary.epoch = new_epoch();
    batch.put(keys::meta(), meta)?;
    skip_numbers(batch)
}

/// For a store that may have lost its latest commits. Cursors up to what it still has stay valid.
pub fn skip_lost_changes(batch: &mut Batch) -> Result<()> {
    let mut meta = batch.tree.get(&keys::meta())?.unwrap_or_default();
    let summary = &mut meta.summary;
    let resumed = (wall_clock().since(SEQ_COUNTS_FROM).as_micros() as u64).max(summary.seq + LEAST_SKIP);
    summary.skipped.push(summary.seq + 1..=resumed);
    summary.seq = resumed;
    if summary.skipped.len() > SKIPS_KEPT {
        summary.horizon = summary.horizon.max(*summary.skipped.remove(0).end());
    }
    // A node must not take the requests that it remembers for newer than these.
    meta.publisher_changes = resumed;
    batch.put(keys::meta(), &meta)?;
    skip_numbers(batch)?;
    batch.apply()
}

pub fn skip_numbers(batch: &mut Batch) -> Result<()> {
    let mut numbering = batch.tree.get(&keys::numbering())?.unwrap_or_default();
    numbering.skip_ahead(wall_clock(), random_number() as u32);
    batch.put(keys::numbering(), &numbering)
}

pub fn wall_clock() -> Time {
    Time::default() + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

fn new_epoch() -> u64 {
    random_number().max(1)
}

fn random_number() -> u64 {
    u64::from_le_bytes(ring::rand::generate(&SystemRandom::new()).expect("the system gives random bytes").expose())
}
