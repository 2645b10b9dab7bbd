//! The request that a job becomes: the rules **user-agent** and **signature**.

use kibar_core::http::Header;
use kibar_core::model::job::{Job, Kind, Urgency};
use kibar_core::outcome::request::Extras;
use kibar_core::time::Time;

use crate::net::{KeptConnection, Request};
use crate::random::random_bytes;
use crate::settings::Settings;

/// Signing is done now, for each hop anew.
pub fn build(job: &Job, extras: Extras, kept: Option<KeptConnection>, settings: &Settings, wall: Time) -> Request {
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
    let user_agent = settings.config.bot.user_agent();
    let own = [("User-Agent", user_agent), ("Accept", accept.into()), ("Accept-Encoding", "gzip".into())];
    let signed = settings.signer.iter().flat_map(|signer| signer.request(&job.hop.url, wall, &random_bytes::<64>()));
    let mut headers: Vec<Header> =
        own.into_iter().chain(signed).map(|(name, value)| (name.into(), value.into())).collect();
    // The extras may be those of a job whose robots.txt is being fetched first.
    let extras = if job.kind == Kind::Robots { Extras::default() } else { extras };
    headers.extend(extras.headers);
    headers.extend(job.credentials.iter().filter(|_| job.hop.at_home).flat_map(|credentials| credentials.headers()));
    Request {
        url: job.hop.url.clone(),
        headers,
        body: extras.form,
        is_interactive: job.urgency == Urgency::FirstAdd,
        is_ipv4_only: settings.config.policy.ipv4_only,
        kept,
    }
}
