//! An entry as it is stored. A parser gives its fields, and an export gets it as an [`Entry`].

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::article::Article;
use super::genre::Genre;
use super::ids::{ArticleKey, EntryId};
use super::lister::Lister;
use super::records::{Author, Enclosure, Entry, Outlet, Podcast};
use crate::text::digest;
use crate::time::Time;

/// What a publisher says about an entry.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct EntryFields {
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
    #[serde(default)]
    pub authors: Vec<Author>,
    #[serde(default)]
    pub comments_url: Option<String>,
    #[serde(default)]
    pub external_url: Option<String>,
    #[serde(default)]
    pub podcast: Option<Podcast>,
}

/// Where those fields come from that an entry's page may know better.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origins {
    pub author: Origin,
    pub published: Origin,
    #[serde(default)]
    pub categories: Origin,
    #[serde(default)]
    pub title: Origin,
    #[serde(default)]
    pub summary: Origin,
    #[serde(default)]
    pub image: Origin,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    #[default]
    Item,
    /// The item has none of its own. The feed's author stands in, or the date of its last change.
    StandIn,
    Page,
}

impl EntryFields {
    pub fn set_authors(&mut self, authors: Vec<Author>) {
        self.author = Author::line(&authors);
        self.authors = authors;
    }

    /// About how many bytes of memory it holds.
    pub fn size(&self) -> usize {
        let texts = [&self.guid, &self.url, &self.title, &self.summary, &self.content, &self.author, &self.image];
        let episode = self.podcast.iter().flat_map(|podcast| [&podcast.transcript_url, &podcast.chapters_url]);
        let texts = (texts.into_iter().chain([&self.comments_url, &self.external_url]).chain(episode).flatten())
            .chain(&self.categories)
            .chain(self.enclosures.iter().map(|file| &file.url))
            .chain(self.authors.iter().flat_map(|author| author.url.iter().chain([&author.name])));
        size_of::<Self>() + texts.map(|text| size_of::<String>() + text.len()).sum::<usize>()
    }

