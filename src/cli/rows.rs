//! How each result reads on a terminal.

use indicatif::DecimalBytes;
use kibar_actors::views::*;
use kibar_core::model::journal::{DayTotals, Sent};
use kibar_core::model::records::{Entry, SourceState, Story};
use kibar_core::parse::words_of;
use kibar_core::text::counted;

use crate::api::operations::{Tracing, Verified};
use crate::output::{Report, Row};
use crate::run::Summary;

fn text(value: &Option<impl ToString>) -> String {
    value.as_ref().map(ToString::to_string).unwrap_or_default()
}

fn seconds(value: Option<f64>) -> Option<String> {
    value.map(|seconds| format!("{seconds}s"))
}

/// Lines of `name  value`, without the blank ones.
fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, String)>) -> Vec<String> {
    fields
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| format!("{name:<14}{value}"))
        .collect()
}

/// The title that the ref gave it, or without a ref the operator's.
fn given_title(view: &SourceView) -> Option<String> {
    view.subscription.as_ref().map_or(&view.record.label, |subscription| &subscription.title).clone()
}

impl Report for SourceView {
    fn lines(&self) -> Vec<String> {
        let source = &self.record;
        let tags = self.subscription.as_ref().map_or(&source.tags, |subscription| &subscription.tags);
        fields([
            ("source", source.id.to_string()),
            ("ref", text(&self.subscription.as_ref().map(|subscription| &subscription.reference))),
            ("url", source.url.clone()),
            ("title", text(&given_title(self).or(source.title.clone()))),
            ("tags", tags.join(", ")),
            ("state", source.state.to_string()),
            ("interval", text(&self.interval)),
            ("next poll", text(&self.next_at)),
        ])
    }
}

impl Row for Offered {
    const COLUMNS: &[&str] = &["kind", "url", "title"];
    fn cells(&self) -> Vec<String> {
        vec![self.kind.to_string(), self.url.clone(), text(&self.title)]
    }
}

impl Row for SourceView {
    const COLUMNS: &[&str] = &["id", "state", "warnings", "next", "url", "title or error"];
    fn cells(&self) -> Vec<String> {
        let source = &self.record;
        let pause = self.host_paused_until.map(|until| format!("its host is paused until {until}"));
        let remark = self.last_error.clone().or(pause).or(given_title(self)).or(source.title.clone());
        let warnings = Vec::from_iter(source.warnings.iter().map(ToString::to_string)).join(",");
        vec![
            source.id.to_string(),
            if self.host_paused_until.is_some() {
                format!("{} (host paused)", source.state)
            } else if self.paused && source.state != SourceState::Paused {
                format!("{} (and paused)", source.state)
            } else {
                source.state.to_string()
            },
            warnings,
            text(&self.next_at),
            source.url.clone(),
            text(&remark),
        ]
    }
}

impl Row for HostView {
    const COLUMNS: &[&str] =
        &["host", "paused until", "slowdown", "crawl-delay", "queued", "last request", "robots.txt"];
    fn cells(&self) -> Vec<String> {
        let pause = self.paused_until.map(|until| format!("{until} ({})", text(&self.rule)));
        let pause = pause.or(self.pages_paused_until.map(|until| format!("{until} (pages)")));
        let robots = self.robots.iter().map(|robots| {
            let origin = if self.robots.len() > 1 { format!("{} ", robots.origin) } else { String::new() };
            match &robots.error {
                Some(error) => format!("{origin}unreachable: {error}"),
                None => format!("{origin}group {}, until {}", robots.group, robots.expires_at),
            }
        });
        let slowdown = format!("{}x", self.slowdown);
        let delay = text(&seconds(self.crawl_delay));
        vec![
            self.host.clone(),
            text(&pause),
            slowdown,
            delay,
            self.queued.to_string(),
            text(&self.last_request),
            Vec::from_iter(robots).join("; "),
        ]
    }
}

