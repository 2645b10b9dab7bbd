use kibar_core::model::records::DeleteReason;
use kibar_core::outcome::{publishers, takedowns};
use kibar_core::politeness::publisher::PublisherRequest;
use kibar_core::politeness::withdrawal::Withdrawal;
use kibar_store::Change;

use super::*;
use crate::Error;

const FEED: &str = "http://a.test/feed";

fn publish(world: &World, url: &str, items: &[String]) {
    world.subscribe([world.web.serve(url, feed(&items.concat()))]);
    world.round(true);
}

fn withdraw(world: &World, article: &str) -> usize {
    world.command(async |engine| engine.commands.withdraw(article, None).await.unwrap().entries.len())
}

fn purge(world: &World, site: &str) -> Result<(), Error> {
    world.command(async |engine| {
        engine.commands.apply_request(site, PublisherRequest::Block, None, true).await.map(drop)
    })
}

fn reasons(world: &World) -> Vec<DeleteReason> {
    world
        .changes()
        .filter_map(|change| if let Change::Delete(delete) = change { Some(delete.reason) } else { None })
        .collect()
}

#[test]
fn withdraw_takes_every_copy_and_none_comes_back_until_it_is_undone() {
    for article in ["https://www.a.test/wrong?utm_source=mail", "e2-1"] {
        let world = World::new("");
        let with_guid =
            |link| format!("<item><guid isPermaLink='false'>7</guid><title>Wrong</title><link>{link}</link></item>");
        publish(&world, FEED, &[with_guid("/wrong"), item("Right", "/right")]);
        publish(&world, "http://b.test/feed", &[item("Wrong", "http://a.test/wrong#top")]);
        assert_eq!(withdraw(&world, article), 2);

        publish(&world, FEED, &[with_guid("/moved"), item("Right", "/right")]);
        publish(&world, "http://c.test/feed", &[item("Again", "http://a.test/wrong")]);
        assert_eq!(world.titles(), ["Right"]);
        world.command(async |engine| {
            assert_eq!(engine.reads.publishers().unwrap()[0].request, "withdraw");
            engine.commands.undo_withdrawal(article).await.unwrap();
        });
        publish(&world, FEED, &[with_guid("/wrong")]);
        assert_eq!(world.titles(), ["Right", "Wrong", "Wrong", "Again"]);
    }
}

#[test]
fn withdraw_takes_a_url_as_people_copy_it() {
    let world = World::new("");
    publish(&world, FEED, &[item("Çığ", "/çığ"), item("Slash", "/slash/"), item("Right", "/Slash")]);
    assert_eq!(withdraw(&world, "http://a.test/%c3%a7%c4%b1%c4%9f/"), 1);
    assert_eq!(withdraw(&world, "http://a.test/slash"), 1);
    assert_eq!(world.titles(), ["Right"]);
}

#[test]
fn withdraw_finds_a_later_copy_by_its_canonical_link() {
    let world = World::new("policy.pages = 'new'");
    world.web.serve("http://a.test/amp/1", page("<link rel=canonical href=/1>"));
    assert_eq!(withdraw(&world, "http://a.test/1"), 0);
    publish(&world, FEED, &[item("Wrong", "/amp/1")]);
    publish(&world, FEED, &[item("Wrong", "/amp/1"), item("Right", "/2")]);
    assert_eq!(world.titles(), ["Right"]);
}

#[test]
fn withdraw_keeps_out_no_other_item_of_the_feed_that_lists_the_article() {
    let world = World::new("");
    withdraw(&world, "http://a.test/1");
    publish(&world, FEED, &[item("Wrong", "/1"), item("Home", "/"), "<item><title>Linkless</title></item>".into()]);
    assert_eq!(world.titles(), ["Linkless", "Home"]);
}

#[test]
fn withdraw_of_one_post_leaves_the_others_at_its_link() {
    let world = World::new("");
    let posts = [item("v2", "/log#2"), item("v1", "/log#1")];
    publish(&world, FEED, &posts);
    assert_eq!(withdraw(&world, "http://a.test/log#1"), 1);
    publish(&world, FEED, &[item("v3", "/log#3"), posts.concat()]);
    assert_eq!(world.titles(), ["v2", "v3"]);
}

#[test]
fn withdraw_reaches_an_entry_that_has_expired() {
    for article in ["http://a.test/1", "e1-1"] {
        let world = World::new("storage.keep = '1d'");
        publish(&world, FEED, &[item("Old", "/1")]);
        world.web.serve(FEED, feed(&item("New", "/2")));
        world.run_for(3 * DAY);
        assert_eq!(withdraw(&world, article), 1);
        assert_eq!(reasons(&world), [DeleteReason::Withdrawn]);
    }
}

#[test]
fn publisher_purge_takes_the_site_out_of_other_sites_feeds_and_keeps_it_out() {
    let world = World::new("storage.keep = '1d'");
    let elsewhere = "http://b.test/feed";
    publish(&world, elsewhere, &[item("Old", "http://a.test/0")]);
    publish(&world, elsewhere, &[item("Theirs", "http://news.a.test/1"), item("Own", "/1")]);
    world.run_for(3 * DAY);
    purge(&world, "a.test").unwrap();
    assert_eq!(reasons(&world), [DeleteReason::Withdrawn; 2]);
    publish(&world, elsewhere, &[item("More", "http://a.test/2"), item("Theirs", "http://news.a.test/1")]);
    assert_eq!(world.titles(), ["Own"]);
}

#[test]
fn publisher_purge_refuses_an_articles_url_but_takes_a_sources() {
    let world = World::new("");
    publish(&world, FEED, &[item("One", "/1")]);
    assert!(matches!(purge(&world, "http://a.test/1"), Err(Error::Invalid(why)) if why.contains("withdraw")));
    assert_eq!(world.sources()[0].state(), SourceState::Active);
    purge(&world, FEED).unwrap();
    assert!(world.entries().is_empty());
}

