//! The words of a headline that say what it is about, in English and Turkish.

use std::collections::HashSet;
use std::sync::LazyLock;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::text;

/// Turkish piles suffixes on a stem, and cutting words short takes most of them off. It suits English too, and needs
/// no guess at the language.
const STEM_LETTERS: usize = 5;

/// Folded, like the words that are looked up in it. The last line is what headlines say to catch the eye.
static EMPTY_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    "a about after again against ahead all also amid an and any are as at back be been before being but by can could did \
     do does down during for from get gets had has have he her here his how if in into is it its just may might more most \
     much new no not now of off on one or our out over said say says she should so some still than that the their them \
     then there these they this those to too under up very via vs was we were what when where which while who why will \
     with would you your inc corp co ltd \
     ama ancak artik bile bir biri boyle bu bugun cok da daha de degil diye dedi en gibi gore hem her icin ile ilgili ise \
     iste kadar karsi ki kim mi mu nasil ne neden nedeniyle nedir nerede o olan olarak oldu olacak once sonra su tum var \
     ve veya ya yeni yine yok yuzunden etti edildi ediyor geldi yapti yapildi aciklama aciklamasi acikladi aciklandi belli \
     update updated breaking news video photos report reports exclusive dakika son flas haber haberi haberleri canli"
        .split_whitespace()
        .collect()
});

pub type Term = u32;

/// In the order of the text, with repeats.
pub fn terms(text: &str) -> Vec<Term> {
    let plain: String = text::fold(text).nfd().filter(|&c| !is_combining_mark(c) && c != '.').collect();
    let is_apostrophe = |c| matches!(c, '\'' | '’' | '‘' | '`' | '´');
    let words = plain.split(|c: char| !c.is_alphanumeric() && !is_apostrophe(c));
    // What follows an apostrophe is a suffix in both languages: Boğaz'da, eBay's.
    let words = words.filter_map(|word| word.split(is_apostrophe).find(|part| !part.is_empty()));
    let stems = words.filter(|word| word.chars().nth(1).is_some() && !EMPTY_WORDS.contains(word)).map(|word| {
        let word = word.strip_suffix('s').filter(|stem| stem.len() > 2 && !stem.ends_with('s')).unwrap_or(word);
        &word[..word.char_indices().nth(STEM_LETTERS).map_or(word.len(), |(at, _)| at)]
    });
    stems.map(|stem| text::digest(stem) as Term).collect()
}
