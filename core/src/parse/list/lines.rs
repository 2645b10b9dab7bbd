//! A list with one URL a line. Tags may follow the URL, as in newsboat's `urls` file.

use super::columns::{is_header_of_urls, trim};
use super::listed::{List, ListLimit, Listed};
use crate::limits::CATEGORIES;

pub fn read(text: &str, limit: ListLimit) -> Result<List, String> {
    let mut list = List::new(limit);
    for (number, line) in (1..).zip(text.lines()) {
        let line = without_comment(trim(line));
        // A spreadsheet of one column is saved without any separator.
        if list.lines.is_empty() && is_header_of_urls(line) {
            continue;
        }
        // A line that was pasted from a spreadsheet has its URL in one of its cells.
        if line.contains("://") {
            for cell in line.split('\t').filter(|cell| cell.contains("://")) {
                list.push(number, read_line(trim(cell)))?;
            }
        } else if !line.is_empty() {
            list.push(number, read_line(line))?;
        }
    }
    Ok(list)
}

fn without_comment(line: &str) -> &str {
    let mut is_quoted = false;
    let mut follows_space = true;
    for (at, c) in line.char_indices() {
        if c == '#' && follows_space && !is_quoted {
            return line[..at].trim_end();
        }
        is_quoted ^= c == '"';
        follows_space = c.is_whitespace();
    }
    line
}

fn unquoted_if_whole(line: &str) -> &str {
    line.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(line)
}

fn read_line(line: &str) -> Listed {
    let mut listed = Listed { url: unquoted_if_whole(line).into(), ..Listed::default() };
    let Some((url, rest)) = line.split_once(' ').filter(|(url, _)| url.contains("://")) else { return listed };
    let unquoted = || rest.split('"').step_by(2);
    // What looks like the rest of a URL or of a table's row is no tag, so the line is left whole to be rejected.
    if url.ends_with([',', ';']) || unquoted().any(|part| part.contains(['/', '.', '?', '=', ',', ';'])) {
        return listed;
    }
    listed.url = url.into();
    let quoted = rest.split('"').skip(1).step_by(2);
    for word in unquoted().flat_map(str::split_whitespace).chain(quoted) {
        match word.strip_prefix('~') {
            Some(title) => listed.title = Some(title.into()),
            // This is how newsboat hides a feed from its own list.
            None if word.starts_with('!') => {}
            None if listed.tags.len() < CATEGORIES => listed.tags.push(word.into()),
            None => {}
        }
    }
    listed
}
