//! The list of sources, and the forms that add to it.

use kibar_actors::views::SourceView;
use kibar_actors::{Result, SourceFilter, wall_clock};
use kibar_core::model::records::{SourceRecord, SourceState};
use maud::{Markup, html};

use super::frame::Page;
use super::visit::{MOST_SCANNED, ROWS, Visit};
use super::widgets::{self, checkbox, field, optional, pager, when};

pub fn title(source: &SourceRecord) -> &str {
    source.label.as_ref().or(source.title.as_ref()).unwrap_or(&source.url)
}

/// A source that is well in itself is not shown as active while its host lets nothing through.
pub fn state(view: &SourceView) -> Markup {
    let state = view.record.state;
    html! {
        @if view.host_paused_until.is_some() && !state.is_trouble() { span.state.warn { "host paused" } }
        @else { span.state.(state) { (state) } }
    }
}

pub fn next_poll(view: &SourceView) -> Markup {
    match view.next_at {
        Some(at) if at <= wall_clock() => html! { "at its host's next turn" },
        other => when(other),
    }
}

pub fn table(visit: &Visit, sources: &[SourceView]) -> Markup {
    widgets::table(["Source", "State", "Next poll", "Trouble"], sources, |view| {
        let source = &view.record;
        let name = html! {
            a.long href=(visit.link_to("source", source.id)) { (title(source)) }
            @if title(source) != source.url { .faint.long { (source.url) } }
        };
        let trouble = html! {
            @if view.last_error.is_some() { .long { (optional(&view.last_error)) } }
            @if let Some(until) = view.host_paused_until { div { "Its host's pause ends " (when(until)) "." } }
            @for warning in &source.warnings { .long { (warning.described()) } }
        };
        [name, state(view), next_poll(view), trouble]
    })
}

pub async fn list(visit: &Visit) -> Result<Page> {
    let filter = SourceFilter {
        state: SourceState::ALL.into_iter().find(|state| state.to_string() == visit.text("state")),
        in_trouble: visit.get("trouble").is_some(),
        host: visit.owned("host"),
        tag: visit.owned("tag"),
        search: visit.owned("search"),
        reference: visit.owned("ref"),
        most_scanned: Some(MOST_SCANNED),
    };
    let sources = visit.engine.reads.sources(filter, visit.owned("after"), ROWS).await?;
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
            (checkbox("In trouble", "trouble", visit.get("trouble").is_some()))
            button { "Filter" }
        }))
        (table(visit, &sources.items))
        (pager(visit, &sources.next, sources.items.len() == ROWS))
    };
    Ok(Page::new("sources", "Sources", body))
}

pub fn add_forms(visit: &Visit) -> Page {
    let body = html! {
        @if visit.may_act() {
            h2 { "One feed or site" }
            .card { (visit.form("add", &[], html! {
                label { "URL of a feed, or of a page that offers one" input name="url" required inputmode="url"; }
                (field("Your own title (optional)", "title", ""))
                label { "Tags, one a line" textarea name="tags" rows="2" {} }
                @if visit.engine.config().policy.private_sources {
                    (checkbox("Private: keep its URL out of logs and exports", "private", false))
                    label { "Credentials of a private feed: user:password, or Bearer TOKEN" textarea name="auth" rows="1" autocomplete="off" {} }
                }
                button { "Add" }
            })) }
            h2 { "A file" }
            .card { (visit.form("import", &[], html! {
                label { "An OPML file, a table or a list of URLs" input type="file" name="file" required; }
                button { "Import" }
            })) }
        } @else {
            p { "This link only lets you look. " a href=(visit.sign_in_link()) { "Sign in" } " to add sources." }
        }
    };
    Page::new("sources", "Add sources", body)
}
