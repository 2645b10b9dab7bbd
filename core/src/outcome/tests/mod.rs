//! Outcomes with plain values: a state in memory stands for the whole store.

mod commands;
mod identity;
mod polls;
mod routing;
mod skipping;
mod warnings;

use std::convert::Infallible;
use std::time::Duration;

use super::commands::{NewSource, subscribe};
use super::{Context, JobResult, Parsed, Rejection, Stop, jobs};
use crate::config::Config;
use crate::http::{Head, Response};
use crate::model::identity::KnownItem;
use crate::model::ids::SourceId;
use crate::model::job::Outcome;
use crate::model::mode::Mode;
use crate::model::rule::{Rule, Wait};
use crate::parse::{self, Provenance};
use crate::sources::source::Source;
use crate::state::{Loaded, State, Tables, WritesSitemaps, WritesSources, all};
use crate::time::{Jitter, Time};

const FEED: &str = "http://a.test/feed";

struct Case {
    state: State,
    config: Config,
    now: Time,
}

impl Case {
    fn new(settings: &str) -> Self {
        let config = Config::parse(&format!("policy.icons = false\n{settings}")).unwrap();
        Self { state: State::new(Default::default()), config, now: Time::from_secs(20_000 * 86_400) }
    }

    /// Keeps the changes of the outcome before. Those of this one stay in the state to be looked at.
    fn apply<T>(&mut self, mut outcome: impl FnMut(&mut State, &Context) -> Loaded<T>) -> T {
        self.state.keep_changes();
        let context = Context {
            config: &self.config,
            mode: Mode::Serve,
            now: self.now,
            wall: self.now,
            round_began: None,
            jitter: Jitter(0),
            entropy: [7; 32],
        };
        self.state.decide(|_| Ok::<_, Infallible>(()), |state| outcome(state, &context)).unwrap()
    }

    fn try_apply<T>(
        &mut self,
        mut outcome: impl FnMut(&mut State, &Context) -> Result<T, Stop>,
    ) -> Result<T, Rejection> {
        self.apply(|state, context| Stop::split(outcome(state, context)))
    }

    fn pass(&mut self, span: Duration) {
        self.now = self.now + span;
    }

    fn subscribe(&mut self, url: &str, reference: &str) -> SourceId {
        let reference = (!reference.is_empty()).then(|| reference.into());
        let new = NewSource { reference, ..NewSource::new(url.parse().unwrap(), None) };
        self.apply(|state, context| subscribe(state, context, &new)).source.id
    }

    fn source(&self, id: SourceId) -> &Source {
        self.state.sources.get(&id).unwrap().unwrap()
    }

    /// Concludes a poll that got this status, and for a 200 a feed with items given as (title, path).
    fn poll(&mut self, id: SourceId, status: u16, items: &[(&str, &str)]) {
        let items = items.iter().map(|(title, path)| format!("<item><title>{title}</title><link>{path}</link></item>"));
        self.poll_with(id, status, &String::from_iter(items));
    }

    /// As [`Self::poll`], with the feed's items in XML.
    fn poll_with(&mut self, id: SourceId, status: u16, items: &str) {
        let parsed = if status == 200 { self.parse(id, items, &[]) } else { Parsed::Nothing };
        self.conclude(id, status, parsed);
    }

    /// Reads a feed of these items, and skips those that are `known`.
    fn parse(&self, id: SourceId, items: &str, known: &[KnownItem]) -> Parsed {
        let body = format!("<rss version='2.0'><channel>{items}</channel></rss>");
        let from =
            Provenance { known_items: &|_| known.to_vec(), ..Provenance::new(&self.source(id).url, &self.config) };
        Parsed::Document(Box::new(parse::source(&Head::default(), body.as_bytes(), from).unwrap()), 1)
    }

    fn conclude(&mut self, id: SourceId, status: u16, parsed: Parsed) {
        let job = self.source(id).job(Wait::new(self.now, Rule::Cadence));
        let outcome = Outcome::Answered(Response { head: Head { status, headers: Vec::new() }, body: Vec::new() });
        let result = JobResult { parsed, ..JobResult::new(Some("a.test".into()), job, outcome) };
        self.apply(|state, context| jobs::conclude(state, context, &result));
    }

    /// All entries, each as its id and its title.
    fn entries(&self) -> Vec<String> {
        let entries = self.state.entries.in_memory(..).into_iter();
        entries.map(|(id, entry)| format!("{id} {}", entry.fields.title.as_deref().unwrap_or_default())).collect()
    }

    /// The ids that the last outcome has deleted.
    fn deleted(&self) -> Vec<&str> {
        self.state.effects.history.deletions.iter().map(|(delete, _)| delete.id.as_str()).collect()
    }
}

#[test]
fn a_decision_is_run_again_until_all_that_it_reads_is_loaded() {
    let mut state = State::new(Default::default());
    let mut trips = Vec::new();
    let load = |state: &mut Tables| {
        trips.push(state.remembered.missing());
        for (source, number) in state.remembered.missing().into_iter().filter(|(_, number)| *number < 3) {
            state.remembered.load((source, number), vec![number + 10]);
        }
        Ok::<_, Infallible>(())
    };
    let key = |number| (SourceId::default(), number);
    let found = state.decide(load, |state| {
        let attempt = state.remembered.in_memory(..).len() as u64;
        state.remembered_mut().put(key(90 + attempt), Vec::new());
        let pointers = all([1, 2].map(|n| Ok(state.remembered.get(&key(n))?.unwrap()[0])))?;

        all(pointers.iter().map(|n| Ok(state.remembered.get(&key(*n))?.is_some())))
    });
    assert_eq!(found, Ok(vec![false, false]));
    assert_eq!(trips, [[key(1), key(2)], [key(11), key(12)]]);
    assert_eq!(Vec::from_iter(state.remembered.changes().map(|change| *change.key)), [key(92)]);
}
