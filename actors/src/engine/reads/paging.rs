//! Cutting a listing into pages.

use std::str::FromStr;

use crate::engine::views::Paged;
use crate::error::{Error, Result};

/// Reads the position that an earlier page gave as its `next`.
pub fn position<T: FromStr>(after: Option<String>) -> Result<Option<T>> {
    let invalid = |_| Error::Invalid("`after` is not the `next` of an earlier page".into());
    after.map(|after| after.parse().map_err(invalid)).transpose()
}

/// Takes up to `limit` of the rows that `to_item` turns into an item, which it gives with its position.
pub fn page<Row, Item>(
    rows: impl Iterator<Item = kibar_store::Result<Row>>,
    limit: usize,
    mut to_item: impl FnMut(Row) -> Result<Option<(String, Item)>>,
) -> Result<Paged<Item>> {
    let mut items = Vec::new();
    let mut last_position = None;
    for row in rows {
        let Some((position, item)) = to_item(row?)? else { continue };
        if items.len() == limit {
            return Ok(Paged { items, next: last_position });
        }
        items.push(item);
        last_position = Some(position);
    }
    Ok(Paged { items, next: None })
}

/// As [`page`], but it looks at `most` rows at most. `to_item` gives every row's position.
pub fn page_within<Row, Item>(
    mut rows: impl Iterator<Item = kibar_store::Result<Row>>,
    limit: usize,
    most: usize,
    mut to_item: impl FnMut(Row) -> Result<(String, Option<Item>)>,
) -> Result<Paged<Item>> {
    let mut last_seen = None;
    let mut found = page(rows.by_ref().take(most), limit, |row| {
        let (position, item) = to_item(row)?;
        last_seen = Some(position.clone());
        Ok(item.map(|item| (position, item)))
    })?;
    if found.next.is_none() && rows.next().is_some() {
        found.next = last_seen;
    }
    Ok(found)
}
