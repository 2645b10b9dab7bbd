//! What `edit` does to a source. Its id and its entries stay.

use std::time::Duration;

use url::Url;

use super::context::{Context, Rejection, Stop};
use super::input::{check_full_text, public_url, source_url};
use super::{icons, lookup, privacy, removal, sources, subscriptions, websub};
use crate::http::{Credentials, basic_of};
use crate::model::ids::SourceId;
use crate::sources::source::Source;
use crate::sources::subscribers::Naming;
use crate::state::{Loaded, Tables, WritesContent};
use crate::urls;

/// What is not given stays as it is.
#[derive(Clone, Default)]
pub struct Edit {
    pub reference: Option<String>,
    pub naming: Naming,
    pub url: Option<String>,
    /// The lines of its new credentials.
    pub auth: Option<String>,
    /// `Some(None)` goes back to its cadence.
    pub interval: Option<Option<Duration>>,
    pub is_paused: Option<bool>,
    pub makes_private: bool,
    pub wants_full_text: Option<bool>,
}

impl Edit {
    fn changes_timing(&self) -> bool {
        self.interval.is_some() || self.is_paused.is_some()
    }

    /// A ref may not undo a pause or an interval that the operator has set.
    fn check_timing(&self, source: &Source) -> Result<(), Rejection> {
        let choices = &source.choices;
        let is_timed_by_operator = (choices.is_paused || choices.interval.is_some()) && !choices.is_timed_by_ref;
        if self.reference.is_some() && self.changes_timing() && is_timed_by_operator {
            return Err(Rejection::Refused(format!(
                "the operator has paused source {} or set its interval, so only the operator can change that, without a ref",
                source.id
            )));
        }
        Ok(())
    }

    /// Refuses what would affect the other subscribers of a source.
    fn check_for_shared(&self, source: &Source) -> Result<(), Rejection> {
        let id = source.id;
        let changes_privacy = self.makes_private || self.auth.is_some();
        if changes_privacy && !source.is_private() {
            return Err(Rejection::Refused(format!("source {id} has other subscribers, so it cannot be made private")));
        }
        if self.reference.is_some()
            && (changes_privacy || self.url.is_some() || self.changes_timing() || self.wants_full_text.is_some())
        {
            return Err(Rejection::Refused(format!(
                "source {id} has other subscribers, whom this would affect; only the operator can change it, without a ref"
            )));
        }
        Ok(())
    }
}

pub fn edit(state: &mut impl WritesContent, context: &Context, id_or_url: &str, edit: &Edit) -> Result<SourceId, Stop> {
    let source = lookup::require_for(state, id_or_url, edit.reference.as_deref())?;
    if source.subscribers.count() > 1 || !lookup::duplicates_of(state, source.id)?.is_empty() {
        edit.check_for_shared(&source)?;
    }
    edit.check_timing(&source)?;
    if edit.wants_full_text == Some(true) {
        check_full_text(context.config)?;
    }
    let address = new_address(context, &source, edit)?;
    if let Some((url, credentials)) = &address {
        check_address(state, &source, url, credentials.as_ref(), edit.reference.as_deref())?;
    }
    sources::update(state, source.id, |state, source| {
        if edit.reference.is_some() {
            subscriptions::subscribe(state, source, edit.reference.as_deref(), &edit.naming)?;
        } else {
            edit.naming.apply(&mut source.choices.label, &mut source.choices.tags);
        }
        if let Some((url, credentials)) = address {
            readdress(state, context, source, url, credentials)?;
        }
        if let Some(interval) = edit.interval {
            source.set_interval(interval, &context.config.policy_for(&source.url), context.now);
        }
        source.choices.is_paused = edit.is_paused.unwrap_or(source.choices.is_paused);
        source.choices.wants_full_text = edit.wants_full_text.unwrap_or(source.choices.wants_full_text);
        if edit.changes_timing() {
            source.choices.is_timed_by_ref = edit.reference.is_some();
        }
        websub::leave_hub_if_stopped(state, context, source)
    })?;
    if let Some(former_original) = source.same_as() {
        removal::remove_if_unwanted(state, context, former_original)?;
    }
    Ok(source.id)
}

/// Returns the source's URL and credentials after the edit, if they change.
fn new_address(
    context: &Context,
    source: &Source,
    edit: &Edit,
) -> Result<Option<(Url, Option<Credentials>)>, Rejection> {
    let typed = edit.url.as_deref().unwrap_or(source.url.as_str());
    let has_password = urls::typed(typed).is_ok_and(|url| basic_of(&url).is_some());
    let becomes_private = edit.makes_private && !source.is_private();
    let has_new_credentials = edit.auth.is_some() || becomes_private || has_password && source.is_private();
    let (url, credentials) = if has_new_credentials {
        source_url(typed, Some(edit.auth.as_deref().unwrap_or_default()), context.config)?
    } else {
        (public_url(typed)?, source.credentials.clone())
    };
    if url == source.url && credentials == source.credentials {
        return Ok(None);
    }
    let keeps_secret = !has_new_credentials && credentials.as_ref().is_some_and(|it| !it.is_empty());
    if keeps_secret && !urls::keeps_credentials(&source.url, &url) {
        return Err(Rejection::Invalid(
            "credentials do not go to another origin by themselves; give them again".into(),
        ));
    }
    Ok(Some((url, credentials)))
}

fn check_address(
    state: &Tables,
    source: &Source,
    url: &Url,
    credentials: Option<&Credentials>,
    reference: Option<&str>,
) -> Result<(), Stop> {
    if let Some(site) = &source.standing.preferred_by {
        let problem = format!("the publisher of {site} prefers this URL, so it cannot be changed");
        return Err(Rejection::Refused(problem).into());
    }
    // Another subscriber's private source is no obstacle, and nothing may show that it exists.
    let other = match credentials {
        Some(_) => lookup::subscribed_source(state, url, credentials, reference)?,
        None => lookup::source_at(state, url, None)?.cloned(),
    };
    match other {
        Some(other) if other.id != source.id => {
            Err(Rejection::Refused(format!("source {} has that URL already", other.id)).into())
        }
        _ => Ok(()),
    }
}

fn readdress(
    state: &mut impl WritesContent,
    context: &Context,
    source: &mut Source,
    url: Url,
    credentials: Option<Credentials>,
) -> Loaded<()> {
    subscriptions::take_all_addresses(state, source)?;
    let is_same_feed = urls::is_same_place(&url, &source.url);
    if source.is_private() || !is_same_feed {
        source.note_transplant();
    }
    if !is_same_feed {
        icons::drop_icon(state, context, source)?;
    }
    if credentials.is_some() && !source.is_private() {
        privacy::hide_source(state, context, source)?;
    }
    sources::free_addresses(state, source);
    if url != source.url {
        websub::leave_hub(state, context, source)?;
        source.set_url(url);
    }
    source.moves.given_url = None;
    source.credentials = credentials;
    source.moves.is_detached = lookup::source_at(state, &source.url, source.credentials.as_ref())?.is_some();
    state.addresses_mut().put(source.address(), source.id);
    source.start_afresh(context.now);
    source.apply_publisher_requests(&state.publishers);
    subscriptions::give_all_addresses(state, source)
}
