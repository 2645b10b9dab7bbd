//! The fetch actor: one request, under one deadline and one size limit.

use std::panic::AssertUnwindSafe;
use std::rc::Rc;

use actix::{Actor, AsyncContext, Context, Message, Recipient, WrapFuture};
use futures_util::{FutureExt, TryStreamExt};
use kibar_core::config::{Config, Period, Size};
use kibar_core::http::{Failure, Head, Response};
use kibar_core::limits::{ICON_BYTES, PAGE_BYTES, ROBOTS_BYTES, SITEMAP_BYTES};
use kibar_core::model::job::{Job, Kind, Outcome};
use kibar_core::parse::page::{Extent, Watch};
use kibar_core::{parse, urls};

use crate::net::{Body, Request, Transport};
use crate::observe::panics;

#[derive(Message)]
#[rtype(result = "()")]
pub struct Done(pub Outcome);

pub struct Fetch {
    work: Option<(Request, BodyLimit)>,
    timeout: Period,
    transport: Rc<dyn Transport>,
    host: Recipient<Done>,
}

/// How much of a body is wanted.
enum BodyLimit {
    Nothing,
    /// Past the first limit only a sitemap may go on, to its own.
    Source(usize),
    AtMost(usize),
    FirstBytes(usize),
    Page(Watch),
}

impl Fetch {
    pub fn new(
        job: &Job,
        request: Request,
        config: &Config,
        transport: Rc<dyn Transport>,
        host: Recipient<Done>,
    ) -> Self {
        let body_limit = match job.kind {
            Kind::Feed | Kind::Sitemap => BodyLimit::Source(config.network.max_feed_size.0 as usize),
            // One byte more shows whether the last line was cut.
            Kind::Robots => BodyLimit::FirstBytes(ROBOTS_BYTES + 1),
            Kind::Page => BodyLimit::Page(Watch::new(Extent::of(&config.policy_for(&job.hop.url)))),
            Kind::Icon => BodyLimit::AtMost(ICON_BYTES),
            Kind::Hub => BodyLimit::Nothing,
        };
        Self { work: Some((request, body_limit)), timeout: config.network.timeout, transport, host }
    }
}

impl Actor for Fetch {
    type Context = Context<Self>;

    /// Nobody keeps the actor's address, so it stops when this is done.
    fn started(&mut self, ctx: &mut Context<Self>) {
        let Some((request, body_limit)) = self.work.take() else { return };
        let transport = self.transport.clone();
        let host = self.host.clone();
        let timeout = self.timeout;
        let name = urls::host_name(&request.url).to_owned();
        let fetch = async move {
            panics::trip("fetch", &request.url);
            let (head, body) = transport.send(request).await?;
            let body = if head.is_success() { read(&head, body, body_limit).await? } else { Vec::new() };
            Ok(Response { head, body })
        };
        let report = async move {
            host.do_send(Done(match tokio::time::timeout(timeout.0, AssertUnwindSafe(fetch).catch_unwind()).await {
                Ok(Ok(result)) => result.map_or_else(Outcome::Failed, Outcome::Answered),
                Ok(Err(panic)) => {
                    panics::report("fetch", &name, &*panic);
                    Outcome::Failed(Failure::Panic)
                }
                Err(_) => Outcome::Failed(Failure::Timeout(timeout)),
            }));
        };
        ctx.spawn(report.into_actor(self));
    }
}

async fn read(head: &Head, mut body: Body, mut body_limit: BodyLimit) -> Result<Vec<u8>, Failure> {
    let mut raw = Vec::new();
    loop {
        let keep = match &mut body_limit {
            BodyLimit::Nothing => Some(0),
            BodyLimit::Source(limit) if raw.len() > *limit && parse::is_sitemap(head, &raw) => {
                body_limit = BodyLimit::AtMost(SITEMAP_BYTES);
                continue;
            }
            BodyLimit::Source(limit) | BodyLimit::AtMost(limit) if raw.len() > *limit => {
                return Err(Failure::TooLarge(Size(*limit as u64)));
            }
            BodyLimit::FirstBytes(limit) => (raw.len() >= *limit).then_some(*limit),
            BodyLimit::Page(watch) => watch.has_enough(head, &raw).then_some(PAGE_BYTES),
            BodyLimit::Source(_) | BodyLimit::AtMost(_) => None,
        };
        if let Some(length) = keep {
            raw.truncate(length);
            return Ok(raw);
        }
        let Some(chunk) = body.try_next().await? else { return Ok(raw) };
        raw.extend(&chunk[..]);
    }
}
