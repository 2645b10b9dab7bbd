//! Long reads of the store.

use std::sync::Arc;

use kibar_store::Store;

use crate::error::{Error, Result};

/// Runs a read on a thread where it holds up no actor.
pub async fn in_background<T: Send + 'static>(
    store: &Arc<dyn Store>,
    read: impl FnOnce(&Arc<dyn Store>) -> Result<T> + Send + 'static,
) -> Result<T> {
    let store = store.clone();
    tokio::task::spawn_blocking(move || read(&store)).await.map_err(|error| Error::Store(error.to_string()))?
}
