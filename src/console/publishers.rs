//! Publishers' requests and withdrawn articles.

use kibar_actors::Result;
use kibar_actors::views::PublisherView;
use maud::{Markup, html};

use super::frame::Page;
use super::visit::{ROWS, Visit};
use super::widgets::{self, field, folded, host_link, optional, pager};

fn in_words(request: &PublisherView) -> Markup {
    html! {
        @match request.request.as_str() {
            "block" => "Never read this site",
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
            _ => visit.button("Clear…", "clear", &[("host", &request.host)]),
        };
        let since = html! { time { (request.at) } };
        [
            host_link(visit, &request.host),
            in_words(request),
            since,
            html! { @if let Some(note) = &request.note { span.long { (note) } } },
            lift,
        ]
    })
}

pub fn request_form(visit: &Visit, site: &str) -> Markup {
    let fields = html! {
        label { "Site, with all its subdomains" input name="host" value=(site) required; }
        label { "The publisher asks us to" select name="request" {
            option value="slow" { "come less often" }
            option value="prefer" { "use only one feed" }
            option value="block" { "never read the site" }
            option value="purge" { "never read the site, and delete its entries" }
        } }
        (field("To come less often: the interval, like 2h", "interval", ""))
        (field("To come less often: the gap between requests (optional)", "gap", ""))
        (field("To use only one feed: its URL", "url", ""))
        (field("Who asked, and how", "note", ""))
        button { "Apply" }
    };
    visit.form("publisher", &[], fields)
}

pub fn list(visit: &Visit) -> Result<Page> {
    let requests = visit.engine.reads.publishers()?;
    let rest = &requests[visit.text("after").parse().unwrap_or(0).min(requests.len())..];
    let next = (rest.len() > ROWS).then(|| (requests.len() - rest.len() + ROWS).to_string());
    let withdraw = html! {
        label { "The article's URL" input name="article" required inputmode="url"; }
        (field("Who asked, and how", "note", ""))
        button { "Withdraw…" }
    };
    let body = html! {
        (folded(visit, "Apply a publisher's request", request_form(visit, "")))
        (folded(visit, "Take an article down", visit.form("withdraw", &[], withdraw)))
        (table(visit, &rest[..rest.len().min(ROWS)]))
        (pager(visit, &next, true))
    };
    Ok(Page::new("publishers", "Publishers' requests", body))
}
