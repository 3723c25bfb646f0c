//! The worker's child, which opens a device and runs kernels on it.

use std::io;
use std::rc::Rc;
use std::sync::mpsc;
use std::thread;

use super::memory::Limit;
use super::say;
use super::session::Session;
use crate::agent::process::read_line;
use crate::device::{Accelerator, cpu, cuda, webgpu};
use crate::hardware::{Hardware, Unsupported};
use crate::measure::remote::protocol::{self, Device, Open, Reply, Request};
use crate::measure::{AcceleratorMeasurer, CpuMeasurer, Measurer};
use crate::subject::{Arrays, Subject};

pub async fn run() {
    let mut requests = requests();
    let reply = match requests.next() {
        Some(Request::Devices { threads, .. }) => Reply::Devices { devices: list_devices(threads).await },
        Some(Request::Open(open)) => match serve(open, requests).await {
            Ok(()) => return,
            Err(refusal) => refusal,
        },
        _ => Reply::refused("no workload is open"),
    };
    _ = say(&protocol::text(&reply));
}

/// What this machine can tune on, and why not the rest.
async fn list_devices(threads: Option<u32>) -> Vec<Device> {
    let describe = |id: &str, found: Result<Hardware, String>| Device {
        id: id.into(),
        unavailable: found.clone().err(),
        hardware: found.ok(),
    };
    let adapter = webgpu::open(None).await;
    vec![
        describe("cpu", cpu::Device::open(threads).map(|device| device.hardware().clone())),
        describe("cuda", cuda::Device::open().map(|device| device.hardware().clone())),
        describe("webgpu", adapter.map(|device| device.hardware().clone())),
    ]
}

async fn serve(open: Open, requests: impl Iterator<Item = Request>) -> Result<(), Reply> {
    let subject = open.subject().map_err(Reply::refused)?;
    subject.check_device(&open.device).map_err(Reply::refused)?;
    let limit = Limit::for_subject(&subject).map_err(Reply::refused)?;
    let (subject, seed, inputs) = (&subject, open.seed, &open.inputs(&subject).map_err(Reply::refused)?);
    match open.device.as_str() {
        "cpu" => {
            let device = cpu::Device::open(open.threads).map_err(Reply::unavailable)?;
            let measurer = CpuMeasurer::new(device, subject, seed, inputs, open.cold_bytes);
            answer(subject, limit, (measurer, None), requests).await
        }
        "cuda" => {
            let device = cuda::Device::open().map_err(Reply::unavailable)?;
            answer(subject, limit, on_gpu(device, subject, &open, inputs), requests).await
        }
        "webgpu" => {
            let device = webgpu::open(open.restriction).await.map_err(Reply::unavailable)?;
            answer(subject, limit, on_gpu(device, subject, &open, inputs), requests).await
        }
        other => {
            Err(Reply::refused(format!("there is no device `{other}`; choose from cpu, cuda and webgpu")))
        }
    }
}

/// A measurer, and the id of its GPU.
fn on_gpu<D: Accelerator>(
    device: D,
    subject: &Subject,
    open: &Open,
    inputs: &Rc<Arrays>,
) -> (Result<AcceleratorMeasurer<D>, Unsupported>, Option<String>) {
    let gpu = device.gpu_id();
    let measurer = AcceleratorMeasurer::new(device, subject, open.seed, inputs);
    (measurer.map(|measurer| measurer.with_cold_bytes(open.cold_bytes)), gpu)
}

async fn answer(
    subject: &Subject,
    limit: Limit,
    (measurer, gpu): (Result<impl Measurer, impl ToString>, Option<String>),
    requests: impl Iterator<Item = Request>,
) -> Result<(), Reply> {
    let measurer = measurer.map_err(Reply::refused)?;
    let hardware = measurer.hardware().clone();
    let mut session = Session::new(subject, measurer, limit).map_err(Reply::refused)?;
    _ = say(&protocol::text(&Reply::Opened { hardware: hardware.into(), gpu }));
    for request in requests {
        let (Ok(reply) | Err(reply)) = session.answer(request).await;
        _ = say(&protocol::text(&reply));
    }
    Ok(())
}

/// When stdin ends the supervisor is gone, so this process cleans up and goes too, even from inside a kernel.
fn requests() -> impl Iterator<Item = Request> {
    #[cfg(unix)]
    outlive_signals();
    let (sender, requests) = mpsc::channel();
    thread::spawn(move || {
        while let Some(Ok(line)) = read_line(&mut io::stdin().lock()) {
            Request::read(&line).into_iter().for_each(|request| _ = sender.send(request));
        }
        // SAFETY: these touch no memory. The group is this process and its compilers.
        #[cfg(unix)]
        unsafe {
            libc::killpg(std::process::id() as i32, libc::SIGTERM);
            crate::device::scratch::remove_own();
            libc::_exit(0)
        }
        #[cfg(not(unix))]
        std::process::exit(0)
    });
    requests.into_iter()
}

/// Slurm signals every process of a job at once. A crash leaves no core file either.
#[cfg(unix)]
fn outlive_signals() {
    for signal in [libc::SIGTERM, libc::SIGINT, libc::SIGHUP] {
        _ = signal_hook::flag::register(signal, std::sync::Arc::default());
    }
    // SAFETY: the limit outlives the call.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
}