impl Row for Entry {
    const COLUMNS: &[&str] = &["date", "title", "url"];
    fn cells(&self) -> Vec<String> {
        let title = self.title.as_ref().or(self.summary.as_ref()).and_then(|title| kibar_core::text::line(title, 70));
        vec![self.date().to_string(), text(&title), text(&self.url)]
    }
}

impl Row for Sent {
    const COLUMNS: &[&str] = &["at", "kind", "status", "bytes", "rule", "url", "note"];
    fn cells(&self) -> Vec<String> {
        let Self { at, kind, status, bytes, rule, url, .. } = self;
        vec![
            at.to_string(),
            kind.to_string(),
            text(status),
            bytes.to_string(),
            rule.to_string(),
            url.clone(),
            text(&self.note()),
        ]
    }
}

impl Row for DayTotals {
    const COLUMNS: &[&str] = &["day", "requests", "not modified", "refusals", "bytes"];
    fn cells(&self) -> Vec<String> {
        let Self { day, requests, not_modified, refusals, bytes } = self;
        let date = day.to_string().chars().take_while(|c| *c != 'T').collect();
        vec![date, requests.to_string(), not_modified.to_string(), refusals.to_string(), bytes.to_string()]
    }
}

impl Report for Compacted {
    fn lines(&self) -> Vec<String> {
        let [before, after] = [self.bytes_before, self.bytes_after].map(|bytes| bytes as f64 / 1e6);
        vec![format!("The store took {before:.1} MB, and now takes {after:.1} MB.")]
    }
}

impl Row for RobotsVerdict {
    const COLUMNS: &[&str] = &["verdict", "group", "crawl-delay", "url", "decided by"];
    fn cells(&self) -> Vec<String> {
        let verdict = if self.allowed { "allowed" } else { "forbidden" };
        vec![
            verdict.into(),
            self.group.to_string(),
            text(&seconds(self.crawl_delay)),
            self.url.clone(),
            self.reason.clone(),
        ]
    }
}

impl Row for PublisherView {
    const COLUMNS: &[&str] = &["host", "request", "since", "note"];
    fn cells(&self) -> Vec<String> {
        let entry = self.entry.map(|entry| entry.to_string());
        let details = [("", &entry), ("", &self.url), ("--interval ", &self.interval), ("--gap ", &self.gap)];
        let details: String =
            details.iter().filter_map(|(flag, value)| Some(format!(" {flag}{}", value.as_ref()?))).collect();
        let purge = if self.purge { " --purge" } else { "" };
        vec![self.host.clone(), format!("{}{purge}{details}", self.request), self.at.to_string(), text(&self.note)]
    }
}

/// For `extract`.
impl Report for Entry {
    fn lines(&self) -> Vec<String> {
        let article = self.full_content.as_deref().unwrap_or_default();
        let paragraphs =
            article.split_inclusive("</p>").filter_map(|html| kibar_core::text::line(&words_of(html), html.len()));
        let heading = format!("{} ({})", text(&self.title), self.id);
        [heading].into_iter().chain(paragraphs.flat_map(|paragraph| [String::new(), paragraph])).collect()
    }
}

impl Report for Story {
    fn lines(&self) -> Vec<String> {
        let sites = counted(self.sites, "site", "sites");
        let reports = counted(self.reports, "own report", "own reports");
        let mut lines =
            vec![format!("{} ({}, {sites}, {reports}, {} entries)", text(&self.title), self.id, self.entries.len())];
        lines.extend(self.brief.iter().flat_map(|brief| &brief.bullets).map(|bullet| format!("  • {bullet}")));
        lines
            .extend(self.sources.iter().map(|outlet| format!("    {}  {}  {}", outlet.entry, outlet.name, outlet.url)));
        lines.push(String::new());
        lines
    }
}

impl Report for Why {
    fn lines(&self) -> Vec<String> {
        let verdict = match (self.allowed, self.next_at) {
            (true, Some(at)) => format!("will be fetched at {at}"),
            (true, None) => "is not due to be fetched".into(),
            (false, Some(at)) => format!("will not be fetched; that is looked at again at {at}"),
            (false, None) => "will not be fetched".into(),
        };
        vec![format!("{} {verdict}.", self.url), format!("Rule {}: {}.", self.rule, self.reason)]
    }
}

