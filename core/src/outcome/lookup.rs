//! Finding the source that a person means.

use std::time::Duration;

use url::Url;

use super::context::{Rejection, Stop};
use super::history;
use crate::http::Credentials;
use crate::model::ids::SourceId;
use crate::model::records::Subscription;
use crate::sources::address::SourceAddress;
use crate::sources::source::Source;
use crate::state::{Loaded, Selection, Tables, all};
use crate::time::{Time, days};
use crate::urls;

/// A URL that a source has left finds it for a newcomer only if it was seen to redirect this lately.
const REDIRECT_TRUSTED: Duration = days(7);

fn source_with<'a>(state: &'a Tables, address: &SourceAddress) -> Loaded<Option<&'a Source>> {
    let Some(id) = state.addresses.get(address)? else { return Ok(None) };
    state.sources.get(id)
}

/// Returns the source that has this URL and these credentials, or once had them.
pub fn source_at<'a>(state: &'a Tables, url: &Url, credentials: Option<&Credentials>) -> Loaded<Option<&'a Source>> {
    source_with(state, &SourceAddress::new(url, credentials))
}

/// Returns the private source that a ref, or with `None` the operator, has at this URL, whatever its credentials.
pub fn private_source_of<'a>(state: &'a Tables, url: &Url, reference: Option<&str>) -> Loaded<Option<&'a Source>> {
    source_with(state, &SourceAddress::of_subscriber(url, reference))
}

/// Returns the source that a ref, or with `None` the operator, already has at this URL and with these credentials.
/// By the **private** rule, no credentials at all mean its private source too.
pub fn subscribed_source(
    state: &Tables,
    url: &Url,
    credentials: Option<&Credentials>,
    reference: Option<&str>,
) -> Loaded<Option<Source>> {
    let found = source_at(state, url, credentials);
    let private = private_source_of(state, url, reference)?;
    let mut candidates = Vec::from_iter(found?.cloned());
    // By the **history** rule, one URL may stand for a source and for the older ones that it has replaced.
    if let Some(found) = candidates.first().cloned()
        && credentials.is_none()
        && !is_subscribed(state, &found, reference)?
    {
        if found.moves.is_detached
            && let Some(newer) = found.moves.moved_onto
        {
            candidates.extend(state.sources.cloned(&newer)?);
        }
        candidates.extend(duplicates_of(state, found.id)?.into_iter().filter(|older| older.moves.is_detached));
    }
    candidates.extend(private.filter(|it| credentials.is_none() || it.credentials.as_ref() == credentials).cloned());
    for candidate in candidates {
        if is_subscribed(state, &candidate, reference)? {
            return Ok(Some(candidate));
        }
    }
    Ok(None)
}

/// Returns the source that a ref gets by subscribing to this URL, unless that would be a new one.
pub fn source_to_join(
    state: &Tables,
    url: &Url,
    credentials: Option<&Credentials>,
    reference: Option<&str>,
    now: Time,
) -> Loaded<Option<Source>> {
    if let Some(own) = subscribed_source(state, url, credentials, reference)? {
        return Ok(Some(own));
    }
    let Some(source) = source_at(state, url, credentials)? else { return Ok(None) };
    if source.own_url() != url && now.since(source.moves.redirect_seen_at) > REDIRECT_TRUSTED {
        return Ok(None);
    }
    Ok(history::is_open_to_newcomers(state, source, url)?.then(|| source.clone()))
}

/// Returns the source whose stored entries `preview` may show for this id or URL.
pub fn source_to_preview(state: &Tables, id_or_url: &str) -> Result<Option<Source>, Stop> {
    let Some(source) = find(state, id_or_url)? else { return Ok(None) };
    // A URL that the source has left may serve another feed by now.
    let is_at_its_url = id_or_url.parse::<SourceId>().is_ok() || typed_address(id_or_url)?.0 == source.url;
    if source.is_private() || !source.health.has_succeeded || !is_at_its_url {
        return Ok(None);
    }
    Ok(history::is_open_to_newcomers(state, &source, &source.url)?.then_some(source))
}

/// Returns the held sources whose subscribers read this one's entries.
pub(super) fn duplicates_of(state: &Tables, original: SourceId) -> Loaded<Vec<Source>> {
    state.select(Selection::Duplicates(original))?;
    let in_memory = state.sources.in_memory(..).into_iter().map(|(_, source)| source);
    Ok(in_memory.filter(|source| source.same_as() == Some(original) && !source.is_removed).cloned().collect())
}

/// Returns the source with this id or URL, whoever subscribes to it. A public one comes before a private one.
pub fn find(state: &Tables, id_or_url: &str) -> Result<Option<Source>, Stop> {
    if let Ok(id) = id_or_url.parse() {
        return Ok(state.sources.cloned(&id)?.filter(|source| !source.is_removed));
    }
    let (url, credentials) = typed_address(id_or_url)?;
    let private = source_at(state, &url, Some(&credentials));
    if !credentials.is_empty() {
        return Ok(private?.cloned());
    }
    let found = all([source_at(state, &url, None), private_source_of(state, &url, None), private])?;
    Ok(found.into_iter().flatten().next().cloned())
}

pub fn require(state: &Tables, id_or_url: &str) -> Result<Source, Stop> {
    Ok(find(state, id_or_url)?.ok_or_else(no_such_source)?)
}

/// As [`require`], but a ref finds only its own sources, and the operator's own come first.
pub fn require_for(state: &Tables, id_or_url: &str, reference: Option<&str>) -> Result<Source, Stop> {
    let found = if id_or_url.parse::<SourceId>().is_ok() {
        find(state, id_or_url)?
    } else {
        let (url, credentials) = typed_address(id_or_url)?;
        subscribed_source(state, &url, Some(&credentials).filter(|it| !it.is_empty()), reference)?
    };
    match found {
        Some(source) if is_subscribed(state, &source, reference)? => Ok(source),
        _ if reference.is_none() => require(state, id_or_url),
        _ => Err(Rejection::NotFound("this ref has no such source".into()).into()),
    }
}

/// Returns a typed URL without its credentials, and those.
fn typed_address(text: &str) -> Result<(Url, Credentials), Rejection> {
    let url = urls::typed(text).map_err(|_| Rejection::Invalid("this is neither a source's id nor a URL".into()))?;
    let credentials = Credentials::read(&url, "").map_err(Rejection::Invalid)?;
    Ok((urls::bare(url), credentials))
}

fn is_subscribed(state: &Tables, source: &Source, reference: Option<&str>) -> Loaded<bool> {
    let Some(reference) = reference else { return Ok(source.subscribers.has_operator) };
    Ok(state.subscribers.get(&(reference.to_owned(), source.id))?.is_some())
}

pub fn subscription_of<'a>(state: &'a Tables, source: SourceId, reference: &str) -> Loaded<Option<&'a Subscription>> {
    let Some(id) = state.subscribers.get(&(reference.to_owned(), source))? else { return Ok(None) };
    state.subscriptions.get(id)
}

pub fn no_such_source() -> Rejection {
    Rejection::NotFound("there is no such source".into())
}
