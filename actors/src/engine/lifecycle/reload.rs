//! Changing the settings of a running node.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use kibar_core::config::Config;
use kibar_core::model::ids::SourceId;
use kibar_core::outcome::{self, Context, run};
use kibar_core::politeness::host::backoff::Refusals;
use kibar_core::politeness::host::message::HostMessage;
use kibar_core::state::State;
use kibar_store::SourceScope;
use tokio::sync::Mutex;

use super::Lifecycle;
use crate::crawl::scheduler::{AwaitStored, Order};
use crate::engine::views::Reloaded;
use crate::error::{Error, Result};
use crate::settings::{Settings, load_signer, read_former_owners};

type ReadSettings = Box<dyn Fn() -> Result<Config, String> + Send + Sync>;

type FollowSettings = Box<dyn Fn(&Config) + Send + Sync>;

#[derive(Default)]
pub struct Reloading {
    read_settings: OnceLock<ReadSettings>,
    follower: OnceLock<FollowSettings>,
    is_busy: Mutex<()>,
}

impl Lifecycle {
    /// Says where the settings come from. Only a running node has that.
    pub fn read_settings_with(&self, read: impl Fn() -> Result<Config, String> + Send + Sync + 'static) {
        let _ = self.reloading.read_settings.set(Box::new(read));
    }

    /// Has a part outside the engine told of new settings, before the reload answers.
    pub fn on_reload(&self, follow: impl Fn(&Config) + Send + Sync + 'static) {
        let _ = self.reloading.follower.set(Box::new(follow));
    }

    /// Reads the settings again. Bad ones change nothing.
    pub async fn reload(&self) -> Result<Reloaded> {
        let this = self.clone();
        // As a task of its own, it is finished even if whoever asked hangs up.
        let reloaded = actix::spawn(async move { this.read_and_apply().await }).await.map_err(|_| Error::Stopping)?;
        match &reloaded {
            Ok(Reloaded { applied, needs_restart, .. }) => {
                log::info!(applied = applied.join(","); "settings reloaded");
                if !needs_restart.is_empty() {
                    log::warn!(settings = needs_restart.join(","); "these changes need a restart");
                }
            }
            Err(error @ (Error::Invalid(_) | Error::Refused(_))) => {
                log::warn!(error:%; "the settings are not reloaded, and the old ones stay in force");
            }
            Err(error) => log::warn!(error:%; "the reload has broken off; `kibar config` shows what is in force"),
        }
        reloaded
    }

    async fn read_and_apply(&self) -> Result<Reloaded> {
        let _one_at_a_time = self.reloading.is_busy.lock().await;
        let read = self.reloading.read_settings.get().ok_or_else(|| Error::Refused("no node is running".into()))?;
        let written = read().map_err(Error::Invalid)?;
        let old = self.node.settings.get();
        let config = Arc::new(old.config.reloaded(&written).map_err(Error::Invalid)?);
        let mut new =
            Settings { signer: load_signer(&config)?.map(Arc::new), config: config.clone(), ..Settings::clone(&old) };
        if !config.has_same_owners(&old.config) {
            let handed_over = self.hand_over(&old, &mut new).await;
            // Whatever has failed, the node must not be left silent.
            self.node.settings.set(Settings { is_sending: true, ..Settings::clone(&self.node.settings.get()) });
            self.crawl.scheduler.do_send(Order::TellAll(HostMessage::Reconsider));
            handed_over?;
        }
        let mut applied = old.config.differences(&config);
        if config.bot.signing_keys == old.config.bot.signing_keys && key_ids(&new) != key_ids(&old) {
            applied.push("bot.signing_keys".into());
        }
        self.node.settings.set(new);
        if let Some(follow) = self.reloading.follower.get() {
            follow(&config);
        }
        self.crawl.writer.apply(run::announce_reload).await?;
        if config.policy != old.config.policy
            || config.hosts != old.config.hosts
            || config.bot.name != old.config.bot.name
        {
            self.reschedule().await?;
        }
        let roster = self.node.leases.roster();
        let names = |is_this: bool| {
            let members = roster.crawling().filter(move |member| (member.id == self.node.leases.node()) == is_this);
            members.map(|member| member.profile.name.clone())
        };
        let needs_restart = config.differences(&written);
        Ok(Reloaded { applied, needs_restart, node: names(true).next(), not_reached: names(false).collect() })
    }

    /// Gives hosts to their new actors. Nothing is in flight meanwhile, so no host has two actors that send.
    async fn hand_over(&self, old: &Settings, new: &mut Settings) -> Result<()> {
        self.node.settings.set(Settings { is_sending: false, ..old.clone() });
        self.crawl.scheduler.send(AwaitStored).await?;
        self.crawl.writer.sync().await?;
        let now = self.node.clock.now();
        let config = new.config.clone();
        let (former_owners, queues) = self
            .node
            .in_background(move |store| {
                let firsts = store.first_of_each_queue()?.into_iter();
                let may_change = |host: &String, owner: String| host.starts_with("*.") || owner != *host;
                let queues =
                    firsts.filter(|(host, job)| may_change(host, config.owner_of(&job.hop.url))).map(|(host, _)| host);
                Ok((read_former_owners(&**store, &config, now)?, queues.collect::<BTreeSet<String>>()))
            })
            .await?;
        new.former_owners = former_owners.into();
        new.recovered_at = now;
        self.node.settings.set(Settings { is_sending: false, ..new.clone() });
        for host in queues {
            self.crawl.writer.apply(move |state, context| outcome::reassign_queue(state, context, &host)).await?;
        }
        Ok(())
    }

    /// Moves the polls that the new intervals do not allow where they are.
    async fn reschedule(&self) -> Result<()> {
        let settings = self.node.settings.get();
        let config = settings.config.clone();
        let now = self.node.clock.now();
        let candidates = self.node.in_background(move |store| {
            let mut ids = Vec::new();
            for source in store.sources(SourceScope::All, SourceId::default()) {
                let mut source = source?;
                let before = source.schedule.next;
                source.follow_policy(&config.policy_for(&source.url), &Refusals::default(), now);
                if source.schedule.next != before {
                    ids.push(source.id);
                }
            }
            Ok(ids)
        });
        let reschedule = move |state: &mut State, context: &Context, id| {
            run::reschedule(state, context, &settings.former_owners, id)
        };
        self.crawl.writer.apply_to_each(&candidates.await?, reschedule).await?;
        Ok(())
    }
}

fn key_ids(settings: &Settings) -> Vec<&String> {
    settings.signer.iter().flat_map(|signer| &signer.keys).map(|key| &key.id).collect()
}
