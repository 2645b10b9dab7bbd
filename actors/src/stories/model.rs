//! Has the operator's model write briefs, within its budget.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use kibar_core::model::ids::StoryId;
use kibar_core::outcome::{Material, stories};
use kibar_core::state::WritesStories;
use kibar_core::state::rows::StoredStory;
use kibar_core::stories::budget::{Budget, LOOK_AGAIN_AFTER, PAGES_AWAITED, StoryRetry};
use kibar_core::stories::model::{self, Dialect};
use kibar_core::text::digest;
use kibar_core::time::Time;
use kibar_core::urls;
use tokio::sync::Notify;

use super::endpoint::{CallError, Endpoint};
use crate::crawl::writer::Writer;
use crate::error::{Error, Result};
use crate::net::Transport;
use crate::node::Node;

pub struct Model {
    node: Arc<Node>,
    writer: Writer,
    endpoint: Endpoint,
    /// The newest story goes first.
    waiting: RefCell<BTreeMap<StoryId, StoryRetry>>,
    has_work: Notify,
}

impl Model {
    pub fn new(node: Arc<Node>, writer: Writer, transport: Rc<dyn Transport>) -> Option<Self> {
        let endpoint = Endpoint::new(&node.settings.config(), transport)?;
        Some(Self { node, writer, endpoint, waiting: RefCell::default(), has_work: Notify::new() })
    }

    fn is_due(&self, story: &StoredStory) -> bool {
        stories::is_due_for_the_model(story, self.node.clock.wall())
    }

    pub fn consider(&self, story: &StoredStory) {
        if self.is_due(story) {
            self.waiting.borrow_mut().entry(story.id).or_default();
            self.has_work.notify_one();
        }
    }

    pub async fn serve(&self) -> Result<()> {
        loop {
            match self.work_off().await? {
                Some(until) => {
                    let wait = until.since(self.node.clock.now());
                    let _ = tokio::time::timeout(wait, self.has_work.notified()).await;
                }
                None => self.has_work.notified().await,
            }
        }
    }

    /// Asks about the waiting stories. Returns when to go on, if some must still wait.
    pub async fn work_off(&self) -> Result<Option<Time>> {
        let Node { store, settings, clock, .. } = &*self.node;
        let mut budget = store.read(|state| state.model_budget.value())?;
        let calls_per_hour = settings.config().stories.calls_per_hour.get() as usize;
        loop {
            let now = clock.now();
            let next =
                self.waiting.borrow().iter().rev().map(|(id, it)| (*id, it.at.max(now))).min_by_key(|(_, at)| *at);
            let Some((id, retry_at)) = next else { return Ok(None) };
            let Some(story) = store.read(|state| state.stories.cloned(&id))?.filter(|story| self.is_due(story)) else {
                self.waiting.borrow_mut().remove(&id);
                continue;
            };
            if let Some(until) = budget.next_call(calls_per_hour).max(retry_at).if_after(now) {
                return Ok(Some(until));
            }
            let material = store.read(|state| stories::material(state, &settings.config(), &story))?;
            if material.awaits_pages && story.updated + PAGES_AWAITED > clock.wall() {
                self.waiting.borrow_mut().entry(id).or_default().at = now + LOOK_AGAIN_AFTER;
                continue;
            }
            if material.reports.is_empty() {
                self.waiting.borrow_mut().remove(&id);
                continue;
            }
            self.ask_about(id, material, &mut budget).await?;
            let spent = budget.clone();
            self.writer.change(move |state, _| state.model_budget_mut().put((), spent.clone())).await?;
        }
    }

    /// Makes one call. A story that it leaves without an answer stays due.
    async fn ask_about(&self, id: StoryId, material: Material, budget: &mut Budget) -> Result<()> {
        let Node { settings, clock, jitter, .. } = &*self.node;
        let config = &settings.config();
        let host = urls::host_name(&self.endpoint.url);
        let endpoint = digest(format!("{} {:?}", self.endpoint.url, config.stories.model));
        let dialect = budget.dialect(endpoint);
        budget.call(clock.now());
        let request = model::request(config.stories.model.as_deref(), dialect, &material.reports);
        match self.endpoint.call(config, request, clock.wall()).await {
            Ok(answer) if dialect == Dialect::Classic && model::is_cut_off(&answer) => {
                budget.set_dialect(endpoint, Dialect::Reasoning);
            }
            Ok(answer) => {
                let written = model::read_answer(&answer, &material.reports, material.language);
                budget.answered(written.is_ok(), clock.now(), jitter.draw());
                budget.error = written.as_ref().err().map(|error| format!("its answer is not used: {error}"));
                if let Err(error) = written {
                    log::info!(host, story:% = id, error; "the model's answer is not used");
                }
                let brief = written.ok();
                let stored = self.writer.apply(move |state, context| {
                    stories::take_models_brief(state, context, id, brief.as_ref(), &material)
                });
                match stored.await {
                    Err(error @ Error::RowRefused(_)) => {
                        let until = self.put_off(id);
                        log::warn!(story:% = id, until:%, error:%; "a story is not stored");
                    }
                    stored => stored?,
                }
            }
            Err(CallError::Refused(error)) => {
                if let Some(other) = dialect.after_refusal(&error) {
                    log::info!(host, error; "the model endpoint is asked again with other parameters");
                    budget.set_dialect(endpoint, other);
                } else {
                    let until = self.put_off(id);
                    log::warn!(host, story:% = id, until:% = until, error; "the model endpoint failed");
                }
                budget.error = Some(error);
            }
            Err(CallError::Failed { error, retry_after }) => {
                budget.failed(retry_after, clock.now(), jitter.draw());
                let until = budget.next_call(config.stories.calls_per_hour.get() as usize);
                log::warn!(host, story:% = id, until:% = until, error; "the model endpoint failed");
                budget.error = Some(error);
            }
        }
        Ok(())
    }

    /// The fault may be this one story's, so it must not hold up the others.
    fn put_off(&self, id: StoryId) -> Time {
        self.waiting.borrow_mut().entry(id).or_default().refused(self.node.clock.now())
    }
}
