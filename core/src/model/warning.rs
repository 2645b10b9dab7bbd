//! What may be wrong with a source that answers well.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Warning {
    Stale,
    Empty,
    Charset,
    Incomplete,
    PossibleGap,
    Dates,
    Children,
    Pages,
    HostPaused,
    Flood,
}

crate::display::display_as_name!(Warning);

impl Warning {
    pub const ALL: [Self; 10] = [
        Self::Stale,
        Self::Empty,
        Self::Charset,
        Self::Incomplete,
        Self::PossibleGap,
        Self::Dates,
        Self::Children,
        Self::Pages,
        Self::HostPaused,
        Self::Flood,
    ];

    /// What it means, and what to do about it.
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Stale => {
                "it has had nothing new for far longer than is usual; see whether the site now has another feed"
            }
            Self::Empty => "it lists nothing; see whether the site now has another feed",
            Self::Charset => {
                "its text may be garbled, since it is not in the encoding that it names or it names two; \
                 set `charset` in its [hosts] table, then run `kibar refresh --full`"
            }
            Self::Incomplete => {
                "it breaks off, or items or fields were left out at a limit; `kibar check` shows what, \
                 and items past the first 1,000 come with the next polls"
            }
            Self::PossibleGap => {
                "its last poll shared no entry with the one before, so posts may have been missed; \
                 lower `max_interval` in its [hosts] table"
            }
            Self::Dates => {
                "its dates cannot be read, or lie in the future; if they name no zone, \
                 set `zone` in its [hosts] table, then run `kibar refresh --full`"
            }
            Self::Children => {
                "some sitemaps of this index are failing or blocked; the log names them, and `kibar why URL` explains each"
            }
            Self::HostPaused => {
                "its host or platform is paused, which makes its poll over an hour late; `kibar hosts HOST` says why"
            }
            Self::Flood => {
                "it adds more to the store than `storage.max_growth` a day, so it is polled less often; \
                 see whether its links or guids change with every poll"
            }
            Self::Pages => {
                "its entries' pages are forbidden by robots.txt, cannot be read, or give nothing; `kibar why URL` explains \
                 a page. If `head_only` is on and the site puts its tags after the head, set `head_only = false` in \
                 its [hosts] table"
            }
        }
    }

    /// Its code with its explanation.
    pub fn described(self) -> String {
        format!("{self}: {}", self.explanation())
    }
}
