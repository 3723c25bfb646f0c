//! Every test of the crate from outside. They are one program, since each more would be compiled and linked apart.
//! `npm test` runs the ignored tests too, where the machine has what they need.

mod architecture;
mod check;
mod cli;
mod common;
mod device;
#[cfg(unix)]
mod differential;
mod fallback;
mod formats;
mod graph;
mod indices;
mod language;
mod lowering;
#[cfg(unix)]
mod native;
mod published;
mod rebuilding;
mod recipes;
mod recordings;
mod templates;
