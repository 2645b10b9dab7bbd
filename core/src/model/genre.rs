//! Telling opinion pieces and live blogs from reports.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::entry::EntryFields;
use crate::languages::any_has;
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Genre {
    Opinion,
    Live,
}

crate::display::display_as_name!(Genre);

impl Genre {
    /// By an entry's categories, or else by the folders in its link.
    pub fn of_sections(fields: &EntryFields) -> Option<Self> {
        let link = fields.url.as_deref().and_then(|url| url.split(['?', '#']).next());
        let folders =
            link.and_then(|link| link.rsplit_once('/')).into_iter().flat_map(|(start, _)| start.split('/').skip(3));
        fields.categories.iter().map(String::as_str).chain(folders).find_map(Self::of_section)
    }

    fn of_section(name: &str) -> Option<Self> {
        let name = text::fold_accents(name).replace([' ', '_'], "-");
        if any_has(|language| language.opinion_sections, &name) {
            return Some(Self::Opinion);
        }
        any_has(|language| language.live_sections, &name).then_some(Self::Live)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_genre_comes_from_a_category_or_a_folder_and_not_from_a_slug() {
        for (url, category, genre) in [
            ("http://a.test/yazarlar/ilkay/deprem", "", Some(Genre::Opinion)),
            ("http://a.test/world/live/2024/quake", "", Some(Genre::Live)),
            ("http://a.test/1", "Köşe Yazıları", Some(Genre::Opinion)),
            ("http://opinion/news/opinion?from=/live/", "Opinion polls", None),
        ] {
            let fields =
                EntryFields { url: Some(url.into()), categories: vec![category.into()], ..EntryFields::default() };
            assert_eq!(Genre::of_sections(&fields), genre, "{url}");
        }
    }
}
