//! What the current format works out from its rows and stores beside them, and the older formats lack.

use std::collections::BTreeMap;

use kibar_core::model::ids::SourceId;
use kibar_core::model::whereabouts::Whereabouts;
use kibar_core::politeness::robots::Robots;
use kibar_core::state::rows::HostOrigin;

use crate::error::Result;
use crate::layout::chunks::ChunkEdit;
use crate::layout::keys;
use crate::layout::rows::{Slot, StoredChange};
use crate::layout::view::{Batch, View};

/// The chunks of so many entries are written together.
const ENTRIES_PER_STEP: usize = 20_000;

/// Notes in each entry's slot where its article is.
pub fn locate_entries(batch: &mut Batch) -> Result<()> {
    let mut edits = BTreeMap::<SourceId, ChunkEdit>::new();
    let mut count = 0;
    for row in batch.tree.scan(&keys::blocks()) {
        for (_, change) in row?.1 {
            let StoredChange::Entry(entry) = change else { continue };
            let source = entry.id.source_id();
            let edit = edits.entry(source).or_insert_with(|| ChunkEdit::new(source));
            let Some(slot) = edit.take(batch.tree, entry.id)? else { continue };
            let whereabouts = Whereabouts::of(entry.fields.url.as_deref(), entry.article);
            edit.insert(batch.tree, Slot { whereabouts, ..slot })?;
            count += 1;
        }
        if count >= ENTRIES_PER_STEP {
            write(std::mem::take(&mut edits), batch)?;
            count = 0;
        }
    }
    write(edits, batch)
}

fn write(edits: BTreeMap<SourceId, ChunkEdit>, batch: &mut Batch) -> Result<()> {
    edits.into_values().try_for_each(|edit| edit.write(batch))?;
    batch.apply()
}

/// Has the robots.txt copies say what their files do about models.
pub fn read_content_signals(batch: &mut Batch) -> Result<()> {
    let any = HostOrigin { host: String::new(), origin: String::new() };
    for row in batch.tree.scan(&keys::robots_file(&any).whole_table()) {
        let (key, file) = row?;
        if !file.to_ascii_lowercase().windows(8).any(|word| word == b"ai-input") {
            continue;
        }
        let key = keys::robots(&HostOrigin { host: key.name_at(0), origin: key.name_at(1) });
        let Some(mut copy) = batch.tree.get(&key)? else { continue };
        copy.rules = Robots::parse(&file, &copy.agent);
        batch.put(key, &copy)?;
        batch.apply_if_large()?;
    }
    batch.apply()
}

/// Has each withdrawal cover its article's mobile and AMP addresses too.
pub fn widen_withdrawals(batch: &mut Batch) -> Result<()> {
    let Some(mut publishers) = batch.tree.get(&keys::publishers())? else { return Ok(()) };
    for withdrawal in Vec::from_iter(publishers.withdrawals.all().cloned()) {
        publishers.withdrawals.add(&withdrawal);
    }
    batch.put(keys::publishers(), &publishers)?;
    batch.apply()
}
