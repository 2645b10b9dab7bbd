//! What is read from an article's page.

use serde::{Deserialize, Serialize};

use super::genre::Genre;
use super::records::Author;
use crate::time::Time;

/// What a page says about itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PageFacts {
    pub title: Option<String>,
    pub description: Option<String>,
    pub image: Option<String>,
    pub author: Option<String>,
    #[serde(default)]
    pub authors: Vec<Author>,
    #[serde(default)]
    pub published: Option<Time>,
    #[serde(default)]
    pub canonical: Option<String>,
    /// Whether the page has asked for some of this to be left out.
    #[serde(default)]
    pub is_withheld: bool,
    /// The part of its site that it belongs to.
    #[serde(default)]
    pub section: Option<String>,
    #[serde(default)]
    pub genre: Option<Genre>,
    /// Whether it says `noai`.
    #[serde(default)]
    pub refuses_ai: bool,
}

impl PageFacts {
    pub fn by(authors: Vec<Author>) -> Self {
        Self { author: Author::line(&authors), authors, ..Self::default() }
    }
}
