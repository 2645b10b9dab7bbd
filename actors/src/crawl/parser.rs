//! The parser actor: inflates, decodes, parses and sanitises, on a thread of its own.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use actix::{Actor, ActorFutureExt, Addr, AsyncContext, Context, Handler, WrapFuture};
use kibar_core::http::{Failure, Head, body};
use kibar_core::limits::ICON_BYTES;
use kibar_core::model::job::{Job, Kind, Outcome, Task};
use kibar_core::outcome::reading::{KnownEntries, PreviousReading, prepare_items};
use kibar_core::outcome::{JobResult, Parsed};
use kibar_core::parse::{self, Document, Provenance, page};
use kibar_core::sources::icon;
use kibar_core::state::{Loaded, Tables};
use kibar_core::urls;

use super::inbox::Inbox;
use super::memory::{Memory, Reservation};
use super::messages::{Finished, Ping};
use super::permits::Permit;

use crate::node::Node;
use crate::observe::panics;

pub struct Parser {
    pub node: Arc<Node>,
    pub storage: Inbox,
    /// The bodies that it has been given and not finished.
    pub load: Arc<AtomicUsize>,
    pub memory: Memory,
    /// The one parser that reads long documents, so that they hold up no short one. It has none itself.
    pub long_parser: Option<Addr<Parser>>,
}

/// The parsers that get each body first. It goes to the one with the least to do.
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

    fn handle(&mut self, mut finished: Finished, ctx: &mut Context<Self>) {
        let is_parsed = self.parse_into(&mut finished.result);
        if let Some(long_parser) = &self.long_parser {
            self.load.fetch_sub(1, Ordering::Relaxed);
            if !is_parsed {
                finished.permit.iter_mut().for_each(Permit::try_move_to_slow_pool);
                return long_parser.do_send(finished);
            }
        }
        // While storage is behind, the parser waits with this one document and makes no more.
        let size = finished.result.parsed.document().map_or(0, Document::size);
        if let Some(reservation) = self.memory.try_hold_parsed(size) {
            return self.pass_on(finished, reservation);
        }
        let memory = self.memory.clone();
        let held = async move { memory.hold_parsed(size).await };
        ctx.wait(held.into_actor(self).map(|reservation, this, _| this.pass_on(finished, reservation)));
    }
}

impl Handler<Ping> for Parser {
    type Result = ();

    fn handle(&mut self, _: Ping, _: &mut Self::Context) {}
}

impl Parser {
    fn pass_on(&self, mut finished: Finished, reservation: Reservation) {
        finished.permit.get_or_insert_default().memory = reservation;
        self.storage.put_result(finished);
    }

    /// Replaces the body with what it means. Returns `false` if it is left for the parser of long documents.
    fn parse_into(&self, result: &mut JobResult) -> bool {
        let Outcome::Answered(response) = &mut result.outcome else { return true };
        let host = urls::host_name(&result.job.hop.url);
        let parsed = panics::contained("parser", host, || self.parse(&result.job, &response.head, &response.body));
        match parsed.unwrap_or(Err(Failure::Panic)) {
            Ok(None) => return false,
            Ok(Some(parsed)) => {
                response.body = Vec::new();
                result.parsed = parsed;
            }
            Err(failure) => result.outcome = Outcome::Failed(failure),
        }
        true
    }

    fn parse(&self, job: &Job, head: &Head, raw: &[u8]) -> Result<Option<Parsed>, Failure> {
        let url = &job.hop.url;
        panics::trip("parser", url);
        Ok(Some(match job.kind {
            Kind::Feed | Kind::Sitemap => {
                return Ok(self.parse_source(job, head, raw));
            }
            // Finding an article takes long enough to hold up feeds.
            Kind::Page if job.wants_article && self.long_parser.is_some() => return Ok(None),
            Kind::Page if job.wants_article => {
                let (facts, article) = page::read_whole(head, raw, url, &self.node.config())?;
                Parsed::Page(facts, Some(article))
            }
            Kind::Page => Parsed::Page(page::read(head, raw, url, &self.node.config())?, None),
            Kind::Icon => {
                icon::recognise(url, &body::whole(head, raw, ICON_BYTES)?).map_or(Parsed::Nothing, Parsed::Icon)
            }
            // A host reads its robots.txt itself, and a hub's answer has nothing to read.
            Kind::Robots | Kind::Hub => Parsed::Nothing,
        }))
    }

    fn parse_source(&self, job: &Job, head: &Head, raw: &[u8]) -> Option<Parsed> {
        let config = &self.node.config();
        // Relative links must not carry a private URL's secret into the exports.
        let url = if job.credentials.is_some() { &urls::on_origin(&job.hop.url, "/") } else { &job.hop.url };
        let from = Provenance::new(url, config);
        let digest = from.digest(head, raw);
        let previous = match self.node.copies.of_poll(job) {
            Some(source) => PreviousReading::of_poll(&source),
            None => self.look_up(|state| PreviousReading::of(state, &job.task)),
        };
        if previous.body_digest == Some(digest) {
            return Some(Parsed::Unchanged);
        }
        let known = OnceCell::new();
        let known_items =
            |count| known.get_or_init(|| self.look_up(|state| KnownEntries::of(state, &previous, count))).skippable();
        let from = Provenance { known_items: &known_items, ..from };
        let read = match self.long_parser {
            Some(_) => parse::short_source(head, raw, from),
            None => Some(parse::source(head, raw, from)),
        };
        match read {
            None => None,
            Some(Err(what)) => Some(Parsed::NotASource(what)),
            Some(Ok(mut document)) => {
                if !matches!(job.task, Task::NewAddress(_)) {
                    prepare_items(
                        &mut document.items,
                        known.get_or_init(KnownEntries::default),
                        config.policy.store_content,
                        self.node.clock.wall(),
                    );
                }
                Some(Parsed::Document(Box::new(document), digest))
            }
        }
    }

    /// What the parser reads from the store only saves work, so it goes on without that if the read fails.
    fn look_up<T: Default>(&self, question: impl FnMut(&Tables) -> Loaded<T>) -> T {
        self.node.shutdown.on_error(self.node.store.read(question)).unwrap_or_default()
    }
}
