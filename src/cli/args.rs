//! Commands and flags. Those that a running node can do take theirs from the API's operations.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, Parser, Subcommand, ValueEnum};
use kibar_core::config::Config;
use kibar_core::model::ids::Cursor;

use crate::api::operations as api;
use crate::failure::usage;
use crate::run::Run;
use crate::{files, logging};

/// Where the settings come from. A running node keeps this, to read them again.
#[derive(Args, Clone)]
pub struct SettingsSource {
    /// The settings [default: ./config.toml if it is there]
    #[arg(long, global = true, env = "KIBAR_CONFIG", value_name = "FILE", help_heading = "Global options")]
    config: Option<PathBuf>,
    /// The data folder, in place of storage.path
    #[arg(long, global = true, value_name = "DIR", help_heading = "Global options")]
    data: Option<PathBuf>,
}

#[derive(Parser)]
#[command(version, about, long_about = None)]
pub struct Cli {
    #[command(flatten)]
    pub settings: SettingsSource,
    /// Print one JSON object a line
    #[arg(long, global = true, help_heading = "Global options")]
    pub json: bool,
    /// The form of the log on standard error
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text", help_heading = "Global options")]
    pub log_format: logging::Format,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Crawl a few sample sites on loopback, and show what each made the engine do
    Demo,
    Run(Run),
    #[command(flatten)]
    OnStore(Box<StoreCommand>),
    /// Give the RFC 9309 verdict on URLs
    Robots(RobotsArgs),
    /// Fill an empty data folder from a backup
    Restore {
        file: PathBuf,
    },
    /// Make a key for signing requests
    Keygen {
        file: PathBuf,
    },
    /// Write the bot page and ips.json as static files
    Publish {
        dir: PathBuf,
    },
    /// Print the checked settings that are in force, secrets hidden
    Config,
    /// Have the running node read its settings again, as SIGHUP does
    Reload,
    /// Print completions for a shell
    Completions {
        shell: clap_complete::Shell,
    },
}

/// These ask the running node, or else open the store.
#[derive(Subcommand)]
pub enum StoreCommand {
    /// Subscribe to OPML files, tables or lists of URLs, without fetching
    Import {
        /// A file, or - for standard input
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// On whose behalf. A source is removed when its last subscriber leaves
        #[arg(long = "ref", value_name = "KEY")]
        by: Option<String>,
        /// Make the new sources private: keep their URLs out of logs and exports
        #[arg(long)]
        private: bool,
    },
    /// Fetch a feed now and subscribe to it; given a web page, find its feed
    Add {
        #[command(flatten)]
        add: api::Add,
        /// Credentials, as lines of `Name: value`, `Bearer TOKEN` or `user:password`
        #[arg(long, value_name = "FILE", requires = "private")]
        auth_file: Option<PathBuf>,
    },
    Discover(api::Discover),
    /// Change a source or a subscription; the source and its entries keep their ids
    Edit {
        #[command(flatten)]
        edit: api::Edit,
        /// Its new credentials, as lines of `Name: value`, `Bearer TOKEN` or `user:password`
        #[arg(long, value_name = "FILE")]
        auth_file: Option<PathBuf>,
    },
    /// Unsubscribe from a source and delete its entries
    Remove {
        /// Its URL or id
        #[arg(required_unless_present = "all")]
        source: Option<String>,
        /// Drop only this ref; the source stays while it has another
        #[arg(long = "ref", value_name = "KEY")]
        by: Option<String>,
        /// Drop the ref from all of its sources
        #[arg(long, requires = "by", conflicts_with = "source")]
        all: bool,
        /// Remove it although refs subscribe to it, and end their subscriptions
        #[arg(long, conflicts_with = "by")]
        everyone: bool,
    },
    Refresh(api::Refresh),
    /// Vet a feed without subscribing to it
    Check {
        #[command(flatten)]
        check: api::Check,
        /// Credentials, as lines of `Name: value`, `Bearer TOKEN` or `user:password`
        #[arg(long, value_name = "FILE")]
        auth_file: Option<PathBuf>,
    },
    Preview(api::Preview),
    Status(api::ShowStatus),
    Sources(api::ListSources),
    /// List the hosts, with their pauses, pace and robots.txt
    Hosts {
        #[command(flatten)]
        list: api::ListHosts,
        /// Lift the host's pause and slowdown, and its sources' Retry-After
        #[arg(long, requires = "host")]
        reset: bool,
    },
    Entries(api::ListEntries),
    Extract(api::Extract),
    Stories(api::ListStories),
    Story(api::EditStory),
    /// What was sent to a host lately
    Requests {
        #[command(flatten)]
        list: api::ListRequests,
        /// Give each day's totals for the last 90 days instead
        #[arg(long)]
        daily: bool,
    },
    Why(api::Explain),
    Trace(api::Trace),
    /// Apply what a publisher asks for
    #[command(subcommand)]
    Publisher(Publisher),
    Withdraw(api::Withdraw),
    /// Write the records that changed, for the reader service
    Export(Export),
    /// Write a portable copy of the whole store
    Backup {
        file: PathBuf,
    },
    Verify(api::Verify),
    Compact(api::Compact),
}

