//! The status page: an overview, search, the stories, and a page for each host. It only reads.

use actix_web::HttpResponse;
use actix_web::web::{Data, Query};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use indicatif::{DecimalBytes, HumanCount};
use kibar_actors::views::{HostView, Paged, SourceView};
use kibar_actors::{Engine, Result, SourceFilter, StoryFilter, wall_clock};
use kibar_core::time::Time;
use kibar_core::urls;
use maud::{Markup, html};
use ring::hmac;
use serde::Deserialize;

use super::{charts, layout};

const ROWS: usize = 50;

/// Opens the status page and nothing else, so that a link can carry it. It is derived from the token.
pub struct PageKey(pub String);

impl PageKey {
    pub fn of(token: &str) -> Self {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, token.as_bytes()), b"status page");
        Self(BASE64_URL_SAFE_NO_PAD.encode(&tag.as_ref()[..18]))
    }

    fn link(&self, name: &str, value: &str) -> String {
        format!(
            "/?{}",
            url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs([("key", &*self.0), (name, value)])
                .finish()
        )
    }
}

#[derive(Deserialize)]
pub struct View {
    host: Option<String>,
    q: Option<String>,
    view: Option<String>,
}

pub async fn page(engine: Data<Engine>, key: Data<PageKey>, Query(view): Query<View>) -> HttpResponse {
    let search = view.q.filter(|words| !words.trim().is_empty());
    let body = match (&view.host, &search, view.view.as_deref()) {
        (Some(name), ..) => host(&engine, &key, name).await,
        (_, Some(words), _) => found(&engine, &key, words.trim()).await,
        (.., Some("stories")) => stories(&engine).await,
        _ => overview(&engine, &key).await,
    };
    layout::respond(layout::document(
        view.host.as_deref().unwrap_or("Kibar"),
        html! {
            header {
                h1 { a href=(key.link("view", "overview")) { "Kibar" } }
                span.faint { (engine.config().bot.user_agent()) }
                @if engine.config().stories.enabled { a href=(key.link("view", "stories")) { "Stories" } }
                form action="/" {
                    input type="hidden" name="key" value=(key.0);
                    input type="search" name="q" value=[&search] placeholder="Search hosts, URLs and titles" aria-label="Search";
                }
            }
            main { (body.unwrap_or_else(|error| html! { p.card.bad { (error) } })) }
        },
    ))
}

/// Like "in 12 min", with the exact time on hovering.
fn when(time: Option<Time>) -> Markup {
    let Some(time) = time else { return html! { span.faint { "–" } } };
    let now = wall_clock();
    let span = match time.since(now).max(now.since(time)).as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    };
    html! { time title=(time) { @if time > now { "in " (span) } @else { (span) " ago" } } }
}

fn card(name: &str, value: impl maud::Render) -> Markup {
    html! { .card { span.faint { (name) } b { (value) } } }
}

fn table<T>(title: &str, columns: &[&str], rows: &Paged<T>, row: impl Fn(&T) -> Markup) -> Markup {
    html! {
        h2 { (title) }
        @if rows.items.is_empty() { p.faint { "None." } } @else {
            .table { table {
                tr { @for column in columns { th { (column) } } }
                @for item in &rows.items { tr { (row(item)) } }
            } }
        }
        @if rows.next.is_some() { p.faint { "These are the first " (rows.items.len()) ". Search, or use the command line, for more." } }
    }
}

fn source_table(title: &str, sources: &Paged<SourceView>, key: &PageKey) -> Markup {
    table(title, &["State", "Host", "Source", "Next poll", "Rule", "Error or warning"], sources, |view| {
        let source = &view.record;
        let host = urls::typed_host(&view.record.url).unwrap_or_default();
        html! {
            td class=(source.state) { (source.state) }
            td { a href=(key.link("host", &host)) { (host) } }
            td.long { @if let Some(title) = source.label.as_ref().or(source.title.as_ref()) { (title) br; } span.faint { (source.url) } }
            td { (when(view.next_at)) }
            td { (view.rule) }
            td.long {
                (view.last_error.as_deref().unwrap_or_default())
                @for warning in &source.warnings { div { (warning.described()) } }
            }
        }
    })
}

fn host_table(title: &str, hosts: &Paged<HostView>, key: &PageKey) -> Markup {
    table(title, &["Host", "Resumes", "Rule", "Slowdown", "Queued", "Last request"], hosts, |host| {
        html! {
            td { a href=(key.link("host", &host.host)) { (host.host) } }
            td { (when(host.paused_until.or(host.pages_paused_until))) }
            td { @if let Some(rule) = host.rule { (rule) } }
            td { (host.slowdown) "×" }
            td { (host.queued) }
            td { (when(host.last_request)) }
        }
    })
}

