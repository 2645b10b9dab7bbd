//! Tables as spreadsheets save them, and telling them from lists whose URLs hold commas.

use csv::{ReaderBuilder, StringRecord};

use super::columns::{Columns, is_url, names_urls, trim};
use super::listed::{List, ListLimit};
use crate::limits::CELLS_PER_SOURCE;
use crate::urls;

const SEPARATORS: [(u8, &str); 3] = [(b'\t', "tab"), (b';', "semicolon"), (b',', "comma")];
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
    has_heading: bool,
    header: Option<StringRecord>,
    rows: Vec<Row>,
    columns: Columns,
}

pub fn read(text: &str, limit: ListLimit) -> Result<Reading, String> {
    let mut notes = Vec::new();
    let mut tables = Vec::new();
    for (separator, name) in SEPARATORS.into_iter().filter(|(separator, _)| text.as_bytes().contains(separator)) {
        tables.extend(Table::split(text, separator, limit)?.map(|table| (table, name)));
    }
    // A header is the surest sign, and after that the separator that leaves the least attached to the URLs.
    tables.sort_by_cached_key(|(table, _)| (!table.columns.is_url_named, table.urls().map(str::len).sum::<usize>()));
    for (table, name) in tables {
        let could_be_list = table.could_be_list(text);
        if table.is_likelier_a_list(could_be_list) {
            if table.urls().count() == table.rows.len() && could_be_list
                || table.urls().any(|url| is_url(url) && !url.contains('?'))
            {
                notes.push(format!(
                    "read as a list, in which each {name} is part of a URL; \
                     if it is a table, add a header that names the column `url`"
                ));
            }
            continue;
        }
        let mut list = table.to_list(text, limit)?;
        if could_be_list && table.is_in_doubt() {
            list.notes.push(format!(
                "read as a table, in which a {name} ends the URL; if it belongs to the URL, put the URL in quotes"
            ));
        }
        if table.has_heading && !table.columns.is_header_understood() {
            list.notes.push(format!("what stands above line {} is taken for a heading", table.rows[0].line));
        }
        list.notes.extend(table.note_on_ignored_columns());
        return Ok(Reading::Table(list));
    }
    Ok(Reading::NoTable(notes))
}

fn rows(text: &str, separator: u8, limit: ListLimit) -> Result<Vec<Row>, String> {
    // The reader holds a whole row, however wide, so the cells are counted first.
    let most_cells = limit.sources * CELLS_PER_SOURCE;
    if text.bytes().filter(|byte| *byte == separator).count() > most_cells {
        return Err(format!("the table has more than {most_cells} cells; import it in parts"));
    }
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
        // A title may begin with # too, and a header may call its first column so.
        let has_data = || &cells[0] == "#" || cells.iter().skip(1).any(|cell| cell.contains("://") && is_url(cell));
        let is_comment = text[start..].starts_with('#') && !has_data();
        if !is_comment && cells.iter().any(|cell| !trim(cell).is_empty()) {
            rows.push(Row { line, cells });
            limit.check_sources(rows.len().saturating_sub(HEADING_ROWS))?;
        }
    }
    Ok(rows)
}

