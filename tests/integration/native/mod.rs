//! The CPU and CUDA targets, workers and the agent.

mod access;
mod arm;
mod check;
mod cpu;
mod cuda;
mod exports;
#[cfg(target_os = "linux")]
mod failing_writes;
#[cfg(target_os = "linux")]
mod faults;
mod final_check;
mod gpu;
mod manual;
mod networks;
mod nvrtc;
mod own_data;
mod own_files;
mod ranged;
mod recipes;
mod resuming;
mod rig;
#[cfg(target_os = "linux")]
mod slurm;
mod state;
mod templates;
mod transfer;
