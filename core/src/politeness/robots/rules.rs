//! Choosing the bot's groups, and matching paths against them.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::{Position, Url};

use super::pace;
use crate::limits::{ROBOTS_BYTES, ROBOTS_SITEMAPS, URL_BYTES};
use crate::text::{self, is_token_char};

/// What one robots.txt says to one bot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Robots {
    pub group: Group,
    /// Longest first, and Allow before Disallow, so that the first match decides.
    paths: Vec<PathRule>,
    pub crawl_delay: Option<Duration>,
    pub sitemaps: Vec<String>,
    /// Whether it says `Content-Signal: ai-input=no` to the bot.
    #[serde(default)]
    pub refuses_ai_input: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Group {
    Named,
    Star,
    #[default]
    None,
}

crate::display::display_as_name!(Group);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PathRule {
    pub allow: bool,
    pattern: String,
    pub line: u32,
}

impl std::fmt::Display for PathRule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let pattern = text::line(&self.pattern, 200).unwrap_or_default();
        write!(f, "line {} ({}: {pattern})", self.line, if self.allow { "Allow" } else { "Disallow" })
    }
}

fn token(value: &str) -> &str {
    value.split(|c| !is_token_char(c)).next().unwrap_or_default()
}

/// The lines of all the groups that name one agent.
#[derive(Default)]
struct Merged {
    exists: bool,
    /// Whether the group being read is one of them.
    open: bool,
    /// Whether the latest run of User-agent lines names the agent. A pace record binds only that run.
    in_last_run: bool,
    paths: Vec<PathRule>,
    delay: Option<Duration>,
    /// What its content signal says of `ai-input`.
    allows_ai_input: Option<bool>,
}

impl Robots {
    /// The **robots-groups** rule.
    pub fn parse(file: &[u8], agent: &str) -> Self {
        let mut named = Merged::default();
        let mut star = Merged::default();
        let mut sitemaps = Vec::new();
        let agent = agent.split('/').next().unwrap_or(agent);
        let mut after_rule = true;
        let mut after_pace = false;
        let mut has_groups = false;
        for (line, content) in (1..).zip(lines(file)) {
            let content = escaped(content);
            let mut rest = content.split('#').next();
            while let Some(written) = rest.take()
                && let Some((key, value)) = record(written)
            {
                match key.as_str() {
                    "useragent" => {
                        let names_agent = !token(value).is_empty() && token(value).eq_ignore_ascii_case(agent);
                        let names_all = value.split_whitespace().next() == Some("*");
                        for (group, is_named) in [(&mut named, names_agent), (&mut star, names_all)] {
                            group.open = is_named || group.open && !after_rule;
                            group.in_last_run = is_named || group.in_last_run && !after_rule && !after_pace;
                            group.exists |= is_named;
                        }
                        has_groups = true;
                        after_rule = false;
                        after_pace = false;
                        rest = pasted_record(value);
                    }
                    "allow" | "disallow" => {
                        after_rule = true;
                        let (pattern, more) = pasted_record(value)
                            .map_or((value, None), |more| (value[..value.len() - more.len()].trim_end(), Some(more)));
                        rest = more;
                        for group in [&mut named, &mut star].into_iter().filter(|g| g.open && !pattern.is_empty()) {
                            group.paths.push(PathRule { allow: key == "allow", pattern: normal(pattern), line });
                        }
                    }
                    "crawldelay" | "requestrate" => {
                        after_pace = true;
                        for group in [&mut named, &mut star].into_iter().filter(|group| group.in_last_run) {
                            let delay = if key == "crawldelay" {
                                pace::crawl_delay(written, value)
                            } else {
                                pace::rate(written, value)
                            };
                            group.delay = group.delay.max(delay);
                        }
                    }
                    "contentsignal" => {
                        after_rule = true;
                        // One that stands before all groups speaks to every bot.
                        let is_for_all = star.open || !has_groups;
                        for (applies, group) in [(named.open, &mut named), (is_for_all, &mut star)] {
                            if applies && group.allows_ai_input != Some(false) {
                                group.allows_ai_input = ai_input(value).or(group.allows_ai_input);
                            }
                        }
                    }
                    "contentusage" => after_rule = true,
                    "sitemap" if sitemaps.len() < ROBOTS_SITEMAPS && value.len() <= URL_BYTES => {
                        sitemaps.push(value.to_owned());
                    }
                    _ => {}
                }
            }
        }
        // A group that names the bot and gives no signal does not lift the one for all bots.
        let refuses_ai_input = named.allows_ai_input.or(star.allows_ai_input) == Some(false);
        let (group, mut merged) = match (named.exists, star.exists) {
            (true, _) => (Group::Named, named),
            (_, true) => (Group::Star, star),
            _ => (Group::None, star),
        };
        merged.paths.sort_by_key(|rule| std::cmp::Reverse((rule.pattern.len(), rule.allow)));
        Self { group, paths: merged.paths, crawl_delay: merged.delay, sitemaps, refuses_ai_input }
    }

