//! How a command reaches the store. A data folder admits one process, so it asks the folder's running node, or else
//! opens the store itself.

use std::fs::{self, File};
use std::io::Write;
use std::net::SocketAddr;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use awc::{Client, ClientRequest, SendClientRequest};
use futures_util::StreamExt;
use kibar_actors::{Engine, Folder, Mode};
use kibar_core::config::Config;
use kibar_core::model::ids::Cursor;
use kibar_core::model::records::{Line, Record};
use serde::{Deserialize, Serialize};
use tokio::signal::unix::{SignalKind, signal};

use crate::api::operation::{Method, Operation};
use crate::api::problem::Problem;
use crate::draft;

const ADDRESS_FILE: &str = "node.json";
/// How long a command waits for another command, or for a node that is starting or stopping.
const BUSY_WAIT: Duration = Duration::from_mins(2);

/// Where the running node listens. It is in a private file in the data folder.
#[derive(Serialize, Deserialize)]
pub struct Address {
    pub address: SocketAddr,
    pub token: String,
}

impl Address {
    pub fn publish(&self, folder: &Path) -> Result<()> {
        draft::write_private(&folder.join(ADDRESS_FILE), &serde_json::to_string(self)?)
    }

    pub async fn of_running_node(folder: &Path) -> Option<Self> {
        let node: Self = serde_json::from_slice(&fs::read(folder.join(ADDRESS_FILE)).ok()?).ok()?;
        tokio::net::TcpStream::connect(node.address).await.is_ok().then_some(node)
    }

    pub fn withdraw(folder: &Path) {
        let _ = fs::remove_file(folder.join(ADDRESS_FILE));
    }

    fn request(&self, method: awc::http::Method, path: &str) -> ClientRequest {
        Client::builder()
            .disable_timeout()
            .finish()
            .request(method, format!("http://{}{path}", self.address))
            .bearer_auth(&self.token)
    }

    async fn read(&self, sent: SendClientRequest, mut each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let lost = |error: &dyn std::fmt::Display| anyhow!("the node at {} did not answer: {error}", self.address);
        let mut response = sent.await.map_err(|error| lost(&error))?;
        if !response.status().is_success() {
            return Err(response.json::<Problem>().await.map_err(|error| lost(&error))?.into_error().into());
        }
        while let Some(chunk) = response.next().await {
            each(&chunk.map_err(|error| lost(&error))?)?;
        }
        Ok(())
    }
}

/// Who holds the data folder.
pub enum Holder {
    We(Folder),
    Node(Address),
}

pub async fn find_holder(path: &Path) -> Result<Holder> {
    let began = Instant::now();
    loop {
        if let Some(folder) = Folder::lock(path)? {
            Address::withdraw(path);
            return Ok(Holder::We(folder));
        }
        if let Some(address) = Address::of_running_node(path).await {
            return Ok(Holder::Node(address));
        }
        ensure!(began.elapsed() < BUSY_WAIT, "another kibar process holds {} and does not answer", path.display());
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// Does some work on the store, and closes it whatever comes of that.
pub async fn connected<T>(config: Config, work: impl AsyncFnOnce(&Connection) -> Result<T>) -> Result<T> {
    let node = Connection::open(config).await?;
    let worked = work(&node).await;
    node.close().await.and(worked)
}

/// As [`connected`]. In a cluster the work may take all shards, so a signal ends it in a way that hands them back.
pub async fn connected_to_fetch<T>(config: Config, work: impl AsyncFnOnce(&Connection) -> Result<T>) -> Result<T> {
    if !config.is_clustered() {
        return connected(config, work).await;
    }
    let work_until_signal = async |node: &Connection| {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            worked = work(node) => worked,
            _ = interrupt.recv() => Err(anyhow!("interrupted")),
            _ = terminate.recv() => Err(anyhow!("terminated")),
        }
    };
    connected(config, work_until_signal).await
}

pub enum Connection {
    Local(Box<Engine>),
    Remote(Address),
}

impl Connection {
    pub async fn open(config: Config) -> Result<Self> {
        Ok(match find_holder(&config.storage.path).await? {
            Holder::We(folder) => Self::Local(Box::new(Engine::open(config, folder, Mode::Command).await?)),
            Holder::Node(address) => Self::Remote(address),
        })
    }

    pub async fn close(self) -> Result<()> {
        match self {
            Self::Local(engine) => Ok(engine.lifecycle.stop().await?),
            Self::Remote(_) => Ok(()),
        }
    }

    pub async fn call<O: Operation>(&self, operation: O) -> Result<O::Reply> {
        let node = match self {
            Self::Local(engine) => return Ok(operation.run(engine).await?),
            Self::Remote(node) => node,
        };
        let sent = match O::METHOD {
            Method::Get => node
                .request(awc::http::Method::GET, &format!("{}?{}", O::PATH, serde_urlencoded::to_string(&operation)?))
                .send(),
            Method::Post => node.request(awc::http::Method::POST, O::PATH).send_json(&operation),
        };
        let mut body = Vec::new();
        node.read(sent, |chunk| Ok(body.write_all(chunk)?)).await?;
        serde_json::from_slice(&body).context("the node's answer cannot be read; is it another version of Kibar?")
    }

    /// Gives each line of an export to `each`. The last is the cursor, which it also returns.
    pub async fn export(&self, since: Option<Cursor>, mut each: impl FnMut(Line) -> Result<()>) -> Result<Cursor> {
        let mut end = None;
        let mut each = |line: Line| {
            end = if let Record::Cursor { cursor } = line.record { Some(cursor) } else { None };
            each(line)
        };
        match self {
            Self::Local(engine) => engine.reads.export(since, None).await?.try_for_each(|line| each(line?))?,
            Self::Remote(node) => {
                let path = format!("/v1/export{}", since.map(|since| format!("?since={since}")).unwrap_or_default());
                let mut pending = Vec::new();
                let split = |chunk: &[u8]| {
                    for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
                        pending.extend(piece);
                        if piece.ends_with(b"\n") {
                            each(serde_json::from_slice(&std::mem::take(&mut pending))?)?;
                        }
                    }
                    Ok(())
                };
                node.read(node.request(awc::http::Method::GET, &path).send(), split).await?;
            }
        }
        end.context("the node broke the export off")
    }

    pub async fn backup(&self, mut file: &File) -> Result<()> {
        match self {
            Self::Local(engine) => Ok(engine.reads.backup(file.try_clone()?).await?),
            Self::Remote(node) => {
                node.read(node.request(awc::http::Method::GET, "/v1/backup").send(), |chunk| Ok(file.write_all(chunk)?))
                    .await
            }
        }
    }
}
