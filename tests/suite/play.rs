//! The playground's server. `python/tests/test_play.py` has its page.

use crate::support::Scratch;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::Duration;

struct Server {
    child: Child,
    host: String,
}

impl Server {
    fn start(scratch: &Scratch) -> Self {
        let mut child = scratch
            .command("play --port 0 --no-open")
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let address = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let host = address.strip_prefix("http://").unwrap().trim_end_matches('/').to_owned();
        assert!(host.starts_with("127.0.0.1:"));
        Self { child, host }
    }

    fn send(&self, start: &str, headers: &str, body: &str) -> (u16, String) {
        let (mut stream, mut answer) = (TcpStream::connect(&self.host).unwrap(), String::new());
        write!(
            stream,
            "{start} HTTP/1.1\r\n{headers}Connection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        stream.read_to_string(&mut answer).unwrap();
        (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.into())
    }

    fn own_headers(&self) -> String {
        format!("Host: {0}\r\nOrigin: http://{0}\r\n", self.host)
    }

    fn ask(&self, path: &str, question: &Value) -> Value {
        serde_json::from_str(
            &self.send(&format!("POST /{path}"), &self.own_headers(), &question.to_string()).1,
        )
        .unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn scene(optims: &[&str]) -> Value {
    json!({
        "optims": optims, "rule": "w -= lr*g", "preset": "", "function": "x^2 + 3*y^2", "start": [-1, 2], "steps": 30,
        "range": "", "width": 600, "surface": true, "model": "none", "epochs": 2,
    })
}

#[test]
fn only_its_own_page_is_answered_and_within_limits() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    let (host, own) = (format!("Host: {}\r\n", server.host), server.own_headers());
    let other = format!("{host}Origin: http://other.example\r\n");
    for (start, headers, body, status) in [
        ("GET /", &*host, "", 200),
        ("GET /", "Host: other.example\r\n", "", 403),
        ("GET /", &other, "", 403),
        ("GET /../Cargo.toml", &host, "", 404),
        ("POST /choices", &own, "{}", 200),
        ("POST /choices", &host, "{}", 403),
        ("POST /choices", &other, "{}", 403),
        ("POST /race", &own, "{", 400),
        ("POST /race", &own, &" ".repeat(300_000), 413),
    ] {
        assert_eq!(server.send(start, headers, body).0, status, "{start} with {headers}");
    }
    for (path, key, value) in [
        ("race", "steps", json!(20_001)),
        ("race", "optims", json!(vec!["sgd"; 9])),
        ("race", "start", json!([])),
        ("train", "epochs", json!(201)),
        ("train", "model", json!("99999-99999")),
    ] {
        let mut own = scene(&["sgd"]);
        own[key] = value;
        assert!(server.ask(path, &own)["error"].is_string(), "{key}");
    }
    scratch.write("theirs.rule", "w -= lr*g");
    scratch.write("mine.rule", "w += 1");
    let runs = server.ask(
        "race",
        &scene(&["theirs.rule", "./mine.rule", "sgd:name=theirs.rule", "mine.rule:lr=0.1"]),
    )["runs"]
        .take();
    assert!(runs[0]["error"].is_string() && runs[1]["error"].is_string());
    assert_eq!(runs[2]["points"], runs[3]["points"]);
    assert_eq!(scratch.path("").read_dir().unwrap().count(), 2);
}

#[test]
fn the_commands_that_it_shows_give_the_same_results() {
    let scratch = Scratch::new();
    let (server, scene) = (Server::start(&scratch), scene(&["adam:lr=0.01", "mine.rule:lr=0.02"]));
    scratch.write("mine.rule", scene["rule"].as_str().unwrap());
    let run = |command: &Value| {
        scratch
            .ok(&format!("{} --json", &command.as_str().unwrap()["gradrace ".len()..]))
            .json()
            .remove(0)
    };
    let race = server.ask("race", &scene);
    let endings = run(&race["command"])["endings"].take();
    assert!([0, 1].iter().all(|&own| endings[own]["loss"] == race["runs"][own]["losses"][30]));
    // After one step: the gradient in x and y, and then Adam's mean of it.
    assert_eq!(race["runs"][0]["states"].as_array().unwrap()[..2], [-2.0, 12.0]);
    assert!((race["runs"][0]["states"][3].as_f64().unwrap() - 1.2).abs() < 1e-6);

    let job = server.ask("train", &scene);
    let mut progress = json!({ "seen": 0, "running": true });
    while progress["running"] == true {
        progress = server.ask("progress", &json!({ "job": job, "seen": progress["seen"] }));
    }
    let accuracy =
        run(&server.ask("command", &scene))["optimizers"][1]["accuracy"]["mean"].as_f64().unwrap();
    assert_eq!(progress["rows"][1]["accuracy"], format!("{:.2}%", 100.0 * accuracy));
    assert_eq!(server.ask("read", &json!({ "job": job, "example": 0 }))["answers"][0]["digit"], 7);
}

#[test]
fn training_stops_when_no_page_asks_about_it() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    let mut long = scene(&["adam"; 8]);
    (long["model"], long["epochs"]) = ("conv24x5-pool2-conv32x3-pool2-256".into(), 200.into());
    let job = server.ask("train", &long);
    std::thread::sleep(Duration::from_secs(5));
    let mut progress = json!({ "seen": 0 });
    while !progress["rows"][0]["ending"].is_string() {
        progress = server.ask("progress", &json!({ "job": job, "seen": progress["seen"] }));
    }
    assert_eq!(progress["rows"][0]["ending"], "stopped");
}
