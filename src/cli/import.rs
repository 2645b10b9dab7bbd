//! Reading what `import` and `run` are given, and subscribing to it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use kibar_actors::ImportOptions;
use kibar_actors::views::{ImportStatus, Imported};
use kibar_core::limits::{LIST_BYTES, REJECTED_LINES_SHOWN};
use kibar_core::parse::list::{self, ListLimit, Listed};
use kibar_core::urls;

use crate::api::import::Import;
use crate::connection::Connection;
use crate::failure::usage;
use crate::files;

/// Few enough that the longest URLs fit in one API request, and that its answer lists every rejected line.
const PER_REQUEST: usize = REJECTED_LINES_SHOWN;

/// The subscriptions of one file or argument, each with its line.
pub struct List {
    name: String,
    lines: Vec<(usize, Listed)>,
    notes: Vec<String>,
}

impl List {
    pub fn of_file(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let read =
            list::read(&files::read(path, LIST_BYTES)?, ListLimit::FILE).map_err(|why| anyhow!("{name}: {why}"))?;
        Ok(Self { name, lines: read.lines, notes: read.notes })
    }

    /// What the person should know about how the file was read.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.notes.iter().map(|note| format!("{}: {note}", self.name))
    }

    /// An argument of `run`, which may be a file or a URL.
    pub fn of_argument(place: usize, argument: &str) -> Result<Self> {
        let path = PathBuf::from(argument);
        let folder = argument.split('/').next().unwrap_or_default();
        let is_named_like_a_list =
            [".opml", ".txt", ".xml", ".csv", ".tsv", ".list"].iter().any(|end| folder.to_lowercase().ends_with(end));
        let has_scheme = argument.contains("://") || argument.to_lowercase().starts_with("feed:");
        match urls::typed(argument) {
            _ if argument == "-" || path.exists() => Self::of_file(&path),
            Err(why) if has_scheme => Err(usage(format!("argument {place}: {why}"))),
            Ok(_) if has_scheme || !is_named_like_a_list => Ok(Self {
                name: "argument".into(),
                lines: vec![(place, Listed { url: argument.into(), ..Listed::default() })],
                notes: Vec::new(),
            }),
            _ => Err(usage(format!("{argument}: there is no such file, and it is not a URL"))),
        }
    }
}

#[derive(Default)]
pub struct Tally {
    pub added: usize,
    pub known: usize,
    pub rejected: usize,
    pub added_by_host: BTreeMap<String, u32>,
}

/// Subscribes to all the lists. `each` hears of every answer, and `rejected` of the first lines that could not be used.
pub async fn subscribe(
    node: &Connection,
    lists: Vec<List>,
    options: ImportOptions,
    mut each: impl FnMut(&[Imported]) -> Result<()>,
    rejected: impl Fn(String, &Imported),
) -> Result<Tally> {
    let mut tally = Tally::default();
    for List { name, lines, .. } in lists {
        for chunk in lines.chunks(PER_REQUEST) {
            let sources = chunk.iter().map(|(_, listed)| listed.clone()).collect();
            let answers = node
                .call(Import { sources, by: options.reference.clone(), private: options.is_private })
                .await?
                .answers
                .items;
            for ((line, _), answer) in chunk.iter().zip(&answers) {
                match answer.status {
                    ImportStatus::Added => {
                        tally.added += 1;
                        *tally.added_by_host.entry(urls::typed_host(&answer.url).unwrap_or_default()).or_default() += 1;
                    }
                    ImportStatus::Known => tally.known += 1,
                    ImportStatus::Rejected => {
                        tally.rejected += 1;
                        if tally.rejected <= REJECTED_LINES_SHOWN {
                            rejected(format!("{name}:{line}"), answer);
                        }
                    }
                }
            }
            each(&answers)?;
        }
    }
    Ok(tally)
}
