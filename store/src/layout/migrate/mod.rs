//! Carrying the pairs of an older format forward.

pub mod articles;
mod derived;
pub mod format1;
mod format2;
mod from_format1;
pub mod from_format2;
mod subscriptions;

pub use from_format1::{STEPS, step_of};

use super::tree::Pair;
use super::view::Batch;
use crate::error::Result;

/// Writes all pairs of a database of this format, given in the order of their keys, into an empty one.
pub fn copy(format: u32, pairs: impl Iterator<Item = Result<Pair>>, batch: &mut Batch) -> Result<()> {
    match format {
        1 => from_format1::convert(pairs, batch),
        2 => from_format2::convert(pairs, batch),
        _ => copy_unchanged(pairs, batch),
    }
}

fn copy_unchanged(pairs: impl Iterator<Item = Result<Pair>>, batch: &mut Batch) -> Result<()> {
    for pair in pairs {
        let (key, value) = pair?;
        batch.put_bytes(key, value);
        batch.apply_if_large()?;
    }
    batch.apply()
}
