//! The webhook actor. It pushes the change stream on a thread of its own, so crawling never waits for it.

use std::fs;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, AsyncContext, Context, Handler, Message, ResponseFuture, WrapFuture};
use kibar_core::cluster::lease::Lease;
use kibar_core::http::{Failure, basic_of};
use kibar_core::model::ids::Cursor;
use kibar_core::model::records::Record;
use kibar_core::state::WritesNode;
use kibar_core::urls;
use kibar_core::webhook::{self, Attempts, Delivered, MESSAGE_BYTES, Undelivered};
use kibar_store::Export;
use url::Url;

use crate::crawl::writer::Writer;
use crate::error::{Error, Result};
use crate::net::{Request, Transport};
use crate::node::Node;

/// Changes that come together go in one message.
const GATHER_FOR: Duration = Duration::from_millis(250);
/// A single round leaves an endpoint to the next run when it would have to wait longer than this.
const ROUND_WAITS: Duration = Duration::from_secs(3);
/// How often a node looks whether the endpoint has records that a failover has lost.
const LOOK_FOR_LOSS_EVERY: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Webhook {
    pub url: Url,
    pub key: Vec<u8>,
    pub transport: Rc<dyn Transport>,
    pub node: Arc<Node>,
    pub writer: Writer,
    /// In a cluster, the file that holds the cursor of this node's last message. The database cannot keep that, since a
    /// failover would lose it together with the message's records.
    pub last_sent: Option<PathBuf>,
}

/// Answers when all that is stored has been delivered, or the endpoint has failed a few times.
#[derive(Message)]
#[rtype(result = "Result<()>")]
pub struct Deliver;

/// The changes that are to be sent next. It may have one record too many for a message: an entry's source.
struct Batch {
    records: Vec<String>,
    start: Cursor,
    end: Cursor,
    /// Whether the stream starts from its beginning.
    is_first: bool,
}

impl Webhook {
    /// Delivers until nothing is left, or it would have to wait longer than `patience`. Returns the `seq` that has been
    /// delivered.
    async fn catch_up(&self, patience: Duration) -> Result<u64> {
        let host = urls::host_name(&self.url);
        let mut attempts = Attempts::default();
        loop {
            let mut delivered = self.node.store.read(|state| state.webhook.value())?;
            let since = delivered.cursor;
            let wait = attempts.backoff().max(delivered.asked_wait(&self.url, self.node.clock.now()));
            if wait > patience {
                return Ok(since.map_or(0, |cursor| cursor.seq));
            }
            tokio::time::sleep(wait).await;
            // It is read anew for each attempt, since one of its entries may have been withdrawn meanwhile.
            let batch = self.read_batch(since, attempts.most_records)?;
            if self.start_again_after_loss().await? {
                continue;
            }
            // After a restore, the endpoint must hear of the new start even if there are no records.
            let is_new_start = batch.is_first && since.is_some();
            if batch.records.is_empty() && !is_new_start {
                return Ok(batch.end.seq);
            }
            self.note_as_sent(batch.end)?;
            match self.post_batch(&batch, attempts.most_records).await {
                Ok(()) => {
                    if delivered.failing.is_some() {
                        log::info!(host; "the webhook has recovered");
                    }
                    attempts.succeeded();
                    delivered = Delivered::up_to(batch.end);
                }
                Err(failure) => {
                    if attempts.failed(&failure, batch.records.len().min(attempts.most_records)) {
                        continue;
                    }
                    let now = self.node.clock.now();
                    let error = failure.error.clone();
                    delivered.note_failure(&self.url, failure, now, self.node.clock.wall());
                    let until = now + attempts.backoff().max(delivered.asked_wait(&self.url, now));
                    log::warn!(host, until:%, error; "the webhook failed");
                }
            }
            self.save(since, delivered).await?;
        }
    }

    /// Only the last message of a batch moves the cursor.
    async fn post_batch(&self, batch: &Batch, most_records: usize) -> std::result::Result<(), Undelivered> {
        if batch.records.len() <= most_records {
            return self.post(webhook::body(&batch.records, batch.end, batch.is_first)).await;
        }
        let (first, rest) = batch.records.split_at(most_records);
        self.post(webhook::body(first, batch.start, batch.is_first)).await?;
        self.post(webhook::body(rest, batch.end, false)).await
    }

    /// Does nothing if another node has had the stream start again since the cursor `since` was read.
    async fn save(&self, since: Option<Cursor>, delivered: Delivered) -> Result<()> {
        self.writer
            .apply(move |state, _| {
                if state.webhook.value()?.cursor == since {
                    state.webhook_mut().put((), delivered.clone());
                }
                Ok(())
            })
            .await
    }

