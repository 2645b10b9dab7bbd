//! The last look at the data before a job is sent: is it still wanted, and what goes with it?

use crate::config::{Config, Pages};
use crate::http::{Header, Validators};
use crate::model::ids::SourceId;
use crate::model::job::{Job, Outcome, Task};
use crate::model::rule::{Denial, Rule, Wait};
use crate::politeness::publisher::Publishers;
use crate::sources::source::Source;
use crate::state::rows::{ArticlePage, SiteIcon};
use crate::state::{Loaded, Tables, all};
use crate::time::Time;

/// What a task adds to the request that every job has.
#[derive(Default)]
pub struct Extras {
    pub headers: Vec<Header>,
    pub form: Option<String>,
}

impl Extras {
    fn with(validators: &Validators) -> Self {
        Self { headers: validators.headers().collect(), form: None }
    }
}

/// What goes with a job's request, or how the job ends if it is not sent after all.
pub type Prepared = Result<Extras, Outcome>;

fn unwanted() -> Outcome {
    Outcome::Denied(Denial::new(Rule::Scope, "nothing wants it any more", None))
}

pub fn prepare(state: &Tables, config: &Config, job: &Job, now: Time) -> Loaded<Prepared> {
    let policy = config.policy_for(&job.hop.url);
    let extras = match &job.task {
        Task::Poll(id) => {
            let Some(source) = state.sources.get(id)? else { return Ok(Err(unwanted())) };
            return Ok(prepare_poll(source, &state.publishers, job, now));
        }
        Task::Child(id, key) => match state.children.get(&(*id, *key))? {
            Some(child) if is_any_live(state, [*id])? => Some(Extras::with(&child.validators)),
            _ => None,
        },
        Task::NewAddress(id) => {
            let address = state.sources.get(id)?.and_then(|source| source.moves.new_address.as_ref());
            let is_named = address.is_some_and(|address| job.hop.count > 0 || address.url == job.hop.url);
            (is_named && is_any_live(state, [*id])?).then(Extras::default)
        }
        _ if job.wants_article && !policy.full_text => None,
        Task::Page(key) => match state.pages.get(key)? {
            Some(ArticlePage::Waiting { entries, article_for, .. })
                if policy.pages != Pages::Never || job.wants_article =>
            {
                let waiting = entries.iter().map(|(entry, _)| entry).chain(article_for);
                is_any_live(state, waiting.map(|entry| entry.source_id()))?.then(Extras::default)
            }
            _ => None,
        },
        Task::Icon(site) => match state.site_icons.get(site)? {
            Some(SiteIcon::Looking { sources, .. }) if policy.icons => {
                is_any_live(state, sources.clone())?.then(Extras::default)
            }
            _ => None,
        },
        Task::Hub(token) => match (state.hub_subscriptions.get(token)?, &config.public.url) {
            (Some(subscription), Some(public_url)) if config.websub.enabled => Some(Extras {
                headers: vec![("Content-Type".into(), b"application/x-www-form-urlencoded".into())],
                form: Some(subscription.form(public_url, *token)),
            }),
            _ => None,
        },
        Task::Inquiry(_) if let Some(id) = job.known_source => Some(
            state.sources.get(&id)?.map_or_else(Extras::default, |source| Extras::with(&source.reading.validators)),
        ),
        Task::Inquiry(_) | Task::Robots(_) | Task::Verdict(_) | Task::Delivery(_) => Some(Extras::default()),
    };
    Ok(extras.ok_or_else(unwanted))
}

/// As [`prepare`], for a poll whose source is at hand. A publisher's request holds from the moment it is stored, before
/// the source itself has been changed.
pub fn prepare_poll(source: &Source, publishers: &Publishers, job: &Job, now: Time) -> Prepared {
    if !source.may_be_polled(publishers) {
        return Err(unwanted());
    }
    // The source has been edited since, and is due again as it now is.
    if source.revision != job.revision {
        return Err(Outcome::Postponed(Wait::new(now, Rule::Order)));
    }
    let floor = source.floor(publishers);
    if job.hop.count == 0 && floor.until > now {
        return Err(Outcome::Postponed(floor));
    }
    Ok(Extras::with(&source.reading.validators))
}

fn is_any_live(state: &Tables, ids: impl IntoIterator<Item = SourceId>) -> Loaded<bool> {
    let sources = all(ids.into_iter().map(|id| state.sources.get(&id)))?;
    Ok(sources.into_iter().flatten().any(|source| source.may_be_polled(&state.publishers)))
}
