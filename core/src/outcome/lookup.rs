//! Finding the source that a person means.

use url::Url;

use super::history;
use super::rejection::Rejection;
use crate::http::Credentials;
use crate::model::ids::SourceId;
use crate::model::records::Subscription;
use crate::sources::address::SourceAddress;
use crate::sources::source::Source;
use crate::state::{Selection, State};
use crate::urls;

/// Returns the source that has this URL and these credentials, or once had them.
pub fn source_at<'a>(state: &'a State, url: &Url, credentials: Option<&Credentials>) -> Option<&'a Source> {
    state.sources.get(state.addresses.get(&SourceAddress::new(url, credentials))?)
}

/// Returns the private source that a ref, or with `None` the operator, has at this URL, whatever its credentials.
pub fn private_source_of<'a>(state: &'a State, url: &Url, reference: Option<&str>) -> Option<&'a Source> {
    state.sources.get(state.addresses.get(&SourceAddress::of_subscriber(url, reference))?)
}

/// Returns the source that a ref, or with `None` the operator, already has at this URL and with these credentials.
pub fn subscribed_source(
    state: &mut State,
    url: &Url,
    credentials: Option<&Credentials>,
    reference: Option<&str>,
) -> Option<Source> {
    let found = source_at(state, url, credentials).cloned();
    if found.as_ref().is_some_and(|source| is_subscribed(state, source, reference)) {
        return found;
    }
    if credentials.is_some() {
        let own = private_source_of(state, url, reference)?;
        return (own.credentials.as_ref() == credentials).then(|| own.clone());
    }
    // By the **history** rule, one URL may stand for a source and for the older ones that it has replaced.
    let found = found?;
    let mut relatives = Vec::new();
    if found.is_detached {
        relatives.extend(found.moved_onto.and_then(|id| state.sources.get(&id)).cloned());
    }
    relatives.extend(duplicates_of(state, found.id).into_iter().filter(|source| source.is_detached));
    relatives.into_iter().find(|source| is_subscribed(state, source, reference))
}

/// Returns the source that anyone may have who gives this URL and these credentials.
pub fn open_source(state: &mut State, url: &Url, credentials: Option<&Credentials>) -> Option<Source> {
    let source = source_at(state, url, credentials)?.clone();
    history::is_open_to_newcomers(state, &source, url).then_some(source)
}

/// Returns the source that a ref gets by subscribing to this URL, unless that would be a new one.
pub fn source_to_join(
    state: &mut State,
    url: &Url,
    credentials: Option<&Credentials>,
    reference: Option<&str>,
) -> Option<Source> {
    subscribed_source(state, url, credentials, reference).or_else(|| open_source(state, url, credentials))
}

/// Returns the source whose stored entries `preview` may show for this id or URL.
pub fn source_to_preview(state: &mut State, id_or_url: &str) -> Result<Option<Source>, Rejection> {
    let Some(source) = find(state, id_or_url)? else { return Ok(None) };
    // A URL that the source has left may serve another feed by now.
    let is_at_its_url = id_or_url.parse::<SourceId>().is_ok() || typed_address(id_or_url)?.0 == source.url;
    if source.is_private() || source.last_good_poll.is_none() || !is_at_its_url {
        return Ok(None);
    }
    Ok(history::is_open_to_newcomers(state, &source, &source.url).then_some(source))
}

/// Returns the held sources whose subscribers read this one's entries.
pub(super) fn duplicates_of(state: &mut State, original: SourceId) -> Vec<Source> {
    state.select(Selection::Duplicates(original));
    let in_memory = state.sources.in_memory(..).into_iter().map(|(_, source)| source);
    in_memory.filter(|source| source.same_as() == Some(original) && !source.is_removed).cloned().collect()
}

/// Returns the source with this id or URL, whoever subscribes to it. A public one comes before a private one.
pub fn find(state: &State, id_or_url: &str) -> Result<Option<Source>, Rejection> {
    if let Ok(id) = id_or_url.parse() {
        return Ok(state.sources.get(&id).filter(|source| !source.is_removed).cloned());
    }
    let (url, credentials) = typed_address(id_or_url)?;
    if !credentials.is_empty() {
        return Ok(source_at(state, &url, Some(&credentials)).cloned());
    }
    let found = source_at(state, &url, None)
        .or_else(|| private_source_of(state, &url, None))
        .or_else(|| source_at(state, &url, Some(&credentials)));
    Ok(found.cloned())
}

pub fn require(state: &State, id_or_url: &str) -> Result<Source, Rejection> {
    find(state, id_or_url)?.ok_or_else(no_such_source)
}

/// As [`require`], but a ref finds only its own sources, and the operator's own come first.
pub fn require_for(state: &mut State, id_or_url: &str, reference: Option<&str>) -> Result<Source, Rejection> {
    match find_subscribed(state, id_or_url, reference)? {
        Some(source) => Ok(source),
        None if reference.is_none() => require(state, id_or_url),
        None => Err(Rejection::NotFound("this ref has no such source".into())),
    }
}

fn find_subscribed(state: &mut State, id_or_url: &str, reference: Option<&str>) -> Result<Option<Source>, Rejection> {
    if id_or_url.parse::<SourceId>().is_ok() {
        return Ok(find(state, id_or_url)?.filter(|source| is_subscribed(state, source, reference)));
    }
    let (url, credentials) = typed_address(id_or_url)?;
    if !credentials.is_empty() {
        return Ok(subscribed_source(state, &url, Some(&credentials), reference));
    }
    let found = subscribed_source(state, &url, None, reference)
        .or_else(|| subscribed_source(state, &url, Some(&credentials), reference))
        .or_else(|| private_source_of(state, &url, reference).cloned());
    Ok(found)
}

/// Returns a typed URL without its credentials, and those.
fn typed_address(text: &str) -> Result<(Url, Credentials), Rejection> {
    let url = urls::typed(text).map_err(|_| Rejection::Invalid("this is neither a source's id nor a URL".into()))?;
    let credentials = Credentials::read(&url, "").map_err(Rejection::Invalid)?;
    Ok((urls::bare(url), credentials))
}

fn is_subscribed(state: &State, source: &Source, reference: Option<&str>) -> bool {
    match reference {
        Some(reference) => subscription_of(state, source.id, reference).is_some(),
        None => source.subscribers.has_operator,
    }
}

pub fn subscription_of<'a>(state: &'a State, source: SourceId, reference: &str) -> Option<&'a Subscription> {
    state.subscriptions.get(state.subscribers.get(&(reference.to_owned(), source))?)
}

pub fn no_such_source() -> Rejection {
    Rejection::NotFound("there is no such source".into())
}
