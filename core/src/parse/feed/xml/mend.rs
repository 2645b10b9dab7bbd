//! Making an element well formed. Only its faults are changed, so one without any comes back as it is.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::HashMap;
use std::ops::Range;

use htmlize::escape_text;

use crate::limits::{ENTITIES, ENTITY_EXPANSION_BYTES, FAULTS, NESTING};
use crate::parse::document::{Repair, Repairs};
use crate::parse::markup::{Tag, Token, Tokens, has_only_xml_entities, local, unescape_into};

/// The local names of the elements in which tags are HTML.
const HOLD_HTML: [&str; 12] = [
    "title",
    "description",
    "summary",
    "subtitle",
    "tagline",
    "encoded",
    "content",
    "body",
    "text",
    "fullitem",
    "fulltext",
    "full-text",
];

pub struct Mender<'a> {
    /// The simple entities of the DOCTYPE. Their texts are never expanded further, and nothing is fetched for them.
    entities: HashMap<&'a str, &'a str>,
    expanded_bytes: Cell<usize>,
}

/// What is to stand in place of a piece of the text.
struct Edit<'t> {
    range: Range<usize>,
    change: Change<'t>,
}

enum Change<'t> {
    Remove,
    /// Text with a bare `&` or `<`, or with entities that XML does not know.
    Escape,
    /// The text of a section that is not closed.
    CData(&'t str),
    OpeningTag {
        tag: Tag<'t>,
        without: Option<&'static str>,
    },
    ClosingTag {
        name: &'t str,
        was_missing: bool,
    },
    /// Tags that become the text of their element. feed-rs cuts raw HTML at its first tag, and doubles XHTML's `<br/>`.
    Html {
        is_xhtml: bool,
    },
}

struct OpenElement<'t> {
    tag: Tag<'t>,
    tag_range: Range<usize>,
    /// How many edits there were before its opening tag.
    earlier_edits: usize,
    /// Where the first tag inside it begins. It ends there if it is never closed.
    first_inner_tag: Option<usize>,
}

/// Finds the faults of one element.
#[derive(Default)]
struct Faults<'t> {
    edits: Vec<Edit<'t>>,
    open: Vec<OpenElement<'t>>,
}

impl<'a> Mender<'a> {
    /// `prolog` is what stands before the root element.
    pub fn new(prolog: &'a str, repairs: &mut Repairs) -> Self {
        let mut entities = HashMap::new();
        for token in Tokens::of_xml(prolog) {
            match token {
                Token::Other(declaration) if entities.len() < ENTITIES => entities.extend(entity(declaration)),
                Token::Other(_) => {}
                Token::Text(text) if text.trim().is_empty() || text.starts_with("<!") || text.contains("]>") => {}
                _ => _ = repairs.insert(Repair::Noise),
            }
        }
        Self { entities, expanded_bytes: Cell::new(0) }
    }

    pub fn has_entities(&self) -> bool {
        !self.entities.is_empty()
    }

    /// `text` begins with the element's opening tag.
    pub fn mend<'t>(&self, text: &'t str, repairs: &mut Repairs) -> Cow<'t, str> {
        let mut edits = Faults::find(text, repairs);
        if edits.is_empty() {
            return text.into();
        }
        edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
        let mut mended = String::with_capacity(text.len() + text.len() / 8);
        let mut copied = 0;
        for Edit { range, change } in edits {
            mended.push_str(&text[copied..range.start]);
            copied = range.end;
            match change {
                Change::Remove => {}
                Change::Escape => mended.push_str(&escape_text(self.decoded(&text[range], repairs))),
                Change::CData(inside) => mended.push_str(&escape_text(inside)),
                Change::OpeningTag { tag, without } => tag.write_well_formed(without, &mut mended),
                Change::ClosingTag { name, was_missing } => {
                    if was_missing {
                        repairs.insert(Repair::Unclosed);
                    }
                    mended.extend(["</", name, ">"]);
                }
                Change::Html { is_xhtml } => mended.push_str(&escape_text(self.html(&text[range], is_xhtml, repairs))),
            }
        }
        mended.push_str(&text[copied..]);
        mended.into()
    }

    fn decoded(&self, text: &str, repairs: &mut Repairs) -> String {
        if text.starts_with('<') {
            repairs.insert(Repair::BareMarkup);
        }
        let mut decoded = String::new();
        unescape_into(&mut decoded, text, |name| {
            let Some(value) = self.entities.get(name) else {
                repairs.insert(if name.is_empty() { Repair::BareMarkup } else { Repair::Entities });
                return None;
            };
            self.expanded_bytes.update(|bytes| bytes + value.len());
            Some(if self.expanded_bytes.get() > ENTITY_EXPANSION_BYTES { "" } else { value })
        });
        decoded
    }

    /// The HTML that is meant by what stands inside an element. Text outside all tags is escaped HTML, except in XHTML.
    fn html(&self, inside: &str, is_xhtml: bool, repairs: &mut Repairs) -> String {
        if !is_xhtml {
            repairs.insert(Repair::RawHtml);
        }
        let mut html = String::with_capacity(inside.len());
        let mut depth = 0_usize;
        let mut tokens = Tokens::of_xml(inside);
        while let (start, Some(token)) = (tokens.at, tokens.next()) {
            let (name, step) = match token {
                Token::Open(tag) => (tag.name, isize::from(!tag.is_empty)),
                Token::Close(name) => (name, -1),
                other => {
                    html.push_str(&match other {
                        Token::Text(text) if depth == 0 && !is_xhtml => self.decoded(text, repairs).into(),
                        Token::CData(text) if is_xhtml => escape_text(text),
                        Token::Text(text) | Token::CData(text) => Cow::from(text),
                        _ => continue,
                    });
                    continue;
                }
            };
            html.push_str(&tokens.since(start).replacen(name, local(name), 1));
            if !["br", "hr", "img"].iter().any(|void| name.eq_ignore_ascii_case(void)) {
                depth = depth.saturating_add_signed(step);
            }
        }
        html
    }
}

