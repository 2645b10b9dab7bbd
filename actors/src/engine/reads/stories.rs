//! Listing stories.

use kibar_core::model::ids::StoryId;
use kibar_core::model::records::Story;
use kibar_core::state::all;
use kibar_core::time::Time;
use kibar_store::Store;
use kibar_store::index::{Condition, Index, Kind, Order};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Reads;
use super::paging::{page, position};
use super::searching::Search;
use crate::engine::views::Paged;
use crate::error::Result;

const AFTER_ALL_STORIES: StoryId = StoryId { number: u64::MAX };

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum StoryOrder {
    #[default]
    Newest,
    /// The most sites first.
    Coverage,
    /// By how many sites wrote their own text, each of which counts half after six hours.
    Top,
}

/// All that is given must hold.
#[derive(Clone, Default, PartialEq)]
pub struct StoryFilter {
    pub min_sites: Option<usize>,
    /// When it must have changed last, at the earliest.
    pub since: Option<Time>,
    /// A tag that the operator has given the source of one of its entries.
    pub tag: Option<String>,
    /// Words and phrases in its title, its sites' headlines or its brief.
    pub search: Option<String>,
    pub order: StoryOrder,
}

impl Reads {
    pub async fn stories(&self, filter: StoryFilter, after: Option<String>, limit: usize) -> Result<Paged<Story>> {
        let index = self.node.index.clone();
        self.node
            .list(move |store, _| {
                if filter != StoryFilter::default() {
                    return from_index(&**store, &index, filter, after, limit);
                }
                let stories = store.stories_before(position(after)?.unwrap_or(AFTER_ALL_STORIES));
                page(stories, limit, |story| Ok(Some((story.id.to_string(), story.record()))))
            })
            .await
    }
}

fn from_index(
    store: &dyn Store,
    index: &Index,
    filter: StoryFilter,
    after: Option<String>,
    limit: usize,
) -> Result<Paged<Story>> {
    let after = position(after)?;
    let search = Search::begin(index)?;
    let mut conditions = vec![Condition::Is(Kind::Story)];
    conditions.extend(filter.min_sites.map(Condition::CoveredBy));
    conditions.extend(filter.since.map(Condition::Since));
    conditions.extend(filter.search.filter(|text| !text.trim().is_empty()).map(Condition::Mentions));
    if let Some(tag) = filter.tag {
        conditions.push(Condition::InSources(search.sources(Condition::HasTag(tag))?));
    }
    let order = match filter.order {
        StoryOrder::Newest => Order::Number,
        StoryOrder::Coverage => Order::Merit,
        StoryOrder::Top => Order::Heat,
    };
    let mut hits = search.ask(|index| index.find(&conditions, order, after, limit + 1))?;
    let next = (hits.len() > limit).then(|| hits[limit - 1].place.to_string());
    hits.truncate(limit);
    let stories = store.read(|state| all(hits.iter().map(|hit| state.stories.cloned(&hit.place.story()))))?;
    Ok(Paged { items: stories.iter().flatten().map(|story| story.record()).collect(), next })
}
