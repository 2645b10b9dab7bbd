//! Taking in a document: which of its items are known entries, which are edits, and which are new.

use std::collections::BTreeSet;

use super::context::Context;
use super::stories::Changed;
use super::{corrections, entries, pages, recognition, takedowns};
use crate::http::Taken;
use crate::limits::NEW_ENTRIES;
use crate::model::article::Article;
use crate::model::entry::StoredEntry;
use crate::model::ids::EntryId;
use crate::model::lister::Lister;
use crate::model::records::SourceKind;
use crate::model::rule::Rule;
use crate::model::warning::Warning;
use crate::parse::{Document, ParsedItem, READER_VERSION};
use crate::politeness::cadence::Rhythm;
use crate::sources::articles::SharedLinks;
use crate::sources::edit::{self, Comparison};
use crate::sources::fingerprint::Fingerprint;
use crate::sources::source::Source;
use crate::state::effects::{Importance, LogLine};
use crate::state::{Decision, Loaded, Selection, Tables, WritesEntries, WritesPublishers, all};

/// The items of one document.
#[derive(Clone, Copy)]
pub(super) struct Listing<'a> {
    /// [`ROOT`](crate::sources::fingerprint::ROOT), or the digest of the URL of an index's child.
    pub document: u64,
    pub items: &'a [ParsedItem],
    /// Whether an entry that it leaves out is no longer listed.
    pub is_whole: bool,
    /// Whether an item is compared with its entry even though it has not changed, for `refresh --full`.
    pub is_read_anew: bool,
    /// Whether a hub has pushed it, so that a poll can still be made for what is in doubt.
    pub is_delivery: bool,
}

impl<'a> Listing<'a> {
    pub fn of(key: u64, document: &'a Document) -> Self {
        let is_whole = !document.is_partial();
        Self { document: key, items: &document.items, is_whole, is_read_anew: false, is_delivery: false }
    }
}

/// `admits` says whether an unknown item may become an entry.
pub(super) fn take_in(
    state: &mut (impl WritesEntries + WritesPublishers),
    context: &Context,
    source: &mut Source,
    listing: Listing,
    admits: impl Fn(&ParsedItem) -> bool,
) -> Loaded<Taken> {
    select_candidates(state, source, listing)?;
    let known = state.fingerprints_of(source.id);
    let was_listed = known.iter().filter(|(_, known)| known.listed_in == Some(listing.document));
    let mut left_out: BTreeSet<EntryId> = was_listed.map(|(id, _)| **id).collect();
    let listed_before = left_out.len();

    let is_whole_feed = listing.is_whole && source.about.kind == Some(SourceKind::Feed);
    let mut matches = recognition::by_keys(state, source.id, listing.items);
    let by_keys = matches.clone();
    if is_whole_feed || listing.is_delivery {
        let store_content = context.config.policy.store_content;
        recognition::by_summary(state, source.id, listing.items, &mut matches, store_content)?;
        recognition::by_older_reading(state, source.id, listing.items, &mut matches, store_content)?;
    }
    // A match by summary needs the old link to be gone from the feed, which only a poll can show.
    if listing.is_delivery && matches != by_keys {
        return Ok(Taken::Partly);
    }

    let mut new_items = Vec::new();
    let mut updates = Vec::new();
    let mut has_skipped_wrongly = false;
    for (item, id) in listing.items.iter().zip(matches) {
        // Its entry has changed or gone since the parser looked.
        if item.is_skipped() && !is_unchanged(state, id, item)? {
            has_skipped_wrongly = true;
            continue;
        }
        match id {
            Some(id) => {
                left_out.remove(&id);
                updates.push(update_entry(state, context, source, id, item, listing));
            }
            None if admits(item) => new_items.push(item),
            None => {}
        }
    }
    let (changed, raised): (Vec<_>, Vec<_>) = all(updates)?.into_iter().map(|it| (it.changed, it.raised)).unzip();
    takedowns::follow_changes(state, context, &Vec::from_iter(changed.into_iter().flatten()))?;
    let raised = Vec::from_iter(raised.into_iter().flatten());
    corrections::reread_pages(state, context, source, &raised, listing.items.len())?;
    let shares_nothing = listed_before > 0 && left_out.len() == listed_before && !listing.items.is_empty();
    if is_whole_feed && shares_nothing {
        source.warnings.set(Warning::PossibleGap, true);
        let line = LogLine::about(
            source,
            "possible-gap: no entry is shared with the poll before",
            Rule::Identity,
            context.config,
        );
        state.effects().log.push(LogLine { importance: Importance::Warning, ..line });
    }
    if listing.is_whole {
        entries::unlist(state, context, left_out)?;
    }
    let has_more = add_entries(state, context, source, new_items, listing)?;
    source.reading.rhythm = rhythm(state, source, listing);
    let is_cut = |known: &Fingerprint| known.is_cut && known.listed_in == Some(listing.document);
    if has_more || state.fingerprints_of(source.id).iter().any(|(_, known)| is_cut(known)) {
        source.warnings.set(Warning::Incomplete, true);
    }
    Ok(match (has_more || has_skipped_wrongly, listing.is_whole) {
        (true, _) => Taken::Partly,
        (false, true) => Taken::All,
        (false, false) => Taken::CutShort,
    })
}

