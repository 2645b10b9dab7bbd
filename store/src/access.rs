//! Reading and writing any store, in terms of its interface.

use kibar_core::model::ids::SourceId;
use kibar_core::sources::source::Source;
use kibar_core::state::State;

use crate::error::{Error, Result};
use crate::interface::{Store, Summary};

impl dyn Store + '_ {
    /// Commits a decision, and returns its value with the state that it left. One that fails writes nothing.
    pub fn write<T, E: From<Error>>(
        &self,
        mut decision: impl FnMut(&mut State) -> std::result::Result<T, E>,
    ) -> std::result::Result<(T, State), E> {
        let mut decided = None;
        let state = self.transact(&mut |state| decided.insert(decision(state)).is_ok())?;
        let value = decided.expect("a decision runs at least once")?;
        Ok((value, state))
    }

    /// Answers a question about the data. Whatever it changes is dropped.
    pub fn read<T>(&self, question: impl FnMut(&mut State) -> T) -> Result<T> {
        State::with_publishers(self.publishers()).decide(|state| self.load(state), question)
    }

    pub fn summary(&self) -> Summary {
        self.watch().borrow().clone()
    }

    pub fn source(&self, id: SourceId) -> Result<Option<Source>> {
        Ok(self.source_with_seq(id)?.map(|(_, source)| source))
    }
}
