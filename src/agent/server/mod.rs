//! `stormdrop agent`: gives each WebSocket a worker of its own, and passes messages between them.

mod door;

pub use door::Door;

use std::io;
use std::net::{TcpListener, TcpStream};
use std::pin::pin;
use std::sync::Arc;
use std::thread;

use futures_util::future::{Either, select};

use super::protocol::{self, Open, Reply, Request, VERSION};
use super::{Launcher, Link, socket};

const MAX_CONNECTIONS: usize = 512;

pub struct Agent {
    pub door: Door,
    /// One for each worker that a client may use.
    pub launchers: Vec<Launcher>,
    /// For clients that name no number.
    pub threads: Option<u32>,
    /// Clients may bring C or CUDA of their own.
    pub allows_source: bool,
}

impl Agent {
    pub fn serve(self, listener: &TcpListener) {
        let agent = Arc::new(self);
        for stream in listener.incoming().flatten() {
            if Arc::strong_count(&agent) <= MAX_CONNECTIONS {
                let agent = agent.clone();
                _ = thread::Builder::new().spawn(move || agent.attend(stream));
            }
        }
    }

    fn attend(&self, stream: TcpStream) -> io::Result<()> {
        let Some(worker) = self.door.admit(&stream)? else { return Ok(()) };
        let mut client = socket::accept(stream)?;
        let (version, workers) = (env!("CARGO_PKG_VERSION").into(), self.launchers.len() as u32);
        client.outlet.send(protocol::text(&Reply::Hello { protocol: VERSION, version, workers }));
        let last_word =
            pollster::block_on(self.relay(&mut client, &self.launchers[worker % self.launchers.len()]));
        client.outlet.send(protocol::text(&last_word));
        Ok(())
    }

    /// Runs until either end goes, and gives the reason. The worker starts with the first request.
    async fn relay(&self, client: &mut Link, launcher: &Launcher) -> Reply {
        let mut worker: Option<Link> = None;
        loop {
            let arrived = match &mut worker {
                None => Either::Left(client.receive().await),
                Some(worker) => match select(pin!(client.receive()), pin!(worker.receive())).await {
                    Either::Left((request, _)) => Either::Left(request),
                    Either::Right((reply, _)) => Either::Right(reply),
                },
            };
            match arrived {
                Either::Left(Ok(text)) => match Request::read(&text) {
                    Ok(Request::Open(open)) if open.has_native_source() && !self.allows_source => {
                        let reason = "this agent runs a template in C or CUDA only if it is started with --allow-source";
                        client.outlet.send(protocol::text(&Reply::refused(reason)));
                    }
                    Ok(mut request) => {
                        if let Request::Devices { threads, .. } | Request::Open(Open { threads, .. }) =
                            &mut request
                        {
                            *threads = threads.or(self.threads);
                        }
                        worker.get_or_insert_with(|| launcher.start()).outlet.send(protocol::text(&request));
                    }
                    Err(refusal) => client.outlet.send(protocol::text(&refusal)),
                },
                Either::Left(Err(cause)) => return Reply::refused(cause),
                Either::Right(Ok(reply)) => client.outlet.send(reply),
                Either::Right(Err(reason)) => return Reply::Ended { reason },
            }
        }
    }
}