    fn note_as_sent(&self, end: Cursor) -> Result<()> {
        let Some(file) = &self.last_sent else { return Ok(()) };
        let draft = file.with_extension("partial");
        fs::write(&draft, end.to_string())?;
        Ok(fs::rename(draft, file)?)
    }

    /// If the database has lost records that this node had sent, the endpoint gets the stream from its beginning, from
    /// whichever node now has the duty. Returns whether that is so.
    async fn start_again_after_loss(&self) -> Result<bool> {
        let Some(file) = &self.last_sent else { return Ok(false) };
        let Some(sent) = fs::read_to_string(file).ok().and_then(|text| text.parse().ok()) else { return Ok(false) };
        if !self.node.store.summary().has_lost(sent) {
            return Ok(false);
        }
        // No export takes this cursor any more.
        self.writer.change(move |state, _| state.webhook_mut().put((), Delivered::up_to(sent))).await?;
        self.writer.sync().await?;
        // It is gone already if this node has gained the duty meanwhile.
        if file.exists() {
            fs::remove_file(file)?;
        }
        log::warn!("the webhook starts again, since the database has lost records that its endpoint was sent");
        Ok(true)
    }

    /// A cursor that is no longer valid starts the stream again.
    fn read_batch(&self, since: Option<Cursor>, most_records: usize) -> Result<Batch> {
        match self.read_since(since, most_records) {
            Err(Error::StaleCursor(_)) if since.is_some() => self.read_since(None, most_records),
            batch => batch,
        }
    }

    fn read_since(&self, since: Option<Cursor>, most_records: usize) -> Result<Batch> {
        let mut export = Export::new(self.node.store.clone(), since, Some(most_records))?;
        let start = export.cursor();
        let mut batch = Batch { records: Vec::new(), start, end: start, is_first: since.is_none() };
        let mut bytes = 0;
        while let Some(line) = export.next().transpose()? {
            if let Record::Cursor { cursor } = line.record {
                batch.end = cursor;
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

    async fn post(&self, body: String) -> std::result::Result<(), Undelivered> {
        let config = &self.node.config();
        let mut headers = vec![
            ("User-Agent".into(), config.bot.user_agent().into_bytes()),
            ("Content-Type".into(), b"application/json".into()),
        ];
        headers.extend(basic_of(&self.url).map(|value| ("Authorization".into(), value.into_bytes())));
        headers.extend(webhook::headers(&self.key, &body, self.node.clock.wall()));
        let request = Request::post(self.url.clone(), headers, body);
        let timeout = config.network.timeout;
        let answer = async {
            self.node.leases.while_valid(self.transport.send(request)).await.unwrap_or(Err(Failure::LeaseEnded))
        };
        let unanswered = |error| Err(Undelivered { error, status: None, retry_after: None });
        match tokio::time::timeout(timeout.0, answer).await {
            Ok(Ok((head, _))) if head.is_success() => Ok(()),
            Ok(Ok((head, _))) => Err(Undelivered {
                error: format!("HTTP {}", head.status),
                status: Some(head.status),
                retry_after: head.retry_after(self.node.clock.wall()),
            }),
            Ok(Err(failure)) => unanswered(failure.to_string()),
            Err(_) => unanswered(format!("no answer within {timeout} (network.timeout)")),
        }
    }
}

impl Actor for Webhook {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        if !self.node.is_serving() {
            return;
        }
        let sender = self.clone();
        let follow_changes = async move || {
            let mut summary = sender.node.store.watch();
            while let Some(seq) = sender.node.shutdown.on_error(sender.catch_up(Duration::MAX).await) {
                // A new start after a loss takes no `seq`.
                let _ = tokio::time::timeout(LOOK_FOR_LOSS_EVERY, summary.wait_for(|summary| summary.seq > seq)).await;
                tokio::time::sleep(GATHER_FOR).await;
            }
        };
        let former_sender = self.clone();
        let look_for_loss = async move {
            loop {
                tokio::time::sleep(LOOK_FOR_LOSS_EVERY).await;
                if !former_sender.node.leases.holds(Lease::WEBHOOK) {
                    // While the database is away this fails, and is tried again.
                    let _ = former_sender.start_again_after_loss().await;
                }
            }
        };
        ctx.spawn(look_for_loss.into_actor(self));
        let leases = self.node.leases.clone();
        ctx.spawn(async move { leases.perform(Lease::WEBHOOK, follow_changes).await }.into_actor(self));
    }
}

impl Handler<Deliver> for Webhook {
    type Result = ResponseFuture<Result<()>>;

    fn handle(&mut self, _: Deliver, _: &mut Context<Self>) -> Self::Result {
        let sender = self.clone();
        Box::pin(async move { sender.catch_up(ROUND_WAITS).await.map(drop) })
    }
}
