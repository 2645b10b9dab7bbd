//! The rules that keep users apart, case by case. `strangers` tries them at random.

use kibar_core::model::records::SourceState;
use kibar_core::outcome::edit::Edit;
use kibar_core::parse::list::Listed;
use kibar_core::sources::subscribers::Naming;
use kibar_core::time::{DAY, MINUTE};

use super::*;
use crate::Error;
use crate::views::{Added, ImportStatus, Imported};

const BLOG: &str = "http://blog.test/feed";
const PLATFORM: &str = "http://platform.test/feed";

fn posts(titles: &[&str]) -> Reply {
    feed(&String::from_iter(titles.iter().map(|title| item(title, &format!("http://posts.test/{title}")))))
}

fn add(world: &World, user: &str, url: &str, private: Option<&str>) -> Added {
    world.command(async |engine| engine.commands.add(url, private, Naming::default(), Some(user.into())).await.unwrap())
}

fn import(world: &World, listed: Listed, options: ImportOptions) -> Imported {
    world.command(async |engine| engine.commands.import(vec![listed], options).await.unwrap()).remove(0)
}

fn listed(url: &str) -> Listed {
    Listed { url: url.into(), ..Listed::default() }
}

fn edit(world: &World, user: &str, source: &str, edit: Edit) -> Result<(), Error> {
    let edit = Edit { reference: Some(user.into()), ..edit };
    world.command(async |engine| engine.commands.edit(source.into(), edit).await.map(drop))
}

fn leave(world: &World, user: &str, url: &str) {
    world.command(async |engine| engine.commands.remove(url.into(), Leaver::Ref(user.into())).await.unwrap());
}

fn redirect_for_three_polls(world: &World, from: &str, to: &str) {
    world.web.serve(from, Reply::redirect(301, to));
    (0..3).for_each(|_| world.round(true));
}

fn world_with_a_held_blog() -> World {
    let world = World::new("");
    add(&world, "ada", &world.web.serve(BLOG, posts(&["own"])), None);
    add(&world, "bob", &world.web.serve(PLATFORM, posts(&["advert"])), None);
    redirect_for_three_polls(&world, BLOG, PLATFORM);
    assert_eq!(world.sources()[0].state(), SourceState::Held);
    world
}

#[test]
fn private_sources_that_lapse_to_one_url_stay_apart_and_come_back() {
    let world = World::new("");
    let free = world.web.serve("http://a.test/free", posts(&["free"]));
    for user in ["ada", "bob"] {
        let url = world.web.serve(&format!("http://a.test/{user}"), posts(&[user]));
        add(&world, user, &url, Some(""));
        redirect_for_three_polls(&world, &url, &free);
    }
    add(&world, "eve", &free, Some(""));
    assert_eq!(world.timeline("bob"), ["bob", "free"]);
    assert_eq!(world.timeline("eve"), ["free"]);

    world.pass(5 * MINUTE);
    let renewed = add(&world, "ada", &world.web.serve("http://a.test/ada", posts(&["renewed"])), Some(""));
    assert_eq!(renewed.status, ImportStatus::Known);
    assert_eq!(world.timeline("ada"), ["ada", "free", "renewed"]);
}

#[test]
fn private_sources_that_are_edited_to_one_url_stay_apart_and_are_found_by_their_own() {
    let world = World::new("");
    let free = world.web.serve("http://a.test/free", posts(&["free"]));
    for user in ["ada", "bob"] {
        let url = world.web.serve(&format!("http://a.test/{user}"), posts(&[user]));
        add(&world, user, &url, Some(""));
        edit(&world, user, &url, Edit { url: Some(free.clone()), ..Edit::default() }).unwrap();
    }
    add(&world, "eve", &free, Some(""));
    world.round(true);
    assert_eq!(["ada", "bob"].map(|user| world.timeline(user)), [["ada", "free"], ["bob", "free"]]);
    assert_eq!(world.timeline("eve"), ["free"]);
    leave(&world, "ada", &free);
    assert!(!world.titles().contains(&"ada".to_owned()));
}

#[test]
fn private_urls_in_a_list_find_their_own_source() {
    let world = World::new("");
    let url = world.web.serve("http://a.test/rss?auth=hush", posts(&["paid"]));
    let added = add(&world, "ada", &url, Some("ada:secret"));
    for spelling in [url.as_str(), "http://ada:secret@a.test/rss?auth=hush"] {
        let imported = import(&world, listed(spelling), by_ref("ada"));
        assert_eq!((imported.id, imported.url.as_str()), (Some(added.source.id), "http://a.test/[private]"));
    }
    assert_eq!(import(&world, listed(&url), by_ref("eve")).status, ImportStatus::Added);
}

