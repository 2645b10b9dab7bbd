//! A command at each moment of a poll's way from the scheduler to the network. Once the command has answered, no copy
//! that was made before it may let a request go.

use std::collections::BTreeSet;

use kibar_core::outcome::commands::Leaver;
use kibar_core::outcome::edit::Edit;
use kibar_core::politeness::publisher::PublisherRequest;
use kibar_core::sources::subscribers::Naming;

use super::*;
use crate::Engine;

const FEED: &str = "http://a.test/feed";

/// Lets the actors take this many steps, in which no time passes.
async fn take_steps(steps: u32) {
    for _ in 0..steps {
        tokio::task::yield_now().await;
    }
}

/// Runs `command` at many moments: after each step of a starting crawl, and while a poll waits for its host's gap.
/// Returns the requests to the host that began after the command had answered.
fn requests_after(settings: &str, command: impl AsyncFn(&Engine)) -> BTreeSet<String> {
    let mut late = BTreeSet::new();
    let moments = (0..12).map(|steps| (0, steps)).chain((1..30).map(|tenths| (tenths, 0)));
    for (tenths, steps) in moments {
        let world = World::new(settings);
        world.subscribe([world.web.serve(FEED, feed(&item("One", "http://a.test/article")))]);
        world.serve(async |engine| {
            if tenths > 0 {
                sleep(Duration::from_millis(100) * tenths).await;
            }
            take_steps(steps).await;
            command(engine).await;
            // A request that its host has already let go reaches the network in this same instant.
            sleep(Duration::from_millis(1)).await;
            let before = world.web.seen.borrow().len();
            sleep(MINUTE).await;
            late.extend(world.web.paths("").split_off(before));
        });
    }
    late.remove("/robots.txt");
    late
}

#[test]
fn without_a_command_the_race_does_end_in_requests() {
    assert_eq!(requests_after("policy.pages = 'new'", async |_| {}), ["/article".into(), "/feed".into()].into());
}

#[test]
fn a_copy_never_hides_a_pause() {
    let pause = async |engine: &Engine| {
        engine.commands.edit(FEED.into(), Edit { is_paused: Some(true), ..Edit::default() }).await.unwrap();
    };
    assert_eq!(requests_after("", pause), BTreeSet::new());
}

#[test]
fn a_copy_never_hides_a_new_url() {
    let edit = async |engine: &Engine| {
        engine
            .commands
            .edit(FEED.into(), Edit { url: Some("http://a.test/new".into()), ..Edit::default() })
            .await
            .unwrap();
    };
    assert_eq!(requests_after("", edit), ["/new".into()].into());
}

#[test]
fn a_copy_never_hides_a_removal() {
    let remove = async |engine: &Engine| drop(engine.commands.remove(FEED.into(), Leaver::Everyone).await.unwrap());
    assert_eq!(requests_after("policy.pages = 'new'", remove), BTreeSet::new());
}

#[test]
fn a_copy_never_hides_a_block() {
    let block = async |engine: &Engine| {
        engine.commands.apply_request("a.test", PublisherRequest::Block, None, false).await.unwrap();
    };
    assert_eq!(requests_after("policy.pages = 'new'", block), BTreeSet::new());
}

#[test]
fn a_copy_never_hides_a_takedown() {
    let withdraw = async |engine: &Engine| drop(engine.commands.withdraw("http://a.test/article", None).await.unwrap());
    assert_eq!(requests_after("policy.pages = 'new'", withdraw), ["/feed".into()].into());
}

#[test]
fn a_commit_from_a_copy_never_undoes_an_edit() {
    for tenths in 0..15 {
        let world = World::new("");
        world.subscribe([world.web.serve(FEED, feed(&item("One", "/1")))]);
        world.serve(async |engine| {
            sleep(Duration::from_millis(100) * tenths).await;
            let naming = Naming { tags: vec!["kept".into()], ..Naming::default() };
            engine.commands.edit(FEED.into(), Edit { naming, ..Edit::default() }).await.unwrap();
            sleep(MINUTE).await;
        });
        assert_eq!(world.sources()[0].choices.tags, ["kept"]);
        assert_eq!(world.titles(), ["One"]);
        assert_eq!(world.web.paths("feed").len(), 1);
    }
}
