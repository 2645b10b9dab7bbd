//! One site or platform with all its hosts: what we send there, at what pace, and how much on each day.

use indicatif::DecimalBytes;
use kibar_actors::views::{HostView, Paged, PublisherView, Requests};
use kibar_actors::{Error, HostFilter, Result, wall_clock};
use kibar_core::config::Span;
use kibar_core::model::journal::DayTotals;
use kibar_core::politeness::platform::platform_of;
use kibar_core::urls;
use maud::{Markup, html};

use super::frame::Page;
use super::visit::{ROWS, Visit};
use super::widgets::{self, facts, host_link, host_title, more};
use super::wording::{exactly, sentence};
use super::{hosts, publishers};

struct Site {
    name: String,
    hosts: Paged<HostView>,
    /// The newest first.
    days: Vec<DayTotals>,
    standing: Vec<PublisherView>,
    /// Left out for a platform with more hosts than a page shows.
    requests: Option<Requests>,
}

impl Site {
    async fn read(visit: &Visit, typed: &str) -> Result<Self> {
        let reads = &visit.engine.reads;
        let name = urls::without_wildcard(&urls::typed_host(typed).map_err(Error::Invalid)?).to_owned();
        // An address has no subdomains.
        let pattern = if platform_of(&name).is_some() { format!("*.{name}") } else { name.clone() };
        let hosts = reads.hosts(HostFilter { site: Some(name.clone()), ..HostFilter::default() }, None, ROWS).await?;
        let requests = match hosts.next {
            Some(_) => None,
            None => Some(reads.requests(&pattern, None).await?),
        };
        let mut days = reads.daily_requests(&pattern, None).await?;
        days.reverse();
        Ok(Self { standing: publishers::concerning(visit, &pattern)?, name, hosts, days, requests })
    }

    /// `name_of` shows a host's name.
    fn pace_and_totals(&self, visit: &Visit, name_of: impl Fn(&str) -> Markup) -> Markup {
        let config = visit.engine.config();
        let policy = config.policy_of_host(&self.name);
        let platform_gap = html! {
            @if self.hosts.items.len() > 1 { "Requests to different hosts start at least " (Span(policy.platform_gap.0)) " apart." }
        };
        html! {
            (facts([
                ("We come as", html! { span.long { (config.bot.user_agent()) } }),
                ("Hosts", platform_gap),
            ]))
            h2 { "Hosts" }
            (widgets::table(["Host", "State", "Our pace"], &self.hosts.items, |host| {
                [name_of(&host.host), hosts::state(host), html! { span.long { (sentence(&host.pace)) } }]
            }))
            @if self.hosts.next.is_some() { p.faint { "These are the first " (ROWS) " hosts. The totals count all." } }
            h2 { "Daily totals" }
            (widgets::table(["Day (UTC)", "Requests", "Not modified", "Refusals", "Size"], &self.days, |day| {
                [html! { (exactly(day.day)[..10]) }, html! { (day.requests) }, html! { (day.not_modified) }, html! { (day.refusals) }, html! { (DecimalBytes(day.bytes)) }]
            }))
        }
    }

    fn for_the_operator(&self, visit: &Visit) -> Result<Markup> {
        Ok(html! {
            .row {
                a.button href=(visit.link_with("report", Some("yes"))) { "A copy to send to the publisher" }
                a href=(visit.link("sources", &[("host", &format!("*.{}", self.name))])) { "Its sources" }
            }
            (self.pace_and_totals(visit, |name| host_link(visit, name)))
            (more(visit.link("hosts", &[("search", &self.name)]), "All its hosts", &self.hosts.next))
            h2 { "Its publisher's requests" }
            (publishers::table(visit, &self.standing))
            (publishers::request_form(visit, &self.name))
            @if let Some(requests) = &self.requests { h2 { "Requests" } (hosts::journal(visit, requests)?) }
        })
    }

    /// It has no link into the console, which may hold a key, none of the operator's notes, and no withdrawn
    /// article, whose link may be a private feed's.
    fn for_the_publisher(&self, visit: &Visit) -> Markup {
        let of_the_site = Vec::from_iter(self.standing.iter().filter(|request| request.request != "withdraw"));
        html! {
            p.faint { "As of " (exactly(wall_clock())) "." }
            (self.pace_and_totals(visit, |name| html! { span.long { (host_title(name)) } }))
            h2 { "Requests that we keep to" }
            (widgets::table(["Site", "Request", "Since"], &of_the_site, |request| {
                [html! { (request.host) }, publishers::in_words(request), html! { (exactly(request.at)) }]
            }))
            @if let Some(requests) = &self.requests {
                h2 { "Latest requests" }
                (hosts::cut_notice(requests))
                (hosts::request_table(&Vec::from_iter(requests.items.iter().rev().take(ROWS).cloned())))
            }
        }
    }
}

pub async fn one(visit: &Visit, typed: &str) -> Result<Page> {
    let site = Site::read(visit, typed).await?;
    let title = format!("What we send to {}", host_title(&site.name));
    if visit.get("report").is_some() {
        return Ok(Page { stands_alone: true, ..Page::new("none", title, site.for_the_publisher(visit)) });
    }
    Ok(Page::new("hosts", title, site.for_the_operator(visit)?))
}
