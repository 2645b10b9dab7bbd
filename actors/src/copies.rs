//! The sources whose polls are under way. Each is decoded once, for its host, its parser and storage.
//!
//! Storage drops the copy of each source that it has changed, before it tells anyone of the change. Whoever finds no
//! copy reads the store, so a copy never hides an edit.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use kibar_core::model::ids::SourceId;
use kibar_core::model::job::{Job, Task};
use kibar_core::sources::source::Source;
use kibar_store::locked;

use crate::error::Result;

/// Slow hosts may hold very many polls. The sources of those beyond this number are read again when they are needed.
const MOST_COPIES: usize = 16_384;

#[derive(Default)]
pub struct SourceCopies {
    /// `None` stands for a source that is being read.
    by_id: Mutex<HashMap<SourceId, Option<Arc<Source>>>>,
}

impl SourceCopies {
    /// Returns the sources that `read` gives, and keeps a copy of each that has not changed meanwhile. Only one thread
    /// may call this, and each of the `ids` must be forgotten in the end.
    pub fn load(
        &self,
        ids: &[SourceId],
        read: impl FnOnce() -> Result<Vec<Arc<Source>>>,
    ) -> Result<HashMap<SourceId, Arc<Source>>> {
        let mut by_id = locked(&self.by_id);
        let room = MOST_COPIES.saturating_sub(by_id.len());
        by_id.extend(ids.iter().take(room).map(|id| (*id, None)));
        drop(by_id);

        let sources: HashMap<_, _> = read()?.into_iter().map(|source| (source.id, source)).collect();
        let mut by_id = locked(&self.by_id);
        for (id, source) in &sources {
            if let Some(place) = by_id.get_mut(id) {
                *place = Some(source.clone());
            }
        }
        Ok(sources)
    }

    /// The source of a job, if the job is its poll and there is a copy.
    pub fn of_poll(&self, job: &Job) -> Option<Arc<Source>> {
        let Task::Poll(id) = job.task else { return None };
        locked(&self.by_id).get(&id)?.clone()
    }

    pub fn forget(&self, id: SourceId) {
        locked(&self.by_id).remove(&id);
    }

    pub fn forget_all(&self) {
        locked(&self.by_id).clear();
    }
}

#[cfg(test)]
mod tests {
    use kibar_core::model::rule::{Rule, Wait};
    use kibar_core::time::Time;

    use super::*;

    #[test]
    fn a_source_that_changes_while_it_is_read_leaves_no_copy() {
        let source =
            |number| Source::new(SourceId { number }, "http://a.test/".parse().unwrap(), None, Time::default());
        let [changed, unchanged] = [source(1), source(2)];
        let copies = SourceCopies::default();
        let read = || {
            copies.forget(changed.id);
            Ok(vec![changed.clone().into(), unchanged.clone().into()])
        };
        assert_eq!(copies.load(&[changed.id, unchanged.id], read).unwrap().len(), 2);
        let has_copy = |source: &Source| copies.of_poll(&source.job(Wait::new(Time::default(), Rule::Order))).is_some();
        assert_eq!([has_copy(&changed), has_copy(&unchanged)], [false, true]);
    }
}
