//! The page's files, and the three questions that it asks.

use std::net::{Ipv4Addr, TcpListener};

use serde::Serialize;
use tiny_http::{Header, Request, Response};

use super::picture::Query;
use super::viewed::Viewed;
use crate::error::ErrorKind;

const SCRIPT: &str = "text/javascript";
const TEXT: &str = "text/plain; charset=utf-8";

macro_rules! embed {
    ($name:literal, $type:expr) => {
        ($name, $type, include_str!(concat!("../../../viewer/", $name)))
    };
}

const FILES: [(&str, &str, &str); 10] = [
    embed!("index.html", "text/html"),
    embed!("style.css", "text/css"),
    embed!("main.js", SCRIPT),
    embed!("camera.js", SCRIPT),
    embed!("captions.js", SCRIPT),
    embed!("page.js", SCRIPT),
    embed!("render.js", SCRIPT),
    embed!("sight.js", SCRIPT),
    embed!("timeline.js", SCRIPT),
    embed!("server.js", SCRIPT),
];

/// The page loads nothing from elsewhere, no other site may load what is here, and a port may next serve another clip.
const HEADERS: [(&str, &str); 4] = [
    ("Content-Security-Policy", "default-src 'self'; img-src data:; frame-ancestors 'none'"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-store"),
];

pub struct Server {
    http: tiny_http::Server,
    port: u16,
}

impl Server {
    pub fn bind(port: u16) -> crate::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        // Connections inherit this. Without it, a small frame waits 40 ms for its header to be acknowledged.
        socket2::SockRef::from(&listener).set_tcp_nodelay(true)?;
        let port = listener.local_addr()?.port();
        Ok(Self {
            http: tiny_http::Server::from_listener(listener, None).map_err(|it| ErrorKind::Io.because(it))?,
            port,
        })
    }

    pub fn url(&self) -> String {
        format!("http://{}:{}/", Ipv4Addr::LOCALHOST, self.port)
    }

    pub fn serve(&self, viewed: Viewed, reopen: impl Fn() -> crate::Result<Viewed>) -> crate::Result<()> {
        let mut viewed = Some(viewed);
        loop {
            let request = self.http.recv()?;
            let (status, (kind, body)) = match answer(&request, &mut viewed, &reopen) {
                Ok(found) => (200, found),
                Err((status, message)) => (status, (TEXT, message.into_bytes())),
            };
            let mut response = Response::from_data(body).with_status_code(status).with_chunked_threshold(usize::MAX);
            let headers = HEADERS.into_iter().chain([("Content-Type", kind)]);
            headers.flat_map(|(name, value)| Header::from_bytes(name, value)).for_each(|it| response.add_header(it));
            // A tab that closes midway is no failure.
            _ = request.respond(response);
        }
    }
}

/// Another site could point a name of its own at 127.0.0.1, and so read the clip. The port may be a tunnel's.
fn is_local(request: &Request) -> bool {
    let host = request.headers().iter().find(|header| header.field.equiv("Host"));
    host.and_then(|host| host.value.as_str().split(':').next())
        .is_some_and(|it| ["127.0.0.1", "localhost"].contains(&it))
}

/// A content type and a body, or a status and a message.
type Answer = Result<(&'static str, Vec<u8>), (u16, String)>;

fn answer(request: &Request, viewed: &mut Option<Viewed>, reopen: impl Fn() -> crate::Result<Viewed>) -> Answer {
    if !is_local(request) {
        return Err((403, "open this page as 127.0.0.1 or localhost".into()));
    }
    let (path, query) = request.url().split_once('?').unwrap_or((request.url(), ""));
    let name = path.trim_start_matches('/');
    if !["clip", "errors", "frame"].contains(&name) {
        let found = FILES.iter().find(|file| file.0 == if name.is_empty() { FILES[0].0 } else { name });
        return found.map(|file| (file.1, file.2.into())).ok_or((404, "there is no such page".into()));
    }

    let query: Query = serde_urlencoded::from_str(query).map_err(|error| (400, error.to_string()))?;
    // A sequence has many files to look at, so that is left to the question that the page asks once a second.
    let kept = viewed.take().filter(|viewed| name == "frame" || viewed.is_current());
    let viewed = viewed.insert(kept.map_or_else(reopen, Ok).map_err(refusal)?);
    if query.clip.as_ref().is_some_and(|id| *id != viewed.clip.id) {
        return Err((409, "the clip has been replaced".into()));
    }
    match name {
        "clip" => json(&viewed.clip),
        "errors" => json(&viewed.measured_since(query.index)),
        _ => Ok(("application/octet-stream", viewed.picture(&query).map_err(refusal)?)),
    }
}

fn json(value: &impl Serialize) -> Answer {
    Ok(("application/json", serde_json::to_vec(value).map_err(|error| (500, error.to_string()))?))
}

fn refusal(error: crate::Error) -> (u16, String) {
    (if error.kind() == ErrorKind::BadArgument { 400 } else { 500 }, error.to_string())
}
