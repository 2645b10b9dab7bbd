//! Finding the source that a person means.

use url::Url;

use crate::config::Config;
use crate::http::{Credentials, basic_of};
use crate::model::fault::Fault;
use crate::model::ids::SourceId;
use crate::model::records::Subscription;
use crate::sources::address::SourceAddress;
use crate::sources::source::Source;
use crate::state::State;
use crate::urls;

/// Why a command is not carried out. Nothing that it has changed is committed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Rejection {
    /// What was asked makes no sense.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    /// The state of the data stands in the way.
    #[error("{0}")]
    Refused(String),
    /// A site, or a rule about sites, stands in the way.
    #[error(transparent)]
    Site(#[from] Fault),
}

/// Reads a URL as a person typed it. It may not hold credentials.
pub fn public_url(text: &str) -> Result<Url, Rejection> {
    match urls::typed(text).map_err(Rejection::Invalid)? {
        url if basic_of(&url).is_none() => Ok(url),
        _ => Err(Rejection::Invalid("the URL holds credentials; subscribe to it with `add --private`".into())),
    }
}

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

/// The lines of a source's credentials, which may be none, if it is private.
pub fn credential_lines(is_private: bool, auth: Option<&str>) -> Result<Option<&str>, Rejection> {
    if auth.is_some() && !is_private {
        return Err(Rejection::Invalid("`auth` needs `private`".into()));
    }
    Ok(is_private.then(|| auth.unwrap_or_default()))
}

/// Reads the URL of a source, with its credentials if it is `private`. Those are given as the lines of an auth file.
pub fn source_url(text: &str, private: Option<&str>, config: &Config) -> Result<(Url, Option<Credentials>), Rejection> {
    let Some(lines) = private else { return Ok((public_url(text)?, None)) };
    if !config.policy.private_sources {
        return Err(Rejection::Refused("private sources are switched off (policy.private_sources)".into()));
    }
    let url = urls::typed(text).map_err(Rejection::Invalid)?;
    let credentials = Credentials::read(&url, lines).map_err(Rejection::Invalid)?;
    Ok((urls::bare(url), Some(credentials)))
}

pub fn no_such_source() -> Rejection {
    Rejection::NotFound("there is no such source; `kibar sources` lists them".into())
}
