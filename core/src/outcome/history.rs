//! The **history** rule: nobody gets, by giving a URL, an entry that was not listed there.
//!
//! A source that has moved keeps its entries for its own subscribers. When a newcomer gives its URL, that URL goes to
//! a new source. One host may serve the feeds of strangers, so this holds for a move within a host too.

use url::Url;

use super::context::Context;
use super::{sources, websub};
use crate::http::Credentials;
use crate::model::warning::Warning;
use crate::sources::address::SourceAddress;
use crate::sources::fingerprint::{Fingerprint, ROOT};
use crate::sources::source::Source;
use crate::state::{Loaded, Tables, WritesHubs, WritesSources, all};

/// A source with more entries than this from an earlier place is taken to have foreign ones.
const ENTRIES_EXAMINED: usize = 1000;

/// Whether someone who gives `url`, which finds the source, may have all of its entries.
pub(super) fn is_open_to_newcomers(state: &Tables, source: &Source, url: &Url) -> Loaded<bool> {
    let Some(past) = &source.moves.past else { return Ok(true) };
    if source.is_private() {
        return Ok(false);
    }
    if *url != source.url && past.first_url.as_ref() == Some(url) {
        return Ok(true);
    }
    // Only a whole reading at the new place shows what is listed there, and an old tombstone may hide some of it.
    let reading = &source.reading;
    if reading.is_read_anew || source.warnings.has(Warning::Incomplete) || !reading.tombstones.is_empty() {
        return Ok(false);
    }
    let earlier = state.entries_up_to(source.id.entry(past.last_entry_number), ENTRIES_EXAMINED + 1)?;
    if earlier.len() > ENTRIES_EXAMINED || !earlier.iter().all(|(_, known)| is_as_listed(known)) {
        return Ok(false);
    }
    // A whole article may be from a page that the entry has linked to before.
    let entries = all(earlier.iter().map(|(id, _)| state.entries.get(id)))?;
    Ok(entries.into_iter().flatten().all(|entry| entry.full_content.is_none()))
}

/// An edit leaves an entry its old date if the item has none, and all that its page has filled in.
fn is_as_listed(known: &Fingerprint) -> bool {
    let has_own_date = known.keys.date.is_some() || known.date == known.first_seen;
    known.listed_in == Some(ROOT) && has_own_date && !known.filled
}

/// Makes a source at this URL. One that was there before loses the URL, and if it is public reads the new one.
pub(super) fn begin_anew(
    state: &mut (impl WritesSources + WritesHubs),
    context: &Context,
    url: &Url,
    credentials: Option<&Credentials>,
) -> Loaded<Source> {
    let earlier = state.addresses.cloned(&SourceAddress::new(url, credentials))?;
    let source = sources::create(state, context, url.clone(), credentials.cloned())?;
    let Some(earlier) = earlier else { return Ok(source) };
    sources::update(state, earlier, |state, earlier| {
        if earlier.own_url() != url {
            earlier.moves.former_urls.retain(|former| former != url);
            return Ok(());
        }
        earlier.moves.is_detached = true;
        state.addresses_mut().put(earlier.address(), earlier.id);
        if !earlier.is_private() && earlier.moves.moved_onto.is_none() {
            earlier.hold_for(source.id, context.now);
        }
        websub::leave_hub_if_stopped(state, context, earlier)
    })?;
    Ok(source)
}
