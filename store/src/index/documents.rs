//! What the index holds of a source, an entry and a story.

use kibar_core::limits::SEARCHED_BYTES;
use kibar_core::model::article::Article;
use kibar_core::model::entry::StoredEntry;
use kibar_core::model::records::SourceRecord;
use kibar_core::parse::words_of;
use kibar_core::state::rows::StoredStory;
use kibar_core::urls;
use tantivy::TantivyDocument;
use url::Url;

use super::analysis::Analyser;
use super::queries::Kind;
use super::schema::{Column, FORMS, KEYS, Key, TITLE, WORDS};

pub struct Document {
    pub id: String,
    pub fields: TantivyDocument,
    /// About how much memory it takes.
    pub bytes: usize,
}

impl Document {
    fn new(id: String, kind: Kind, seq: u64) -> Self {
        let mut document = Self { id: id.clone(), fields: TantivyDocument::new(), bytes: 1000 };
        document.key(Key::Id(&id));
        document.key(kind.key());
        document.number(Column::Seq, seq as i64);
        document
    }

    pub fn of_source(source: &SourceRecord, seq: u64) -> Self {
        let mut document = Self::new(source.id.to_string(), Kind::Source, seq);
        document.number(Column::Number, source.id.number as i64);
        source.tags.iter().for_each(|tag| document.key(Key::Tag(tag)));
        source.url.parse().iter().for_each(|url| document.host(url));
        document
    }

    pub fn of_entry(entry: &StoredEntry, seq: u64, analyser: &mut Analyser) -> Self {
        let mut document = Self::new(entry.id.to_string(), Kind::Entry, seq);
        let fields = &entry.fields;
        let article = entry.article_key().hash;
        document.number(Column::Source, entry.id.source as i64);
        document.number(Column::Number, entry.id.number as i64);
        document.number(Column::Date, entry.date().micros());
        document.number(Column::Merit, entry.merit());
        document.number(Column::FirstSeen, entry.first_seen.secs());
        document.number(Column::Article, article as i64);
        document.key(Key::Source(entry.id.source_id()));
        document.key(Key::Page(article));
        document.key(Key::Post(entry.post_key()));
        if entry.article == Article::Private {
            document.key(Key::Private);
        }
        if let Some(link) = entry.link() {
            document.key(Key::Page(urls::page_key(&link)));
            document.host(&link);
        }
        entry.genre().into_iter().for_each(|genre| document.key(Key::Genre(genre)));
        fields.categories.iter().for_each(|category| document.key(Key::Category(category)));
        for name in fields.authors.iter().map(|author| &author.name).chain(&fields.author) {
            document.key(Key::Author(name));
        }

        let language = fields.language.as_deref();
        let contents = Vec::from_iter(fields.content.iter().chain(&entry.full_content).map(|html| words_of(html)));
        let is_in_content = |summary: &&String| contents.iter().any(|it| it.starts_with(summary.trim_end_matches('…')));
        fields.title.iter().for_each(|title| document.title(title, language, analyser));
        for text in fields.summary.iter().filter(|it| !is_in_content(it)).chain(&fields.author).chain(&contents) {
            document.text(text, language, analyser);
        }
        document
    }

    pub fn of_story(stored: &StoredStory, seq: u64, analyser: &mut Analyser) -> Self {
        let story = stored.record();
        let mut document = Self::new(story.id.to_string(), Kind::Story, seq);
        document.number(Column::Number, story.id.number as i64);
        document.number(Column::Date, story.updated.micros());
        document.number(Column::Merit, story.sites as i64);
        document.number(Column::Heat, stored.heat.secs());
        story.entries.iter().for_each(|entry| document.key(Key::Source(entry.source_id())));
        story.title.iter().for_each(|title| document.title(title, None, analyser));
        let bullets = story.brief.iter().flat_map(|brief| &brief.bullets);
        for text in story.sources.iter().map(|outlet| &outlet.title).chain(bullets) {
            document.text(text, None, analyser);
        }
        document
    }

    fn key(&mut self, key: Key) {
        self.fields.add_text(KEYS, key.text());
    }

    fn number(&mut self, column: Column, number: i64) {
        self.fields.add_i64(column.field(), number);
    }

    fn host(&mut self, url: &Url) {
        let host = urls::host_name(url);
        self.key(Key::Host(host));
        urls::sites_of(host).for_each(|site| self.key(Key::Site(site)));
    }

    fn title(&mut self, title: &str, language: Option<&str>, analyser: &mut Analyser) {
        let prepared = analyser.prepare(title, language);
        self.fields.add_text(TITLE, [prepared.words, prepared.forms].concat());
        self.text(title, language, analyser);
    }

    /// No phrase reaches from one text into the next.
    fn text(&mut self, text: &str, language: Option<&str>, analyser: &mut Analyser) {
        let prepared = analyser.prepare(&text[..text.floor_char_boundary(SEARCHED_BYTES)], language);
        self.bytes += prepared.words.len() + prepared.forms.len();
        self.fields.add_text(WORDS, prepared.words);
        self.fields.add_text(FORMS, prepared.forms);
    }
}
