//! The commands that change what is subscribed, without fetching.

use kibar_core::model::ids::SourceId;
use kibar_core::outcome::commands::{self, Leaver};
use kibar_core::outcome::edit::{self, Edit};
use kibar_core::outcome::import::{ImportOptions, new_source, shown_when_rejected};
use kibar_core::outcome::input::check_ref;
use kibar_core::outcome::{Context, Stop};
use kibar_core::parse::list::Listed;
use kibar_core::state::{Loaded, State, all};
use kibar_core::urls;

use super::Commands;
use crate::crawl::writer::SOURCES_PER_COMMIT;
use crate::engine::views::{ImportStatus, Imported, Removed, SourceView};
use crate::error::{Error, Result};

fn import_line(state: &mut State, context: &Context, listed: &Listed, options: &ImportOptions) -> Loaded<Imported> {
    Ok(match Stop::split(new_source(state, context, listed, options))? {
        Ok(new) => {
            let subscribed = commands::subscribe(state, context, &new)?;
            Imported {
                url: urls::shown(&new.url, new.credentials.is_some()),
                id: Some(subscribed.source.id),
                status: ImportStatus::of(&subscribed),
                error: None,
                subscription: subscribed.subscription,
            }
        }
        Err(rejection) => Imported {
            url: shown_when_rejected(listed, options),
            id: None,
            status: ImportStatus::Rejected,
            error: Some(rejection.to_string()),
            subscription: None,
        },
    })
}

impl Commands {
    /// Subscribes without fetching. There is one answer for each URL, in order.
    pub async fn import(&self, list: Vec<Listed>, options: ImportOptions) -> Result<Vec<Imported>> {
        check_ref(options.reference.as_deref())?;
        let mut imported = Vec::with_capacity(list.len());
        for part in list.chunks(SOURCES_PER_COMMIT).map(<[_]>::to_vec) {
            let options = options.clone();
            let answers = self.writer.apply(move |state, context| {
                all(part.iter().map(|listed| import_line(state, context, listed, &options)))
            });
            imported.extend(answers.await?);
        }
        self.writer.sync().await?;
        Ok(imported)
    }

    pub async fn edit(&self, id_or_url: String, edit: Edit) -> Result<SourceView> {
        let reference = edit.reference.clone();
        check_ref(reference.as_deref())?;
        let id = self.writer.write(move |state, context| edit::edit(state, context, &id_or_url, &edit)).await?;
        self.writer.sync().await?;
        self.reads.view_by_id(id, reference.as_deref())
    }

    /// A source is removed when its last subscriber leaves.
    pub async fn remove(&self, id_or_url: String, leaver: Leaver) -> Result<Removed> {
        if let Leaver::Ref(reference) = &leaver {
            check_ref(Some(reference))?;
        }
        let removed = self.unsubscribe(id_or_url, leaver).await?;
        self.writer.sync().await?;
        Ok(removed)
    }

    /// Ends all of one ref's subscriptions.
    pub async fn remove_all(&self, reference: String) -> Result<Vec<Removed>> {
        check_ref(Some(&reference))?;
        let mut removed = Vec::new();
        for id in self.node.store.read(|state| state.sources_of_ref(&reference, SourceId::default(), usize::MAX))? {
            match self.unsubscribe(id.to_string(), Leaver::Ref(reference.clone())).await {
                // Another call has ended it meanwhile.
                Err(Error::NotFound(_)) => {}
                answer => removed.push(answer?),
            }
        }
        self.writer.sync().await?;
        Ok(removed)
    }

    async fn unsubscribe(&self, id_or_url: String, leaver: Leaver) -> Result<Removed> {
        let first =
            self.writer.write(move |state, context| commands::unsubscribe(state, context, &id_or_url, &leaver)).await?;
        let id = first.id;
        let mut is_unfinished = first.is_unfinished;
        while is_unfinished {
            is_unfinished =
                self.writer.apply(move |state, context| commands::continue_unsubscribing(state, context, id)).await?;
        }
        Ok(Removed { id, removed: first.is_removed, refs_left: first.refs_left, subscription: first.subscription })
    }
}
