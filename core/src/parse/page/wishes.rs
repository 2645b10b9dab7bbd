//! The **page-wishes** rule: what a page's robots meta tags and X-Robots-Tag allow us to take from it.

use crate::model::page::PageFacts;

/// The directives that take a value, and so are no bot's name though a colon follows them.
const WITH_VALUE: [&str; 4] = ["max-snippet", "max-image-preview", "max-video-preview", "unavailable_after"];

#[derive(Default)]
pub struct Wishes {
    no_index: bool,
    no_description: bool,
    no_image: bool,
    no_archive: bool,
    pub no_ai: bool,
}

impl Wishes {
    /// Takes in one tag's content or one header's value. A part like `otherbot: noindex` speaks to that bot alone.
    pub fn read(&mut self, directives: &str, agent: &str) {
        let mut is_for_us = true;
        for directive in directives.to_ascii_lowercase().split([',', ';']) {
            let mut directive = directive.trim();
            if let Some((name, rest)) = directive.split_once(':')
                && !WITH_VALUE.contains(&name.trim())
                && !name.trim().contains(' ')
            {
                is_for_us = name.trim().eq_ignore_ascii_case(agent) || matches!(name.trim(), "robots" | "*");
                directive = rest;
            }
            if is_for_us {
                directive.replace(": ", ":").split_whitespace().for_each(|word| self.take(word));
            }
        }
    }

    fn take(&mut self, directive: &str) {
        match directive {
            "noindex" | "none" => self.no_index = true,
            "nosnippet" | "max-snippet:0" => self.no_description = true,
            "noimageindex" | "max-image-preview:none" => self.no_image = true,
            "noarchive" | "nocache" => self.no_archive = true,
            "noai" => self.no_ai = true,
            _ => {}
        }
    }

    pub fn allow_a_copy(&self) -> bool {
        !self.no_index && !self.no_archive
    }

    pub fn apply(&self, facts: PageFacts) -> PageFacts {
        let facts = if self.no_index { PageFacts::default() } else { facts };
        PageFacts {
            description: if self.no_description { None } else { facts.description },
            image: if self.no_image { None } else { facts.image },
            is_withheld: self.no_index || self.no_description || self.no_image,
            refuses_ai: self.no_ai,
            ..facts
        }
    }
}
