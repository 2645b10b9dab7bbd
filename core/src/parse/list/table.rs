//! Tables as spreadsheets save them, and telling them from lists whose URLs hold commas.

use csv::{ReaderBuilder, StringRecord};

use super::columns::{Columns, is_url, names_urls};
use super::lines::trim;
use super::listed::List;
use crate::urls;

const SEPARATORS: [(u8, &str); 3] = [(b'\t', "tab"), (b';', "semicolon"), (b',', "comma")];
/// Gives a table of one column.
const NO_SEPARATOR: u8 = 0;
/// A table's title and header stand within so many rows of its start.
const HEADING_ROWS: usize = 20;
/// So many rows show which column holds the URLs.
const SAMPLE_ROWS: usize = 1000;

pub enum Reading {
    Table(List),
    /// With what the person should know about that.
    NoTable(Vec<String>),
}

struct Row {
    line: usize,
    cells: StringRecord,
}

struct Table {
    separator: u8,
    header: Option<StringRecord>,
    rows: Vec<Row>,
    columns: Columns,
}

pub fn read(text: &str) -> Result<Reading, String> {
    let mut notes = Vec::new();
    let mut tables = Vec::new();
    for (separator, name) in SEPARATORS.into_iter().filter(|(separator, _)| text.as_bytes().contains(separator)) {
        tables.extend(Table::split(text, separator)?.map(|table| (table, name)));
    }
    // A header is the surest sign, and after that the separator that leaves the least attached to the URLs.
    tables.sort_by_cached_key(|(table, _)| (!table.columns.is_url_named, table.urls().map(str::len).sum::<usize>()));
    for (table, name) in tables {
        let could_be_list = table.could_be_list(text);
        if table.is_too_ragged() || could_be_list && table.is_likelier_a_list() {
            if table.urls().count() == table.rows.len() && could_be_list {
                notes.push(format!(
                    "read as a list, in which each {name} is part of a URL; \
                     if it is a table, add a header that names the column `url`"
                ));
            }
            continue;
        }
        let is_in_doubt = could_be_list && (table.rows.len() == 1 || table.urls().all(|url| url.contains('?')));
        let mut list = table.into_list()?;
        if is_in_doubt {
            list.notes.push(format!(
                "read as a table, in which a {name} ends the URL; if it belongs to the URL, put the URL in quotes"
            ));
        }
        return Ok(Reading::Table(list));
    }
    let one_column = Table::split(text, NO_SEPARATOR)?.filter(|table| table.columns.is_url_named);
    one_column.map_or(Ok(Reading::NoTable(notes)), |table| table.into_list().map(Reading::Table))
}

fn rows(text: &str, separator: u8) -> Result<Vec<Row>, String> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true);
    let mut rows = Vec::new();
    let mut line = 1;
    let mut counted = 0;
    for cells in builder.from_reader(text.as_bytes()).into_records() {
        let cells = cells.map_err(|error| error.to_string())?;
        // A row's position is where the row before it ended, so blank lines may lie between.
        let position = cells.position().map_or(0, |position| position.byte() as usize);
        let start = text.len() - text[position..].trim_start_matches('\n').len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        let is_comment = trim(&cells[0]).starts_with('#') && text[start..].starts_with('#') && !names_urls(&cells);
        if !is_comment && cells.iter().any(|cell| !trim(cell).is_empty()) {
            rows.push(Row { line, cells });
        }
    }
    Ok(rows)
}

