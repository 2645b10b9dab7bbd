//! `kibar why`: the host's own verdict, in plain words.

use kibar_core::config::Pages;
use kibar_core::model::ids::SourceId;
use kibar_core::model::job::{Job, Kind, Task};
use kibar_core::model::records::SourceState;
use kibar_core::model::rule::{Denial, Rule, Wait};
use kibar_core::outcome::hosts;
use kibar_core::outcome::input::public_url;
use kibar_core::outcome::lookup::{find, no_such_source, source_at};
use kibar_core::politeness::host::{HostContext, Verdict};
use kibar_core::politeness::robots::RobotsCopy;
use kibar_core::sources::source::Source;
use kibar_core::state::rows::ArticlePage;
use kibar_core::text::digest;
use kibar_core::urls;
use url::Url;

use super::Reads;
use crate::engine::views::Why;
use crate::error::Result;

fn never(url: String, denial: Denial) -> Why {
    Why { url, allowed: false, next_at: denial.until, rule: denial.rule, reason: denial.reason, warnings: Vec::new() }
}

impl Reads {
    /// Whether a source or page will be fetched, when, and what decides it. It sends nothing.
    pub fn why(&self, url: &str) -> Result<Why> {
        match self.node.store.try_read(|state| find(state, url))?? {
            Some(source) => {
                let mut why = Why { warnings: source.warnings.iter().collect(), ..self.why_source(&source)? };
                why.reason.extend(source.warnings.iter().map(|warning| format!("; warning {}", warning.described())));
                Ok(why)
            }
            None if url.parse::<SourceId>().is_ok() => Err(no_such_source().into()),
            None => {
                let url = public_url(url)?;
                self.why_child(&url)?.map_or_else(|| self.why_page(url), Ok)
            }
        }
    }

    /// The verdict on a child of a sitemap index, if the URL is one.
    fn why_child(&self, url: &Url) -> Result<Option<Why>> {
        let key = digest(url.as_str());
        let Some(id) = self.node.store.index_with_child(key)? else { return Ok(None) };
        let child = self.node.store.read(|state| state.children.cloned(&(id, key)))?;
        let Some((index, child)) = self.node.store.source(id)?.zip(child) else { return Ok(None) };
        let mut why = Why { url: urls::shown(url, index.is_private()), ..self.why_source(&index)? };
        if why.allowed
            && let Some(at) = why.next_at
        {
            let turn = Wait::new(if child.is_queued { self.node.clock.now() } else { at }, Rule::Sitemaps);
            let due = turn.or_longer(Wait::new(child.not_before, Rule::SourceBackoff));
            let job = Job::new(Task::Child(id, key), Kind::Sitemap, url.clone(), due);
            why = self.judge(&Job { credentials: index.credentials, ..job })?;
        }
        why.reason = format!("it is a child of the sitemap index {id}; {}", why.reason);
        if why.allowed
            && let Some(error) = child.error
        {
            why.reason += &format!("; its last turn ended in: {error}");
        }
        Ok(Some(why))
    }

    fn why_source(&self, source: &Source) -> Result<Why> {
        let Some(due) = source.due(&self.node.store.publishers()) else {
            let mut reason = source
                .stopped()
                .filter(|it| it.rule == Rule::Paused)
                .map(|it| it.reason)
                .or(source.error())
                .unwrap_or_default();
            reason.extend(self.trouble_of_preferred(source)?.map(|error| format!("; that source is failing: {error}")));
            if source.choices.is_paused && source.state() != SourceState::Paused {
                reason.push_str("; it is also paused until it is resumed");
            }
            return Ok(never(source.shown_url(), Denial::new(source.rule(), reason, None)));
        };
        let due = match self.next_poll(source)? {
            Some((next, _)) if next.rule == Rule::Crowded => next,
            _ => due,
        };
        let mut why = self.judge(&source.job(due))?;
        why.url = source.shown_url();
        if let Some(held) = source.stopped() {
            why.reason = format!("{}, and its own URL is only tried once a week; {}", held.reason, why.reason);
            return Ok(why);
        }
        if why.allowed
            && let Some(error) = source.error()
        {
            // It was stopped at a redirect, which its own URL knows nothing of.
            why.allowed = source.state() != SourceState::Blocked;
            why.reason = format!("{}; its last poll ended in: {error}", why.reason);
        }
        Ok(why)
    }

