//! The node's two clocks.

use std::sync::Arc;

use kibar_core::time::Time;
use tokio::time::Instant;

/// A little later, on a grid of 25 ms, so that a busy node wakes once for many waits.
pub fn on_tick(time: Time) -> Time {
    const TICK: i64 = 25_000;
    Time::from_micros(time.micros().saturating_add(TICK - 1) / TICK * TICK)
}

#[derive(Clone)]
pub struct Clock {
    began: Time,
    began_instant: Instant,
    wall: Arc<dyn Fn() -> Time + Send + Sync>,
}

impl Clock {
    pub fn new(wall: impl Fn() -> Time + Send + Sync + 'static) -> Self {
        Self { began: wall(), began_instant: Instant::now(), wall: Arc::new(wall) }
    }

    /// For waits. It is the wall clock as it stood at the start, run on steadily, so that a jump neither ends nor
    /// stretches a running wait (the **restart** rule).
    pub fn now(&self) -> Time {
        self.began + self.began_instant.elapsed()
    }

    /// For dates that are compared with the world's, or shown to it.
    pub fn wall(&self) -> Time {
        (self.wall)()
    }

    pub fn began(&self) -> Time {
        self.began
    }
}
