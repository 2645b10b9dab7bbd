//! Finding a source by its URL.

use ring::digest::{Context, SHA256};
use url::Url;

use crate::http::Credentials;
use crate::model::ids::SourceId;
use crate::urls;

/// What a source is found by. A private source is its URL together with its credentials.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourceAddress {
    pub host: String,
    pub digest: [u8; 16],
}

impl SourceAddress {
    /// The address that anyone finds who gives this URL and these credentials.
    pub fn new(url: &Url, credentials: Option<&Credentials>) -> Self {
        let Some(credentials) = credentials else { return Self::of(url, b"") };
        let mut qualifier = vec![0];
        for (name, value) in credentials.headers() {
            qualifier.extend([name.as_bytes(), b":", &value, b"\0"].concat());
        }
        Self::of(url, &qualifier)
    }

    /// The address at which one ref, or with `None` the operator, finds its own private source by the URL alone.
    pub fn of_subscriber(url: &Url, reference: Option<&str>) -> Self {
        Self::of(url, &[b"\x01", reference.unwrap_or_default().as_bytes()].concat())
    }

    /// The address of a source that no URL finds. It still lists the source under its host.
    pub fn of_detached(url: &Url, source: SourceId) -> Self {
        Self::of(url, &[b"\x02".as_slice(), &source.number.to_be_bytes()].concat())
    }

    /// A qualifier begins with a control character, which no URL holds.
    fn of(url: &Url, qualifier: &[u8]) -> Self {
        let mut hash = Context::new(&SHA256);
        hash.update(url.as_str().as_bytes());
        hash.update(qualifier);
        let digest = *hash.finish().as_ref().first_chunk().expect("SHA-256 has 32 bytes");
        Self { host: urls::host_name(url).to_owned(), digest }
    }
}
