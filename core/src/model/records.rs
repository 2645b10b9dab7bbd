//! The records that exports carry. Their fields are public names.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::languages::any_has;
use crate::model::fault::ErrorCode;
use crate::model::genre::Genre;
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
    Entry(Box<Entry>),
    Icon(Icon),
    Story(Story),
    Delete(Delete),
    Cursor {
        /// Pass it as the next `since`.
        cursor: Cursor,
    },
}

impl Record {
    pub const TYPE_NAMES: [&str; 6] = ["source", "subscription", "entry", "icon", "story", "delete"];

    /// Its `type`, unless it is the cursor.
    pub fn type_name(&self) -> Option<&'static str> {
        Some(match self {
            Self::Source(_) => "source",
            Self::Subscription(_) => "subscription",
            Self::Entry(_) => "entry",
            Self::Icon(_) => "icon",
            Self::Story(_) => "story",
            Self::Delete(_) => "delete",
            Self::Cursor { .. } => return None,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SourceRecord {
    /// It never changes.
    pub id: SourceId,
    /// Where it is polled. Only the origin is shown if it is private.
    pub url: String,
    /// Whether it is a feed or a sitemap.
    pub kind: SourceKind,
    /// The title that it gives itself.
    pub title: Option<String>,
    /// The web page that it belongs to.
    pub site_url: Option<String>,
    /// The id of its icon.
    pub icon: Option<IconId>,
    /// Tags set by the operator. Subscribers' tags are in their subscriptions.
    pub tags: Vec<String>,
    /// Whether it is being polled well.
    pub state: SourceState,
    /// Why it fails or is stopped.
    pub error: Option<String>,
    /// While it is held, the source whose entries its subscribers are to read too.
    pub same_as: Option<SourceId>,
    /// Whether its entries are for its own subscribers alone.
    pub private: bool,
    /// The title that the operator gave it.
    #[serde(default)]
    pub label: Option<String>,
    /// As plain text.
    #[serde(default)]
    pub description: Option<String>,
    /// A BCP 47 tag.
    #[serde(default)]
    pub language: Option<String>,
    /// Its logo or cover.
    #[serde(default)]
    pub image: Option<String>,
    /// What may be wrong although it answers well.
    #[serde(default)]
    pub warnings: Vec<Warning>,
    /// The cause of `error`, for a program.
    #[serde(default)]
    pub error_code: Option<ErrorCode>,
}

/// One ref's subscription to one source. It is stored as it is exported.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Subscription {
    /// It never changes.
    pub id: SubscriptionId,
    /// The id of its source.
    pub source: SourceId,
    /// The subscriber.
    #[serde(rename = "ref")]
    pub reference: String,
    /// This subscriber's own title for the source.
    pub title: Option<String>,
    /// This subscriber's own tags.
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
    /// It never changes.
    pub id: EntryId,
    /// The id of its source.
    pub source: SourceId,
    /// The id that its publisher gave it.
    pub guid: Option<String>,
    /// Its link, as published.
    pub url: Option<String>,
    /// As plain text.
    pub title: Option<String>,
    /// As plain text.
    pub summary: Option<String>,
    /// Sanitised HTML with absolute URLs.
    pub content: Option<String>,
    /// The names of its authors, as one line.
    pub author: Option<String>,
    /// The URL of its best picture.
    pub image: Option<String>,
    /// As its publisher names them.
    pub categories: Vec<String>,
    /// Its files, such as a podcast's sound.
    pub enclosures: Vec<Enclosure>,
    /// A BCP 47 tag.
    pub language: Option<String>,
    /// When its publisher says it appeared.
    pub published: Option<Time>,
    /// When its publisher says it last changed.
    pub updated: Option<Time>,
    /// When it was first stored.
    pub first_seen: Time,
    /// Each author apart.
    #[serde(default)]
    pub authors: Vec<Author>,
    /// The page with its comments.
    #[serde(default)]
    pub comments_url: Option<String>,
    /// The page elsewhere that a link post is about.
    #[serde(default)]
    pub external_url: Option<String>,
    /// Present if it is an episode.
    #[serde(default)]
    pub podcast: Option<Podcast>,
    /// When we last saw the publisher change its title or text.
    #[serde(default)]
    pub edited: Option<Time>,
    /// An opaque key that the copies of one article share across sources.
    #[serde(default)]
    pub article: ArticleKey,
    /// Whether it came with its source's first poll, and so is no news to tell a user of.
    #[serde(default)]
    pub backlog: bool,
    /// The whole article from its page, as sanitised HTML, if that has been asked for.
    #[serde(default)]
    pub full_content: Option<String>,
    /// Present if it is no plain report.
    #[serde(default)]
    pub genre: Option<Genre>,
}

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Author {
    /// As plain text.
    pub name: String,
    /// The author's page.
    pub url: Option<String>,
}

impl Author {
    /// Whether a name is that of a newsroom or an account, and not of a person.
    pub(crate) fn is_desk(name: &str) -> bool {
        let name = crate::text::fold_accents(name);
        let mut words = name.split_whitespace();
        let mut outer_words = words.next().into_iter().chain(words.next_back());
        any_has(|language| language.desks, &name)
            || outer_words.any(|word| any_has(|language| language.desk_words, word))
    }
    /// The names as one line, for the field `author`.
    pub fn line(authors: &[Self]) -> Option<String> {
        let names = Vec::from_iter(authors.iter().map(|author| author.name.as_str()));
        crate::text::line(&names.join(", "), crate::limits::NAME_CHARS)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Podcast {
    /// The number of its season.
    pub season: Option<u32>,
    /// Its number within the season: an integer, unless its publisher gives one like 100.5.
    pub episode: Option<serde_json::Number>,
    /// Whether its publisher marks it as explicit.
    pub explicit: Option<bool>,
    /// Where its transcript is.
    pub transcript_url: Option<String>,
    /// Where its list of chapters is.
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
    /// Where the file is.
    pub url: String,
    /// As its publisher states it.
    pub media_type: Option<String>,
    /// Its size, as its publisher states it.
    pub bytes: Option<u64>,
    /// How long it plays.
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
    /// Equal for equal images.
    pub id: IconId,
    /// Where it was first found.
    pub url: String,
    /// As its bytes show it.
    pub media_type: String,
    /// The image in base64.
    pub data: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Story {
    /// It never changes.
    pub id: StoryId,
    /// The ids of its entries.
    pub entries: Vec<EntryId>,
    /// One for each site that covers the story.
    pub sources: Vec<Outlet>,
    /// Three bullets, once three sites cover it.
    pub brief: Option<Brief>,
    /// When it last changed.
    pub updated: Time,
    /// That of a typical report, or the one that an editor gave it.
    #[serde(default)]
    pub title: Option<String>,
    /// The URL of a picture from one of its entries.
    #[serde(default)]
    pub image: Option<String>,
    /// How many sites cover it.
    #[serde(default)]
    pub sites: usize,
    /// How many of those wrote their own text.
    #[serde(default)]
    pub reports: usize,
    /// When its first entry was published.
    #[serde(default)]
    pub started: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Outlet {
    /// The site's domain.
    pub name: String,
    /// The title of its latest entry in the story.
    pub title: String,
    /// That entry's link.
    pub url: String,
    /// That entry's id.
    #[serde(default)]
    pub entry: EntryId,
    /// When that entry was published, or else first seen.
    #[serde(default)]
    pub published: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Brief {
    /// Three sentences.
    pub bullets: [String; 3],
    /// Whether a model wrote them, or they are extracts.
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
    /// The id of the deleted record.
    pub id: String,
    /// That record's type.
    pub of: RecordType,
    /// A reader keeps a starred entry unless it was withdrawn.
    pub reason: DeleteReason,
    /// For a story that was merged, the story that it went into.
    #[serde(default)]
    pub into: Option<StoryId>,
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
