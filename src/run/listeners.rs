//! The node's two listeners, and the file that tells commands where to find it.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};

use actix_web::dev::ServerHandle;
use actix_web::web::Data;
use anyhow::{Context, Result};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use kibar_actors::{Engine, random_bytes};
use kibar_core::config::Config;

use crate::api::tokens::Tokens;
use crate::connection::Address;
use crate::{draft, server, web};

/// A client that takes nothing of its answer for this long is dropped.
const STALLED_AFTER_MILLIS: u32 = 120_000;

pub struct Listeners {
    pub api: SocketAddr,
    pub public: Option<SocketAddr>,
    servers: Vec<ServerHandle>,
    folder: PathBuf,
}

impl Listeners {
    /// A single round takes a free port on loopback, so that it can run beside another node.
    pub fn start(engine: &Engine, is_single_round: bool) -> Result<Self> {
        let config = engine.config();
        let folder = engine.data_folder().to_owned();

        let listener =
            bind(if is_single_round { (Ipv4Addr::LOCALHOST, 0).into() } else { config.api.listen }, "api.listen")?;
        let public = match config.public.listen {
            Some(address) if !is_single_round => Some(bind(address, "public.listen")?),
            _ => None,
        };
        let mut api = listener.local_addr()?;
        let public_address = public.as_ref().map(TcpListener::local_addr).transpose()?;
        if api.ip().is_unspecified() {
            api.set_ip(if api.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        let tokens = Data::new(Tokens::default());
        let mut servers = vec![server::start(engine.clone(), listener, tokens.clone())?];
        servers.extend(public.map(|listener| web::public::start(engine.clone(), listener)).transpose()?);
        let handles = servers.iter().map(|server| server.handle()).collect();
        apply_tokens(&config, &tokens, api, &folder)?;
        servers.into_iter().for_each(|server| drop(actix_rt::spawn(server)));
        let data_folder = folder.clone();
        engine.lifecycle.on_reload(move |config| {
            if let Err(error) = apply_tokens(config, &tokens, api, &data_folder) {
                log::error!(error = format!("{error:#}"); "the new tokens could not be written to the data folder");
            }
        });
        Ok(Self { api, public: public_address, servers: handles, folder })
    }

    /// From now on, commands wait for the store instead of asking this node.
    pub fn withdraw(&self) {
        Address::withdraw(&self.folder);
    }

    /// Lets the requests that are being answered finish.
    pub async fn stop(self) {
        futures_util::future::join_all(self.servers.iter().map(|server| server.stop(true))).await;
    }
}

fn bind(address: SocketAddr, key: &str) -> Result<TcpListener> {
    let listener = TcpListener::bind(address).with_context(|| format!("cannot listen on {address} ({key})"))?;
    // actix-web has no timeout for writing. Each connection inherits this one from its listener.
    rustix::net::sockopt::set_tcp_user_timeout(&listener, STALLED_AFTER_MILLIS)?;
    Ok(listener)
}

/// Puts the tokens of these settings in force, and tells commands where the node listens and which token it takes.
fn apply_tokens(config: &Config, tokens: &Tokens, address: SocketAddr, folder: &Path) -> Result<()> {
    let token = main_token(config, folder)?;
    tokens.replace(token.clone(), config);
    Address { address, token }.publish(folder)
}

fn main_token(config: &Config, folder: &Path) -> Result<String> {
    if let Some(token) = &config.api.token {
        return Ok(token.to_string());
    }
    let path = folder.join("token");
    if let Some(token) = std::fs::read_to_string(&path).ok().filter(|token| !token.trim().is_empty()) {
        return Ok(token.trim().into());
    }
    let token = BASE64_URL_SAFE_NO_PAD.encode(random_bytes::<32>());
    draft::write_private(&path, &format!("{token}\n")).map(|()| token)
}
