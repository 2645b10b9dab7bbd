//! From what a person has typed to a query. No text is a syntax error.

use std::collections::BTreeSet;
use std::ops::Bound;

use kibar_core::limits::SEARCHED_WORDS;
use kibar_core::text;
use tantivy::Term;
use tantivy::query::{
    BooleanQuery, ConstScoreQuery, EmptyQuery, InvertedIndexRangeQuery, Occur, PhraseQuery, Query, TermQuery,
};
use tantivy::schema::{Field, IndexRecordOption};

use super::analysis::{LANGUAGES, Run, SHORT_START, folded, runs, start, stem};
use super::schema::{FORMS, TITLE, WORDS};

const QUOTES: [char; 6] = ['"', '“', '”', '„', '«', '»'];

/// What each word adds to the relevance of a document that has it in each way.
const WHOLE_IN_TITLE: f32 = 4.0;
const ANYHOW_IN_TITLE: f32 = 4.0;
const WHOLE_ANYWHERE: f32 = 2.0;

pub type Boxed = Box<dyn Query>;

pub fn has_term(term: Term) -> Boxed {
    Box::new(TermQuery::new(term, IndexRecordOption::Basic))
}

pub fn scoring(query: Boxed, score: f32) -> Boxed {
    Box::new(ConstScoreQuery::new(query, score))
}

pub fn any_of(queries: impl IntoIterator<Item = Boxed>) -> Boxed {
    Box::new(BooleanQuery::union(queries.into_iter().collect()))
}

fn all_of(queries: impl IntoIterator<Item = Boxed>) -> Boxed {
    Box::new(BooleanQuery::intersection(queries.into_iter().collect()))
}

fn has(field: Field, term: &str) -> Boxed {
    has_term(Term::from_field_text(field, term))
}

/// Finds what has all the words and phrases. Its score is their relevance.
pub fn query(typed: &str) -> Boxed {
    let typed = text::composed(typed);
    let pieces = Vec::from_iter(typed.split(QUOTES));
    let mut clauses = Vec::new();
    let mut room = SEARCHED_WORDS;
    for (place, piece) in pieces.iter().enumerate() {
        let mut runs = runs(piece);
        runs.truncate(room);
        runs.iter_mut().for_each(|run| run.parts.truncate(SEARCHED_WORDS));
        room -= runs.len();
        // A quote that is never closed makes no phrase.
        let is_phrase = place % 2 == 1 && place + 1 < pieces.len();
        if !is_phrase {
            clauses.extend(runs.iter().map(|run| (Occur::Must, scoring(run_anywhere(run), 0.0))));
        } else if !runs.is_empty() {
            clauses.push((Occur::Must, scoring(phrase(&runs), 0.0)));
        }
        clauses.extend(runs.iter().flat_map(bonuses).map(|bonus| (Occur::Should, bonus)));
    }
    if clauses.is_empty() { Box::new(EmptyQuery) } else { Box::new(BooleanQuery::new(clauses)) }
}

fn phrase(runs: &[Run]) -> Boxed {
    let words_of = |run: &Run| {
        if run.has_several_words {
            run.parts.iter().map(|it| folded(it)).collect()
        } else {
            vec![folded(&run.parts.concat())]
        }
    };
    let mut terms = Vec::from_iter(runs.iter().flat_map(words_of).map(|word| Term::from_field_text(WORDS, &word)));
    if terms.len() == 1 { has_term(terms.remove(0)) } else { Box::new(PhraseQuery::new(terms)) }
}

fn run_anywhere(run: &Run) -> Boxed {
    if run.is_unspaced() {
        return phrase(std::slice::from_ref(run));
    }
    let word = |word: &str| any_form(word, WORDS, FORMS);
    let joined = word(&run.parts.concat());
    match run.parts.as_slice() {
        [_] => joined,
        parts if run.has_several_words => any_of([joined, all_of(parts.iter().map(|part| word(part)))]),
        // An apostrophe adds an ending, as in Afrin'de, or an article, as in l'Alsace.
        parts => any_of([joined, has(WORDS, &folded(main_part(parts)))]),
    }
}

fn main_part<'a>(parts: &[&'a str]) -> &'a str {
    parts.iter().find(|part| part.chars().count() > 2).unwrap_or(&parts[0])
}

/// The words that start with this one, and its other forms in any language.
fn any_form(word: &str, words: Field, forms: Field) -> Boxed {
    let letters = folded(word);
    let longer: Boxed = if letters.chars().count() <= SHORT_START {
        has(forms, &start(&letters))
    } else {
        let [first, last] =
            [letters.clone(), format!("{letters}{}", char::MAX)].map(|it| Term::from_field_text(words, &it));
        Box::new(InvertedIndexRangeQuery::new(Bound::Included(first), Bound::Included(last)))
    };
    // A Turkish ending must agree with the vowels before it, so one that was typed without its ı is tried with that too.
    let spellings = [word.to_owned(), word.replace('i', "ı")];
    let stems = spellings.iter().flat_map(|word| LANGUAGES.map(|language| stem(word, language)));
    any_of(BTreeSet::from_iter(stems).iter().map(|stem| has(forms, stem)).chain([longer]))
}

fn bonuses(run: &Run) -> [Boxed; 3] {
    let word = main_part(&run.parts);
    [
        scoring(has(TITLE, &folded(word)), WHOLE_IN_TITLE),
        scoring(any_form(word, TITLE, TITLE), ANYHOW_IN_TITLE),
        scoring(has(WORDS, &folded(word)), WHOLE_ANYWHERE),
    ]
}
