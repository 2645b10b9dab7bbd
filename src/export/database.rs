//! An export as a sled database that opens with no Kibar code.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use kibar_actors::sync_all_within;
use kibar_core::model::ids::Cursor;
use kibar_core::model::records::{Line, Record};

const FORMAT: &str = "1";
const TREES: [&str; 8] =
    ["sources", "subscriptions", "entries", "icons", "stories", "deletes", "entries_by_source", "meta"];

pub struct Database {
    db: sled::Db,
    folder: PathBuf,
    since: Option<Cursor>,
}

pub fn ensure_free(path: &Path) -> Result<()> {
    let is_free = !path.exists() || fs::read_dir(path).is_ok_and(|mut names| names.next().is_none());
    ensure!(is_free, "{} exists already; an export never overwrites", path.display());
    Ok(())
}

impl Database {
    /// `folder` is to have a hidden name until the export is whole.
    pub fn create(folder: &Path, since: Option<Cursor>) -> Result<Self> {
        let db = sled::Config::new().path(folder).cache_capacity(8 << 20).open();
        let db = db.with_context(|| folder.display().to_string())?;
        TREES.into_iter().try_for_each(|tree| db.open_tree(tree).map(drop))?;
        Ok(Self { db, folder: folder.to_owned(), since })
    }

    fn put(&self, tree: &str, key: &str, value: &str) -> Result<()> {
        Ok(self.db.open_tree(tree)?.insert(key, value).map(drop)?)
    }

    pub fn add(&self, line: &Line) -> Result<()> {
        let (tree, id) = match &line.record {
            Record::Source(source) => ("sources", source.id.to_string()),
            Record::Subscription(subscription) => ("subscriptions", subscription.id.to_string()),
            Record::Icon(icon) => ("icons", icon.id.to_string()),
            Record::Story(story) => ("stories", story.id.to_string()),
            Record::Delete(delete) => ("deletes", delete.id.clone()),
            Record::Entry(entry) => {
                let id = entry.id.to_string();
                self.put("entries_by_source", &format!("{}/{}/{id}", entry.source, entry.date()), &id)?;
                ("entries", id)
            }
            Record::Cursor { cursor } => {
                let meta = [
                    ("format", FORMAT.into()),
                    ("since", self.since.map(|since| since.to_string()).unwrap_or_default()),
                    ("cursor", cursor.to_string()),
                    ("from_seq", self.since.map_or(0, |since| since.seq).to_string()),
                    ("to_seq", cursor.seq.to_string()),
                ];
                return meta.iter().try_for_each(|(key, value): &(_, String)| self.put("meta", key, value));
            }
        };
        self.put(tree, &id, &serde_json::to_string(line)?)
    }

    pub fn close(self) -> Result<()> {
        self.db.flush()?;
        drop(self.db);
        // sled lets go of its lock a moment after it is dropped, and until then a consumer could not open it.
        File::open(self.folder.join("db"))?.lock()?;
        Ok(sync_all_within(&self.folder)?)
    }
}