impl Report for Added {
    fn lines(&self) -> Vec<String> {
        let Self { source, status, entries, others, .. } = self;
        let done = if *status == ImportStatus::Added { "Added" } else { "Already subscribed to" };
        let title = source.title.as_ref().map(|title| format!("{title}, ")).unwrap_or_default();
        let entries = counted(entries, "entry", "entries");
        let mut lines = vec![format!("{done} {} as {} ({title}{entries}).", source.url, source.id)];
        lines.extend(source.error.as_ref().map(|error| format!("It is {}: {error}.", source.state)));
        if !others.is_empty() {
            lines.push("The page also offers:".into());
        }
        lines.extend(others.iter().map(|offer| format!("  {}  {}", offer.url, text(&offer.title)).trim_end().into()));
        lines
    }
}

impl Report for Removed {
    fn lines(&self) -> Vec<String> {
        let Self { id, removed, refs_left, .. } = self;
        vec![match (removed, refs_left) {
            (true, _) => format!("Removed {id} and its entries."),
            (false, 0) => format!("Unsubscribed from {id}. It stays while other sources are held in its favour."),
            (false, _) => format!("Dropped the ref; {id} has {refs_left} more."),
        }]
    }
}

impl Report for Withdrawn {
    fn lines(&self) -> Vec<String> {
        vec![match (self.withdrawn, self.entries.len()) {
            (false, _) => "It is no longer withdrawn, and returns with the next poll of a source that lists it.".into(),
            (true, 0) => "No entry is of this article, so check the URL. None will be stored from now on.".into(),
            (true, count) => {
                let entries = counted(count, "entry", "entries");
                let ids = Vec::from_iter(self.entries.iter().map(ToString::to_string)).join(", ");
                let article = self.url.as_deref().unwrap_or("The article");
                format!("Withdrew {entries} ({ids}). {article} will not be stored again.")
            }
        }]
    }
}

impl Report for Reloaded {
    fn lines(&self) -> Vec<String> {
        let mut lines = vec![match self.applied.as_slice() {
            [] => "Reloaded. No setting in force has changed.".into(),
            applied => format!("Reloaded. Now in force: {}.", applied.join(", ")),
        }];
        if !self.needs_restart.is_empty() {
            lines.push(format!("These need a restart: {}.", self.needs_restart.join(", ")));
        }
        match (&self.node, self.not_reached.as_slice()) {
            (None, _) => {}
            (Some(node), []) => lines.push(format!("This reached {node}, the only node.")),
            (Some(node), others) => {
                lines.push(format!("This reached only {node}. Reload these too: {}.", others.join(", ")))
            }
        }
        lines
    }
}

impl Report for Tracing {
    fn lines(&self) -> Vec<String> {
        vec![format!(
            "The node {} every decision about {}.",
            if self.tracing { "now logs" } else { "no longer logs" },
            self.host
        )]
    }
}

impl Report for Verified {
    fn lines(&self) -> Vec<String> {
        if self.ok { vec!["The store is sound.".into()] } else { self.problems.clone() }
    }
}

