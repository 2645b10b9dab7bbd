//! The last look at the data before a job is sent: is it still wanted, and what goes with it?

use crate::config::{Config, Pages};
use crate::http::Header;
use crate::model::ids::SourceId;
use crate::model::job::{Job, Kind, Outcome, Task};
use crate::model::rule::{Denial, Rule, Wait};
use crate::sources::source::Source;
use crate::state::State;
use crate::state::rows::{Page, SiteIcon};
use crate::time::Time;

/// What a task adds to the request that every job has.
#[derive(Default)]
pub struct Extras {
    pub headers: Vec<Header>,
    pub form: Option<String>,
}

/// Returns what goes with the job's request, or how the job ends if it is not sent after all.
pub fn prepare(state: &State, config: &Config, job: &Job, now: Time) -> Result<Extras, Outcome> {
    if let Task::Poll(id) = job.task
        && let Some(source) = live_source(state, id)
    {
        // The source has been edited since, and is due again as it now is.
        if source.revision != job.revision {
            return Err(Outcome::Postponed(Wait::new(now, Rule::Order)));
        }
        let floor = source.floor(&state.publishers());
        if job.hop.count == 0 && floor.until > now {
            return Err(Outcome::Postponed(floor));
        }
    }
    let unwanted = || Outcome::Denied(Denial::new(Rule::Scope, "nothing wants it any more", None));
    extras_if_wanted(state, config, job).ok_or_else(unwanted)
}

fn extras_if_wanted(state: &State, config: &Config, job: &Job) -> Option<Extras> {
    let policy = || config.policy_for(&job.hop.url);
    match &job.task {
        Task::Poll(id) => Some(Extras { headers: live_source(state, *id)?.validators.headers().collect(), form: None }),
        Task::Child(id, key) => {
            let child = state.children.get(&(*id, *key));
            live_source(state, *id)?;
            Some(Extras { headers: child?.validators.headers().collect(), form: None })
        }
        Task::NewAddress(id) => {
            let address = live_source(state, *id)?.new_address.as_ref()?;
            (job.hop.count > 0 || address.url == job.hop.url).then(Extras::default)
        }
        Task::Page(key) => {
            let Page::Waiting { entries, .. } = state.pages.get(key)? else { return None };
            let is_wanted = entries.iter().any(|(entry, _)| live_source(state, entry.source_id()).is_some());
            (is_wanted && policy().pages != Pages::Never).then(Extras::default)
        }
        Task::Icon(site) => {
            let SiteIcon::Looking { sources, .. } = state.site_icons.get(site)? else { return None };
            let is_wanted = sources.iter().any(|id| live_source(state, *id).is_some());
            (is_wanted && policy().icons).then(Extras::default)
        }
        Task::Hub(token) => {
            let public_url = config.public.url.as_ref().filter(|_| config.websub.enabled)?;
            Some(Extras {
                headers: vec![("Content-Type".into(), b"application/x-www-form-urlencoded".into())],
                form: Some(state.hub_subscriptions.get(token)?.form(public_url, *token)),
            })
        }
        Task::Inquiry(_) => {
            let known = job.known_source.and_then(|id| state.sources.get(&id));
            Some(Extras { headers: known.iter().flat_map(|source| source.validators.headers()).collect(), form: None })
        }
        Task::Robots(_) | Task::Verdict(_) | Task::Delivery(_) => Some(Extras::default()),
    }
}

/// A publisher's request holds from the moment it is stored, before the source itself has been changed.
fn live_source(state: &State, id: SourceId) -> Option<&Source> {
    let publishers = state.publishers();
    state.sources.get(&id).filter(|source| source.may_be_polled(&publishers))
}

/// All the headers of a job's request: the rules **user-agent** and **signature**.
pub fn headers(
    job: &Job,
    config: &Config,
    signed: impl Iterator<Item = (&'static str, String)>,
    extras: Vec<Header>,
) -> Vec<Header> {
    let accept = match job.kind {
        Kind::Feed | Kind::Sitemap => {
            // Some servers answer 406 unless HTML is acceptable too.
            "application/atom+xml, application/rss+xml, application/feed+json, application/xml;q=0.9, \
             text/xml;q=0.9, text/html;q=0.2, */*;q=0.1"
        }
        Kind::Page => "text/html, application/xhtml+xml, */*;q=0.1",
        Kind::Icon => "image/*, */*;q=0.1",
        Kind::Robots => "text/plain, */*;q=0.1",
        Kind::Hub => "*/*",
    };
    let own = [("User-Agent", config.bot.user_agent()), ("Accept", accept.into()), ("Accept-Encoding", "gzip".into())];
    let mut headers: Vec<Header> =
        own.into_iter().chain(signed).map(|(name, value)| (name.into(), value.into())).collect();
    headers.extend(extras);
    headers.extend(job.credentials.iter().filter(|_| job.hop.at_home).flat_map(|credentials| credentials.headers()));
    headers
}
