//! Finding the source that a person means.

use url::Url;

use crate::http::{Credentials, basic_of};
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
    /// A site, or a rule, stands in the way.
    #[error("{0}")]
    Refused(String),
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
pub(super) fn find_all(state: &State, id_or_url: &str) -> Result<Vec<Source>, Rejection> {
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

pub fn no_such_source() -> Rejection {
    Rejection::NotFound("there is no such source; `kibar sources` lists them".into())
}
