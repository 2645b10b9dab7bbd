use kibar_core::model::records::{DeleteReason, RecordType};
use kibar_core::outcome::edit::Edit;
use kibar_core::parse::list::Listed;
use kibar_core::politeness::publisher::PublisherRequest;
use kibar_core::sources::subscribers::Naming;
use kibar_store::Change;

use super::*;
use crate::views::SourceView;
use crate::{Error, RefreshOptions, SourceFilter};

const FEED: &str = "http://a.test/feed";

fn subscribe(world: &World, user: &str, url: &str, tag: &str) {
    let title = Some(format!("{user}'s title"));
    let listed = Listed { url: url.into(), title, tags: vec![tag.into()], ..Listed::default() };
    world.command(async |engine| engine.commands.import(vec![listed], by_ref(user)).await.unwrap());
}

fn unsubscribe(world: &World, user: &str, url: &str) -> bool {
    world.command(async |engine| engine.commands.remove(url.into(), Leaver::Ref(user.into())).await.unwrap().removed)
}

fn sources_of(world: &World, user: &str) -> Vec<SourceView> {
    let filter = SourceFilter { reference: Some(user.into()), ..SourceFilter::default() };
    world.command(async |engine| engine.reads.sources(filter, None, 100).await.unwrap().items)
}

fn edit(world: &World, edit: Edit) -> Result<SourceView, Error> {
    world.command(async |engine| engine.commands.edit("s1".into(), edit).await)
}

fn deletions(world: &World, of: RecordType) -> Vec<DeleteReason> {
    let reason = |change| match change {
        Change::Delete(delete) if delete.of == of => Some(delete.reason),
        _ => None,
    };
    world.changes().filter_map(reason).collect()
}

#[test]
fn a_refs_title_and_tags_are_its_own_and_go_with_it() {
    let world = World::new("");
    world.web.serve(FEED, feed(&item("One", "/1")));
    subscribe(&world, "ada", FEED, "Health");
    subscribe(&world, "bob", FEED, "News");
    assert_eq!(world.sources()[0].record().title, None);
    let [view] = sources_of(&world, "bob").try_into().unwrap();
    let subscription = view.subscription.unwrap();
    assert_eq!(subscription.title.as_deref(), Some("bob's title"));
    assert_eq!(subscription.tags, ["News"]);
    assert_eq!(view.refs, ["bob"]);

    assert!(!unsubscribe(&world, "ada", FEED));
    assert_eq!(world.sources()[0].record().tags, [""; 0]);
    assert_eq!(deletions(&world, RecordType::Subscription), [DeleteReason::Removed]);
}

#[test]
fn removing_all_of_a_ref_leaves_what_others_read() {
    let world = World::new("");
    subscribe(&world, "ada", FEED, "");
    subscribe(&world, "ada", "http://b.test/feed", "");
    subscribe(&world, "bob", FEED, "");
    let removed = world.command(async |engine| engine.commands.remove_all("ada".into()).await.unwrap());
    assert_eq!(Vec::from_iter(removed.iter().map(|it| it.removed)), [false, true]);
    assert!(sources_of(&world, "ada").is_empty());
    assert_eq!(sources_of(&world, "bob").len(), 1);
}

#[test]
fn redirect_onto_another_source_keeps_that_one_while_either_has_a_subscriber() {
    let world = World::new("");
    let old = world.web.serve("http://a.test/old", Reply::redirect(301, FEED));
    world.web.serve(FEED, feed(&item("One", "/1")));
    subscribe(&world, "ada", &old, "");
    subscribe(&world, "bob", FEED, "");
    (0..3).for_each(|_| world.round(true));
    let [double, other] = world.sources().try_into().unwrap();
    assert_eq!(double.state(), SourceState::Held);
    assert_eq!(double.same_as(), Some(other.id));

    assert!(!unsubscribe(&world, "bob", FEED));
    world.web.serve(FEED, feed(&item("Two", "/2")));
    world.round(true);
    assert!(world.titles().contains(&"Two".to_owned()));
    assert!(unsubscribe(&world, "ada", &old));
    assert!(world.sources().is_empty());
}

