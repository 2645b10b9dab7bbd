//! The parser actor: inflates, decodes, parses and sanitises, on a thread of its own.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use actix::{Actor, Addr, Context, Handler};
use kibar_core::http::{Failure, Head, body};
use kibar_core::limits::{ICON_BYTES, NEW_ENTRIES};
use kibar_core::model::ids::SourceId;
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
        let previous = self.store.read(|state| previous_reading(state, &job.task))?.unwrap_or_default();
        if previous.body_digest == Some(digest) {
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
        let known = match previous.entries_of {
            Some(source) => self.store.read(|state| known_digests(state, source, &document.items))?,
            None => HashSet::new(),
        };
        let mut changed: Vec<_> = document.items.iter_mut().filter(|item| !known.contains(&item.digest)).collect();
        changed.sort_by_key(|item| Reverse(item.date()));
        for item in changed.into_iter().take(NEW_ENTRIES) {
            item.prepare(config.policy.store_content);
        }
        Ok(Parsed::Document(document, digest))
    }
}

/// What is known of a document from the times that it was read before.
#[derive(Default)]
struct PreviousReading {
    body_digest: Option<u64>,
    /// Its source, if that has ever had an entry.
    entries_of: Option<SourceId>,
}

fn previous_reading(state: &State, task: &Task) -> Option<PreviousReading> {
    let (Task::Poll(id) | Task::Child(id, _) | Task::Delivery(id)) = *task else { return None };
    let source = state.sources.get(&id)?;
    let validators = match *task {
        Task::Poll(_) => Some(&source.validators),
        Task::Child(_, key) => state.children.get(&(id, key)).map(|child| &child.validators),
        _ => None,
    };
    Some(PreviousReading {
        body_digest: validators.map(|validators| validators.body_digest),
        entries_of: (source.last_entry_number > 0).then_some(id),
    })
}

/// Returns the digests of the stored entries that these items could be.
fn known_digests(state: &mut State, source: SourceId, items: &[ParsedItem]) -> HashSet<u64> {
    state.select(Selection::matching(source, items));
    state.fingerprints_of(source).into_iter().map(|(_, known)| known.digest).collect()
}
