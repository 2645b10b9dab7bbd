//! What a response means, apart from how it travelled.

pub mod body;
pub mod wire;

use std::time::{Duration, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::config::{Period, Size};
use crate::limits::VALIDATOR_BYTES;
use crate::time::{Time, days};

/// A header's name and its value, which need not be text.
pub type Header = (String, Vec<u8>);

/// A response's status and headers. The names are in lower case.
#[derive(Clone, Debug, Default)]
pub struct Head {
    pub status: u16,
    pub headers: Vec<Header>,
}

impl Head {
    fn all(&self, name: &'static str) -> impl Iterator<Item = &[u8]> {
        self.headers.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_slice())
    }

    pub fn bytes(&self, name: &'static str) -> Option<&[u8]> {
        self.all(name).next()
    }

    pub fn text(&self, name: &'static str) -> Option<&str> {
        str::from_utf8(self.bytes(name)?).ok().map(str::trim)
    }

    /// The members of a header that is a list, over all its lines.
    pub fn list(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.all(name).filter_map(|value| str::from_utf8(value).ok()).flat_map(|value| value.split(',')).map(str::trim)
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn is_redirect(&self) -> bool {
        matches!(self.status, 301 | 302 | 303 | 307 | 308)
    }

    /// The time until a date header, by the site's own clock if it gave one.
    fn until(&self, name: &'static str, wall: Time) -> Option<Duration> {
        let read = |name| {
            let text = self.text(name)?;
            let strict = httpdate::parse_http_date(text).ok().and_then(|date| date.duration_since(UNIX_EPOCH).ok());
            let lenient = || Some(Time::from_secs(chrono::DateTime::parse_from_rfc2822(text).ok()?.timestamp()));
            strict.map(|since| Time::default() + since).or_else(lenient)
        };
        Some(read(name)?.since(read("date").unwrap_or(wall)))
    }

    /// Retry-After, on the statuses where it asks us to stay away. Zero asks nothing.
    pub fn retry_after(&self, wall: Time) -> Option<Duration> {
        let text = self.text("retry-after").filter(|_| matches!(self.status, 403 | 429 | 503))?;
        seconds(text).or_else(|| self.until("retry-after", wall)).filter(|wait| !wait.is_zero())
    }

    /// How long the site says that the body stays fresh.
    pub fn freshness(&self, wall: Time) -> Option<Duration> {
        let directives = || self.list("cache-control").map(str::to_ascii_lowercase);
        if directives().any(|directive| directive == "no-cache" || directive == "no-store") {
            return None;
        }
        let max_age = directives().find_map(|directive| seconds(directive.strip_prefix("max-age=")?.trim_matches('"')));
        let age = self.text("age").and_then(seconds).unwrap_or_default();
        Some(max_age.or_else(|| self.until("expires", wall))?.saturating_sub(age))
    }

    /// The target of the first Link header with this relation.
    pub fn link(&self, relation: &str) -> Option<&str> {
        self.list("link").find_map(|link| {
            let (target, parameters) = link.strip_prefix('<')?.split_once('>')?;
            let mut relations = parameters.split_once("rel=")?.1.split(';').next()?.trim_matches('"').split(' ');
            relations.any(|rel| rel.eq_ignore_ascii_case(relation)).then_some(target)
        })
    }
}

fn seconds(text: &str) -> Option<Duration> {
    let number = text.parse::<f64>().ok().filter(|_| text.starts_with(|c: char| c.is_ascii_digit()))?;
    Some(Duration::from_secs_f64(number.min(days(36_500).as_secs_f64())))
}

#[derive(Clone, Debug)]
pub struct Response {
    pub head: Head,
    /// As it was sent, perhaps compressed. Empty unless the status is a success.
    pub body: Vec<u8>,
}

/// Why there is no response.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error("cannot resolve the host's name: {0}")]
    Resolve(String),
    #[error("cannot connect: {0}")]
    Connect(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("TLS failed: {0}")]
    Tls(String),
    #[error("no whole answer within {0} (network.timeout)")]
    Timeout(Period),
    #[error("the answer is broken: {0}")]
    Broken(String),
    #[error("the body is larger than the limit of {0}")]
    TooLarge(Size),
    #[error("a fault in Kibar itself, which the log describes")]
    Panic,
}

impl Failure {
    /// Whether the host was never reached.
    pub fn is_unreached(&self) -> bool {
        matches!(self, Self::Resolve(_) | Self::Connect(_))
    }

    /// Whether the network or the server failed, so that a later attempt may do better.
    pub fn is_network(&self) -> bool {
        !matches!(self, Self::Forbidden(_) | Self::TooLarge(_) | Self::Panic)
    }
}

/// The **conditional** rule: what lets the next poll be answered with a 304, or go unparsed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Validators {
    pub etag: Option<Vec<u8>>,
    pub last_modified: Option<Vec<u8>>,
    /// Of the last body that was parsed, or zero.
    pub body_digest: u64,
}

