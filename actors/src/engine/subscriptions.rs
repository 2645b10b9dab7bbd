//! The commands that change what is subscribed, without fetching.

use std::sync::Arc;

use kibar_core::outcome::commands::{self, NewSource};
use kibar_core::outcome::lookup::public_url;
use kibar_core::outcome::{Context, continue_removal};
use kibar_core::parse::list::Listed;
use kibar_core::state::State;
use kibar_core::{limits, text};
use kibar_store::Store;

use super::views::{ImportStatus, Imported, Removed, SourceView};
use crate::crawl::writer::{SOURCES_PER_COMMIT, Writer};
use crate::error::{Error, Result};

#[derive(Clone)]
pub struct Subscriptions {
    pub(super) store: Arc<dyn Store>,
    pub(super) writer: Writer,
}

/// The empty ref stands for none.
pub(super) fn checked_ref(reference: Option<String>) -> Result<String> {
    match reference {
        Some(reference) if reference.is_empty() || reference.len() > limits::NAME_CHARS => {
            Err(Error::Invalid(format!("a ref has 1 to {} bytes", limits::NAME_CHARS)))
        }
        reference => Ok(reference.unwrap_or_default()),
    }
}

/// A line of an import: the source that it names, or the answer that rejects it.
type Line = std::result::Result<NewSource, Imported>;

fn read_line(listed: &Listed, reference: &str) -> Line {
    match public_url(&listed.url) {
        Ok(url) => Ok(NewSource {
            title: listed.title.clone(),
            tags: listed.tags.clone(),
            reference: reference.to_owned(),
            ..NewSource::public(url)
        }),
        Err(error) => {
            // What precedes an @ may be a password.
            let shown = listed.url.rsplit('@').next().and_then(|url| text::line(url, limits::NAME_CHARS));
            let error = Some(error.to_string());
            Err(Imported { url: shown.unwrap_or_default(), id: None, status: ImportStatus::Rejected, error })
        }
    }
}

fn import_line(state: &mut State, context: &Context, line: &Line) -> Imported {
    match line {
        Ok(new) => {
            let subscribed = commands::subscribe(state, context, new);
            let status = ImportStatus::of(&subscribed);
            Imported { url: new.url.to_string(), id: Some(subscribed.source.id), status, error: None }
        }
        Err(rejected) => rejected.clone(),
    }
}

impl Subscriptions {
    /// Subscribes without fetching. There is one answer for each URL, in order.
    pub async fn import(&self, list: Vec<Listed>, reference: Option<String>) -> Result<Vec<Imported>> {
        let reference = checked_ref(reference)?;
        let mut imported = Vec::with_capacity(list.len());
        for part in list.chunks(SOURCES_PER_COMMIT) {
            let lines: Vec<Line> = part.iter().map(|listed| read_line(listed, &reference)).collect();
            let answers = self.writer.apply(move |state, context| {
                lines.iter().map(|line| import_line(state, context, line)).collect::<Vec<_>>()
            });
            imported.extend(answers.await?);
        }
        self.writer.sync().await?;
        Ok(imported)
    }

    /// Drops one ref, or with `None` all of them. A source goes when its last ref does.
    pub async fn remove(&self, id_or_url: String, reference: Option<String>) -> Result<Removed> {
        let unsubscribed = self
            .writer
            .write(move |state, context| commands::unsubscribe(state, context, &id_or_url, reference.as_ref()))
            .await?;
        let id = unsubscribed.id;
        let mut is_finished = !unsubscribed.is_unfinished;
        while !is_finished {
            is_finished = self.writer.apply(move |state, context| continue_removal(state, context, id)).await?;
        }
        self.writer.sync().await?;
        Ok(Removed { id, removed: unsubscribed.refs_left == 0, refs_left: unsubscribed.refs_left })
    }

    /// Has a source polled at its host's next turn. If `is_full`, it is read anew, without validators.
    pub async fn refresh(&self, id_or_url: String, is_full: bool) -> Result<SourceView> {
        let source =
            self.writer.write(move |state, context| commands::refresh(state, context, &id_or_url, is_full)).await?;
        self.writer.sync().await?;
        Ok(SourceView::of(&source, &self.store.publishers()))
    }
}
