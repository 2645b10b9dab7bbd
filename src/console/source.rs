//! One source's page.

use kibar_actors::views::SourceView;
use kibar_actors::{EntryFilter, Result};
use kibar_core::model::records::SourceState;
use kibar_core::urls;
use maud::{Markup, html};

use super::frame::Page;
use super::visit::Visit;
use super::widgets::{facts, field, folded, host_link, more, optional, outside_link, robots_verdict, sentence, when};
use super::{entries, hosts, sources};

const ROWS: usize = 10;

pub async fn one(visit: &Visit, id: &str) -> Result<Page> {
    let engine = &visit.engine;
    let view = engine.reads.source(id)?;
    let source = &view.record;
    let why = engine.reads.why(id)?;
    let robots = engine.reads.robots_verdict(source.id)?;
    let host = urls::typed_host(&source.url).unwrap_or_default();
    let mut polls = engine.reads.requests(&host, None).await?.items;
    polls.retain(|sent| sent.url == source.url && sent.kind.is_source());
    let polls = Vec::from_iter(polls.into_iter().rev().take(ROWS));
    let filter = EntryFilter { source: Some(id.into()), ..EntryFilter::default() };
    let entries = visit.entries(filter, None, ROWS).await?;
    let body = html! {
        p.card.verdict { (sources::state(&view)) " " (in_words(visit, &view)) }
        @for warning in &source.warnings { p.card.warn { "Warning " (warning.described()) "." } }
        (buttons(visit, &view))
        (facts([
            ("Next poll", html! { @if view.next_at.is_some() { (sources::next_poll(&view)) } @else { "none" } }),
            ("Why", html! { (sentence(&why.reason)) " " span.faint { "Rule " (why.rule) "." } }),
            ("robots.txt", robots.as_ref().map_or(html! { "Not read yet." }, robots_verdict)),
            ("URL", if source.private { html! { span.long { (source.url) } } } else { outside_link(&Some(source.url.clone())) }),
            ("Host", host_link(visit, &host)),
            ("Site", outside_link(&source.site_url)),
            ("Description", optional(&source.description)),
            ("Tags", html! { @for tag in &source.tags { a.tag href=(visit.link("sources", &[("tag", tag)])) { (tag) } " " } }),
            ("Own interval", optional(&view.interval)),
            ("Last poll", when(view.last_poll)),
            ("Newest entry", when(view.last_entry_at)),
            ("Subscriptions", html! { @if !view.refs.is_empty() { (view.refs.len()) } }),
            ("Id", html! { code { (source.id) } ", a " (source.kind) }),
        ]))
        (folded(visit, "Edit", edit_form(visit, &view)))
        h2 { "Latest polls" }
        @if source.private { p.faint { "The journal does not tell apart the private sources of one host." } }
        (hosts::request_table(&polls))
        h2 { "Entries" }
        @if source.private && !visit.may_act() { p.faint { "Sign in to see the entries of a private source." } }
        (entries::table(visit, &entries.items))
        (more(visit.link("entries", &[("source", id)]), "All its entries", &entries.next))
    };
    Ok(Page::new("sources", sources::title(source), body))
}

fn in_words(visit: &Visit, view: &SourceView) -> Markup {
    let source = &view.record;
    let words = match source.state {
        SourceState::New => "It has not been read yet.".into(),
        SourceState::Active => "Its last poll went well.".into(),
        SourceState::Failing if view.failures == 1 => "Its last poll failed.".into(),
        SourceState::Failing => format!("Its last {} polls failed.", view.failures),
        SourceState::Blocked => "We may not read it.".into(),
        SourceState::Held => "It is not polled, in favour of another source.".into(),
        SourceState::Gone => "It is not polled until it is refreshed.".into(),
        SourceState::Paused => "It is not polled until it is resumed.".into(),
    };
    html! {
        (words)
        @if let Some(error) = &view.last_error { " " (sentence(error)) }
        @if let Some(until) = view.host_paused_until { " Nothing is sent to its host, whose pause ends " (when(until)) "." }
        @if let Some(other) = source.same_as { " " a href=(visit.link_to("source", other)) { "See that source" } "." }
    }
}

fn buttons(visit: &Visit, view: &SourceView) -> Markup {
    let id = view.record.id.to_string();
    let source = [("source", id.as_str())];
    html! {
        .row {
            @if view.record.state == SourceState::Paused { (visit.button("Resume", "resume", &source)) } @else {
                (visit.button("Refresh", "refresh", &source))
                (visit.button("Pause", "pause", &source))
            }
            (visit.button("Remove…", "remove", &source))
        }
    }
}

fn edit_form(visit: &Visit, view: &SourceView) -> Markup {
    let source = &view.record;
    let fields = html! {
        (field("Your own title", "title", source.label.as_deref().unwrap_or_default()))
        label { "Tags, one a line" textarea name="tags" rows="2" { (source.tags.join("\n")) } }
        (field("Interval, like 2h, or auto", "interval", view.interval.as_deref().unwrap_or("auto")))
        (field("New URL, if the same feed has moved", "url", ""))
        @if source.private { label { "New credentials" textarea name="auth" rows="1" autocomplete="off" {} } }
        button { "Save" }
    };
    visit.form("edit", &[("source", &source.id.to_string())], fields)
}
