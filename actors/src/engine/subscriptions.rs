//! The commands that change what is subscribed, without fetching.

use kibar_core::http::{Credentials, basic_of};
use kibar_core::ids::SourceId;
use kibar_core::parse::list::Listed;
use kibar_core::publisher::{Request, Wish};
use kibar_core::source::Source;
use kibar_core::{limits, text, urls};
use url::Url;

use super::handle::Engine;
use super::views::{ImportStatus, Imported, PublisherView, Removed, SourceView};
use crate::error::{Error, Result};
use crate::messages::Followup;
use crate::node::Node;
use crate::store::{Read, keys};

/// Sources changed in one batch, so that fetch results get their turn in between.
const SOURCES_PER_BATCH: usize = 512;

/// A URL without credentials, as a person typed it.
pub(super) fn public_url(text: &str) -> Result<Url> {
    match urls::typed(text).map_err(Error::Invalid)? {
        url if basic_of(&url).is_none() => Ok(url),
        _ => Err(Error::Invalid("the URL holds credentials; subscribe to it with `add --private`".into())),
    }
}

/// The empty ref stands for none.
pub(super) fn checked_ref(key: Option<String>) -> Result<String> {
    match key {
        Some(key) if key.is_empty() || key.len() > limits::NAME_CHARS => {
            Err(Error::Invalid(format!("a ref has 1 to {} bytes", limits::NAME_CHARS)))
        }
        key => Ok(key.unwrap_or_default()),
    }
}

pub(super) fn find(store: &impl Read, source: &str) -> Result<Option<Source>> {
    Ok(find_all(store, source)?.into_iter().next())
}

/// The source with this id, or those that have this URL or once had it, the public one first.
fn find_all(store: &impl Read, source: &str) -> Result<Vec<Source>> {
    if let Ok(id) = source.parse() {
        return Ok(Vec::from_iter(store.get(&keys::source(id))?));
    }
    let url = urls::typed(source).map_err(|_| Error::Invalid("this is neither a source's id nor a URL".into()))?;
    let (credentials, url) = (Credentials::read(&url, "").map_err(Error::Invalid)?, urls::bare(url));
    let public = if credentials == Credentials::default() { store.get(&keys::url(&url, None))? } else { None };
    let ids = public.into_iter().chain(store.get(&keys::url(&url, Some(&credentials)))?);
    ids.filter_map(|id| store.get(&keys::source(id)).transpose()).collect()
}

pub(super) fn require(store: &impl Read, source: &str) -> Result<Source> {
    find(store, source)?.ok_or_else(|| Error::NotFound("there is no such source; `kibar sources` lists them".into()))
}

/// The ids of the sources for which `belongs` holds.
pub(super) fn select(node: &Node, belongs: impl Fn(&Source) -> bool) -> Result<Vec<SourceId>> {
    let sources = node.store.scan(&keys::sources());
    sources.filter_map(|source| source.map(|(_, source)| belongs(&source).then_some(source.id)).transpose()).collect()
}

impl Engine {
    /// Subscribes without fetching. There is one answer for each URL, in order.
    pub async fn import(&self, list: Vec<Listed>, by: Option<String>) -> Result<Vec<Imported>> {
        let (by, mut imported) = (checked_ref(by)?, Vec::with_capacity(list.len()));
        for chunk in list.chunks(SOURCES_PER_BATCH) {
            let (chunk, by) =
                (Vec::from_iter(chunk.iter().map(|listed| (public_url(&listed.url), listed.clone()))), by.clone());
            let batch = self.writer.write(move |txn| {
                let one = |(url, listed): (Result<Url>, Listed)| match url {
                    Ok(url) => txn.subscribe(url.clone(), None, &listed, &by).map(|subscribed| {
                        let status = if subscribed.is_new { ImportStatus::Added } else { ImportStatus::Known };
                        Imported { url: url.into(), id: Some(subscribed.source.id), status, error: None }
                    }),
                    Err(error) => {
                        // What precedes an @ may be a password.
                        let url = text::line(listed.url.rsplit('@').next().unwrap_or_default(), limits::NAME_CHARS)
                            .unwrap_or_default();
                        Ok(Imported { url, id: None, status: ImportStatus::Rejected, error: Some(error.to_string()) })
                    }
                };
                chunk.into_iter().map(one).collect::<Result<Vec<_>>>()
            });
            imported.extend(batch.await?);
        }
        Ok(imported)
    }