    /// The later of its dates.
    pub fn last_change(&self) -> Option<Time> {
        self.updated.max(self.published)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredEntry {
    pub id: EntryId,
    pub first_seen: Time,
    /// Shared with the parsed item that they come from, until one of them is changed.
    pub fields: Arc<EntryFields>,
    #[serde(default)]
    pub edited: Option<Time>,
    #[serde(default)]
    pub origins: Origins,
    #[serde(default)]
    pub article: Article,
    /// Whether it came with its source's first poll.
    #[serde(default)]
    pub is_backlog: bool,
    /// The article from its page, as sanitised HTML.
    #[serde(default)]
    pub full_content: Option<String>,
    /// The genre that its page states.
    #[serde(default)]
    pub stated_genre: Option<Genre>,
    /// Whether its page says `noai`.
    #[serde(default)]
    pub refuses_ai: bool,
    /// When we last saw the publisher change a count in it, such as that of the dead.
    #[serde(default)]
    pub recounted: Option<Time>,
    #[serde(default)]
    pub lister: Lister,
}

impl StoredEntry {
    /// Makes the entry of an item that is seen for the first time at `wall`.
    pub fn new(id: EntryId, fields: Arc<EntryFields>, wall: Time) -> Self {
        let mut entry = Self { id, first_seen: wall, fields, ..Self::default() };
        entry.correct_dates(wall);
        entry
    }

    /// Replaces a date in the future with `first_seen`. A lone `updated` is also taken as `published`.
    pub(crate) fn correct_dates(&mut self, wall: Time) {
        let correct = |date: Time| if date > wall { self.first_seen } else { date };
        let published = self.fields.published.or(self.fields.updated).map(correct);
        let updated = self.fields.updated.map(correct);
        if published != self.fields.published || updated != self.fields.updated {
            let fields = Arc::make_mut(&mut self.fields);
            fields.published = published;
            fields.updated = updated;
        }
    }

    /// The date by which entries are ordered.
    pub fn date(&self) -> Time {
        self.fields.published.unwrap_or(self.first_seen)
    }

    pub fn link(&self) -> Option<url::Url> {
        self.fields.url.as_ref()?.parse().ok()
    }

    pub fn article_key(&self) -> ArticleKey {
        self.article.key(self.id, self.link().as_ref())
    }

    /// An article's first copy is grouped by its words, and the others follow it. A stranger's copy leads no other.
    pub fn key_for_grouping(&self) -> ArticleKey {
        let key = self.article_key();
        match &self.lister {
            Lister::Stranger(site) => ArticleKey { hash: key.hash ^ digest(site) },
            Lister::Operator | Lister::OwnSite => key,
        }
    }

    /// Of the copies of one article, the fullest has the greatest value.
    pub fn fullness(&self) -> (usize, usize) {
        let fields = &self.fields;
        let texts = [&fields.title, &fields.summary, &fields.content];
        let present = texts.into_iter().chain([&fields.image, &fields.author]).flatten().count();
        (present, texts.into_iter().flatten().map(String::len).sum())
    }

    /// Of the copies of one article, a listing shows the one with the greatest value. A stranger's copy comes last.
    /// Otherwise it is the one with the most fields. Of two with as many it is the one last corrected, since a correction
    /// may be shorter, and then the longer.
    pub fn merit(&self) -> i64 {
        let (fields, length) = self.fullness();
        let edited = self.edited.unwrap_or_default().secs().clamp(0, (1 << 34) - 1);
        i64::from(!self.lister.is_stranger()) << 62
            | (fields as i64) << 58
            | edited << 24
            | length.min((1 << 24) - 1) as i64
    }

    /// Equal for one post in a feed and in the feed that it has moved onto.
    pub fn post_key(&self) -> u64 {
        let fields = &self.fields;
        match (&fields.guid, &fields.title) {
            (Some(guid), Some(title)) => digest(guid) ^ digest(title).rotate_left(1),
            _ => digest(format!("{:?}", (&fields.title, &fields.summary, fields.published))),
        }
    }

    /// About how much memory its long texts take.
    pub fn text_bytes(&self) -> usize {
        let fields = &self.fields;
        let texts = [&fields.content, &fields.summary, &fields.title, &fields.url, &self.full_content];
        texts.into_iter().flatten().map(String::len).sum()
    }

    /// Whether it holds more than the **no-full-text** rule keeps.
    pub fn has_full_text(&self) -> bool {
        let is_long = |summary: &String| summary.chars().count() > crate::limits::SHORT_SUMMARY_CHARS;
        self.fields.content.is_some()
            || self.full_content.is_some()
            || self.fields.summary.as_ref().is_some_and(is_long)
    }

    pub fn genre(&self) -> Option<Genre> {
        self.stated_genre.or_else(|| Genre::of_sections(&self.fields))
    }

    /// An entry's site is the registrable domain of its link, so that a paper's sections count once. A stranger's
    /// entry counts for the stranger's own site.
    pub fn outlet(&self) -> Option<Outlet> {
        let url = self.link()?;
        let title = self.fields.title.clone()?;
        let name = match &self.lister {
            Lister::Stranger(site) => site.clone(),
            Lister::Operator | Lister::OwnSite => crate::urls::owners_domain(&url).into(),
        };
        Some(Outlet { name, title, url: url.into(), entry: self.id, published: self.date() })
    }

    pub fn into_record(self) -> Entry {
        let article = self.article_key();
        let genre = self.genre();
        let fields = Arc::unwrap_or_clone(self.fields);
        // Format 1 kept only the line of names.
        let authors = match &fields.author {
            Some(name) if fields.authors.is_empty() => vec![Author { name: name.clone(), url: None }],
            _ => fields.authors,
        };
        Entry {
            id: self.id,
            source: self.id.source_id(),
            guid: fields.guid,
            url: fields.url,
            title: fields.title,
            summary: fields.summary,
            content: fields.content,
            author: fields.author,
            image: fields.image,
            categories: fields.categories,
            enclosures: fields.enclosures,
            language: fields.language,
            published: fields.published,
            updated: fields.updated,
            first_seen: self.first_seen,
            authors,
            comments_url: fields.comments_url,
            external_url: fields.external_url,
            podcast: fields.podcast,
            edited: self.edited,
            article,
            backlog: self.is_backlog,
            full_content: self.full_content,
            genre,
        }
    }
}