#[derive(Subcommand)]
pub enum Publisher {
    Block(api::Block),
    Slow(api::Slow),
    Prefer(api::Prefer),
    NoBriefs(api::NoBriefs),
    Clear(api::Clear),
    List(api::ListPublishers),
}

#[derive(Args)]
pub struct RobotsArgs {
    /// Read this robots.txt, and touch neither the network nor the store
    #[arg(long)]
    pub file: Option<PathBuf>,
    /// Another token than the bot's name
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// Read the site's robots.txt again, and obey the new copy from now on
    #[arg(long, conflicts_with = "file")]
    pub fresh: bool,
    #[arg(required = true, value_name = "URL")]
    pub urls: Vec<String>,
}

#[derive(Args)]
pub struct Export {
    #[arg(long, default_value = "jsonl")]
    pub format: Format,
    /// Only what changed after the export that ended with this cursor
    #[arg(long, value_name = "CURSOR")]
    pub since: Option<Cursor>,
    /// For OPML: only this ref's subscriptions, with its own titles and tags
    #[arg(long = "ref", value_name = "KEY")]
    pub by: Option<String>,
    /// A file, or for sled a new folder [default: standard output]
    #[arg(long, value_name = "PATH", required_if_eq("format", "sled"))]
    pub out: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Jsonl,
    Sled,
    Opml,
}

impl Cli {
    /// A command's result is its output, so only a run tells of its work in the log.
    pub fn default_log_level(&self) -> &'static str {
        if matches!(self.command, Command::Run(_)) { "info" } else { "warn" }
    }
}

impl SettingsSource {
    /// Names the default file if it is there now. A reload that no longer finds it then fails, and does not apply the
    /// defaults in its place.
    pub fn with_default_file(mut self) -> Self {
        let default = PathBuf::from("config.toml");
        if self.config.is_none() && default.exists() {
            self.config = Some(default);
        }
        self
    }

    pub fn read(&self) -> Result<Config> {
        let path = self.config.as_deref();
        let text = path.map(files::read_text).transpose().map_err(|error| usage(format!("{error:#}")))?;
        let variables =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let folder = path.and_then(Path::parent).unwrap_or(Path::new(""));
        let mut config = Config::load(&text.unwrap_or_default(), folder, variables).map_err(|error| match path {
            Some(path) if error.starts_with("line") => usage(format!("{}, {error}", path.display())),
            _ => usage(error),
        })?;
        config.storage.path = self.data.clone().unwrap_or(config.storage.path);
        Ok(config)
    }
}

impl StoreCommand {
    /// Whether it may need a host's actor.
    pub fn may_fetch(&self) -> bool {
        use StoreCommand::*;
        matches!(
            self,
            Add { .. }
                | Discover(_)
                | Check { .. }
                | Preview(_)
                | Extract(_)
                | Refresh(_)
                | Hosts { reset: true, .. }
                | Publisher(self::Publisher::Prefer(_))
        )
    }
}
