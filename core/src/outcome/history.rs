//! The **history** rule: nobody gets, by giving a URL, an entry that was not listed there.
//!
//! A source that has moved keeps its entries for its own subscribers. When a newcomer gives its URL, that URL goes to
//! a new source. One host may serve the feeds of strangers, so this holds for a move within a host too.

use url::Url;

use super::context::Context;
use super::{icons, sources, websub};
use crate::http::Credentials;
use crate::model::records::DeleteReason;
use crate::model::warning::Warning;
use crate::sources::address::SourceAddress;
use crate::sources::fingerprint::ROOT;
use crate::sources::source::Source;
use crate::state::State;
use crate::time::Time;

/// A source with more entries than this from an earlier place is taken to have foreign ones.
const ENTRIES_EXAMINED: usize = 1000;

/// Whether someone who gives `url`, which finds the source, may have all of its entries.
pub(super) fn is_open_to_newcomers(state: &mut State, source: &Source, url: &Url) -> bool {
    let Some(past) = &source.past else { return true };
    if source.is_private() {
        return false;
    }
    if *url != source.url && past.first_url.as_ref() == Some(url) {
        return true;
    }
    // Only a whole reading at the new place shows what is listed there, and an old tombstone may hide some of it.
    if source.is_read_anew || source.warnings.has(Warning::Incomplete) || !source.tombstones.is_empty() {
        return false;
    }
    let Some(earlier) = state.entries_up_to(source.id.entry(past.last_entry_number), ENTRIES_EXAMINED + 1) else {
        return false;
    };
    // What a page has filled in stays through later edits, and that page may be of the earlier place.
    earlier.len() <= ENTRIES_EXAMINED && earlier.iter().all(|(_, known)| known.listed_in == Some(ROOT) && !known.filled)
}

/// Makes a source at this URL. One that was there before loses the URL, and if it is public reads the new one.
pub(super) fn begin_anew(state: &mut State, context: &Context, url: &Url, credentials: Option<&Credentials>) -> Source {
    let earlier = state.addresses.get(&SourceAddress::new(url, credentials)).copied();
    let source = sources::create(state, context, url.clone(), credentials.cloned());
    let Some(earlier) = earlier else { return source };
    sources::update(state, earlier, |state, earlier| {
        if earlier.own_url() != url {
            return earlier.former_urls.retain(|former| former != url);
        }
        earlier.is_detached = true;
        state.addresses.put(earlier.address(), earlier.id);
        if !earlier.is_private() && earlier.moved_onto.is_none() {
            earlier.hold_for(source.id, context.now);
            websub::leave_hub(state, context, earlier);
        }
    });
    source
}

/// The icon of a source's earlier place must not stand for its new one.
pub(super) fn drop_icon(state: &mut State, context: &Context, source: &mut Source) {
    source.icon_known_until = Time::default();
    if let Some(icon) = source.icon.take() {
        icons::release_icon(state, context, icon, DeleteReason::Expired);
    }
}
