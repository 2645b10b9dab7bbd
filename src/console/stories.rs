//! The list of stories, and one story's page.

use kibar_actors::{Result, StoryFilter, StoryOrder};
use kibar_core::model::records::{BriefMethod, Story};
use kibar_core::state::rows::StoryEdits;
use kibar_core::text::counted;
use maud::{Markup, html};

use super::entries;
use super::frame::Page;
use super::visit::{ROWS, Visit};
use super::widgets::{self, choice, field, listing, optional, pager};
use super::wording::when;

pub fn title(story: &Story) -> String {
    story.title.clone().unwrap_or_else(|| story.id.to_string())
}

/// A brief is never shown without its sources and their links.
fn brief(story: &Story) -> Markup {
    html! {
        p.faint {
            code { (story.id) } ": " (counted(story.sites, "site", "sites")) ", " (story.entries.len()) " entries, "
            (counted(story.reports, "own report", "own reports")) ", started " (when(story.started))
        }
        @if let Some(brief) = &story.brief {
            ul { @for bullet in &brief.bullets { li { (bullet) } } }
            @if brief.method == BriefMethod::Model { p.faint { "A model wrote these three lines." } }
        }
        p { @for outlet in &story.sources { a.tag href=(outlet.url) title=(outlet.title) rel="noreferrer" { (outlet.name) } " " } }
    }
}

pub async fn list(visit: &Visit) -> Result<Page> {
    let order = serde_json::from_value(visit.text("order").into()).unwrap_or(StoryOrder::Top);
    let filter =
        StoryFilter { order, search: visit.owned("search"), tag: visit.owned("tag"), ..StoryFilter::default() };
    let stories = visit.engine.reads.stories(filter, visit.owned("after"), ROWS).await;
    let orders =
        [("top", "the top stories first"), ("coverage", "the most sites first"), ("newest", "the newest first")];
    let body = html! {
        (visit.filter("stories", html! {
            (field("Words", "search", visit.text("search")))
            (field("Tag", "tag", visit.text("tag")))
            (choice("Order", "order", visit.text("order"), &orders))
            button { "Filter" }
        }))
        (listing(stories, |stories| html! {
            @if stories.items.is_empty() { p.faint { "None." } }
            .cards.wide {
                @for story in &stories.items { .card { h3 { a href=(visit.link_to("story", story.id)) { (title(story)) } } (brief(story)) } }
            }
            (pager(visit, &stories.next, true))
        })?)
    };
    Ok(Page::new("stories", "Stories", body))
}

fn editors_forms(visit: &Visit, id: &str, edits: &StoryEdits) -> Markup {
    let story = [("story", id)];
    let title = edits.title.as_deref().unwrap_or_default();
    html! {
        (visit.folded_form("Edit", "story", &story, |inputs| html! {
            (inputs.text("Your own title; without one it has a report's", "title", title)) (inputs.was("title", title))
            (inputs.checkbox("Hide its brief", "hide-brief", edits.hides_brief)) (inputs.was_checked("hide-brief", edits.hides_brief))
            button { "Save" }
        }))
        (visit.folded_form("Merge another story into it", "merge", &story, |inputs| html! {
            (inputs.required("That story's id", "other", ""))
            button { "Merge…" }
        }))
        @if *edits != StoryEdits::default() { .row { (visit.button("Undo all edits…", "reset-story", &story)) } }
    }
}

pub fn one(visit: &Visit, id: &str) -> Result<Page> {
    let records = &visit.engine.reads;
    let story = records.story(id)?;
    let start = story.entries.iter().position(|id| id.to_string() == visit.text("after")).map_or(0, |place| place + 1);
    let ids = &story.entries[start..];
    let next = (ids.len() > ROWS).then(|| ids[ROWS - 1].to_string());
    // An entry may have gone since the story was read.
    let shown = Vec::from_iter(ids.iter().take(ROWS).filter_map(|id| visit.entry(&id.to_string()).ok()));
    let edits = records.story_edits(id)?;
    let media = entries::media_wanted(visit);
    let body = html! {
        .card { (brief(&story)) @if edits.hides_brief { p.warn { "An editor has hidden its brief." } } }
        (editors_forms(visit, id, &edits))
        @if story.image.is_some() { (entries::media_switch(visit)) (entries::picture(&story.image, media)) }
        h2 { "Entries" }
        (widgets::table(["Entry", "Source", "Genre", "Published", ""], &shown, |entry| {
            let link = html! { a.long href=(visit.link_to("entry", entry.id)) { (entries::title(entry)) } };
            let detach = visit.button("Detach", "detach", &[("story", id), ("entry", &entry.id.to_string())]);
            [link, entries::source_link(visit, entry), optional(&entry.genre), when(entry.date()), detach]
        }))
        (pager(visit, &next, true))
    };
    Ok(Page { media, ..Page::new("stories", title(&story), body) })
}
