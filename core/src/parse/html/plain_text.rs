//! A fragment's text as a person would read it out, and the summary that is made of it.

use std::ops::Range;

use super::elements::{Class, Element};
use super::place::Place;
use crate::limits::NESTING;
use crate::urls;
use crate::{languages, text};

/// Only the last few links can belong to a closing phrase.
const LINKS_KEPT: usize = 4;
/// A link that is the whole text and longer than this is the description itself.
const LONGEST_READ_MORE: usize = 40;

#[derive(Default)]
pub struct PlainText {
    pub text: String,
    /// Where the latest block with any text begins, and where the next one would.
    last_block: usize,
    next_block: usize,
    links: Vec<Link>,
    /// The open MathML elements, each with the number of its children so far.
    maths: Vec<(&'static str, usize)>,
}

struct Link {
    url: String,
    /// Where its words stand in the text.
    words: Range<usize>,
    is_open: bool,
}

impl PlainText {
    /// `text` has its entities as they were written.
    pub fn write(&mut self, text: &str) {
        // An annotation repeats its formula in another notation.
        if self.maths.last().is_some_and(|(name, _)| *name == "annotation") {
            return;
        }
        let text = if self.maths.is_empty() { text } else { text.trim() };
        if !text.trim_ascii().is_empty() {
            self.last_block = self.next_block;
        }
        self.text.push_str(&if text.contains('&') { htmlize::unescape(text) } else { text.into() });
        if let Some(link) = self.links.last_mut().filter(|link| link.is_open) {
            link.words.end = self.text.len();
        }
    }

    pub fn part_words(&mut self) {
        if !self.text.ends_with(' ') {
            self.text.push(' ');
        }
    }

    pub fn open(&mut self, element: Element) {
        if element.class == Class::Math {
            self.open_math(element.name);
        } else if element.is_block() || element.class == Class::Void && element.name != "wbr" {
            self.begin_block();
        }
    }

    fn begin_block(&mut self) {
        self.part_words();
        self.next_block = self.text.len();
    }

    /// Writes the sign that the layout of a formula stands for, so that a half reads `1/2` and not `12`.
    fn open_math(&mut self, name: &'static str) {
        if let Some((parent, children)) = self.maths.last_mut() {
            self.text.push_str(match (*parent, *children) {
                ("mfrac", 1) => "/",
                ("msup", 1) | ("msubsup", 2) => "^",
                ("msub" | "msubsup", 1) => "_",
                ("msqrt", 0) => "√",
                _ => "",
            });
            *children += 1;
        }
        if self.maths.len() < NESTING {
            self.maths.push((name, 0));
        }
        if self.is_in_group() {
            self.text.push('(');
        }
    }

    /// Whether the innermost element is a row that stands as one operand.
    fn is_in_group(&self) -> bool {
        matches!(self.maths[..], [.., ("mfrac" | "msup" | "msub" | "msubsup" | "msqrt", _), ("mrow", _)])
    }

    pub fn close(&mut self, element: Element) {
        if let Some(place) = self.maths.iter().rposition(|(name, _)| *name == element.name) {
            self.maths.truncate(place + 1);
            if self.is_in_group() {
                self.text.push(')');
            }
            self.maths.pop();
        } else if element.is_block() {
            self.maths.clear();
            self.begin_block();
        } else if let Some(link) = self.links.last_mut()
            && element.name == "a"
        {
            link.is_open = false;
        }
    }

    pub fn open_link(&mut self, url: &str) {
        if self.links.len() == LINKS_KEPT {
            self.links.remove(0);
        }
        self.links.push(Link { url: url.to_owned(), words: self.text.len()..self.text.len(), is_open: true });
    }

    /// The text without the phrases at its end that only point to the entry's own page.
    pub fn into_summary(mut self, place: Place) -> String {
        self.links.retain(|link| !link.words.is_empty());
        if let Some(start) = self.footer_start(place) {
            self.text.truncate(start);
            self.links.retain(|link| link.words.end <= start);
        }
        if let Some(start) = self.read_more_start(place).or_else(|| self.unlinked_read_more_start()) {
            self.text.truncate(start);
            self.text.truncate(self.text.trim_end_matches([' ', '[', '(', '|', '-', '–', '—', '»']).len());
        }
        self.text
    }

    /// WordPress's "The post X appeared first on Y". In any language it is a block with links to the post and the site.
    fn footer_start(&self, place: Place) -> Option<usize> {
        let last_block = &self.text[self.last_block..];
        let in_english = last_block.rfind("The post ").filter(|at| {
            [" appeared first on ", " first appeared on "].iter().any(|words| last_block[*at..].contains(words))
        });
        let by_links = || {
            let [.., post, site] = &self.links[..] else { return None };
            let is_home = site.url.parse().is_ok_and(|url| urls::is_home_page(&url));
            let other_bytes = last_block.len().checked_sub(post.words.len() + site.words.len())?;
            let is_footer = self.last_block > 0 && post.words.start >= self.last_block && other_bytes <= 60;
            (is_footer && is_home && place.is_own_page(&post.url)).then_some(0)
        };
        in_english.or_else(by_links).map(|at| self.last_block + at)
    }

    /// Some feeds keep the words of such a link and drop the link.
    fn unlinked_read_more_start(&self) -> Option<usize> {
        let text = self.text.trim_end_matches([' ', '.', '…', '!', '»', '>', ']', ')']);
        let start_of = |phrase: &str| {
            let mut from_the_end = text.char_indices().rev();
            phrase.chars().rev().try_fold(0, |_, wanted| {
                from_the_end.next().filter(|(_, letter)| text::folded(*letter).eq([wanted])).map(|(at, _)| at)
            })
        };
        languages::phrases(|language| language.read_more).find_map(start_of)
    }

    fn read_more_start(&self, place: Place) -> Option<usize> {
        let link = self.links.last()?;
        let has_words = |text: &str| text.contains(char::is_alphanumeric);
        let is_closing = !has_words(&self.text[link.words.end..]);
        let is_the_description = !has_words(&self.text[..link.words.start]) && link.words.len() > LONGEST_READ_MORE;
        (is_closing && !is_the_description && place.is_own_page(&link.url)).then_some(link.words.start)
    }
}
