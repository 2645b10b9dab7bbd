//! The request that a job becomes.

use kibar_core::model::job::{Job, Kind, Urgency};
use kibar_core::outcome::request::{Extras, headers};
use kibar_core::time::Time;

use crate::net::{KeptConnection, Request};
use crate::random::random_bytes;
use crate::settings::Settings;

/// Signing is done now, for each hop anew.
pub fn build(job: &Job, extras: Extras, kept: Option<KeptConnection>, settings: &Settings, wall: Time) -> Request {
    // The extras may be those of a job whose robots.txt is being fetched first.
    let extras = if job.kind == Kind::Robots { Extras::default() } else { extras };
    let signed = settings.signer.iter().flat_map(|signer| signer.request(&job.hop.url, wall, &random_bytes::<64>()));
    let headers = headers(job, &settings.config, signed, extras.headers);
    Request {
        url: job.hop.url.clone(),
        headers,
        body: extras.form,
        is_interactive: job.urgency == Urgency::FirstAdd,
        is_ipv4_only: settings.config.policy.ipv4_only,
        kept,
    }
}
