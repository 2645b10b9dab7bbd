//! The words of a headline that say what it is about.

use std::sync::LazyLock;

use foldhash::HashSet;
use unicode_normalization::char::is_combining_mark;

use crate::languages::{LANGUAGES, any_has};
use crate::text;

/// Turkish piles suffixes on a stem, and cutting words short takes most of them off. It suits English too, and needs
/// no guess at the language.
const STEM_LETTERS: usize = 5;

/// Those of all languages, since a headline is too short to tell its own.
static EMPTY_WORDS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| LANGUAGES.iter().flat_map(|language| language.empty_words.iter()).collect());

/// A text with one of these is German, where a capital does not mark a name.
const GERMAN_WORDS: [&str; 12] =
    ["das", "und", "bei", "für", "nach", "auf", "mit", "eine", "im", "ist", "sich", "wird"];

pub type Term = u32;

/// What the spelling of one word says about it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spelling {
    Name,
    Common,
    /// Any word would have a capital in its place.
    Unknown,
    /// It has a capital and begins a sentence whose other words have none.
    First,
}

#[derive(Clone, Copy)]
pub struct Word {
    pub term: Term,
    pub spelling: Spelling,
    pub is_place: bool,
    /// The digest of all its letters, where an apostrophe marks their end. That tells Kırıkkale'de from Kırıkhan'da,
    /// which have one term.
    pub whole_name: Option<u64>,
}

fn is_apostrophe(c: char) -> bool {
    matches!(c, '\'' | '’' | '‘' | '`' | '´')
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || is_apostrophe(c) || c == '.' || is_combining_mark(c)
}

/// A word as it is written, less what an apostrophe joins to it.
struct Token<'a> {
    text: &'a str,
    term: Option<Term>,
    /// What follows an apostrophe is a suffix in Turkish and English, and mostly a name's: Boğaz'da, eBay's.
    has_suffix: bool,
    begins_sentence: bool,
    /// Whether it follows "in", or has an ending that means that.
    is_place: bool,
}

fn tokens(text: &str) -> Vec<Token<'_>> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut begins_sentence = true;
    for piece in text.split_inclusive(|c| !is_in_word(c)) {
        let word = piece.trim_end_matches(|c| !is_in_word(c));
        begins_sentence |= word.starts_with(is_apostrophe);
        // A lone letter before an apostrophe is an article, as in l'Alsace.
        let mut parts = word
            .split(is_apostrophe)
            .map(|part| part.trim_matches('.'))
            .skip_while(|part| part.chars().nth(1).is_none());
        if let Some(text) = parts.next() {
            let suffix = parts.next().unwrap_or_default().to_lowercase();
            let has_suffix = !suffix.is_empty();
            let word_before = tokens.last().map(|last| last.text.to_lowercase()).unwrap_or_default();
            let is_place = any_has(|language| language.before_a_place, &word_before)
                || any_has(|language| language.endings_of_a_place, &suffix);
            tokens.push(Token { text, term: term(text), has_suffix, begins_sentence, is_place });
        }
        let ends_sentence =
            word.ends_with('.') || piece.ends_with([':', '!', '?', '"', '“', '«', '|', '–', '—', '…', '-', '(']);
        begins_sentence = ends_sentence || begins_sentence && word.is_empty();
    }
    tokens
}

fn term(word: &str) -> Option<Term> {
    let word = text::fold_accents(word).replace('.', "");
    let is_year = word.len() == 4 && word.starts_with("20") && word.bytes().all(|byte| byte.is_ascii_digit());
    if is_year || EMPTY_WORDS.contains(word.as_str()) {
        return None;
    }
    let word = word.strip_suffix('s').filter(|stem| stem.len() > 2 && !stem.ends_with('s')).unwrap_or(&word);
    let stem = &word[..word.char_indices().nth(STEM_LETTERS).map_or(word.len(), |(at, _)| at)];
    Some(text::digest(stem) as Term)
}

/// Each word as it is written, less the empty ones.
pub fn spelled(text: &str) -> Vec<(&str, Word)> {
    let tokens = tokens(text);
    let has_lower_case = tokens.iter().any(|token| token.text.contains(char::is_lowercase));
    let is_sentence_case =
        tokens.iter().any(|token| token.term.is_some() && token.text.starts_with(char::is_lowercase))
            && !tokens.iter().any(|token| GERMAN_WORDS.contains(&token.text));
    let spelling = |token: &Token| {
        let is_acronym = has_lower_case && !token.text.contains(char::is_lowercase);
        if !token.text.contains(char::is_uppercase) {
            Spelling::Common
        } else if token.has_suffix || token.is_place || is_sentence_case && (is_acronym || !token.begins_sentence) {
            Spelling::Name
        } else if is_sentence_case {
            Spelling::First
        } else {
            Spelling::Unknown
        }
    };
    let word = |token: &Token| {
        let whole_name = token.has_suffix.then(|| text::digest(text::fold_accents(token.text).replace('.', "")));
        let spelling = spelling(token);
        Some(Word { term: token.term?, spelling, is_place: token.is_place && spelling == Spelling::Name, whole_name })
    };
    tokens.iter().filter_map(|token| Some((token.text, word(token)?))).collect()
}

/// In the order of the text, with repeats.
pub fn words(text: &str) -> Vec<Word> {
    spelled(text).into_iter().map(|(_, word)| word).collect()
}

pub fn terms(text: &str) -> Vec<Term> {
    words(text).into_iter().map(|word| word.term).collect()
}
