//! The last look at the store before a job is sent: is it still wanted, and what goes with it?

use kibar_core::config::Pages;
use kibar_core::http::Header;
use kibar_core::model::ids::SourceId;
use kibar_core::model::job::{Job, Kind, Outcome, Task, Urgency};
use kibar_core::model::rule::{Denial, Rule};

use crate::error::Result;
use crate::net::Request;
use crate::node::{Node, random_bytes};
use crate::store::values::{Page, SiteIcon};
use crate::store::{Read, keys};

/// What a task adds to the headers that every request has.
#[derive(Default)]
pub struct Extras {
    headers: Vec<Header>,
    form: Option<String>,
}

/// What goes with the job's request, or how the job ends if it is not sent after all.
pub fn prepare(node: &Node, job: &Job) -> Result<std::result::Result<Extras, Outcome>> {
    let (store, publishers, policy) = (&node.store, node.store.publishers(), node.config.policy_for(&job.hop.url));
    let live = |id: SourceId| -> Result<_> {
        let source = store.get(&keys::source(id))?;
        Ok(source.and_then(|mut source| {
            source.apply_publisher_requests(&publishers);
            source.stopped().is_none().then_some(source)
        }))
    };
    let any_live = |ids: Vec<SourceId>| -> Result<_> {
        Ok(ids.into_iter().find_map(|id| live(id).transpose()).transpose()?.map(|_| Extras::default()))
    };
    let with = |headers: Vec<Header>| Extras { headers, form: None };
    let extras = match job.task {
        Task::Poll(id) => match live(id)? {
            Some(source) if job.hop.count == 0 && source.floor(&publishers).until > node.clock.now() => {
                return Ok(Err(Outcome::Postponed(source.floor(&publishers))));
            }
            source => source.map(|source| with(source.validators.headers().collect())),
        },
        Task::Child(id, child) => live(id)?
            .and(store.get(&keys::children(id).number(child))?)
            .map(|child| with(child.validators.headers().collect())),
        Task::Page(key) => match store.get(&keys::page(key))? {
            Some(Page::Waiting { entries, .. }) => {
                any_live(entries.iter().map(|(entry, _)| entry.source_id()).collect())?
                    .filter(|_| policy.pages != Pages::Never)
            }
            _ => None,
        },
        Task::Icon(ref site) => match store.get(&keys::site_icon(site))? {
            Some(SiteIcon::Looking { sources, .. }) => any_live(sources)?.filter(|_| policy.icons),
            _ => None,
        },
        Task::Hub(token) => {
            let public = node.config.public.url.as_ref().filter(|_| node.config.websub.enabled);
            store.get(&keys::subscription(token))?.zip(public).map(|(subscription, public)| Extras {
                headers: vec![("Content-Type".into(), b"application/x-www-form-urlencoded".into())],
                form: Some(subscription.form(public, token)),
            })
        }
        Task::Robots(_) | Task::Inquiry(_) | Task::Verdict(_) | Task::Delivery(_) => Some(Extras::default()),
    };
    Ok(extras.ok_or_else(|| Outcome::Denied(Denial::new(Rule::Scope, "nothing wants it any more", None))))
}

/// The request itself: the rules **user-agent** and **signature**. Signing is done now, for each hop anew.
pub fn build(node: &Node, job: &Job, extras: Extras) -> Request {
    let accept = match job.kind {
        Kind::Feed | Kind::Sitemap => {
            "application/atom+xml, application/rss+xml, application/feed+json, application/xml;q=0.9, */*;q=0.8"
        }
        Kind::Page => "text/html, application/xhtml+xml, */*;q=0.1",
        Kind::Icon => "image/*, */*;q=0.1",
        Kind::Robots => "text/plain, */*;q=0.1",
        Kind::Hub => "*/*",
    };
    let own =
        [("User-Agent", node.config.bot.user_agent()), ("Accept", accept.into()), ("Accept-Encoding", "gzip".into())];
    let signed =
        node.signer.iter().flat_map(|signer| signer.request(&job.hop.url, node.clock.wall(), &random_bytes::<64>()));
    let mut headers: Vec<Header> =
        own.into_iter().chain(signed).map(|(name, value)| (name.into(), value.into())).collect();
    // The extras may be those of a job whose robots.txt is being fetched first.
    let extras = if job.kind == Kind::Robots { Extras::default() } else { extras };
    headers.extend(extras.headers);
    headers.extend(job.credentials.iter().filter(|_| job.hop.at_home).flat_map(|credentials| credentials.headers()));
    Request { url: job.hop.url.clone(), headers, body: extras.form, is_interactive: job.urgency == Urgency::FirstAdd }
}
