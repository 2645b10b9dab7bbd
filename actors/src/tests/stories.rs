use kibar_core::model::records::{BriefMethod, Story};
use kibar_core::outcome::editor::StoryEdit;
use kibar_core::parse::list::Listed;
use kibar_core::politeness::publisher::PublisherRequest;

use super::*;
use crate::{StoryFilter, StoryOrder};
use kibar_store::Change;

const MODEL: &str = "http://model.test/v1/chat/completions";
const WITH_MODEL: &str = "stories.enabled = true\nstories.endpoint = 'http://model.test/v1'";

fn cover(world: &World, site: usize) -> String {
    let item = format!(
        "<item><title>Storm halts harbour ferries, {}</title><link>/1</link><description>{}</description></item>",
        ["say pilots", "winds rise", "port shut", "crews wait", "quay floods"][site],
        [
            "Ferries stopped at dawn.",
            "Gusts tore moorings.",
            "Trains carry extra passengers.",
            "Buses replace boats.",
            ""
        ][site]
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
        world.command(async |engine| {
            engine.commands.apply_request(site, PublisherRequest::Block, None, true).await.unwrap()
        });
        assert_eq!(shape(), expected);
    }
}

const CRASH: [&str; 3] = [
    "Coach crash on the coast road: # dead",
    "# dead as coach crashes on coast road",
    "Coast road shut after coach crash kills #",
];

/// Three sites report a crash, each in its own words.
fn report_crash(world: &World, dead: u32) {
    report_crash_at(world, [dead; 3], "/1");
}

fn report_crash_at(world: &World, dead: [u32; 3], link: &str) {
    for (site, wording) in CRASH.into_iter().enumerate() {
        let more = [
            "",
            "<description>Police shut both lanes.</description>",
            "<description>Its driver was questioned.</description>",
        ];
        let item = item(&wording.replace('#', &dead[site].to_string()), link)
            .replace("</item>", &format!("{}</item>", more[site]));
        world.subscribe([world.web.serve(&format!("http://site{site}.test/feed"), feed(&item))]);
    }
}

fn all_that_is_said(world: &World) -> String {
    let [story] = stories(world).try_into().unwrap();
    let titles = Vec::from_iter(story.sources.iter().map(|outlet| &outlet.title));
    format!("{:?} {titles:?} {:?}", story.title, story.brief.unwrap().bullets)
}

#[test]
fn brief_follows_a_correction_under_a_new_link() {
    let world = World::new("stories.enabled = true");
    report_crash(&world, 30);
    world.round(false);
    report_crash_at(&world, [4; 3], "/2");
    world.round(true);
    let said = all_that_is_said(&world);
    assert!(!said.contains("30") && said.contains('4'), "{said}");
}

#[test]
fn brief_drops_what_a_page_said_before_the_title_was_corrected() {
    let world = World::new("stories.enabled = true\npolicy.pages = 'new'");
    for site in 0..3 {
        let description = "<meta property=og:description content='The coach crash on the coast road killed 30.'>";
        world.web.serve(&format!("http://site{site}.test/1"), page(description));
    }
    report_crash(&world, 30);
    world.round(false);
    assert!(world.entries().iter().all(|entry| entry.summary.is_some()));
    report_crash(&world, 4);
    world.round(true);
    assert!(world.entries().iter().filter_map(|entry| entry.summary.as_ref()).all(|summary| !summary.contains("30")));
    assert!(!all_that_is_said(&world).contains("30"));
}

#[test]
fn story_takes_its_title_from_the_first_site_that_corrects_a_figure() {
    for dead in [[4, 30, 30], [30, 4, 30], [30, 30, 4]] {
        let world = World::new("stories.enabled = true");
        report_crash(&world, 30);
        world.round(false);
        report_crash_at(&world, dead, "/1");
        world.round(true);
        assert!(stories(&world)[0].title.as_ref().unwrap().contains('4'), "{dead:?}");
    }
}

#[test]
fn brief_follows_a_correction_and_the_model_is_asked_again() {
    let world = World::new(WITH_MODEL);
    world.web.serve(MODEL, answer("- 30 died.\n- A coach crashed.\n- The road is shut."));
    report_crash(&world, 30);
    world.round(false);
    assert_eq!(method(&world), Some(BriefMethod::Model));
    report_crash(&world, 4);
    world.round(true);
    let said = all_that_is_said(&world);
    assert!(!said.contains("30") && said.contains('4'), "{said}");
    assert_eq!(world.web.paths(MODEL).len(), 2);
}

