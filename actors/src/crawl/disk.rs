//! Watching the disk for `storage.min_free`.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use kibar_core::config::Size;
use kibar_core::model::rule::Rule;
use kibar_core::time::{SECOND, Time};
use kibar_store::Store;

const CHECK_EVERY: Duration = SECOND;

pub struct Disk {
    store: Arc<dyn Store>,
    min_free: Size,
    checked_at: Cell<Time>,
    was_low: Cell<bool>,
}

impl Disk {
    pub fn new(store: Arc<dyn Store>, min_free: Size) -> Self {
        Self { store, min_free, checked_at: Cell::default(), was_low: Cell::default() }
    }

    pub fn is_low(&self, now: Time) -> bool {
        let was_low = self.was_low.get();
        if now.since(self.checked_at.get()) < CHECK_EVERY {
            return was_low;
        }
        let free = self.store.bytes_free();
        let min_free = self.min_free;
        let is_low = free < min_free.0;
        match (was_low, is_low) {
            (false, true) => {
                log::warn!(rule:% = Rule::MinFree, free, min_free:%; "the disk is nearly full, so nothing is sent")
            }
            (true, false) => log::info!(rule:% = Rule::MinFree, free; "the disk has room again"),
            _ => {}
        }
        self.checked_at.set(now);
        self.was_low.set(is_low);
        is_low
    }
}
