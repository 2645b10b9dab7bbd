//! What `edit` does to a source. Its id and its entries stay.

use std::time::Duration;

use url::Url;

use super::context::Context;
use super::input::{public_url, source_url};
use super::lookup;
use super::rejection::Rejection;
use super::{history, privacy, removal, sources, subscriptions, websub};
use crate::http::{Credentials, basic_of};
use crate::model::ids::SourceId;

use crate::sources::source::Source;
use crate::sources::subscribers::Naming;
use crate::state::State;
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
}

impl Edit {
    /// Whether all the source's subscribers would notice it.
    fn changes_source(&self) -> bool {
        let changes_address = self.url.is_some() || self.auth.is_some() || self.makes_private;
        changes_address || self.interval.is_some() || self.is_paused.is_some()
    }
}

pub fn edit(state: &mut State, context: &Context, id_or_url: &str, edit: &Edit) -> Result<SourceId, Rejection> {
    let source = lookup::require_for(state, id_or_url, edit.reference.as_deref())?;
    let is_shared = source.subscribers.count() > 1 || !lookup::duplicates_of(state, source.id).is_empty();
    if is_shared && (edit.makes_private || edit.auth.is_some()) && !source.is_private() {
        return Err(Rejection::Refused(format!(
            "source {} has other subscribers, so it cannot be made private",
            source.id
        )));
    }
    if is_shared && edit.changes_source() && edit.reference.is_some() {
        return Err(Rejection::Refused(format!(
            "source {} has other subscribers, whom this would affect; only the operator can change it, without a ref",
            source.id
        )));
    }
    let address = new_address(state, context, &source, edit)?;
    if let Some(site) = &source.preferred_by
        && address.is_some()
    {
        return Err(Rejection::Refused(format!("the publisher of {site} prefers this URL, so it cannot be changed")));
    }
    sources::update(state, source.id, |state, source| {
        match &edit.reference {
            Some(reference) => drop(subscriptions::subscribe(state, source, Some(reference), &edit.naming)),
            None => edit.naming.apply(&mut source.label, &mut source.tags),
        }
        if let Some((url, credentials)) = address {
            readdress(state, context, source, url, credentials);
        }
        if let Some(interval) = edit.interval {
            source.set_interval(interval, &context.config.policy_for(&source.url), context.now);
        }
        source.is_paused = edit.is_paused.unwrap_or(source.is_paused);
        if edit.interval.is_some() || edit.is_paused.is_some() {
            source.is_timed_by_ref = edit.reference.is_some();
        }
        if source.stopped().is_some() {
            websub::leave_hub(state, context, source);
        }
    });
    if let Some(former_original) = source.same_as() {
        removal::remove_if_unwanted(state, context, former_original);
    }
    Ok(source.id)
}

/// Returns the source's URL and credentials after the edit, if they change.
fn new_address(
    state: &mut State,
    context: &Context,
    source: &Source,
    edit: &Edit,
) -> Result<Option<(Url, Option<Credentials>)>, Rejection> {
    let typed = edit.url.as_deref().unwrap_or(source.own_url().as_str());
    let has_password = urls::typed(typed).is_ok_and(|url| basic_of(&url).is_some());
    let becomes_private = edit.makes_private && !source.is_private();
    let has_new_credentials = edit.auth.is_some() || becomes_private || has_password && source.is_private();
    let (url, credentials) = if has_new_credentials {
        source_url(typed, Some(edit.auth.as_deref().unwrap_or_default()), context.config)?
    } else {
        (public_url(typed)?, source.credentials.clone())
    };
    if url == *source.own_url() && credentials == source.credentials {
        return Ok(None);
    }
    let keeps_secret = !has_new_credentials && credentials.as_ref().is_some_and(|it| !it.is_empty());
    if keeps_secret && !urls::keeps_credentials(source.own_url(), &url) {
        return Err(Rejection::Invalid(
            "credentials do not go to another origin by themselves; give them again".into(),
        ));
    }
    // Another subscriber's private source is no obstacle, and nothing may show that it exists.
    let other = match &credentials {
        Some(credentials) => lookup::subscribed_source(state, &url, Some(credentials), edit.reference.as_deref()),
        None => lookup::source_at(state, &url, None).cloned(),
    };
    if let Some(other) = other.filter(|other| other.id != source.id) {
        return Err(Rejection::Refused(format!("source {} has that URL already", other.id)));
    }
    Ok(Some((url, credentials)))
}

fn readdress(state: &mut State, context: &Context, source: &mut Source, url: Url, credentials: Option<Credentials>) {
    let subscribers = if credentials.is_some() { subscriptions::subscribers_of(state, source) } else { Vec::new() };
    for reference in &subscribers {
        subscriptions::take_address(state, source, reference.as_deref());
    }
    let is_same_feed = urls::is_same_place(&url, &source.url);
    if source.is_private() || !is_same_feed {
        source.note_transplant();
    }
    if !is_same_feed {
        history::drop_icon(state, context, source);
    }
    if credentials.is_some() && !source.is_private() {
        privacy::hide_source(state, context, source);
    }
    sources::free_addresses(state, source);
    if url != source.url {
        websub::leave_hub(state, context, source);
        source.set_url(url);
    }
    source.given_url = None;
    source.credentials = credentials;
    source.is_detached = lookup::source_at(state, &source.url, source.credentials.as_ref()).is_some();
    state.addresses.put(source.address(), source.id);
    for reference in &subscribers {
        subscriptions::give_address(state, source, reference.as_deref());
    }
    source.start_afresh(context.now);
    source.apply_publisher_requests(&state.publishers());
}
