//! What an agent refuses, while it keeps serving.

use std::io::{Read, Write};
use std::net::TcpStream;

use pollster::block_on;
use serde_json::{Value, json};
use stormdrop::agent::protocol::MAX_MESSAGE_BYTES;
use stormdrop::agent::{Link, socket};

use crate::rig::{Agent, assert_all_timed};
use crate::sandbox::{DENSE, Sandbox, text};

/// The status line of the answer to a handshake, and its body.
fn knock(agent: &Agent, query: &str, headers: &str) -> String {
    let mut stream = TcpStream::connect(("127.0.0.1", agent.port)).unwrap();
    let upgrade = "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==";
    stream
        .write_all(format!("GET /cpu{query} HTTP/1.1\r\n{upgrade}\r\n{headers}\r\n\r\n").as_bytes())
        .unwrap();
    stream.shutdown(std::net::Shutdown::Write).unwrap();
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer).unwrap();
    text(&answer)
}

fn connect(agent: &Agent) -> Link {
    let mut link = socket::connect(&agent.address);
    let hello: Value = serde_json::from_str(&block_on(link.receive()).unwrap()).unwrap();
    assert_eq!((&hello["type"], &hello["protocol"]), (&"hello".into(), &1.into()));
    link
}

fn ask(link: &mut Link, message: impl ToString) -> Value {
    link.outlet.send(message.to_string());
    let replies =
        std::iter::repeat_with(|| serde_json::from_str::<Value>(&block_on(link.receive()).unwrap()).unwrap());
    replies.into_iter().find(|reply| reply["type"] != "working").unwrap()
}

fn open(workload: &str) -> Value {
    json!({"type": "open", "protocol": 1, "device": "cpu", "workload": workload})
}

#[test]
fn a_handshake_needs_the_token_a_loopback_host_and_an_allowed_origin() {
    let agent =
        Agent::start(&Sandbox::new(), "--port 0 --token secret --allow-origin https://example.org/tuner/");
    assert_eq!(agent.address, format!("ws://127.0.0.1:{}/cpu?token=secret", agent.port));
    let from = |origin| format!("Host: localhost:9\r\nOrigin: {origin}");
    for (query, headers, cause) in [
        ("", "Host: localhost".into(), "token is missing"),
        ("?token=", "Host: localhost".into(), "token is wrong"),
        ("?token=secreT", "Host: localhost".into(), "token is wrong"),
        ("?token=secret2", "Host: localhost".into(), "token is wrong"),
        ("?token=secret", "Accept: */*".into(), "Host"),
        ("?token=secret", "Host: rebound.example:80".into(), "Host `rebound.example:80`"),
        ("?token=secret", "Host: localhost.example".into(), "Host"),
        ("?token=secret", from("https://other.example"), "--allow-origin https://other.example"),
        ("?token=wrong", from("http://localhost.example"), "Origin"),
        ("?token=secret", from("http://example.org"), "Origin"),
        ("?token=secret", from("null"), "Origin"),
    ] {
        let answer = knock(&agent, query, &headers);
        assert!(answer.starts_with("HTTP/1.1 403") && answer.contains(cause), "{query} {headers}: {answer}");
    }
    for headers in ["Host: [::1]:2000".into(), from("http://127.0.0.1:5173"), from("https://example.org")] {
        assert!(knock(&agent, "?token=secret", &headers).starts_with("HTTP/1.1 101"), "{headers}");
    }
}

#[test]
fn bad_messages_are_refused_with_a_reason() {
    let sandbox = Sandbox::new();
    let agent = Agent::start(&sandbox, "--port 0");
    let mut link = connect(&agent);
    let kernel = json!({"schedule": {}, "sourceHash": "0"});
    for (message, cause) in [
        ("{\"type\":\n".to_string(), "malformed"),
        ("[".repeat(100_000), "malformed"),
        (json!({"type": "run", "source": "int main() {}"}).to_string(), "unknown variant `run`"),
        (json!({"type": "open", "protocol": 2}).to_string(), "protocol 2"),
        (json!({"type": "time", "kernel": kernel}).to_string(), "no workload is open"),
        (open("output Y[] = X[0]").to_string(), "`X`"),
        (open("input X[2000000000]\noutput Y[] = X[0]").to_string(), "memory limit is 1024 MiB"),
    ] {
        let reply = ask(&mut link, message);
        assert!(reply["type"] == "refused" && reply["reason"].as_str().unwrap().contains(cause), "{reply}");
    }
    assert_eq!(ask(&mut link, open(DENSE))["type"], "opened");
    assert!(
        ask(&mut link, json!({"type": "time", "kernel": kernel}))["reason"]
            .as_str()
            .unwrap()
            .contains("same version")
    );

    let reply = ask(&mut link, " ".repeat(MAX_MESSAGE_BYTES + 1));
    assert!(reply["reason"].as_str().unwrap().contains("longer than 4194304 bytes"), "{reply}");
    assert_all_timed(&sandbox.json(&format!("tune dense.drop --trials 2 --device {}", agent.address)), 2);
}

#[test]
fn the_command_line_names_the_cause_and_never_the_token() {
    let sandbox = Sandbox::new();
    let agent = Agent::start(&sandbox, "--port 0");
    let (wrong, gone) = (format!("{}x", agent.address), Agent::start(&sandbox, "--port 0").address.clone());
    for (address, cause) in [(wrong, "token is wrong"), (gone, "no agent answers")] {
        let output = sandbox.command(&format!("tune dense.drop --device {address}")).output().unwrap();
        let message = text(&output.stderr);
        assert!(output.status.code() == Some(1) && message.contains(cause), "{message}");
        assert!(!message.contains(address.split_once("token=").unwrap().1));
    }
    sandbox.refuse(
        &format!("tune dense.drop --device {}", agent.address.replace("/cpu", "/abacus")),
        &["`abacus`"],
    );
    sandbox.refuse("tune dense.drop --device cpu --size M=100000000", &["memory limit"]);
}
