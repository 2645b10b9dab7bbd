//! The **page-corrected** rule: reading a page again when its source says that it has changed.

use super::context::Context;
use super::pages::page_job;
use super::queue::{enqueue, set_timer};
use crate::config::Pages;
use crate::model::ids::EntryId;
use crate::model::job::Job;
use crate::model::rule::{Rule, Wait};
use crate::sources::fingerprint::Fingerprint;
use crate::sources::page::{Rereads, Wanted};
use crate::sources::source::Source;
use crate::state::rows::{ArticlePage, Timer};
use crate::state::{Loaded, WritesEntries, all};
use crate::urls;

/// `raised` are the entries whose date of change a document with so many items has raised.
pub(super) fn reread_pages(
    state: &mut impl WritesEntries,
    context: &Context,
    source: &Source,
    raised: &[EntryId],
    items: usize,
) -> Loaded<()> {
    // Some sites stamp every item with the time at which the document was made.
    if raised.len() > 1 && 2 * raised.len() > items {
        return Ok(());
    }
    all(raised.iter().map(|id| reread_page(state, context, source, *id))).map(drop)
}

fn reread_page(state: &mut impl WritesEntries, context: &Context, source: &Source, id: EntryId) -> Loaded<()> {
    let Some(known) = state.fingerprints.cloned(&id)?.filter(|known| known.filled) else { return Ok(()) };
    let Some(mut entry) = state.entries.cloned(&id)? else { return Ok(()) };
    let Some(url) = entry.link().filter(|url| context.config.policy_for(url).pages == Pages::New) else {
        return Ok(());
    };
    let age = context.wall.since(known.first_seen);
    let Some(rereads) = Rereads::next(known.rereads, age, context.now) else { return Ok(()) };
    let key = urls::page_key(&url);
    let waiting = match state.pages.cloned(&key)? {
        Some(ArticlePage::Waiting { entries, .. }) if entries.iter().any(|(waiting, _)| *waiting == id) => {
            return Ok(());
        }
        Some(ArticlePage::Waiting { mut entries, attempts, rest, article_for }) => {
            entries.push((id, Wanted::Again));
            ArticlePage::Waiting { entries, attempts, rest, article_for }
        }
        Some(ArticlePage::Read(facts)) => {
            facts.claim_fields_of(&mut entry);
            let job =
                Job { due: Wait::new(rereads.at(), Rule::PageCorrected), ..page_job(context, source, &entry, url) };
            let article_for = Vec::from_iter((job.wants_article && entry.full_content.is_some()).then_some(id));
            if rereads.at() > context.now {
                set_timer(state, rereads.at(), Timer::Retry(Box::new(job)));
            } else {
                enqueue(state, context, job);
            }
            state.entries_mut().put(id, entry);
            ArticlePage::waiting(vec![(id, Wanted::Again)], article_for)
        }
        Some(ArticlePage::Failed { .. }) | None => return Ok(()),
    };
    state.pages_mut().put(key, waiting);
    state.fingerprints_mut().put(id, Fingerprint { rereads: Some(rereads), ..known });
    Ok(())
}
