//! The playground: a page that this program serves on the loopback address. The page only draws.
//! All arithmetic is done here, and none of the user's files is read or written.

mod guard;
mod race;
mod scene;
mod sliders;
mod training;

use crate::error::{Error, Result};
use serde::de::DeserializeOwned;
use serde_json::json;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tiny_http::{Header, Method, Request, Response, Server};
use training::Training;

/// Requests that are answered at once.
const WORKERS: usize = 6;
const FILES: [(&str, &str, &str); 6] = [
    ("/", "text/html", include_str!("assets/index.html")),
    ("/play.css", "text/css", include_str!("assets/play.css")),
    ("/scene.js", "text/javascript", include_str!("assets/scene.js")),
    ("/controls.js", "text/javascript", include_str!("assets/controls.js")),
    ("/landscape.js", "text/javascript", include_str!("assets/landscape.js")),
    ("/mnist.js", "text/javascript", include_str!("assets/mnist.js")),
];
/// The page can load nothing from elsewhere, and no other page can frame it.
const POLICY: &str = "default-src 'self'; img-src data: blob:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'";

/// A server that is listening.
pub struct Playground {
    server: Server,
    port: u16,
    training: Training,
}

impl Playground {
    /// Listens on this `port` of the loopback address, or with 0 on any free one.
    pub fn new(port: u16) -> Result<Self> {
        let listen = || -> Result<_, Box<dyn std::error::Error + Send + Sync>> {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
            // Connections inherit this. Without it, the end of an answer waits 40 ms.
            socket2::SockRef::from(&listener).set_tcp_nodelay(true)?;
            let port = listener.local_addr()?.port();
            Ok(Self {
                server: Server::from_listener(listener, None)?,
                port,
                training: Training::default(),
            })
        };
        listen().map_err(|cause| Error::Failed(format!("cannot listen on port {port}: {cause}")))
    }

    /// Where the page is.
    pub fn address(&self) -> String {
        format!("http://127.0.0.1:{}/", self.port)
    }

    /// Answers requests until `stop` is set.
    pub fn serve(self, stop: &AtomicBool) {
        let own = Arc::new(self);
        for _ in 0..WORKERS {
            // They are never joined, since a silent client could hold one.
            let own = own.clone();
            std::thread::spawn(move || {
                own.server.incoming_requests().for_each(|request| own.answer(request))
            });
        }
        while !stop.load(Ordering::Relaxed) {
            std::thread::sleep(Duration::from_millis(50));
            own.training.stop_if_unwatched();
        }
        own.training.stop();
        (0..WORKERS).for_each(|_| own.server.unblock());
    }

    fn answer(&self, mut request: Request) {
        let path = request.url().split('?').next().unwrap_or_default().to_owned();
        let (status, kind, body) = match (guard::body(&mut request, self.port), request.method()) {
            (Err((status, why)), _) => (status, "text/plain", why.into()),
            (Ok(body), Method::Post) => match self.call(&path, &body) {
                Ok(Some(text)) => (200, "application/json", text),
                Ok(None) => (404, "text/plain", "There is no such page.".into()),
                Err(error) => {
                    (400, "application/json", json!({ "error": error.to_string() }).to_string())
                }
            },
            _ => match FILES.iter().find(|file| file.0 == path) {
                Some(&(_, kind, text)) => (200, kind, text.into()),
                None => (404, "text/plain", "There is no such page.".into()),
            },
        };
        let headers = [
            ("Content-Type", &*format!("{kind}; charset=utf-8")),
            ("Content-Security-Policy", POLICY),
            ("X-Content-Type-Options", "nosniff"),
            ("Cache-Control", "no-store"),
        ]
        .map(|(name, value)| Header::from_bytes(name, value).expect("it is a header"));
        let response =
            Response::from_data(body).with_status_code(status).with_chunked_threshold(usize::MAX);
        // The tab may have closed.
        let _ = request.respond(headers.into_iter().fold(response, Response::with_header));
    }

    fn call(&self, path: &str, body: &[u8]) -> Result<Option<String>> {
        let answer = match path {
            "/choices" => scene::choices()?,
            "/optimizers" => sliders::of_scene(&read(body)?)?,
            "/race" => return Ok(serde_json::to_string(&race::race(&read(body)?)?).ok()),
            "/command" => json!(training::command(&read(body)?)?),
            "/train" => json!(self.training.start(&read(body)?)?),
            "/progress" => self.training.progress(read(body)?),
            "/stop" => json!(self.training.stop_job(read(body)?)),
            "/read" => self.training.read(read(body)?)?,
            _ => return Ok(None),
        };
        Ok(Some(answer.to_string()))
    }
}

fn read<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(body)
        .map_err(|cause| Error::Usage(format!("the request cannot be read: {cause}")))
}
