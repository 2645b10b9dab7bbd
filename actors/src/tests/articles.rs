use std::collections::HashSet;

use kibar_core::parse::list::Listed;

use super::*;
use crate::{EntryFilter, EntryOrder, Error};

pub fn publish(world: &World, url: &str, items: &str) {
    world.subscribe([world.web.serve(url, feed(items))]);
    world.round(true);
}

fn articles(world: &World) -> usize {
    HashSet::<_>::from_iter(world.entries().iter().map(|entry| entry.article)).len()
}

pub fn dated(world: &World, title: &str, link: &str, age: Duration) -> String {
    item(title, link).replace("</item>", &format!("<pubDate>{}</pubDate></item>", world.now() - age))
}

/// The titles that a listing gives when it is read one at a time.
pub fn listed(world: &World, filter: impl Fn(&mut EntryFilter)) -> Vec<String> {
    world.command(async |engine| {
        let mut titles = Vec::new();
        let mut after = None;
        loop {
            let mut wanted = EntryFilter::default();
            filter(&mut wanted);
            let page = match engine.reads.entries(wanted, after.clone(), 1).await {
                Err(Error::Indexing { .. }) => continue,
                page => page.unwrap(),
            };
            titles.extend(page.items.into_iter().map(|entry| entry.title.unwrap()));
            after = page.next;
            if after.is_none() {
                return titles;
            }
        }
    })
}

#[test]
fn copies_share_an_article_by_their_link_or_its_canonical_one() {
    let world = World::new("policy.pages = 'missing-image'");
    world.web.serve("http://a.test/amp/1", page("<link rel=canonical href=/1>"));
    for (n, link) in
        ["http://a.test/1", "https://www.a.test/1?utm_source=x#top", "http://a.test/amp/1"].iter().enumerate()
    {
        publish(&world, &format!("http://a.test/feed{n}"), &item("One", link));
    }
    assert_eq!(world.entries().len(), 3);
    assert_eq!(articles(&world), 1);
}

#[test]
fn posts_at_one_link_and_private_entries_share_no_article() {
    let world = World::new("");
    publish(&world, "http://a.test/feed", &dated(&world, "Monday", "/latest", 2 * DAY));
    publish(&world, "http://a.test/feed", &dated(&world, "Tuesday", "/latest", DAY));
    publish(&world, "http://a.test/log", &(item("v1", "/log#1") + &item("v2", "/log#2")));
    let private = world.web.serve("http://a.test/mine", feed(&item("Monday", "/latest")));
    world.command(async |engine| engine.commands.add(&private, Some(""), Default::default(), None).await.unwrap());
    assert_eq!(world.entries().len(), 5);
    assert_eq!(articles(&world), 5);
}

#[test]
fn distinct_gives_the_fullest_copy_once_over_all_pages() {
    let world = World::new("");
    publish(&world, "http://a.test/early", &item("Other", "/2"));
    publish(
        &world,
        "http://a.test/full",
        "<item><title>Full</title><link>/1</link><description>Text</description></item>",
    );
    for n in 0..20 {
        publish(&world, &format!("http://a.test/feed{n}"), &item("Bare", "/1"));
    }
    for order in [EntryOrder::Changed, EntryOrder::Published] {
        assert_eq!(
            listed(&world, |filter| *filter =
                EntryFilter { order: Some(order), is_distinct: true, ..EntryFilter::default() }),
            ["Full", "Other"]
        );
    }
}

#[test]
fn distinct_gives_a_corrected_copy_although_it_is_shorter() {
    let world = World::new("");
    publish(&world, "http://a.test/stale", &item("30 dead", "/1"));
    publish(&world, "http://a.test/feed", &item("30 dead", "/1"));
    publish(&world, "http://a.test/feed", &item("3 dead", "/1"));
    assert_eq!(listed(&world, |filter| filter.is_distinct = true), ["3 dead"]);
}

#[test]
fn entries_are_found_by_date_tag_host_age_and_words() {
    let world = World::new("");
    let tagged = Listed { url: "http://a.test/feed".into(), tags: vec!["Ekonomi".into()], ..Listed::default() };
    world.command(async |engine| engine.commands.import(vec![tagged], Default::default()).await.unwrap());
    publish(&world, "http://a.test/feed", &dated(&world, "IĞDIR’da FAİZ", "/1", 2 * HOUR));
    publish(&world, "http://b.test/feed", &dated(&world, "Vapur", "http://spor.a.test/2", HOUR));
    publish(&world, "http://c.test/feed", &dated(&world, "Eski faiz", "/3", 9 * DAY));
    assert_eq!(
        listed(&world, |filter| filter.order = Some(EntryOrder::Published)),
        ["Vapur", "IĞDIR’da FAİZ", "Eski faiz"]
    );
    assert_eq!(listed(&world, |filter| filter.tag = Some("EKONOMİ".into())), ["IĞDIR’da FAİZ"]);
    assert_eq!(listed(&world, |filter| filter.host = Some("*.a.test".into())), ["Vapur", "IĞDIR’da FAİZ"]);
    assert_eq!(listed(&world, |filter| filter.host = Some("b.test".into())), ["Vapur"]);
    let yesterday = Some(world.now() - DAY);
    assert_eq!(listed(&world, |filter| filter.since = yesterday), ["Vapur", "IĞDIR’da FAİZ"]);
    assert_eq!(listed(&world, |filter| filter.until = yesterday), ["Eski faiz"]);
    assert_eq!(listed(&world, |filter| filter.search = Some("faiz".into())), ["Eski faiz", "IĞDIR’da FAİZ"]);
    assert_eq!(listed(&world, |filter| filter.search = Some("https://spor.a.test/2?utm_source=x".into())), ["Vapur"]);
    assert_eq!(listed(&world, |filter| filter.search = Some("vap".into())), ["Vapur"]);
    assert_eq!(listed(&world, |filter| filter.search = Some("pur".into())), [""; 0]);
    assert_eq!(listed(&world, |filter| filter.search = Some("faız igdir'da".into())), ["IĞDIR’da FAİZ"]);
}
