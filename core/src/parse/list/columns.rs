//! Which column of a table holds what.

use csv::StringRecord;

use super::listed::Listed;
use crate::limits::{CATEGORIES, COLUMNS, NAME_CHARS};
use crate::{text, urls};

pub struct Columns {
    pub url: usize,
    /// Whether the header says that this column holds the URLs.
    pub is_url_named: bool,
    title: Option<usize>,
    /// Each with whether one of its cells may list several.
    tags: Vec<(usize, bool)>,
}

pub fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'))
}

/// Whether a cell is plainly a URL, and not a title that happens to be a site's name.
pub fn is_url(cell: &str) -> bool {
    let cell = trim(cell);
    (cell.contains('/') || cell.starts_with("www.")) && urls::typed(cell).is_ok()
}

/// A header's cell without case, accents, spaces and punctuation.
fn name_of(cell: &str) -> String {
    text::fold_accents(cell).chars().filter(|c| c.is_alphanumeric()).collect()
}

/// How surely a name means the feed's URL. Zero is the surest.
fn url_rank(name: &str) -> Option<u8> {
    let mentions = |words: &[&str]| words.iter().any(|word| name.contains(word));
    match name {
        _ if mentions(&["sitemap"]) => Some(0),
        _ if mentions(&["title", "name", "site", "home", "html", "image", "icon", "logo", "baslik", "basligi"]) => None,
        _ if mentions(&["xml", "feed", "rss", "atom", "besleme", "akis"]) => Some(0),
        "url" | "urls" | "uri" | "link" | "address" | "adres" | "adresi" | "baglanti" => Some(1),
        _ => None,
    }
}

/// Whether a row is a header that names a column of URLs.
pub fn names_urls(row: &StringRecord) -> bool {
    row.iter().any(is_header_of_urls)
}

pub fn is_header_of_urls(cell: &str) -> bool {
    !cell.contains(['.', '/']) && url_rank(&name_of(cell)).is_some()
}

impl Columns {
    /// Returns `None` if no column holds URLs, and an error if several do and the header prefers none.
    pub fn of(header: Option<&StringRecord>, rows: &[&StringRecord]) -> Result<Option<Self>, String> {
        let names: Vec<String> = header.into_iter().flatten().take(COLUMNS).map(name_of).collect();
        let mostly = |column: usize, test: fn(&str) -> bool| {
            let cells = || rows.iter().filter_map(|row| row.get(column)).map(trim).filter(|cell| !cell.is_empty());
            2 * cells().filter(|cell| test(cell)).count() > cells().count()
        };
        let width = rows.iter().map(|row| row.len()).max().unwrap_or_default().min(COLUMNS);
        let with_urls: Vec<usize> = (0..width).filter(|column| mostly(*column, is_url)).collect();
        let ranked = || names.iter().enumerate().filter_map(|(column, name)| Some((url_rank(name)?, column)));
        let named = (ranked().filter(|(_, column)| with_urls.contains(column)).min())
            .or_else(|| ranked().filter(|(_, column)| mostly(*column, |cell| urls::typed(cell).is_ok())).min());
        let as_sure =
            |(rank, _)| Vec::from_iter(ranked().filter(|it| it.0 == rank && with_urls.contains(&it.1)).map(|it| it.1));
        let url = match (named, &named.map_or(with_urls.clone(), as_sure)[..]) {
            (Some((_, column)), []) | (_, &[column]) => column,
            (None, []) => return Ok(None),
            (_, [first, second, ..]) => {
                let columns = format!("columns {} and {}", first + 1, second + 1);
                return Err(format!("{columns} both hold URLs; name only the feeds' column `feed` in a header"));
            }
        };
        let position = |test: fn(&str) -> bool| (0..names.len()).find(|column| *column != url && test(&names[*column]));
        let title =
            position(|name| matches!(name, "title" | "name" | "yayin" | "baslik" | "ad" | "adi" | "isim" | "kaynak"))
                .or_else(|| {
                    position(|name| {
                        ["title", "name", "adi", "basligi"].iter().any(|end| name.ends_with(end)) || name == "feed"
                    })
                })
                .or_else(|| is_youtube_export(rows, url).then_some(url + 1));
        let tags = names.iter().enumerate().filter_map(|(column, name)| match name.as_str() {
            "tags" | "categories" | "folders" | "labels" | "etiketler" | "kategoriler" => Some((column, true)),
            "tag" | "category" | "folder" | "label" | "group" | "etiket" | "kategori" | "klasor" => {
                Some((column, false))
            }
            _ => None,
        });
        Ok(Some(Self { url, is_url_named: named.is_some(), title, tags: tags.collect() }))
    }

    pub fn is_header_understood(&self) -> bool {
        self.is_url_named || self.title.is_some() || !self.tags.is_empty()
    }

    /// The names of the columns that nothing is taken from.
    pub fn ignored(&self, header: &StringRecord) -> Vec<String> {
        let is_read = |column| {
            column == self.url || self.title == Some(column) || self.tags.iter().any(|(tags, _)| *tags == column)
        };
        let ignored = header.iter().take(COLUMNS).enumerate().filter(|(column, _)| !is_read(*column));
        ignored.filter_map(|(_, name)| text::line(name, NAME_CHARS)).collect()
    }

    pub fn read(&self, row: &StringRecord) -> Listed {
        let cell = |column: usize| row.get(column).map(trim).filter(|cell| !cell.is_empty());
        let url = match cell(self.url) {
            Some(url) => url.into(),
            // The row is shown in the message that rejects it.
            None => format!("(no URL) {}", Vec::from_iter(row).join(" ")),
        };
        let mut tags = Vec::new();
        for &(column, lists_several) in &self.tags {
            let parts = cell(column).unwrap_or_default().split(|c| lists_several && matches!(c, ',' | ';' | '|'));
            let room = CATEGORIES - tags.len();
            tags.extend(parts.map(trim).filter(|tag| !tag.is_empty()).take(room).map(String::from));
        }
        Listed { url, title: self.title.and_then(cell).map(String::from), tags, ..Listed::default() }
    }
}

/// YouTube's `subscriptions.csv` has its header in the account's language: the channel's id, page and title.
fn is_youtube_export(rows: &[&StringRecord], url: usize) -> bool {
    url == 1 && rows.iter().all(|row| row.len() == 3 && row[url].contains("youtube.com/channel/"))
}