    /// For a source that is held in favour of another: the error of that other, if it has one.
    fn trouble_of_preferred(&self, held: &Source) -> Result<Option<String>> {
        let publishers = self.node.store.publishers();
        let Some((_, url)) = held.held_in_favour_of(&publishers) else { return Ok(None) };
        Ok(self.node.store.read(|state| Ok(source_at(state, url, None)?.and_then(Source::error)))?)
    }

    fn why_page(&self, url: Url) -> Result<Why> {
        let key = urls::page_key(&url);
        let now = self.node.clock.now();
        let page = self.node.store.read(|state| state.pages.cloned(&key))?;
        let rest = if let Some(ArticlePage::Waiting { rest, .. }) = &page { *rest } else { None };
        let why = self.judge(&Job::new(
            Task::Page(key),
            Kind::Page,
            url.clone(),
            rest.unwrap_or(Wait::new(now, Rule::Order)),
        ))?;
        let (allowed, rule, reason) = match page {
            Some(ArticlePage::Read(_)) => {
                (true, Rule::PageOnce, "the page has been read, and is not read again".into())
            }
            Some(ArticlePage::Failed { until }) => {
                (false, Rule::PagePermanent, format!("the page failed, and is left alone until {until}"))
            }
            Some(ArticlePage::Waiting { .. }) => return Ok(why),
            None if !why.allowed => return Ok(why),
            None if self.node.config().policy_for(&url).pages == Pages::Never => {
                (true, Rule::Scope, "it is not a source, and no pages are read (policy.pages)".into())
            }
            None => (true, Rule::Scope, "nothing forbids it, but it is not a source and no entry waits for it".into()),
        };
        Ok(Why { allowed, next_at: None, rule, reason, ..why })
    }

    fn judge(&self, job: &Job) -> Result<Why> {
        let settings = self.node.settings.get();
        let config = &settings.config;
        let url = &job.hop.url;
        let mut host = self
            .node
            .store
            .read(|state| hosts::recall(state, config, &settings.former_owners, &config.owner_of(url)))?;
        host.recall_all_robots(self.node.store.read(|state| hosts::robots_for(state, config, url))?);
        let context = HostContext {
            config,
            publishers: &self.node.store.publishers(),
            now: self.node.clock.now(),
            recovered_at: settings.recovered_at.max(self.node.leases.roster().recovered_at(urls::host_name(url))),
            round_began: None,
            platform: self.platform_state(urls::host_name(url))?.pause(),
        };
        let wait = match host.judge(job, &context) {
            Verdict::Denied(Denial { rule: Rule::RetryAfter, until: Some(until), .. }) => {
                // The same answer may have paused the host, and jitter alone decides which of the two waits ends later.
                Wait::new(until.max(host.state.backoff.pause().until), Rule::RetryAfter)
            }
            Verdict::Denied(denial) => return Ok(never(job.shown_url(), denial)),
            Verdict::After(start) => start.timed_by,
            Verdict::Busy => job.due,
        };
        let mut wait = job.due.or_longer(wait);
        let when = match self.obstacle() {
            Some(obstacle) if wait.until <= context.now || wait.rule == obstacle.rule => {
                wait.rule = obstacle.rule;
                format!("it is due, but this node sends nothing just now: {}", obstacle.reason)
            }
            _ if wait.until > context.now => Denial::from(wait).reason,
            _ => "it is due, and goes at its host's next turn".into(),
        };
        let robots = describe_robots(host.robots(&urls::origin(url)).filter(|copy| copy.expires_at > context.now), url);
        let next_at = Some(wait.until.max(context.now));
        let reason = format!("{when}; {robots}");
        Ok(Why { url: job.shown_url(), allowed: true, next_at, rule: wait.rule, reason, warnings: Vec::new() })
    }
}

/// What a copy that is still good says of a URL that may be fetched.
fn describe_robots(copy: Option<&RobotsCopy>, url: &Url) -> String {
    match copy {
        None => "robots.txt will be read first".into(),
        Some(copy) => match (&copy.error, copy.rules.deciding(url)) {
            (_, Some(line)) if line.allow => format!("robots.txt allows it in {line}"),
            (_, Some(line)) => {
                format!("robots.txt {line} is meant for every bot, and does not stop a subscribed feed")
            }
            (Some(error), None) => format!("robots.txt is unreachable ({error}), which does not stop it"),
            (None, None) => "no line of robots.txt applies".into(),
        },
    }
}
