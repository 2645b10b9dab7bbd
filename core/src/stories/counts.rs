//! What a text says of how many are dead, injured or detained.

use std::collections::BTreeMap;

use super::numbers::{Token, tokens};
use crate::languages::{Counted, Language};
use crate::model::entry::EntryFields;

/// A count stands at most this many words from the word for what it counts.
const REACH: usize = 6;
const YEARS: std::ops::Range<u64> = 1900..2100;

pub type Counts = BTreeMap<Counted, u64>;

/// Of several counts of one thing, the first is taken.
pub fn counts(text: &str, language: &Language) -> Counts {
    let ends_clause = |token: &Token| match token {
        Token::Word(word) => language.conjunctions.has(word),
        other => *other == Token::Stop,
    };
    let mut counts = Counts::new();
    for clause in tokens(text, language).split(ends_clause) {
        let mut unclaimed = Vec::from_iter((0..clause.len()).map(|place| count_at(clause, place, language)));
        let mut last_thing = None;
        for (place, token) in clause.iter().enumerate() {
            // "Death toll" and "can kaybı" name their thing twice.
            let Some(thing) = thing(token, language).filter(|thing| last_thing != Some(*thing)) else { continue };
            last_thing = Some(thing);
            let before = (place.saturating_sub(REACH)..place).rev();
            let after = place + 1..clause.len().min(place + 1 + REACH);
            if let Some(count) = before.chain(after).find_map(|near| unclaimed[near].take()) {
                counts.entry(thing).or_insert(count);
            }
        }
    }
    counts
}

/// Those of an entry's title, and then those of its summary.
pub fn of_entry(fields: &EntryFields) -> Counts {
    let text = Vec::from_iter(fields.title.iter().chain(&fields.summary).map(String::as_str)).join("\n");
    counts(&text, Language::of(&text, fields.language.as_deref()))
}

fn thing(token: &Token, language: &Language) -> Option<Counted> {
    let Token::Word(word) = token else { return None };
    language.counted.iter().find(|(_, words)| words.has(word)).map(|(thing, _)| *thing)
}

/// The number at this place, unless it is an age, a date or a measure.
fn count_at(clause: &[Token], place: usize, language: &Language) -> Option<u64> {
    let Token::Number(number) = &clause[place] else { return None };
    let word_at = |place: Option<usize>| match clause.get(place?)? {
        Token::Word(word) => Some(word.as_str()),
        _ => None,
    };
    let next_word = word_at(Some(place + 1));
    let last_word = word_at(place.checked_sub(1));
    let is_measure = last_word.is_some_and(|word| language.before_a_measure.has(word))
        || next_word.is_some_and(|word| language.after_a_measure.has(word));
    let is_plainly_a_count = clause.get(place + 1).is_some_and(|next| thing(next, language).is_some())
        || last_word.is_some_and(|word| language.before_a_count.has(word))
        || next_word.is_some_and(|word| language.after_a_count.has(word));
    // "One" is mostly an article, and a number like 2024 mostly a year.
    let is_doubtful = number.is_in_words && number.value == 1.0 || YEARS.contains(&(number.value as u64));
    (number.may_count && !is_measure && (!is_doubtful || is_plainly_a_count)).then_some(number.value as u64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use Counted::*;

    #[test]
    fn latest_tells_counts_from_other_numbers() {
        for (text, expected) in [
            ("Soma'da patlama: 2 ölü 15 yaralı", vec![(Dead, 2), (Injured, 15)]),
            ("5,1'lik depremde can kaybı 3'e yükseldi", vec![(Dead, 3)]),
            ("12 ilde operasyon: kırk şüpheli gözaltına alındı, 3'ü tutuklandı", vec![(Detained, 40), (Arrested, 3)]),
            ("Ölü sayısı 2'den 17'ye yükseldi", vec![(Dead, 17)]),
            ("1999 depreminde ölenler anıldı; 1950 işçi yaralandı", vec![(Injured, 1950)]),
            ("96 yaşındaki yazar bir kazada öldü", vec![]),
            ("Death toll rises from 30 to 1,157 and twelve are missing", vec![(Dead, 1157), (Missing, 12)]),
            ("Crash at 14:30 kills 4, injures 9", vec![(Dead, 4), (Injured, 9)]),
        ] {
            assert_eq!(counts(text, Language::of(text, None)), Counts::from_iter(expected), "{text}");
        }
    }
}
