//! The tokens of a fragment that a browser would show.

use super::elements::{Class, Element, hides_its_content};
use super::style::is_marked_hidden;
use crate::limits::NESTING;
use crate::parse::markup::{Tag, Token, Tokens};

/// Leaves out comments, the insides of scripts and frames, and whatever is marked hidden.
pub struct Shown<'a>(Tokens<'a>);

impl<'a> Shown<'a> {
    pub fn new(html: &'a str) -> Self {
        Self(Tokens::new(html))
    }

    /// `is_open` tells the elements that have been opened and not closed.
    pub fn next(&mut self, is_open: impl Fn(&str) -> bool) -> Option<Token<'a>> {
        let mut token = self.0.next()?;
        loop {
            token = match token {
                Token::Other(_) => self.0.next()?,
                Token::Open(tag) if is_marked_hidden(&tag) && !is_lazy_image(&tag) => self.after(&tag, &is_open)?,
                Token::Open(tag) => {
                    self.skip_raw_content(&tag);
                    return Some(token);
                }
                _ => return Some(token),
            };
        }
    }

    fn skip_raw_content(&mut self, tag: &Tag) {
        if hides_its_content(tag.name) && !tag.is_empty {
            self.0.raw_until_close(tag.name);
        }
    }

    /// Returns the first token after an element. One that is not closed ends where HTML would end it.
    fn after(&mut self, hidden: &Tag<'a>, is_open: &impl Fn(&str) -> bool) -> Option<Token<'a>> {
        let class_of = |tag: &Tag| Element::named(tag.name).map(|element| element.class);
        let has_no_end = |tag: &Tag| {
            tag.is_empty || class_of(tag) == Some(Class::Void) || ["input", "embed", "meta"].iter().any(|n| tag.is(n))
        };
        let mut inside = if has_no_end(hidden) { Vec::new() } else { vec![hidden.name] };
        self.skip_raw_content(hidden);
        while !inside.is_empty() {
            let token = self.0.next()?;
            match token {
                Token::Open(tag) => {
                    let is_sibling = inside.len() == 1 && tag.is(hidden.name) && class_of(&tag) == Some(Class::Item);
                    let ends_paragraph = hidden.is("p") && matches!(class_of(&tag), Some(Class::Block | Class::Item));
                    if is_sibling || ends_paragraph {
                        return Some(token);
                    }
                    self.skip_raw_content(&tag);
                    if !has_no_end(&tag) && inside.len() < NESTING {
                        inside.push(tag.name);
                    }
                }
                Token::Close(name) => match inside.iter().rposition(|open| open.eq_ignore_ascii_case(name)) {
                    Some(place) => inside.truncate(place),
                    None if is_open(name) => return Some(token),
                    None => {}
                },
                _ => {}
            }
        }
        self.0.next()
    }
}

/// Such an image is hidden only until a script has loaded it.
fn is_lazy_image(tag: &Tag) -> bool {
    tag.is("img") && tag.get("data-src").is_some()
}
