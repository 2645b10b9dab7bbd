//! The waits of the **source-backoff** rule, which a source's children, new address and hub have too.

use std::time::Duration;

use super::host::backoff::LONGEST_RETRY_AFTER;
use crate::time::{DAY, DoublingWait, Jitter, MINUTE, Time};

pub const SOURCE_BACKOFF: DoublingWait = DoublingWait { first: MINUTE.saturating_mul(15), cap: DAY };

/// When to ask again for a URL that has failed so many times in a row.
pub fn retry_at(failures: u32, retry_after: Option<Duration>, now: Time, jitter: Jitter) -> Time {
    let asked = retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER);
    now + jitter.stretch(SOURCE_BACKOFF.step(failures).max(asked))
}
