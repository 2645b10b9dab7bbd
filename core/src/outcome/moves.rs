//! The **redirect** rule's moves: a source takes a new URL and keeps its id.

use url::Url;

use super::context::Context;
use super::queue::enqueue;
use super::result::JobResult;
use super::sources;
use crate::model::ids::SourceId;
use crate::model::job::{Job, Kind, Task};
use crate::model::records::SourceKind;
use crate::model::rule::{Rule, Wait};
use crate::sources::source::Source;
use crate::state::State;
use crate::state::effects::LogLine;
use crate::time::Time;

/// Gives the source the URL, or holds it if another source has that URL.
pub(super) fn move_to(state: &mut State, source: &mut Source, url: Url) {
    let address = source.address_at(&url);
    if let Some(other) = state.addresses.get(&address).filter(|other| **other != source.id) {
        // It gives way only to a source that is polled itself.
        source.moved_onto = state.sources.get(other).filter(|other| other.stopped().is_none()).map(|other| other.id);
        return;
    }
    source.former_urls.retain(|former| *former != url);
    source.former_urls.push(std::mem::replace(&mut source.url, url));
    state.addresses.put(address, source.id);
}

/// After a poll: has the address tried that the feed says it has moved to.
pub(super) fn try_new_address(state: &mut State, context: &Context, source: &Source) {
    let Some(address) = source.new_address.as_ref().filter(|address| address.not_before <= context.now) else { return };
    let due = Wait::new(context.now, Rule::Redirect);
    let job = Job::new(Task::NewAddress(source.id), Kind::Feed, address.url.clone(), due);
    // With one date for all, a request that still waits is not queued twice.
    enqueue(state, context, Job { dated: Time::default(), credentials: source.credentials.clone(), ..job });
}

pub(super) fn conclude_new_address(state: &mut State, context: &Context, id: SourceId, result: &JobResult) {
    sources::update(state, id, |state, source| {
        let Some(mut address) = source.new_address.take() else { return };
        if let Some(objection) = objection(source, result) {
            address.failed(result.retry_after(), context.now, context.jitter);
            state.effects.log.push(LogLine {
                source: Some(id),
                url: Some(result.job.shown_url()),
                until: Some(address.not_before),
                error: Some(objection),
                ..LogLine::info(
                    "the feed's new address is not taken",
                    context.config.owner_of(&source.url),
                    Rule::Redirect,
                )
            });
        } else if address.succeeded() {
            // The old address's validators mean nothing at the new one.
            source.validators = Default::default();
            return move_to(state, source, address.url);
        }
        source.new_address = Some(address);
    });
}

/// Why the answer from a source's new address is no reason to move there.
fn objection(source: &Source, result: &JobResult) -> Option<String> {
    let Some(document) = result.parsed.document() else { return Some(result.cause()) };
    if document.kind != SourceKind::Feed {
        return Some("it is a sitemap, not a feed".into());
    }
    let leads_back = result.job.hop.url == source.url || document.new_address.as_ref() == Some(&source.url);
    leads_back.then(|| "it leads back to the old address".into())
}
