//! The parts of the work that only one node at a time may do.

use std::time::Duration;

use crate::sites::site_of;
use crate::text::digest;
use crate::time::SECOND;
use crate::urls;

/// Hosts fall into so many shards. The store depends on this number, and on [`Lease::of_host`].
pub const SHARDS: u16 = 256;

/// A node sends only while it has seen the publishers' requests this recently, so that a new one holds within a second.
pub const REQUESTS_SEEN_WITHIN: Duration = Duration::from_millis(900);

/// A lease is renewed every second or sooner, so after this long without a renewal something is wrong.
pub const SILENT_AFTER: Duration = Duration::from_secs(3);

/// A shard of the hosts, or one of the duties.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lease(pub u16);

impl Lease {
    /// Stored timers and the expiry of entries.
    pub const EXPIRY: Self = Self(SHARDS);
    pub const STORIES: Self = Self(SHARDS + 1);
    pub const WEBHOOK: Self = Self(SHARDS + 2);
    pub const EXPORTS: Self = Self(SHARDS + 3);

    /// The shard of a host, or of a pattern like `*.site`. All hosts of a site have the same one, so `shared` moves
    /// no host to another node.
    pub fn of_host(host: &str) -> Self {
        let site = site_of(urls::without_wildcard(host));
        Self((digest(site) % u64::from(SHARDS)) as u16)
    }

    pub fn is_shard(self) -> bool {
        self.0 < SHARDS
    }

    pub fn duty_name(self) -> Option<&'static str> {
        match self {
            Self::EXPIRY => Some("expiry"),
            Self::STORIES => Some("stories"),
            Self::WEBHOOK => Some("webhook"),
            Self::EXPORTS => Some("exports"),
            _ => None,
        }
    }
}

/// For how long after asking for a renewal a node may send. The rest of the lease is a margin for uneven clocks.
pub fn valid_for(lease: Duration) -> Duration {
    lease * 3 / 4
}

pub fn renew_every(lease: Duration) -> Duration {
    (lease / 8).min(SECOND)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hosts_of_a_site_share_a_shard_and_other_sites_spread_over_all() {
        for (host, site) in [
            ("a.b.blogs.test", "blogs.test"),
            ("spor.news.com.tr", "news.com.tr"),
            ("a.co.com", "co.com"),
            ("localhost", "localhost"),
        ] {
            assert_eq!(site_of(host), site);
            assert_eq!(Lease::of_host(host), Lease::of_host(&format!("*.{site}")));
        }
        let shards = std::collections::BTreeSet::from_iter((0..5000).map(|n| Lease::of_host(&format!("s{n}.co.uk"))));
        assert_eq!(shards.len(), usize::from(SHARDS));
    }
}
