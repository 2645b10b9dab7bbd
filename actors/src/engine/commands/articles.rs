//! Reading one entry's page on request: for its whole article, or for a correction.

use kibar_core::config::Pages;
use kibar_core::model::article::Article;
use kibar_core::model::entry::StoredEntry;
use kibar_core::model::records::Entry;
use kibar_core::outcome::input::check_full_text;
use kibar_core::outcome::{Context, Parsed, commands, store_article, take_page_again};
use kibar_core::state::State;
use kibar_core::state::rows::CachedPreview;
use kibar_core::text::digest;
use kibar_core::urls;

use super::Commands;
use crate::error::{Error, Result};

impl Commands {
    /// An entry that has its article already costs no request.
    pub async fn extract(&self, url_or_entry: &str, reference: Option<&str>) -> Result<Entry> {
        check_full_text(&self.node.config())?;
        let entry = self.reads.entry_at(url_or_entry, reference).await?;
        if entry.full_content.is_some() {
            return Ok(entry.into_record());
        }
        let id = entry.id;
        let article = self.article_of(&entry).await?;
        self.writer.apply(move |state, context| store_article(state, context, id, &article)).await?;
        self.writer.sync().await?;
        self.reads.entry(&id.to_string())
    }

    /// The **page-corrected** rule, for `refresh ENTRY`.
    pub async fn refresh_entry(&self, url_or_entry: &str) -> Result<Entry> {
        let entry = self.reads.entry_at(url_or_entry, None).await?;
        let url = entry.link().ok_or_else(|| Error::Refused("this entry has no link".into()))?;
        let config = self.node.config();
        if config.policy_for(&url).pages == Pages::Never {
            return Err(Error::Refused("this site's pages are not read, since policy.pages is \"never\"".into()));
        }
        let wants_article = entry.full_content.is_some() && config.policy.full_text;
        let result = self.fetch_page(&url, entry.article == Article::Private, wants_article).await?;
        let Parsed::Page(facts, article) = result.parsed else { return Err(Error::Site(result.fault())) };
        let id = entry.id;
        let take = move |state: &mut State, context: &Context| {
            take_page_again(state, context, id, &facts)?;
            article.iter().flatten().try_for_each(|article| store_article(state, context, id, article))
        };
        self.writer.apply(take).await?;
        self.writer.sync().await?;
        self.reads.entry(&id.to_string())
    }

    /// Many users may ask for one page, so a failure that cost a request is remembered for one `interval`.
    async fn article_of(&self, entry: &StoredEntry) -> Result<String> {
        let url = entry.link().ok_or_else(|| Error::Refused("this entry has no link".into()))?;
        let key = digest(format!("article {}", urls::page_key(&url)));
        let remembered = self.node.store.read(|state| state.previews.cloned(&key))?;
        if let Some(CachedPreview { result: Err(why), fault, .. }) =
            remembered.filter(|it| it.until > self.node.clock.now())
        {
            return Err(fault.map_or(Error::Refused(why), Error::Site));
        }
        let result = self.fetch_page(&url, entry.article == Article::Private, true).await?;
        let (why, fault) = match result.parsed {
            Parsed::Page(_, Some(Ok(article))) => return Ok(article),
            Parsed::Page(_, Some(Err(cause))) => (cause.to_string(), None),
            _ => (result.fault().to_string(), Some(result.fault())),
        };
        if result.trip.is_some() {
            let until = self.node.clock.now() + self.node.config().policy_for(&url).interval.0;
            let failure =
                CachedPreview { until, result: Err(why.clone()), fault: fault.clone(), title: None, url: None };
            self.writer.change(move |state, _| commands::cache_preview(state, key, failure.clone())).await?;
        }
        Err(fault.map_or(Error::Refused(why), Error::Site))
    }
}