impl Table {
    /// Returns `None` if this separator gives no column of URLs.
    fn split(text: &str, separator: u8, limit: ListLimit) -> Result<Option<Self>, String> {
        let mut rows = rows(text, separator, limit)?;
        let heading = || rows.iter().take(HEADING_ROWS);
        let first_url = heading().position(|row| row.cells.iter().any(is_url));
        let before_urls = || heading().take(first_url.unwrap_or(HEADING_ROWS));
        let named = before_urls().enumerate().filter(|(_, row)| names_urls(&row.cells) && !is_a_sentence(&row.cells));
        let named = named.max_by_key(|(_, row)| row.cells.iter().filter(|cell| !cell.is_empty()).count());
        let first_source = || heading().position(|row| row.cells.iter().any(is_url) || may_be_a_source(&row.cells));
        let Some(body) = named.map(|(place, _)| place + 1).or_else(first_source) else { return Ok(None) };
        let header = rows.drain(..body).next_back().map(|row| row.cells);
        let sample: Vec<&StringRecord> = rows.iter().take(SAMPLE_ROWS).map(|row| &row.cells).collect();
        let is_split = sample.iter().any(|cells| cells.len() > 1);
        let header = header.filter(|header| header.len() > 1);
        if !is_split {
            return Ok(None);
        }
        Ok(Columns::of(header.as_ref(), &sample)?.map(|columns| Self {
            separator,
            has_heading: body > 0,
            header,
            rows,
            columns,
        }))
    }

    /// The URL cells of the rows that have other cells too.
    fn urls(&self) -> impl Iterator<Item = &str> {
        self.rows.iter().filter(|row| row.cells.len() > 1).filter_map(|row| row.cells.get(self.columns.url))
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

    fn is_ragged(&self) -> bool {
        self.rows.iter().any(|row| row.cells.len() != self.rows[0].cells.len())
    }

    fn split_rows(&self) -> impl Iterator<Item = &StringRecord> {
        self.rows.iter().map(|row| &row.cells).filter(|cells| cells.len() > 1)
    }

    fn is_likelier_a_list(&self, could_be_list: bool) -> bool {
        if self.header.is_some() || self.separator == b'\t' {
            return false;
        }
        let is_title = |cell: &str| cell.contains(' ') || cell.starts_with(char::is_uppercase);
        let is_more_url = |cell: &str| cell.contains(['/', '=', '&']) || cell.ends_with(".xml");
        let has_title = |cells: &StringRecord| {
            let has_url = cells.get(self.columns.url).is_some_and(is_url);
            has_url && cells.iter().any(|cell| cell.is_empty() || is_title(cell) && !is_more_url(cell))
        };
        let continues_url = |cells: &StringRecord| cells[0].contains('?') || cells.iter().skip(1).any(is_more_url);
        if self.is_ragged() {
            return !self.split_rows().all(has_title);
        }
        could_be_list && self.split_rows().all(|cells| continues_url(cells) && !has_title(cells))
    }

    /// For a table that could be a list: whether that is more than a remote chance.
    fn is_in_doubt(&self) -> bool {
        self.rows.len() == 1 || self.is_ragged() || self.urls().all(|url| url.contains('?'))
    }

    fn note_on_ignored_columns(&self) -> Option<String> {
        let ignored = match &self.header {
            Some(header) => Vec::from_iter(self.columns.ignored(header).iter().map(|name| format!("{name:?}"))),
            None => Vec::new(),
        };
        match ignored.len() {
            0 => None,
            1 => Some(format!("the column {} is ignored", ignored[0])),
            _ => Some(format!("the columns {} are ignored", ignored.join(", "))),
        }
    }

    fn to_list(&self, text: &str, limit: ListLimit) -> Result<List, String> {
        let width = self.header.as_ref().map_or(usize::MAX, StringRecord::len);
        let separator = char::from(self.separator);
        let has_odd_quote = text.matches('"').count() % 2 == 1;
        let mut list = List::new(limit);
        for Row { line, cells } in &self.rows {
            if cells.iter().skip(width).any(|cell| !trim(cell).is_empty()) {
                return Err(format!(
                    "line {line} has more cells than the header; put a cell that holds {separator:?} in quotes"
                ));
            }
            let is_row = |line: &str| {
                has_odd_quote
                    || line.split(separator).nth(self.columns.url).is_some_and(is_url) && line.contains(separator)
            };
            if cells.iter().any(|cell| cell.lines().skip(1).any(is_row)) {
                return Err(format!("line {line} opens a quote that swallows the lines after it"));
            }
            list.push(*line, self.columns.read(cells))?;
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
