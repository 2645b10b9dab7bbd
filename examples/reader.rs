//! A reader service in miniature, with no Kibar code: it applies sled exports in order to a database of its own, and
//! prints each source's newest entries.
//!
//! ```text
//! cargo run --example reader -- EXPORTS_DIR OWN_DB
//! ```

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;

use serde_json::Value;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Each tree of an export, and the `type` of its records.
const TREES: [(&str, &str); 5] = [
    ("sources", "source"),
    ("subscriptions", "subscription"),
    ("entries", "entry"),
    ("icons", "icon"),
    ("stories", "story"),
];

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, exports, own] = &arguments[..] else { return Err("usage: reader EXPORTS_DIR OWN_DB".into()) };
    print!("{}", catch_up(exports.as_ref(), own.as_ref())?);
    Ok(())
}

/// Applies the exports that are new, and lists the newest entries.
pub fn catch_up(exports: &Path, own: &Path) -> Result<String> {
    let own = sled::open(own)?;
    let mut names = std::fs::read_dir(exports)?
        .map(|entry| Ok(entry?.file_name().display().to_string()))
        .collect::<Result<Vec<_>>>()?;
    names.sort();
    let applied = text(&own, "applied")?;
    // An export that is still being written has a name that begins with a dot.
    for name in names.iter().filter(|name| !name.starts_with('.') && **name > applied) {
        apply(&sled::open(exports.join(name))?, &own)?;
        own.insert("applied", name.as_str())?;
        own.flush()?;
    }
    newest(&own)
}

fn text(tree: &sled::Tree, key: &str) -> Result<String> {
    Ok(String::from_utf8(tree.get(key)?.unwrap_or_default().to_vec())?)
}

/// Applying an export twice does no harm, so a crash in here needs no care.
fn apply(export: &sled::Db, own: &sled::Db) -> Result<()> {
    let meta = export.open_tree("meta")?;
    let from: u64 = text(&meta, "from_seq")?.parse()?;
    let to: u64 = text(&meta, "to_seq")?.parse()?;
    let have = text(own, "seq")?.parse().unwrap_or(0);
    if text(&meta, "since")?.is_empty() {
        TREES.iter().try_for_each(|(_, kind)| own.open_tree(kind)?.clear())?;
    } else if from > have {
        return Err("an export is missing; start again from `kibar export --format sled`".into());
    } else if to <= have {
        return Ok(());
    }
    // Deletions go first, since an icon that was deleted can come back under the same id.
    for json in export.open_tree("deletes")?.iter().values() {
        let delete: Value = serde_json::from_slice(&json?)?;
        own.open_tree(delete["of"].as_str().unwrap_or_default())?.remove(delete["id"].as_str().unwrap_or_default())?;
    }
    for (tree, kind) in TREES {
        let ours = own.open_tree(kind)?;
        export
            .open_tree(tree)?
            .iter()
            .try_for_each(|record| record.and_then(|(id, json)| ours.insert(id, json).map(drop)))?;
    }
    own.insert("seq", to.to_string().as_str())?;
    Ok(())
}

fn newest(own: &sled::Db) -> Result<String> {
    let field = |record: &Value, names: [&str; 2]| {
        names.iter().find_map(|name| record[name].as_str()).unwrap_or_default().to_owned()
    };
    let mut by_source = BTreeMap::<String, Vec<String>>::new();
    for json in own.open_tree("entry")?.iter().values() {
        let entry: Value = serde_json::from_slice(&json?)?;
        let lines = by_source.entry(field(&entry, ["source", "id"])).or_default();
        lines.push(format!("  {}  {}\n", field(&entry, ["published", "first_seen"]), field(&entry, ["title", "url"])));
        lines.sort_by(|a, b| b.cmp(a));
        lines.truncate(3);
    }
    let mut listing = String::new();
    for json in own.open_tree("source")?.iter().values() {
        let source: Value = serde_json::from_slice(&json?)?;
        listing += &format!("{}\n", field(&source, ["title", "url"]));
        listing.extend(by_source.remove(&field(&source, ["id", "id"])).unwrap_or_default());
    }
    Ok(listing)
}
