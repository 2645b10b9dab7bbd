//! A response, and what its headers mean.

use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::time::{Time, days};

/// A header's name and its value, which need not be text.
pub type Header = (String, Vec<u8>);

/// A response's status and headers. The names are in lower case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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

    /// The values of a header that may come on several lines.
    pub(crate) fn lines(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.all(name).filter_map(|value| str::from_utf8(value).ok())
    }

    /// The members of a header that is a list, over all its lines.
    pub(crate) fn list(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.lines(name).flat_map(|value| value.split(',')).map(str::trim)
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Whether a firewall says that this is its test for bots, in place of what was asked for.
    pub fn is_challenge(&self) -> bool {
        self.bytes("cf-mitigated").or(self.bytes("x-amzn-waf-action")).is_some()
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
        if !matches!(self.status, 403 | 429 | 503) {
            return None;
        }
        let text = self.text("retry-after")?;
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

    /// Each link of the Link headers.
    pub(crate) fn links(&self) -> impl Iterator<Item = Link<'_>> {
        let links = self.lines("link").flat_map(|line| line.split('<').filter_map(|link| link.split_once('>')));
        links.map(|(target, parameters)| Link { target, parameters })
    }

    /// The target of the first Link header with this relation.
    pub(crate) fn link(&self, relation: &str) -> Option<&str> {
        let has_relation = |link: &Link| {
            link.parameter("rel").unwrap_or_default().split(' ').any(|rel| rel.eq_ignore_ascii_case(relation))
        };
        Some(self.links().find(has_relation)?.target)
    }
}

pub(crate) struct Link<'a> {
    pub target: &'a str,
    parameters: &'a str,
}

impl<'a> Link<'a> {
    pub fn parameter(&self, name: &str) -> Option<&'a str> {
        let mut is_quoted = false;
        let is_separator = move |c: char| {
            is_quoted ^= c == '"';
            !is_quoted && matches!(c, ';' | ',')
        };
        let mut parameters = self.parameters.split(is_separator).filter_map(|parameter| parameter.split_once('='));
        let (_, value) = parameters.find(|(key, _)| key.trim().eq_ignore_ascii_case(name))?;
        Some(value.trim().trim_matches(['"', '\'']))
    }
}

fn seconds(text: &str) -> Option<Duration> {
    if !text.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let number = text.parse::<f64>().ok()?;
    Some(Duration::from_secs_f64(number.min(days(36_500).as_secs_f64())))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Response {
    pub head: Head,
    /// As it was sent, perhaps compressed. Empty unless the status is a success.
    #[serde(with = "serde_bytes")]
    pub body: Vec<u8>,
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
}
