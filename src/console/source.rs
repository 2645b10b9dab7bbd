//! One source's page.

use kibar_actors::views::SourceView;
use kibar_actors::{EntryFilter, Result};
use kibar_core::model::journal::Sent;
use kibar_core::urls;
use maud::{Markup, html};

use super::frame::Page;
use super::visit::Visit;
use super::widgets::{facts, host_link, more, optional, outside_link};
use super::wording::{verdict, when};
use super::{entries, hosts, sources};

const ROWS: usize = 10;

pub async fn one(visit: &Visit, id: &str) -> Result<Page> {
    let engine = &visit.engine;
    let view = engine.reads.source(id)?;
    let source = &view.record;
    let why = engine.reads.why(id)?;
    let host = urls::typed_host(&source.url).unwrap_or_default();
    let polls = latest_polls(visit, &view).await?;
    let filter = EntryFilter { source: Some(id.into()), ..EntryFilter::default() };
    let entries = visit.entries(filter, None, ROWS).await?;
    let body = html! {
        p.card.verdict {
            (sources::state(&view)) " " (verdict(&why))
            @if let Some(other) = source.same_as { " " a href=(visit.link_to("source", other)) { "See the source that it is held for" } "." }
        }
        (buttons(visit, &view))
        (facts([
            ("Warnings", html! { @for warning in &source.warnings { span.state.warn { (warning) } " " } }),
            ("Failures in a row", html! { @if view.failures > 0 { (view.failures) } }),
            ("URL", if source.private { html! { span.long { (source.url) } } } else { outside_link(&Some(source.url.clone())) }),
            ("Host", host_link(visit, &host)),
            ("Site", outside_link(&source.site_url)),
            ("Description", optional(&source.description)),
            ("Tags", html! { @for tag in &source.tags { a.tag href=(visit.link("sources", &[("tag", tag)])) { (tag) } " " } }),
            ("Own interval", optional(&view.interval)),
            ("Whole articles", html! { @if view.full_text { "Taken from the page of each new entry" } }),
            ("Last poll", when(view.last_poll)),
            ("Newest entry", when(view.last_entry_at)),
            ("Subscriptions", html! { @if !view.refs.is_empty() { (view.refs.len()) } }),
            ("Id", html! { code { (source.id) } ", a " (source.kind) }),
        ]))
        (edit_form(visit, &view))
        h2 { "Latest polls" }
        @if source.private { p.faint { "The journal does not tell apart the private sources of one host." } }
        @if polls.is_empty() && view.last_poll.is_some() {
            p.faint { "Its last turn was " (when(view.last_poll)) ". It sent nothing to this URL, or the journal no longer reaches back to that." }
        } @else { (hosts::request_table(&polls)) }
        h2 { "Entries" }
        @if source.private && !visit.may_act() { p.faint { "Sign in as an admin to see the entries of a private source." } }
        (entries::table(visit, &entries.items))
        (more(visit.link("entries", &[("source", id)]), "All its entries", &entries.next))
    };
    Ok(Page::new("sources", sources::title(source), body))
}

/// With the requests at which redirects have led its last poll to fail.
async fn latest_polls(visit: &Visit, view: &SourceView) -> Result<Vec<Sent>> {
    let mut polls = Vec::new();
    for url in [&view.record.url].into_iter().chain(view.failed_at.iter().filter(|url| **url != view.record.url)) {
        let requests = visit.engine.reads.requests(&urls::typed_host(url).unwrap_or_default(), None).await?.items;
        polls.extend(requests.into_iter().filter(|sent| sent.url == *url && sent.kind.is_source()));
    }
    polls.sort_by_key(|sent| sent.at);
    Ok(polls.into_iter().rev().take(ROWS).collect())
}

fn buttons(visit: &Visit, view: &SourceView) -> Markup {
    let id = view.record.id.to_string();
    let source = [("source", id.as_str())];
    html! {
        .row {
            @if view.paused { (visit.button("Resume", "resume", &source)) } @else {
                (visit.button("Refresh", "refresh", &source))
                (visit.button("Pause", "pause", &source))
            }
            (visit.button("Remove…", "remove", &source))
        }
    }
}

fn edit_form(visit: &Visit, view: &SourceView) -> Markup {
    let source = &view.record;
    let title = source.label.as_deref().unwrap_or_default();
    let tags = source.tags.join("\n");
    let interval = view.interval.as_deref().unwrap_or("auto");
    visit.folded_form("Edit", "edit", &[("source", &source.id.to_string())], |inputs| {
        html! {
            (inputs.text("Your own title", "title", title)) (inputs.was("title", title))
            (inputs.lines("Tags, one a line", "tags", &tags)) (inputs.was("tags", &tags))
            (inputs.text("Interval, like 2h, or auto", "interval", interval)) (inputs.was("interval", interval))
            (inputs.text("New URL, if the same feed has moved", "url", ""))
            @if source.private { (inputs.lines("New credentials", "auth", "")) }
            @if visit.engine.config().policy.full_text {
                (inputs.checkbox("Take the whole article from the page of each new entry", "full-text", view.full_text))
                (inputs.was_checked("full-text", view.full_text))
            }
            button { "Save" }
        }
    })
}
