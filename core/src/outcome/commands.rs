//! What the commands about sources do to the data.

use url::Url;

use super::context::Context;
use super::lookup;
use super::queue::set_timer;
use super::rejection::Rejection;
use super::result::JobResult;
use super::{history, polls, removal, sitemaps, sources, subscriptions};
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

/// What `add` has learnt from its request.
#[derive(Clone, Copy, Default)]
pub struct Fetched<'a> {
    /// Where permanent redirects have led from the URL that was given.
    pub moved_to: Option<&'a Url>,
    /// The source that the URL has found until now, if the URL no longer leads there.
    pub has_left: Option<SourceId>,
    pub result: Option<&'a JobResult>,
}

/// Whose subscriptions `remove` ends.
#[derive(Clone, Debug, PartialEq)]
pub enum Leaver {
    Ref(String),
    /// This is refused if the source has other subscribers.
    Operator,
    Everyone,
}

/// Finds or makes the source, and subscribes to it.
pub fn subscribe(state: &mut State, context: &Context, new: &NewSource) -> Subscribed {
    let reference = new.reference.as_deref();
    let known = lookup::source_to_join(state, &new.url, new.credentials.as_ref(), reference);
    let is_new = known.is_none();
    let mut source = known.unwrap_or_else(|| history::begin_anew(state, context, &new.url, new.credentials.as_ref()));
    let subscribers_before = source.subscribers.count();
    let subscription = subscriptions::subscribe(state, &mut source, reference, &new.naming);
    if is_new {
        source.validators = new.validators.clone();
        // The operator's title stands in until the feed has given its own.
        source.title.clone_from(&source.label);
    } else if source.subscribers.count() > subscribers_before {
        sources::share(state, context, &mut source, &new.validators);
    }
    sources::save(state, source.clone());
    Subscribed { source, is_new, subscription }
}

/// Subscribes, and takes the answer that `add` has fetched as a poll of the source.
pub fn add(state: &mut State, context: &Context, new: &NewSource, fetched: Fetched) -> Result<Subscribed, Rejection> {
    let subscribed = match new.credentials {
        Some(_) => add_private(state, context, new, fetched),
        None => add_public(state, context, new, fetched),
    };
    let id = subscribed.source.id;
    if let Some(denial) = subscribed.source.stopped().filter(|denial| denial.rule == Rule::Publisher) {
        return Err(Fault::from(denial).into());
    }
    sources::update(state, id, |_, source| {
        if source.state() == SourceState::Gone {
            source.refresh(context.now);
        }
    });
    if let Some(result) = fetched.result {
        let next = polls::conclude_poll(state, context, id, result);
        state.effects.followups.extend(next.map(|at| Followup::SourceDue(id, at)));
    }
    Ok(subscribed)
}

/// Subscribes to where permanent redirects have led, and has the URL that was given find that source too.
fn add_public(state: &mut State, context: &Context, new: &NewSource, fetched: Fetched) -> Subscribed {
    if let Some(left) = fetched.has_left {
        sources::drop_former_url(state, left, &new.url);
    }
    let Some(moved_to) = fetched.moved_to else { return subscribe(state, context, new) };
    let subscribed = subscribe(state, context, &NewSource { url: moved_to.clone(), ..new.clone() });
    if lookup::source_at(state, &new.url, None).is_none() {
        sources::update(state, subscribed.source.id, |state, source| {
            sources::add_former_url(state, context, source, new.url.clone());
        });
    }
    subscribed
}

/// A private source is the URL that was given, wherever that leads.
fn add_private(state: &mut State, context: &Context, new: &NewSource, fetched: Fetched) -> Subscribed {
    let subscribed = subscribe(state, context, new);
    if fetched.moved_to.is_some() || fetched.has_left.is_some() {
        sources::update(state, subscribed.source.id, |_, source| {
            source.move_privately(fetched.moved_to.unwrap_or(&new.url).clone(), context.now);
            source.start_afresh(context.now);
        });
    }
    subscribed
}

/// Ends subscriptions. A source is removed when its last subscriber leaves, unless the subscribers of another source
/// read its entries.
pub fn unsubscribe(
    state: &mut State,
    context: &Context,
    id_or_url: &str,
    leaver: &Leaver,
) -> Result<Unsubscribed, Rejection> {
    let reference = if let Leaver::Ref(reference) = leaver { Some(reference.as_str()) } else { None };
    let mut source = lookup::require_for(state, id_or_url, reference)?;
    let id = source.id;
    if *leaver == Leaver::Operator && source.subscribers.subscriptions > 0 {
        return Err(Rejection::Refused(format!(
            "source {id} has subscribers; give `ref` to remove it for one of them, or `everyone` to remove it for all"
        )));
    }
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
        subscriptions::end_operators(state, &mut source);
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
        _ if source.is_on_trial() => Ok(source),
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
