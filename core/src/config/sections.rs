//! The sections of `config.toml`, with their defaults.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::num::{NonZeroU8, NonZeroU16, NonZeroU32};
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use url::Url;

use super::database_url::DatabaseUrl;
use super::policy::{HostTable, Policy};
use super::values::{
    BotName, BotVersion, Charset, DomainName, HostPattern, Period, ProxyUrl, Range, Size, Span, Token, WebUrl,
};
use crate::time::{MINUTE, SECOND, days};
use crate::urls;

const DEFAULT_IN_FLIGHT: NonZeroU16 = NonZeroU16::new(256).expect("not zero");

/// Defines a section from a table of `key: type = default`.
macro_rules! section {
    ($name:ident { $($key:ident: $type:ty $(= $default:expr)?),+ $(,)? }) => {
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name { $(pub $key: $type,)+ }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: section!(@default $($default)?),)+ }
            }
        }
    };
    (@default) => { Default::default() };
    (@default $default:expr) => { $default };
}

section!(Config {
    bot: Bot,
    policy: Policy,
    hosts: BTreeMap<HostPattern, HostTable>,
    network: Network,
    storage: Storage,
    export: Export,
    webhook: Webhook,
    stories: Stories,
    websub: Websub,
    api: Api,
    public: Public,
});

section!(Bot {
    name: BotName = "Kibar".parse().expect("a valid name"),
    version: BotVersion = "1.0".parse().expect("a valid version"),
    url: Option<WebUrl>,
    contact: Option<String>,
    addresses: Vec<Range>,
    signing_keys: Vec<PathBuf>,
    signature_agent: SignatureAgent = SignatureAgent::String,
    no_ai_training: bool,
});

section!(Network {
    allow_private: Vec<Range>,
    resolve: BTreeMap<DomainName, IpAddr>,
    timeout: Period = Period(30 * SECOND),
    max_in_flight: NonZeroU16 = DEFAULT_IN_FLIGHT,
    max_slow: Option<u16>,
    threads: Option<NonZeroU8>,
    max_feed_size: Size = Size(20_000_000),
    max_memory: Size = Size(256_000_000),
    bind: Option<IpAddr>,
    interactive_bind: Option<IpAddr>,
    ca_file: Option<PathBuf>,
    proxy: Option<ProxyUrl>,
});

section!(Storage {
    path: PathBuf = "data".into(),
    keep: Span = Span(days(90)),
    min_free: Size = Size(500_000_000),
    max_growth: Size = Size(25_000_000),
    cache: Size = Size(16_000_000),
    url: Option<DatabaseUrl>,
    lease: Period = Period(30 * SECOND),
});

section!(Export {
    dir: Option<PathBuf>,
    every: Period = Period(5 * MINUTE),
    keep: Period = Period(days(7)),
});

section!(Stories {
    enabled: bool,
    endpoint: Option<WebUrl>,
    model: Option<String>,
    key_env: String = "KIBAR_MODEL_KEY".into(),
    calls_per_hour: NonZeroU32 = NonZeroU32::new(60).expect("not zero"),
    timeout: Period = Period(MINUTE),
});

section!(Webhook {
    url: Option<WebUrl>,
    secret: Option<Token>,
});

section!(Websub { enabled: bool });

section!(Api {
    listen: SocketAddr = (Ipv4Addr::LOCALHOST, 7878).into(),
    token: Option<Token>,
    tokens: BTreeMap<String, NamedToken>,
});

/// A token of the API, whose name the log gives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NamedToken {
    pub token: Token,
    pub role: Role,
}

/// What a token may do. Each role includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Status and metrics.
    Monitor,
    /// Records, the change stream and searches.
    Read,
    /// Adding, editing and removing, with a ref.
    Subscribe,
    Admin,
}

crate::display::display_as_name!(Role);

section!(Public {
    listen: Option<SocketAddr>,
    url: Option<WebUrl>,
});

/// The two spellings of the Signature-Agent header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SignatureAgent {
    String,
    Dictionary,
}

impl Bot {
    /// The **user-agent** rule.
    pub fn user_agent(&self) -> String {
        let url = self.url.as_ref().map(|url| format!(" (+{url})")).unwrap_or_default();
        format!("{}/{}{url}", self.name, self.version)
    }
}