/// Asks for the fingerprints that the listing can touch. Their number depends on the size of the document, and not on
/// how many entries the source has.
fn select_candidates(state: &Tables, source: &Source, listing: Listing) -> Loaded<()> {
    if source.reading.last_entry_number == 0 {
        return Ok(());
    }
    let newest = Selection::NewestEntries { source: source.id, count: rhythm_sample(source, listing) };
    let mut selections = vec![Selection::matching(source.id, listing.items), newest];
    // What a partial document leaves out stays listed, and may be any number of entries.
    if listing.is_whole {
        selections.push(Selection::ListedEntries { source: source.id, document: listing.document });
    }
    all(selections.into_iter().map(|selection| state.select(selection))).map(drop)
}

fn is_unchanged(state: &Tables, id: Option<EntryId>, item: &ParsedItem) -> Loaded<bool> {
    let Some(id) = id else { return Ok(false) };
    Ok(state.fingerprints.get(&id)?.is_some_and(|known| known.digest == item.digest))
}

/// What an item has done to its entry.
#[derive(Default)]
struct Update {
    changed: Option<Changed>,
    /// The entry, if its date of change has risen.
    raised: Option<EntryId>,
}

fn update_entry(
    state: &mut impl WritesEntries,
    context: &Context,
    source: &Source,
    id: EntryId,
    item: &ParsedItem,
    listing: Listing,
) -> Loaded<Update> {
    let mut update = Update::default();
    let Some(before) = state.fingerprints.cloned(&id)? else { return Ok(update) };
    let mut after = Fingerprint { keys: item.keys, digest: item.digest, as_written: item.as_written, ..before };
    after.list_in(listing.document);
    let is_read_differently = listing.is_read_anew || before.reader_version != READER_VERSION;
    if (before.digest != item.digest || is_read_differently)
        && !item.is_skipped()
        && let Some(stored) = state.entries.get(&id)?
    {
        let store_content = context.config.policy.store_content;
        let item = item.prepared(store_content);
        // Feeds without a date of change raise that of publishing.
        let is_raised = item.updated() > stored.fields.last_change() || item.keys.date > before.keys.date;
        update.raised = (is_raised && before.digest != item.digest && !is_read_differently).then_some(id);
        after.reader_version = READER_VERSION;
        after.is_cut = item.is_cut;
        let comparison =
            Comparison { is_filled: before.filled, is_read_differently, store_content, wall: context.wall };
        let lister = stored.lister.updated(lister_of(source, &item));
        let mut edited = edit::apply(stored, &item, &comparison);
        if lister.is_stranger() != stored.lister.is_stranger() {
            edited.get_or_insert_with(|| stored.clone());
        }
        if let Some(mut edited) = edited {
            edited.lister = lister;
            after.date = edited.date();
            let is_corrected =
                edited.fields.title != stored.fields.title || edited.fields.summary != stored.fields.summary;
            update.changed = Some(Changed { id, is_corrected });
            state.entries_mut().put(id, edited);
        }
    }
    if after != before {
        state.fingerprints_mut().put(id, after);
    }
    Ok(update)
}

