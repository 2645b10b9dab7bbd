//! The elements and attributes that an entry's content may have.

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Block,
    /// A block that the next of its name closes.
    Item,
    /// HTML opens it again in each later block, until it is closed.
    Formatting,
    Inline,
    Void,
    /// Of MathML Core.
    Math,
}

#[derive(Clone, Copy)]
pub struct Element {
    pub name: &'static str,
    pub class: Class,
    /// Besides [`COMMON_ATTRIBUTES`].
    pub attributes: &'static [&'static str],
}

pub const COMMON_ATTRIBUTES: [&str; 4] = ["id", "lang", "title", "dir"];

/// Defines [`ELEMENTS`] and `find` from one table of `Class: names => [attributes]`.
macro_rules! elements {
    ($($class:ident: $($name:literal)+ => $attributes:tt;)+) => {
        pub const ELEMENTS: &[Element] = &[$($(Element { name: $name, class: Class::$class, attributes: &$attributes },)+)+];

        fn find(name: &str) -> Option<Element> {
            match name {
                $($($name => Some(Element { name: $name, class: Class::$class, attributes: &$attributes }),)+)+
                _ => None,
            }
        }
    };
}

elements! {
    Block: "div" "blockquote" "ul" "dl" "figure" "figcaption" "h1" "h2" "h3" "h4" "h5" "h6" "article" "section" "aside"
        "header" "footer" "details" "summary" "center" "main" "nav" "address" => [];
    Block: "table" "thead" "tbody" "tfoot" "caption" => ["align"];
    Block: "ol" => ["start", "reversed", "type"];
    Block: "pre" => ["class"];
    Item: "p" "dt" "dd" => [];
    Item: "li" => ["value"];
    Item: "tr" => ["align"];
    Item: "td" "th" => ["align", "colspan", "rowspan", "scope"];
    Formatting: "a" => ["href", "hreflang", "data-embed"];
    Formatting: "code" => ["class"];
    Formatting: "b" "i" "u" "s" "em" "strong" "small" "strike" "tt" => [];
    Inline: "span" "abbr" "acronym" "cite" "dfn" "q" "sub" "sup" "mark" "kbd" "samp" "var" "bdi" "bdo" "ruby" "rt" "rp"
        "picture" => [];
    Inline: "del" "ins" "time" => ["datetime"];
    Inline: "audio" => ["src", "controls", "loop"];
    Inline: "video" => ["src", "controls", "loop", "muted", "poster", "width", "height"];
    Void: "br" "hr" "wbr" => [];
    Void: "img" => ["src", "srcset", "sizes", "alt", "width", "height", "align"];
    Void: "source" => ["src", "srcset", "sizes", "media", "type", "width", "height"];
    Void: "track" => ["src", "kind", "srclang", "label", "default"];
    Math: "math" => ["display", "displaystyle", "alttext"];
    Math: "mi" "mn" "ms" "mtext" "mrow" "msqrt" "mroot" "mstyle" "merror" "mphantom" "msub" "msup" "msubsup"
        "mmultiscripts" "mprescripts" "none" "mtable" "mtr" "semantics" => ["mathvariant", "displaystyle", "scriptlevel"];
    Math: "mo" => ["mathvariant", "form", "fence", "separator", "stretchy", "symmetric", "largeop", "movablelimits",
        "lspace", "rspace", "minsize", "maxsize"];
    Math: "munder" "mover" "munderover" => ["accent", "accentunder"];
    Math: "mspace" "mpadded" => ["width", "height", "depth", "lspace", "voffset"];
    Math: "mfrac" => ["linethickness"];
    Math: "mtd" => ["columnspan", "rowspan"];
    Math: "annotation" => ["encoding"];
}

impl Element {
    /// Of an element that is not kept, only the tags are dropped.
    pub fn named(name: &str) -> Option<Self> {
        find(name).or_else(|| find(&crate::parse::markup::local(name).to_ascii_lowercase()))
    }

    /// Returns the attribute's name in lower case, if the element may have it.
    pub fn attribute(&self, name: &str) -> Option<&'static str> {
        self.attributes.iter().chain(&COMMON_ATTRIBUTES).copied().find(|known| known.eq_ignore_ascii_case(name))
    }

    pub fn is_block(&self) -> bool {
        matches!(self.class, Class::Block | Class::Item) || self.name == "hr"
    }
}

/// Whether what stands inside this element is never shown.
pub fn hides_its_content(name: &str) -> bool {
    const NAMES: [&str; 9] =
        ["script", "style", "template", "iframe", "svg", "textarea", "title", "select", "annotation-xml"];
    NAMES.iter().any(|known| known.eq_ignore_ascii_case(name))
}
