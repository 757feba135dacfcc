//! The viewer: a page on this machine that plays a file, and shows its error against the source.
//!
//! All decoding and measuring happen here. The page, in `viewer/`, draws what it is sent.

mod clusters;
mod original;
mod picture;
mod scan;
mod server;
mod shot;
mod viewed;

use std::path::{Path, PathBuf};

use serde::Serialize;
use server::Server;
use viewed::Viewed;

use crate::error::{Context, Result};
use crate::io::ReadOptions;

/// What to show, and where.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The clip that the file was made from.
    pub source: Option<PathBuf>,
    /// How to read that. It is read at the file's frame rate.
    pub read: ReadOptions,
    /// A port of 127.0.0.1, or 0 for any free one.
    pub port: u16,
}

/// Where the page is.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "docs/cli.md describes the fields")]
pub struct Report {
    pub input: String,
    pub url: String,
    pub notes: Vec<String>,
}

/// Serves the page until the process ends. `ready` is called once it can be opened.
///
/// The file and its source are opened again when either has changed.
pub fn run(input: &Path, request: &Request, ready: impl FnOnce(&Report) -> Result<()>) -> Result<()> {
    let viewed = Viewed::open(input, request)?;
    let server = Server::bind(request.port).at(format_args!("port {}", request.port))?;
    ready(&Report { input: input.display().to_string(), url: server.url(), notes: viewed.clip.notes.clone() })?;
    server.serve(viewed, || Viewed::open(input, request))
}
