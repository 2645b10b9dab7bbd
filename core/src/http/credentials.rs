//! The credentials of a private source.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use url::Url;

use super::response::Header;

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

    /// Whether there are none, as when the URL itself is the secret.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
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
