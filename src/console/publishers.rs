//! Publishers' requests and withdrawn articles.

use kibar_actors::Result;
use kibar_actors::views::PublisherView;
use kibar_core::urls;
use maud::{Markup, html};

use super::frame::Page;
use super::visit::{ROWS, Visit};
use super::widgets::{self, optional, pager, site_link};
use super::wording::exactly;

pub fn in_words(request: &PublisherView) -> Markup {
    html! {
        @match request.request.as_str() {
            "block" if request.purge => "Never read this site, and delete its entries wherever they are listed",
            "block" => "Never read this site",
            "no-briefs" => "Put its words into no brief",
            "slow" => { "Poll once in " (optional(&request.interval)) @if let Some(gap) = &request.gap { ", with gaps of " (gap) } }
            "prefer" => { "Use only " span.long { (optional(&request.url)) } }
            _ => { "Withdrawn: " span.long { (optional(&request.entry)) " " (optional(&request.url)) } }
        }
    }
}

pub fn table(visit: &Visit, requests: &[PublisherView]) -> Markup {
    widgets::table(["Site", "Request", "Since", "Note", ""], requests, |request| {
        let article = request.entry.map(|entry| entry.to_string()).or(request.url.clone()).unwrap_or_default();
        let lift = match request.request.as_str() {
            "withdraw" => visit.button("Undo…", "undo", &[("article", &article)]),
            kind => visit.button("Clear…", "clear", &[("host", &request.host), ("only", kind)]),
        };
        let since = html! { time { (exactly(request.at)) } };
        [
            site_link(visit, &request.host),
            in_words(request),
            since,
            html! { @if let Some(note) = &request.note { span.long { (note) } } },
            lift,
        ]
    })
}

pub fn request_form(visit: &Visit, site: &str) -> Markup {
    let requests = [
        ("slow", "come less often"),
        ("prefer", "use only one feed"),
        ("no-briefs", "put its words into no brief"),
        ("block", "never read the site"),
        ("purge", "never read the site, and delete its entries"),
    ];
    visit.folded_form("Apply a publisher's request", "publisher", &[], |inputs| {
        html! {
            (inputs.required("Site, with all its subdomains", "host", site))
            (inputs.choice("The publisher asks us to", "request", &requests))
            (inputs.text("To come less often: the interval, like 2h", "interval", ""))
            (inputs.text("To come less often: the gap between requests (optional)", "gap", ""))
            (inputs.text("To use only one feed: its URL", "url", ""))
            (inputs.text("Who asked, and how", "note", ""))
            button { "Apply" }
        }
    })
}

/// Only an admin is shown the notes, which name people, and the withdrawn articles, whose links may be secrets.
fn visible(visit: &Visit) -> Result<Vec<PublisherView>> {
    let requests = visit.engine.reads.publishers()?;
    if visit.may_act() {
        return Ok(requests);
    }
    let of_sites = requests.into_iter().filter(|request| request.request != "withdraw");
    Ok(of_sites.map(|request| PublisherView { note: None, ..request }).collect())
}

/// The requests that hold for a host or a `*.site`, or for a part of it.
pub fn concerning(visit: &Visit, name: &str) -> Result<Vec<PublisherView>> {
    let mut requests = visible(visit)?;
    requests.retain(|it| urls::is_within(urls::without_wildcard(name), &it.host) || urls::fits(&it.host, name));
    Ok(requests)
}

pub fn list(visit: &Visit) -> Result<Page> {
    let requests = visible(visit)?;
    let rest = &requests[visit.text("after").parse().unwrap_or(0).min(requests.len())..];
    let next = (rest.len() > ROWS).then(|| (requests.len() - rest.len() + ROWS).to_string());
    let body = html! {
        (request_form(visit, ""))
        (visit.folded_form("Take an article down", "withdraw", &[], |inputs| html! {
            (inputs.required("The article's URL", "article", ""))
            (inputs.text("Who asked, and how", "note", ""))
            button { "Withdraw…" }
        }))
        (table(visit, &rest[..rest.len().min(ROWS)]))
        (pager(visit, &next, true))
    };
    Ok(Page::new("publishers", "Publishers' requests", body))
}
