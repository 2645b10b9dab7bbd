//! The list of entries, and one entry's page.

use kibar_actors::{EntryFilter, Error, PrivateEntries, Result, SourceFilter};
use kibar_core::config::Pages;
use kibar_core::model::records::{Entry, SourceRecord};
use kibar_core::text;
use maud::{Markup, PreEscaped, html};

use super::frame::Page;
use super::sources;
use super::visit::{ROWS, Visit};
use super::widgets::{self, checkbox, choice, facts, field, listing, optional, outside_link, pager};
use super::wording::when;
use crate::web::layout::Media;

const TITLE_CHARS: usize = 160;
const CONTENT_STYLE: &str = ":root { color-scheme: light dark } body { margin: 1rem; font: 16px/1.55 system-ui, sans-serif; \
    overflow-wrap: anywhere } img, video { max-width: 100%; height: auto } pre { white-space: pre-wrap }";

pub fn title(entry: &Entry) -> String {
    let words = entry.title.as_ref().or(entry.summary.as_ref()).or(entry.url.as_ref());
    words.and_then(|words| text::line(words, TITLE_CHARS)).unwrap_or_else(|| entry.id.to_string())
}

pub fn source_link(visit: &Visit, entry: &Entry) -> Markup {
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
    let orders =
        [("", "the latest change first"), ("published", "the newest first"), ("relevance", "the best match first")];
    let genres = [("", "any"), ("opinion", "opinion"), ("live", "live blog")];
    let body = html! {
        (visit.filter("entries", html! {
            (field("Words", "search", visit.text("search")))
            (field("Host or *.site", "host", visit.text("host")))
            (field("Tag", "tag", visit.text("tag")))
            (field("Source", "source", visit.text("source")))
            (field("Author", "author", visit.text("author")))
            (field("Category", "category", visit.text("category")))
            (choice("Genre", "genre", visit.text("genre"), &genres))
            (choice("Order", "order", visit.text("order"), &orders))
            @if visit.may_act() { (checkbox("With private ones", "private", visit.get("private").is_some())) }
            button { "Filter" }
        }))
        (listing(found(visit).await, |found| found)?)
    };
    Ok(Page::new("entries", "Entries", body))
}

async fn found(visit: &Visit) -> Result<Markup> {
    let source = match visit.get("source") {
        None => None,
        Some(typed) => match sources_named(visit, typed).await?.as_slice() {
            [] => return Err(Error::NotFound(format!("no source has the id, URL or title “{typed}”"))),
            [only] => Some(only.id.to_string()),
            several => return Ok(which_source(visit, several)),
        },
    };
    let filter = EntryFilter {
        source,
        tag: visit.owned("tag"),
        host: visit.owned("host"),
        search: visit.owned("search"),
        author: visit.owned("author"),
        category: visit.owned("category"),
        genre: serde_json::from_value(visit.text("genre").into()).ok(),
        order: serde_json::from_value(visit.text("order").into()).ok(),
        private: if visit.get("private").is_some() { PrivateEntries::Shown } else { PrivateEntries::IfNamed },
        ..EntryFilter::default()
    };
    let entries = visit.entries(filter, visit.owned("after"), ROWS).await?;
    Ok(html! { (table(visit, &entries.items)) (pager(visit, &entries.next, true)) })
}

/// The source with this id or URL, or else those with these words in their title or URL.
async fn sources_named(visit: &Visit, typed: &str) -> Result<Vec<SourceRecord>> {
    let reads = &visit.engine.reads;
    if let Ok(view) = reads.source_at(typed) {
        return Ok(vec![view.record]);
    }
    let filter = SourceFilter { search: Some(typed.into()), ..SourceFilter::default() };
    Ok(reads.sources(filter, None, ROWS).await?.items.into_iter().map(|view| view.record).collect())
}

fn which_source(visit: &Visit, sources: &[SourceRecord]) -> Markup {
    html! {
        p { "Several sources have these words. Choose one:" }
        ul { @for source in sources {
            li.long { a href=(visit.link_with("source", Some(&source.id.to_string()))) { (sources::title(source)) } " " span.faint { (source.url) } }
        } }
    }
}

pub fn one(visit: &Visit, id: &str) -> Result<Page> {
    let entry = visit.entry(id)?;
    let story = visit.engine.reads.story_of(entry.id)?;
    let media = media_wanted(visit);
    let policy = &visit.engine.config().policy;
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
            ("Genre", optional(&entry.genre)),
            ("Story", html! { @if let Some(story) = story { a href=(visit.link_to("story", story)) { "See who else covers it" } } }),
            ("Id", html! { code { (entry.id) } }),
        ]))
        @if entry.url.is_some() { .row {
            @if policy.full_text && entry.full_content.is_none() { (visit.button("Take the whole article", "extract", &[("entry", id)])) }
            @if policy.pages != Pages::Never { (visit.button("Read its page again", "reread", &[("entry", id)])) }
        } }
        @if entry.full_content.is_some() { h2 { "The whole article, from its page" } }
        @let content = entry.full_content.as_ref().or(entry.content.as_ref());
        @if content.is_some() || entry.image.is_some() { (media_switch(visit)) }
        @if let Some(content) = content { (confined(content)) } @else { (picture(&entry.image, media)) }
        (visit.folded_form("Take this article down", "withdraw", &[("article", id)], |inputs| html! {
            (inputs.text("Who asked, and how", "note", ""))
            button { "Withdraw…" }
        }))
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
/// the page's own policy on what may be loaded. The keyboard can scroll only a frame in which something has the focus.
fn confined(content: &str) -> Markup {
    let inside = html! { base target="_blank"; style { (PreEscaped(CONTENT_STYLE)) } div tabindex="0" { (PreEscaped(content)) } };
    html! { iframe title="The entry's content" sandbox="allow-popups allow-popups-to-escape-sandbox" srcdoc=(inside.into_string()) {} }
}