    /// Says why no group can name this agent, if none can.
    pub fn objection_to_agent(agent: &str) -> Option<String> {
        let name = agent.split('/').next().unwrap_or(agent);
        (token(name) != name).then(|| {
            format!(
                "no group can name {name:?}, since a token holds only letters, - and _ (RFC 9309); \
                 the line `User-agent: {name}` names {:?}, so try that",
                token(name)
            )
        })
    }

    /// The line that decides about `url`, if any does.
    pub fn deciding(&self, url: &Url) -> Option<&PathRule> {
        if self.paths.is_empty() || url.path() == "/robots.txt" {
            return None;
        }
        let target = normal(&url[Position::BeforePath..Position::AfterQuery]).replace('*', "%2A").replace('$', "%24");
        self.paths.iter().find(|rule| matches(&rule.pattern, &target))
    }

    pub(crate) fn forbidding(&self, url: &Url) -> Option<&PathRule> {
        self.deciding(url).filter(|rule| !rule.allow)
    }
}

/// What a content signal says of giving the site's words to a model. One for a path is taken for the whole site.
fn ai_input(signal: &str) -> Option<bool> {
    let signal = signal.to_ascii_lowercase().replace([' ', '\t'], "");
    if signal.contains("ai-input=no") {
        return Some(false);
    }
    signal.contains("ai-input=yes").then_some(true)
}

/// The lines within the size limit, without a BOM or part of one. A line that the limit cuts is left out.
fn lines(file: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut file = file;
    if file.len() > ROBOTS_BYTES {
        file = &file[..file[..ROBOTS_BYTES].iter().rposition(|byte| b"\r\n".contains(byte)).unwrap_or(0)];
    }
    let bom = file.iter().zip(b"\xef\xbb\xbf").take_while(|(a, b)| a == b).count();
    let by_newline = file[bom..].split(|&byte| byte == b'\n');
    by_newline.flat_map(|line| line.strip_suffix(b"\r").unwrap_or(line).split(|&byte| byte == b'\r'))
}

/// Paths are compared as octets, so bytes beyond ASCII are percent-encoded and never decoded.
fn escaped(line: &[u8]) -> String {
    const ONLY_NUL: &percent_encoding::AsciiSet = &percent_encoding::AsciiSet::EMPTY.add(0);
    percent_encoding::percent_encode(line, ONLY_NUL).to_string()
}

/// A line's key, in lower case and without separators, and its value. A missing colon is forgiven.
fn record(line: &str) -> Option<(String, &str)> {
    let line = line.trim();
    let (key, value) = line.split_once(':').or_else(|| line.split_once([' ', '\t']))?;
    let key = key.to_ascii_lowercase().replace(['-', '_', ' ', '\t'], "");
    let misspelt = ["dissallow", "dissalow", "disalow", "diasllow", "disallaw"].contains(&key.as_str());
    Some((if misspelt { "disallow".into() } else { key }, value.trim()))
}

/// The next record, where several were pasted on one line.
fn pasted_record(value: &str) -> Option<&str> {
    let starts = |rest: &str, key: &str| rest.get(..key.len()).is_some_and(|start| start.eq_ignore_ascii_case(key));
    let mut words = value.match_indices([' ', '\t']).map(|(at, _)| &value[at + 1..]);
    words.find(|rest| ["disallow:", "allow:", "crawl-delay:"].iter().any(|key| starts(rest, key)))
}

/// One spelling for each path: unreserved characters bare, and what a URL cannot hold in upper-case escapes.
fn normal(path: &str) -> String {
    let bytes = path.as_bytes();
    let mut normal = String::with_capacity(path.len());
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        let hex = path.get(at + 1..at + 3).filter(|hex| byte == b'%' && hex.bytes().all(|b| b.is_ascii_hexdigit()));
        let decoded = hex.and_then(|hex| u8::from_str_radix(hex, 16).ok());
        at += if decoded.is_some() { 3 } else { 1 };
        let bare = match decoded {
            Some(byte) => byte.is_ascii_alphanumeric() || b"-._~".contains(&byte),
            None => byte.is_ascii_graphic() && !b"\"'<>`{}|^".contains(&byte) && (byte != b'$' || at == bytes.len()),
        };
        let byte = decoded.unwrap_or(byte);
        if bare { normal.push(byte.into()) } else { normal.push_str(percent_encoding::percent_encode_byte(byte)) }
    }
    normal
}