async fn overview(engine: &Engine, key: &PageKey) -> Result<Markup> {
    let status = engine.health.status().await?;
    let minutes = Vec::from(engine.health.stats().minutes);
    let now = wall_clock();
    let sources =
        engine.listings.sources(SourceFilter { in_trouble: true, ..SourceFilter::default() }, None, ROWS).await?;
    let count = |in_trouble: bool| {
        status.counts.sources.iter().filter(|(state, _)| state.is_trouble() || !in_trouble).map(|(_, n)| n).sum()
    };
    Ok(html! {
        @if let Some(problem) = &status.problem { p.card.bad { "Nothing is being sent: " (problem) } }
        @if let Some(webhook) = status.webhook.as_ref().filter(|webhook| webhook.error.is_some()) {
            p.card.bad { "The webhook is " (webhook) "." }
        }
        .cards {
            (card("Sources", HumanCount(count(false)).to_string()))
            (card("In trouble", HumanCount(count(true)).to_string()))
            (card("Warnings", HumanCount(status.counts.warnings.values().sum()).to_string()))
            (card("Paused hosts", status.paused_hosts))
            (card("Entries", HumanCount(status.counts.entries).to_string()))
            (card("Queued", status.queued as u64 + status.counts.waiting))
            (card("Store", DecimalBytes(status.store_bytes).to_string()))
        }
        .cards.wide {
            (charts::bars("Requests a minute, failures in red", "", &minutes, now, |minute| (minute.requests as f64, minute.failures as f64)))
            (charts::bars("Schedule lag", " s", &minutes, now, |minute| (minute.lag, 0.0)))
        }
        (host_table("Paused or slowed hosts", &engine.hosts.list(true, None, ROWS).await?, key))
        (source_table("Sources in trouble", &sources, key))
        (host_table("All hosts", &engine.hosts.list(false, None, ROWS).await?, key))
    })
}

async fn found(engine: &Engine, key: &PageKey, words: &str) -> Result<Markup> {
    let sources = engine
        .listings
        .sources(SourceFilter { search: Some(words.into()), ..SourceFilter::default() }, None, ROWS)
        .await?;
    let host = engine.hosts.get(words).await.ok().filter(|host| host.last_request.is_some());
    Ok(html! {
        @if let Some(host) = host { (host_table("Host", &Paged { items: vec![host], next: None }, key)) }
        (source_table("Sources", &sources, key))
    })
}

async fn host(engine: &Engine, key: &PageKey, name: &str) -> Result<Markup> {
    let host = engine.hosts.get(name).await?;
    let mut requests = engine.hosts.requests(name, None).await?;
    let sources = engine
        .listings
        .sources(SourceFilter { host: Some(name.into()), ..SourceFilter::default() }, None, ROWS)
        .await?;
    let verdicts = sources
        .items
        .iter()
        .map(|source| engine.explainer.why(&source.record.id.to_string()))
        .collect::<Result<_>>()?;
    let timeline = charts::timeline(&requests, wall_clock());
    requests.reverse();
    Ok(html! {
        h2 { (host.host) }
        .cards {
            (card("Paused", html! { @if let Some(rule) = host.rule { span.warn { (rule) } } @else { "no" } }))
            (card("Resumes", when(host.paused_until.or(host.pages_paused_until))))
            (card("Slowdown", format!("{}×", host.slowdown)))
            (card("Crawl-delay", host.crawl_delay.map_or("none".into(), |delay| format!("{delay} s"))))
            (card("Queued", host.queued))
        }
        (table("robots.txt", &["Origin", "Group", "Read", "Expires", "Error"], &Paged { items: host.robots, next: None }, |robots| html! {
            td { (robots.origin) }
            td { (robots.group) }
            td { (when(Some(robots.read_at))) }
            td { (when(Some(robots.expires_at))) }
            td.long { (robots.error.as_deref().unwrap_or_default()) }
        }))
        (table("Verdicts and waits", &["Source", "Verdict", "Next", "Rule", "Why"], &Paged { items: verdicts, next: sources.next }, |why| html! {
            td.long { (why.url) }
            @if why.allowed { td.good { "allowed" } } @else { td.warn { "stopped" } }
            td { (when(why.next_at)) }
            td { (why.rule) }
            td.long { (why.reason) }
        }))
        h2 { "Timeline" }
        (timeline)
        (table("Requests", &["At", "Kind", "Answer", "Bytes", "Timed by", "URL"], &Paged { items: requests, next: None }, |sent| html! {
            td { (sent.at) }
            td { (sent.kind) }
            td class=(charts::verdict_class(sent)) { (sent.status.map_or("none".into(), |status| status.to_string())) }
            td { (sent.bytes) }
            td { (sent.rule) }
            td.long { (sent.url) @if let Some(error) = &sent.error { br; span.bad { (error) } } }
        }))
        p { a href=(key.link("view", "overview")) { "Back to the overview" } }
    })
}

async fn stories(engine: &Engine) -> Result<Markup> {
    let stories =
        engine.listings.stories(StoryFilter { min_sites: 2, ..StoryFilter::default() }, None, ROWS).await?.items;
    Ok(html! {
        h2 { "Stories" }
        @if stories.is_empty() { p.faint { "No two sites cover one event yet." } }
        .cards.wide { @for story in stories {
            .card {
                h3 { (story.title.as_deref().unwrap_or_default()) }
                span.faint { (story.entries.len()) " entries, updated " (when(Some(story.updated))) }
                @if let Some(brief) = &story.brief { ul title=(brief.method) { @for bullet in &brief.bullets { li { (bullet) } } } }
                p { @for outlet in &story.sources { a href=(outlet.url) title=(outlet.title) { (outlet.name) } " " } }
            }
        } }
    })
}
