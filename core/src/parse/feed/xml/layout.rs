//! Finding a feed's items, without reading them.

use super::namespaces::{Namespaces, OWN};
use crate::limits::ITEMS;
use crate::parse::markup::{Token, Tokens, local};

#[derive(Default)]
pub struct Layout<'a> {
    /// The document without its items.
    pub head: String,
    /// Each as it is written.
    pub items: Vec<&'a str>,
    /// Whether the root was closed. If it was not, an item that broke off is left out.
    pub is_whole: bool,
}

struct Finder<'a, 'n> {
    tokens: Tokens<'a>,
    root: &'a str,
    namespaces: &'n mut Namespaces<'a>,
    /// Once an item has proved to lack its closing tag, no item counts as standing inside another.
    has_unclosed_items: bool,
}

impl<'a> Layout<'a> {
    /// `text` begins with the root element. What the channel declares is added to `namespaces`.
    pub fn of(text: &'a str, namespaces: &mut Namespaces<'a>) -> Result<Self, String> {
        let mut tokens = Tokens::of_xml(text);
        let Some(Token::Open(root)) = tokens.next() else { return Err("it has no root element".into()) };
        let mut finder = Finder { tokens, root: root.name, namespaces, has_unclosed_items: false };
        if is_named(root.name, "entry") {
            let items = Vec::from_iter(finder.end_of_item().map(|end| &text[..end]));
            return Ok(Self { is_whole: !items.is_empty(), items, ..Self::default() });
        }
        let mut layout = Self { is_whole: root.is_empty, ..Self::default() };
        let mut copied = 0;
        let mut has_channel = false;
        while !layout.is_whole {
            let start = finder.tokens.at;
            match finder.tokens.next() {
                Some(Token::Open(tag)) if finder.is_item(tag.name) => {
                    layout.head.push_str(&text[copied..start]);
                    let end = if tag.is_empty { Some(finder.tokens.at) } else { finder.end_of_item() };
                    let Some(end) = end else { return Ok(layout) };
                    layout.items.push(&text[start..end]);
                    copied = end;
                }
                Some(Token::Open(tag)) if !has_channel && is_named(tag.name, "channel") => {
                    has_channel = true;
                    finder.namespaces.declare(&tag);
                }
                Some(Token::Close(name)) => layout.is_whole = name.eq_ignore_ascii_case(root.name),
                Some(_) => {}
                None => break,
            }
            if layout.items.len() > ITEMS {
                return Err(format!("it has more than {ITEMS} items"));
            }
        }
        layout.head.push_str(&text[copied..finder.tokens.at]);
        Ok(layout)
    }
}

fn is_named(name: &str, wanted: &str) -> bool {
    // Every tag of a feed comes by here, and nearly all differ in their last letter.
    let ends_alike = name.bytes().last().map(|last| last.to_ascii_lowercase()) == wanted.bytes().last();
    ends_alike && local(name).eq_ignore_ascii_case(wanted)
}

impl Finder<'_, '_> {
    fn is_item(&self, name: &str) -> bool {
        if !is_named(name, "item") && !is_named(name, "entry") {
            return false;
        }
        name.split_once(':').is_none_or(|(prefix, _)| self.namespaces.of_prefix(prefix) == OWN)
    }

    /// Moves to the end of the item that has just been opened, and returns that place unless the text breaks off.
    ///
    /// An item inside another element of this one, like `<related>`, belongs to it. Any other item ends it.
    fn end_of_item(&mut self) -> Option<usize> {
        let mut open_elements = 0_isize;
        let mut inner_items = 0;
        let mut first_inner_item = None;
        loop {
            let before = self.tokens.at;
            match self.tokens.next()? {
                Token::Open(tag) if self.is_item(tag.name) => {
                    if inner_items == 0 && (open_elements <= 0 || self.has_unclosed_items) {
                        return Some(self.tokens.go_back_to(before));
                    }
                    first_inner_item.get_or_insert(before);
                    inner_items += usize::from(!tag.is_empty);
                }
                Token::Open(tag) => open_elements += isize::from(!tag.is_empty),
                Token::Close(name) if self.is_item(name) => match inner_items {
                    0 => return Some(self.tokens.at),
                    _ => inner_items -= 1,
                },
                Token::Close(name) if name.eq_ignore_ascii_case(self.root) || is_named(name, "channel") => {
                    self.has_unclosed_items = true;
                    return Some(self.tokens.go_back_to(first_inner_item.unwrap_or(before)));
                }
                Token::Close(_) => open_elements -= 1,
                _ => {}
            }
        }
    }
}