/// The name and the text of an `<!ENTITY name "text">`.
fn entity(declaration: &str) -> Option<(&str, &str)> {
    let (name, value) = declaration.strip_prefix("<!ENTITY")?.trim().split_once(char::is_whitespace)?;
    let value = value.trim().strip_prefix(['"', '\''])?;
    Some((name, value.trim_end_matches('>').trim_end().trim_end_matches(['"', '\''])))
}

impl<'t> Faults<'t> {
    fn find(text: &'t str, repairs: &mut Repairs) -> Vec<Edit<'t>> {
        let mut faults = Self::default();
        let mut tokens = Tokens::of_xml(text);
        while faults.edits.len() < FAULTS
            && let (start, Some(token)) = (tokens.at, tokens.next())
        {
            faults.look_at(token, tokens.since(start), start..tokens.at);
            if faults.open.is_empty() {
                break;
            }
        }
        let end = tokens.at;
        let is_cut = faults.edits.len() >= FAULTS;
        if is_cut {
            repairs.insert(Repair::Limit);
        }
        // The outermost element holds all the rest, and so do those that were open at a cut.
        while !faults.open.is_empty() {
            if is_cut || faults.open.len() == 1 {
                faults.close(end..end, "");
            } else {
                faults.close_unclosed(end);
            }
        }
        if end < text.len() {
            faults.edit(end..text.len(), Change::Remove);
        }
        faults.edits
    }

    fn edit(&mut self, range: Range<usize>, change: Change<'t>) {
        self.edits.push(Edit { range, change });
    }

    fn look_at(&mut self, token: Token<'t>, written: &'t str, range: Range<usize>) {
        match token {
            Token::Text(text) if text.starts_with('<') || !has_only_xml_entities(text) => {
                self.edit(range, Change::Escape)
            }
            Token::CData(text) if written.len() != "<![CDATA[]]>".len() + text.len() => {
                self.edit(range, Change::CData(text))
            }
            Token::Text(_) | Token::CData(_) => {}
            Token::Other(_) => self.edit(range, Change::Remove),
            Token::Open(tag) => self.open(tag, range),
            Token::Close(name) => {
                let Some(depth) = self.open.iter().rposition(|element| element.tag.is(name)) else {
                    self.note_inner_tag(range.start);
                    return self.edit(range, Change::Remove);
                };
                while self.open.len() > depth + 1 {
                    self.close_unclosed(range.start);
                }
                self.close(range, written);
            }
        }
    }

    fn note_inner_tag(&mut self, start: usize) {
        if let Some(parent) = self.open.last_mut() {
            parent.first_inner_tag.get_or_insert(start);
        }
    }

    fn open(&mut self, tag: Tag<'t>, range: Range<usize>) {
        if self.open.len() == NESTING {
            self.close_unclosed(range.start);
        }
        self.note_inner_tag(range.start);
        let earlier_edits = self.edits.len();
        if !tag.is_well_formed() {
            self.edit(range.clone(), Change::OpeningTag { tag, without: None });
        }
        if !tag.is_empty {
            self.open.push(OpenElement { tag, tag_range: range, earlier_edits, first_inner_tag: None });
        }
    }

    /// Closes the innermost element, whose closing tag has turned out to be missing at `end`.
    fn close_unclosed(&mut self, end: usize) {
        let Some(element) = self.open.pop() else { return };
        let at = element.first_inner_tag.unwrap_or(end);
        self.edit(at..at, Change::ClosingTag { name: element.tag.name, was_missing: true });
    }

    /// Closes the innermost element with the tag that is `written` in that range.
    fn close(&mut self, range: Range<usize>, written: &str) {
        let Some(OpenElement { tag, tag_range, earlier_edits, first_inner_tag }) = self.open.pop() else { return };
        let is_xhtml = is_xhtml(&tag);
        if (first_inner_tag.is_some() || is_xhtml) && holds_html(&tag) {
            self.edits.truncate(earlier_edits);
            // Tags show that it is not the plain text that it claims to be.
            let claims_text = tag.get("type").is_some_and(|kind| !kind.to_ascii_lowercase().contains("html"));
            self.edit(tag_range.clone(), Change::OpeningTag { tag, without: claims_text.then_some("type") });
            self.edit(tag_range.end..range.start, Change::Html { is_xhtml });
        }
        if written.strip_prefix("</").and_then(|rest| rest.strip_suffix('>')) != Some(tag.name) {
            self.edit(range, Change::ClosingTag { name: tag.name, was_missing: false });
        }
    }
}

fn is_xhtml(tag: &Tag) -> bool {
    match tag.get("mode") {
        Some(mode) => mode == "xml",
        None => tag.get("type").is_some_and(|kind| kind.to_ascii_lowercase().contains("xhtml")),
    }
}

fn holds_html(tag: &Tag) -> bool {
    // Media RSS has a `content` too, which names a file and holds other elements.
    let is_file = tag.get("url").is_some() || tag.is("media:content");
    !is_file && HOLD_HTML.iter().any(|name| local(tag.name).eq_ignore_ascii_case(name))
}
