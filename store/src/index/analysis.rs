//! From text to terms: splitting it into words, folding their case and accents, and stemming them.

use std::collections::HashMap;
use std::rc::Rc;

use kibar_core::text;
use tantivy::tokenizer::{
    AsciiFoldingFilter, Language, RawTokenizer, SimpleTokenizer, Stemmer, TextAnalyzer, Token, TokenStream, Tokenizer,
};

pub const LANGUAGES: [(&str, Language); 19] = [
    ("ar", Language::Arabic),
    ("da", Language::Danish),
    ("de", Language::German),
    ("el", Language::Greek),
    ("en", Language::English),
    ("es", Language::Spanish),
    ("fi", Language::Finnish),
    ("fr", Language::French),
    ("hu", Language::Hungarian),
    ("it", Language::Italian),
    ("nb", Language::Norwegian),
    ("nl", Language::Dutch),
    ("no", Language::Norwegian),
    ("pt", Language::Portuguese),
    ("ro", Language::Romanian),
    ("ru", Language::Russian),
    ("sv", Language::Swedish),
    ("ta", Language::Tamil),
    ("tr", Language::Turkish),
];

/// So many words begin with any two letters that each such start is a term of its own.
pub const SHORT_START: usize = 2;
const WORD_BYTES: usize = 64;
const WORDS_REMEMBERED: usize = 50_000;
/// Before a prepared term, it says that the term stands at the position of the one before.
const SAME_POSITION: char = '=';

/// Letters and digits that no space divides, like `Afrin'de`, `e-posta` or `東京`.
pub struct Run<'a> {
    pub parts: Vec<&'a str>,
    /// Whether each part counts as a word in a phrase. What an apostrophe joins is one word.
    pub has_several_words: bool,
}

impl Run<'_> {
    pub fn is_unspaced(&self) -> bool {
        self.parts[0].starts_with(is_unspaced)
    }
}

/// Thai, Lao, Burmese, Khmer, Japanese and Chinese have no spaces, so each of their characters counts as a word.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{9fff}')
}

/// `text` must have its accents composed, or they would divide its words.
pub fn runs(text: &str) -> Vec<Run<'_>> {
    let mut runs: Vec<Run> = Vec::new();
    let mut end_of_last = 0;
    SimpleTokenizer::default().token_stream(text).process(&mut |token| {
        let mut start = token.offset_from;
        for part in parts_of(&text[token.offset_from..token.offset_to]) {
            let between = &text[end_of_last..start];
            let is_apostrophe = matches!(between, "'" | "’" | "‘" | "´" | "`");
            let is_joined = is_apostrophe || matches!(between, "" | "-" | "." | "\u{ad}");
            match runs.last_mut().filter(|run| is_joined && run.is_unspaced() == part.starts_with(is_unspaced)) {
                Some(run) => {
                    run.parts.push(part);
                    run.has_several_words |= !is_apostrophe;
                }
                None => runs.push(Run { parts: vec![part], has_several_words: false }),
            }
            start += part.len();
            end_of_last = start;
        }
    });
    runs
}

fn parts_of(mut token: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let first = token.chars().next()?;
        let end = if is_unspaced(first) { first.len_utf8() } else { token.find(is_unspaced).unwrap_or(token.len()) };
        let (part, rest) = token.split_at(end);
        token = rest;
        Some(part)
    })
}

fn through(mut analyzer: TextAnalyzer, word: &str) -> String {
    analyzer.token_stream(word).next().map(|token| token.text.clone()).unwrap_or_default()
}

/// Without case and accents, so that `lodz` is `Łódź`.
pub fn folded(word: &str) -> String {
    let word = text::fold_accents(&word[..word.floor_char_boundary(WORD_BYTES)]);
    if word.is_ascii() {
        return word;
    }
    through(TextAnalyzer::builder(RawTokenizer::default()).filter(AsciiFoldingFilter).build(), &word)
}

