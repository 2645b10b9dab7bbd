//! Which terms are names, learnt from how the headlines at hand spell them.

use foldhash::HashMap;

use super::terms::{Spelling, Term, Word};

/// A word that has begun this many sentences, and has never been in lower case, may be a name.
const SENTENCES_BEGUN: u32 = 2;

/// How often a term has been spelled in each way.
#[derive(Default)]
struct Spellings {
    name: u32,
    common: u32,
    first: u32,
}

#[derive(Default)]
pub struct Names(HashMap<Term, Spellings>);

impl Names {
    pub fn learn(&mut self, words: &[Word]) {
        for word in words {
            let seen = self.0.entry(word.term).or_default();
            match word.spelling {
                Spelling::Name => seen.name += 1,
                Spelling::Common => seen.common += 1,
                Spelling::First => seen.first += 1,
                Spelling::Unknown => {}
            }
        }
    }

    pub fn contains(&self, term: Term) -> bool {
        self.0.get(&term).is_some_and(|seen| seen.name > seen.common)
    }

    pub fn may_contain(&self, term: Term) -> bool {
        self.0.get(&term).is_some_and(|seen| seen.common == 0 && seen.first >= SENTENCES_BEGUN)
    }

    pub fn retain(&mut self, is_used: impl Fn(Term) -> bool) {
        self.0.retain(|term, _| is_used(*term));
    }
}
