//! The rows that format 2 stored otherwise than today's. The types within them that have not changed are today's.

use std::time::Duration;

use kibar_core::http::{Credentials, Validators};
use kibar_core::model::fault::ErrorCode;
use kibar_core::model::ids::{IconId, SourceId};
use kibar_core::model::job::Hop;
use kibar_core::model::records::{SourceKind, SourceState};
use kibar_core::model::rule::{Denial, Wait};
use kibar_core::model::tombstone::Tombstones;
use kibar_core::politeness::cadence::{Hints, Rhythm};
use kibar_core::politeness::host::HostState;
use kibar_core::sources::new_address::NewAddress;
use kibar_core::sources::source::Site;
use kibar_core::sources::warnings::Warnings;
use kibar_core::sources::websub::HubTrust;
use kibar_core::time::Time;
use serde::Deserialize;
use url::Url;

#[derive(Deserialize)]
pub struct HostRow {
    pub state: HostState,
    /// The latest requests, one encoded after the other.
    #[serde(with = "serde_bytes")]
    pub latest: Vec<u8>,
    _latest_count: usize,
    pub journal_pages: u64,
}

/// A source of format 1 reads as one of these without the fields that have defaults.
#[derive(Deserialize)]
pub struct Source {
    pub id: SourceId,
    pub url: Url,
    pub former_urls: Vec<Url>,
    pub credentials: Option<Credentials>,
    pub tags: Vec<String>,
    pub kind: Option<SourceKind>,
    pub title: Option<String>,
    pub site: Option<Site>,
    pub declared_icon: Option<String>,
    pub icon: Option<IconId>,
    pub icon_known_until: Time,

    pub validators: Validators,
    pub rhythm: Rhythm,
    pub hints: Hints,
    pub hub: Option<(String, String)>,
    pub hub_token: Option<u128>,
    pub pushed_until: Time,

    pub next: Wait,
    pub round_due: Time,
    pub retry_after: Time,
    pub hop: Option<Hop>,
    pub moving: Option<(Url, u8)>,
    pub last_poll: Option<Time>,
    pub last_good_poll: Option<Time>,
    pub last_status: Option<u16>,
    pub last_error: Option<String>,
    pub failures: u32,

    pub gone: bool,
    pub moved_onto: Option<SourceId>,
    pub denied: Option<Denial>,
    pub publisher_stop: Option<(SourceState, String)>,

    pub last_entry_number: u64,
    #[serde(default)]
    pub is_removed: bool,
    #[serde(default)]
    pub untaken_since: Option<Time>,
    #[serde(default)]
    pub is_read_anew: bool,
    #[serde(default)]
    pub hub_trust: HubTrust,
    #[serde(default)]
    pub tombstones: Tombstones,
    #[serde(default)]
    pub new_address: Option<NewAddress>,
    #[serde(default)]
    pub redirected_to: Option<String>,
    #[serde(default)]
    pub preferred_by: Option<String>,
    #[serde(default)]
    pub label: Option<String>,
    #[serde(default)]
    pub description: Option<String>,
    #[serde(default)]
    pub language: Option<String>,
    #[serde(default)]
    pub image: Option<String>,
    #[serde(default)]
    pub warnings: Warnings,
    #[serde(default)]
    pub newest_listed: Option<Time>,
    #[serde(default)]
    pub is_archive_unread: bool,
    #[serde(default)]
    pub subscribers: Subscribers,
    #[serde(default)]
    pub replaced_by: Option<SourceId>,
    #[serde(default)]
    pub last_error_code: Option<ErrorCode>,
    #[serde(default)]
    pub revision: u32,
    #[serde(default)]
    pub is_hurried: bool,
    #[serde(default)]
    pub is_paused: bool,
    #[serde(default)]
    pub interval: Option<Duration>,
    #[serde(default)]
    pub is_timed_by_ref: bool,
    #[serde(default)]
    pub hinted_until: Time,
}

#[derive(Default, Deserialize)]
pub struct Subscribers {
    pub has_operator: bool,
    pub subscriptions: usize,
    pub last_number: u64,
    /// The commonest tags of the subscriptions, which were exported as the source's own.
    pub tags: Vec<String>,
}
