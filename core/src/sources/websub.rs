//! A WebSub subscriber's side of the protocol (W3C).

use std::time::Duration;

use ring::hmac;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::model::ids::SourceId;
use crate::politeness::source_backoff::SOURCE_BACKOFF;
use crate::time::{Jitter, Time, days};

const LEASE_ASKED: Duration = days(10);
const LONGEST_LEASE: Duration = days(30);
const SOONEST_RENEWAL: Duration = Duration::from_secs(5);
const ATTEMPTS_TO_LEAVE: u32 = 3;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct HubSubscription {
    pub source: SourceId,
    pub hub: Url,
    pub topic: Url,
    secret: u128,
    pub is_leaving: bool,
    /// The requests that the hub has not verified.
    unverified: u32,
    /// When the hub is asked next.
    pub next_at: Time,
}

/// A source's side of its subscription.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Push {
    /// The hub that the source names, and its topic there.
    pub hub: Option<(String, String)>,
    /// The token of its subscription at that hub.
    pub token: Option<u128>,
    /// Until when the hub has promised to push its changes.
    pub until: Time,
    pub trust: HubTrust,
}

/// Whether a source's hub has shown that it passes the source's news on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum HubTrust {
    #[default]
    Unproven,
    Delivering,
    /// It has told of a change without the entries, so the next poll is expected to find some.
    Pinged,
}

impl HubTrust {
    pub fn after_poll(self, has_found_entries: bool) -> Self {
        match self {
            Self::Pinged => Self::Delivering,
            _ if has_found_entries => Self::Unproven,
            unchanged => unchanged,
        }
    }
}

/// What a hub asks of the callback.
#[derive(Debug, Deserialize)]
pub struct Intent {
    #[serde(rename = "hub.mode")]
    pub mode: String,
    #[serde(rename = "hub.topic")]
    pub topic: String,
    #[serde(rename = "hub.challenge", default)]
    pub challenge: String,
    /// As text, since the standard has it ignored when unsubscribing, whatever it holds.
    #[serde(rename = "hub.lease_seconds", default)]
    pub lease_seconds: String,
}

#[derive(Debug, PartialEq)]
pub enum Verified {
    /// Pushes are promised until then. After a denial, that is now.
    Until(Time),
    Left,
}

impl HubSubscription {
    pub fn new(source: SourceId, hub: Url, topic: Url, secret: u128) -> Self {
        Self { source, hub, topic, secret, is_leaving: false, unverified: 0, next_at: Time::default() }
    }

    pub fn leave(&mut self) {
        self.is_leaving = true;
        self.unverified = 0;
    }

    /// Notes that the hub is being asked, and when to ask again if it stays silent. `false` gives up on leaving.
    pub fn ask(&mut self, now: Time, jitter: Jitter) -> bool {
        self.unverified += 1;
        self.next_at = now + jitter.stretch(SOURCE_BACKOFF.step(self.unverified));
        !self.is_leaving || self.unverified <= ATTEMPTS_TO_LEAVE
    }

    fn mode(&self) -> &'static str {
        if self.is_leaving { "unsubscribe" } else { "subscribe" }
    }

    /// The body of the request to the hub.
    pub fn form(&self, public: &Url, token: u128) -> String {
        let mut form = url::form_urlencoded::Serializer::new(String::new());
        form.append_pair("hub.mode", self.mode()).append_pair("hub.topic", self.topic.as_str());
        form.append_pair("hub.callback", &format!("{}/websub/{token:032x}", public.as_str().trim_end_matches('/')));
        // WebSub has dropped this parameter, but hubs that follow the older protocol refuse a request without it.
        form.append_pair("hub.verify", "async");
        if !self.is_leaving {
            form.append_pair("hub.secret", &format!("{:032x}", self.secret));
            form.append_pair("hub.lease_seconds", &LEASE_ASKED.as_secs().to_string());
        }
        form.finish()
    }

    /// Agrees only to what we want.
    pub fn verify(&mut self, intent: &Intent, now: Time) -> Option<Verified> {
        Url::parse(&intent.topic).ok().filter(|topic| *topic == self.topic)?;
        if intent.mode == "denied" {
            self.next_at = now + SOURCE_BACKOFF.cap;
            return Some(if self.is_leaving { Verified::Left } else { Verified::Until(now) });
        }
        if intent.mode != self.mode() || intent.challenge.is_empty() {
            return None;
        }
        if self.is_leaving {
            return Some(Verified::Left);
        }
        let lease = intent.lease_seconds.trim().parse().map_or(LEASE_ASKED, Duration::from_secs).min(LONGEST_LEASE);
        self.unverified = 0;
        self.next_at = now + (lease * 4 / 5).max(SOONEST_RENEWAL);
        Some(Verified::Until(now + lease))
    }

    /// Whether `signature`, the X-Hub-Signature header, proves that the hub sent `body`.
    pub fn is_signed(&self, signature: &str, body: &[u8]) -> bool {
        let Some((method, hex)) = signature.trim().split_once('=') else { return false };
        let algorithm = match method {
            "sha1" => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
            "sha256" => hmac::HMAC_SHA256,
            "sha384" => hmac::HMAC_SHA384,
            "sha512" => hmac::HMAC_SHA512,
            _ => return false,
        };
        let tag: Option<Vec<u8>> =
            (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok()).collect();
        let key = hmac::Key::new(algorithm, format!("{:032x}", self.secret).as_bytes());
        tag.is_some_and(|tag| hmac::verify(&key, body, &tag).is_ok())
    }
}