impl Report for Checked {
    fn lines(&self) -> Vec<String> {
        let if_read = |value: String| if self.format.is_some() { value } else { String::new() };
        let or_none = |value: String| if_read(if value.is_empty() { "none".into() } else { value });
        let validators = [("ETag", &self.etag), ("Last-Modified", &self.last_modified)];
        let validators = validators.iter().filter_map(|(name, value)| Some(format!("{name} {}", value.as_ref()?)));
        let robots = self.robots.as_ref().map(|robots| {
            let delay = seconds(robots.crawl_delay).map(|delay| format!(", Crawl-delay {delay}"));
            format!(
                "{} (group {}): {}{}",
                if robots.allowed { "allowed" } else { "forbidden" },
                robots.group,
                robots.reason,
                text(&delay)
            )
        });
        let posts = self.posts_per_day.map(|rate| match rate {
            ..1.0 => format!("about every {:.1} days", 1.0 / rate),
            _ => format!("about {rate:.1} a day"),
        });
        let mut lines = fields([
            ("url", self.url.clone()),
            ("redirects to", text(&self.final_url)),
            ("usable", self.error_code.map_or("yes".into(), |code| format!("no ({code})"))),
            ("format", text(&self.format)),
            ("title", text(&self.title)),
            ("entries", if_read(self.entries.to_string())),
            ("newest", text(&self.newest)),
            ("posts", text(&posts)),
            ("validators", or_none(Vec::from_iter(validators).join(", "))),
            ("hub", text(&self.hub)),
            ("robots.txt", text(&robots)),
            ("repairs", or_none(self.repairs.join("; "))),
        ]);
        lines.extend(self.warnings.iter().flat_map(|warning| fields([("warning", warning.described())])));
        lines
    }
}

/// The status, with the link that opens the running node's page.
#[derive(serde::Serialize)]
pub struct LinkedStatus {
    #[serde(flatten)]
    pub status: Status,
    pub page: Option<String>,
}

impl Report for LinkedStatus {
    fn lines(&self) -> Vec<String> {
        let status = &self.status;
        let counts = &self.status.counts;
        let states: Vec<_> = counts.sources.iter().map(|(state, count)| format!("{count} {state}")).collect();
        let warnings: Vec<_> = counts.warnings.iter().map(|(warning, count)| format!("{count} {warning}")).collect();
        let work = format!(
            "{} sent, {} in flight, {} queued, lag {:.1}s",
            counted(status.requests, "request", "requests"),
            status.in_flight,
            counted(status.queued, "poll", "polls"),
            status.lag_seconds
        );
        let not_running = if status.nodes.is_empty() { "not running" } else { "not running in this data folder" };
        let cluster_concerns = status.concerns.iter().filter(|concern| concern.topic == Topic::Cluster);
        let cluster = cluster_concerns.map(|concern| ("problem", concern.text.clone()));
        let nodes = status.nodes.iter().map(|node| ("cluster", node_line(node)));
        let own = [
            ("node", status.started.map_or(not_running.into(), |started| format!("running since {started}"))),
            ("problem", text(&status.problem)),
            ("work", text(&status.running.then_some(work))),
            ("sources", if states.is_empty() { "none".into() } else { states.join(", ") }),
            ("warnings", warnings.join(", ")),
            (
                "stored",
                format!(
                    "{}, {}, {} in {}",
                    counted(counts.entries, "entry", "entries"),
                    counted(counts.icons, "icon", "icons"),
                    counted(counts.stories, "story", "stories"),
                    DecimalBytes(status.store_bytes)
                ),
            ),
            ("waiting", format!("{} pages, icons and sitemaps", counts.waiting)),
            ("paused hosts", status.paused_hosts.to_string()),
            ("webhook", text(&status.webhook)),
            ("model", text(&status.model_error)),
            ("status page", text(&self.page)),
        ];
        fields(own.into_iter().chain(nodes).chain(cluster))
    }
}

fn node_line(node: &NodeView) -> String {
    let this = if node.this { " (this one)" } else { "" };
    let work = [counted(node.shards, "shard", "shards")].into_iter().chain(node.duties.iter().cloned());
    format!("{}{this}: {}; policy {}", node.name, Vec::from_iter(work).join(", "), node.policy)
}

impl Report for Summary {
    fn lines(&self) -> Vec<String> {
        let Self { seconds, polls, requests, not_modified, failed_polls, new_entries, bytes } = self;
        let mut lines = vec![format!(
            "{} in {seconds} s: {}, {not_modified} unchanged, {failed_polls} failed or blocked ({}, {}).",
            counted(polls, "poll", "polls"),
            counted(new_entries, "new entry", "new entries"),
            counted(requests, "request", "requests"),
            DecimalBytes(*bytes)
        )];
        if *failed_polls > 0 {
            lines.push("`kibar sources --trouble` says why.".into());
        }
        lines
    }
}
