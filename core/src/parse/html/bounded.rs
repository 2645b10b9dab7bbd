//! Writing HTML that the sanitiser can take at a cost in line with its size.
//!
//! The sanitiser is quadratic in nesting and in the length of one text, and its parser copies each open formatting
//! element into every later block. So what is written here is balanced, shallow, and within a budget of bytes.

use std::borrow::Cow;

use super::elements::{Class, Element};
use crate::limits::NESTING;
use crate::parse::markup::escape_into;

const MOST_OPEN_FORMATTING: usize = 8;
const LONGEST_TEXT: usize = 4096;
/// An element that the sanitiser drops. It parts a text wherever HTML moves that text to, as a comment would not.
const BREAK: &str = "<x></x>";
/// What a copy of an element costs besides its tag, in bytes.
const COPY_OVERHEAD: usize = 16;

pub type Attributes<'a> = Vec<(&'static str, Cow<'a, str>)>;

pub struct Bounded {
    pub html: String,
    /// Whether something has been left out for want of room.
    pub is_cut: bool,
    budget: usize,
    open: Vec<OpenElement>,
    /// The bytes that the parser may spend on copies of formatting elements.
    copied: usize,
    last_break: usize,
}

struct OpenElement {
    element: Element,
    /// The length of its tag, which is zero if that was not written.
    bytes: usize,
}

impl Bounded {
    pub fn new(budget: usize) -> Self {
        Self { html: String::new(), is_cut: budget == 0, budget, open: Vec::new(), copied: 0, last_break: 0 }
    }

    pub fn is_open(&self, name: &str) -> bool {
        self.open.iter().any(|open| open.element.name.eq_ignore_ascii_case(name))
    }

    fn innermost(&self) -> Option<&'static str> {
        self.open.last().map(|open| open.element.name)
    }

    fn open_formatting(&self) -> impl Iterator<Item = &OpenElement> {
        self.open.iter().filter(|open| open.element.class == Class::Formatting)
    }

    pub fn open(&mut self, element: Element, attributes: &Attributes) {
        if element.class == Class::Item && self.innermost() == Some(element.name) {
            self.close(element.name);
        }
        if element.is_block() {
            self.limit_copies();
        }
        let is_too_deep = self.open.len() >= NESTING
            || element.class == Class::Formatting && self.open_formatting().count() >= MOST_OPEN_FORMATTING;
        if element.class == Class::Void {
            self.write_tag(element, attributes);
        } else if !is_too_deep {
            let bytes = self.write_tag(element, attributes);
            self.open.push(OpenElement { element, bytes });
        }
    }

    /// Closes the formatting elements once their copies could come to a quarter of the budget.
    fn limit_copies(&mut self) {
        self.copied += self.open_formatting().map(|open| open.bytes + COPY_OVERHEAD).sum::<usize>();
        let outermost = self.open.iter().position(|open| open.element.class == Class::Formatting);
        if let Some(place) = outermost
            && self.copied > self.budget / 4
        {
            self.close_from(place);
        }
    }

    /// Returns the length of what it wrote.
    fn write_tag(&mut self, element: Element, attributes: &Attributes) -> usize {
        if self.is_cut {
            return 0;
        }
        let start = self.html.len();
        self.html.extend(["<", element.name]);
        for (name, value) in attributes {
            self.html.extend([" ", name, "=\""]);
            escape_into(&mut self.html, value);
            self.html.push('"');
        }
        self.html.push('>');
        if self.html.len() > self.budget {
            self.html.truncate(start);
            self.is_cut = true;
        }
        self.html.len() - start
    }

    pub fn close(&mut self, name: &str) {
        if let Some(place) = self.open.iter().rposition(|open| open.element.name == name) {
            self.close_from(place);
        }
    }

    fn close_from(&mut self, place: usize) {
        for open in self.open.drain(place..).rev().filter(|open| open.bytes > 0) {
            self.html.extend(["</", open.element.name, ">"]);
        }
    }

    /// `text` has its entities as they were written.
    pub fn write_text(&mut self, text: &str) {
        if self.is_cut {
            return;
        }
        // HTML joins all the text that strays between a table's cells into one.
        let is_astray = matches!(self.innermost(), Some("table" | "thead" | "tbody" | "tfoot" | "tr"));
        if is_astray && !text.trim_ascii().is_empty() {
            self.html.push_str(BREAK);
        }
        let end = self.html.len() + text.len();
        if end < self.last_break + LONGEST_TEXT && end <= self.budget && !text.contains('<') {
            return self.html.push_str(text);
        }
        for c in text.chars() {
            if self.html.len() >= self.budget {
                self.is_cut = true;
                return;
            }
            let may_be_in_entity = c.is_ascii_alphanumeric() || matches!(c, '#' | ';');
            if self.html.len() >= self.last_break + LONGEST_TEXT && !may_be_in_entity {
                self.html.push_str(BREAK);
                self.last_break = self.html.len();
            }
            if c == '<' { self.html.push_str("&lt;") } else { self.html.push(c) }
        }
    }
}
