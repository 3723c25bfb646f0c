//! A link over a WebSocket, for either end.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use futures_channel::mpsc::{UnboundedSender, unbounded};
use tungstenite::client::{IntoClientRequest, client_with_config};
use tungstenite::error::CapacityError;
use tungstenite::protocol::{Role, WebSocketConfig};
use tungstenite::{Error, HandshakeError, Message, WebSocket};

use super::protocol::MAX_MESSAGE_BYTES;
use super::{Incoming, Link, Outlet};

/// The longest that either end waits for the other during a handshake, or to be rid of a message.
pub const PATIENCE: Duration = Duration::from_secs(10);

pub fn connect(url: &str) -> Link {
    handshake(url)
        .and_then(|reader| link(reader, Role::Client).map_err(|error| error.to_string()))
        .unwrap_or_else(|cause| {
            let (incoming, inbox) = unbounded();
            _ = incoming.unbounded_send(Err(cause));
            Link { outlet: Box::new(Writer(None)), inbox }
        })
}

/// For a stream whose handshake is done.
pub fn accept(stream: TcpStream) -> io::Result<Link> {
    link(WebSocket::from_raw_socket(Shared::new(stream), Role::Server, Some(config())), Role::Server)
}

fn config() -> WebSocketConfig {
    WebSocketConfig::default()
        .max_message_size(Some(MAX_MESSAGE_BYTES))
        .max_frame_size(Some(MAX_MESSAGE_BYTES))
}

fn handshake(url: &str) -> Result<WebSocket<Shared>, String> {
    let request =
        url.into_client_request().map_err(|error| format!("the agent's address is not valid: {error}"))?;
    if request.uri().scheme_str() != Some("ws") {
        return Err("the command line does not speak wss: reach the agent's own port with ssh -L".into());
    }
    let place =
        format!("{}:{}", request.uri().host().unwrap_or_default(), request.uri().port_u16().unwrap_or(80));
    let stream = TcpStream::connect(&place)
        .and_then(|stream| stream.set_read_timeout(Some(PATIENCE)).map(|()| stream))
        .map_err(|error| format!("no agent answers at {place} ({error}): start `stormdrop agent` there, or forward its port with ssh -L"))?;
    match client_with_config(request, Shared::new(stream), Some(config())) {
        Ok((socket, _)) => Ok(socket),
        Err(HandshakeError::Failure(Error::Http(response))) => {
            let reason = String::from_utf8_lossy(response.body().as_deref().unwrap_or_default());
            let reason: String = reason.lines().next().unwrap_or_default().chars().take(300).collect();
            Err(format!("{place} refused the connection ({}): {reason}", response.status()))
        }
        Err(error) => Err(format!("{place} does not answer as an agent does: {error}")),
    }
}

fn link(reader: WebSocket<Shared>, role: Role) -> io::Result<Link> {
    let shared = reader.get_ref().clone();
    shared.stream.set_read_timeout(None)?;
    shared.stream.set_write_timeout(Some(PATIENCE))?;
    shared.stream.set_nodelay(true)?;
    let (incoming, inbox) = unbounded();
    thread::Builder::new().spawn(move || forward(reader, &incoming))?;
    Ok(Link { outlet: Box::new(Writer(Some(WebSocket::from_raw_socket(shared, role, None)))), inbox })
}

fn forward(mut reader: WebSocket<Shared>, incoming: &UnboundedSender<Incoming>) {
    let cause = loop {
        match reader.read() {
            Ok(Message::Close(Some(frame))) if !frame.reason.is_empty() => break frame.reason.to_string(),
            Ok(Message::Close(_)) => break "the connection was closed".into(),
            Ok(message @ (Message::Text(_) | Message::Binary(_))) => {
                _ = incoming.unbounded_send(Ok(String::from_utf8_lossy(&message.into_data()).into()));
            }
            Ok(_) => {}
            Err(Error::Capacity(CapacityError::MessageTooLong { .. })) => {
                break format!("a message is longer than {MAX_MESSAGE_BYTES} bytes");
            }
            Err(error) => break format!("the connection broke: {error}"),
        }
    };
    _ = incoming.unbounded_send(Err(cause));
    // Closing with unread bytes would reset the connection, and lose the last reply.
    _ = reader.get_ref().stream.set_read_timeout(Some(PATIENCE));
    _ = io::copy(reader.get_mut(), &mut io::sink());
}

struct Writer(Option<WebSocket<Shared>>);

impl Outlet for Writer {
    fn send(&mut self, text: String) {
        if let Some(socket) = &mut self.0
            && socket.send(Message::text(text)).is_err()
        {
            _ = socket.get_ref().stream.shutdown(Shutdown::Both);
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Some(socket) = &mut self.0 {
            _ = socket.close(None);
            _ = socket.get_ref().stream.shutdown(Shutdown::Write);
        }
    }
}

/// One thread reads a stream, and answers pings on it, while another writes. Frames stay whole.
#[derive(Clone)]
struct Shared {
    stream: Arc<TcpStream>,
    writing: Arc<Mutex<()>>,
}

impl Shared {
    fn new(stream: TcpStream) -> Shared {
        Shared { stream: stream.into(), writing: Arc::default() }
    }
}

impl Read for Shared {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self.stream).read(buffer)
    }
}

impl Write for Shared {
    fn write(&mut self, frames: &[u8]) -> io::Result<usize> {
        let _turn = self.writing.lock();
        (&*self.stream).write_all(frames).map(|()| frames.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
