//! How a request names us, and what it asks for.

use crate::config::Config;
use crate::http::Header;
use crate::model::job::{Job, Kind};

/// All the headers of a job's request: the rules **user-agent** and **signature**.
pub fn headers(
    job: &Job,
    config: &Config,
    signed: impl Iterator<Item = (&'static str, String)>,
    extras: Vec<Header>,
) -> Vec<Header> {
    let accept = match job.kind {
        Kind::Feed | Kind::Sitemap => {
            // Some servers answer 406 unless HTML is acceptable too.
            "application/atom+xml, application/rss+xml, application/feed+json, application/xml;q=0.9, \
             text/xml;q=0.9, text/html;q=0.2, */*;q=0.1"
        }
        Kind::Page => "text/html, application/xhtml+xml, */*;q=0.1",
        Kind::Icon => "image/*, */*;q=0.1",
        Kind::Robots => "text/plain, */*;q=0.1",
        Kind::Hub => "*/*",
    };
    let own = [("User-Agent", config.bot.user_agent()), ("Accept", accept.into()), ("Accept-Encoding", "gzip".into())];
    let mut headers: Vec<Header> =
        own.into_iter().chain(signed).map(|(name, value)| (name.into(), value.into())).collect();
    headers.extend(extras);
    if let Some(credentials) = &job.credentials
        && job.hop.at_home
    {
        headers.extend(credentials.headers());
    }
    headers
}
