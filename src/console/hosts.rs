//! The list of hosts, and one host's page.

use std::time::Duration;

use indicatif::HumanDuration;
use kibar_actors::views::{HostView, Requests};
use kibar_actors::{Error, HostFilter, Result, SourceFilter, wall_clock};
use kibar_core::model::journal::Sent;
use kibar_core::model::rule::{Denial, Wait};
use kibar_core::urls;
use maud::{Markup, html};

use super::frame::Page;
use super::visit::{ROWS, Visit};
use super::widgets::{self, card, checkbox, facts, field, host_link, host_title, more, optional, pager, site_link};
use super::wording::{sentence, verdict, when};
use super::{charts, publishers, sources};

const SOURCES_SHOWN: usize = 20;

pub fn state(host: &HostView) -> Markup {
    html! {
        @if let Some((until, rule)) = host.paused_until.zip(host.rule) {
            span.state.warn { "paused" } " Nothing is sent. " (sentence(&Denial::from(Wait::new(until, rule)).reason))
            " The pause ends " (when(until)) "."
        } @else if let Some(until) = host.pages_paused_until {
            span.state.warn { "pages paused" } " Feeds are polled. The pause of its pages ends " (when(until)) "."
        } @else if let Some(advice) = &host.crowded {
            span.state.warn { "crowded" } " " span.long { (advice) "." }
        } @else if host.slowdown > 1 {
            span.state.warn { "slowed" } " Its gaps and intervals are " (host.slowdown) " times as long, after a refusal."
        } @else if host.last_request.is_none() {
            span.state { "unknown" } " Nothing has been sent to it."
        } @else {
            span.state.good { "not paused" }
        }
    }
}

pub fn table(visit: &Visit, hosts: &[HostView]) -> Markup {
    widgets::table(["Host", "State", "Queued", "Behind", "Last request"], hosts, |host| {
        [host_link(visit, &host.host), state(host), html! { (host.queued) }, behind(host), when(host.last_request)]
    })
}

fn behind(host: &HostView) -> Markup {
    optional(&host.behind_seconds.map(|seconds| HumanDuration(Duration::from_secs(seconds))))
}

/// The newest first, page by page.
pub fn journal(visit: &Visit, requests: &Requests) -> Result<Markup> {
    let all = &requests.items;
    let skipped: usize =
        visit.get("after").map_or(Ok(0), str::parse).map_err(|_| Error::Invalid("there is no such page".into()))?;
    let shown = Vec::from_iter(all.iter().rev().skip(skipped).take(ROWS).cloned());
    let next = (all.len().saturating_sub(skipped) > ROWS).then(|| (skipped + ROWS).to_string());
    Ok(html! {
        (cut_notice(requests))
        (charts::timeline(all, wall_clock()))
        (request_table(&shown))
        (pager(visit, &next, true))
    })
}

pub fn cut_notice(requests: &Requests) -> Markup {
    html! {
        @if let Some(since) = requests.whole_since {
            p.card.warn { "The journal is cut: some requests from before " (when(since)) " are missing here. The daily totals count them all." }
        }
    }
}

pub fn request_table(requests: &[Sent]) -> Markup {
    widgets::table(["When", "Kind", "Answer", "Bytes", "Timed by", "URL"], requests, |sent| {
        let answer = html! { span.(charts::verdict_class(sent)) { (sent.status.map_or("none".into(), |status| status.to_string())) } };
        let url = html! { .long { (sent.url) } @if let Some(error) = &sent.error { .bad.long { (error) } } @else if let Some(run) = sent.note() { .long { (run) } } };
        [when(sent.at), html! { (sent.kind) }, answer, html! { (sent.bytes) }, html! { (sent.rule) }, url]
    })
}

pub async fn list(visit: &Visit) -> Result<Page> {
    let in_trouble = visit.get("trouble").is_some();
    let filter = HostFilter { in_trouble, search: visit.owned("search"), site: None };
    let hosts = visit.engine.reads.hosts(filter, visit.owned("after"), ROWS).await?;
    let body = html! {
        (visit.filter("hosts", html! {
            (field("Name", "search", visit.text("search")))
            (checkbox("Only paused, slowed or crowded", "trouble", in_trouble))
            button { "Filter" }
        }))
        (table(visit, &hosts.items))
        (pager(visit, &hosts.next, true))
    };
    Ok(Page::new("hosts", "Hosts", body))
}

pub async fn one(visit: &Visit, typed: &str) -> Result<Page> {
    let engine = &visit.engine;
    let host = engine.reads.host(typed).await?;
    let name = host.host.as_str();
    let site = urls::without_wildcard(name);
    let requests = engine.reads.requests(name, None).await?;
    let filter = SourceFilter { host: Some(name.into()), ..SourceFilter::default() };
    let sources = engine.reads.sources(filter, None, SOURCES_SHOWN).await?;
    let verdicts = sources.items.iter().map(|view| engine.reads.why(&view.record.id.to_string()));
    let verdicts = verdicts.collect::<Result<Vec<_>>>()?;
    let is_held_back = host.paused_until.or(host.pages_paused_until).is_some() || host.slowdown > 1;
    let body = html! {
        p.card.verdict { (state(&host)) }
        @if is_held_back { .row { (visit.button("Lift the pause and slowdown…", "reset", &[("host", name)])) } }
        (facts([
            ("Our pace", html! { (sentence(&host.pace)) }),
            ("Behind by", behind(&host)),
            ("Site or platform", site_link(visit, host.platform.as_deref().unwrap_or(site))),
            ("Last request", when(host.last_request)),
        ]))
        .cards {
            (card("Slowdown", format!("{}×", host.slowdown)))
            (card("Queued", host.queued))
        }
        h2 { "Its publisher's requests" }
        (publishers::table(visit, &publishers::concerning(visit, name)?))
        (publishers::request_form(visit, site))
        h2 { "Sources" }
        (widgets::table(["Source", "State", "Why"], &Vec::from_iter(sources.items.iter().zip(&verdicts)), |(view, why)| {
            [sources::link(visit, &view.record), sources::state(view), verdict(why)]
        }))
        (more(visit.link("sources", &[("host", name)]), "All its sources", &sources.next))
        h2 { "robots.txt" }
        (widgets::table(["Origin", "Group", "Read", "Expires", "Error"], &host.robots, |robots| {
            [html! { span.long { (robots.origin) } }, html! { (robots.group) }, when(robots.read_at), when(robots.expires_at), optional(&robots.error)]
        }))
        h2 { "Requests" }
        (journal(visit, &requests)?)
    };
    Ok(Page::new("hosts", host_title(name), body))
}