    /// Drops one ref, or with none all of them. A source goes when its last ref does.
    pub async fn remove(&self, source: String, by: Option<String>) -> Result<Removed> {
        let removal = self.writer.write(move |txn| {
            // One URL may be both a public source and a private one, and then the ref tells which is meant.
            let holds_ref = |source: &Source| by.as_ref().is_some_and(|by| source.refs.contains(by));
            let source =
                find_all(&**txn, &source)?.into_iter().find(holds_ref).map_or_else(|| require(&**txn, &source), Ok)?;
            let (id, mut refs) = (source.id, source.refs.clone());
            refs.retain(|key| by.as_ref().is_some_and(|by| by != key));
            let refs_left = refs.len();
            if refs_left == source.refs.len() {
                return Err(Error::NotFound(format!("source {id} has no such ref")));
            } else if refs_left == 0 {
                txn.remove_source(source)?;
            } else {
                txn.update_source(id, |_, source| {
                    source.refs = refs;
                    Ok(())
                })?;
            }
            Ok(Removed { id, removed: refs_left == 0, refs_left })
        });
        removal.await
    }

    /// Has a source polled at its host's next turn.
    pub async fn refresh(&self, source: String) -> Result<SourceView> {
        let refreshed = self.writer.write(move |txn| {
            let source = require(&**txn, &source)?;
            let refreshed = txn.update_source(source.id, |txn, source| {
                source.refresh(txn.now);
                source.stopped().map_or(Ok(()), |denial| Err(Error::Refused(denial.to_string())))
            });
            Ok(refreshed?.unwrap_or(source))
        });
        Ok(SourceView::of(&refreshed.await?, &self.node.store.publishers()))
    }

    /// Applies a publisher's request, or with `None` clears the site's. Returns the site's sources.
    pub async fn publisher(
        &self,
        site: &str,
        wish: Option<Wish>,
        note: Option<String>,
        purge: bool,
    ) -> Result<Vec<SourceView>> {
        let site = urls::typed_host(site).map_err(Error::Invalid)?.trim_start_matches("*.").to_owned();
        let (name, note) = (site.clone(), note.and_then(|note| text::line(&note, limits::SUMMARY_CHARS)));
        let is_clearing = wish.is_none();
        // The request is stored first: hosts heed it from this moment, however long the sources take to follow.
        let preferred = self.writer.write(move |txn| {
            let (mut publishers, mut preferred) = ((*txn.node.store.publishers()).clone(), None);
            match wish {
                Some(wish) => {
                    if let Wish::Prefer { url } = &wish {
                        preferred = Some(txn.subscribe(public_url(url.as_str())?, None, &Listed::default(), "")?.source.id);
                    }
                    let request = Request { wish, at: txn.wall, note };
                    log::info!(host = name.as_str(), rule = "publisher", request = PublisherView::of(&name, &request).request; "request applied");
                    publishers.set(&name, request);
                }
                None if publishers.clear(&name) => log::info!(host = name.as_str(), rule = "publisher", note; "requests cleared"),
                None => return Err(Error::NotFound(format!("{name} has no requests; `kibar publisher list` shows all"))),
            }
            txn.must_flush = true;
            txn.followups.push(Followup::TellAll);
            txn.put_publishers(publishers).map(|()| preferred)
        });
        let preferred = preferred.await?;
        let is_of_site = move |source: &Source| {
            let was_redirected_here = is_clearing
                && source.is_blocked_at_a_redirect()
                && source.error().is_some_and(|error| error.contains(&site));
            was_redirected_here
                || Some(source.id) == preferred
                || source.homes().any(|url| urls::is_within(urls::host_name(url), &site))
        };
        let mut affected = Vec::new();
        for chunk in self.read(|node| select(node, is_of_site)).await?.chunks(if purge { 1 } else { SOURCES_PER_BATCH })
        {
            let chunk = chunk.to_vec();
            let batch = self.writer.write(move |txn| {
                let publishers = txn.node.store.publishers();
                let sources = chunk.into_iter().filter_map(|id| txn.heed(id, &publishers, purge).transpose());
                sources.map(|source| Ok(SourceView::of(&source?, &publishers))).collect::<Result<Vec<_>>>()
            });
            affected.extend(batch.await?);
        }
        Ok(affected)
    }

    pub fn publishers(&self) -> Vec<PublisherView> {
        self.node.store.publishers().all().map(|(site, request)| PublisherView::of(site, request)).collect()
    }
}
