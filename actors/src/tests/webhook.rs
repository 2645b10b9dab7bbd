use kibar_core::outcome::edit::Edit;
use kibar_core::sources::subscribers::Naming;
use serde_json::Value;

use super::*;

const ENDPOINT: &str = "http://app.test/in";

fn world() -> World {
    let world = World::new(&format!("webhook.url = '{ENDPOINT}'\nwebhook.secret = 'whsec_c2VjcmV0'"));
    let items = String::from_iter((0..250).map(|n| item(&format!("Post {n}"), &format!("/{n}"))));
    world.subscribe([world.web.serve("http://a.test/feed", feed(&items))]);
    world
}

fn messages(world: &World) -> Vec<Value> {
    world.web.select(ENDPOINT, |seen| serde_json::from_str(seen.request.body.as_ref().unwrap()).unwrap())
}

fn entry_ids(messages: &[Value]) -> Vec<String> {
    let records = messages.iter().flat_map(|message| message["records"].as_array().unwrap());
    records.filter(|record| record["type"] == "entry").map(|record| record["id"].as_str().unwrap().into()).collect()
}

fn stored_ids(world: &World) -> Vec<String> {
    world.entries().iter().map(|entry| entry.id.to_string()).collect()
}

#[test]
fn the_webhook_gets_every_change_in_order_and_nothing_again_after_a_restart() {
    let world = world();
    world.web.serve(ENDPOINT, Reply::status(204));
    world.run_for(MINUTE);
    world.run_for(MINUTE);
    let messages = messages(&world);
    assert_eq!(entry_ids(&messages), stored_ids(&world));
    assert_eq!(messages.iter().filter(|message| message["reset"] == true).count(), 1);
}

#[test]
fn a_failing_webhook_is_retried_for_ever_and_holds_up_no_crawling() {
    let world = world();
    world.web.serve(ENDPOINT, Reply::status(500));
    world.serve(async |engine| {
        sleep(HOUR).await;
        assert_eq!(world.entries().len(), 250);
        assert_eq!(engine.reads.status().await.unwrap().webhook.unwrap().error.as_deref(), Some("HTTP 500"));
        assert_waits(
            &world.web.waits(ENDPOINT),
            &[1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300].map(Duration::from_secs),
        );
        world.web.seen.borrow_mut().clear();
        world.web.serve(ENDPOINT, Reply::status(200));
        sleep(6 * MINUTE).await;
        assert_eq!(engine.reads.status().await.unwrap().webhook.unwrap().to_string(), "up to date");
    });
    assert_eq!(entry_ids(&messages(&world)), stored_ids(&world));
}

#[test]
fn the_webhook_sends_less_at_once_after_a_413() {
    let world = world();
    let fits = |body: &Option<String>| body.as_ref().unwrap().len() < 10_000;
    world.web.route(ENDPOINT, move |request| Reply::status(if fits(&request.body) { 200 } else { 413 }));
    world.round(false);
    world.web.seen.borrow_mut().retain(|seen| seen.request.body.is_some() && fits(&seen.request.body));
    assert_eq!(entry_ids(&messages(&world)), stored_ids(&world));
}

#[test]
fn the_webhook_goes_down_to_one_record_even_for_an_entry_whose_source_comes_first() {
    let world = world();
    // The source changes after its entries, so an export sends it out of order.
    world.web.serve(ENDPOINT, Reply::status(500));
    world.round(false);
    let naming = Naming { title: Some("Renamed".into()), ..Naming::default() };
    world.command(async |engine| engine.commands.edit("s1".into(), Edit { naming, ..Edit::default() }).await.unwrap());
    let fits = |body: &Option<String>| body.as_ref().is_some_and(|body| body.matches("\"seq\"").count() == 1);
    world.web.route(ENDPOINT, move |request| Reply::status(if fits(&request.body) { 200 } else { 413 }));
    world.round(false);
    world.web.seen.borrow_mut().retain(|seen| fits(&seen.request.body));
    assert_eq!(entry_ids(&messages(&world)), stored_ids(&world));
}

#[test]
fn the_webhook_waits_out_retry_after_across_a_restart() {
    let world = world();
    world.web.serve(ENDPOINT, Reply::status(429).with("retry-after", 3600));
    world.round(false);
    world.run_for(150 * MINUTE);
    assert_waits(&world.web.waits(ENDPOINT), &[HOUR; 2]);
}
