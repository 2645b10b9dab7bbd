//! What the commands about sources do to the data.

use url::Url;

use super::context::Context;
use super::lookup::{self, Rejection};
use super::queue::set_timer;
use super::result::JobResult;
use super::{polls, removal, sitemaps, sources};
use crate::http::Credentials;
use crate::model::ids::SourceId;
use crate::model::records::SourceState;
use crate::model::rule::Rule;
use crate::sources::source::Source;
use crate::state::State;
use crate::state::effects::Followup;
use crate::state::rows::{CachedPreview, Timer};
use crate::{limits, text};

/// What someone wants to subscribe to.
#[derive(Clone)]
pub struct NewSource {
    pub url: Url,
    /// Present, though perhaps empty, if the source is private.
    pub credentials: Option<Credentials>,
    pub title: Option<String>,
    pub tags: Vec<String>,
    /// Who subscribes. It is empty if nobody was named.
    pub reference: String,
}

impl NewSource {
    pub fn public(url: Url) -> Self {
        Self { url, credentials: None, title: None, tags: Vec::new(), reference: String::new() }
    }
}

pub struct Subscribed {
    pub source: Source,
    pub is_new: bool,
}

pub struct Unsubscribed {
    pub id: SourceId,
    pub refs_left: usize,
    /// Whether the source has entries left, for [`continue_removal`](super::continue_removal) to delete.
    pub is_unfinished: bool,
}

/// Finds or makes the source, and gives it the ref and the tags.
pub fn subscribe(state: &mut State, context: &Context, new: &NewSource) -> Subscribed {
    let known = lookup::source_at(state, &new.url, new.credentials.as_ref()).cloned();
    let is_new = known.is_none();
    let mut source = known.unwrap_or_else(|| create_source(state, context, new));
    if !source.refs.contains(&new.reference) {
        source.refs.push(new.reference.clone());
    }
    // A title that comes with a ref is that subscriber's own.
    if new.reference.is_empty() {
        source.label = new.title.as_ref().and_then(|title| text::line(title, limits::TITLE_CHARS)).or(source.label);
    }
    for tag in new.tags.iter().filter_map(|tag| text::line(tag, limits::NAME_CHARS)) {
        if source.tags.len() < limits::CATEGORIES && !source.tags.contains(&tag) {
            source.tags.push(tag);
        }
    }
    if is_new {
        state.sources.put(source.id, source.clone());
    } else {
        sources::save(state, source.clone());
    }
    Subscribed { source, is_new }
}

fn create_source(state: &mut State, context: &Context, new: &NewSource) -> Source {
    let mut numbering = state.numbering();
    let mut source = Source::new(numbering.next_source(), new.url.clone(), new.credentials.clone(), context.now);
    source.title = new.title.as_ref().and_then(|title| text::line(title, limits::TITLE_CHARS));
    source.apply_publisher_requests(&state.publishers());
    state.numbering.put((), numbering);
    state.addresses.put(source.address_at(&source.url), source.id);
    state.effects.followups.push(Followup::SourceDue(source.id, context.now));
    source
}

/// Subscribes, and takes the answer that `add` has already fetched as a new source's first poll.
pub fn add(
    state: &mut State,
    context: &Context,
    new: &NewSource,
    first_poll: Option<&JobResult>,
) -> Result<Subscribed, Rejection> {
    let subscribed = subscribe(state, context, new);
    let id = subscribed.source.id;
    if let Some(denial) = subscribed.source.stopped().filter(|denial| denial.rule == Rule::Publisher) {
        return Err(Rejection::Refused(denial.to_string()));
    }
    if let Some(result) = first_poll.filter(|_| subscribed.is_new) {
        let next = polls::conclude_poll(state, context, id, result);
        state.effects.followups.extend(next.map(|at| Followup::SourceDue(id, at)));
    } else if subscribed.source.state() == SourceState::Gone {
        sources::update(state, id, |_, source| source.refresh(context.now));
    }
    Ok(subscribed)
}

/// Drops one ref, or with `None` all of them. A source goes when its last ref does.
pub fn unsubscribe(
    state: &mut State,
    context: &Context,
    id_or_url: &str,
    reference: Option<&String>,
) -> Result<Unsubscribed, Rejection> {
    if let Ok(id) = id_or_url.parse()
        && state.sources.get(&id).is_some_and(|source| source.is_removed)
    {
        return Ok(Unsubscribed { id, refs_left: 0, is_unfinished: true });
    }
    // One URL may be both a public source and a private one, and then the ref tells which is meant.
    let found = lookup::find_all(state, id_or_url)?;
    let with_ref = found.iter().find(|source| reference.is_some_and(|reference| source.refs.contains(reference)));
    let mut source = with_ref.or(found.first()).ok_or_else(lookup::no_such_source)?.clone();
    let id = source.id;
    let refs_before = source.refs.len();
    source.refs.retain(|held| reference.is_some_and(|reference| reference != held));
    let refs_left = source.refs.len();
    if refs_left == refs_before {
        return Err(Rejection::NotFound(format!("source {id} has no such ref")));
    }
    if refs_left > 0 {
        sources::save(state, source);
        return Ok(Unsubscribed { id, refs_left, is_unfinished: false });
    }
    let is_gone = removal::begin_removal(state, context, source);
    Ok(Unsubscribed { id, refs_left, is_unfinished: !is_gone })
}

/// Makes a source due. If `is_full`, that poll goes without validators and reads every item anew.
pub fn refresh(state: &mut State, context: &Context, id_or_url: &str, is_full: bool) -> Result<Source, Rejection> {
    let id = lookup::require(state, id_or_url)?.id;
    let source = sources::update(state, id, |state, source| {
        source.refresh(context.now);
        if is_full {
            source.validators.clear();
            source.is_read_anew = true;
            sitemaps::clear_validators(state, id);
        }
    });
    let source = source.ok_or_else(lookup::no_such_source)?;
    match source.stopped() {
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
