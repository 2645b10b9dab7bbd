//! The parser actor: inflates, decodes, parses and sanitises, on a thread of its own.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use actix::{Actor, Addr, Context, Handler};
use kibar_core::http::{Failure, Head, body};
use kibar_core::limits::{ICON_BYTES, NEW_ENTRIES, ROBOTS_BYTES};
use kibar_core::model::job::{Job, Kind, Outcome, Task};
use kibar_core::parse::page::Extent;
use kibar_core::parse::{self, Provenance, page};
use kibar_core::politeness::robots::Robots;
use kibar_core::{sources::icon, urls};

use crate::error::Result;
use crate::inbox::Inbox;
use crate::messages::{Fetched, Parsed};
use crate::node::Node;
use crate::panics;
use crate::store::{Read, keys};

pub struct Parser {
    pub node: Arc<Node>,
    pub storage: Inbox,
    /// The bodies that it has been given and not finished.
    pub load: Arc<AtomicUsize>,
}

/// All the parsers. A body goes to the one with the least to do, so that a huge one holds up no other.
#[derive(Clone)]
pub struct Parsers(pub Vec<(Addr<Parser>, Arc<AtomicUsize>)>);

impl Parsers {
    pub fn parse(&self, fetched: Fetched) {
        if let Some((parser, load)) = self.0.iter().min_by_key(|(_, load)| load.load(Ordering::Relaxed)) {
            load.fetch_add(1, Ordering::Relaxed);
            parser.do_send(fetched);
        }
    }
}

impl Actor for Parser {
    type Context = Context<Self>;
}

impl Handler<Fetched> for Parser {
    type Result = ();

    fn handle(&mut self, mut fetched: Fetched, _: &mut Context<Self>) {
        if let Outcome::Answered(response) = &mut fetched.outcome {
            let (raw, job) = (std::mem::take(&mut response.body), &fetched.job);
            let parsed =
                panics::contained("parser", urls::host_name(&job.hop.url), || self.parse(job, &response.head, &raw));
            match parsed.unwrap_or(Err(Failure::Panic)) {
                Ok(parsed) => fetched.parsed = parsed,
                Err(failure) => fetched.outcome = Outcome::Failed(failure),
            }
        }
        self.load.fetch_sub(1, Ordering::Relaxed);
        self.storage.put(fetched);
    }
}

impl Parser {
    fn parse(&self, job: &Job, head: &Head, raw: &[u8]) -> std::result::Result<Parsed, Failure> {
        let (config, url) = (&self.node.config, &job.hop.url);
        panics::trip("parser", url);
        Ok(match job.kind {
            Kind::Feed | Kind::Sitemap => self.node.or_fail(self.source(job, head, raw)).unwrap_or_default(),
            Kind::Robots => {
                let file = body::start(head, raw, ROBOTS_BYTES + 1)?;
                Parsed::Robots(Robots::parse(&file, &config.bot.name), file)
            }
            Kind::Page => {
                let policy = config.policy_for(url);
                Parsed::Page(page::read(head, raw, url, Extent::of(&policy))?.shortened(&policy))
            }
            Kind::Icon => {
                icon::recognise(url, &body::whole(head, raw, ICON_BYTES)?).map_or(Parsed::Nothing, Parsed::Icon)
            }
            Kind::Hub => Parsed::Nothing,
        })
    }

    fn source(&self, job: &Job, head: &Head, raw: &[u8]) -> Result<Parsed> {
        let (Node { config, store, .. }, digest) = (&*self.node, body::digest(head, raw));
        let (source, validators) = match job.task {
            Task::Poll(id) => (Some(id), store.get(&keys::source(id))?.map(|source| source.validators)),
            Task::Child(id, child) => {
                (Some(id), store.get(&keys::children(id).number(child))?.map(|child| child.validators))
            }
            Task::Delivery(id) => (Some(id), None),
            _ => (None, None),
        };
        if validators.is_some_and(|validators| validators.body_digest == digest) {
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
        let known = source.map(|id| store.fingerprints(id)).transpose()?.unwrap_or_default();
        let known: HashSet<u64> = known.iter().map(|known| known.digest).collect();
        let mut changed: Vec<_> = document.items.iter_mut().filter(|item| !known.contains(&item.digest)).collect();
        changed.sort_by_key(|item| std::cmp::Reverse(item.date()));
        changed.into_iter().take(NEW_ENTRIES).for_each(|item| item.prepare(config.policy.store_content));
        Ok(Parsed::Document(document, digest))
    }
}
