//! Receiving a body: under one deadline, within its size limit, and within the memory that all bodies share.

use std::time::Duration;

use futures_util::TryStreamExt;
use kibar_core::config::{Config, Period, Size};
use kibar_core::http::{Failure, Head};
use kibar_core::limits::{ARTICLE_PAGE_BYTES, ICON_BYTES, PAGE_BYTES, ROBOTS_BYTES, SITEMAP_BYTES};
use kibar_core::model::job::{Job, Kind};
use kibar_core::parse;
use kibar_core::parse::page::{Extent, Watch};
use tokio::time::{Instant, timeout_at};

use super::memory::{Memory, Reservation, SMALL_BODY};
use crate::error::Result;
use crate::net::Body;

/// A site that hangs up after we have not read for this long may only have lost patience.
const NOTICEABLE_WAIT: Duration = Duration::from_secs(1);

/// While others wait for memory, a large body must gain [`SMALL_BODY`] bytes in each such stretch of time.
const DRIP_STRETCH: Duration = Duration::from_secs(2);

/// How much of a body is wanted.
pub enum BodyLimit {
    Nothing,
    /// Past the first limit only a sitemap may go on, to its own.
    Source(usize),
    AtMost(usize),
    FirstBytes(usize),
    Page(Watch),
}

impl BodyLimit {
    pub fn of(job: &Job, config: &Config) -> Self {
        match job.kind {
            Kind::Feed | Kind::Sitemap => Self::Source(config.network.max_feed_size.0 as usize),
            // One byte more shows whether the last line was cut.
            Kind::Robots => Self::FirstBytes(ROBOTS_BYTES + 1),
            Kind::Page if job.wants_article => Self::FirstBytes(ARTICLE_PAGE_BYTES),
            Kind::Page => Self::Page(Watch::new(Extent::of(&config.policy_for(&job.hop.url)))),
            Kind::Icon => Self::AtMost(ICON_BYTES),
            Kind::Hub => Self::Nothing,
        }
    }

    /// Returns how many bytes to keep, if no more are wanted.
    fn is_reached(&mut self, head: &Head, raw: &[u8]) -> Result<Option<usize>, Failure> {
        if matches!(*self, Self::Source(limit) if raw.len() > limit && parse::is_sitemap(head, raw)) {
            *self = Self::AtMost(SITEMAP_BYTES);
        }
        Ok(match self {
            Self::Nothing => Some(0),
            Self::Source(limit) | Self::AtMost(limit) if raw.len() > *limit => {
                return Err(Failure::TooLarge(Size(*limit as u64)));
            }
            Self::Source(_) | Self::AtMost(_) => None,
            Self::FirstBytes(limit) => (raw.len() >= *limit).then_some(*limit),
            Self::Page(watch) => watch.has_enough(head, raw).then_some(PAGE_BYTES),
        })
    }

    /// The most that a body which begins so can come to.
    fn most(&self, head: &Head, raw: &[u8]) -> usize {
        match *self {
            Self::Nothing => 0,
            Self::Source(limit) if parse::is_sitemap(head, raw) => limit.max(SITEMAP_BYTES),
            Self::Source(limit) | Self::AtMost(limit) | Self::FirstBytes(limit) => limit,
            Self::Page(_) => PAGE_BYTES,
        }
    }
}

/// The end of `network.timeout`. The time that a body waits for memory does not count.
pub struct Deadline {
    at: Instant,
    timeout: Period,
}

impl Deadline {
    pub fn after(timeout: Period) -> Self {
        Self { at: Instant::now() + timeout.0, timeout }
    }

    pub async fn bound<T>(&self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        // A site that always has more to give would never let the timer be looked at.
        if Instant::now() > self.at {
            return Err(Failure::Timeout(self.timeout));
        }
        timeout_at(self.at, work).await.unwrap_or(Err(Failure::Timeout(self.timeout)))
    }
}

struct Stretch {
    ends_at: Instant,
    bytes_before: usize,
}

impl From<usize> for Stretch {
    fn from(bytes_before: usize) -> Self {
        Self { ends_at: Instant::now() + DRIP_STRETCH, bytes_before }
    }
}

/// Returns the body as it was sent, and the memory that it holds.
pub async fn receive(
    head: &Head,
    mut body: Body,
    mut limit: BodyLimit,
    mut deadline: Deadline,
    memory: &Memory,
) -> Result<(Vec<u8>, Reservation), Failure> {
    let declared = head.text("content-length").and_then(|length| length.parse::<usize>().ok());
    let mut reservation = Reservation::default();
    let mut raw = Vec::new();
    let mut waited = Duration::ZERO;
    let mut stretch = Stretch::from(0);
    loop {
        if let Some(length) = limit.is_reached(head, &raw)? {
            raw.truncate(length);
            break;
        }
        let next = deadline.bound(body.try_next());
        let next = if raw.len() > SMALL_BODY { timeout_at(stretch.ends_at, next).await } else { Ok(next.await) };
        let chunk = match next {
            Err(_) if memory.is_short() && raw.len() < stretch.bytes_before + SMALL_BODY => {
                return Err(Failure::Broken("its body came too slowly, while others waited for its memory".into()));
            }
            Err(_) => {
                stretch = Stretch::from(raw.len());
                continue;
            }
            Ok(Err(Failure::Broken(_))) if waited >= NOTICEABLE_WAIT => return Err(Failure::KeptWaiting),
            Ok(chunk) => chunk?,
        };
        let Some(chunk) = chunk else { break };
        raw.extend_from_slice(&chunk);
        drop(chunk);
        if !memory.try_grow(&mut reservation, raw.len(), declared) {
            let size = limit.most(head, &raw).min(declared.unwrap_or(usize::MAX));
            let began = Instant::now();
            memory.wait_for(&mut reservation, raw.len(), declared, size).await;
            waited += began.elapsed();
            deadline.at += began.elapsed();
            stretch = Stretch::from(raw.len());
        }
    }
    reservation.shrink_to(raw.len());
    Ok((raw, reservation))
}
