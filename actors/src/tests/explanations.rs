//! The words in which the command line, the API and the console all explain things.

use kibar_core::outcome::edit::Edit;
use kibar_core::politeness::publisher::{PublisherRequest, RequestKind};

use super::*;

#[test]
fn a_host_says_what_pace_we_keep_and_its_waiting_source_has_a_time() {
    let world = World::new("");
    world.robots("a.test", "User-agent: *\nCrawl-delay: 600");
    world.feeds("a.test", 2);
    world.serve(async |engine| {
        sleep(10 * SECOND).await;
        let pace = engine.reads.host("a.test").await.unwrap().pace;
        assert!(
            pace.contains("feeds we leave 1m (robots.txt asks for 10m, which") && pace.contains("pages 10m"),
            "{pace}"
        );
        let source = engine.reads.source("s1").unwrap();
        assert!(source.next_at.unwrap() >= engine.reads.why("s1").unwrap().next_at.unwrap());
    });
}

#[test]
fn a_failure_after_a_redirect_names_where_it_happened() {
    let world = World::new("");
    world.subscribe([world.web.serve("http://a.test/feed", Reply::redirect(302, "http://b.test/lost"))]);
    world.round(false);
    assert_eq!(world.sources()[0].error().unwrap(), "HTTP 404 Not Found, after a redirect to http://b.test/lost");
}

#[test]
fn it_is_urgent_when_no_source_works() {
    let world = World::new("");
    world.robots("a.test", "User-agent: Kibar\nDisallow: /");
    world.feeds("a.test", 1);
    let is_urgent = || {
        world.round(false);
        world.command(async |engine| engine.reads.status().await.unwrap().concerns[0].urgent)
    };
    assert!(is_urgent());
    world.feeds("b.test", 1);
    assert!(!is_urgent());
}

#[test]
fn publisher_requests_are_cleared_one_by_one_and_hide_no_pause() {
    let world = World::new("");
    world.feeds("a.test", 1);
    world.command(async |engine| {
        for (request, purge) in [(PublisherRequest::Block, true), (PublisherRequest::NoBriefs, false)] {
            engine.commands.apply_request("a.test", request, Some("by mail".into()), purge).await.unwrap();
        }
        assert!(
            engine.commands.edit("s1".into(), Edit { is_paused: Some(true), ..Edit::default() }).await.unwrap().paused
        );
        assert!(engine.reads.why("s1").unwrap().reason.contains("also paused"));
        engine.commands.apply_request("a.test", PublisherRequest::Block, None, false).await.unwrap();
        engine.commands.clear_requests("a.test", Some(RequestKind::NoBriefs), None).await.unwrap();
        let [left] = engine.reads.publishers().unwrap().try_into().unwrap();
        assert_eq!((left.request.as_str(), left.purge, left.note.as_deref()), ("block", true, Some("by mail")));
    });
}