#[test]
fn brief_by_the_model_is_dropped_if_a_correction_came_while_it_was_written() {
    let world = World::new(WITH_MODEL);
    world.web.serve(MODEL, answer("- 30 died.\n- A coach crashed.\n- The road is shut.").taking(50 * SECOND));
    report_crash(&world, 30);
    world.serve(async |engine| {
        sleep(20 * SECOND).await;
        let url = world.web.serve("http://site0.test/feed", feed(&item("Coach crash on the coast road: 4 dead", "/1")));
        engine.commands.refresh(url, Default::default()).await.unwrap();
        sleep(50 * SECOND).await;
    });
    assert_eq!(method(&world), Some(BriefMethod::Extract));
}

#[test]
fn story_counts_the_copies_of_an_article_once() {
    let world = World::new("stories.enabled = true");
    let copy = |path: &str| {
        let item = item("Storm halts harbour ferries, say pilots", &format!("http://site0.test/1#{path}"));
        world.subscribe([world.web.serve(&format!("http://{path}.test/feed"), feed(&item))]);
        world.round(false);
    };
    ["a", "b", "c"].into_iter().for_each(copy);
    assert_eq!(stories(&world), []);
    world.subscribe([cover(&world, 1)]);
    world.round(false);
    copy("d");
    let [story] = stories(&world).try_into().unwrap();
    assert_eq!(story.entries.len(), 5);
    assert_eq!(story.sites, 2);
    assert_eq!(story.brief, None);
}

#[test]
fn withdraw_takes_an_article_out_of_its_story_and_brief_at_once() {
    let world = World::new("stories.enabled = true");
    world.subscribe((0..4).map(|site| cover(&world, site)));
    world.round(false);
    world.command(async |engine| engine.commands.withdraw("http://site0.test/1", None).await.unwrap());
    let [story] = stories(&world).try_into().unwrap();
    assert!(story.brief.is_some() && !format!("{story:?}").contains("pilots"), "{story:?}");
}

#[test]
fn stories_are_listed_by_coverage_page_by_page() {
    let world = World::new("stories.enabled = true");
    world.subscribe((0..3).map(|site| cover(&world, site)));
    world.round(false);
    for site in ["a", "b"] {
        world.subscribe([world
            .web
            .serve(&format!("http://{site}.test/feed"), feed(&item("Museum reopens today", "/1")))]);
    }
    world.round(false);
    world.command(async |engine| {
        let filter = StoryFilter { order: StoryOrder::Coverage, ..StoryFilter::default() };
        let first = engine.reads.stories(filter.clone(), None, 1).await.unwrap();
        let second = engine.reads.stories(filter.clone(), first.next, 1).await.unwrap();
        assert_eq!([first.items[0].sites, second.items[0].sites], [3, 2]);
        assert_eq!(second.items[0].title.as_deref(), Some("Museum reopens today"));
        assert_eq!(second.next, None);
    });
}

fn refusal(words: &str) -> Reply {
    Reply { body: serde_json::json!({"error": {"message": words}}).to_string().into(), ..Reply::status(400) }
}

#[test]
fn brief_is_asked_of_a_reasoning_model_without_the_parameters_that_it_refuses() {
    let world = World::new(WITH_MODEL);
    world.web.route(MODEL, |request| {
        match ["\"max_tokens", "temperature"].into_iter().find(|name| request.body.as_ref().unwrap().contains(name)) {
            Some(name) => refusal(&format!("Unsupported parameter: {name}")),
            None => answer("- Ferries stopped.\n- Winds rose.\n- The port shut."),
        }
    });
    world.subscribe((0..3).map(|site| cover(&world, site)));
    world.round(false);
    assert_eq!(method(&world), Some(BriefMethod::Model));
    world.subscribe((3..5).map(|site| cover(&world, site)));
    world.round(false);
    assert_eq!(world.web.paths(MODEL).len(), 3, "the dialect is remembered");
}

#[test]
fn brief_is_asked_for_again_after_a_400_whose_words_are_shown() {
    let world = World::new(WITH_MODEL);
    world.web.serve(MODEL, refusal("No such model"));
    world.subscribe((0..3).map(|site| cover(&world, site)));
    world.serve(async |engine| {
        sleep(MINUTE).await;
        assert_eq!(engine.reads.status().await.unwrap().model_error.as_deref(), Some("HTTP 400: No such model"));
        world.web.serve(MODEL, answer("- Ferries stopped.\n- Winds rose.\n- The port shut."));
        sleep(HOUR).await;
        assert_eq!(engine.reads.status().await.unwrap().model_error, None);
    });
    assert_eq!(method(&world), Some(BriefMethod::Model));
    assert_waits(&world.web.waits(MODEL), &[5 * MINUTE]);
}

