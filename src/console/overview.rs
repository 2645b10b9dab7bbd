//! The first screen: whether all is well, and if not, what needs attention.

use indicatif::{DecimalBytes, HumanCount};
use kibar_actors::views::{Concern, NodeView, Status, Topic};
use kibar_actors::{HostFilter, Result, SourceFilter, wall_clock};
use maud::{Markup, html};

use super::frame::Page;
use super::visit::Visit;
use super::widgets::{card, more, table};
use super::wording::when;
use super::{charts, hosts, sources};
use crate::api::tokens::Tokens;

const ROWS: usize = 10;

pub async fn overview(visit: &Visit, tokens: &Tokens) -> Result<Page> {
    let engine = &visit.engine;
    let status = engine.reads.status().await?;
    let minutes = engine.reads.stats().all_minutes();
    let now = wall_clock();
    let in_trouble = SourceFilter { in_trouble: true, ..SourceFilter::default() };
    let sources = engine.reads.sources(in_trouble, None, ROWS).await?;
    let hosts = engine.reads.hosts(HostFilter { in_trouble: true, ..HostFilter::default() }, None, ROWS).await?;
    let counts = &status.counts;
    let body = html! {
        (verdict(visit, &status))
        .cards {
            (card("Sources", HumanCount(counts.sources.values().sum()).to_string()))
            (card("Entries", HumanCount(counts.entries).to_string()))
            (card("Queued", HumanCount(status.queued as u64 + counts.waiting).to_string()))
            (card("Paused hosts", status.paused_hosts))
            (card("Store", DecimalBytes(status.store_bytes).to_string()))
        }
        .cards.wide {
            (charts::bars("Requests a minute, failures in red", "", &minutes, now, |minute| (minute.requests as f64, minute.failures as f64)))
            (charts::bars("Schedule lag", " s", &minutes, now, |minute| (minute.lag, 0.0)))
        }
        @if !status.nodes.is_empty() {
            h2 { "Nodes" }
            (node_table(&status.nodes))
        }
        @if !sources.items.is_empty() {
            h2 { "Sources in trouble" }
            (sources::table(visit, &sources.items))
            (more(visit.link("sources", &[("trouble", "yes")]), "All sources in trouble", &sources.next))
        }
        @if !hosts.items.is_empty() {
            h2 { "Paused, slowed or crowded hosts and platforms" }
            (hosts::table(visit, &hosts.items))
            (more(visit.link("hosts", &[("trouble", "yes")]), "All of them", &hosts.next))
        }
        @if visit.may_act() {
            h2 { "Tokens" }
            (table(["Name", "Role"], &tokens.roles(), |(name, role)| [html! { (name) }, html! { (role) }]))
        }
        p.faint.long { "This node started " (when(status.started)) ". Sites know it as " (engine.config().bot.user_agent()) }
    };
    Ok(Page::new("", "Overview", body))
}

fn node_table(nodes: &[NodeView]) -> Markup {
    table(["Node", "State", "Shards", "Duties", "Policy", "Version"], nodes, |node| {
        [
            html! { (node.name) @if node.this { " (this one)" } },
            html! { @if node.silent { span.state.bad { "silent" } } @else { span.state.good { (node.role) } } },
            html! { (node.shards) },
            html! { (node.duties.join(", ")) },
            html! { code { (node.policy) } },
            html! { (node.version) },
        ]
    })
}

fn verdict(visit: &Visit, status: &Status) -> Markup {
    let concerns = &status.concerns;
    let (class, opening) = match concerns.first() {
        None => ("good", "All is well"),
        Some(first) if first.urgent => ("bad", "This needs attention: "),
        Some(_) => ("warn", "The node is well, but "),
    };
    html! {
        p.card.verdict.(class) {
            (opening)
            @for (place, concern) in concerns.iter().enumerate() {
                @if place > 0 { @if place + 1 == concerns.len() { " and " } @else { ", " } }
                (linked(visit, concern))
            }
            "."
            @if status.counts.sources.is_empty() { " There are no sources yet: " a href=(visit.link("add", &[])) { "add some" } "." }
        }
    }
}

/// The link leads to just what the concern counts.
fn linked(visit: &Visit, concern: &Concern) -> Markup {
    let link = match (concern.topic, concern.state, concern.warning) {
        (_, Some(state), _) => visit.link("sources", &[("state", &state.to_string())]),
        (_, _, Some(warning)) => visit.link("sources", &[("warning", &warning.to_string())]),
        (Topic::Hosts, ..) => visit.link("hosts", &[("trouble", "yes")]),
        _ => return html! { (concern.text) },
    };
    html! { a href=(link) { (concern.text) } }
}
