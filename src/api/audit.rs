//! The log line for each change that a token asks for.

use kibar_core::config::Role;
use kibar_core::limits::NAME_CHARS;
use kibar_core::model::ids::SourceId;
use kibar_core::{text, urls};
use serde::Deserialize;

use super::operation::Operation;
use super::operations::Extract;
use super::problem::Problem;
use super::tokens::Caller;

/// The parameters, of any operation, that say what it is about.
#[derive(Default, Deserialize)]
pub struct Change {
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    pub source: Option<String>,
    pub url: Option<String>,
    pub host: Option<String>,
}

/// Lets a change of a route with this role go ahead, and logs it. What concerns no ref concerns all users, and so is
/// for an admin.
pub fn admit(caller: &Caller, route: &str, role: Role, change: &Change) -> Result<(), Problem> {
    // An entry's article is the same for every user.
    if role == Role::Subscribe && change.reference.is_none() && route != Extract::PATH {
        caller.require(Role::Admin, "without a `ref`, this")?;
    }
    record(&caller.name, route, change);
    Ok(())
}

/// It is logged before it is made, since the caller may hang up meanwhile. A URL may be a secret, so only its host is.
pub fn record(token: &str, route: &str, change: &Change) {
    let source = change.source.as_ref().and_then(|source| source.parse::<SourceId>().ok());
    let url = if source.is_some() { &change.url } else { &change.source };
    let host = [&change.host, url, &change.url].into_iter().flatten().find_map(|text| urls::typed_host(text).ok());
    let shorten = |text: &String| text::line(text, NAME_CHARS);
    let (reference, host) = (change.reference.as_ref().and_then(shorten), host.as_ref().and_then(shorten));
    log::info!(token, route, "ref" = reference, source = source.map(|id| id.to_string()), host; "asked by a token");
}
