//! What one line of a list subscribes to.

use super::commands::NewSource;
use super::context::{Context, Rejection, Stop};
use super::input::{credential_lines, public_url, subscribers_url};
use super::lookup;
use crate::http::Validators;
use crate::limits::NAME_CHARS;
use crate::parse::list::Listed;
use crate::sources::subscribers::Naming;
use crate::state::Tables;
use crate::text;

/// On whose behalf a list is imported, and how.
#[derive(Clone, Default)]
pub struct ImportOptions {
    pub reference: Option<String>,
    /// Whether its new sources are private, whatever each line says.
    pub is_private: bool,
}

pub fn new_source(
    state: &Tables,
    context: &Context,
    listed: &Listed,
    options: &ImportOptions,
) -> Result<NewSource, Stop> {
    let reference = options.reference.as_deref();
    let mut is_private = listed.private || options.is_private;
    // A public subscription that the ref has already stays public.
    if options.is_private
        && !listed.private
        && listed.auth.is_none()
        && let Ok(url) = public_url(&listed.url)
    {
        is_private = lookup::subscribed_source(state, &url, None, reference)?.is_none();
    }
    let private = credential_lines(is_private, listed.auth.as_deref())?;
    let (url, credentials) = subscribers_url(state, &listed.url, private, reference, context.config)?;
    let validators = Validators::taken_over(listed.etag.as_deref(), listed.last_modified.as_deref());
    Ok(NewSource {
        naming: Naming { title: listed.title.clone(), tags: listed.tags.clone(), dropped_tags: Vec::new() },
        reference: options.reference.clone(),
        validators: validators.map_err(Rejection::Invalid)?,
        ..NewSource::new(url, credentials)
    })
}

/// As much of a rejected line's URL as may be shown.
pub fn shown_when_rejected(listed: &Listed, options: &ImportOptions) -> String {
    if options.is_private || listed.private || listed.auth.is_some() {
        return "[private]".into();
    }
    // What precedes an @ may be a password.
    let after_password = listed.url.rsplit('@').next().unwrap_or_default();
    text::line(after_password, NAME_CHARS).unwrap_or_default()
}