#[test]
fn private_imports_change_only_new_sources() {
    let world = World::new("");
    import(&world, listed(BLOG), by_ref("ada"));
    let privately = ImportOptions { is_private: true, ..by_ref("ada") };
    assert_eq!(import(&world, listed(BLOG), privately.clone()).url, BLOG);
    assert_eq!(import(&world, listed(PLATFORM), privately).url, "http://platform.test/[private]");
}

#[test]
fn private_credentials_follow_an_upgrade_to_https_and_no_other_change_of_origin() {
    for (target, wanted) in [("https://a.test/feed", Some("Bearer hush".to_owned())), ("https://b.test/feed", None)] {
        let world = World::new("");
        world.web.serve(target, posts(&["paid"]));
        add(&world, "ada", &world.web.serve("http://a.test/feed", Reply::redirect(301, target)), Some("Bearer hush"));
        assert_eq!(world.web.select(target, |seen| seen.header("authorization")), [wanted]);
    }
}

#[test]
fn private_by_an_edit_leaves_the_url_in_no_record_or_request() {
    let world = World::new("");
    let url = world.web.serve("http://a.test/rss?auth=hush", posts(&["paid"]));
    add(&world, "ada", &url, None);
    add(&world, "bob", &url, None);
    let make_private = || edit(&world, "ada", &url, Edit { makes_private: true, ..Edit::default() });
    assert!(matches!(make_private(), Err(Error::Refused(_))));
    leave(&world, "bob", &url);
    let article = world.entries()[0].article;
    make_private().unwrap();

    let requests = world.command(async |engine| engine.reads.requests("a.test", None).await.unwrap().items);
    assert_eq!(requests[1].url, "http://a.test/[private]");
    assert_eq!(world.sources()[0].record().url, "http://a.test/[private]");
    assert_ne!(world.entries()[0].article, article);
}

#[test]
fn history_keeps_a_planted_post_from_those_who_add_preview_or_move_to_the_real_feed() {
    for planter in ["http://planter.test/feed", "http://blog.test/@planter"] {
        let world = World::new("");
        add(&world, "eve", &world.web.serve(planter, posts(&["planted"])), None);
        redirect_for_three_polls(&world, planter, &world.web.serve(BLOG, posts(&["real"])));
        let previewed = world.command(async |engine| engine.commands.preview(BLOG).await.unwrap()).entries.items;
        assert_eq!(Vec::from_iter(previewed.into_iter().filter_map(|entry| entry.title)), ["real"]);

        add(&world, "bob", &world.web.serve(PLATFORM, posts(&["old"])), None);
        redirect_for_three_polls(&world, PLATFORM, BLOG);
        add(&world, "ada", &world.web.serve(BLOG, posts(&["next", "real"])), None);
        world.round(true);
        assert_eq!(world.timeline("ada"), ["next", "real"]);
        assert_eq!(world.timeline("bob"), ["next", "old", "real"]);
        assert_eq!(world.timeline("eve"), ["next", "planted", "real"]);
        leave(&world, "eve", BLOG);
        assert!(!world.titles().contains(&"planted".to_owned()));
    }
}

#[test]
fn history_is_not_hidden_by_a_304_to_the_planters_validators() {
    let world = World::new("");
    add(&world, "eve", &world.web.serve(PLATFORM, posts(&["planted"]).with("etag", "\"1\"")), None);
    world.web.route(BLOG, |request| match web::header(request, "if-none-match") {
        Some(_) => Reply::status(304),
        None => posts(&["real"]).with("etag", "\"1\""),
    });
    redirect_for_three_polls(&world, PLATFORM, BLOG);
    add(&world, "ada", BLOG, None);
    assert_eq!(world.timeline("ada"), ["real"]);
}

#[test]
fn history_lets_a_newcomer_join_a_moved_source_whose_entries_are_all_listed() {
    let world = World::new("");
    add(&world, "ada", &world.web.serve(PLATFORM, posts(&["one"])), None);
    redirect_for_three_polls(&world, PLATFORM, &world.web.serve(BLOG, posts(&["two", "one"])));
    assert_eq!(add(&world, "bob", BLOG, None).status, ImportStatus::Known);
}

