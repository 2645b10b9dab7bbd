//! Beginning a history of changes, whose cursors and ids cannot be taken for those of another.

use std::time::{SystemTime, UNIX_EPOCH};

use kibar_core::politeness::publisher::Publishers;
use kibar_core::time::Time;
use ring::rand::SystemRandom;

use super::keys;
use super::rows::Meta;
use super::view::{Batch, View};
use crate::error::Result;

/// Whether the store has ever had a record or a publisher's request.
pub fn has_data(view: &impl View) -> Result<bool> {
    let meta = view.get(&keys::meta())?.unwrap_or_default();
    let publishers = view.get(&keys::publishers())?.unwrap_or_default();
    Ok(meta.summary.seq > 0 || publishers != Publishers::default())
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