#[test]
fn publisher_prefer_names_the_replacement_until_it_is_cleared() {
    let world = World::new("");
    subscribe(&world, "ada", FEED, "");
    let prefer = PublisherRequest::Prefer { url: world.web.serve("http://a.test/chosen", feed("")).parse().unwrap() };
    world.command(async |engine| engine.commands.apply_request("a.test", prefer, None, false).await.unwrap());
    let [held, chosen] = world.sources().try_into().unwrap();
    assert_eq!(held.record().same_as, Some(chosen.id));
    world.command(async |engine| engine.commands.clear_requests("a.test", None, None).await.unwrap());
    assert_eq!(world.sources()[0].record().same_as, None);
}

#[test]
fn publisher_purge_withdraws_entries_that_have_expired() {
    let world = World::new("storage.keep = '1d'");
    world.subscribe([world.web.serve(FEED, feed(&item("Old", "/1")))]);
    world.round(false);
    world.web.serve(FEED, feed(&item("New", "/2")));
    world.run_for(3 * DAY);
    assert_eq!(deletions(&world, RecordType::Entry), [DeleteReason::Expired]);
    world.command(async |engine| {
        engine.commands.apply_request("a.test", PublisherRequest::Block, None, true).await.unwrap()
    });
    assert_eq!(deletions(&world, RecordType::Entry), [DeleteReason::Withdrawn; 2]);
}

#[test]
fn an_edit_of_the_url_and_the_password_keeps_every_id() {
    let world = World::new("");
    let reply = feed(&item("One", "http://a.test/1"));
    world.web.serve(FEED, reply.clone());
    world.command(async |engine| engine.commands.add(FEED, Some("Bearer old"), Naming::default(), None).await.unwrap());
    let before = world.entries();
    let url = Some(world.web.serve("http://b.test/feed", reply));
    assert!(matches!(edit(&world, Edit { url: url.clone(), ..Edit::default() }), Err(Error::Invalid(_))));
    edit(&world, Edit { url, auth: Some("Bearer new".into()), ..Edit::default() }).unwrap();
    world.round(false);
    assert_eq!(world.web.select("b.test/feed", |seen| seen.header("authorization")), [Some("Bearer new".into())]);
    assert_eq!(world.entries(), before);
}

#[test]
fn one_ref_cannot_edit_what_another_reads() {
    let world = World::new("");
    subscribe(&world, "ada", FEED, "News");
    subscribe(&world, "bob", FEED, "News");
    let by_ada = Edit { reference: Some("ada".into()), ..Edit::default() };
    assert!(matches!(edit(&world, Edit { is_paused: Some(true), ..by_ada.clone() }), Err(Error::Refused(_))));
    let naming = Naming { title: None, tags: vec!["Daily".into()], dropped_tags: vec!["News".into()] };
    assert_eq!(edit(&world, Edit { naming, ..by_ada }).unwrap().subscription.unwrap().tags, ["Daily"]);
    assert_eq!(sources_of(&world, "bob")[0].subscription.as_ref().unwrap().tags, ["News"]);
}

#[test]
fn a_refs_pause_ends_when_another_subscribes() {
    let world = World::new("");
    subscribe(&world, "ada", FEED, "");
    let pause =
        Edit { reference: Some("ada".into()), is_paused: Some(true), interval: Some(Some(DAY)), ..Edit::default() };
    assert_eq!(edit(&world, pause).unwrap().record.state, SourceState::Paused);
    subscribe(&world, "bob", FEED, "");
    assert_eq!(world.sources()[0].state(), SourceState::New);
    assert_eq!(world.sources()[0].choices.interval, None);
}

#[test]
fn an_edited_url_is_free_of_the_old_sites_block_and_retry_after() {
    let world = World::new("");
    world.subscribe([world.web.serve(FEED, feed("<link>http://a.test/</link>"))]);
    world.round(false);
    world.web.serve(FEED, Reply::status(503).with("retry-after", 999_999));
    world.round(true);
    world.command(async |engine| {
        engine.commands.apply_request("a.test", PublisherRequest::Block, None, false).await.unwrap()
    });
    let url = Some(world.web.serve("http://b.test/feed", feed(&item("One", "/1"))));
    assert_eq!(edit(&world, Edit { url, ..Edit::default() }).unwrap().record.state, SourceState::New);
    world.round(false);
    assert_eq!(world.titles(), ["One"]);
}