impl Network {
    /// How many slow requests may go on beside `max_in_flight`. An operator who lowers that means it as a total.
    pub fn slow_requests(&self) -> usize {
        usize::from(self.max_slow.unwrap_or(if self.max_in_flight < DEFAULT_IN_FLIGHT { 0 } else { 2048 }))
    }
}

impl Webhook {
    /// The bytes of a secret like `whsec_MfKQ9r8G`.
    pub fn key(&self) -> Option<Vec<u8>> {
        let secret = self.secret.as_deref()?;
        let encoded = secret.strip_prefix("whsec_").unwrap_or(secret);
        BASE64_STANDARD.decode(encoded).ok().filter(|key| !key.is_empty())
    }
}

impl Config {
    /// Whether the store is in PostgreSQL, where other nodes may share it.
    pub fn is_clustered(&self) -> bool {
        self.storage.url.is_some()
    }

    /// The tables that match a host, the most general first.
    fn tables(&self, host: &str) -> Vec<(&str, &HostTable)> {
        let tables = self.hosts.iter().map(|(pattern, table)| (pattern.as_str(), table));
        let mut tables: Vec<_> = tables.filter(|(pattern, _)| urls::fits(host, pattern)).collect();
        tables.sort_by_key(|(pattern, _)| (!pattern.starts_with('*'), pattern.len()));
        tables
    }

    /// The name of the actor that owns a host: the host's own, or the pattern of a `shared` table.
    pub fn owner(&self, host: &str) -> String {
        self.tables(host).into_iter().find(|(_, table)| table.shared).map_or(host, |(pattern, _)| pattern).to_owned()
    }

    pub fn owner_of(&self, url: &Url) -> String {
        self.owner(urls::host_name(url))
    }

    pub fn policy_for(&self, url: &Url) -> Policy {
        self.policy_of_host(urls::host_name(url))
    }

    pub fn policy_of_host(&self, host: &str) -> Policy {
        self.tables(host).into_iter().fold(self.policy, |policy, (_, table)| policy.with(table))
    }

    /// How many requests a host may have in flight.
    pub fn parallel_for(&self, host: &str) -> usize {
        self.tables(host).into_iter().rev().find_map(|(_, table)| table.parallel).map_or(1, |count| count.get().into())
    }

    pub fn most_parallel(&self) -> u8 {
        self.hosts.values().filter_map(|table| table.parallel).max().map_or(1, NonZeroU8::get)
    }

    /// The most that is asked of any site, setting by setting.
    pub fn most_demanding_policy(&self) -> Policy {
        self.hosts.values().fold(self.policy, Policy::or_more_demanding)
    }

    /// Every value that `pages` has for some host, in no order and perhaps more than once.
    pub(crate) fn page_policies(&self) -> impl Iterator<Item = super::policy::Pages> {
        self.hosts.values().filter_map(|table| table.pages).chain([self.policy.pages])
    }

    pub fn charset_for(&self, url: &Url) -> Option<Charset> {
        self.tables(urls::host_name(url)).into_iter().rev().find_map(|(_, table)| table.charset)
    }

    /// The same settings without the API tokens, the webhook's secret and the passwords in URLs.
    pub fn without_secrets(&self) -> Self {
        fn hide<T: std::str::FromStr>(url: &Url) -> Option<T> {
            let mut url = url.clone();
            if url.password().is_some() || !url.username().is_empty() {
                let _ = (url.set_username("hidden"), url.set_password(None));
            }
            url.set_query(url.query().map(|_| "hidden"));
            url.as_str().parse().ok()
        }
        let mut shown = self.clone();
        let named_tokens = shown.api.tokens.values_mut().map(|named| &mut named.token);
        for secret in named_tokens.chain(&mut shown.api.token).chain(&mut shown.webhook.secret) {
            *secret = "(hidden)".parse().expect("a valid token");
        }
        shown.webhook.url = shown.webhook.url.and_then(|url| hide(&url));
        shown.storage.url = shown.storage.url.map(|url| url.without_secrets());
        shown.network.proxy = shown.network.proxy.and_then(|url| hide(&url));
        shown.stories.endpoint = shown.stories.endpoint.and_then(|url| hide(&url));
        shown
    }
}
