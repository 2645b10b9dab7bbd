//! The parser actor: inflates, decodes, parses and sanitises, on a thread of its own.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use actix::{Actor, Addr, Context, Handler};
use kibar_core::http::{Failure, Head, body};
use kibar_core::limits::{ICON_BYTES, NEW_ENTRIES};
use kibar_core::model::job::{Job, Kind, Outcome, Task};
use kibar_core::outcome::Parsed;
use kibar_core::parse::page::Extent;
use kibar_core::parse::{self, ParsedItem, Provenance, page};
use kibar_core::sources::icon;
use kibar_core::state::{Selection, State};
use kibar_core::urls;
use kibar_store::Store;

use super::inbox::Inbox;
use super::messages::Finished;
use crate::error::Result;
use crate::observe::panics;
use crate::settings::Settings;
use crate::shutdown::Shutdown;

pub struct Parser {
    pub store: Arc<dyn Store>,
    pub settings: Arc<Settings>,
    pub shutdown: Shutdown,
    pub storage: Inbox,
    /// The bodies that it has been given and not finished.
    pub load: Arc<AtomicUsize>,
}

/// All the parsers. A body goes to the one with the least to do, so that a huge one holds up no other.
#[derive(Clone)]
pub struct Parsers(pub Vec<(Addr<Parser>, Arc<AtomicUsize>)>);

impl Parsers {
    pub fn parse(&self, finished: Finished) {
        if let Some((parser, load)) = self.0.iter().min_by_key(|(_, load)| load.load(Ordering::Relaxed)) {
            load.fetch_add(1, Ordering::Relaxed);
            parser.do_send(finished);
        }
    }
}

impl Actor for Parser {
    type Context = Context<Self>;
}

impl Handler<Finished> for Parser {
    type Result = ();

    fn handle(&mut self, mut finished: Finished, _: &mut Context<Self>) {
        let result = &mut finished.result;
        if let Outcome::Answered(response) = &mut result.outcome {
            let raw = std::mem::take(&mut response.body);
            let host = urls::host_name(&result.job.hop.url);
            let parsed = panics::contained("parser", host, || self.parse(&result.job, &response.head, &raw));
            match parsed.unwrap_or(Err(Failure::Panic)) {
                Ok(parsed) => result.parsed = parsed,
                Err(failure) => result.outcome = Outcome::Failed(failure),
            }
        }
        self.load.fetch_sub(1, Ordering::Relaxed);
        self.storage.put_result(finished);
    }
}

impl Parser {
    fn parse(&self, job: &Job, head: &Head, raw: &[u8]) -> std::result::Result<Parsed, Failure> {
        let url = &job.hop.url;
        panics::trip("parser", url);
        Ok(match job.kind {
            Kind::Feed | Kind::Sitemap => self.shutdown.on_error(self.parse_source(job, head, raw)).unwrap_or_default(),
            Kind::Page => {
                let policy = self.settings.config.policy_for(url);
                Parsed::Page(page::read(head, raw, url, Extent::of(&policy))?.shortened(&policy))
            }
            Kind::Icon => {
                icon::recognise(url, &body::whole(head, raw, ICON_BYTES)?).map_or(Parsed::Nothing, Parsed::Icon)
            }
            // A host reads its robots.txt itself, and a hub's answer has nothing to read.
            Kind::Robots | Kind::Hub => Parsed::Nothing,
        })
    }

    fn parse_source(&self, job: &Job, head: &Head, raw: &[u8]) -> Result<Parsed> {
        let config = &self.settings.config;
        let digest = body::digest(head, raw);
        if self.store.read(|state| last_body_digest(state, &job.task))? == Some(digest) {
            return Ok(Parsed::Unchanged);
        }
        // Relative links must not carry a private URL's secret into the exports.
        let url = if job.credentials.is_some() { &urls::on_origin(&job.hop.url, "/") } else { &job.hop.url };
        let from =
            Provenance { url, zone: config.zone_for(url), max_feed_size: config.network.max_feed_size.0 as usize };
        let mut document = match parse::source(head, raw, from) {
            Ok(document) => Box::new(document),
            Err(what) => return Ok(Parsed::NotASource(what)),
        };
        // Storage decides what is new. This only spares its thread the sanitising of what surely will be.
        let known = self.store.read(|state| known_digests(state, &job.task, &document.items))?;
        let mut changed: Vec<_> = document.items.iter_mut().filter(|item| !known.contains(&item.digest)).collect();
        changed.sort_by_key(|item| Reverse(item.date()));
        for item in changed.into_iter().take(NEW_ENTRIES) {
            item.prepare(config.policy.store_content);
        }
        Ok(Parsed::Document(document, digest))
    }
}

fn last_body_digest(state: &State, task: &Task) -> Option<u64> {
    match *task {
        Task::Poll(id) => Some(state.sources.get(&id)?.validators.body_digest),
        Task::Child(id, child) => Some(state.children.get(&(id, child))?.validators.body_digest),
        _ => None,
    }
}

/// Returns the digests of the stored entries that these items could be.
fn known_digests(state: &mut State, task: &Task, items: &[ParsedItem]) -> HashSet<u64> {
    let (Task::Poll(source) | Task::Child(source, _) | Task::Delivery(source)) = *task else { return HashSet::new() };
    state.select(Selection::matching(source, items));
    state.fingerprints_of(source).into_iter().map(|(_, known)| known.digest).collect()
}