impl Table {
    /// Returns `None` if this separator gives no column of URLs.
    fn split(text: &str, separator: u8) -> Result<Option<Self>, String> {
        let mut rows = rows(text, separator)?;
        let heading = || rows.iter().take(HEADING_ROWS);
        let first_url = heading().position(|row| row.cells.iter().any(is_url));
        let before_urls = || heading().take(first_url.unwrap_or(HEADING_ROWS));
        let named = before_urls().enumerate().filter(|(_, row)| names_urls(&row.cells) && !is_a_sentence(&row.cells));
        let named = named.max_by_key(|(_, row)| row.cells.iter().filter(|cell| !cell.is_empty()).count());
        let first_source = || heading().position(|row| row.cells.iter().any(is_url) || may_be_a_source(&row.cells));
        let Some(body) = named.map(|(place, _)| place + 1).or_else(first_source) else { return Ok(None) };
        let header = rows.drain(..body).next_back().map(|row| row.cells);
        let sample: Vec<&StringRecord> = rows.iter().take(SAMPLE_ROWS).map(|row| &row.cells).collect();
        let is_split = separator == NO_SEPARATOR || sample.iter().any(|cells| cells.len() > 1);
        let header = header.filter(|header| header.len() > 1 || separator == NO_SEPARATOR);
        if !is_split {
            return Ok(None);
        }
        Ok(Columns::of(header.as_ref(), &sample)?.map(|columns| Self { separator, header, rows, columns }))
    }

    /// The URL cells of the rows that have other cells too.
    fn urls(&self) -> impl Iterator<Item = &str> {
        self.rows.iter().filter(|row| row.cells.len() > 1).filter_map(|row| row.cells.get(self.columns.url))
    }

    /// Whether some rows split and others do not, with no sign that the file is a table all the same.
    fn is_too_ragged(&self) -> bool {
        let has_single_cell = self.rows.iter().any(|row| row.cells.len() == 1);
        has_single_cell && self.header.is_none() && self.separator != b'\t' && !self.has_cells_that_are_words()
    }

    /// Whether what follows the URLs reads like titles.
    fn has_cells_that_are_words(&self) -> bool {
        let split = || self.rows.iter().filter(|row| row.cells.len() > 1);
        let is_title = |cell: &str| cell.contains(' ') || cell.starts_with(|c: char| c.is_uppercase());
        let has_title = |row: &Row| {
            let is_url_sound = row.cells.get(self.columns.url).is_some_and(|url| is_url(url) && !url.contains('?'));
            is_url_sound && row.cells.iter().any(|cell| is_title(cell) && !cell.contains(['/', '=']))
        };
        split().all(has_title)
    }

    /// Whether each whole line is a URL too.
    fn could_be_list(&self, text: &str) -> bool {
        let is_unbroken = |row: &Row| !row.cells.as_slice().trim().contains(char::is_whitespace);
        self.header.is_none()
            && self.separator != b'\t'
            && self.columns.url == 0
            && !text.contains('"')
            && self.rows.iter().all(is_unbroken)
    }

    fn is_likelier_a_list(&self) -> bool {
        let continues_url = |row: &Row| {
            let Some(next) = row.cells.get(1) else { return true };
            let is_in_query = row.cells[0].contains('?') && !next.is_empty() && !next.starts_with(char::is_uppercase);
            let has_more_url = |cell: &str| cell.contains(['/', '=', '&']) || cell.ends_with(".xml");
            is_in_query || row.cells.iter().skip(1).any(has_more_url) && !next.starts_with(char::is_uppercase)
        };
        self.rows.iter().all(continues_url)
    }

    fn into_list(self) -> Result<List, String> {
        let width = self.header.as_ref().map_or(usize::MAX, StringRecord::len);
        let mut list = List::default();
        for Row { line, cells } in &self.rows {
            if cells.iter().skip(width).any(|cell| !trim(cell).is_empty()) {
                let separator = char::from(self.separator);
                return Err(format!(
                    "line {line} has more cells than the header; put a cell that holds {separator:?} in quotes"
                ));
            }
            if cells.iter().any(|cell| cell.lines().skip(1).any(|line| line.contains("://"))) {
                return Err(format!("line {line} opens a quote that swallows the lines after it"));
            }
            list.lines.push((*line, self.columns.read(cells)));
        }
        Ok(list)
    }
}

/// Such a row is never passed over as a table's title.
fn may_be_a_source(row: &StringRecord) -> bool {
    row.as_slice().contains("://") || row.len() == 1 && urls::typed(&row[0]).is_ok()
}

/// A title above a table, like "Feeds of the news desk", is no header.
fn is_a_sentence(row: &StringRecord) -> bool {
    let mut cells = row.iter().map(trim).filter(|cell| !cell.is_empty());
    cells.next().is_some_and(|first| first.split(' ').count() > 2) && cells.next().is_none()
}
