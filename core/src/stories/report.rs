//! One site's account of an event.

use crate::model::entry::StoredEntry;
use crate::model::ids::EntryId;

/// What a brief may be made from.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub entry: EntryId,
    pub title: String,
    pub summary: Option<String>,
}

impl Report {
    pub fn of(entry: &StoredEntry) -> Option<Self> {
        Some(Self { entry: entry.id, title: entry.fields.title.clone()?, summary: entry.fields.summary.clone() })
    }
}
