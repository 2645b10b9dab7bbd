//! Reading from any store, in terms of its interface.

use kibar_core::model::ids::SourceId;
use kibar_core::sources::source::Source;
use kibar_core::state::State;

use crate::error::Result;
use crate::interface::{Store, Summary};

impl dyn Store + '_ {
    /// Runs a decision on all that it needs, and returns its value with the state that can be committed.
    pub fn decide<T>(&self, decision: impl FnMut(&mut State) -> T) -> Result<(T, State)> {
        let mut state = State::default();
        state.publishers.load((), self.publishers());
        let value = state.decide(|state| self.load(state), decision)?;
        Ok((value, state))
    }

    /// Answers a question about the data. Whatever it changes is dropped.
    pub fn read<T>(&self, question: impl FnMut(&mut State) -> T) -> Result<T> {
        Ok(self.decide(question)?.0)
    }

    pub fn summary(&self) -> Summary {
        self.watch().borrow().clone()
    }

    pub fn source(&self, id: SourceId) -> Result<Option<Source>> {
        Ok(self.source_with_seq(id)?.map(|(_, source)| source))
    }
}