#[test]
fn redirect_that_has_ended_frees_a_held_source_on_add_on_refresh_and_within_a_week() {
    let triggers: [fn(&World); 3] = [
        |world| drop(add(world, "eve", BLOG, None)),
        |world| {
            world.command(async |engine| engine.commands.refresh(BLOG.into(), Default::default()).await.unwrap());
            world.round(false);
        },
        |world| world.run_for(8 * DAY),
    ];
    for trigger in triggers {
        let world = world_with_a_held_blog();
        world.web.serve(BLOG, posts(&["back"]));
        world.pass(5 * MINUTE);
        trigger(&world);
        assert_eq!(world.sources()[0].state(), SourceState::Active);
        assert_eq!(world.timeline("ada"), ["back", "own"]);
    }
}

#[test]
fn redirect_that_goes_on_costs_a_held_source_one_request_a_week() {
    let world = world_with_a_held_blog();
    world.web.seen.borrow_mut().clear();
    world.run_for(15 * DAY);
    assert_eq!(world.web.paths(BLOG).len(), 2);
    assert_eq!(world.sources()[0].state(), SourceState::Held);
}

#[test]
fn redirect_onto_a_source_that_is_gone_is_tried_again_at_once() {
    let world = world_with_a_held_blog();
    world.web.serve(BLOG, posts(&["back"]));
    world.web.serve(PLATFORM, Reply::status(410));
    world.round(true);
    assert_eq!(world.sources()[0].state(), SourceState::Active);
}

#[test]
fn redirect_that_has_ended_gives_the_old_url_a_source_of_its_own() {
    let world = World::new("");
    add(&world, "ada", &world.web.serve(BLOG, posts(&["own"])), None);
    redirect_for_three_polls(&world, BLOG, &world.web.serve(PLATFORM, posts(&["advert"])));
    world.pass(5 * MINUTE);
    assert_eq!(add(&world, "bob", BLOG, None).status, ImportStatus::Known);
    world.pass(5 * MINUTE);
    add(&world, "eve", &world.web.serve(BLOG, posts(&["back"])), None);
    assert_eq!(world.timeline("eve"), ["back"]);
}

#[test]
fn conditional_drops_imported_validators_for_a_subscriber_who_lacks_their_entries() {
    let world = World::new("");
    import(&world, Listed { etag: Some("\"7\"".into()), ..listed(&world.web.serve(BLOG, posts(&[]))) }, by_ref("eve"));
    import(&world, listed(BLOG), by_ref("ada"));
    world.round(false);
    assert_eq!(world.web.select(BLOG, |seen| seen.header("if-none-match")), [None]);
}

#[test]
fn the_operator_removes_what_refs_subscribe_to_only_for_everyone() {
    let world = World::new("");
    import(&world, listed(BLOG), by_ref("ada"));
    let remove = |leaver| world.command(async |engine| engine.commands.remove(BLOG.into(), leaver).await);
    assert!(matches!(remove(Leaver::Operator), Err(Error::Refused(_))));
    assert!(remove(Leaver::Everyone).unwrap().removed);
}

#[test]
fn history_lets_no_url_that_once_redirected_to_a_source_plant_entries_in_it() {
    let world = World::new("");
    add(&world, "ada", &world.web.serve(BLOG, posts(&["own"])), None);
    let alias = world.web.serve("http://eve.test/alias", Reply::redirect(301, BLOG));
    add(&world, "eve", &alias, None);
    world.web.serve(&alias, posts(&["planted"]));
    add(&world, "eve", &world.web.serve("http://eve.test/other", Reply::redirect(301, &alias)), None);
    world.round(true);
    assert_eq!(world.timeline("ada"), ["own"]);
    assert_eq!(world.sources()[0].url.as_str(), BLOG);
}

#[test]
fn history_lets_no_slow_answer_land_in_a_source_that_its_url_has_joined_meanwhile() {
    let world = World::new("");
    add(&world, "ada", &world.web.serve(BLOG, posts(&["own"])), None);
    let slow = world.web.serve("http://slow.test/feed", posts(&["planted"]).taking(20 * SECOND));
    let alias = world.web.serve("http://eve.test/alias", Reply::redirect(302, &slow));
    world.serve(async |engine| {
        let add = async || engine.commands.add(&alias, None, Naming::default(), Some("eve".into())).await.unwrap();
        let add_again = async {
            sleep(5 * SECOND).await;
            world.web.serve(&alias, Reply::redirect(301, BLOG));
            add().await
        };
        tokio::join!(add(), add_again);
    });
    assert_eq!(world.timeline("ada"), ["own"]);
}

#[test]
fn history_trusts_a_redirect_for_a_week_when_a_list_names_its_url() {
    let world = World::new("");
    world.web.serve(PLATFORM, posts(&["advert"]));
    add(&world, "ada", &world.web.serve(BLOG, Reply::redirect(301, PLATFORM)), None);
    assert_eq!(import(&world, listed(BLOG), by_ref("bob")).status, ImportStatus::Known);
    world.pass(8 * DAY);
    assert_eq!(import(&world, listed(BLOG), by_ref("eve")).status, ImportStatus::Added);
}

