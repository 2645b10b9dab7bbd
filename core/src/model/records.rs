//! The records that exports carry. Their fields are public names.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::fault::ErrorCode;
use crate::model::ids::{ArticleKey, Cursor, EntryId, IconId, SourceId, StoryId, SubscriptionId};
use crate::model::warning::Warning;
use crate::time::Time;

crate::display::display_as_name!(SourceKind, SourceState, BriefMethod);

/// One line of an export.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Line {
    /// The number of the record's latest change. The closing cursor has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seq: Option<u64>,
    #[serde(flatten)]
    pub record: Record,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Record {
    Source(SourceRecord),
    Subscription(Subscription),
    Entry(Entry),
    Icon(Icon),
    Story(Story),
    Delete(Delete),
    Cursor { cursor: Cursor },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SourceRecord {
    pub id: SourceId,
    pub url: String,
    pub kind: SourceKind,
    pub title: Option<String>,
    pub site_url: Option<String>,
    pub icon: Option<IconId>,
    pub tags: Vec<String>,
    pub state: SourceState,
    pub error: Option<String>,
    pub same_as: Option<SourceId>,
    pub private: bool,
    /// The title that the operator gave it.
    #[serde(default)]
    pub label: Option<String>,
    #[serde(default)]
    pub description: Option<String>,
    #[serde(default)]
    pub language: Option<String>,
    /// Its logo or cover.
    #[serde(default)]
    pub image: Option<String>,
    #[serde(default)]
    pub warnings: Vec<Warning>,
    #[serde(default)]
    pub error_code: Option<ErrorCode>,
}

/// One ref's subscription to one source. It is stored as it is exported.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Subscription {
    pub id: SubscriptionId,
    pub source: SourceId,
    #[serde(rename = "ref")]
    pub reference: String,
    pub title: Option<String>,
    pub tags: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SourceKind {
    Feed,
    Sitemap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SourceState {
    New,
    Active,
    Failing,
    Blocked,
    Held,
    Gone,
    Paused,
}

impl SourceState {
    pub const ALL: [Self; 7] =
        [Self::New, Self::Active, Self::Failing, Self::Blocked, Self::Held, Self::Gone, Self::Paused];

    pub fn is_trouble(self) -> bool {
        !matches!(self, Self::New | Self::Active | Self::Paused)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    pub id: EntryId,
    pub source: SourceId,
    pub guid: Option<String>,
    pub url: Option<String>,
    pub title: Option<String>,
    pub summary: Option<String>,
    /// Sanitised HTML with absolute URLs.
    pub content: Option<String>,
    pub author: Option<String>,
    pub image: Option<String>,
    pub categories: Vec<String>,
    pub enclosures: Vec<Enclosure>,
    pub language: Option<String>,
    pub published: Option<Time>,
    pub updated: Option<Time>,
    pub first_seen: Time,
    #[serde(default)]
    pub authors: Vec<Author>,
    #[serde(default)]
    pub comments_url: Option<String>,
    /// The page elsewhere that a link post is about.
    #[serde(default)]
    pub external_url: Option<String>,
    #[serde(default)]
    pub podcast: Option<Podcast>,
    /// When we last saw the publisher change its title or text.
    #[serde(default)]
    pub edited: Option<Time>,
    /// An opaque key that the copies of one article share across sources.
    #[serde(default)]
    pub article: ArticleKey,
}

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Author {
    pub name: String,
    pub url: Option<String>,
}

impl Author {
    /// The names as one line, for the field `author`.
    pub fn line(authors: &[Self]) -> Option<String> {
        let names = Vec::from_iter(authors.iter().map(|author| author.name.as_str()));
        crate::text::line(&names.join(", "), crate::limits::NAME_CHARS)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Podcast {
    pub season: Option<u32>,
    pub episode: Option<u32>,
    pub explicit: Option<bool>,
    pub transcript_url: Option<String>,
    pub chapters_url: Option<String>,
}

impl Entry {
    /// The date by which entries are ordered.
    pub fn date(&self) -> Time {
        self.published.unwrap_or(self.first_seen)
    }
}

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Enclosure {
    pub url: String,
    pub media_type: Option<String>,
    pub bytes: Option<u64>,
    pub seconds: Option<u64>,
}

impl Enclosure {
    pub fn is_image(&self) -> bool {
        match &self.media_type {
            Some(kind) => kind.to_ascii_lowercase().starts_with("image"),
            None => crate::urls::is_named_like_a_picture(&self.url),
        }
    }

    /// Whether it is known to be something else than a picture.
    pub fn is_surely_no_image(&self) -> bool {
        let is_named_so = self.url.starts_with("magnet:") || crate::urls::is_named_like_sound_or_video(&self.url);
        !self.is_image() && (self.media_type.is_some() || is_named_so)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Icon {
    pub id: IconId,
    pub url: String,
    pub media_type: String,
    /// The image in base64.
    pub data: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Story {
    pub id: StoryId,
    pub entries: Vec<EntryId>,
    /// One for each site that covers the story.
    pub sources: Vec<Outlet>,
    pub brief: Option<Brief>,
    pub updated: Time,
    /// That of its most typical entry.
    #[serde(default)]
    pub title: Option<String>,
    #[serde(default)]
    pub image: Option<String>,
    /// How many sites cover it.
    #[serde(default)]
    pub sites: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Outlet {
    pub name: String,
    pub title: String,
    pub url: String,
}

impl Outlet {
    /// An entry's site is the registrable domain of its link, so that a paper's sections count once.
    pub fn new(link: &str, title: &str) -> Option<Self> {
        let url: url::Url = link.parse().ok()?;
        let host = crate::urls::host_name(&url);
        let name = url.domain().and_then(|_| crate::urls::registrable(host)).map_or(host, |(domain, _)| domain);
        Some(Self { name: name.into(), title: title.into(), url: url.to_string() })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Brief {
    pub bullets: [String; 3],
    pub method: BriefMethod,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BriefMethod {
    Model,
    Extract,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Delete {
    pub id: String,
    pub of: RecordType,
    pub reason: DeleteReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RecordType {
    Source,
    Entry,
    Icon,
    Story,
    Subscription,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DeleteReason {
    Expired,
    Removed,
    Withdrawn,
}
