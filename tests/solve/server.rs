//! Serves a folder on loopback, or fails to in a chosen way.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

pub const USER_AND_PASSWORD: &str = "reader:hunter2";

#[derive(Clone, Copy)]
pub enum Behaviour {
    Serve,
    /// Answers 401 without [`USER_AND_PASSWORD`].
    AskForPassword,
    Status(u16),
    /// Takes each request, and never answers.
    Stall,
}

/// It runs until the tests end.
pub struct Server {
    pub address: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// tiny_http can leave one of several connections that arrive together unanswered, and these
    /// clients open many at once. So each gets a thread here.
    pub fn start(root: PathBuf, behaviour: Behaviour) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server =
            Self { address: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (root, requests) = (root.clone(), requests.clone());
                std::thread::spawn(move || answer(&stream, &root, behaviour, &requests));
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn answer(
    mut stream: &TcpStream,
    root: &Path,
    behaviour: Behaviour,
    log: &Mutex<Vec<String>>,
) -> Option<()> {
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
    let head: Vec<_> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
    let [method, url, _] = Vec::from_iter(head.first()?.split(' '))[..] else { return None };
    log.lock().unwrap().push(url.to_owned());
    let has_password =
        head.iter().any(|line| line.ends_with(&BASE64_STANDARD.encode(USER_AND_PASSWORD)));
    // A proxy is sent the whole URL.
    let path = root.join(url.trim_start_matches("http://").split_once('/')?.1);
    let (status, body) = match behaviour {
        Behaviour::Stall => return lines.next().map(drop),
        Behaviour::Status(code) => (code, Vec::new()),
        Behaviour::AskForPassword if !has_password => (401, Vec::new()),
        _ => std::fs::read(if path.is_dir() { path.join("index.html") } else { path })
            .map_or((404, Vec::new()), |bytes| (200, bytes)),
    };
    let headers =
        format!("Content-Type: text/html\r\nContent-Length: {}\r\nConnection: close", body.len());
    write!(stream, "HTTP/1.1 {status} Status\r\n{headers}\r\n\r\n").ok()?;
    stream.write_all(if method == "HEAD" { &[] } else { &body }).ok()
}
