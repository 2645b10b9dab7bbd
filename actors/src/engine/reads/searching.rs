//! Asking the index.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use kibar_core::model::ids::SourceId;
use kibar_store::index::{Condition, Index, Kind, Order, Readiness, Snapshot};

use crate::error::{Error, Result};

/// After this, whoever asks is told how far the index has come, and to ask again.
const WAIT_FOR_INDEX: Duration = Duration::from_secs(2);

/// The index as it is once it holds all that has been committed.
pub struct Search<'a> {
    index: &'a Index,
    snapshot: Snapshot,
}

impl<'a> Search<'a> {
    pub fn begin(index: &'a Index) -> Result<Self> {
        match index.catch_up(WAIT_FOR_INDEX)? {
            Readiness::Ready(snapshot) => Ok(Self { index, snapshot }),
            Readiness::Building { percent } => Err(Error::Indexing { percent }),
        }
    }

    /// An index that proves to be damaged is built anew.
    pub fn ask<T>(&self, question: impl FnOnce(&Snapshot) -> kibar_store::Result<T>) -> Result<T> {
        if let Ok(Ok(answer)) = catch_unwind(AssertUnwindSafe(|| question(&self.snapshot))) {
            return Ok(answer);
        }
        log::warn!("the search index is damaged, and will be built anew");
        self.index.erase()?;
        Err(Error::Indexing { percent: 0 })
    }

    pub fn sources(&self, condition: Condition) -> Result<Vec<SourceId>> {
        let conditions = [Condition::Is(Kind::Source), condition];
        let hits = self.ask(|index| index.find(&conditions, Order::Number, None, usize::MAX))?;
        Ok(hits.iter().map(|hit| hit.place.source()).collect())
    }
}
