//! Icons: one search for all the feeds that declare an icon or share a site, and one stored copy of each image.

use url::Url;

use super::context::Context;
use super::deletion::record_deletion;
use super::queue::{enqueue, set_timer};
use super::result::{JobResult, Parsed};
use super::sources;
use crate::model::ids::{IconId, SourceId};
use crate::model::job::{Job, Kind, Outcome, Task, Urgency};
use crate::model::records::{DeleteReason, RecordType};
use crate::model::rule::{Rule, Wait};
use crate::sources::icon::{self, ICON_REMEMBERED, Search, StoredIcon};
use crate::sources::source::Source;
use crate::state::State;
use crate::state::rows::{SiteIcon, Timer};
use crate::time::Time;

/// After a good poll: takes the source's icon if that is known, and otherwise has it looked for.
pub(super) fn want_icon(state: &mut State, context: &Context, source: &mut Source, urgency: Urgency) {
    if source.icon_known_until > context.now || !context.config.policy_for(&source.url).icons {
        return;
    }
    let mut fruitless_until = None;
    for Search { key, urls } in icon::searches(source) {
        match state.site_icons.get(&key).cloned() {
            Some(SiteIcon::Known { icon: None, until }) => {
                fruitless_until = fruitless_until.into_iter().chain([until]).min();
                continue;
            }
            Some(SiteIcon::Known { icon: Some(icon), until }) => give_icon(state, context, source, icon, until),
            Some(SiteIcon::Looking { sources, .. }) if sources.contains(&source.id) => {}
            Some(SiteIcon::Looking { untried, mut sources }) => {
                sources.push(source.id);
                state.site_icons.put(key, SiteIcon::Looking { untried, sources });
            }
            None => try_next(state, context, key, urls, vec![source.id], urgency),
        }
        return;
    }
    // Searches that found nothing leave a source the icon that it had.
    source.icon_known_until = fruitless_until.unwrap_or_default();
}

fn try_next(
    state: &mut State,
    context: &Context,
    site: String,
    mut untried: Vec<Url>,
    sources: Vec<SourceId>,
    urgency: Urgency,
) {
    let job = Job::new(Task::Icon(site.clone()), Kind::Icon, untried.remove(0), Wait::new(context.now, Rule::Icons));
    enqueue(state, context, Job { urgency, ..job });
    state.site_icons.put(site, SiteIcon::Looking { untried, sources });
}

pub(super) fn conclude_icon(state: &mut State, context: &Context, site: &String, result: &JobResult) {
    let Some(SiteIcon::Looking { untried, sources }) = state.site_icons.get(site).cloned() else { return };
    let icon = match (&result.parsed, &result.outcome) {
        (Parsed::Icon(icon), _) => Some(keep_icon(state, icon)),
        // Nothing was learnt, so the next good poll asks again.
        (_, Outcome::Denied(denial))
            if denial.rule == Rule::Scope || denial.rule == Rule::RobotsUnreachable && untried.is_empty() =>
        {
            return state.site_icons.delete(site.clone());
        }
        _ if !untried.is_empty() => {
            return try_next(state, context, site.clone(), untried, sources, result.job.urgency);
        }
        _ => None,
    };
    let until = context.now + ICON_REMEMBERED;
    set_timer(state, until, Timer::ForgetIcon(site.clone()));
    state.site_icons.put(site.clone(), SiteIcon::Known { icon, until });
    for id in sources {
        sources::update(state, id, |state, source| want_icon(state, context, source, result.job.urgency));
    }
}

/// Stores the image unless it is there already, and holds it for its site.
fn keep_icon(state: &mut State, icon: &StoredIcon) -> IconId {
    let holders = state.icon_holders.get(&icon.id).copied().unwrap_or(0);
    if holders == 0 {
        state.icons.put(icon.id, icon.clone());
    }
    state.icon_holders.put(icon.id, holders + 1);
    icon.id
}

fn give_icon(state: &mut State, context: &Context, source: &mut Source, icon: IconId, until: Time) {
    source.icon_known_until = until;
    if let Some(&holders) = state.icon_holders.get(&icon) {
        state.icon_holders.put(icon, holders + 1);
    }
    if let Some(old) = source.icon.replace(icon) {
        release_icon(state, context, old, DeleteReason::Expired);
    }
}

pub(super) fn release_icon(state: &mut State, context: &Context, id: IconId, reason: DeleteReason) {
    let Some(&holders) = state.icon_holders.get(&id) else { return };
    if holders > 1 {
        return state.icon_holders.put(id, holders - 1);
    }
    state.icon_holders.delete(id);
    state.icons.delete(id);
    record_deletion(state, context, id, RecordType::Icon, reason);
}

pub(super) fn forget_site_icon(state: &mut State, context: &Context, site: &String) {
    let Some(&SiteIcon::Known { icon, .. }) = state.site_icons.get(site) else { return };
    state.site_icons.delete(site.clone());
    if let Some(icon) = icon {
        release_icon(state, context, icon, DeleteReason::Expired);
    }
}
