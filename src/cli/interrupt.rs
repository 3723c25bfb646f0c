//! Ctrl-C, SIGTERM, and the SIGHUP of a closed terminal.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use super::console::say;
use crate::error::Error;

pub const RESUMABLE: &str = "Stopping. The same command resumes.";

/// The first signal asks the tuning to stop, and a later one ends the process.
#[derive(Clone)]
pub struct Interrupt {
    requested: Arc<AtomicBool>,
    hung_up: Arc<AtomicBool>,
}

impl Interrupt {
    /// The notice is printed by another thread, as the device may keep this one waiting.
    pub fn listen(notice: &'static str) -> Result<Interrupt, Error> {
        let [requested, quits_at_once, hung_up] = [(); 3].map(|()| Arc::new(AtomicBool::new(false)));
        let failed = |error| Error::Other(format!("cannot listen for Ctrl-C: {error}"));
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_shutdown(signal, 1, quits_at_once.clone())
                .and_then(|_| flag::register(signal, requested.clone()))
                .map_err(failed)?;
        }
        // Both the terminal and its shell send it, so a second one is no request to quit.
        #[cfg(unix)]
        if !is_under_nohup() {
            for raised in [&hung_up, &requested] {
                flag::register(libc::SIGHUP, raised.clone()).map_err(failed)?;
            }
        }
        let interrupt = Interrupt { requested: requested.clone(), hung_up };
        thread::spawn(move || {
            while !requested.load(Ordering::Relaxed) {
                thread::sleep(Duration::from_millis(100));
            }
            say(notice);
            // Wrappers such as `timeout` deliver one request twice.
            thread::sleep(Duration::from_millis(500));
            quits_at_once.store(true, Ordering::Relaxed);
        });
        Ok(interrupt)
    }

    pub fn request(&self) {
        self.requested.store(true, Ordering::Relaxed);
    }

    pub fn requested(&self) -> bool {
        self.requested.load(Ordering::Relaxed)
    }

    pub fn has_hung_up(&self) -> bool {
        self.hung_up.load(Ordering::Relaxed)
    }
}

#[cfg(unix)]
fn is_under_nohup() -> bool {
    // SAFETY: with no new action, the call only fills in the present one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
