//! What a story's entries add up to: its sites, and the reports near its centre, which give its title and its brief.

use std::collections::{HashMap, HashSet};

use super::cluster::{Cluster, Wording};
use super::names::Names;
use crate::model::entry::StoredEntry;
use crate::model::ids::{ArticleKey, EntryId};
use crate::model::records::Outlet;

/// The centre is found among this many reports, the latest of each site.
const REPORTS_READ: usize = 24;
/// A report is near the centre if it is at least this typical, as a share of the most typical one.
const NEAR_THE_CENTRE: f32 = 0.5;
/// It must also disagree with the others' names by less than this.
const MOST_DISAGREEMENT: f32 = 0.5;

/// What a brief may be made from.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub entry: EntryId,
    pub title: String,
    pub summary: Option<String>,
}

impl Report {
    pub fn of(entry: &StoredEntry) -> Option<Self> {
        Some(Self { entry: entry.id, title: entry.fields.title.clone()?, summary: entry.fields.summary.clone() })
    }
}

pub struct Coverage {
    pub articles: usize,
    /// One for each site.
    pub outlets: Vec<Outlet>,
    /// Those near the centre, the most typical first.
    pub reports: Vec<Report>,
    pub image: Option<String>,
}

impl Coverage {
    /// `entries` are in the order in which they joined the story.
    pub fn of(entries: &[&StoredEntry]) -> Self {
        let articles = one_of_each_article(entries);
        let outlets: Vec<(&StoredEntry, Outlet)> =
            articles.iter().filter_map(|entry| Some((*entry, entry.outlet()?))).collect();
        let mut sites = HashSet::new();
        let latest = outlets.iter().rev().filter(|(_, outlet)| sites.insert(&outlet.name)).take(REPORTS_READ);
        let reports = near_the_centre(latest.filter_map(|(entry, _)| Report::of(entry)).collect());
        let central = reports.iter().filter_map(|report| entries.iter().find(|entry| entry.id == report.entry));
        let image = central.chain(entries).find_map(|entry| entry.fields.image.clone());
        let mut sites = HashSet::new();
        let outlets = outlets.into_iter().map(|(_, outlet)| outlet).filter(|outlet| sites.insert(outlet.name.clone()));
        Self { articles: articles.len(), outlets: outlets.collect(), reports, image }
    }
}

/// A site may correct one copy and not another, so the one that was edited last stands for its article.
fn one_of_each_article<'a>(entries: &[&'a StoredEntry]) -> Vec<&'a StoredEntry> {
    let mut places = HashMap::<ArticleKey, usize>::new();
    let mut chosen: Vec<&StoredEntry> = Vec::new();
    for &entry in entries {
        let place = *places.entry(entry.article_key()).or_insert(chosen.len());
        match chosen.get_mut(place) {
            Some(copy) if (entry.edited, entry.fullness()) > (copy.edited, copy.fullness()) => *copy = entry,
            Some(_) => {}
            None => chosen.push(entry),
        }
    }
    chosen
}

fn near_the_centre(latest_first: Vec<Report>) -> Vec<Report> {
    if latest_first.len() < 3 {
        return latest_first.into_iter().rev().collect();
    }
    let mut names = Names::default();
    let mut clusters = Vec::new();
    for report in &latest_first {
        let wording = Wording::of(&report.title, report.summary.as_deref());
        wording.teach(&mut names);
        clusters.push(Cluster::of(&wording));
    }
    let whole = clusters.iter().fold(Cluster::default(), |sum, cluster| sum.with(cluster));
    let vectors = Vec::from_iter(clusters.iter().map(|cluster| cluster.vector(|_| 1.0)));
    let mut ranked: Vec<(f32, Report)> = Vec::new();
    for (place, report) in latest_first.into_iter().enumerate().rev() {
        let others = vectors.iter().enumerate().filter(|(other, _)| *other != place);
        let typicality = others.flat_map(|(_, other)| vectors[place].shared(other)).map(|(_, part)| part).sum();
        if whole.without(&clusters[place]).disagreement(&clusters[place], &names) < MOST_DISAGREEMENT {
            ranked.push((typicality, report));
        }
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let least = ranked.first().map_or(0.0, |(typicality, _)| typicality * NEAR_THE_CENTRE);
    ranked.into_iter().filter(|(typicality, _)| *typicality >= least).map(|(_, report)| report).collect()
}
