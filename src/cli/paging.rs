//! Following a listing from page to page.

use anyhow::Result;
use kibar_actors::views::Paged;
use kibar_core::limits::API_PAGE;

use super::patience::call_patiently;
use crate::api::operation::Operation;
use crate::api::operations::Listing;
use crate::connection::Connection;
use crate::output::remark;

/// Gives `print` a listing page by page, up to its own limit or else `default_limit`.
pub async fn pages<T, L>(
    node: &Connection,
    mut listing: L,
    default_limit: usize,
    mut print: impl FnMut(&[T]) -> Result<()>,
) -> Result<()>
where
    L: Listing + Operation<Reply = Paged<T>>,
{
    let given = *listing.limit_mut();
    let mut left = given.unwrap_or(default_limit);
    loop {
        *listing.limit_mut() = Some(left.min(API_PAGE));
        let Paged { items, next } = call_patiently(node, listing.clone()).await?;
        print(&items)?;
        left -= items.len();
        if next.is_some() && left == 0 && given.is_none() {
            remark("There are more; see --limit.");
        }
        if next.is_none() || left == 0 {
            return Ok(());
        }
        *listing.after_mut() = next;
    }
}
