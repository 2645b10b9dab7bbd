//! Storing what a host actor reports about itself. The actor owns this state, and its reports arrive in order.

use std::time::Duration;

use super::context::Context;
use super::queue::set_timer;
use crate::model::job::Sent;
use crate::politeness::host::HostState;
use crate::politeness::host::message::HostMessage;
use crate::politeness::robots::RobotsCopy;
use crate::state::State;
use crate::state::effects::Followup;
use crate::state::rows::{HostOrigin, Timer};
use crate::time::days;

/// Longer than any wait that a host's state can hold.
const HOST_REMEMBERED: Duration = days(45);

pub struct HostReport {
    pub host: String,
    pub change: HostChange,
    /// Whether the host waits to hear that it is committed. It need not if a job's result follows.
    pub is_awaited: bool,
}

pub enum HostChange {
    Request {
        sent: Sent,
        /// The host's state right after the request.
        state: HostState,
        /// Whether the site pushed back, which must reach the disk at once.
        is_refusal: bool,
    },
    /// The state after an operator's reset.
    Reset(HostState),
    Robots {
        origin: String,
        copy: RobotsCopy,
        /// Present if the file was read anew. It is empty if the site has none.
        file: Option<Vec<u8>>,
    },
}

pub fn record(state: &mut State, context: &Context, report: &HostReport) {
    let host = &report.host;
    match &report.change {
        HostChange::Request { sent, state: host_state, is_refusal } => {
            put_state(state, context, host, host_state);
            state.history.requests.push((host.clone(), sent.clone()));
            state.effects.must_sync |= is_refusal;
        }
        HostChange::Reset(host_state) => {
            // Even a host that has sent nothing may have had a pause passed on to it, which the reset must outlast.
            put_state(state, context, host, host_state);
        }
        HostChange::Robots { origin, copy, file } => {
            let key = HostOrigin { host: host.clone(), origin: origin.clone() };
            state.robots.put(key.clone(), copy.clone());
            match file {
                Some(file) if file.is_empty() => state.robots_files.delete(key),
                Some(file) => state.robots_files.put(key, file.clone()),
                None => {}
            }
        }
    }
    if report.is_awaited {
        state.effects.followups.push(Followup::Tell(host.clone(), HostMessage::Committed(None)));
    }
}

fn put_state(state: &mut State, context: &Context, host: &String, host_state: &HostState) {
    if state.hosts.get(host).is_none() {
        check_again_later(state, context, host);
    }
    state.hosts.put(host.clone(), host_state.clone());
}

pub(super) fn forget_if_unused(state: &mut State, context: &Context, host: &String) {
    let Some(host_state) = state.hosts.get(host) else { return };
    if host_state.pace.any + HOST_REMEMBERED > context.now {
        check_again_later(state, context, host);
    } else {
        state.hosts.delete(host.clone());
    }
}

fn check_again_later(state: &mut State, context: &Context, host: &str) {
    set_timer(state, context.now + 2 * HOST_REMEMBERED, Timer::ForgetHost(host.to_owned()));
}