/// Returns whether there were more items than one poll takes.
fn add_entries(
    state: &mut (impl WritesEntries + WritesPublishers),
    context: &Context,
    source: &mut Source,
    items: Vec<&ParsedItem>,
    listing: Listing,
) -> Loaded<bool> {
    if items.is_empty() {
        return Ok(false);
    }
    let wall = context.wall;
    let shared =
        SharedLinks::of(listing.items, state.fingerprints_of(source.id).into_iter().map(|(_, known)| known.keys));
    let article_of = |item: &ParsedItem| if source.is_private() { Article::Private } else { shared.article_of(item) };
    let mut items: Vec<(&ParsedItem, Article)> = items.into_iter().map(|item| (item, article_of(item))).collect();
    if state.publishers.has_bans() {
        items.retain(|(item, article)| !takedowns::keeps_out(state, source, item, *article));
    }
    let has_more = items.len() > NEW_ENTRIES;
    items.sort_by_key(|(item, _)| item.newest_first(wall));
    items.truncate(NEW_ENTRIES);
    let oldest_first = items.into_iter().rev();
    all(oldest_first.map(|(item, article)| add_entry(state, context, source, item, article, listing)))?;
    Ok(has_more)
}

fn add_entry(
    state: &mut impl WritesEntries,
    context: &Context,
    source: &mut Source,
    item: &ParsedItem,
    article: Article,
    listing: Listing,
) -> Loaded<()> {
    let id = source.id.entry(state.numbering.value()?.after(source.reading.last_entry_number));
    let store_content = context.config.policy.store_content;
    let item = item.prepared(store_content);
    let mut entry = StoredEntry {
        origins: item.origins,
        article,
        lister: lister_of(source, &item),
        is_backlog: source.reading.is_at_backlog && !listing.is_delivery,
        ..StoredEntry::new(id, item.fields(store_content), context.wall)
    };
    let filled = pages::want_page(state, context, source, &mut entry)?;
    // Its page may say that it is a copy of a withdrawn article.
    if filled && state.publishers.has_bans() && state.publishers.bans(&takedowns::occurrence(&entry, item.keys)) {
        return Ok(());
    }
    if source.choices.wants_full_text {
        pages::want_article(state, context, source, &entry)?;
    }
    source.reading.last_entry_number = id.number;
    source.note_growth(entry.fields.size(), context.config.storage.max_growth, context.now);
    let fingerprint = Fingerprint {
        keys: item.keys,
        digest: item.digest,
        date: entry.date(),
        first_seen: context.wall,
        listed_in: Some(listing.document),
        filled,
        unlisted: None,
        reader_version: READER_VERSION,
        is_cut: item.is_cut,
        as_written: item.as_written,
        rereads: None,
    };
    state.fingerprints_mut().put(id, fingerprint);
    state.entries_mut().put(id, entry);
    state.effects().new_entries += 1;
    Ok(())
}

fn lister_of(source: &Source, item: &ParsedItem) -> Lister {
    Lister::of(&source.url, source.subscribers.has_operator, item.link().as_ref())
}

/// How many of the latest entries tell the source's rhythm. Only a feed has a window that turns over.
fn rhythm_sample(source: &Source, listing: Listing) -> usize {
    Rhythm::dates_needed(if source.about.kind == Some(SourceKind::Feed) { listing.items.len() } else { 0 })
}

fn rhythm(state: &Tables, source: &Source, listing: Listing) -> Rhythm {
    let sample = rhythm_sample(source, listing);
    let mut dates = Vec::new();
    let mut listed = 0;
    for (age, (_, known)) in state.fingerprints_of(source.id).into_iter().rev().enumerate() {
        let is_listed = known.listed_in == Some(listing.document);
        if age < sample || is_listed && listing.is_whole {
            listed += usize::from(is_listed);
            dates.push(known.date);
        }
    }
    Rhythm::of(dates, if source.about.kind == Some(SourceKind::Feed) { listed } else { 0 })
}

/// Says so if the document at `url` has more to it than this poll could store.
pub(super) fn log_if_incomplete(
    state: &mut impl Decision,
    context: &Context,
    source: &Source,
    url: String,
    taken: Taken,
) {
    let (message, rule) = match taken {
        Taken::All => return,
        Taken::CutShort => ("the document breaks off, so it will be fetched whole again", Rule::Conditional),
        Taken::Partly => ("not all its items could be taken; the rest come with the next polls", Rule::Identity),
    };
    state.effects().log.push(LogLine { url: Some(url), ..LogLine::about(source, message, rule, context.config) });
}
