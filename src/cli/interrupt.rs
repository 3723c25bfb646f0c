//! Ctrl-C and SIGTERM.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, thread};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// The first signal asks the tuning to stop, and a later one ends the process.
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// `acknowledge` is called from another thread, as the device may keep this one waiting.
    pub fn listen(acknowledge: impl FnOnce() + Send + 'static) -> io::Result<Interrupt> {
        let [requested, impatient] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_shutdown(signal, 1, impatient.clone())?;
            flag::register(signal, requested.clone())?;
        }
        let interrupt = Interrupt(requested.clone());
        thread::spawn(move || {
            while !requested.load(Ordering::Relaxed) {
                thread::sleep(Duration::from_millis(100));
            }
            acknowledge();
            // Wrappers such as `timeout` deliver one request twice.
            thread::sleep(Duration::from_millis(500));
            impatient.store(true, Ordering::Relaxed);
        });
        Ok(interrupt)
    }

    pub fn requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
