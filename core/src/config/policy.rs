//! The `[policy]` settings, the two profiles that give their defaults, and the `[hosts]` overrides.

use std::num::NonZeroU8;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::values::{Cap, Charset, Period, Span, Zone};
use crate::time::{HOUR, MINUTE, SECOND};

/// Defines [`Policy`] from a table of `setting: type = reader's default, aggregator's default`.
macro_rules! settings {
    ($($name:ident: $type:ty = $reader:expr, $aggregator:expr;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(from = "Written")]
        pub struct Policy {
            /// Only for showing: code reads the settings and never asks which profile is on.
            profile: Profile,
            $(pub $name: $type,)+
        }

        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        struct Written {
            profile: Profile,
            $($name: Option<$type>,)+
        }

        impl From<Written> for Policy {
            fn from(written: Written) -> Self {
                let profile = written.profile;
                $(let $name = written.$name.unwrap_or(match profile {
                    Profile::Reader => $reader,
                    Profile::Aggregator => $aggregator,
                });)+
                Self { profile, $($name),+ }.ordered()
            }
        }
    };
}

settings! {
    interval: Period = Period(15 * MINUTE), Period(15 * MINUTE);
    max_interval: Period = Period(12 * HOUR), Period(15 * MINUTE);
    feed_gap: Span = Span(SECOND), Span(3 * SECOND);
    page_gap: Span = Span(SECOND), Span(SECOND);
    platform_gap: Span = Span(Duration::from_millis(100)), Span(Duration::from_millis(100));
    pages: Pages = Pages::MissingImage, Pages::New;
    head_only: bool = false, true;
    pages_per_round: u16 = 100, 20;
    icons: bool = true, false;
    store_content: bool = true, false;
    full_text: bool = false, false;
    robots_for_feeds: RobotsForFeeds = RobotsForFeeds::Named, RobotsForFeeds::All;
    robots_unreachable: RobotsUnreachable = RobotsUnreachable::Allow, RobotsUnreachable::Deny;
    feed_delay_cap: Cap = Cap(Some(MINUTE)), Cap(None);
    quick_add: bool = true, false;
    slow_on_403: bool = false, true;
    private_sources: bool = true, false;
    ipv4_only: bool = false, true;
    sitemap_window: Span = Span(48 * HOUR), Span(48 * HOUR);
    guess_feeds: bool = false, false;
    zone: Zone = Zone::UTC, Zone::UTC;
}

impl Default for Policy {
    fn default() -> Self {
        Written::default().into()
    }
}

impl Policy {
    fn ordered(mut self) -> Self {
        self.max_interval = self.max_interval.max(self.interval);
        self
    }

    /// The part of a Crawl-delay that every request waits, sources included.
    pub(crate) fn capped(&self, delay: Option<Duration>) -> Duration {
        delay.unwrap_or_default().min(self.feed_delay_cap.0.unwrap_or(Duration::MAX))
    }

    /// Takes each of a table's settings that asks more of a site.
    pub(super) fn or_more_demanding(self, table: &HostTable) -> Self {
        let other = self.with(table);
        Self {
            interval: self.interval.min(other.interval),
            feed_gap: Span(self.feed_gap.0.min(other.feed_gap.0)),
            page_gap: Span(self.page_gap.0.min(other.page_gap.0)),
            platform_gap: Span(self.platform_gap.0.min(other.platform_gap.0)),
            pages: self.pages.max(other.pages),
            head_only: self.head_only && other.head_only,
            pages_per_round: self.pages_per_round.max(other.pages_per_round),
            icons: self.icons || other.icons,
            ..self
        }
    }

    pub(crate) fn with(self, table: &HostTable) -> Self {
        Self {
            interval: table.interval.unwrap_or(self.interval),
            max_interval: table.max_interval.unwrap_or(self.max_interval),
            feed_gap: table.feed_gap.unwrap_or(self.feed_gap),
            page_gap: table.page_gap.unwrap_or(self.page_gap),
            platform_gap: table.platform_gap.unwrap_or(self.platform_gap),
            pages: table.pages.unwrap_or(self.pages),
            head_only: table.head_only.unwrap_or(self.head_only),
            pages_per_round: table.pages_per_round.unwrap_or(self.pages_per_round),
            icons: table.icons.unwrap_or(self.icons),
            zone: table.zone.unwrap_or(self.zone).forced(table.force_zone.unwrap_or(self.zone.is_forced)),
            ..self
        }
        .ordered()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Profile {
    #[default]
    Reader,
    Aggregator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pages {
    Never,
    MissingImage,
    New,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RobotsForFeeds {
    Named,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RobotsUnreachable {
    Allow,
    Deny,
}

/// One `[hosts."name"]` table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HostTable {
    pub(super) shared: bool,
    interval: Option<Period>,
    max_interval: Option<Period>,
    feed_gap: Option<Span>,
    page_gap: Option<Span>,
    platform_gap: Option<Span>,
    pub(super) parallel: Option<NonZeroU8>,
    pub(super) pages: Option<Pages>,
    head_only: Option<bool>,
    pages_per_round: Option<u16>,
    icons: Option<bool>,
    zone: Option<Zone>,
    force_zone: Option<bool>,
    pub(super) charset: Option<Charset>,
}
