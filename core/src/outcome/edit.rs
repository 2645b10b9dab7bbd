//! What `edit` does to a source. Its id and its entries stay.

use std::time::Duration;

use url::Url;

use super::context::Context;
use super::input::{public_url, source_url};
use super::lookup;
use super::rejection::Rejection;
use super::{removal, sources, subscriptions, websub};
use crate::http::{Credentials, basic_of};
use crate::model::ids::SourceId;
use crate::sources::address::SourceAddress;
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
}

pub fn edit(state: &mut State, context: &Context, id_or_url: &str, edit: &Edit) -> Result<SourceId, Rejection> {
    let source = lookup::require_for(state, id_or_url, edit.reference.as_ref())?;
    let changes_source =
        edit.url.is_some() || edit.auth.is_some() || edit.interval.is_some() || edit.is_paused.is_some();
    let is_shared = source.subscribers.count() > 1 || !removal::duplicates_of(state, source.id).is_empty();
    if is_shared && edit.auth.is_some() && !source.is_private() {
        return Err(Rejection::Refused(format!(
            "source {} has other subscribers, so it cannot be made private",
            source.id
        )));
    }
    if is_shared && changes_source && edit.reference.is_some() {
        return Err(Rejection::Refused(format!(
            "source {} has other subscribers, whom this would affect; only the operator can change it, without a ref",
            source.id
        )));
    }
    let address = new_address(state, context, &source, edit)?;
    if let Some(site) = source.preferred_by.as_ref().filter(|_| address.is_some()) {
        return Err(Rejection::Refused(format!(
            "the publisher of {site} prefers this URL; use `kibar publisher prefer`"
        )));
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
    state: &State,
    context: &Context,
    source: &Source,
    edit: &Edit,
) -> Result<Option<(Url, Option<Credentials>)>, Rejection> {
    let typed = edit.url.as_deref().unwrap_or(source.url.as_str());
    let has_password = urls::typed(typed).is_ok_and(|url| basic_of(&url).is_some());
    let (url, credentials) = if edit.auth.is_some() || has_password && source.is_private() {
        source_url(typed, Some(edit.auth.as_deref().unwrap_or_default()), context.config)?
    } else {
        (public_url(typed)?, source.credentials.clone())
    };
    let keeps_secret =
        credentials == source.credentials && credentials.as_ref().is_some_and(|it| *it != Credentials::default());
    if keeps_secret && url.origin() != source.url.origin() && edit.auth.is_none() && !has_password {
        return Err(Rejection::Invalid(
            "credentials do not go to another origin by themselves; give them again".into(),
        ));
    }
    if let Some(other) =
        state.addresses.get(&SourceAddress::new(&url, credentials.as_ref())).filter(|id| **id != source.id)
    {
        return Err(Rejection::Refused(format!("source {other} has that URL already")));
    }
    Ok((url != source.url || credentials != source.credentials).then_some((url, credentials)))
}

fn readdress(state: &mut State, context: &Context, source: &mut Source, url: Url, credentials: Option<Credentials>) {
    sources::free_addresses(state, source);
    if url != source.url {
        websub::leave_hub(state, context, source);
        source.set_url(url);
    }
    source.credentials = credentials;
    state.addresses.put(source.address_at(&source.url), source.id);
    source.start_afresh(context.now);
    source.apply_publisher_requests(&state.publishers());
}
