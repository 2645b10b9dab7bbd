//! Having a host's actor send one request that a person waits for.

use std::time::Duration;

use kibar_core::cluster::lease::Lease;
use kibar_core::cluster::message::{Addressee, NodeMessage};
use kibar_core::http::Credentials;
use kibar_core::model::fault::{ErrorCode, Fault};
use kibar_core::model::ids::SourceId;
use kibar_core::model::job::{Job, Kind, Task, Urgency};
use kibar_core::model::rule::{Rule, Wait};
use kibar_core::outcome::{JobResult, run};
use kibar_core::politeness::host::PERSON_WAITS;
use kibar_core::politeness::host::message::HostMessage;
use kibar_core::urls;
use tokio::sync::oneshot;
use url::Url;

use super::Commands;
use crate::crawl::scheduler::Order;
use crate::error::{Error, Result};

/// How a person's requests are sent.
#[derive(Clone)]
pub struct RequestOptions {
    pub urgency: Urgency,
    pub credentials: Option<Credentials>,
    /// The ref that is to subscribe.
    pub reference: Option<String>,
    /// The source whose validators go with the request.
    pub known_source: Option<SourceId>,
}

impl RequestOptions {
    pub fn new(urgency: Urgency, credentials: Option<Credentials>) -> Self {
        Self { urgency, credentials, reference: None, known_source: None }
    }

    /// Credentials stay at the origin that they were given for.
    pub fn may_go_to(&self, typed: &Url, other: &Url) -> bool {
        self.credentials.is_none() || urls::keeps_credentials(typed, other)
    }
}

impl Commands {
    /// Fetches a URL ahead of its host's queue, and follows its redirects.
    pub(super) async fn fetch(&self, url: &Url, options: &RequestOptions) -> Result<JobResult> {
        self.run_job(|number| self.job_for_source(url, Task::Inquiry(number), options)).await
    }

    /// Waits until the robots.txt that speaks for `url` has been read, unless its copy is still good. With `fresh`,
    /// a good copy does not count.
    pub(super) async fn read_robots(&self, url: &Url, fresh: bool) -> Result<JobResult> {
        if fresh {
            self.tell_owner(url, HostMessage::ExpireRobots(url.clone()));
        }
        let options = RequestOptions::new(Urgency::Preview, None);
        self.run_job(|number| self.job_for_source(url, Task::Verdict(number), &options)).await
    }

    /// Reads an entry's page at the scheduled pace. A private entry's URL stays out of the journal.
    pub(super) async fn fetch_page(&self, url: &Url, is_private: bool, wants_article: bool) -> Result<JobResult> {
        let rule = if wants_article { Rule::FullText } else { Rule::PageOnce };
        self.run_job(|number| Job {
            urgency: Urgency::Preview,
            credentials: is_private.then(Credentials::default),
            wants_article,
            ..Job::new(Task::Inquiry(number), Kind::Page, url.clone(), Wait::new(self.node.clock.now(), rule))
        })
        .await
    }

    fn job_for_source(&self, url: &Url, task: Task, options: &RequestOptions) -> Job {
        let rule = if options.urgency == Urgency::FirstAdd { Rule::FirstAdd } else { Rule::Preview };
        Job {
            urgency: options.urgency,
            credentials: options.credentials.clone(),
            known_source: options.known_source,
            ..Job::new(task, Kind::of_unread(url), url.clone(), Wait::new(self.node.clock.now(), rule))
        }
    }

    /// `job_of` is given the number under which the result comes back.
    async fn run_job(&self, job_of: impl FnOnce(u64) -> Job) -> Result<JobResult> {
        self.prepare_to_send().await?;
        let (number, result) = self.crawl.waiting_commands.register();
        let job = job_of(number);
        self.tell_owner(&job.hop.url, HostMessage::Job(Box::new(job.clone())));
        let answer = async {
            tokio::select! {
                result = result => Ok(result?),
                error = self.ask_again_after_each_loss(job) => Err(error),
            }
        };
        self.await_answer(answer, PERSON_WAITS).await
    }

    /// A node that is lost takes the jobs that it held along. This ends only with an error.
    async fn ask_again_after_each_loss(&self, job: Job) -> Error {
        let host = self.node.config().owner_of(&job.hop.url);
        loop {
            self.node.leases.recovery_of(&host).await;
            let message = NodeMessage::AskAgain(host.clone(), Box::new(job.clone()));
            if let Err(error) = self.node.leases.send(Addressee::Holder(Lease::of_host(&host)), message) {
                return error;
            }
        }
    }

    /// Has a refreshed source polled ahead of its host's queue. The receiver hears when that poll has ended.
    pub(super) async fn hurry(&self, source: SourceId) -> Result<oneshot::Receiver<()>> {
        self.prepare_to_send().await?;
        let (waiter, ended) = oneshot::channel();
        self.crawl.scheduler.do_send(Order::Hurry(source, waiter));
        Ok(ended)
    }

    async fn prepare_to_send(&self) -> Result<()> {
        self.node.leases.ask_for_shards();
        self.writer.apply(|state, _| run::set_open(state, true)).await
    }

    /// Waits for as long as a few requests take if each first waits for `turn`.
    pub(super) async fn await_answer<T>(&self, answer: impl Future<Output = Result<T>>, turn: Duration) -> Result<T> {
        let patience = 4 * (turn + self.node.config().network.timeout.0);
        let too_late = || Fault::new(ErrorCode::Timeout, "the host has not had its turn yet; try again later");
        tokio::select! {
            answer = tokio::time::timeout(patience, answer) => answer.map_err(|_| too_late())?,
            failure = self.node.shutdown.failed() => Err(failure),
            () = self.node.shutdown.requested() => Err(Error::Stopping),
        }
    }

    fn tell_owner(&self, url: &Url, message: HostMessage) {
        self.crawl.scheduler.do_send(Order::Tell(self.node.config().owner_of(url), message.into()));
    }
}
