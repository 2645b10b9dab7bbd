//! The **icons** rule: where a site's icon is looked for, and what counts as one.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::model::ids::IconId;
use crate::model::records::Icon;
use crate::sources::source::Source;
use crate::time::{Time, days};
use crate::urls;

pub const ICON_REMEMBERED: Duration = days(30);
const ICON_PATHS: [&str; 3] = ["/favicon.ico", "/apple-touch-icon.png", "/apple-touch-icon-precomposed.png"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredIcon {
    pub id: IconId,
    pub url: String,
    pub media_type: String,
    #[serde(with = "serde_bytes")]
    pub image: Vec<u8>,
}

impl StoredIcon {
    pub fn into_record(self) -> Icon {
        Icon { id: self.id, url: self.url, media_type: self.media_type, data: BASE64_STANDARD.encode(self.image) }
    }
}

/// One search for an icon, whose result all the sources that make it share.
pub struct Search {
    /// The URL that a feed declares, or the origin of a site.
    pub key: String,
    pub urls: Vec<Url>,
}

/// The searches for a source's icon, in order: its own, and then its site's.
pub fn searches(source: &Source) -> impl Iterator<Item = Search> + use<> {
    let site = source.about.site.as_ref().and_then(|site| site.url.parse().ok()).unwrap_or_else(|| source.url.clone());
    let usual = ICON_PATHS.map(|path| urls::on_origin(&site, path));
    // An icon's URL is exported, and one that a private feed declares may hold its secret.
    let declared = if source.is_private() { None } else { source.about.declared_icon.as_ref() };
    let declared = declared.and_then(|url| url.parse().ok()).map(urls::bare).filter(|url| *url != usual[0]);
    let own = declared.map(|url| Search { key: url.to_string(), urls: vec![url] });
    own.into_iter().chain([Search { key: urls::origin(&site), urls: usual.into() }])
}

/// Notes the icon that a feed declares. Another one is fetched at once, but a changing query makes no other.
pub fn declare(source: &mut Source, icon: Option<&Url>) {
    let without_query = |url: &str| url.split('?').next().map(String::from);
    let declared = icon.map(Url::to_string);
    if declared.as_deref().map(without_query) != source.about.declared_icon.as_deref().map(without_query) {
        source.about.icon_known_until = Time::default();
    }
    source.about.declared_icon = declared;
}

/// The icon, if the bytes are a raster image. SVG is left out, since it can carry scripts.
pub fn recognise(url: &Url, bytes: &[u8]) -> Option<StoredIcon> {
    let kind = infer::get(bytes).filter(|kind| kind.matcher_type() == infer::MatcherType::Image)?;
    let hash = u128::from_be_bytes(*digest(&SHA256, bytes).as_ref().first_chunk()?);
    Some(StoredIcon {
        id: IconId { hash },
        url: url.to_string(),
        media_type: kind.mime_type().to_owned(),
        image: bytes.to_vec(),
    })
}
