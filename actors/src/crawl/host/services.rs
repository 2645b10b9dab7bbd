//! What all hosts work with.

use std::rc::Rc;
use std::sync::Arc;

use actix::Recipient;
use kibar_core::time::Time;
use kibar_store::Store;

use crate::clock::Clock;
use crate::crawl::gate::Gate;
use crate::crawl::inbox::Inbox;
use crate::crawl::messages::ToScheduler;
use crate::crawl::parser::Parsers;
use crate::net::Transport;
use crate::observe::monitor::Monitor;
use crate::random::JitterSource;
use crate::settings::Settings;
use crate::shutdown::Shutdown;

pub struct HostServices {
    pub settings: Arc<Settings>,
    pub clock: Clock,
    pub jitter: JitterSource,
    /// When the node came back from its last unclean stop.
    pub recovered_at: Time,
    /// For reading only.
    pub store: Arc<dyn Store>,
    pub monitor: Arc<Monitor>,
    pub shutdown: Shutdown,
    pub gate: Gate,
    pub transport: Rc<dyn Transport>,
    pub parsers: Parsers,
    pub storage: Inbox,
    pub scheduler: Recipient<ToScheduler>,
}
