//! The list of hosts, and one host's page.

use kibar_actors::views::HostView;
use kibar_actors::{Error, Result, SourceFilter, wall_clock};
use kibar_core::model::journal::Sent;
use kibar_core::urls;
use maud::{Markup, html};

use super::frame::Page;
use super::visit::{ROWS, Visit};
use super::widgets::{self, card, checkbox, folded, host_link, host_title, more, optional, pager, when};
use super::{charts, publishers, sources};

const SOURCES_SHOWN: usize = 20;

fn state(host: &HostView) -> Markup {
    html! {
        @if let Some(until) = host.paused_until {
            span.state.warn { "paused" } " Nothing is sent. The pause ends " (when(until)) " (rule " (optional(&host.rule)) ")."
        } @else if let Some(until) = host.pages_paused_until {
            span.state.warn { "pages paused" } " Feeds are polled. The pause of its pages ends " (when(until)) "."
        } @else if let Some(advice) = &host.crowded {
            span.state.warn { "crowded" } " " (advice) "."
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
    widgets::table(["Host", "State", "Queued", "Last request"], hosts, |host| {
        [host_link(visit, &host.host), state(host), html! { (host.queued) }, when(host.last_request)]
    })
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
    let hosts = visit.engine.reads.hosts(in_trouble, visit.owned("after"), ROWS).await?;
    let body = html! {
        (visit.filter("hosts", html! { (checkbox("Only paused or slowed", "trouble", in_trouble)) button { "Filter" } }))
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
    let requests = engine.reads.requests(site, None).await?.items;
    let skipped: usize =
        visit.get("after").map_or(Ok(0), str::parse).map_err(|_| Error::Invalid("there is no such page".into()))?;
    let shown = Vec::from_iter(requests.iter().rev().skip(skipped).take(ROWS).cloned());
    let next = (requests.len().saturating_sub(skipped) > ROWS).then(|| (skipped + ROWS).to_string());
    let filter = SourceFilter { host: Some(name.into()), ..SourceFilter::default() };
    let sources = engine.reads.sources(filter, None, SOURCES_SHOWN).await?;
    let verdicts = sources.items.iter().filter_map(|view| engine.reads.robots_verdict(view.record.id).transpose());
    let verdicts = verdicts.collect::<Result<Vec<_>>>()?;
    let mut standing = engine.reads.publishers()?;
    standing.retain(|request| urls::is_within(site, &request.host) || urls::fits(&request.host, name));
    let is_held_back = host.paused_until.or(host.pages_paused_until).is_some() || host.slowdown > 1;
    let body = html! {
        p.card.verdict { (state(&host)) }
        @if is_held_back { .row { (visit.button("Lift the pause and slowdown…", "reset", &[("host", name)])) } }
        .cards {
            (card("Slowdown", format!("{}×", host.slowdown)))
            (card("Crawl-delay", host.crawl_delay.map_or("none".into(), |delay| format!("{delay} s"))))
            (card("Queued", host.queued))
            (card("Last request", when(host.last_request)))
        }
        h2 { "Its publisher's requests" }
        (publishers::table(visit, &standing))
        (folded(visit, "Apply a publisher's request", publishers::request_form(visit, site)))
        h2 { "Sources" }
        (sources::table(visit, &sources.items))
        (more(visit.link("sources", &[("host", name)]), "All its sources", &sources.next))
        h2 { "robots.txt" }
        (widgets::table(["Origin", "Group", "Read", "Expires", "Error"], &host.robots, |robots| {
            [html! { span.long { (robots.origin) } }, html! { (robots.group) }, when(robots.read_at), when(robots.expires_at), optional(&robots.error)]
        }))
        @if !verdicts.is_empty() {
            (widgets::table(["URL", "Verdict"], &verdicts, |robots| [html! { span.long { (robots.url) } }, widgets::robots_verdict(robots)]))
        }
        h2 { "Requests" }
        (charts::timeline(&requests, wall_clock()))
        (request_table(&shown))
        (pager(visit, &next, true))
    };
    Ok(Page::new("hosts", host_title(name), body))
}
