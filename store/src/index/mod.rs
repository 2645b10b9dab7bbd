//! The index that answers searches, filters, orders and timelines, on either back end.
//!
//! It is a cache of the change sequence. It is built when it is first asked for, and anew whenever it does not fit the
//! store, so it can be deleted at any time.

mod analysis;
mod documents;
mod files;
mod follower;
mod queries;
mod schema;
mod snapshot;
mod typed_text;

pub use follower::{Index, Readiness};
pub use queries::{Condition, Kind};
pub use snapshot::{Copy, Hit, Order, Place, Snapshot};
