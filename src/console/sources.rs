//! The list of sources, and the forms that add to it.

use kibar_actors::views::SourceView;
use kibar_actors::{Result, SourceFilter, wall_clock};
use kibar_core::model::records::{SourceRecord, SourceState};
use maud::{Markup, html};

use super::frame::Page;
use super::visit::{MOST_SCANNED, ROWS, Visit};
use super::widgets::{self, checkbox, field, listing, optional, pager};
use super::wording::when;

pub fn title(source: &SourceRecord) -> &str {
    source.label.as_ref().or(source.title.as_ref()).unwrap_or(&source.url)
}

pub fn link(visit: &Visit, source: &SourceRecord) -> Markup {
    html! {
        a.long href=(visit.link_to("source", source.id)) { (title(source)) }
        @if title(source) != source.url { .faint.long { (source.url) } }
    }
}

/// A source that is well in itself is not shown as active while its host lets nothing through.
pub fn state(view: &SourceView) -> Markup {
    let state = view.record.state;
    html! {
        @if view.host_paused_until.is_some() && !state.is_trouble() { span.state.warn { "host paused" } }
        @else { span.state.(state) { (state) } }
        @if view.paused && state != SourceState::Paused { " " span.state { "paused" } }
    }
}

pub fn next_poll(view: &SourceView) -> Markup {
    match view.next_at {
        Some(at) if at <= wall_clock() => html! { "now; due " (when(at)) },
        other => when(other),
    }
}

pub fn table(visit: &Visit, sources: &[SourceView]) -> Markup {
    widgets::table(["Source", "State", "Next poll", "Trouble"], sources, |view| {
        let source = &view.record;
        let trouble = html! {
            @if view.last_error.is_some() { .long { (optional(&view.last_error)) } }
            @if let Some(until) = view.host_paused_until { div { "Its host's pause ends " (when(until)) "." } }
            @for warning in &source.warnings { .long { (warning.described()) } }
        };
        [link(visit, source), state(view), next_poll(view), trouble]
    })
}

pub async fn list(visit: &Visit) -> Result<Page> {
    let filter = SourceFilter {
        state: SourceState::ALL.into_iter().find(|state| state.to_string() == visit.text("state")),
        in_trouble: visit.get("trouble").is_some(),
        warning: serde_json::from_value(visit.text("warning").into()).ok(),
        host: visit.owned("host"),
        tag: visit.owned("tag"),
        search: visit.owned("search"),
        reference: visit.owned("ref"),
        most_scanned: Some(MOST_SCANNED),
    };
    let sources = visit.engine.reads.sources(filter, visit.owned("after"), ROWS).await;
    let body = html! {
        p { a.button href=(visit.link("add", &[])) { "Add or import" } }
        (visit.filter("sources", html! {
            (field("Title or URL", "search", visit.text("search")))
            (field("Host or *.site", "host", visit.text("host")))
            (field("Tag", "tag", visit.text("tag")))
            label { "State" select name="state" {
                option value="" { "any" }
                @for state in SourceState::ALL { option selected[state.to_string() == visit.text("state")] { (state) } }
            } }
            @if let Some(warning) = visit.get("warning") { (field("Warning", "warning", warning)) }
            (checkbox("In trouble", "trouble", visit.get("trouble").is_some()))
            button { "Filter" }
        }))
        (listing(sources, |sources| html! {
            (table(visit, &sources.items))
            (pager(visit, &sources.next, sources.items.len() == ROWS))
        })?)
    };
    Ok(Page::new("sources", "Sources", body))
}

pub fn add_forms(visit: &Visit) -> Page {
    let body = html! {
        @if visit.may_act() {
            h2 { "One feed or site" }
            .card { (visit.form("add", &[], |inputs| html! {
                (inputs.required("URL of a feed, or of a page that offers one", "url", ""))
                (inputs.text("Your own title (optional)", "title", ""))
                (inputs.lines("Tags, one a line", "tags", ""))
                @if visit.engine.config().policy.private_sources {
                    (inputs.checkbox("Private: keep its URL out of logs and exports", "private", false))
                    (inputs.lines("Credentials of a private feed: user:password, or Bearer TOKEN", "auth", ""))
                }
                button { "Add" }
            })) }
            h2 { "A file" }
            .card { (visit.form("import", &[], |inputs| html! {
                (inputs.file("An OPML file, a table or a list of URLs", "file"))
                button { "Import" }
            })) }
        } @else {
            p { "You may only look. " a href=(visit.sign_in_link()) { "Sign in" } " as an admin to add sources." }
        }
    };
    Page::new("sources", "Add sources", body)
}