#[test]
fn no_training_sends_the_model_public_headlines_and_nothing_else() {
    let world = World::new(WITH_MODEL);
    world.command(async |engine| {
        engine.commands.add(&cover(&world, 4), Some(""), Default::default(), None).await.unwrap()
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

#[test]
fn brief_is_asked_for_with_more_tokens_after_a_model_stops_in_mid_sentence() {
    let world = World::new(WITH_MODEL);
    world.web.route(MODEL, |request| match request.body.as_ref().unwrap().contains("max_completion_tokens") {
        true => answer("- Ferries stopped.\n- Winds rose.\n- The port shut."),
        false => Reply::ok(r#"{"choices": [{"finish_reason": "length", "message": {"content": "- Ferries st"}}]}"#),
    });
    world.subscribe((0..3).map(|site| cover(&world, site)));
    world.round(false);
    assert_eq!(method(&world), Some(BriefMethod::Model));
}

fn sent_to_the_model(world: &World) -> String {
    world.web.select(MODEL, |seen| seen.request.body.clone().unwrap()).concat()
}

#[test]
fn no_briefs_keeps_a_sites_words_from_the_model_however_it_says_so() {
    let world = World::new(&format!("{WITH_MODEL}\npolicy.pages = 'new'"));
    world.web.serve(MODEL, answer(""));
    world.robots("site1.test", "User-agent: *\nContent-Signal: ai-input=no");
    world.web.serve("http://site2.test/1", page("<meta name=robots content=noai>").taking(20 * SECOND));
    world.subscribe((0..5).map(|site| cover(&world, site)));
    let own = item("Storm halts harbour ferries, quay floods", "/1");
    world.web.serve("http://site4.test/feed", feed(&own).with("x-robots-tag", "noai"));
    world.command(async |engine| {
        engine.commands.apply_request("site3.test", PublisherRequest::NoBriefs, None, false).await.unwrap()
    });
    world.run_for(5 * MINUTE);
    let sent = sent_to_the_model(&world);
    assert!(sent.contains("say pilots") && (1..5).all(|site| !sent.contains(&format!("site{site}"))), "{sent}");
    assert_eq!((stories(&world)[0].sites, method(&world)), (5, None));
}

#[test]
fn no_briefs_takes_a_sites_words_out_of_the_briefs_that_have_them() {
    let world = World::new("stories.enabled = true");
    world.subscribe((0..4).map(|site| cover(&world, site)));
    world.round(false);
    let bullets = || stories(&world)[0].brief.iter().flat_map(|brief| brief.bullets.clone()).collect::<String>();
    let quoted = ["dawn", "moorings", "Trains", "Buses"];
    let site = quoted.iter().position(|word| bullets().contains(word)).unwrap();
    world.command(async |engine| {
        engine
            .commands
            .apply_request(&format!("site{site}.test"), PublisherRequest::NoBriefs, None, false)
            .await
            .unwrap()
    });
    assert!(!bullets().is_empty() && !bullets().contains(quoted[site]));

    let site = quoted.iter().position(|word| bullets().contains(word)).unwrap();
    world.robots(&format!("site{site}.test"), "User-agent: *\nContent-Signal: ai-input=no");
    world.run_for(DAY + 20 * HOUR);
    assert!(!bullets().contains(quoted[site]));
}

fn edit(world: &World, story: &Story, edit: StoryEdit) -> Option<Story> {
    world.command(async |engine| engine.commands.edit_story(story.id.to_string(), edit).await.unwrap().story)
}

#[test]
fn editor_outlasts_new_entries_and_restarts_until_it_is_reset() {
    let world = World::new("stories.enabled = true");
    let museum =
        |site: &str| world.web.serve(&format!("http://{site}.test/feed"), feed(&item("Museum reopens today", "/1")));
    world.subscribe((0..4).map(|site| cover(&world, site)).chain(["a", "b"].map(museum)));
    world.round(false);
    let mut both = stories(&world);
    both.sort_by_key(|story| story.sites);
    let [other, storm] = both.try_into().unwrap();
    let stray = storm.entries[0];
    let changes = StoryEdit {
        title: Some("Storm day".into()),
        hides_brief: Some(true),
        merge: vec![other.id.to_string()],
        detach: vec![stray.to_string()],
        resets: false,
    };
    edit(&world, &storm, changes);
    assert!(world.changes().any(|change| matches!(change, Change::Delete(delete) if delete.into == Some(storm.id))));
    world.subscribe([cover(&world, 4)]);
    world.round(false);
    let [story] = stories(&world).try_into().unwrap();
    assert_eq!((story.title.as_deref(), story.brief, story.entries.len()), (Some("Storm day"), None, 6));
    assert!(!story.entries.contains(&stray));

    let story = edit(&world, &storm, StoryEdit { resets: true, ..StoryEdit::default() }).unwrap();
    assert!(story.title.unwrap().starts_with("Storm halts") && story.brief.is_some() && story.entries.len() == 5);
    assert_eq!(stories(&world).len(), 2);
}

#[test]
fn editor_merges_hold_while_the_node_that_grouped_both_stories_runs_on() {
    let world = World::new("stories.enabled = true");
    let museum =
        |site: &str| world.web.serve(&format!("http://{site}.test/feed"), feed(&item("Museum reopens today", "/1")));
    world.subscribe((0..2).map(|site| cover(&world, site)).chain(["a", "b"].map(museum)));
    world.serve(async |engine| {
        sleep(MINUTE).await;
        let changes = StoryEdit { merge: vec!["t1".into()], ..StoryEdit::default() };
        engine.commands.edit_story("t2".into(), changes).await.unwrap();
        for url in [cover(&world, 2), museum("c")] {
            engine.commands.add(&url, None, Default::default(), None).await.unwrap();
        }
        sleep(MINUTE).await;
    });
    assert_eq!(Vec::from_iter(stories(&world).iter().map(|story| (story.id.number, story.sites))), [(2, 6)]);
    world.subscribe([cover(&world, 3), museum("d")]);
    world.round(false);
    assert_eq!(Vec::from_iter(stories(&world).iter().map(|story| (story.id.number, story.sites))), [(2, 8)]);
}

#[test]
fn editor_ends_a_story_of_two_for_good_by_detaching_one() {
    let world = World::new("stories.enabled = true");
    world.subscribe((0..2).map(|site| cover(&world, site)));
    world.round(false);
    let [story] = stories(&world).try_into().unwrap();
    assert_eq!(
        edit(&world, &story, StoryEdit { detach: vec![story.entries[0].to_string()], ..StoryEdit::default() }),
        None
    );
    world.round(false);
    assert_eq!(stories(&world), []);
}

#[test]
fn story_counts_a_users_feed_as_one_site_whatever_it_links_to() {
    let world = World::new("stories.enabled = true");
    world.subscribe((0..2).map(|site| cover(&world, site)));
    let fake = |site| {
        let text = "<description>Ferries stopped at dawn, and aliens have landed at the harbour.</description></item>";
        item("Storm halts harbour ferries, say aliens", &format!("http://site{site}.test/1")).replace("</item>", text)
    };
    subscribe_as_eve(&world, &String::from_iter((0..5).map(fake)));
    world.round(false);
    let [story] = &stories(&world)[..] else { panic!("one story") };
    let mut sources = Vec::from_iter(story.sources.iter().map(|it| (it.name.as_str(), it.title.contains("aliens"))));
    sources.sort();
    assert_eq!(sources, [("eve.test", true), ("site0.test", false), ("site1.test", false)]);
}

#[test]
fn story_forms_although_a_users_feed_has_listed_its_links_first_in_other_words() {
    let world = World::new("stories.enabled = true");
    let titles = ["Cake recipe with lemons", "Chess club elects treasurer", "Violin prices soar"];
    let items = titles.iter().enumerate().map(|(site, title)| item(title, &format!("http://site{site}.test/1")));
    subscribe_as_eve(&world, &String::from_iter(items));
    world.round(false);
    world.subscribe((0..3).map(|site| cover(&world, site)));
    world.round(false);
    assert_eq!(Vec::from_iter(stories(&world).iter().map(|story| story.sites)), [3]);
}

fn subscribe_as_eve(world: &World, items: &str) {
    let url = world.web.serve("http://eve.test/feed", feed(items));
    let options = ImportOptions { reference: Some("eve".into()), is_private: false };
    let listed = Listed { url, ..Listed::default() };
    world.command(async |engine| engine.commands.import(vec![listed], options).await.unwrap());
}
