//! The part of the stored data that one decision works on, as plain values.
//!
//! A decision does not say beforehand what it needs. Reading a row that has not been loaded gives [`NotLoaded`], which
//! the decision passes up with `?`. [`State::decide`] then throws the attempt away, has all the rows that were asked for
//! loaded at once, and runs the decision again. A whole batch of results thus costs a few trips to the store, and a
//! decision does no I/O.

pub mod effects;
pub mod numbering;
pub mod rows;
mod selection;
mod table;
mod tables;

pub use selection::{Selection, Selections};
pub use table::{Loaded, NotLoaded, RowChange, Table, all};
pub use tables::*;
