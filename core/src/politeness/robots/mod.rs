//! robots.txt (RFC 9309).

mod answer;
mod cache;
mod pace;
mod rules;

pub use answer::RobotsAnswer;
pub use cache::{ROBOTS_LIFETIME, ROBOTS_RETRY, RobotsCopy};
pub use pace::LONGEST_DELAY;
pub use rules::{Group, Robots};
