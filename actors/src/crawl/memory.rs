//! `network.max_memory`: one budget for all bodies, from their first byte until they are stored.
//!
//! A body grows in the shared part while that has room for one of its size. Otherwise it waits once, in line, for all
//! that it can still need, from a part of its own. So no two bodies wait for each other, and large ones never
//! keep small ones waiting. While any body waits, one that only drips is given up.
//! What the parsers have made waits for storage within a third part.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

/// Memory is counted in blocks of this many bytes.
const BLOCK: usize = 16 * 1024;
/// A body up to this size may use all of the shared part.
pub const SMALL_BODY: usize = 128 * 1024;
/// One up to this size may use all of it if it has declared its length. Any other may use half.
const MEDIUM_BODY: usize = 1024 * 1024;

const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Memory {
    shared: Part,
    large: Part,
    parsed: Part,
    /// Each body that waits is one of its receivers.
    waiting: watch::Sender<()>,
}

#[derive(Clone)]
struct Part {
    free: Arc<Semaphore>,
    blocks: usize,
}

/// Memory that is given back when this is dropped.
#[derive(Default)]
pub struct Reservation {
    grown: Option<OwnedSemaphorePermit>,
    waited_for: Option<OwnedSemaphorePermit>,
}

impl Part {
    fn new(bytes: u64) -> Self {
        let blocks = (bytes / BLOCK as u64).clamp(1, u32::MAX.into()) as usize;
        Self { free: Arc::new(Semaphore::new(blocks)), blocks }
    }

    /// What is larger than the whole part gets the whole part.
    fn blocks_for(&self, bytes: usize) -> u32 {
        bytes.div_ceil(BLOCK).min(self.blocks) as u32
    }

    async fn take(&self, bytes: usize) -> OwnedSemaphorePermit {
        self.free.clone().acquire_many_owned(self.blocks_for(bytes)).await.expect("the semaphore is never closed")
    }
}

impl Memory {
    pub fn new(bytes: u64) -> Self {
        Self {
            shared: Part::new(bytes / 8 * 3),
            large: Part::new(bytes / 8 * 3),
            parsed: Part::new(bytes / 4),
            waiting: watch::Sender::default(),
        }
    }

    /// Makes room for a body to be `size` bytes long, if that needs no waiting.
    pub fn try_grow(&self, reservation: &mut Reservation, size: usize, declared: Option<usize>) -> bool {
        let more = size.div_ceil(BLOCK).saturating_sub(reservation.grown_blocks());
        if more == 0 || reservation.waited_for.is_some() {
            return true;
        }
        let kept_free = match declared.unwrap_or(size).max(size) {
            _ if size <= SMALL_BODY => 0,
            ..=MEDIUM_BODY if declared.is_some() => 0,
            _ => self.shared.blocks / 2,
        };
        if self.shared.free.available_permits() < kept_free + more {
            return false;
        }
        let Ok(blocks) = self.shared.free.clone().try_acquire_many_owned(more as u32) else { return false };
        match &mut reservation.grown {
            Some(grown) => grown.merge(blocks),
            None => reservation.grown = Some(blocks),
        }
        true
    }

    /// Waits until a body can grow to `size` after all, or until there is room for the `whole` that it can come to.
    /// After the latter it never waits again.
    pub async fn wait_for(&self, reservation: &mut Reservation, size: usize, declared: Option<usize>, whole: usize) {
        let _counted = self.waiting.subscribe();
        let mut room_for_whole = std::pin::pin!(self.large.take(whole));
        while !self.try_grow(reservation, size, declared) {
            if let Ok(blocks) = tokio::time::timeout(LOOK_AGAIN_AFTER, &mut room_for_whole).await {
                *reservation = Reservation { grown: None, waited_for: Some(blocks) };
            }
        }
    }

    pub fn is_short(&self) -> bool {
        !self.waiting.is_closed()
    }

    pub fn try_hold_parsed(&self, size: usize) -> Option<Reservation> {
        let blocks = self.parsed.free.clone().try_acquire_many_owned(self.parsed.blocks_for(size)).ok()?;
        Some(Reservation { grown: Some(blocks), waited_for: None })
    }

    pub async fn hold_parsed(&self, size: usize) -> Reservation {
        Reservation { grown: Some(self.parsed.take(size).await), waited_for: None }
    }
}

impl Reservation {
    fn grown_blocks(&self) -> usize {
        self.grown.as_ref().map_or(0, OwnedSemaphorePermit::num_permits)
    }

    /// Gives back what a body that has ended at `size` bytes does not need.
    pub fn shrink_to(&mut self, size: usize) {
        if let Some(blocks) = &mut self.waited_for {
            drop(blocks.split(blocks.num_permits().saturating_sub(size.div_ceil(BLOCK))));
        }
    }
}
