//! One box that finds ids, URLs, hosts, sites and words.

use kibar_actors::{EntryFilter, EntryOrder, HostFilter, Result, SourceFilter};
use kibar_core::politeness::platform::platform_of;
use kibar_core::urls;
use maud::{Markup, html};

use super::frame::Page;
use super::visit::{MOST_SCANNED, Visit};
use super::widgets::{more, site_link};
use super::wording::verdict;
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
        Some(site) => site_results(visit, urls::without_wildcard(site)).await?,
        None => None,
    };
    let body = match at_site {
        Some(at_site) if is_article => html! { (article_results(visit, words).await?) (at_site) },
        Some(at_site) => at_site,
        None if is_article => article_results(visit, words).await?,
        None => lists(visit, "search", words).await?,
    };
    Ok(Page::new("none", format!("Search for “{words}”"), body))
}

async fn article_results(visit: &Visit, url: &str) -> Result<Markup> {
    let filter = EntryFilter { search: Some(url.into()), ..EntryFilter::default() };
    let entries = visit.entries(filter, None, ROWS).await?.items;
    Ok(html! {
        h2 { "This article" }
        @if entries.is_empty() { p { "No entry has this link." } } @else { (entries::table(visit, &entries)) }
        @if let Ok(why) = visit.engine.reads.why(url) { p.card { (verdict(&why)) } }
    })
}

/// `None` if nothing is known of such a site, for then the words may be anything else.
async fn site_results(visit: &Visit, name: &str) -> Result<Option<Markup>> {
    let reads = &visit.engine.reads;
    // An article may be on another host of the site than its feeds.
    for site in [name].into_iter().chain(platform_of(name).filter(|platform| *platform != name)) {
        let pattern = if platform_of(site).is_some() { format!("*.{site}") } else { site.into() };
        let hosts = reads.hosts(HostFilter { site: Some(site.into()), ..HostFilter::default() }, None, ROWS).await?;
        let filter = SourceFilter { host: Some(pattern.clone()), ..SourceFilter::default() };
        if hosts.items.is_empty() && reads.sources(filter, None, 1).await?.items.is_empty() {
            continue;
        }
        return Ok(Some(html! {
            h2 { "Site" }
            p { "See all that we have sent to " (site_link(visit, site)) " and its subdomains." }
            (hosts::table(visit, &hosts.items))
            (lists(visit, "host", &pattern).await?)
        }));
    }
    Ok(None)
}

/// The first sources and entries that one filter, `host` or `search`, finds.
async fn lists(visit: &Visit, name: &str, value: &str) -> Result<Markup> {
    let given = |filter: &str| (filter == name).then(|| value.to_owned());
    let listings = &visit.engine.reads;
    let most_scanned = Some(MOST_SCANNED);
    let source_filter =
        SourceFilter { host: given("host"), search: given("search"), most_scanned, ..SourceFilter::default() };
    let entry_filter = EntryFilter {
        host: given("host"),
        search: given("search"),
        order: Some(EntryOrder::Relevance),
        ..EntryFilter::default()
    };
    let (sources, entries) =
        tokio::try_join!(listings.sources(source_filter, None, ROWS), visit.entries(entry_filter, None, ROWS))?;
    let label = |found: usize| if found == ROWS { "More" } else { "Not all has been searched yet. Go on" };
    Ok(html! {
        h2 { "Sources" }
        (sources::table(visit, &sources.items))
        (more(visit.link("sources", &[(name, value), ("after", sources.next.as_deref().unwrap_or_default())]), label(sources.items.len()), &sources.next))
        h2 { "Entries" }
        (entries::table(visit, &entries.items))
        (more(visit.link("entries", &[(name, value), ("order", "relevance"), ("after", entries.next.as_deref().unwrap_or_default())]), "More", &entries.next))
    })
}
