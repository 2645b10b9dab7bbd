//! Finding the source that a person means.

use url::Url;

use super::rejection::Rejection;
use crate::http::Credentials;
use crate::model::ids::SourceId;
use crate::model::records::Subscription;
use crate::sources::address::SourceAddress;
use crate::sources::source::Source;
use crate::state::State;
use crate::urls;

/// Returns the source that has this URL and these credentials, or once had them.
pub fn source_at<'a>(state: &'a State, url: &Url, credentials: Option<&Credentials>) -> Option<&'a Source> {
    state.sources.get(state.addresses.get(&SourceAddress::new(url, credentials))?)
}

/// Returns the source with this id, or those that have this URL or once had it, the public one first.
fn find_all(state: &State, id_or_url: &str) -> Result<Vec<Source>, Rejection> {
    if let Ok(id) = id_or_url.parse() {
        return Ok(Vec::from_iter(state.sources.get(&id).filter(|source| !source.is_removed).cloned()));
    }
    let url =
        urls::typed(id_or_url).map_err(|_| Rejection::Invalid("this is neither a source's id nor a URL".into()))?;
    let credentials = Credentials::read(&url, "").map_err(Rejection::Invalid)?;
    let url = urls::bare(url);
    let public = if credentials == Credentials::default() { source_at(state, &url, None) } else { None };
    let private = source_at(state, &url, Some(&credentials));
    Ok(public.into_iter().chain(private).cloned().collect())
}

pub fn find(state: &State, id_or_url: &str) -> Result<Option<Source>, Rejection> {
    Ok(find_all(state, id_or_url)?.into_iter().next())
}

pub fn require(state: &State, id_or_url: &str) -> Result<Source, Rejection> {
    find(state, id_or_url)?.ok_or_else(no_such_source)
}

/// As [`require`]. One URL may be both a public source and a private one, and then the ref tells which is meant.
pub fn require_for(state: &State, id_or_url: &str, reference: Option<&String>) -> Result<Source, Rejection> {
    let found = find_all(state, id_or_url)?;
    let Some(reference) = reference else { return found.into_iter().next().ok_or_else(no_such_source) };
    let first = found.first().ok_or_else(no_such_source)?.id;
    let subscribed = found.into_iter().find(|source| subscription_of(state, source.id, reference).is_some());
    subscribed.ok_or_else(|| Rejection::NotFound(format!("source {first} has no such ref")))
}

pub fn subscription_of<'a>(state: &'a State, source: SourceId, reference: &str) -> Option<&'a Subscription> {
    state.subscriptions.get(state.subscribers.get(&(reference.to_owned(), source))?)
}

pub fn no_such_source() -> Rejection {
    Rejection::NotFound("there is no such source; `kibar sources` lists them".into())
}
