//! Handing each part of the [`Engine`] what it needs.

use std::sync::Arc;

use actix::Addr;

use super::{Assembly, CrawlActors};
use crate::engine::callbacks::Callbacks;
use crate::engine::discovery::Discovery;
use crate::engine::environment::Environment;
use crate::engine::exports::Exports;
use crate::engine::handle::Engine;
use crate::engine::health::Health;
use crate::engine::hosts::Hosts;
use crate::engine::inquiries::Inquiries;
use crate::engine::lifecycle::Lifecycle;
use crate::engine::listings::Listings;
use crate::engine::maintenance::Maintenance;
use crate::engine::publishers::Publishers;
use crate::engine::records::Records;
use crate::engine::refresh::Refresher;
use crate::engine::reload::Reloader;
use crate::engine::requester::Requester;
use crate::engine::source_viewer::SourceViewer;
use crate::engine::stored_text::StoredText;
use crate::engine::subscriptions::Subscriptions;
use crate::engine::takedowns::Takedowns;
use crate::engine::why::Explainer;
use crate::stories::Stories;
use crate::webhook::Webhook;

impl Assembly {
    pub(super) fn into_engine(
        self,
        crawl: CrawlActors,
        stories: Option<Addr<Stories>>,
        webhook: Option<Addr<Webhook>>,
    ) -> Engine {
        let Self { settings, monitor, shutdown, waiting_commands, memory, .. } = self;
        let Environment { store, clock, data_folder, share, .. } = self.environment;
        let CrawlActors { scheduler, parsers, writer, vital } = crawl;
        let health = Health {
            store: store.clone(),
            settings: settings.clone(),
            clock: clock.clone(),
            monitor: monitor.clone(),
            share: share.clone(),
            vital: vital.into(),
        };
        let viewer = SourceViewer { store: store.clone(), clock: clock.clone(), settings: settings.clone() };
        let listings =
            Listings { store: store.clone(), settings: settings.clone(), clock: clock.clone(), viewer: viewer.clone() };
        let explainer = Explainer {
            store: store.clone(),
            settings: settings.clone(),
            clock: clock.clone(),
            health: health.clone(),
            share: share.clone(),
        };
        let lifecycle = Lifecycle {
            store: store.clone(),
            settings: settings.clone(),
            clock: clock.clone(),
            health: health.clone(),
            writer: writer.clone(),
            scheduler: scheduler.clone(),
            stories,
            webhook,
            share: share.clone(),
            shutdown: shutdown.clone(),
        };
        let requester = Requester {
            settings: settings.clone(),
            clock: clock.clone(),
            writer: writer.clone(),
            scheduler: scheduler.clone(),
            waiting_commands,
            shutdown: shutdown.clone(),
            share: share.clone(),
        };
        let takedowns = Takedowns { store: store.clone(), writer: writer.clone(), clock: clock.clone() };
        Engine {
            reloader: Reloader {
                store: store.clone(),
                writer: writer.clone(),
                settings: settings.clone(),
                clock: clock.clone(),
                scheduler: scheduler.clone(),
                read_settings: Arc::default(),
                follower: Arc::default(),
                is_busy: Arc::default(),
            },
            stored_text: StoredText {
                store: store.clone(),
                writer: writer.clone(),
                settings: settings.clone(),
                clock: clock.clone(),
                seen_at: Arc::default(),
            },
            refresher: Refresher {
                store: store.clone(),
                requester: requester.clone(),
                explainer: explainer.clone(),
                viewer: viewer.clone(),
            },
            records: Records { store: store.clone(), viewer: viewer.clone() },
            inquiries: Inquiries {
                discovery: Discovery {
                    store: store.clone(),
                    settings: settings.clone(),
                    clock: clock.clone(),
                    requester: requester.clone(),
                },
                requester,
                listings: listings.clone(),
                lifecycle: lifecycle.clone(),
                store: store.clone(),
                writer: writer.clone(),
                settings: settings.clone(),
                clock: clock.clone(),
            },
            subscriptions: Subscriptions { store: store.clone(), writer: writer.clone(), viewer: viewer.clone() },
            hosts: Hosts {
                store: store.clone(),
                writer: writer.clone(),
                settings: settings.clone(),
                clock: clock.clone(),
                monitor,
                scheduler,
                share,
            },
            explainer,
            publishers: Publishers {
                store: store.clone(),
                writer: writer.clone(),
                viewer,
                takedowns: takedowns.clone(),
            },
            takedowns,
            exports: Exports { store: store.clone(), shutdown },
            callbacks: Callbacks {
                store: store.clone(),
                settings: settings.clone(),
                clock,
                health: health.clone(),
                writer,
                parsers,
                memory,
            },
            maintenance: Maintenance { store },
            lifecycle,
            listings,
            health,
            settings,
            data_folder,
        }
    }
}