#[test]
fn cadence_keeps_a_publishers_hint_through_an_edit_of_the_interval() {
    let world = World::new("");
    world.subscribe([world.web.serve(FEED, feed("").with("cache-control", "max-age=36000"))]);
    let began = world.now();
    world.round(false);
    let edited = edit(&world, Edit { interval: Some(Some(HOUR)), ..Edit::default() }).unwrap();
    assert!(edited.next_at >= Some(began + 10 * HOUR));
}

#[test]
fn order_keeps_a_refresh_first_through_its_redirect() {
    let world = World::new("");
    world.subscribe([world.web.serve(FEED, Reply::redirect(302, "http://b.test/feed"))]);
    world.web.serve("http://b.test/feed", feed(&item("One", "/1")).taking(20 * SECOND));
    world.serve(async |engine| {
        engine.commands.refresh(FEED.into(), RefreshOptions::default()).await.unwrap();
        sleep(10 * SECOND).await;
        assert!(world.sources()[0].schedule.is_hurried);
    });
}

#[test]
fn cadence_follows_an_edited_interval_but_never_below_the_policys() {
    for (asked, wanted) in [(2 * HOUR, 2 * HOUR), (MINUTE, 15 * MINUTE)] {
        let world = World::new("");
        world.feeds("a.test", 1);
        edit(&world, Edit { interval: Some(Some(asked)), ..Edit::default() }).unwrap();
        world.run_for(5 * HOUR);
        assert_waits(&world.web.waits("feed"), &[wanted; 2]);
    }
}

#[test]
fn a_paused_source_is_not_polled_until_it_is_resumed() {
    let world = World::new("");
    world.feeds("a.test", 1);
    for (is_paused, state, polls) in [(true, SourceState::Paused, 0), (false, SourceState::Active, 1)] {
        edit(&world, Edit { is_paused: Some(is_paused), ..Edit::default() }).unwrap();
        world.round(true);
        assert_eq!(world.sources()[0].state(), state);
        assert_eq!(world.web.paths("feed").len(), polls);
    }
}

#[test]
fn order_puts_a_refresh_ahead_of_the_hosts_backlog() {
    let world = World::new("");
    world.feeds("a.test", 20);
    world.web.serve("http://a.test/feed19", feed(&item("One", "/1")));
    world.serve(async |engine| {
        sleep(2 * SECOND).await;
        let options = RefreshOptions { is_full: false, waits: true };
        let view = engine.commands.refresh("http://a.test/feed19".into(), options).await.unwrap();
        assert_eq!(view.last_status, Some(200));
        assert_eq!(world.titles(), ["One"]);
        assert!(world.web.paths("feed").len() <= 3);
    });
    assert!(world.web.waits("").iter().all(|wait| *wait >= SECOND));
}

#[test]
fn retry_after_is_not_shortened_by_a_refresh_that_waits() {
    let world = World::new("");
    world.subscribe([world.web.serve(FEED, Reply::status(429).with("retry-after", 3600))]);
    let began = world.now();
    world.round(false);
    let options = RefreshOptions { is_full: false, waits: true };
    let Err(Error::Site(fault)) = world.command(async |engine| engine.commands.refresh(FEED.into(), options).await)
    else {
        panic!("it was not refused")
    };
    assert!(fault.retry_at >= Some(began + HOUR));
    assert_eq!(world.web.paths("feed").len(), 1);
}

#[test]
fn conditional_begins_with_the_validators_that_an_import_brings() {
    let world = World::new("");
    let listed = Listed {
        url: world.web.serve(FEED, Reply::status(304)),
        etag: Some("\"7\"".into()),
        private: true,
        auth: Some("Bearer hush".into()),
        ..Listed::default()
    };
    let imported =
        world.command(async |engine| engine.commands.import(vec![listed], Default::default()).await.unwrap());
    assert_eq!(imported[0].url, "http://a.test/[private]");
    world.round(false);
    let sent = world.web.select(FEED, |seen| ["if-none-match", "authorization"].map(|name| seen.header(name).unwrap()));
    assert_eq!(sent, [["\"7\"", "Bearer hush"]]);
    assert_eq!(world.sources()[0].state(), SourceState::Active);
}
