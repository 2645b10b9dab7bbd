//! The list of stories, and one story's page.

use kibar_actors::{Result, StoryFilter, StoryOrder};
use kibar_core::model::records::{BriefMethod, Story};
use kibar_core::text::counted;
use maud::{Markup, html};

use super::entries;
use super::frame::Page;
use super::visit::{ROWS, Visit};
use super::widgets::{checkbox, pager, when};

fn title(story: &Story) -> String {
    story.title.clone().unwrap_or_else(|| story.id.to_string())
}

/// A brief is never shown without its sources and their links.
fn brief(story: &Story) -> Markup {
    html! {
        p.faint { (counted(story.sites, "site", "sites")) ", " (story.entries.len()) " entries, updated " (when(story.updated)) }
        @if let Some(brief) = &story.brief {
            ul { @for bullet in &brief.bullets { li { (bullet) } } }
            @if brief.method == BriefMethod::Model { p.faint { "A model wrote these three lines." } }
        }
        p { @for outlet in &story.sources { a.tag href=(outlet.url) title=(outlet.title) rel="noreferrer" { (outlet.name) } " " } }
    }
}

pub async fn list(visit: &Visit) -> Result<Page> {
    let by_coverage = visit.get("coverage").is_some();
    let order = if by_coverage { StoryOrder::Coverage } else { StoryOrder::Newest };
    let stories =
        visit.engine.reads.stories(StoryFilter { order, ..StoryFilter::default() }, visit.owned("after"), ROWS).await?;
    let body = html! {
        (visit.filter("stories", html! { (checkbox("Most sites first", "coverage", by_coverage)) button { "Order" } }))
        @if stories.items.is_empty() { p.faint { "No two articles are about one event yet." } }
        .cards.wide {
            @for story in &stories.items { .card { h3 { a href=(visit.link_to("story", story.id)) { (title(story)) } } (brief(story)) } }
        }
        (pager(visit, &stories.next, true))
    };
    Ok(Page::new("stories", "Stories", body))
}

pub fn one(visit: &Visit, id: &str) -> Result<Page> {
    let records = &visit.engine.reads;
    let story = records.story(id)?;
    let start = story.entries.iter().position(|id| id.to_string() == visit.text("after")).map_or(0, |place| place + 1);
    let ids = &story.entries[start..];
    let next = (ids.len() > ROWS).then(|| ids[ROWS - 1].to_string());
    // An entry may have gone since the story was read.
    let shown = Vec::from_iter(ids.iter().take(ROWS).filter_map(|id| visit.entry(&id.to_string()).ok()));
    let media = entries::media_wanted(visit);
    let body = html! {
        .card { (brief(&story)) }
        @if story.image.is_some() { (entries::media_switch(visit)) (entries::picture(&story.image, media)) }
        h2 { "Entries" }
        (entries::table(visit, &shown))
        (pager(visit, &next, true))
    };
    Ok(Page { media, ..Page::new("stories", title(&story), body) })
}
