//! Changes to a stored source that several outcomes share.

use url::Url;

use super::context::Context;
use crate::http::{Credentials, Validators};
use crate::limits::FORMER_URLS;
use crate::model::ids::SourceId;
use crate::model::rule::Rule;
use crate::sources::address::SourceAddress;
use crate::sources::source::Source;
use crate::state::effects::Followup;
use crate::state::{Decision, Loaded, WritesSources};

/// Changes a source outside its poll, and tells the scheduler. Returns `None` if there is no such source.
pub(super) fn update<S: WritesSources>(
    state: &mut S,
    id: SourceId,
    change: impl FnOnce(&mut S, &mut Source) -> Loaded<()>,
) -> Loaded<Option<Source>> {
    let Some(mut source) = state.sources.cloned(&id)? else { return Ok(None) };
    let due_before = source.due(&state.publishers);
    change(state, &mut source)?;
    if source.due(&state.publishers) != due_before {
        announce_due(state, &source);
    }
    save(state, source.clone())?;
    Ok(Some(source))
}

/// As [`update`], for a change that touches nothing else.
pub(super) fn change(
    state: &mut impl WritesSources,
    id: SourceId,
    change: impl FnOnce(&mut Source),
) -> Loaded<Option<Source>> {
    update(state, id, |_, source| {
        change(source);
        Ok(())
    })
}

pub(super) fn announce_due(state: &mut impl Decision, source: &Source) {
    if let Some(due) = source.due(&state.publishers) {
        state.effects().follow(Followup::SourceDue(source.id, due.until));
    }
}

/// Writes the source if it differs from the stored one.
pub(super) fn save(state: &mut impl WritesSources, source: Source) -> Loaded<()> {
    if state.sources.get(&source.id)? != Some(&source) {
        state.sources_mut().put(source.id, source);
    }
    Ok(())
}

/// Makes a source that has no subscriber yet, and gives it its address.
pub(super) fn create(
    state: &mut impl WritesSources,
    context: &Context,
    url: Url,
    credentials: Option<Credentials>,
) -> Loaded<Source> {
    let mut numbering = state.numbering.value()?;
    let mut source = Source::new(numbering.next_source(), url, credentials, context.now);
    source.apply_publisher_requests(&state.publishers);
    state.numbering_mut().put((), numbering);
    state.addresses_mut().put(source.address(), source.id);
    state.sources_mut().put(source.id, source.clone());
    announce_due(state, &source);
    Ok(source)
}

/// Has a URL that redirects to a public source find it. Past the limit, the oldest but the first no longer does.
pub(super) fn add_former_url(state: &mut impl WritesSources, source: &mut Source, url: Url) {
    let former_urls = &mut source.moves.former_urls;
    if former_urls.len() >= FORMER_URLS {
        state.addresses_mut().delete(SourceAddress::new(&former_urls.remove(1), None));
    }
    state.addresses_mut().put(SourceAddress::new(&url, None), source.id);
    former_urls.push(url);
}

/// Has a URL that a public source has left find it no more.
pub(super) fn drop_former_url(state: &mut impl WritesSources, id: SourceId, url: &Url) -> Loaded<()> {
    update(state, id, |state, source| {
        if let Some(place) = source.moves.former_urls.iter().position(|former| former == url) {
            source.moves.former_urls.remove(place);
            state.addresses_mut().delete(SourceAddress::new(url, None));
        }
        Ok(())
    })
    .map(drop)
}

/// Has none of its present and former URLs find the source any more.
pub(super) fn free_addresses(state: &mut impl WritesSources, source: &mut Source) {
    state.addresses_mut().delete(source.address());
    for url in std::mem::take(&mut source.moves.former_urls) {
        state.addresses_mut().delete(SourceAddress::new(&url, source.credentials.as_ref()));
    }
}

/// Undoes what one subscriber has set for a source that another is now to read too. `validators` are the newcomer's.
pub(super) fn share(state: &mut impl Decision, context: &Context, source: &mut Source, validators: &Validators) {
    // Imported validators cover entries that only their importer has.
    if source.about.kind.is_none() && source.reading.validators != *validators {
        source.reading.validators.clear();
        source.poll_soon(Rule::Conditional, &context.config.policy_for(&source.url), context.now);
        announce_due(state, source);
    }
    if std::mem::take(&mut source.choices.is_timed_by_ref) {
        source.choices.is_paused = false;
        source.set_interval(None, &context.config.policy_for(&source.url), context.now);
        announce_due(state, source);
    }
}
