//! All that an outcome depends on besides the stored data.

use crate::config::Config;
use crate::model::mode::Mode;
use crate::time::{Jitter, Time};

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub config: &'a Config,
    pub mode: Mode,
    /// The monotonic time, for waits.
    pub now: Time,
    /// The wall clock's time, for dates.
    pub wall: Time,
    /// When the run began, if it is a single round or a command.
    pub round_began: Option<Time>,
    pub jitter: Jitter,
    /// Unguessable bytes, from which secrets are derived.
    pub entropy: [u8; 32],
}