/// The term for a word's stem in one of the [`LANGUAGES`].
pub fn stem(word: &str, (tag, language): (&str, Language)) -> String {
    let word = &word[..word.floor_char_boundary(WORD_BYTES)];
    let word = if language == Language::Turkish { word.replace('I', "ı") } else { word.into() };
    let stemmer = TextAnalyzer::builder(RawTokenizer::default()).filter(Stemmer::new(language)).build();
    let mut stem = through(stemmer.clone(), &word.replace('İ', "i").to_lowercase());
    // The Turkish stemmer makes deprem of depremler, and depre of deprem.
    if language == Language::Turkish {
        stem = through(stemmer, &stem);
    }
    format!("{tag}:{}", folded(&stem))
}

/// The term for the first letters of a folded word.
pub fn start(letters: &str) -> String {
    format!("^{letters}")
}

/// The terms of one word.
struct Terms {
    folded: String,
    /// With a space before each.
    forms: String,
}

/// A document's texts as the fields of the index take them.
#[derive(Default)]
pub struct Prepared {
    pub words: String,
    pub forms: String,
}

/// Stemming is slow and most words recur, so it remembers their terms.
#[derive(Default)]
pub struct Analyser(HashMap<&'static str, HashMap<String, Rc<Terms>>>);

impl Analyser {
    /// A text that states no language is stemmed as English and as Turkish.
    pub fn prepare(&mut self, text: &str, language: Option<&str>) -> Prepared {
        let tag = language.map(|tag| tag.split('-').next().unwrap_or(tag));
        let is_its_own = |(known, _): &(&str, Language)| tag.map_or(matches!(*known, "en" | "tr"), |tag| tag == *known);
        let languages = Vec::from_iter(LANGUAGES.into_iter().filter(is_its_own));
        let name = if tag.is_none() { "any" } else { languages.first().map_or("none", |(name, _)| name) };
        if self.0.values().map(HashMap::len).sum::<usize>() > WORDS_REMEMBERED {
            self.0.clear();
        }
        let remembered = self.0.entry(name).or_default();
        let mut prepared = Prepared::default();
        let mut add = |word: &str, is_next: bool| {
            let terms = remembered.get(word).cloned().unwrap_or_else(|| {
                let terms = Rc::new(Terms::of(word, &languages));
                remembered.insert(word.into(), terms.clone());
                terms
            });
            prepared.words.push(' ');
            if !is_next {
                prepared.words.push(SAME_POSITION);
            }
            prepared.words.push_str(&terms.folded);
            prepared.forms.push_str(&terms.forms);
        };
        for run in runs(&text::composed(text)) {
            add(run.parts[0], true);
            if run.parts.len() > 1 && !run.is_unspaced() {
                add(&run.parts.concat(), false);
            }
            run.parts[1..].iter().for_each(|part| add(part, run.has_several_words));
        }
        prepared
    }
}

impl Terms {
    fn of(word: &str, languages: &[(&str, Language)]) -> Self {
        let folded = folded(word);
        let ends = folded.char_indices().take(SHORT_START).map(|(at, letter)| at + letter.len_utf8());
        let forms = ends.map(|end| start(&folded[..end])).chain(languages.iter().map(|language| stem(word, *language)));
        Self { forms: forms.map(|form| format!(" {form}")).collect(), folded }
    }
}

/// Gives tantivy the terms of a [`Prepared`] text.
#[derive(Clone, Default)]
pub struct PreparedTokenizer(Token);

pub struct PreparedTokens<'a> {
    terms: std::str::SplitAsciiWhitespace<'a>,
    token: &'a mut Token,
}

impl Tokenizer for PreparedTokenizer {
    type TokenStream<'a> = PreparedTokens<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> PreparedTokens<'a> {
        self.0.reset();
        PreparedTokens { terms: text.split_ascii_whitespace(), token: &mut self.0 }
    }
}

impl TokenStream for PreparedTokens<'_> {
    fn advance(&mut self) -> bool {
        let Some(term) = self.terms.next() else { return false };
        let at_same_position = term.strip_prefix(SAME_POSITION);
        self.token.position = self.token.position.wrapping_add(usize::from(at_same_position.is_none()));
        self.token.text.clear();
        self.token.text.push_str(at_same_position.unwrap_or(term));
        true
    }

    fn token(&self) -> &Token {
        self.token
    }

    fn token_mut(&mut self) -> &mut Token {
        self.token
    }
}
