//! Finding a source by its URL.

use ring::digest::{Context, SHA256};
use url::Url;

use crate::http::Credentials;
use crate::urls;

/// What a source is found by. A private source is its URL together with its credentials.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourceAddress {
    pub host: String,
    pub digest: [u8; 16],
}

impl SourceAddress {
    pub fn new(url: &Url, credentials: Option<&Credentials>) -> Self {
        let mut hash = Context::new(&SHA256);
        hash.update(url.as_str().as_bytes());
        if let Some(credentials) = credentials {
            hash.update(b"\0");
            for (name, value) in credentials.headers() {
                hash.update(&[name.as_bytes(), b":", &value, b"\0"].concat());
            }
        }
        let digest = *hash.finish().as_ref().first_chunk().expect("SHA-256 has 32 bytes");
        Self { host: urls::host_name(url).to_owned(), digest }
    }
}
