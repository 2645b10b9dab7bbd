//! What a changed item does to its stored entry.

use std::collections::HashSet;
use std::sync::Arc;

use crate::model::entry::{EntryFields, Origin, StoredEntry};
use crate::parse::{self, ParsedItem};
use crate::stories::counts;
use crate::time::Time;
use crate::urls;

/// The circumstances in which an item is compared with its entry.
pub struct Comparison {
    /// Whether the entry's page has filled any of its fields.
    pub is_filled: bool,
    /// Whether a difference may come of how we read the item, and not of what its publisher did.
    pub is_read_differently: bool,
    pub store_content: bool,
    pub wall: Time,
}

/// Returns the stored entry after an edit, or `None` if nothing changed but a rotating guid or tracking parameters.
pub fn apply(old: &StoredEntry, item: &ParsedItem, comparison: &Comparison) -> Option<StoredEntry> {
    let mut new = StoredEntry { fields: item.fields(comparison.store_content), origins: item.origins, ..old.clone() };
    if !comparison.store_content {
        new.full_content = None;
    }
    keep_what_the_item_leaves_empty(&mut new, old, comparison.is_filled);
    new.correct_dates(comparison.wall);
    let address = |entry: &StoredEntry| entry.link().map(|link| (link.origin(), urls::link_key(&link)));
    let guid = old.fields.guid.as_ref().or(new.fields.guid.as_ref()).cloned();
    let with_old_names = EntryFields { guid, url: old.fields.url.clone(), ..EntryFields::clone(&new.fields) };
    let as_exported = |fields| StoredEntry { fields, ..old.clone() }.into_record();
    if as_exported(Arc::new(with_old_names)) == as_exported(old.fields.clone()) && address(old) == address(&new) {
        return None;
    }
    if !comparison.is_read_differently {
        note_new_wording(&mut new, &old.fields, comparison.wall);
    }
    Some(new)
}

/// Notes the time if the publisher has changed an entry's words, and if a count is among them.
pub fn note_new_wording(entry: &mut StoredEntry, old: &EntryFields, wall: Time) {
    if !has_new_wording(old, &entry.fields) {
        return;
    }
    entry.edited = Some(wall);
    let before = counts::of_entry(old);
    if counts::of_entry(&entry.fields).iter().any(|(thing, count)| before.get(thing).is_some_and(|old| old != count)) {
        entry.recounted = Some(wall);
    }
}

fn keep_what_the_item_leaves_empty(new: &mut StoredEntry, old: &StoredEntry, is_filled: bool) {
    let fields = Arc::make_mut(&mut new.fields);
    if fields.published.is_none() {
        fields.published = old.fields.published;
        new.origins.published = old.origins.published;
    }
    if !is_filled {
        return;
    }
    if fields.title.is_none() {
        fields.title.clone_from(&old.fields.title);
        new.origins.title = old.origins.title;
    }
    if fields.summary.is_none() && !summary_repeats_what_was_corrected(&old.fields, fields.title.as_deref()) {
        fields.summary.clone_from(&old.fields.summary);
        new.origins.summary = old.origins.summary;
    }
    if fields.image.is_none() {
        fields.image.clone_from(&old.fields.image);
        new.origins.image = old.origins.image;
    }
    if fields.categories.is_empty() && old.origins.categories == Origin::Page {
        fields.categories.clone_from(&old.fields.categories);
        new.origins.categories = Origin::Page;
    }
    if fields.author.is_none() || old.origins.author == Origin::Page && new.origins.author == Origin::StandIn {
        fields.author.clone_from(&old.fields.author);
        fields.authors.clone_from(&old.fields.authors);
        new.origins.author = old.origins.author;
    }
}

/// Whether the old summary has a number or a name that the old title had and the new one lacks. A page is seldom
/// read again, so a summary that came from it would go on saying so.
fn summary_repeats_what_was_corrected(old: &EntryFields, new_title: Option<&str>) -> bool {
    fn words(text: Option<&str>) -> HashSet<&str> {
        text.unwrap_or_default().split(|c: char| !c.is_alphanumeric()).collect()
    }
    let is_number_or_name =
        |word: &str| word.starts_with(char::is_numeric) || word.starts_with(char::is_uppercase) && word.len() > 3;
    let kept = words(new_title);
    let repeated = words(old.summary.as_deref());
    words(old.title.as_deref()).difference(&kept).any(|word| is_number_or_name(word) && repeated.contains(word))
}

/// Whether the title or the text differs. Markup alone does not count, and neither does a change of `store_content`.
fn has_new_wording(old: &EntryFields, new: &EntryFields) -> bool {
    let has_new_text = || match (&old.content, &new.content) {
        (Some(old_html), Some(new_html)) => {
            old.summary != new.summary
                || old_html != new_html && parse::wording_of(old_html) != parse::wording_of(new_html)
        }
        (None, None) => old.summary != new.summary,
        _ => old.summary.is_none() || new.summary.is_none(),
    };
    old.title != new.title || has_new_text()
}
