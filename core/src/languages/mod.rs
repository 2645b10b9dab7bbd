//! What Kibar knows of each language. Another language is one more table, and one more name in [`LANGUAGES`].

mod english;
mod turkish;

use crate::text;

pub(crate) static LANGUAGES: [&Language; 2] = [&english::ENGLISH, &turkish::TURKISH];

/// Something of which reports give a count that changes as they learn more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Counted {
    Dead,
    Injured,
    Missing,
    Detained,
    Arrested,
}

/// Words with spaces between them. One that ends in `*` stands for all that begin so.
#[derive(Clone, Copy)]
pub(crate) struct Words(&'static str);

impl Words {
    pub fn iter(self) -> impl Iterator<Item = &'static str> {
        self.0.split_ascii_whitespace()
    }

    pub fn has(self, word: &str) -> bool {
        self.iter().any(|listed| listed.strip_suffix('*').map_or(listed == word, |stem| word.starts_with(stem)))
    }
}

/// Its words are written as [`text::fold`] gives them, or without accents too where that is said.
pub struct Language {
    /// As in BCP 47.
    pub(crate) tag: &'static str,
    /// Letters and words that show a text to be in it.
    pub(crate) own_letters: &'static str,
    pub(crate) own_words: Words,
    /// Without accents. They say nothing of what a headline is about.
    pub(crate) empty_words: Words,
    /// What marks a name as a place: a word before it, or an ending after its apostrophe.
    pub(crate) before_a_place: Words,
    pub(crate) endings_of_a_place: Words,
    pub(crate) numbers: &'static [(&'static str, u64)],
    /// Amounts like "dozens".
    pub(crate) vague_amounts: Words,
    /// The words that name a counted thing.
    pub(crate) counted: &'static [(Counted, Words)],
    /// Beside one of these, a number counts no people.
    pub(crate) before_a_measure: Words,
    pub(crate) after_a_measure: Words,
    /// Beside one of these, even "one" and a number like a year count people.
    pub(crate) before_a_count: Words,
    pub(crate) after_a_count: Words,
    /// The endings of the 2 in "from 2 to 17".
    pub(crate) endings_of_a_former_count: Words,
    /// A capital at the start of a sentence marks no name if the word is one of these, or has one of these endings.
    pub(crate) common_openers: Words,
    pub(crate) endings_of_common_words: Words,
    /// A count does not reach across these.
    pub(crate) conjunctions: Words,
    /// What sites put before a headline to catch the eye. The longer of two that begin alike comes first.
    pub(crate) breaking: &'static [&'static str],
    /// What they put before that of a live blog.
    pub(crate) live: &'static [&'static str],
    /// A sentence with one of these promises news and gives none.
    pub(crate) bait: &'static [&'static str],
    /// What sites write at the end of a summary. The longer of two that end alike comes first.
    pub(crate) read_more: &'static [&'static str],
    /// Without accents: whole names of a newsroom or an account, and the first or last words of such names.
    pub(crate) desks: Words,
    pub(crate) desk_words: Words,
    /// Without accents, and with hyphens for spaces: categories, and parts of a path.
    pub(crate) opinion_sections: Words,
    pub(crate) live_sections: Words,
}

impl Language {
    fn tagged(tag: &str) -> Option<&'static Self> {
        LANGUAGES.into_iter().find(|language| tag.split('-').next() == Some(language.tag))
    }

    /// The language that a text shows signs of.
    pub(crate) fn shown_by(text: &str) -> Option<&'static Self> {
        let words = Vec::from_iter(text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()));
        let signs = |language: &Self| {
            // A name keeps its letters in any language.
            let has_own_letter = |word: &str| {
                word.starts_with(char::is_lowercase) && word.contains(|c| language.own_letters.contains(c))
            };
            words.iter().filter(|word| has_own_letter(word) || language.own_words.has(&text::fold(word))).count()
        };
        let (signs, language) = LANGUAGES.map(|it| (signs(it), it)).into_iter().max_by_key(|(signs, _)| *signs)?;
        (signs > 0).then_some(language)
    }

    /// The table by which a text is read. Many feeds state the language of their software, so the text comes first.
    pub fn of(text: &str, tag: Option<&str>) -> &'static Self {
        Self::shown_by(text).or_else(|| Self::tagged(tag?)).unwrap_or(&english::ENGLISH)
    }
}

/// Whether any language has a word in one of its lists.
pub(crate) fn any_has(list: fn(&Language) -> Words, word: &str) -> bool {
    LANGUAGES.iter().any(|language| list(language).has(word))
}

/// The phrases of one list, in all languages.
pub(crate) fn phrases(list: fn(&Language) -> &'static [&'static str]) -> impl Iterator<Item = &'static str> {
    LANGUAGES.iter().flat_map(move |language| list(language)).copied()
}