impl Validators {
    /// Those of a good 200, which replace all that came before.
    pub fn of(head: &Head, body_digest: u64) -> Self {
        let read = |name| head.bytes(name).filter(|value| (1..=VALIDATOR_BYTES).contains(&value.len())).map(Vec::from);
        Self { etag: read("etag"), last_modified: read("last-modified"), body_digest }
    }

    /// Takes over those that a 304 carries.
    pub fn refresh(&mut self, head: &Head) {
        let sent = Self::of(head, 0);
        self.etag = sent.etag.or(self.etag.take());
        self.last_modified = sent.last_modified.or(self.last_modified.take());
    }

    pub fn headers(&self) -> impl Iterator<Item = Header> {
        let headers = [("If-None-Match", &self.etag), ("If-Modified-Since", &self.last_modified)];
        headers.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value.clone()?)))
    }
}

/// The headers that open a private source. They have no `Debug` form that shows them.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Credentials(Vec<(String, String)>);

impl std::fmt::Debug for Credentials {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Credentials")
    }
}

impl Credentials {
    /// From a URL's `user:password@` and from lines of `Name: value`, `Bearer TOKEN` or `user:password`.
    pub fn read(url: &Url, lines: &str) -> Result<Self, String> {
        const OURS: &str = "user-agent host cookie referer connection accept-encoding content-length transfer-encoding \
                            expect upgrade if-none-match if-modified-since signature signature-input signature-agent";
        let mut headers: Vec<_> = basic_of(url).map(|value| ("authorization".to_owned(), value)).into_iter().collect();
        let lines = (1..).zip(lines.lines().map(str::trim));
        for (number, line) in lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')) {
            let problem = |what: &str| format!("line {number} of the credentials {what}");
            let scheme = line.split_once(' ').map(|(scheme, _)| scheme.to_ascii_lowercase());
            let (name, value) = match (scheme.as_deref(), line.split_once(':')) {
                (Some("bearer" | "basic"), _) => ("authorization".to_owned(), line.to_owned()),
                (_, Some((name, value))) if value.starts_with(' ') || is_named_like_a_header(name) => {
                    (name.to_ascii_lowercase(), value.trim().into())
                }
                (_, Some(_)) => ("authorization".to_owned(), basic(line.as_bytes())),
                _ => return Err(problem("must read `Name: value`, `Bearer TOKEN` or `user:password`")),
            };
            let is_token = !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b));
            if !is_token || value.contains(char::is_control) || value.len() > 8192 {
                return Err(problem("is not a valid HTTP header"));
            }
            if OURS.split(' ').any(|ours| ours == name) {
                return Err(problem(&format!("sets {name}, which the bot's promises do not allow")));
            }
            headers.retain(|(earlier, _)| *earlier != name);
            headers.push((name, value));
        }
        headers.sort();
        Ok(Self(headers))
    }

    pub fn headers(&self) -> impl Iterator<Item = Header> {
        self.0.iter().map(|(name, value)| (name.clone(), value.clone().into_bytes()))
    }
}

/// Tells `X-Key:secret` from `user:password`.
fn is_named_like_a_header(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.starts_with("x-") || ["authorization", "cookie", "-token", "-key"].iter().any(|end| name.ends_with(end))
}

fn basic(pair: &[u8]) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(pair))
}

/// The Basic credentials that a URL holds.
pub fn basic_of(url: &Url) -> Option<String> {
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    (pair != ":").then(|| basic(&percent_decode_str(&pair).collect::<Vec<_>>()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::{HOUR, MINUTE};

    fn head(status: u16, headers: &[(&str, &str)]) -> Head {
        Head { status, headers: headers.iter().map(|(k, v)| (k.to_string(), v.as_bytes().to_vec())).collect() }
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_by_the_sites_own_clock() {
        let wait = |headers| head(429, headers).retry_after(Time::from_secs(0));
        assert_eq!(wait(&[("retry-after", "120")]), Some(2 * MINUTE));
        let dated = [("retry-after", "Tue, 05 Mar 2024 11:00:00 GMT"), ("date", "Tue, 05 Mar 2024 10:00:00 GMT")];
        assert_eq!(wait(&dated), Some(HOUR));
        assert_eq!(wait(&[("retry-after", "99999999999999999999999")]), Some(days(36_500)));
        assert_eq!([wait(&[("retry-after", "-5")]), wait(&[("retry-after", "soon")])], [None, None]);
    }

    #[test]
    fn credentials_come_in_three_spellings_and_cannot_replace_the_bots_name() {
        let read = |url: &str, lines| Credentials::read(&url.parse().unwrap(), lines).map(|c| c.0);
        let authorization = |value: &str| Ok(vec![("authorization".to_owned(), value.to_owned())]);
        assert_eq!(read("http://a:b%40@a.test/", ""), authorization("Basic YTpiQA=="));
        assert_eq!(read("http://a.test/", "a:b@\r\n"), authorization("Basic YTpiQA=="));
        assert_eq!(read("http://a.test/", "Bearer x:y"), authorization("Bearer x:y"));
        assert_eq!(read("http://a.test/", "X-Key:1"), Ok(vec![("x-key".into(), "1".into())]));
        assert!(read("http://a.test/", "User-Agent: Browser").unwrap_err().contains("user-agent"));
    }
}
