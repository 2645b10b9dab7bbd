//! Which terms are names, learnt from how the headlines at hand spell them.

use std::collections::HashMap;

use super::terms::{Spelling, Term, Word};

/// For each term, how much more often it is spelled as a name than as a common word.
#[derive(Default)]
pub struct Names(HashMap<Term, i32>);

impl Names {
    pub fn learn(&mut self, words: &[Word]) {
        for word in words {
            match word.spelling {
                Spelling::Name => *self.0.entry(word.term).or_default() += 1,
                Spelling::Common => *self.0.entry(word.term).or_default() -= 1,
                Spelling::Unknown => {}
            }
        }
    }

    pub fn contains(&self, term: Term) -> bool {
        self.0.get(&term).is_some_and(|lead| *lead > 0)
    }

    pub fn retain(&mut self, is_used: impl Fn(Term) -> bool) {
        self.0.retain(|term, _| is_used(*term));
    }
}
