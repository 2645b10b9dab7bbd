//! Telling a site's own name from a writer's, and from the end of a title.

use unicode_normalization::UnicodeNormalization;
use url::Url;

use crate::limits::NAME_CHARS;
use crate::{text, urls};

const SEPARATORS: [&str; 7] = [" | ", " - ", " – ", " — ", " :: ", " · ", " » "];

pub struct SiteNames(Vec<String>);

/// Equal for `Örnek Gazete` and `ornekgazete`.
fn plain(name: &str) -> String {
    let name: String = name.chars().take(NAME_CHARS).collect();
    text::fold(&name)
        .nfd()
        .filter(|c| c.is_alphanumeric() && !unicode_normalization::char::is_combining_mark(*c))
        .collect()
}

impl SiteNames {
    /// The names that the page gives its site, and those of its address.
    pub fn new<'a>(given: impl Iterator<Item = &'a str>, url: &Url) -> Self {
        let host = urls::host_name(url);
        let domain = urls::owners_domain(url);
        let by_address = [host, domain, domain.split('.').next().unwrap_or(domain)];
        // In `Örnek Gazete - Son Dakika`, a slogan follows the name.
        let given = given.flat_map(|name| {
            let before_slogan = SEPARATORS.iter().filter_map(move |separator| Some(name.split_once(separator)?.0));
            before_slogan.chain([name])
        });
        Self(given.map(plain).chain(by_address.map(plain)).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains(&plain(name.trim_start_matches("www.")))
    }

    /// The title without an ending like ` | News` that the page's own `headline` lacks.
    pub fn strip_beyond<'a>(title: &'a str, headline: &str) -> Option<&'a str> {
        let ending = title.strip_prefix(headline)?;
        SEPARATORS.iter().any(|separator| ending.starts_with(separator)).then(|| &title[..headline.len()])
    }

    /// The title without the site's name at its end.
    pub fn strip<'a>(&self, title: &'a str) -> Option<&'a str> {
        let splits = SEPARATORS.iter().filter_map(|separator| title.rsplit_once(separator));
        splits.filter(|(_, end)| self.has(end)).map(|(start, _)| start).next()
    }
}
