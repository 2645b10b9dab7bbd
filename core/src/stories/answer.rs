//! Checking a model's words against the reports that it was given.

use std::collections::HashSet;

use super::brief::{BULLET_CHARS, say_different_things};
use super::counts::counts;
use super::numbers::{self, Token};
use super::report::Report;
use super::terms::{Spelling, Term, spelled, terms, words};
use crate::languages::Language;
use crate::model::records::{Brief, BriefMethod};
use crate::text;

const MARKS: [&str; 8] = ["- ", "* ", "•", "– ", "1. ", "2. ", "3. ", "4. "];
/// An answer in the reports' language has at least one of this many common words from them.
const BORROWED_SHARE: usize = 3;

/// Two forms of one name share this many letters at least, and differ in no more.
const ENDING_LETTERS: usize = 4;

/// The brief in a model's message, or what is wrong with it.
pub fn brief(message: &str, reports: &[Report], language: &Language) -> Result<Brief, &'static str> {
    let bullets = bullets(message).ok_or("it is not three bullets")?;
    let all = bullets.join("\n");
    let sources = Vec::from_iter(reports.iter().map(Report::text)).join("\n");
    let known = HashSet::from_iter(terms(&sources));
    if bullets.iter().any(|bullet| bullet.chars().count() > BULLET_CHARS || bullet.ends_with('…')) {
        return Err("a bullet is too long");
    }
    if all.contains(['<', '>', '`', '{', '}']) || all.contains("**") || all.contains("](") {
        return Err("it holds markup");
    }
    if all.split_whitespace().any(|word| is_link(word, &sources)) {
        return Err("it holds a link");
    }
    if is_in_other_language(&all, &sources, &known) {
        return Err("it is in another language than the reports");
    }
    if has_other_number(&all, &sources, language) {
        return Err("it holds a figure that the sources lack");
    }
    if bullets.iter().any(|bullet| has_other_name(bullet, &sources, language)) {
        return Err("it holds a name that the sources lack");
    }
    if !say_different_things(&bullets, language) {
        return Err("it repeats itself");
    }
    Ok(Brief { bullets, method: BriefMethod::Model })
}

fn bullets(message: &str) -> Option<[String; 3]> {
    let after_thoughts = message.rsplit("</think>").next()?;
    let lines = after_thoughts.lines().map(str::trim).filter(|line| !line.is_empty());
    let marked = Vec::from_iter(lines.clone().filter_map(|line| MARKS.iter().find_map(|mark| line.strip_prefix(mark))));
    // Beside marked lines, any other is the model's chatter.
    let lines = if marked.is_empty() { lines.collect() } else { marked };
    Vec::from_iter(lines.into_iter().filter_map(|line| text::line(line, BULLET_CHARS + 1))).try_into().ok()
}

/// Whether a word is a URL, or looks like a domain that the sources do not mention.
fn is_link(word: &str, sources: &str) -> bool {
    let word = word.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
    let name = word.split('/').next().unwrap_or_default();
    let is_domain = crate::urls::registrable(name).is_some_and(|(_, is_real)| is_real);
    word.contains("://")
        || word.starts_with("www.")
        || is_domain && (name != word || !sources.to_lowercase().contains(name))
}

/// Short texts, and languages without a table, show no signs. A translation then shows in the words that it lacks.
fn is_in_other_language(answer: &str, sources: &str, known: &HashSet<Term>) -> bool {
    let shown = |text| Language::shown_by(text).map(|language| language.tag);
    if let Some((of_answer, of_sources)) = shown(answer).zip(shown(sources)) {
        return of_answer != of_sources;
    }
    let common = Vec::from_iter(words(answer).into_iter().filter(|word| word.spelling != Spelling::Name));
    BORROWED_SHARE * common.iter().filter(|word| known.contains(&word.term)).count() < common.len()
}

fn has_other_number(answer: &str, sources: &str, language: &Language) -> bool {
    let given = numbers::tokens(sources, language);
    let is_given = |value: f64| given.iter().any(|token| matches!(token, Token::Number(it) if it.value == value));
    let is_made_up = |token: &Token| {
        matches!(token, Token::Word(word) if language.vague_amounts.has(word)) && !given.contains(token)
    };
    let counted = counts(answer, language).into_values().map(|count| count as f64);
    !numbers::values(answer, language).into_iter().chain(counted).all(is_given)
        || numbers::tokens(answer, language).iter().any(is_made_up)
}

fn has_other_name(bullet: &str, sources: &str, language: &Language) -> bool {
    let known = Vec::from_iter(spelled(sources).into_iter().map(|(word, _)| text::fold_accents(word)));
    let is_known = |word: &str| {
        let word = text::fold_accents(word);
        let letters = word.chars().count();
        let shared = |other: &String| word.chars().zip(other.chars()).take_while(|(a, b)| a == b).count();
        known
            .iter()
            .any(|other| shared(other) >= letters.saturating_sub(ENDING_LETTERS).max(ENDING_LETTERS).min(letters))
    };
    let looks_common = |word: &str| {
        let word = text::fold(word);
        language.common_openers.has(&word)
            || language.endings_of_common_words.iter().any(|ending| word.ends_with(ending))
            || !numbers::values(&word, language).is_empty()
    };
    spelled(bullet).into_iter().any(|(written, word)| match word.spelling {
        Spelling::Name => !is_known(written),
        Spelling::First | Spelling::Unknown => !is_known(written) && !looks_common(written),
        Spelling::Common => false,
    })
}
