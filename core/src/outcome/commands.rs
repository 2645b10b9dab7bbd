//! What the commands about sources do to the data.

use url::Url;

use super::context::Context;
use super::lookup;
use super::queue::set_timer;
use super::rejection::Rejection;
use super::result::JobResult;
use super::{polls, removal, sitemaps, sources, subscriptions};
use crate::http::{Credentials, Validators};
use crate::model::fault::Fault;
use crate::model::ids::SourceId;
use crate::model::records::{SourceState, Subscription};
use crate::model::rule::Rule;
use crate::sources::source::Source;
use crate::sources::subscribers::Naming;
use crate::state::State;
use crate::state::effects::Followup;
use crate::state::rows::{CachedPreview, Timer};

/// What someone wants to subscribe to.
#[derive(Clone)]
pub struct NewSource {
    pub url: Url,
    /// Present, though perhaps empty, if the source is private.
    pub credentials: Option<Credentials>,
    pub naming: Naming,
    /// Who subscribes, if it is not the operator.
    pub reference: Option<String>,
    /// Those of the fetcher that it is taken over from. A source that is known keeps its own.
    pub validators: Validators,
}

impl NewSource {
    pub fn new(url: Url, credentials: Option<Credentials>) -> Self {
        Self { url, credentials, naming: Naming::default(), reference: None, validators: Validators::default() }
    }
}

pub struct Subscribed {
    pub source: Source,
    pub is_new: bool,
    pub subscription: Option<Subscription>,
}

pub struct Unsubscribed {
    pub id: SourceId,
    pub subscription: Option<Subscription>,
    pub refs_left: usize,
    pub is_removed: bool,
    /// Whether [`continue_unsubscribing`] has more to do.
    pub is_unfinished: bool,
}

/// Finds or makes the source, and subscribes to it.
pub fn subscribe(state: &mut State, context: &Context, new: &NewSource) -> Subscribed {
    let known = lookup::source_at(state, &new.url, new.credentials.as_ref()).cloned();
    let is_new = known.is_none();
    let mut source = known.unwrap_or_else(|| create_source(state, context, new));
    let subscription = subscriptions::subscribe(state, &mut source, new.reference.as_ref(), &new.naming);
    if source.is_timed_by_ref && source.subscribers.count() > 1 {
        source.drop_timing_of_ref(&context.config.policy_for(&source.url), context.now);
        let due = source.due(&state.publishers());
        state.effects.followups.extend(due.map(|due| Followup::SourceDue(source.id, due.until)));
    }
    if is_new {
        // The operator's title stands in until the feed has given its own.
        source.title.clone_from(&source.label);
        state.sources.put(source.id, source.clone());
    } else {
        sources::save(state, source.clone());
    }
    Subscribed { source, is_new, subscription }
}

fn create_source(state: &mut State, context: &Context, new: &NewSource) -> Source {
    let mut numbering = state.numbering();
    let mut source = Source::new(numbering.next_source(), new.url.clone(), new.credentials.clone(), context.now);
    source.validators = new.validators.clone();
    source.apply_publisher_requests(&state.publishers());
    state.numbering.put((), numbering);
    state.addresses.put(source.address_at(&source.url), source.id);
    state.effects.followups.push(Followup::SourceDue(source.id, context.now));
    source
}

/// Subscribes, and takes the answer that `add` has fetched as a poll of the source. The URL that led to it by
/// permanent redirects, if any did, finds it from now on.
pub fn add(
    state: &mut State,
    context: &Context,
    new: &NewSource,
    moved_from: Option<&Url>,
    poll: Option<&JobResult>,
) -> Result<Subscribed, Rejection> {
    let subscribed = subscribe(state, context, new);
    let id = subscribed.source.id;
    if let Some(denial) = subscribed.source.stopped().filter(|denial| denial.rule == Rule::Publisher) {
        return Err(Fault::from(denial).into());
    }
    sources::update(state, id, |state, source| {
        if source.state() == SourceState::Gone {
            source.refresh(context.now);
        }
        if let Some(url) = moved_from.filter(|url| state.addresses.get(&source.address_at(url)).is_none()) {
            state.addresses.put(source.address_at(url), id);
            source.former_urls.push(url.clone());
        }
    });
    if let Some(result) = poll {
        let next = polls::conclude_poll(state, context, id, result);
        state.effects.followups.extend(next.map(|at| Followup::SourceDue(id, at)));
    }
    Ok(subscribed)
}

/// Ends one ref's subscription, or with `None` all of them. A source goes with its last subscriber, unless the
/// subscribers of another source read its entries.
pub fn unsubscribe(
    state: &mut State,
    context: &Context,
    id_or_url: &str,
    reference: Option<&String>,
) -> Result<Unsubscribed, Rejection> {
    let mut source = lookup::require_for(state, id_or_url, reference)?;
    let id = source.id;
    let subscription = reference.and_then(|reference| lookup::subscription_of(state, id, reference)).cloned();
    if let Some(subscription) = &subscription {
        subscriptions::end(state, context, &mut source, subscription);
    }
    let refs_left = if reference.is_some() { source.subscribers.count() } else { 0 };
    if refs_left == 0 && !removal::is_needed_by_others(state, &source) {
        let is_unfinished = !removal::begin_removal(state, context, source);
        return Ok(Unsubscribed { id, subscription, refs_left, is_removed: true, is_unfinished });
    }
    if reference.is_none() {
        source.subscribers.has_operator = false;
        subscriptions::end_some(state, context, &mut source);
    }
    let is_unfinished = source.subscribers.count() > refs_left;
    sources::save(state, source);
    Ok(Unsubscribed { id, subscription, refs_left, is_removed: false, is_unfinished })
}

/// Does the next part of the work of [`unsubscribe`]. Returns whether there is more.
pub fn continue_unsubscribing(state: &mut State, context: &Context, id: SourceId) -> bool {
    let Some(mut source) = state.sources.get(&id).cloned() else { return false };
    if source.is_removed {
        return !removal::continue_removal(state, context, id);
    }
    subscriptions::end_some(state, context, &mut source);
    let has_more = source.subscribers.subscriptions > 0;
    sources::save(state, source);
    has_more
}

/// Makes a source due, ahead of its host's other polls. If `is_full`, that poll goes without validators and reads
/// every item anew.
pub fn refresh(state: &mut State, context: &Context, id_or_url: &str, is_full: bool) -> Result<Source, Rejection> {
    let id = lookup::require(state, id_or_url)?.id;
    let source = sources::update(state, id, |state, source| {
        source.refresh(context.now);
        source.is_hurried = true;
        if is_full {
            source.validators.clear();
            source.is_read_anew = true;
            source.revision += 1;
            sitemaps::clear_validators(state, id);
        }
    });
    let source = source.ok_or_else(lookup::no_such_source)?;
    match source.stopped() {
        Some(denial) if denial.rule == Rule::Publisher => Err(Fault::from(denial).into()),
        Some(denial) => Err(Rejection::Refused(denial.to_string())),
        None => Ok(source),
    }
}

/// Lifts the Retry-After of those among `candidates` that `host` owns.
pub fn lift_retry_after(state: &mut State, context: &Context, host: &str, candidates: &[SourceId]) {
    for &id in candidates {
        sources::update(state, id, |_, source| {
            if context.config.owner_of(&source.url) == host {
                source.lift_retry_after(context.now);
            }
        });
    }
}

pub fn cache_preview(state: &mut State, key: u64, preview: CachedPreview) {
    set_timer(state, preview.until, Timer::ForgetPreview(key));
    state.previews.put(key, preview);
}
