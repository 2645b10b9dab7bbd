//! The pages that the binary serves. They have no scripts, and load nothing from elsewhere.

pub mod bot;
mod charts;
mod layout;
pub mod public;
pub mod status;
