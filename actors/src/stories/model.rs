//! Has the operator's model endpoint write briefs, within its budget. This is the only place where what was read leaves
//! the node, besides the exports (the **no-training** rule).

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use kibar_core::http::{Failure, basic_of};
use kibar_core::model::ids::StoryId;
use kibar_core::model::records::{Entry, Outlet, Story};
use kibar_core::stories::{brief, model};
use kibar_core::time::Time;
use kibar_core::urls;
use tokio::sync::Notify;
use url::Url;

use crate::error::Result;
use crate::net::{Request, Transport};
use crate::node::Node;
use crate::storage::Writer;
use crate::store::values::StoryMark;
use crate::store::{Read, keys};

const ANSWER_BYTES: usize = 1_000_000;

pub struct Model {
    node: Arc<Node>,
    writer: Writer,
    transport: Rc<dyn Transport>,
    endpoint: Url,
    /// The newest story goes first.
    waiting: RefCell<BTreeSet<StoryId>>,
    has_work: Notify,
}

/// The entries that a brief is made from: the latest, and one from each site.
pub fn reports(node: &Node, story: &Story) -> Result<Vec<Entry>> {
    let (mut sites, mut entries) = (HashSet::new(), Vec::new());
    for id in story.entries.iter().rev().take(4 * brief::ENTRIES_READ) {
        let entry = node.store.entry_by_id(*id)?;
        entries.extend(entry.filter(|entry| Outlet::of(entry).is_some_and(|outlet| sites.insert(outlet.name))));
        if entries.len() == brief::ENTRIES_READ {
            break;
        }
    }
    Ok(entries)
}

impl Model {
    pub fn new(node: Arc<Node>, writer: Writer, transport: Rc<dyn Transport>) -> Option<Self> {
        let mut endpoint = node.config.stories.endpoint.as_deref()?.clone();
        let base = endpoint.path().trim_end_matches('/').trim_end_matches("/chat/completions").to_owned();
        endpoint.set_path(&format!("{base}/chat/completions"));
        Some(Self { node, writer, transport, endpoint, waiting: RefCell::default(), has_work: Notify::new() })
    }

    /// Queues a story if the model has not seen it at about this size. Whether it now waits.
    pub fn consider(&self, story: &Story, mark: &StoryMark) -> bool {
        let is_due = brief::is_due(story.sources.len(), mark.asked_sites);
        if is_due {
            self.waiting.borrow_mut().insert(story.id);
            self.has_work.notify_one();
        }
        is_due
    }

    pub async fn serve(&self) -> Result<()> {
        loop {
            match self.work_off().await? {
                Some(until) => tokio::time::sleep(until.since(self.node.clock.now())).await,
                None => self.has_work.notified().await,
            }
        }
    }

    /// Asks about the waiting stories. Returns when to go on, if the budget stops it.
    pub async fn work_off(&self) -> Result<Option<Time>> {
        let (node, mut budget) = (&self.node, self.node.store.get(&keys::model_budget())?.unwrap_or_default());
        let (calls_per_hour, host) =
            (node.config.stories.calls_per_hour.get() as usize, urls::host_name(&self.endpoint));
        loop {
            let Some(id) = self.waiting.borrow().last().copied() else { return Ok(None) };
            let due =
                node.store.story(id)?.filter(|(story, mark)| brief::is_due(story.sources.len(), mark.asked_sites));
            let Some((story, _)) = due else {
                self.waiting.borrow_mut().remove(&id);
                continue;
            };
            if let Some(until) = budget.next_call(calls_per_hour).if_after(node.clock.now()) {
                return Ok(Some(until));
            }
            budget.call(node.clock.now());
            let (entries, mut written) = (reports(node, &story)?, None);
            match self.ask(&entries).await {
                Ok(answer) => {
                    budget.answered();
                    self.waiting.borrow_mut().remove(&id);
                    let brief = model::read_answer(&answer, &entries);
                    let brief = brief
                        .inspect_err(|error| log::info!(host, story:% = id, error; "the model's answer is not used"));
                    written = Some(brief.ok().or_else(|| brief::extract(&entries)));
                }
                Err((error, retry_after)) => {
                    budget.failed(retry_after, node.clock.now(), node.jitter());
                    log::warn!(host, story:% = id, until:% = budget.next_call(calls_per_hour), error; "the model endpoint failed");
                }
            }
            let spent = budget.clone();
            let note = self.writer.write(move |txn| {
                written.map_or(Ok(()), |brief| txn.brief_story(id, brief, &entries, true))?;
                txn.put(keys::model_budget(), &spent)
            });
            note.await?;
        }
    }

    /// The answer's body, or why there is none and how long the endpoint asks us to wait.
    async fn ask(&self, entries: &[Entry]) -> std::result::Result<Vec<u8>, (String, Option<Duration>)> {
        let (config, failed) = (&self.node.config, |failure: Failure| (failure.to_string(), None));
        let key = std::env::var(&config.stories.key_env)
            .ok()
            .map(|key| format!("Bearer {}", key.trim()))
            .or(basic_of(&self.endpoint));
        let headers = [
            ("User-Agent", Some(config.bot.user_agent())),
            ("Content-Type", Some("application/json".into())),
            ("Authorization", key),
        ];
        let headers =
            headers.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into_bytes()))).collect();
        let body = Some(model::request(config.stories.model.as_deref(), entries));
        let exchange = async {
            let request = Request { url: self.endpoint.clone(), headers, body, is_interactive: false };
            let ((head, mut chunks), mut answer) = (self.transport.send(request).await.map_err(failed)?, Vec::new());
            // An endpoint that turns down this one request would do so for ever, and hold up the other stories.
            if !head.is_success() && !matches!(head.status, 400 | 413 | 422) {
                return Err((format!("HTTP {}", head.status), head.retry_after(self.node.clock.wall())));
            }
            while let Some(chunk) = chunks.try_next().await.map_err(failed)?.filter(|_| answer.len() < ANSWER_BYTES) {
                answer.extend(chunk);
            }
            Ok(answer)
        };
        let timeout = config.stories.timeout;
        tokio::time::timeout(timeout.0, exchange)
            .await
            .unwrap_or_else(|_| Err((format!("no answer within {timeout} (stories.timeout)"), None)))
    }
}
