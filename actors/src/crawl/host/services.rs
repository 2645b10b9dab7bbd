//! What all hosts work with.

use std::sync::Arc;

use actix::Recipient;
use kibar_core::cluster::roster::NodeId;
use kibar_core::model::job::Task;
use kibar_core::outcome::JobResult;

use tokio::sync::Semaphore;

use super::platform::Platforms;
use crate::crawl::admission::Admission;
use crate::crawl::fetch_threads::FetchThreads;
use crate::crawl::inbox::Inbox;
use crate::crawl::loader::Loader;
use crate::crawl::memory::Memory;
use crate::crawl::messages::{Finished, ToScheduler};
use crate::crawl::parser::Parsers;
use crate::crawl::permits::Permit;

use crate::node::Node;

pub struct HostServices {
    pub node: Arc<Node>,
    pub loader: Loader,
    pub platforms: Platforms,
    pub admission: Admission,
    pub memory: Memory,
    pub fetch_threads: FetchThreads,
    pub kept_connections: Arc<Semaphore>,
    pub parsers: Parsers,
    pub storage: Inbox,
    pub scheduler: Recipient<ToScheduler>,
}

impl HostServices {
    /// Takes a result with a body to a parser, and any other straight to storage. The answer to another node's
    /// inquiry also goes straight to storage, because that node parses it.
    pub fn hand_on(&self, result: JobResult, permit: Option<Permit>) {
        let is_for_other_node =
            matches!(result.job.task, Task::Inquiry(number) if NodeId::of_inquiry(number) != self.node.leases.node());
        let has_body = matches!(result.status(), Some(200..300));
        let finished = Finished { result, permit, committed: None };
        if has_body && !is_for_other_node {
            self.parsers.parse(finished);
        } else {
            self.storage.put_result(finished);
        }
    }
}
