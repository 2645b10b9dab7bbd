//! The fields of the index. Sources, entries and stories are all documents with these.

use kibar_core::model::genre::Genre;
use kibar_core::model::ids::SourceId;
use tantivy::Term;
use tantivy::schema::{FAST, Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};

/// An index of another version is built anew. Raise it with every change to what a document holds.
pub const VERSION: u32 = 1;
/// The name of the tokeniser for what `analysis` has prepared.
pub const PREPARED: &str = "prepared";

/// Whole values, each made by a [`Key`].
pub const KEYS: Field = Field::from_field_id(0);
/// The words of all its texts, with their positions.
pub const WORDS: Field = Field::from_field_id(1);
/// The stems of those words, and their first one and two letters.
pub const FORMS: Field = Field::from_field_id(2);
/// The words of its title, and their stems.
pub const TITLE: Field = Field::from_field_id(3);

/// A number that each document has.
#[derive(Clone, Copy)]
pub enum Column {
    Source,
    Number,
    Seq,
    /// In microseconds.
    Date,
    /// Of an entry among the copies of its article, and of a story by how many sites cover it.
    Merit,
    FirstSeen,
    Article,
    /// Of a story, in seconds.
    Heat,
}

impl Column {
    const ALL: [Self; 8] =
        [Self::Source, Self::Number, Self::Seq, Self::Date, Self::Merit, Self::FirstSeen, Self::Article, Self::Heat];

    pub fn name(self) -> &'static str {
        ["source", "number", "seq", "date", "merit", "first_seen", "article", "heat"][self as usize]
    }

    pub fn field(self) -> Field {
        Field::from_field_id(TITLE.field_id() + 1 + self as u32)
    }
}

/// Something that a document is found by. Names are compared in any letter case.
pub enum Key<'a> {
    Id(&'a str),
    Kind(&'static str),
    Private,
    Source(SourceId),
    Tag(&'a str),
    Host(&'a str),
    /// Any site that its host lies within.
    Site(&'a str),
    Category(&'a str),
    Author(&'a str),
    Genre(Genre),
    /// Its article's key, or that of the page that it links to.
    Page(u64),
    /// A digest that one post keeps when its feed moves.
    Post(u64),
}

impl Key<'_> {
    pub fn text(&self) -> String {
        let folded = kibar_core::text::fold;
        match self {
            Self::Id(id) => format!("id {id}"),
            Self::Kind(kind) => format!("kind {kind}"),
            Self::Private => "private".into(),
            Self::Source(id) => format!("source {:x}", id.number),
            Self::Tag(tag) => format!("tag {}", folded(tag)),
            Self::Host(host) => format!("host {host}"),
            Self::Site(site) => format!("site {site}"),
            Self::Category(category) => format!("category {}", folded(category)),
            Self::Author(name) => format!("author {}", kibar_core::text::fold_accents(name)),
            Self::Genre(genre) => format!("genre {genre}"),
            Self::Page(key) => format!("page {key:x}"),
            Self::Post(key) => format!("post {key:x}"),
        }
    }

    pub fn term(&self) -> Term {
        Term::from_field_text(KEYS, &self.text())
    }
}

pub fn schema() -> Schema {
    let text = |tokeniser: &str, record| {
        let indexing = TextFieldIndexing::default().set_tokenizer(tokeniser).set_index_option(record);
        TextOptions::default().set_indexing_options(indexing.set_fieldnorms(false))
    };
    // A field's id is its place in this order.
    let mut builder = Schema::builder();
    builder.add_text_field("keys", text("raw", IndexRecordOption::Basic));
    builder.add_text_field("words", text(PREPARED, IndexRecordOption::WithFreqsAndPositions));
    builder.add_text_field("forms", text(PREPARED, IndexRecordOption::Basic));
    builder.add_text_field("title", text(PREPARED, IndexRecordOption::Basic));
    for column in Column::ALL {
        builder.add_i64_field(column.name(), FAST);
    }
    builder.build()
}
