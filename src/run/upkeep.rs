//! What a node does beside crawling, for as long as it runs.

use std::collections::HashMap;
use std::time::Instant;

use kibar_actors::Engine;
use kibar_core::time::{HOUR, MINUTE};
use tokio::signal::unix::Signal;

pub async fn reload_on(mut signal: Signal, engine: &Engine) {
    while signal.recv().await.is_some() {
        // The outcome is in the log.
        let _ = engine.lifecycle.reload().await;
    }
    std::future::pending().await
}

/// Stores the charts, finishes takedowns, and warns of what is urgent. Each topic is repeated hourly while it lasts.
pub async fn every_minute(engine: &Engine) {
    let mut warned_at = HashMap::new();
    loop {
        tokio::time::sleep(MINUTE).await;
        // If the store fails, the run ends by itself.
        let _ = engine.lifecycle.save_minutes().await;
        let _ = engine.commands.finish_takedowns().await;
        let Ok(status) = engine.reads.status().await else { continue };
        warned_at.retain(|_, at: &mut Instant| at.elapsed() < HOUR);
        let mut urgent = status.concerns;
        urgent.retain(|concern| concern.urgent && !warned_at.contains_key(&concern.topic));
        for concern in urgent {
            warned_at.insert(concern.topic, Instant::now());
            log::warn!(reason = concern.text; "the node needs attention");
        }
    }
}