#[test]
fn private_sources_are_found_by_their_subscribers_where_they_have_moved_to() {
    let world = World::new("");
    let moved = world.web.serve("http://a.test/new?key=hush", posts(&["paid"]));
    let added = add(&world, "ada", &world.web.serve("http://a.test/old", Reply::redirect(301, &moved)), Some(""));
    assert_eq!(import(&world, listed(&moved), by_ref("ada")).id, Some(added.source.id));
}

#[test]
fn private_by_an_edit_hides_the_url_of_a_poll_that_is_under_way() {
    let world = World::new("");
    let url = world.web.serve("http://a.test/rss?auth=hush", posts(&["paid"]).taking(Duration::from_secs(10)));
    import(&world, listed(&url), ImportOptions::default());
    let requests = world.serve(async |engine| {
        sleep(Duration::from_secs(5)).await;
        engine.commands.edit(url.clone(), Edit { makes_private: true, ..Edit::default() }).await.unwrap();
        sleep(MINUTE).await;
        engine.reads.requests("a.test", None).await.unwrap().items
    });
    assert_eq!(requests[1].url, "http://a.test/[private]");
    assert!(requests.iter().all(|sent| !sent.url.contains("hush")));
}

#[test]
fn a_ref_cannot_undo_the_operators_pause() {
    let world = World::new("");
    add(&world, "ada", &world.web.serve(BLOG, posts(&["own"])), None);
    let pause = |is_paused| Edit { is_paused: Some(is_paused), ..Edit::default() };
    edit(&world, "ada", BLOG, pause(true)).unwrap();
    edit(&world, "ada", BLOG, pause(false)).unwrap();
    world.command(async |engine| engine.commands.edit(BLOG.into(), pause(true)).await.unwrap());
    assert!(matches!(edit(&world, "ada", BLOG, pause(false)), Err(Error::Refused(_))));
    assert_eq!(world.sources()[0].state(), SourceState::Paused);
}

#[test]
fn an_entry_that_is_asked_for_with_a_ref_must_be_in_its_timeline() {
    let world = World::new("");
    add(&world, "ada", &world.web.serve(BLOG, posts(&["own"])), None);
    add(&world, "bob", &world.web.serve(PLATFORM, posts(&["paid"])), Some(""));
    let title = |id, user| world.command(async |engine| engine.reads.entry_for(id, Some(user)).await.ok()?.title);
    assert_eq!([title("e1-1", "ada"), title("e2-1", "bob")].map(Option::unwrap), ["own", "paid"]);
    assert_eq!([title("e2-1", "ada"), title("e1-1", "bob")], [None, None]);
}

#[test]
fn a_newcomer_does_not_wait_long_for_the_entries_that_imported_validators_cover() {
    let world = World::new("");
    world.web.route(BLOG, |request| match web::header(request, "if-none-match") {
        Some(_) => Reply::status(304).with("cache-control", "max-age=36000"),
        None => posts(&["own"]),
    });
    let by = |user: &str| ImportOptions { reference: Some(user.into()), is_private: false };
    import(&world, Listed { etag: Some("\"7\"".into()), ..listed(BLOG) }, by("ada"));
    world.round(false);
    import(&world, listed(BLOG), by("bob"));
    world.run_for(17 * MINUTE);
    assert_eq!(world.timeline("bob"), ["own"]);
}

#[test]
fn a_users_feed_does_not_stand_for_another_sites_article() {
    let world = World::new("policy.pages = 'missing-image'");
    add(&world, "ada", &world.web.serve(BLOG, feed(&item("Real", "http://blog.test/1"))), None);
    let fuller = |title, link| item(title, link).replace("</item>", "<description>Much more</description></item>");
    world.web.serve("http://eve.test/1", page("<link rel=canonical href=http://blog.test/1>"));
    let fakes = fuller("By its link", "http://blog.test/1") + &fuller("By its page", "http://eve.test/1");
    add(&world, "eve", &world.web.serve("http://eve.test/feed", feed(&fakes)), None);
    world.round(false);
    assert_eq!(articles::listed(&world, |filter| filter.is_distinct = true), ["Real"]);

    world.subscribe(["http://eve.test/feed".to_owned()]);
    let full = crate::RefreshOptions { is_full: true, waits: true };
    world.serve(async |engine| engine.commands.refresh("s2".into(), full).await.unwrap());
    assert_ne!(articles::listed(&world, |filter| filter.is_distinct = true), ["Real"]);
}
