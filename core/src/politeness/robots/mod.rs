//! robots.txt (RFC 9309).

mod cache;
mod pace;
mod rules;

pub use cache::{ROBOTS_LIFETIME, ROBOTS_RETRY, RobotsAnswer, RobotsCopy};
pub use pace::LONGEST_DELAY;
pub use rules::{Group, Robots};
