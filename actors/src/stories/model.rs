//! Has the operator's model endpoint write briefs, within its budget. This is the only place where what was read leaves
//! the node, besides the exports (the **no-training** rule).

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use futures_util::TryStreamExt;
use kibar_core::http::{Failure, basic_of};
use kibar_core::model::ids::StoryId;
use kibar_core::model::records::Entry;
use kibar_core::outcome::stories::Author;
use kibar_core::state::rows::StoredStory;
use kibar_core::stories::{brief, model};
use kibar_core::time::Time;
use kibar_core::urls;
use tokio::sync::Notify;
use url::Url;

use super::services::StoryServices;
use crate::error::Result;
use crate::net::{Request, Transport};

const ANSWER_BYTES: usize = 1_000_000;

pub struct Model {
    services: StoryServices,
    transport: Rc<dyn Transport>,
    endpoint: Url,
    /// The newest story goes first.
    waiting: RefCell<BTreeSet<StoryId>>,
    has_work: Notify,
}

/// Why the endpoint gave no answer.
struct CallFailure {
    error: String,
    retry_after: Option<Duration>,
}

impl From<Failure> for CallFailure {
    fn from(failure: Failure) -> Self {
        Self { error: failure.to_string(), retry_after: None }
    }
}

fn is_due(story: &StoredStory) -> bool {
    brief::is_due(story.outlets.len(), story.asked_sites)
}

impl Model {
    pub fn new(services: StoryServices, transport: Rc<dyn Transport>) -> Option<Self> {
        let mut endpoint = services.settings.config.stories.endpoint.as_deref()?.clone();
        let base = endpoint.path().trim_end_matches('/').trim_end_matches("/chat/completions").to_owned();
        endpoint.set_path(&format!("{base}/chat/completions"));
        Some(Self { services, transport, endpoint, waiting: RefCell::default(), has_work: Notify::new() })
    }

    /// Queues a story if the model has not seen it at about this size, and returns whether it now waits.
    pub fn consider(&self, story: &StoredStory) -> bool {
        let is_due = is_due(story);
        if is_due {
            self.waiting.borrow_mut().insert(story.id);
            self.has_work.notify_one();
        }
        is_due
    }

    pub async fn serve(&self) -> Result<()> {
        loop {
            match self.work_off().await? {
                Some(until) => tokio::time::sleep(until.since(self.services.clock.now())).await,
                None => self.has_work.notified().await,
            }
        }
    }

    /// Asks about the waiting stories. Returns when to go on, if the budget stops it.
    pub async fn work_off(&self) -> Result<Option<Time>> {
        let StoryServices { store, writer, settings, clock, jitter } = &self.services;
        let mut budget = store.read(|state| state.model_budget.get(&()).cloned())?.unwrap_or_default();
        let calls_per_hour = settings.config.stories.calls_per_hour.get() as usize;
        let host = urls::host_name(&self.endpoint);
        loop {
            let Some(id) = self.waiting.borrow().last().copied() else { return Ok(None) };
            let Some(story) = self.services.story(id)?.filter(is_due) else {
                self.waiting.borrow_mut().remove(&id);
                continue;
            };
            if let Some(until) = budget.next_call(calls_per_hour).if_after(clock.now()) {
                return Ok(Some(until));
            }
            budget.call(clock.now());
            let reports = self.services.reports(&story)?;
            match self.ask(&reports).await {
                Ok(answer) => {
                    budget.answered();
                    self.waiting.borrow_mut().remove(&id);
                    let written = model::read_answer(&answer, &reports);
                    if let Err(error) = written {
                        log::info!(host, story:% = id, error; "the model's answer is not used");
                    }
                    let brief = written.ok().or_else(|| brief::extract(&reports));
                    self.services.set_brief(id, brief, &reports, Author::Model).await?;
                }
                Err(CallFailure { error, retry_after }) => {
                    budget.failed(retry_after, clock.now(), jitter.draw());
                    log::warn!(host, story:% = id, until:% = budget.next_call(calls_per_hour), error; "the model endpoint failed");
                }
            }
            let spent = budget.clone();
            writer.apply(move |state, _| state.model_budget.put((), spent.clone())).await?;
        }
    }

    /// Returns the answer's body.
    async fn ask(&self, entries: &[Entry]) -> std::result::Result<Vec<u8>, CallFailure> {
        let config = &self.services.settings.config;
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
            let (head, mut chunks) = self.transport.send(request).await?;
            let mut answer = Vec::new();
            // An endpoint that turns down this one request would do so for ever, and hold up the other stories.
            if !head.is_success() && !matches!(head.status, 400 | 413 | 422) {
                let retry_after = head.retry_after(self.services.clock.wall());
                return Err(CallFailure { error: format!("HTTP {}", head.status), retry_after });
            }
            while let Some(chunk) = chunks.try_next().await?.filter(|_| answer.len() < ANSWER_BYTES) {
                answer.extend(chunk);
            }
            Ok(answer)
        };
        let timeout = config.stories.timeout;
        tokio::time::timeout(timeout.0, exchange).await.unwrap_or_else(|_| {
            Err(CallFailure { error: format!("no answer within {timeout} (stories.timeout)"), retry_after: None })
        })
    }
}