/// Takes each piece between stars at its first place, which is always best and keeps the time linear.
fn matches(pattern: &str, target: &str) -> bool {
    let (pattern, anchored) = pattern.strip_suffix('$').map_or((pattern, false), |pattern| (pattern, true));
    let mut pieces = pattern.split('*');
    let Some(mut rest) = pieces.next().and_then(|first| target.strip_prefix(first)) else { return false };
    let Some(last) = pieces.next_back() else { return !anchored || rest.is_empty() };
    for piece in pieces {
        let Some(at) = memchr::memmem::find(rest.as_bytes(), piece.as_bytes()) else { return false };
        rest = &rest[at + piece.len()..];
    }
    if anchored { rest.ends_with(last) } else { rest.contains(last) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(file: impl AsRef<[u8]>, path: &str) -> bool {
        Robots::parse(file.as_ref(), "Kibar").forbidding(&format!("http://a.test{path}").parse().unwrap()).is_none()
    }

    #[test]
    fn robots_groups_that_name_the_bot_are_merged_and_hide_the_star() {
        let file = "User-agent: *\nDisallow: /\nUser-agent: KIBAR/1.0\nDisallow: /a\n\nUser-agent: x\nUser-agent: kibar\nDisallow: /b";
        assert_eq!(["/a", "/b", "/c"].map(|path| allows(file, path)), [false, false, true]);
        assert!(allows("User-agent: Kibar\nDisallow:\nUser-agent: *\nDisallow: /", "/"));
        assert!(allows("User-agent: Kibar-News\nUser-agent: Kib\nDisallow: /", "/"));
    }

    #[test]
    fn robots_groups_end_at_a_content_signal() {
        for record in ["Content-Signal: ai-train=no", "Content-Usage: train-ai=n"] {
            assert!(allows(format!("User-agent: *\n{record}\n\nUser-agent: Other\nDisallow: /"), "/"));
            assert!(!allows(format!("User-agent: *\n{record}\nDisallow: /"), "/"));
        }
    }

    #[test]
    fn no_briefs_is_read_from_the_content_signal_that_speaks_to_the_bot() {
        for (file, refuses) in [
            ("User-agent: *\nContent-Signal: search=yes, AI-Input = no", true),
            ("Content-Signal: ai-input=no\nUser-agent: Kibar\nDisallow:", true),
            ("User-agent: Other\nContent-Signal: ai-input=no\nUser-agent: *\nContent-Signal: ai-train=no", false),
            ("User-agent: *\nContent-Signal: ai-input=no\nUser-agent: Kibar\nContent-Signal: ai-input=yes", false),
        ] {
            assert_eq!(Robots::parse(file.as_bytes(), "Kibar").refuses_ai_input, refuses, "{file}");
        }
    }

    #[test]
    fn robots_groups_survive_pasting_and_boms() {
        assert!(!allows("User-agent: Kibar Disallow: /", "/feed"));
        assert!(!allows("User-agent: Kibar Disallow: /a Disallow: /b", "/b"));
        assert!(!allows(b"\xef\xbbUser-agent: Kibar\rDisallow: /", "/"));
    }

    #[test]
    fn robots_groups_bind_a_crawl_delay_to_the_last_run_of_agents_alone() {
        let file =
            b"User-agent: *\nCrawl-delay: 1\nUser-agent: Other\nUser-agent: Third\nCrawl-delay: 600\nDisallow: /a";
        let delay = |agent| Robots::parse(file, agent).crawl_delay.map(|delay| delay.as_secs());
        assert_eq!(["Kibar", "Other", "Third"].map(delay), [Some(1), Some(600), Some(600)]);
        assert!(!allows(file, "/a"));
    }

    #[test]
    fn the_longest_pattern_decides_and_allow_wins_a_tie() {
        let file = "User-agent: *\nDisallow: /a\nAllow: /a/b\nDisallow: /*.pdf$\nDisallow: /t\nAllow: /t\nDisallow: /ş";
        let paths = ["/a/c", "/a/b", "/x/y.pdf", "/x/y.pdf?z", "/t", "/%c5%9f", "/%61"];
        assert_eq!(paths.map(|path| allows(file, path)), [false, true, false, true, true, false, false]);
    }

    #[test]
    fn only_the_first_500_kib_are_read() {
        let file = format!("User-agent: *\nDisallow: /a\n{}\nDisallow: /b", "#".repeat(ROBOTS_BYTES));
        assert_eq!([allows(&file, "/a"), allows(&file, "/b")], [false, true]);
    }

    #[test]
    fn crawl_delay_is_the_slowest_pace_record_of_the_applying_group() {
        let delay = |lines: &str| {
            let file = format!("User-agent: *\nCrawl-delay: 99\nDisallow:\nUser-agent: Kibar\n{lines}");
            Robots::parse(file.as_bytes(), "Kibar").crawl_delay.map(|delay| delay.as_secs_f64())
        };
        assert_eq!(delay("Crawl-delay: 2.5"), Some(2.5));
        assert_eq!(delay("Crawl-delay: 10s\nCrawl-delay: 3"), Some(10.0));
        assert_eq!(delay("Crawl-delay: 2\nRequest-rate: 3/1m 0600-0845"), Some(20.0));
        assert_eq!(delay("Crawl-delay: 1e30"), Some(pace::LONGEST_DELAY.as_secs_f64()));
        for nonsense in ["Request-rate: 0/0", "Crawl-delay: -5", "Crawl-delay: NaN", "Crawl-delay: soon", ""] {
            assert_eq!(delay(nonsense), None, "{nonsense}");
        }
    }
}
