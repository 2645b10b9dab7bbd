//! The list of entries, and one entry's page.

use kibar_actors::{EntryFilter, Result};
use kibar_core::model::records::Entry;
use kibar_core::text;
use maud::{Markup, PreEscaped, html};

use super::frame::Page;
use super::sources;
use super::visit::{ROWS, Visit};
use super::widgets::{self, facts, field, folded, optional, outside_link, pager, when};
use crate::web::layout::Media;

const TITLE_CHARS: usize = 160;
const CONTENT_STYLE: &str = ":root { color-scheme: light dark } body { margin: 1rem; font: 16px/1.55 system-ui, sans-serif; \
    overflow-wrap: anywhere } img, video { max-width: 100%; height: auto } pre { white-space: pre-wrap }";

pub fn title(entry: &Entry) -> String {
    let words = entry.title.as_ref().or(entry.summary.as_ref()).or(entry.url.as_ref());
    words.and_then(|words| text::line(words, TITLE_CHARS)).unwrap_or_else(|| entry.id.to_string())
}

fn source_link(visit: &Visit, entry: &Entry) -> Markup {
    let name = visit.engine.reads.source_record(entry.source).map(|source| sources::title(&source).to_owned());
    html! { a.long href=(visit.link_to("source", entry.source)) { (name.unwrap_or_else(|_| entry.source.to_string())) } }
}

pub fn table(visit: &Visit, entries: &[Entry]) -> Markup {
    widgets::table(["Entry", "Source", "Published"], entries, |entry| {
        [
            html! { a.long href=(visit.link_to("entry", entry.id)) { (title(entry)) } },
            source_link(visit, entry),
            when(entry.date()),
        ]
    })
}

pub async fn list(visit: &Visit) -> Result<Page> {
    let filter = EntryFilter {
        source: visit.owned("source"),
        tag: visit.owned("tag"),
        host: visit.owned("host"),
        search: visit.owned("search"),
        ..EntryFilter::default()
    };
    let entries = visit.entries(filter, visit.owned("after"), ROWS).await?;
    let body = html! {
        (visit.filter("entries", html! {
            (field("Words", "search", visit.text("search")))
            (field("Host or *.site", "host", visit.text("host")))
            (field("Tag", "tag", visit.text("tag")))
            (field("Source", "source", visit.text("source")))
            button { "Filter" }
        }))
        p.faint { @if visit.get("source").is_some() { "The newest comes first." } @else { "The latest to arrive or change comes first." } }
        (table(visit, &entries.items))
        (pager(visit, &entries.next, entries.items.len() == ROWS))
    };
    Ok(Page::new("entries", "Entries", body))
}

pub fn one(visit: &Visit, id: &str) -> Result<Page> {
    let entry = visit.entry(id)?;
    let story = visit.engine.reads.story_of(entry.id)?;
    let media = media_wanted(visit);
    let withdraw = html! { (field("Who asked, and how", "note", "")) button { "Withdraw…" } };
    let body = html! {
        (facts([
            ("Source", source_link(visit, &entry)),
            ("Link", outside_link(&entry.url)),
            ("Author", optional(&entry.author)),
            ("Published", when(entry.date())),
            ("Edited", html! { @if entry.edited.is_some() { (when(entry.edited)) } }),
            ("Summary", optional(&entry.summary)),
            ("Image", outside_link(&entry.image)),
            ("Files", html! { @for file in &entry.enclosures { div { (outside_link(&Some(file.url.clone()))) } } }),
            ("Categories", html! { (entry.categories.join(", ")) }),
            ("Story", html! { @if let Some(story) = story { a href=(visit.link_to("story", story)) { "See who else covers it" } } }),
            ("Id", html! { code { (entry.id) } }),
        ]))
        @if entry.content.is_some() || entry.image.is_some() { (media_switch(visit)) }
        @if let Some(content) = &entry.content { (confined(content)) } @else { (picture(&entry.image, media)) }
        (folded(visit, "Take this article down", visit.form("withdraw", &[("article", id)], withdraw)))
    };
    Ok(Page { media, ..Page::new("entries", title(&entry), body) })
}

pub fn media_wanted(visit: &Visit) -> Media {
    if visit.get("media").is_some() { Media::Anywhere } else { Media::Inline }
}

pub fn media_switch(visit: &Visit) -> Markup {
    html! {
        @if media_wanted(visit) == Media::Inline {
            p.faint { "Nothing is loaded from other sites. " a href=(visit.link_with("media", Some("yes"))) { "Load pictures and media" } }
        }
    }
}

pub fn picture(url: &Option<String>, media: Media) -> Markup {
    html! { @if let (Some(url), Media::Anywhere) = (url, media) { img.picture src=(url) alt=""; } }
}

/// The content is sanitised already. The sandbox would keep a script from running all the same, and the frame is under
/// the page's own policy on what may be loaded.
fn confined(content: &str) -> Markup {
    let inside = html! { base target="_blank"; style { (PreEscaped(CONTENT_STYLE)) } (PreEscaped(content)) };
    html! { iframe title="The entry's content" sandbox="allow-popups allow-popups-to-escape-sandbox" srcdoc=(inside.into_string()) {} }
}
