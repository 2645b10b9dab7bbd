//! One box that finds ids, URLs, hosts, sites and words.

use kibar_actors::{EntryFilter, Result, SourceFilter};
use kibar_core::urls;
use maud::{Markup, html};

use super::frame::Page;
use super::visit::{MOST_SCANNED, Visit};
use super::widgets::more;
use super::{entries, hosts, sources};

const ROWS: usize = 10;

pub async fn results(visit: &Visit) -> Result<Page> {
    let words = visit.text("q");
    let records = &visit.engine.reads;
    let record = (visit.entry(words).map(|entry| visit.link_to("entry", entry.id)))
        .or_else(|_| records.story(words).map(|story| visit.link_to("story", story.id)))
        .or_else(|_| records.subscription(words).map(|subscription| visit.link_to("source", subscription.source)));
    // A host's name alone means the host, even if it is also a source's URL.
    let site = urls::typed_host(words).ok().filter(|name| name.contains(['.', ':']));
    let source = if site.is_none() || words.contains('/') { records.source_at(words).ok() } else { None };
    if let Some(link) = record.ok().or(source.map(|source| visit.link_to("source", source.record.id))) {
        return Ok(Page::redirect(link));
    }
    let is_article = words.contains("://") && urls::typed(words).is_ok_and(|url| !urls::is_home_page(&url));
    let at_site = match &site {
        Some(site) if !is_article => site_results(visit, site).await?,
        _ => None,
    };
    let body = match at_site {
        Some(found) => found,
        None => lists(visit, "search", words).await?,
    };
    Ok(Page::new("none", format!("Search for “{words}”"), body))
}

/// `None` if nothing is known of such a host, for then the words may be anything else.
async fn site_results(visit: &Visit, site: &str) -> Result<Option<Markup>> {
    let engine = &visit.engine;
    let host = engine.reads.host(urls::without_wildcard(site)).await?;
    let filter = SourceFilter { host: Some(site.into()), ..SourceFilter::default() };
    if host.last_request.is_none()
        && engine.reads.sources(filter, None, 1).await?.items.is_empty()
        && !site.starts_with('*')
    {
        return Ok(None);
    }
    let lists = lists(visit, "host", site).await?;
    Ok(Some(html! { @if host.last_request.is_some() { h2 { "Host" } (hosts::table(visit, &[host])) } (lists) }))
}

/// The first sources and entries that one filter, `host` or `search`, finds.
async fn lists(visit: &Visit, name: &str, value: &str) -> Result<Markup> {
    let given = |filter: &str| (filter == name).then(|| value.to_owned());
    let listings = &visit.engine.reads;
    let most_scanned = Some(MOST_SCANNED);
    let source_filter =
        SourceFilter { host: given("host"), search: given("search"), most_scanned, ..SourceFilter::default() };
    let entry_filter = EntryFilter { host: given("host"), search: given("search"), ..EntryFilter::default() };
    let (sources, entries) =
        tokio::try_join!(listings.sources(source_filter, None, ROWS), visit.entries(entry_filter, None, ROWS))?;
    let label = |found: usize| if found == ROWS { "More" } else { "Not all has been searched yet. Go on" };
    Ok(html! {
        h2 { "Sources" }
        (sources::table(visit, &sources.items))
        (more(visit.link("sources", &[(name, value), ("after", sources.next.as_deref().unwrap_or_default())]), label(sources.items.len()), &sources.next))
        h2 { "Entries" }
        (entries::table(visit, &entries.items))
        (more(visit.link("entries", &[(name, value), ("after", entries.next.as_deref().unwrap_or_default())]), label(entries.items.len()), &entries.next))
    })
}
