use kibar_core::model::records::{BriefMethod, Story};
use kibar_core::politeness::publisher::PublisherRequest;

use super::*;
use kibar_store::Change;

const MODEL: &str = "http://model.test/v1/chat/completions";
const WITH_MODEL: &str = "stories.enabled = true\nstories.endpoint = 'http://model.test/v1'";

fn cover(world: &World, site: usize) -> String {
    let item = format!(
        "<item><title>Storm halts harbour ferries, {}</title><link>/1</link></item>",
        ["say pilots", "winds rise", "port shut", "crews wait", "quay floods"][site]
    );
    world.web.serve(&format!("http://site{site}.test/feed"), feed(&item))
}

fn stories(world: &World) -> Vec<Story> {
    world
        .changes()
        .filter_map(|change| if let Change::Story(story) = change { Some(story.record()) } else { None })
        .collect()
}

fn answer(content: &str) -> Reply {
    Reply::ok(serde_json::json!({"choices": [{"message": {"content": content}}]}).to_string())
}

fn method(world: &World) -> Option<BriefMethod> {
    stories(world)[0].brief.as_ref().map(|brief| brief.method)
}

#[test]
fn story_keeps_its_id_across_restarts_and_follows_a_purge() {
    let world = World::new("stories.enabled = true");
    let shape = || {
        Vec::from_iter(
            stories(&world).iter().map(|story| (story.id.number, story.sources.len(), story.brief.is_some())),
        )
    };
    for (site, expected) in [vec![], vec![(1, 2, false)], vec![(1, 3, true)]].into_iter().enumerate() {
        world.subscribe([cover(&world, site)]);
        world.round(false);
        assert_eq!(shape(), expected);
    }
    for (site, expected) in [("site0.test", vec![(1, 2, false)]), ("site1.test", vec![])] {
        world.command(async |engine| engine.publishers.apply(site, PublisherRequest::Block, None, true).await.unwrap());
        assert_eq!(shape(), expected);
    }
}

#[test]
fn no_training_sends_the_model_public_headlines_and_nothing_else() {
    let world = World::new(WITH_MODEL);
    world.command(async |engine| {
        engine.inquiries.add(&cover(&world, 4), Some(""), Default::default(), None).await.unwrap()
    });
    world.subscribe((0..3).map(|site| cover(&world, site)));
    world.round(false);
    let [(url, body)] = world
        .web
        .seen
        .borrow()
        .iter()
        .filter_map(|seen| Some((seen.request.url.to_string(), seen.request.body.clone()?)))
        .collect::<Vec<_>>()
        .try_into()
        .unwrap();
    assert!(url == MODEL && body.contains("say pilots") && !body.contains("quay floods"));
    assert_eq!(stories(&world)[0].entries.len(), 3);
}

#[test]
fn brief_is_extracted_while_the_model_refuses_and_written_once_it_answers() {
    let world = World::new(WITH_MODEL);
    world.web.serve(MODEL, Reply::status(429).with("retry-after", 3600));
    world.subscribe((0..3).map(|site| cover(&world, site)));
    world.run_for(10 * MINUTE);
    assert_eq!(method(&world), Some(BriefMethod::Extract));
    world.web.serve(MODEL, answer("- Ferries stopped.\n- Winds rose.\n- The port shut."));
    world.run_for(3 * HOUR);
    world.subscribe([cover(&world, 3)]);
    world.round(false);
    assert_eq!((method(&world), world.web.paths(MODEL).len()), (Some(BriefMethod::Model), 2));
    assert_waits(&world.web.waits(MODEL), &[HOUR]);
}

#[test]
fn brief_falls_back_when_the_model_answers_badly_or_never() {
    for (reply, is_asked_again) in [(answer("- 40 drowned.\n- b\n- c"), false), (answer("").taking(DAY), true)] {
        let world = World::new(WITH_MODEL);
        world.web.serve(MODEL, reply);
        world.subscribe((0..3).map(|site| cover(&world, site)));
        world.run_for(HOUR);
        assert_eq!((method(&world), world.web.paths(MODEL).len() > 1), (Some(BriefMethod::Extract), is_asked_again));
    }
}
