use std::collections::HashMap;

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
        Intent { mode: mode.into(), topic: topic.into(), challenge: "c".into(), lease_seconds: Some(5 * 86_400) };
    engine.callbacks.verify_intent(asked(world).1, intent).await.unwrap()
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
        let (form, token) = asked(&world);
        for (title, secret) in [("Forged", "guess"), ("Two", &form["hub.secret"])] {
            let Reply { head, body, .. } = feed(&item(title, "/2"));
            let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), &body);
            let hex: String = tag.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
            engine.callbacks.deliver(token, "", head.clone(), feed(&item("Unsigned", "/3")).body).await.unwrap();
            engine.callbacks.deliver(token, &format!("sha256={hex}"), head, body).await.unwrap();
        }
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
    });
    world.serve(async |engine| {
        sleep(4 * DAY + MINUTE).await;
        assert_waits(&world.web.waits(HUB), &[4 * DAY]);
        assert_waits(&world.web.waits(FEED), &[12 * HOUR; 6]);
        engine.subscriptions.remove(FEED.into(), None).await.unwrap();
        sleep(MINUTE).await;
        assert_eq!(asked(&world).0["hub.mode"], "unsubscribe");
        assert!(
            verify(&world, engine, "unsubscribe", FEED).await
                && !engine.callbacks.has_subscription(asked(&world).1).unwrap()
        );
    });
}
