//! The forms about what sites have asked for.

use kibar_actors::Error;
use kibar_core::config::{Period, Span};
use kibar_core::politeness::publisher::{PublisherRequest, RequestKind};
use kibar_core::text::counted;
use kibar_core::urls;
use maud::html;

use super::{Acted, Step, done, is_confirmed, origin};
use crate::console::form::{AtField, Form, Mistake};
use crate::console::sources;
use crate::console::visit::{ROWS, Visit};
use crate::console::widgets::site_link;

/// A request that stops no source is asked about only if it touches more than this many.
const FEW_SOURCES: usize = 10;

fn request(form: &Form) -> Result<PublisherRequest, Mistake> {
    Ok(match form.text("request") {
        "slow" => PublisherRequest::Slow {
            interval: Span(form.text("interval").parse::<Period>().at("interval")?.0),
            gap: form.get("gap").map(|gap| gap.parse::<Span>()).transpose().at("gap")?,
        },
        "prefer" => PublisherRequest::Prefer { url: urls::typed(form.text("url")).at("url")? },
        "no-briefs" => PublisherRequest::NoBriefs,
        "block" | "purge" => PublisherRequest::Block,
        _ => return Err("there is no such request").at("request"),
    })
}

pub async fn apply(visit: &Visit, form: &Form) -> Acted {
    let commands = &visit.engine.commands;
    let host = form.text("host");
    let site = urls::without_wildcard(&urls::typed_host(host).at("host")?).to_owned();
    let request = request(form)?;
    let kind = request.kind();
    let purge = form.text("request") == "purge";
    let field = if kind == RequestKind::Prefer { "url" } else { "host" };
    if !is_confirmed(form) {
        commands.check_request(host, &request, purge).await.at(field)?;
        let count = commands.count_sources_of(site.clone()).await?;
        if let Some(question) = question(&site, kind, purge, count) {
            return Ok(Step::Ask(question));
        }
    }
    let affected = commands.apply_request(host, request, form.get("note"), purge).await.at(field)?;
    let count = affected.len();
    let result = html! {
        p.card.verdict {
            "The request holds for all of " (site_link(visit, &site)) ", "
            @if count == 0 { "but no source belongs to that site, so check the name." } @else { "and touches " (counted(count, "source", "sources")) "." }
        }
        @if count > 0 { (sources::table(visit, &affected[..count.min(ROWS)])) }
        @if count > ROWS { p.faint { "These are the first " (ROWS) "." } }
    };
    Ok(Step::Done(visit.link("publishers", &[]), result))
}

fn question(site: &str, kind: RequestKind, purge: bool, count: usize) -> Option<String> {
    let sources = counted(count, "source", "sources");
    let is_one_site = urls::is_one_site(site);
    let question = match kind {
        RequestKind::Block if purge => {
            format!("Block {site} with its {sources}, and delete all its entries? That cannot be undone.")
        }
        RequestKind::Block => format!("Block {site} with its subdomains? That stops {sources}."),
        RequestKind::Prefer => format!("Use only this feed of {site}, which has {sources}, and hold all the others?"),
        RequestKind::Slow | RequestKind::NoBriefs if count <= FEW_SOURCES && is_one_site => return None,
        RequestKind::Slow | RequestKind::NoBriefs => format!("Apply this to {site}, which has {sources}?"),
    };
    Some(if is_one_site { question } else { format!("“{site}” is an ending that many sites share. {question}") })
}

pub async fn clear(visit: &Visit, form: &Form) -> Acted {
    let site = form.text("host");
    let kind: RequestKind =
        serde_json::from_value(form.text("only").into()).map_err(|error| Error::Invalid(error.to_string()))?;
    if !is_confirmed(form) {
        let sources = counted(visit.engine.commands.count_sources_of(site.into()).await?, "source", "sources");
        return Ok(Step::Ask(format!(
            "Lift the request “{kind}” of {site}, which has {sources}? Its other requests stay."
        )));
    }
    visit.engine.commands.clear_requests(site, Some(kind), None).await?;
    done(origin(form), "The request is cleared.")
}

pub async fn reset_host(visit: &Visit, form: &Form) -> Acted {
    let host = visit.engine.reads.host(form.text("host")).await?.host;
    if !is_confirmed(form) {
        return Ok(Step::Ask(format!("{host} has refused our requests or was down. Send to it again now?")));
    }
    visit.engine.commands.reset_host(&host).await?;
    done(origin(form), "The host's pause and slowdown are lifted.")
}