#[test]
fn requests_of_a_whole_site_come_in_order() {
    let world = World::new("");
    for host in ["news.a.test", "a.test", "aa.test"] {
        world.feeds(host, 1);
        world.round(false);
    }
    let requests = world.command(async |engine| engine.reads.requests("*.a.test", None).await.unwrap().items);
    let feeds = requests.iter().map(|sent| sent.url.as_str()).filter(|url| url.contains("feed"));
    assert_eq!(Vec::from_iter(feeds), ["http://news.a.test/feed0", "http://a.test/feed0"]);
}

fn dated(title: &str, link: &str) -> String {
    item(title, link).replace("</item>", "<pubDate>Tue, 05 Mar 2019 10:00:00 GMT</pubDate></item>")
}

#[test]
fn withdraw_holds_under_a_new_slug_and_the_mobile_and_amp_addresses() {
    let world = World::new("");
    publish(&world, FEED, &[dated("Named", "/named-7"), dated("Other", "/other")]);
    publish(&world, "http://a.test/local", &[dated("Named", "/local/named-7")]);
    publish(&world, "http://b.test/feed", &[item("Copy", "http://a.test/named-7/amp"), dated("Named", "/own")]);
    assert_eq!(withdraw(&world, "https://m.a.test/named-7"), 3);
    publish(&world, "http://a.test/latest", &[dated("Named", "/new-slug-7"), item("Amp", "http://amp.a.test/named-7")]);
    assert_eq!(world.titles(), ["Other", "Named"]);
}

#[test]
fn withdraw_is_not_led_to_another_article_by_a_strangers_feed() {
    let world = World::new("");
    publish(&world, FEED, &[item("Wrong", "/wrong"), dated("Right", "/right")]);
    publish(&world, "http://stranger.test/feed", &[dated("Right", "http://a.test/wrong")]);
    assert_eq!(withdraw(&world, "http://a.test/wrong"), 2);
    assert_eq!(world.titles(), ["Right"]);
}

#[test]
fn withdraw_is_not_led_to_another_link_by_a_stranger_who_copies_its_title() {
    let world = World::new("");
    publish(&world, FEED, &[dated("Wrong", "/wrong"), item("Right", "/right")]);
    publish(&world, "http://stranger.test/feed", &[dated("Wrong", "http://a.test/right")]);
    withdraw(&world, "http://a.test/wrong");
    assert_eq!(world.titles(), ["Right"]);
}

#[test]
fn withdraw_follows_a_canonical_link_only_within_its_site_and_not_to_all_that_name_it() {
    let world = World::new("policy.pages = 'new'");
    for (url, canonical) in
        [("b.test/copy", "a.test/1"), ("a.test/2", "a.test/all"), ("a.test/3", "a.test/all"), ("a.test/4", "a.test/5")]
    {
        world.web.serve(&format!("http://{url}"), page(&format!("<link rel=canonical href=http://{canonical}>")));
    }
    publish(&world, FEED, &["5", "4", "3", "2", "1"].map(|name| item(name, &format!("/{name}"))));
    publish(&world, "http://b.test/feed", &[item("1", "/copy")]);
    assert_eq!(
        ["b.test/copy", "a.test/2", "a.test/4"].map(|url| withdraw(&world, &format!("http://{url}"))),
        [1, 1, 2]
    );
    assert_eq!(world.titles(), ["1", "3"]);
}

#[test]
fn withdraw_learns_the_title_of_an_article_that_was_never_stored_and_leaves_its_twin() {
    let world = World::new("");
    withdraw(&world, "http://a.test/old");
    publish(&world, FEED, &[dated("Named", "/old")]);
    publish(&world, FEED, &[dated("Named", "/new"), dated("Obituary", "/1"), dated("Obituary", "/2")]);
    assert_eq!(withdraw(&world, "http://a.test/1"), 1);
    assert_eq!(world.titles(), ["Obituary"]);
}

#[test]
fn withdraw_is_undone_by_the_next_poll_of_an_unchanged_feed() {
    let world = World::new("");
    publish(&world, FEED, &[item("Back", "/1")]);
    withdraw(&world, "http://a.test/1");
    publish(&world, "http://b.test/feed", &[item("Back too", "http://a.test/1")]);
    world.command(async |engine| engine.commands.undo_withdrawal("http://a.test/1").await.unwrap());
    world.round(true);
    assert_eq!(world.titles(), ["Back", "Back too"]);
}

#[test]
fn withdraw_and_purge_finish_by_themselves_after_a_stop() {
    let world = World::new("");
    publish(&world, FEED, &[item("Wrong", "/1"), item("Right", "/2"), item("Theirs", "http://b.test/1")]);
    publish(&world, "http://b.test/feed", &[item("Own", "/2")]);
    world.command(async |engine| {
        let only_the_first_steps = engine.lifecycle.crawl.writer.write(|state, context| {
            let withdrawal =
                Withdrawal { url: "http://a.test/1".parse().ok(), entry: None, at: context.wall, note: None };
            takedowns::record(state, context, &withdrawal)?;
            publishers::record_request(state, context, "b.test", &PublisherRequest::Block, None, true)
        });
        only_the_first_steps.await.unwrap();
    });
    assert_eq!(world.entries().len(), 4);
    world.command(async |engine| engine.commands.finish_takedowns().await.unwrap());
    assert_eq!(world.titles(), ["Right"]);
    assert!(matches!(purge(&world, "test"), Err(Error::Invalid(why)) if why.contains("many sites")));
}
