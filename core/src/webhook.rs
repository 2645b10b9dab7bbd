//! Pushing the change stream as Standard Webhooks says: what is signed, and how far delivery has come.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::http::Header;
use crate::model::ids::Cursor;
use crate::text::digest;
use crate::time::{DAY, DoublingWait, SECOND, Time};

const RETRY: DoublingWait = DoublingWait { first: SECOND, cap: Duration::from_mins(5) };
const LONGEST_RETRY_AFTER: Duration = DAY;
const RECORDS_PER_MESSAGE: usize = 100;
/// After a 413, messages grow again when so many in a row have been taken.
const TAKEN_BEFORE_GROWING: u32 = 16;
/// A message takes no further record once it is this large.
pub const MESSAGE_BYTES: usize = 500_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Delivered {
    /// That of the last message which the endpoint took.
    pub cursor: Option<Cursor>,
    /// Since when the endpoint has been failing, and how it last did.
    pub failing: Option<(Time, String)>,
    /// The digest of the endpoint's URL, and the end of its Retry-After.
    #[serde(default)]
    retry_at: Option<(u64, Time)>,
}

/// Why the endpoint did not take a message.
pub struct Undelivered {
    pub error: String,
    pub status: Option<u16>,
    pub retry_after: Option<Duration>,
}

impl Delivered {
    pub fn up_to(cursor: Cursor) -> Self {
        Self { cursor: Some(cursor), ..Self::default() }
    }

    pub fn note_failure(&mut self, endpoint: &Url, failure: Undelivered, now: Time, wall: Time) {
        let since = self.failing.take().map_or(wall, |(since, _)| since);
        self.failing = Some((since, failure.error));
        self.retry_at =
            failure.retry_after.map(|wait| (digest(endpoint.as_str()), now + wait.min(LONGEST_RETRY_AFTER)));
    }

    /// What is left of the endpoint's Retry-After. It outlasts a restart, but not a change of `webhook.url`.
    pub fn asked_wait(&self, endpoint: &Url, now: Time) -> Duration {
        match self.retry_at {
            Some((url, at)) if url == digest(endpoint.as_str()) => at.since(now),
            _ => Duration::ZERO,
        }
    }
}

/// How large the next message may be, and how long it waits, by how the last ones were answered.
pub struct Attempts {
    pub most_records: usize,
    pub failures: u32,
    taken: u32,
}

impl Default for Attempts {
    fn default() -> Self {
        Self { most_records: RECORDS_PER_MESSAGE, failures: 0, taken: 0 }
    }
}

impl Attempts {
    pub fn succeeded(&mut self) {
        self.failures = 0;
        self.taken += 1;
        if self.taken == TAKEN_BEFORE_GROWING {
            self.taken = 0;
            self.most_records = (2 * self.most_records).min(RECORDS_PER_MESSAGE);
        }
    }

    /// After a message of so many `records`. Returns whether a smaller one is to be sent at once.
    pub fn failed(&mut self, failure: &Undelivered, records: usize) -> bool {
        self.taken = 0;
        if failure.status == Some(413) && records > 1 {
            self.most_records = records / 2;
            if failure.retry_after.is_none() {
                return true;
            }
        }
        self.failures += 1;
        false
    }

    pub fn backoff(&self) -> Duration {
        if self.failures == 0 { Duration::ZERO } else { RETRY.step(self.failures) }
    }
}

/// The body of a message, from its records in JSON. `reset` says that the stream starts from its beginning.
pub fn body(records: &[String], cursor: Cursor, reset: bool) -> String {
    format!(r#"{{"records":[{}],"cursor":"{cursor}","reset":{reset}}}"#, records.join(","))
}

/// The headers of one attempt. The id comes from the body, so a message that is sent again keeps it.
pub fn headers(key: &[u8], body: &str, wall: Time) -> Vec<Header> {
    let id = format!("msg_{:032x}", xxhash_rust::xxh3::xxh3_128(body.as_bytes()));
    let timestamp = wall.secs().to_string();
    let mut signer = hmac::Context::with_key(&hmac::Key::new(hmac::HMAC_SHA256, key));
    for part in [&id, ".", &timestamp, ".", body] {
        signer.update(part.as_bytes());
    }
    let signature = format!("v1,{}", BASE64_STANDARD.encode(signer.sign()));
    let headers = [("webhook-id", id), ("webhook-timestamp", timestamp), ("webhook-signature", signature)];
    headers.into_iter().map(|(name, value)| (name.to_owned(), value.into_bytes())).collect()
}
