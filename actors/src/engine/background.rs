//! Long reads of the store.

use std::sync::Arc;
use std::time::Duration;

use kibar_store::Store;

use crate::error::{Error, Result};

const ASK_EVERY: Duration = Duration::from_millis(50);

/// Runs a read on a thread where it holds up no actor.
pub async fn in_background<T: Send + 'static>(
    store: &Arc<dyn Store>,
    read: impl FnOnce(&Arc<dyn Store>) -> Result<T> + Send + 'static,
) -> Result<T> {
    let store = store.clone();
    tokio::task::spawn_blocking(move || read(&store)).await.map_err(|error| Error::Store(error.to_string()))?
}

/// Waits for what another node does, by asking the store again and again.
pub async fn until(mut is_done: impl FnMut() -> Result<bool>) -> Result<()> {
    while !is_done()? {
        tokio::time::sleep(ASK_EVERY).await;
    }
    Ok(())
}
