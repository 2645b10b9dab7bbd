//! Reading the URLs, credentials, refs and takedowns that people give.

use url::Url;

use super::context::{Rejection, Stop};
use super::lookup;
use crate::config::Config;
use crate::http::{Credentials, basic_of};
use crate::limits::{NAME_CHARS, SUMMARY_CHARS};
use crate::politeness::withdrawal::Withdrawal;
use crate::state::Tables;
use crate::time::Time;
use crate::{known_feeds, text, urls};

/// Reads a URL as a person typed it. It may not hold credentials.
pub fn public_url(text: &str) -> Result<Url, Rejection> {
    match urls::typed(text).map_err(Rejection::Invalid)? {
        url if basic_of(&url).is_none() => Ok(url),
        _ => Err(Rejection::Invalid("the URL holds credentials, so only a private source may have it".into())),
    }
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

/// As [`source_url`], for a subscriber. By the **private** rule, the URL of one of its own private sources means that
/// source, even if it is not marked as private or comes without its credentials.
pub fn subscribers_url(
    state: &Tables,
    text: &str,
    private: Option<&str>,
    reference: Option<&str>,
    config: &Config,
) -> Result<(Url, Option<Credentials>), Stop> {
    let text = &known_feeds::feed_or_same(text);
    let typed = urls::typed(text).map_err(Rejection::Invalid)?;
    let given = Credentials::read(&typed, private.unwrap_or_default()).map_err(Rejection::Invalid)?;
    let url = urls::bare(typed);
    if let Some(own) = lookup::private_source_of(state, &url, reference)?
        && (given.is_empty() || own.credentials.as_ref() == Some(&given))
    {
        return Ok((url, own.credentials.clone()));
    }
    Ok(source_url(text, private, config)?)
}

pub fn check_ref(reference: Option<&str>) -> Result<(), Rejection> {
    if reference.is_some_and(|reference| reference.is_empty() || reference.len() > NAME_CHARS) {
        return Err(Rejection::Invalid(format!("`ref` must have 1 to {NAME_CHARS} bytes")));
    }
    Ok(())
}

pub fn check_full_text(config: &Config) -> Result<(), Rejection> {
    if !config.policy.full_text {
        return Err(Rejection::Refused("taking articles from their pages is switched off (policy.full_text)".into()));
    }
    Ok(())
}

/// A site takes in its subdomains, whether or not it is typed as `*.name`.
pub fn typed_site(text: &str) -> Result<String, Rejection> {
    Ok(urls::without_wildcard(&urls::typed_host(text).map_err(Rejection::Invalid)?).to_owned())
}

pub fn typed_note(note: Option<String>) -> Option<String> {
    text::line(&note?, SUMMARY_CHARS)
}

pub fn typed_withdrawal(url_or_entry: &str, note: Option<String>, wall: Time) -> Result<Withdrawal, Rejection> {
    let (url, entry) = match url_or_entry.trim().parse() {
        Ok(entry) => (None, Some(entry)),
        Err(_) => (Some(typed_article(url_or_entry)?), None),
    };
    Ok(Withdrawal { url, entry, at: wall, note: typed_note(note) })
}

/// The fragment stays, since it may name one of several posts on a page.
fn typed_article(text: &str) -> Result<Url, Rejection> {
    let mut url = urls::bare(urls::typed(text).map_err(Rejection::Invalid)?);
    url.set_fragment(text.trim().split_once('#').map(|(_, fragment)| fragment));
    if urls::is_home_page(&url) && url.fragment().is_none() {
        return Err(Rejection::Invalid("this is a home page; to take down a whole site, block it with `purge`".into()));
    }
    Ok(url)
}
