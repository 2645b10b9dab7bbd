//! Keeping a host's robots.txt copies up to date. Each function returns the change that is to be stored.

use kibar_core::model::job::Hop;
use kibar_core::outcome::hosts::HostChange;
use kibar_core::politeness::host::Host;
use kibar_core::politeness::robots::RobotsAnswer;
use kibar_core::time::Time;
use kibar_core::urls;
use url::Url;

use crate::node::Node;
use crate::observe::host_log::HostLog;

/// Takes in the answer to the request for the robots.txt at `url`.
pub fn learn(machine: &mut Host, url: &Url, answer: RobotsAnswer, node: &Node, log: &HostLog) -> HostChange {
    let config = &node.config();
    let origin = urls::origin(url);
    let before = machine.robots(&origin).cloned().unwrap_or_default();
    let mut copy = before.clone();
    copy.update(&answer, &config.bot.name, &config.policy_for(url), node.clock.now(), node.jitter.draw());
    log.robots_read(&origin, &before, &copy);
    machine.learn_robots(origin.clone(), copy.clone());
    let file = if let RobotsAnswer::File(file) = answer { Some(file) } else { None };
    HostChange::Robots { origin, copy, file }
}

/// Notes the redirect at which the request for the robots.txt at `url` was put off, so that the next goes on there.
pub fn resume_at(machine: &mut Host, url: &Url, hop: Hop) -> HostChange {
    let origin = urls::origin(url);
    let mut copy = machine.robots(&origin).cloned().unwrap_or_default();
    copy.resume = Some(hop);
    machine.recall_robots(origin.clone(), copy.clone());
    HostChange::Robots { origin, copy, file: None }
}

/// Has the robots.txt that speaks for `url` read again before the next request.
pub fn expire(machine: &mut Host, url: &Url, now: Time) -> Option<HostChange> {
    let origin = urls::origin(url);
    let mut copy = machine.robots(&origin)?.clone();
    if !copy.expire(now) {
        return None;
    }
    machine.recall_robots(origin.clone(), copy.clone());
    Some(HostChange::Robots { origin, copy, file: None })
}
