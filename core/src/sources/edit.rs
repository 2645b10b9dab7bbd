//! What a changed item does to its stored entry.

use crate::model::entry::{EntryFields, StoredEntry};
use crate::time::Time;
use crate::urls;

/// Returns the stored entry after an edit, or `None` if nothing changed but a rotating guid or tracking parameters.
/// What its page has `filled` in stays, where the source still says nothing.
pub fn apply(old: &StoredEntry, mut fields: EntryFields, filled: bool, wall: Time) -> Option<StoredEntry> {
    fields.published = fields.published.or(old.fields.published);
    if filled {
        fields.title = fields.title.or_else(|| old.fields.title.clone());
        fields.summary = fields.summary.or_else(|| old.fields.summary.clone());
        fields.author = fields.author.or_else(|| old.fields.author.clone());
        fields.image = fields.image.or_else(|| old.fields.image.clone());
    }
    let mut new = StoredEntry { id: old.id, first_seen: old.first_seen, fields: fields.into() };
    new.correct_dates(wall);
    let link_key = |entry: &StoredEntry| entry.link().as_ref().map(urls::link_key);
    let with_old_names =
        EntryFields { guid: old.fields.guid.clone(), url: old.fields.url.clone(), ..EntryFields::clone(&new.fields) };
    (with_old_names != *old.fields || link_key(old) != link_key(&new)).then_some(new)
}
