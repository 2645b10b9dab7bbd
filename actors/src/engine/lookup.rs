//! Finding the source that a person means.

use kibar_core::http::{Credentials, basic_of};
use kibar_core::sources::source::Source;
use kibar_core::urls;
use url::Url;

use crate::error::{Error, Result};
use crate::store::{Read, keys};

/// A URL without credentials, as a person typed it.
pub(super) fn public_url(text: &str) -> Result<Url> {
    match urls::typed(text).map_err(Error::Invalid)? {
        url if basic_of(&url).is_none() => Ok(url),
        _ => Err(Error::Invalid("the URL holds credentials; subscribe to it with `add --private`".into())),
    }
}

pub(super) fn find(store: &impl Read, source: &str) -> Result<Option<Source>> {
    Ok(find_all(store, source)?.into_iter().next())
}

/// The source with this id, or those that have this URL or once had it, the public one first.
pub(super) fn find_all(store: &impl Read, source: &str) -> Result<Vec<Source>> {
    if let Ok(id) = source.parse() {
        return Ok(Vec::from_iter(store.get(&keys::source(id))?));
    }
    let url = urls::typed(source).map_err(|_| Error::Invalid("this is neither a source's id nor a URL".into()))?;
    let (credentials, url) = (Credentials::read(&url, "").map_err(Error::Invalid)?, urls::bare(url));
    let public = if credentials == Credentials::default() { store.get(&keys::url(&url, None))? } else { None };
    let ids = public.into_iter().chain(store.get(&keys::url(&url, Some(&credentials)))?);
    ids.filter_map(|id| store.get(&keys::source(id)).transpose()).collect()
}

pub(super) fn require(store: &impl Read, source: &str) -> Result<Source> {
    find(store, source)?.ok_or_else(no_such_source)
}

pub(super) fn no_such_source() -> Error {
    Error::NotFound("there is no such source; `kibar sources` lists them".into())
}
