//! A seeded model of strangers who share one node. They add, import, edit and remove, publicly and privately, while
//! sites redirect, lapse and return. After each step, no timeline holds what its own URL and credentials never led to,
//! and no ref's command has changed anything for another.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use kibar_core::model::ids::SubscriptionId;
use kibar_core::model::records::Subscription;
use kibar_core::outcome::edit::Edit;
use kibar_core::parse::list::Listed;
use kibar_core::sources::subscribers::Naming;
use kibar_core::time::{DAY, MINUTE};

use super::*;

const REFS: [&str; 3] = ["ada", "bob", "eve"];
const URLS: [&str; 5] =
    ["http://a.test/free", "http://a.test/key1", "http://a.test/key2", "http://b.test/feed", "http://c.test/feed"];
const CREDENTIALS: [&str; 3] = ["", "Bearer one", "Bearer two"];

#[derive(Clone, Copy, Debug)]
enum Behaviour {
    /// Lists one post, which has this number and names the URL and the credentials that it was served for.
    Serves(u32),
    Redirects(&'static str),
    /// As `Serves`, with an `itunes:new-feed-url`.
    PointsTo(u32, &'static str),
    Fails(u16),
}

/// A URL with its credentials, or with `None` a public one.
type Given = (&'static str, Option<&'static str>);

/// All that one ref can see of a subscription.
struct Sight {
    subscription: Subscription,
    titles: BTreeSet<String>,
    is_held: bool,
    is_held_up: bool,
}

struct Model {
    world: World,
    random: fastrand::Rng,
    sites: Rc<RefCell<BTreeMap<&'static str, Behaviour>>>,
    /// Each URL with another that it has ever sent its readers to.
    leads: BTreeSet<(&'static str, &'static str)>,
    given: BTreeMap<SubscriptionId, BTreeSet<Given>>,
    steps: Vec<String>,
}

fn reply(url: &str, behaviour: Behaviour, credentials: &str) -> Reply {
    let post = |number| {
        let title = format!("{url}|{credentials}|{number}");
        item(&title, &format!("http://posts.test/{:x}", kibar_core::text::digest(&title)))
    };
    match behaviour {
        Behaviour::Serves(number) => feed(&post(number)),
        Behaviour::Redirects(to) => Reply::redirect(301, to),
        Behaviour::PointsTo(number, to) => {
            let namespace = "xmlns:itunes='http://www.itunes.com/dtds/podcast-1.0.dtd'";
            feed(&format!("<itunes:new-feed-url {namespace}>{to}</itunes:new-feed-url>{}", post(number)))
        }
        Behaviour::Fails(status) => Reply::status(status),
    }
}

impl Model {
    fn new(seed: u64) -> Self {
        let world = World::new("");
        let sites = Rc::new(RefCell::new(BTreeMap::from(URLS.map(|url| (url, Behaviour::Serves(0))))));
        for url in URLS {
            let sites = sites.clone();
            world.web.route(url, move |request| {
                reply(url, sites.borrow()[url], &web::header(request, "authorization").unwrap_or_default())
            });
        }
        let random = fastrand::Rng::with_seed(seed);
        Self {
            world,
            random,
            sites,
            leads: BTreeSet::new(),
            given: BTreeMap::new(),
            steps: vec![format!("seed {seed}")],
        }
    }

    fn pick<const N: usize>(&mut self, choices: [&'static str; N]) -> &'static str {
        choices[self.random.usize(..N)]
    }

    fn step(&mut self) {
        match self.random.u8(..10) {
            0..3 => self.change_a_site(),
            3..5 => self.poll(),
            _ => self.command(),
        }
        self.assert_that_no_entry_has_strayed();
    }

    fn change_a_site(&mut self) {
        let url = self.pick(URLS);
        let other = self.pick(URLS);
        let number = self.steps.len() as u32;
        let behaviour = match self.random.u8(..10) {
            0..5 if other != url => Behaviour::Redirects(other),
            5 => Behaviour::PointsTo(number, other),
            6 => Behaviour::Fails([401, 404, 410][self.random.usize(..3)]),
            _ => Behaviour::Serves(number),
        };
        if let Behaviour::Redirects(to) | Behaviour::PointsTo(_, to) = behaviour {
            self.leads.insert((url, to));
        }
        self.steps.push(format!("{url} {behaviour:?}"));
        self.sites.borrow_mut().insert(url, behaviour);
    }

    fn poll(&mut self) {
        self.steps.push("three polls".into());
        self.world.pass(if self.random.u8(..3) == 0 { 8 * DAY } else { 2 * MINUTE });
        for _ in 0..3 {
            self.world.round(true);
        }
    }

    fn command(&mut self) {
        let reference = self.pick(REFS);
        let given = (self.pick(URLS), self.random.bool().then(|| self.pick(CREDENTIALS)));
        let own = self.random.choice(self.world.subscriptions_of(reference));
        let others = Vec::from_iter(REFS.into_iter().filter(|other| *other != reference));
        let before = Vec::from_iter(others.iter().flat_map(|other| self.sights(other)));
        let kind = self.random.u8(..10);
        self.steps.push(format!("{reference}: command {kind} with {given:?} on {own:?}"));
        let subscription = match (kind, own) {
            (0..2, Some(own)) => self.edit_address(&own, given),
            (2, Some(own)) => self
                .edit(&own, Edit { is_paused: Some(self.steps.len().is_multiple_of(2)), ..Edit::default() })
                .and(None),
            (3, Some(own)) => self.remove(&own),
            (4..6, _) => self.import(reference, given),
            _ => self.add(reference, given),
        };
        if let Some(subscription) = subscription {
            self.given.entry(subscription.id).or_default().insert(given);
        }
        let after = Vec::from_iter(others.iter().flat_map(|other| self.sights(other)));
        self.assert_unchanged(&before, &after);
    }

    fn naming(&self, reference: &str) -> Naming {
        Naming { title: Some(reference.into()), tags: vec![reference.into()], dropped_tags: Vec::new() }
    }

    fn add(&self, reference: &str, (url, private): Given) -> Option<Subscription> {
        let naming = self.naming(reference);
        let added =
            self.world.command(async |engine| engine.commands.add(url, private, naming, Some(reference.into())).await);
        added.ok()?.subscription
    }

    fn import(&self, reference: &str, (url, private): Given) -> Option<Subscription> {
        let tags = vec![reference.into()];
        let listed = Listed {
            url: url.into(),
            tags,
            private: private.is_some(),
            auth: private.map(Into::into),
            ..Listed::default()
        };
        let imported = self.world.command(async |engine| engine.commands.import(vec![listed], by_ref(reference)).await);
        imported.unwrap().remove(0).subscription
    }

    fn edit_address(&mut self, own: &Subscription, (url, private): Given) -> Option<Subscription> {
        let edited =
            self.edit(own, Edit { url: Some(url.into()), auth: private.map(Into::into), ..Edit::default() })?;
        // An edit that gives no credentials keeps those that the ref gave before.
        let given = self.given.entry(own.id).or_default();
        if private.is_none() {
            given.extend(Vec::from_iter(given.iter().map(|(_, credentials)| (url, *credentials))));
        }
        Some(edited)
    }

    fn edit(&self, own: &Subscription, edit: Edit) -> Option<Subscription> {
        let edit = Edit { reference: Some(own.reference.clone()), ..edit };
        self.world.command(async |engine| engine.commands.edit(own.source.to_string(), edit).await).ok()?.subscription
    }

    fn remove(&self, own: &Subscription) -> Option<Subscription> {
        let leaver = Leaver::Ref(own.reference.clone());
        self.world.command(async |engine| engine.commands.remove(own.source.to_string(), leaver).await).unwrap();
        None
    }

    fn sights(&self, reference: &str) -> Vec<Sight> {
        let mut sights = Vec::new();
        for subscription in self.world.subscriptions_of(reference) {
            let source = self.world.store.source(subscription.source).unwrap().unwrap().record();
            let original = source.same_as.map(|id| self.world.store.source(id).unwrap().unwrap().record());
            sights.push(Sight {
                titles: self.world.titles_through(source.id),
                is_held: source.same_as.is_some(),
                is_held_up: original.iter().chain([&source]).any(|it| it.state.to_string() == "paused"),
                subscription,
            });
        }
        sights
    }

    fn assert_unchanged(&self, before: &[Sight], after: &[Sight]) {
        let steps = self.steps.join("\n");
        assert_eq!(before.len(), after.len(), "{steps}");
        for (before, after) in before.iter().zip(after) {
            assert_eq!(before.subscription, after.subscription, "{steps}");
            assert!(before.is_held_up || !after.is_held_up, "{:?} is paused:\n{steps}", after.subscription);
            // The request of an `add` may show that a site has ended its redirect, as the next poll would.
            let may_have_come_back = before.is_held && after.titles.iter().any(|title| !before.titles.contains(title));
            let has_lost_nothing = after.titles.is_superset(&before.titles) || before.is_held && !after.is_held;
            assert!(has_lost_nothing || may_have_come_back, "{:?} has lost entries:\n{steps}", after.subscription);
        }
    }

    fn assert_that_no_entry_has_strayed(&self) {
        for Sight { subscription, titles, .. } in REFS.iter().flat_map(|reference| self.sights(reference)) {
            let given = &self.given[&subscription.id];
            for title in titles {
                let [url, credentials, _] = Vec::from_iter(title.split('|'))[..] else { panic!("{title}") };
                let was_served = |(start, own): &Given| {
                    self.reach_of(start).contains(url) && (credentials.is_empty() || *own == Some(credentials))
                };
                assert!(given.iter().any(was_served), "{subscription:?} has {title}:\n{}", self.steps.join("\n"));
            }
        }
    }

    /// The URLs that this one has ever led to, itself included.
    fn reach_of(&self, start: &'static str) -> BTreeSet<&'static str> {
        let mut reach = BTreeSet::from([start]);
        while let Some((_, to)) = self.leads.iter().find(|(from, to)| reach.contains(from) && !reach.contains(to)) {
            reach.insert(to);
        }
        reach
    }
}

fn run(seeds: std::ops::Range<u64>) {
    for seed in seeds {
        let mut model = Model::new(seed);
        for _ in 0..30 {
            model.step();
        }
    }
}

#[test]
fn private_and_history_keep_strangers_apart() {
    run(0..20);
}

#[test]
#[ignore = "takes minutes"]
fn private_and_history_keep_strangers_apart_on_many_seeds() {
    run(20..1000);
}
