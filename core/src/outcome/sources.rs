//! Changes to a stored source that several outcomes share.

use url::Url;

use super::context::Context;
use crate::http::{Credentials, Validators};
use crate::limits::FORMER_URLS;
use crate::model::ids::SourceId;
use crate::sources::address::SourceAddress;
use crate::sources::source::Source;
use crate::state::State;
use crate::state::effects::Followup;

/// Changes a source outside its poll, and tells the scheduler. Returns `None` if there is no such source.
pub(super) fn update(state: &mut State, id: SourceId, change: impl FnOnce(&mut State, &mut Source)) -> Option<Source> {
    let publishers = state.publishers();
    let mut source = state.sources.get(&id)?.clone();
    let due_before = source.due(&publishers);
    change(state, &mut source);
    if let Some(due) = source.due(&publishers).filter(|due| Some(*due) != due_before) {
        state.effects.followups.push(Followup::SourceDue(id, due.until));
    }
    save(state, source.clone());
    Some(source)
}

/// Writes the source if it differs from the stored one.
pub(super) fn save(state: &mut State, source: Source) {
    if state.sources.get(&source.id) != Some(&source) {
        state.sources.put(source.id, source);
    }
}

/// Makes a source that has no subscriber yet, and gives it its address.
pub(super) fn create(state: &mut State, context: &Context, url: Url, credentials: Option<Credentials>) -> Source {
    let mut numbering = state.numbering();
    let mut source = Source::new(numbering.next_source(), url, credentials, context.now);
    source.apply_publisher_requests(&state.publishers());
    state.numbering.put((), numbering);
    state.addresses.put(source.address(), source.id);
    state.sources.put(source.id, source.clone());
    state.effects.followups.push(Followup::SourceDue(source.id, context.now));
    source
}

/// Has a URL that redirects to a public source find it. Past the limit, the oldest but the first no longer does.
pub(super) fn add_former_url(state: &mut State, context: &Context, source: &mut Source, url: Url) {
    if source.former_urls.len() >= FORMER_URLS {
        state.addresses.delete(SourceAddress::new(&source.former_urls.remove(1), None));
    }
    state.addresses.put(SourceAddress::new(&url, None), source.id);
    source.former_urls.push(url);
    source.redirect_seen_at = context.now;
}

/// Has a URL that a public source has left find it no more.
pub(super) fn drop_former_url(state: &mut State, id: SourceId, url: &Url) {
    update(state, id, |state, source| {
        if let Some(place) = source.former_urls.iter().position(|former| former == url) {
            source.former_urls.remove(place);
            state.addresses.delete(SourceAddress::new(url, None));
        }
    });
}

/// Has none of its present and former URLs find the source any more.
pub(super) fn free_addresses(state: &mut State, source: &mut Source) {
    state.addresses.delete(source.address());
    for url in std::mem::take(&mut source.former_urls) {
        state.addresses.delete(SourceAddress::new(&url, source.credentials.as_ref()));
    }
}

/// Undoes what one subscriber has set for a source that another is now to read too. `validators` are the newcomer's.
pub(super) fn share(state: &mut State, context: &Context, source: &mut Source, validators: &Validators) {
    // Imported validators cover entries that only their importer has.
    if source.kind.is_none() && source.validators != *validators {
        source.validators.clear();
    }
    if source.is_timed_by_ref {
        source.drop_timing_of_ref(&context.config.policy_for(&source.url), context.now);
        let due = source.due(&state.publishers());
        state.effects.followups.extend(due.map(|due| Followup::SourceDue(source.id, due.until)));
    }
}
