//! The public listener and its bot page, and the frame that all pages share. No page has a script.

pub mod bot;
pub mod layout;
pub mod public;
