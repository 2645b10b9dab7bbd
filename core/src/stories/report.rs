//! One site's account of an event.

use super::counts::{self, Counts};
use super::headlines;
use crate::model::entry::StoredEntry;
use crate::model::genre::Genre;
use crate::model::ids::EntryId;
use crate::time::Time;

/// What a title and a brief may be made from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    pub entry: EntryId,
    pub site: String,
    pub published: Time,
    pub first_seen: Time,
    /// Without "BREAKING" and the like.
    pub title: String,
    pub summary: Option<String>,
    /// As its feed states it.
    pub language: Option<String>,
    pub is_live: bool,
    pub counts: Counts,
    /// When its site last corrected one of those.
    pub recounted: Option<Time>,
}

impl Report {
    /// An opinion piece is no report.
    pub fn of(entry: &StoredEntry) -> Option<Self> {
        let genre = entry.genre();
        if genre == Some(Genre::Opinion) {
            return None;
        }
        let outlet = entry.outlet()?;
        Some(Self {
            entry: entry.id,
            site: outlet.name,
            published: outlet.published,
            first_seen: entry.first_seen,
            title: headlines::plain(&outlet.title).into(),
            summary: entry.fields.summary.clone(),
            language: entry.fields.language.clone(),
            is_live: genre == Some(Genre::Live) || headlines::is_of_live_blog(&outlet.title),
            counts: counts::of_entry(&entry.fields),
            recounted: entry.recounted,
        })
    }

    /// Its title and its summary, on two lines.
    pub fn text(&self) -> String {
        format!("{}\n{}", self.title, self.summary.as_deref().unwrap_or_default())
    }
}
