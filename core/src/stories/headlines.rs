//! Taking off a headline or a summary what is there only to catch the eye.

use crate::languages::phrases;
use crate::text;

const AFTER_A_LABEL: [char; 10] = [',', ':', '!', '|', '.', '…', '-', '–', '—', ']'];

/// A headline without labels like "Son dakika" and "LIVE" at its start, and without an agency's "(2)" at its end.
pub fn plain(headline: &str) -> &str {
    let mut headline = headline.trim_start_matches('\u{200b}');
    if let Some((start, part)) = headline.strip_suffix(')').and_then(|it| it.rsplit_once(" ("))
        && part.len() == 1
        && part.starts_with(|c: char| c.is_ascii_digit())
    {
        headline = start;
    }
    let labels = || phrases(|language| language.breaking).chain(phrases(|language| language.live));
    while let Some(rest) = labels().find_map(|label| after_label(headline, label)) {
        headline = rest;
    }
    headline
}

pub fn is_of_live_blog(headline: &str) -> bool {
    phrases(|language| language.live).any(|label| after_label(headline, label).is_some())
}

/// The same words may begin a sentence, as in "Breaking the ice". So a label has a mark after it, or is in capitals
/// that the rest lacks, or has several words and a capital after it.
fn after_label<'a>(headline: &'a str, label: &str) -> Option<&'a str> {
    let headline = headline.trim_start_matches('[');
    let (written, rest) = headline.split_at(headline.char_indices().nth(label.chars().count())?.0);
    if text::fold(written) != label || rest.starts_with(char::is_alphanumeric) {
        return None;
    }
    let text = rest.trim_start_matches(|c| c == ' ' || AFTER_A_LABEL.contains(&c));
    let is_hyphenated = rest.starts_with('-') && !rest.starts_with("- ");
    let has_mark = rest.trim_start().starts_with(AFTER_A_LABEL) && !is_hyphenated;
    let stands_out = !written.contains(char::is_lowercase) && text.contains(char::is_lowercase);
    let precedes_a_sentence = label.contains(' ') && text.starts_with(char::is_uppercase);
    (!text.is_empty() && (has_mark || stands_out || precedes_a_sentence)).then_some(text)
}

/// Some summaries run on from their title without a stop.
pub fn after_its_title<'a>(summary: &'a str, title: &str) -> &'a str {
    let rest = summary.strip_prefix(title).and_then(|rest| rest.strip_prefix(' '));
    rest.filter(|rest| rest.starts_with(char::is_uppercase)).unwrap_or(summary)
}

/// The whole sentences of a summary. A full stop after a number or an abbreviation ends none.
pub fn sentences(summary: &str) -> impl Iterator<Item = &str> {
    let is_end = |&(at, mark): &(usize, &str)| {
        let word = summary[..at].rsplit(' ').next().unwrap_or_default();
        let after = &summary[at + 1..];
        let is_abbreviation = word.contains('.') || word.chars().count() <= 4 && !word.starts_with(char::is_lowercase);
        after.is_empty()
            || after.strip_prefix(' ').is_some_and(|next| !next.starts_with(char::is_lowercase))
                && (mark != "." || !is_abbreviation)
    };
    let ends = summary.match_indices(['.', '!', '?']).filter(is_end).map(|(at, _)| at + 1);
    ends.scan(0, |start, end| Some(summary[std::mem::replace(start, end)..end].trim()))
}

/// Whether a sentence asks, exclaims, trails off or sends the reader on, and so states no fact.
pub fn is_bait(sentence: &str) -> bool {
    let folded = text::fold(sentence).replace('’', "'");
    sentence.contains('?')
        || sentence.contains("://")
        || sentence.ends_with("...")
        || sentence.ends_with(['…', '!'])
        || phrases(|language| language.bait).any(|phrase| folded.contains(phrase))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn latest_takes_labels_off_a_title_but_not_its_first_words() {
        for labelled in ["Son dakika: ", "SON DAKİKA ", "Son dakika haberi... ", "BREAKING NEWS - ", "[Flaş] CANLI | "]
        {
            assert_eq!(plain(&format!("{labelled}Soma'da patlama")), "Soma'da patlama", "{labelled}");
        }
        assert_eq!(plain("Soma'da patlama (2)"), "Soma'da patlama");
        for title in ["Breaking Bad returns", "Son dakika golü kupayı getirdi", "Live-fire drill begins", "Flaş!"] {
            assert_eq!(plain(title), title);
        }
    }
}
