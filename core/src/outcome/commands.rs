//! What the commands about sources do to the data.

use url::Url;

use super::context::{Context, Rejection, Stop};
use super::queue::set_timer;
use super::result::JobResult;
use super::{history, lookup, moves, polls, removal, sitemaps, sources, subscriptions};
use crate::http::{Credentials, Validators};
use crate::model::ids::SourceId;
use crate::model::records::{SourceState, Subscription};
use crate::model::rule::Rule;
use crate::sources::source::Source;
use crate::sources::subscribers::Naming;
use crate::state::effects::Followup;
use crate::state::rows::{CachedPreview, Timer};
use crate::state::{Loaded, WritesContent, WritesPages, WritesSitemaps, WritesSources};
use crate::text::digest;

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

/// The request that `add` has made.
pub struct Fetched {
    /// The URL that was given, or the present one of the source that it finds.
    pub asked: Url,
    pub result: JobResult,
}

impl Fetched {
    /// Where permanent redirects have led a request for this URL, if it was for this URL.
    pub fn move_from(&self, url: &Url) -> Option<&Url> {
        if self.asked != *url || !self.result.is_good_for_a_source() {
            return None;
        }
        self.result.job.hop.move_from(url, self.result.job.credentials.is_some())
    }

    /// Whether the answer is the source's own. What a URL finds may have changed since the request was sent.
    fn is_answer_of(&self, source: &Source) -> bool {
        let job = &self.result.job;
        job.credentials == source.credentials && (self.asked == source.url || job.hop.url == source.url)
    }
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
pub fn subscribe(state: &mut impl WritesContent, context: &Context, new: &NewSource) -> Loaded<Subscribed> {
    let reference = new.reference.as_deref();
    let known = lookup::source_to_join(state, &new.url, new.credentials.as_ref(), reference, context.now)?;
    let is_new = known.is_none();
    let mut source = match known {
        Some(known) => known,
        None => history::begin_anew(state, context, &new.url, new.credentials.as_ref())?,
    };
    let subscribers_before = source.subscribers.count();
    let subscription = subscriptions::subscribe(state, &mut source, reference, &new.naming)?;
    if is_new {
        source.subscribers.first_ref = reference.map_or(0, digest);
        source.reading.validators = new.validators.clone();
        // The operator's title stands in until the feed has given its own.
        source.about.title.clone_from(&source.choices.label);
    } else if source.subscribers.count() > subscribers_before {
        sources::share(state, context, &mut source, &new.validators);
    }
    sources::save(state, source.clone())?;
    Ok(Subscribed { source, is_new, subscription })
}

/// Subscribes, and takes the answer that `add` has fetched as a poll of the source.
pub fn add(
    state: &mut impl WritesContent,
    context: &Context,
    new: &NewSource,
    fetched: Option<&Fetched>,
) -> Result<Subscribed, Stop> {
    let subscribed = match fetched {
        Some(fetched) if fetched.asked == new.url && new.credentials.is_some() => {
            add_private(state, context, new, fetched)?
        }
        Some(fetched) if fetched.asked == new.url => add_public(state, context, new, fetched)?,
        _ => subscribe(state, context, new)?,
    };
    if let Some(denial) = subscribed.source.stopped().filter(|denial| denial.rule == Rule::Publisher) {
        return Err(Rejection::Site(denial.into()).into());
    }
    let id = subscribed.source.id;
    let source = sources::change(state, id, |source| {
        if source.state() == SourceState::Gone {
            source.refresh(context.now);
        }
    })?;
    if let Some((fetched, source)) = fetched.zip(source)
        && fetched.is_answer_of(&source)
        && let Some(next) = polls::conclude_poll(state, context, id, &fetched.result)?
    {
        state.effects().follow(Followup::SourceDue(id, next));
    }
    Ok(subscribed)
}

/// Subscribes to where permanent redirects have led, and has the URL that was given find that source too.
fn add_public(
    state: &mut impl WritesContent,
    context: &Context,
    new: &NewSource,
    fetched: &Fetched,
) -> Loaded<Subscribed> {
    // A source keeps a URL that it has left only for as long as that leads to it.
    let end = fetched.move_from(&new.url).unwrap_or(&new.url);
    for url in [&new.url, end] {
        if let Some(known) = lookup::source_at(state, url, None)?
            && known.url != fetched.result.job.hop.url
        {
            let id = known.id;
            sources::drop_former_url(state, id, url)?;
        }
    }
    let is_known = lookup::source_to_join(state, &new.url, None, new.reference.as_deref(), context.now)?.is_some();
    let subscribed =
        subscribe(state, context, &NewSource { url: if is_known { &new.url } else { end }.clone(), ..new.clone() })?;
    let is_free = lookup::source_at(state, &new.url, None)?.is_none();
    sources::update(state, subscribed.source.id, |state, source| {
        if is_free && !source.is_private() {
            sources::add_former_url(state, source, new.url.clone());
        }
        if source.moves.former_urls.contains(&new.url) {
            source.moves.redirect_seen_at = context.now;
        }
        Ok(())
    })?;
    Ok(subscribed)
}

/// A private source is the URL that was given, wherever that leads.
fn add_private(
    state: &mut impl WritesContent,
    context: &Context,
    new: &NewSource,
    fetched: &Fetched,
) -> Loaded<Subscribed> {
    let subscribed = subscribe(state, context, new)?;
    let end = fetched.move_from(&new.url).unwrap_or(&new.url);
    if subscribed.source.url != *end {
        sources::update(state, subscribed.source.id, |state, source| {
            source.start_afresh(context.now);
            moves::move_privately(state, context, source, end.clone())
        })?;
    }
    Ok(subscribed)
}

/// Ends subscriptions. A source is removed when its last subscriber leaves, unless the subscribers of another source
/// read its entries.
pub fn unsubscribe(
    state: &mut impl WritesContent,
    context: &Context,
    id_or_url: &str,
    leaver: &Leaver,
) -> Result<Unsubscribed, Stop> {
    let reference = if let Leaver::Ref(reference) = leaver { Some(reference.as_str()) } else { None };
    let mut source = lookup::require_for(state, id_or_url, reference)?;
    let id = source.id;
    if *leaver == Leaver::Operator && source.subscribers.subscriptions > 0 {
        let problem = format!(
            "source {id} has subscribers; give `ref` (--ref) to remove it for one, or `everyone` (--everyone) for all"
        );
        return Err(Rejection::Refused(problem).into());
    }
    let mut subscription = None;
    if let Some(reference) = reference
        && let Some(ended) = lookup::subscription_of(state, id, reference)?.cloned()
    {
        subscriptions::end(state, context, &mut source, &ended)?;
        subscription = Some(ended);
    }
    let refs_left = if reference.is_some() { source.subscribers.count() } else { 0 };
    if refs_left == 0 && !removal::is_needed_by_others(state, &source)? {
        let is_unfinished = !removal::begin_removal(state, context, source)?;
        return Ok(Unsubscribed { id, subscription, refs_left, is_removed: true, is_unfinished });
    }
    if reference.is_none() {
        subscriptions::end_operators(state, &mut source)?;
        subscriptions::end_some(state, context, &mut source)?;
    }
    let is_unfinished = source.subscribers.count() > refs_left;
    sources::save(state, source)?;
    Ok(Unsubscribed { id, subscription, refs_left, is_removed: false, is_unfinished })
}

/// Does the next part of the work of [`unsubscribe`]. Returns whether there is more.
pub fn continue_unsubscribing(state: &mut impl WritesContent, context: &Context, id: SourceId) -> Loaded<bool> {
    let Some(mut source) = state.sources.cloned(&id)? else { return Ok(false) };
    if source.is_removed {
        return Ok(!removal::continue_removal(state, context, id)?);
    }
    subscriptions::end_some(state, context, &mut source)?;
    let has_more = source.subscribers.subscriptions > 0;
    sources::save(state, source)?;
    Ok(has_more)
}

/// Makes a source due, ahead of its host's other polls. If `is_full`, that poll goes without validators and reads
/// every item anew.
pub fn refresh(
    state: &mut (impl WritesSources + WritesSitemaps),
    context: &Context,
    id_or_url: &str,
    is_full: bool,
) -> Result<SourceId, Stop> {
    let source = lookup::require(state, id_or_url)?;
    let id = source.id;
    let refreshed = sources::change(state, id, |source| {
        source.refresh(context.now);
        source.schedule.is_hurried = true;
        if is_full {
            source.reading.validators.clear();
            source.reading.is_read_anew = true;
            source.revision += 1;
        }
    })?
    .unwrap_or(source);
    if is_full {
        sitemaps::clear_validators(state, id)?;
    }
    match refreshed.stopped() {
        _ if refreshed.is_on_trial() => Ok(id),
        Some(denial) if denial.rule == Rule::Publisher => Err(Rejection::Site(denial.into()).into()),
        Some(denial) => Err(Rejection::Refused(denial.to_string()).into()),
        None => Ok(id),
    }
}

/// Lifts a source's Retry-After, if `host` still owns it.
pub fn lift_retry_after(state: &mut impl WritesSources, context: &Context, host: &str, id: SourceId) -> Loaded<()> {
    let lift = |source: &mut Source| {
        if context.config.owner_of(&source.url) == host {
            source.lift_retry_after(context.now);
        }
    };
    sources::change(state, id, lift).map(drop)
}

pub fn cache_preview(state: &mut impl WritesPages, key: u64, preview: CachedPreview) {
    set_timer(state, preview.until, Timer::ForgetPreview(key));
    state.previews_mut().put(key, preview);
}
