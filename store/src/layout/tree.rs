//! What the layout asks of a back end.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::error::Result;
use crate::interface::Rows;

pub type Pair = (Vec<u8>, Vec<u8>);
/// `None` deletes the key.
pub type Writes = BTreeMap<Vec<u8>, Option<Vec<u8>>>;

/// Reads that have no effect but their result, so that they can be repeated.
pub type Reading<'a> = dyn FnMut(&Arc<dyn Tree>) -> Result<()> + 'a;

/// This sorts after every key of the layout.
pub const END: u8 = 0xff;

/// An ordered map of bytes.
pub trait Tree: Send + Sync {
    fn value(&self, key: &[u8]) -> Result<Option<Vec<u8>>>;

    /// The pairs from `start` up to but not including `end`. It may see writes that happen meanwhile.
    fn range(self: Arc<Self>, start: Vec<u8>, end: Vec<u8>, is_backwards: bool) -> Rows<Pair>;

    /// Writes all or nothing.
    fn apply(&self, writes: Writes) -> Result<()>;

    /// For [`View::together`](super::view::View::together). `this` is the tree itself.
    fn read_together(&self, this: &Arc<dyn Tree>, reading: &mut Reading) -> Result<()> {
        reading(this)
    }
}
