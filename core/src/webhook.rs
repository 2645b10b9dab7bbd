//! Pushing the change stream as Standard Webhooks says: what is signed, and how far delivery has come.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;
use serde::{Deserialize, Serialize};

use crate::http::Header;
use crate::model::ids::Cursor;
use crate::time::{DoublingWait, SECOND, Time};

pub const RETRY: DoublingWait = DoublingWait { first: SECOND, cap: Duration::from_mins(5) };

pub const RECORDS_PER_MESSAGE: usize = 100;
/// A message takes no further record once it is this large.
pub const MESSAGE_BYTES: usize = 500_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Delivered {
    /// That of the last message which the endpoint took.
    pub cursor: Option<Cursor>,
    /// Since when the endpoint has been failing, and how it last did.
    pub failing: Option<(Time, String)>,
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
