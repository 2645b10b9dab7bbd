use std::collections::HashMap;

use futures_util::{StreamExt, stream};
use kibar_core::sources::websub::Intent;
use ring::hmac;

use super::*;
use crate::Engine;

const FEED: &str = "http://a.test/feed";
const HUB: &str = "http://hub.test/hub";

fn world() -> World {
    let world = World::new("websub.enabled = true\npublic.url = 'https://bot.test'");
    world.web.serve(HUB, Reply::status(202));
    world
        .subscribe([world.web.serve(FEED, feed(&format!("<atom:link rel='hub' href='{HUB}'/>{}", item("One", "/1"))))]);
    world
}

/// The form that the hub got last, and its callback's token.
fn asked(world: &World) -> (HashMap<String, String>, u128) {
    let body = world.web.select(HUB, |seen| seen.request.body.clone().unwrap()).pop().unwrap();
    let form: HashMap<String, String> = url::form_urlencoded::parse(body.as_bytes()).into_owned().collect();
    let token =
        u128::from_str_radix(form["hub.callback"].strip_prefix("https://bot.test/websub/").unwrap(), 16).unwrap();
    (form, token)
}

async fn verify(world: &World, engine: &Engine, mode: &str, topic: &str) -> bool {
    let intent =
        Intent { mode: mode.into(), topic: topic.into(), challenge: "c".into(), lease_seconds: "432000".into() };
    engine.commands.verify_intent(asked(world).1, intent).await.unwrap()
}

async fn deliver_signed_with(secret: &str, world: &World, engine: &Engine, reply: Reply) {
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), &reply.body);
    let hex: String = tag.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    let Reply { head, body, .. } = reply.with("x-hub-signature", format!("sha256={hex}"));
    let delivery = engine.commands.receive_delivery(head, stream::iter([Ok(body.into())]).boxed_local()).await.unwrap();
    engine.commands.deliver(asked(world).1, delivery).await.unwrap();
}

async fn deliver(world: &World, engine: &Engine, reply: Reply) {
    deliver_signed_with(&asked(world).0["hub.secret"], world, engine, reply).await;
}

#[test]
fn websub_takes_signed_deliveries_and_absence_from_one_deletes_nothing() {
    let world = world();
    world.serve(async |engine| {
        sleep(MINUTE).await;
        assert!(
            !verify(&world, engine, "subscribe", "http://other.test/").await
                && !verify(&world, engine, "unsubscribe", FEED).await
        );
        assert!(verify(&world, engine, "subscribe", FEED).await);
        deliver_signed_with("guess", &world, engine, feed(&item("Forged", "/3"))).await;
        deliver(&world, engine, feed(&item("Two", "/2"))).await;
        assert_eq!(world.titles(), ["One", "Two"], "a delivery is stored before it is acknowledged");
    });
    assert_eq!(world.store.deadlines().unwrap().unlisted_entry, None);
}

#[test]
fn websub_renews_across_a_restart_polls_only_for_safety_and_leaves_with_its_source() {
    let world = world();
    world.serve(async |engine| {
        sleep(MINUTE).await;
        assert!(verify(&world, engine, "subscribe", FEED).await);
        deliver(&world, engine, feed(&item("One", "/1"))).await;
    });
    world.serve(async |engine| {
        sleep(4 * DAY + MINUTE).await;
        assert_waits(&world.web.waits(HUB), &[4 * DAY]);
        assert_waits(&world.web.waits(FEED)[1..], &[12 * HOUR; 6]);
        assert_eq!(asked(&world).0["hub.verify"], "async");
        engine.commands.remove(FEED.into(), Leaver::Everyone).await.unwrap();
        sleep(MINUTE).await;
        assert_eq!(asked(&world).0["hub.mode"], "unsubscribe");
        assert!(
            verify(&world, engine, "unsubscribe", FEED).await
                && !engine.commands.has_hub_subscription(asked(&world).1).unwrap()
        );
    });
}

#[test]
fn cadence_is_lengthened_by_a_lease_only_while_the_hub_delivers() {
    let world = world();
    let rule = || world.sources()[0].schedule.next.rule;
    world.serve(async |engine| {
        sleep(MINUTE).await;
        assert!(verify(&world, engine, "subscribe", FEED).await);
        sleep(2 * HOUR).await;
        assert_eq!(rule(), Rule::Cadence);
        deliver(&world, engine, feed(&item("One, corrected", "/1"))).await;
        sleep(3 * HOUR).await;
        assert_eq!(rule(), Rule::Websub);
        world.web.serve(FEED, feed(&format!("<atom:link rel='hub' href='{HUB}'/>{}", item("Missed", "/3"))));
        sleep(14 * HOUR).await;
        assert_eq!(rule(), Rule::Cadence);
    });
}

#[test]
fn websub_takes_an_empty_ping_as_a_reason_to_poll_as_soon_as_the_interval_allows() {
    let world = world();
    world.serve(async |engine| {
        sleep(MINUTE).await;
        assert!(verify(&world, engine, "subscribe", FEED).await);
        world.web.serve(FEED, feed(&format!("<atom:link rel='hub' href='{HUB}'/>{}", item("Two", "/2"))));
        deliver(&world, engine, Reply::ok("")).await;
        sleep(20 * MINUTE).await;
    });
    assert_waits(&world.web.waits(FEED), &[15 * MINUTE]);
    assert_eq!((world.titles().len(), world.sources()[0].schedule.next.rule), (2, Rule::Websub));
}

#[test]
fn identity_leaves_a_delivered_article_with_a_new_headline_and_link_to_a_poll() {
    let world = world();
    let article = |name| {
        let rest = "<pubDate>2024-03-05 10:00</pubDate><description>Text</description>";
        feed(&format!(
            "<atom:link rel='hub' href='{HUB}'/><item><title>{name}</title><link>/{name}</link>{rest}</item>"
        ))
    };
    world.web.serve(FEED, article("Old"));
    world.serve(async |engine| {
        sleep(MINUTE).await;
        world.web.serve(FEED, article("New"));
        deliver(&world, engine, article("New")).await;
        sleep(20 * MINUTE).await;
    });
    assert_eq!(world.titles(), ["New"]);
}
