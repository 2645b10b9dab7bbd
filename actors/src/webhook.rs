//! The webhook actor. It pushes the change stream on a thread of its own, so crawling never waits for it.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, AsyncContext, Context, Handler, Message, ResponseFuture, WrapFuture};
use kibar_core::cluster::lease::Lease;
use kibar_core::http::{Failure, basic_of};
use kibar_core::model::ids::Cursor;
use kibar_core::model::mode::Mode;
use kibar_core::model::records::Record;
use kibar_core::urls;
use kibar_core::webhook::{self, Delivered, MESSAGE_BYTES, RECORDS_PER_MESSAGE, RETRY};
use kibar_store::{Export, Store};
use url::Url;

use crate::clock::Clock;
use crate::crawl::writer::Writer;
use crate::error::{Error, Result};
use crate::net::{Request, Transport};
use crate::settings::LiveSettings;
use crate::share::Share;
use crate::shutdown::Shutdown;

/// Changes that come together go in one message.
const GATHER_FOR: Duration = Duration::from_millis(250);
/// A single round leaves an endpoint that fails this often in a row to the next run.
const ATTEMPTS_IN_A_ROUND: u32 = 3;

pub struct Webhook {
    pub sender: Rc<Sender>,
    pub shutdown: Shutdown,
}

pub struct Sender {
    pub url: Url,
    pub key: Vec<u8>,
    pub transport: Rc<dyn Transport>,
    pub store: Arc<dyn Store>,
    pub writer: Writer,
    pub settings: LiveSettings,
    pub clock: Clock,
    pub share: Share,
}

/// Answers when all that is stored has been delivered, or the endpoint has failed a few times.
#[derive(Message)]
#[rtype(result = "Result<()>")]
pub struct Deliver;

/// The changes that one request carries.
struct Batch {
    records: Vec<String>,
    cursor: Cursor,
    /// Whether the stream starts from its beginning.
    is_first: bool,
    /// The store's latest `seq` when it was read.
    read_at: u64,
}

struct Undelivered {
    error: String,
    is_too_large: bool,
}

impl Sender {
    /// Delivers until nothing is left, or `attempts` in a row have failed. Returns the `seq` that has been delivered.
    async fn catch_up(&self, attempts: u32) -> Result<u64> {
        let mut delivered = self.store.read(|state| state.webhook.get(&()).cloned())?.unwrap_or_default();
        let mut most_records = RECORDS_PER_MESSAGE;
        let mut failures = 0;
        let mut batch = self.read_batch(delivered.cursor, most_records)?;
        // After a restore, the endpoint must hear of the new start even if there are no records.
        while !batch.records.is_empty() || batch.is_first && delivered.cursor.is_some() {
            match self.post(&batch).await {
                Ok(()) => {
                    if delivered.failing.is_some() {
                        log::info!(host = urls::host_name(&self.url); "the webhook has recovered");
                    }
                    failures = 0;
                    delivered = Delivered { cursor: Some(batch.cursor), failing: None };
                    self.save(delivered.clone()).await?;
                    batch = self.read_batch(delivered.cursor, most_records)?;
                }
                Err(Undelivered { is_too_large: true, .. }) if batch.records.len() > 2 => {
                    most_records = batch.records.len() / 2;
                    batch = self.read_batch(delivered.cursor, most_records)?;
                }
                Err(Undelivered { error, .. }) => {
                    failures += 1;
                    let wait = RETRY.step(failures);
                    log::warn!(host = urls::host_name(&self.url), until:% = self.clock.now() + wait, error; "the webhook failed");
                    let since = delivered.failing.map_or(self.clock.wall(), |(since, _)| since);
                    delivered.failing = Some((since, error));
                    self.save(delivered.clone()).await?;
                    if failures >= attempts {
                        return Ok(delivered.cursor.map_or(0, |cursor| cursor.seq));
                    }
                    tokio::time::sleep(wait).await;
                    // An entry of the batch may have been withdrawn meanwhile.
                    if self.store.summary().seq > batch.read_at {
                        batch = self.read_batch(delivered.cursor, most_records)?;
                    }
                }
            }
        }
        Ok(batch.cursor.seq)
    }

    async fn save(&self, delivered: Delivered) -> Result<()> {
        self.writer.apply(move |state, _| state.webhook.put((), delivered.clone())).await
    }

    /// A cursor that is no longer valid starts the stream again.
    fn read_batch(&self, since: Option<Cursor>, most_records: usize) -> Result<Batch> {
        match self.read_since(since, most_records) {
            Err(Error::StaleCursor(_)) if since.is_some() => self.read_since(None, most_records),
            batch => batch,
        }
    }

    fn read_since(&self, since: Option<Cursor>, most_records: usize) -> Result<Batch> {
        let read_at = self.store.summary().seq;
        let mut export = Export::new(self.store.clone(), since, Some(most_records))?;
        let mut batch = Batch { records: Vec::new(), cursor: Cursor::default(), is_first: since.is_none(), read_at };
        let mut bytes = 0;
        while let Some(line) = export.next().transpose()? {
            if let Record::Cursor { cursor } = line.record {
                batch.cursor = cursor;
                break;
            }
            let record = serde_json::to_string(&line).map_err(std::io::Error::from)?;
            bytes += record.len();
            batch.records.push(record);
            if bytes >= MESSAGE_BYTES {
                export.cut_short();
            }
        }
        Ok(batch)
    }

    async fn post(&self, batch: &Batch) -> std::result::Result<(), Undelivered> {
        let config = &self.settings.config();
        let body = webhook::body(&batch.records, batch.cursor, batch.is_first);
        let mut headers = vec![
            ("User-Agent".into(), config.bot.user_agent().into_bytes()),
            ("Content-Type".into(), b"application/json".into()),
        ];
        headers.extend(basic_of(&self.url).map(|value| ("Authorization".into(), value.into_bytes())));
        headers.extend(webhook::headers(&self.key, &body, self.clock.wall()));
        let request = Request::post(self.url.clone(), headers, body);
        let timeout = config.network.timeout;
        let answer =
            async { self.share.while_valid(self.transport.send(request)).await.unwrap_or(Err(Failure::LeaseEnded)) };
        let (error, is_too_large) = match tokio::time::timeout(timeout.0, answer).await {
            Ok(Ok((head, _))) if head.is_success() => return Ok(()),
            Ok(Ok((head, _))) => (format!("HTTP {}", head.status), head.status == 413),
            Ok(Err(failure)) => (failure.to_string(), false),
            Err(_) => (format!("no answer within {timeout} (network.timeout)"), false),
        };
        Err(Undelivered { error, is_too_large })
    }
}

impl Actor for Webhook {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        if self.sender.settings.mode != Mode::Serve {
            return;
        }
        let sender = self.sender.clone();
        let shutdown = self.shutdown.clone();
        let follow_changes = async move || {
            let mut summary = sender.store.watch();
            while let Some(seq) = shutdown.on_error(sender.catch_up(u32::MAX).await)
                && summary.wait_for(|summary| summary.seq > seq).await.is_ok()
            {
                tokio::time::sleep(GATHER_FOR).await;
            }
        };
        let share = self.sender.share.clone();
        ctx.spawn(async move { share.perform(Lease::WEBHOOK, follow_changes).await }.into_actor(self));
    }
}

impl Handler<Deliver> for Webhook {
    type Result = ResponseFuture<Result<()>>;

    fn handle(&mut self, _: Deliver, _: &mut Context<Self>) -> Self::Result {
        let sender = self.sender.clone();
        Box::pin(async move { sender.catch_up(ATTEMPTS_IN_A_ROUND).await.map(drop) })
    }
}
