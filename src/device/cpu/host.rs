//! What this machine's processor is.

use std::{env, thread};

use super::topology::Topology;
use crate::hardware::{Cpu, Isa};

/// Names an older instruction set than the processor's best, to make kernels for other machines.
const ISA_VARIABLE: &str = "STORMDROP_ISA";

/// The processor's name and its parameters.
pub fn describe(threads: Option<u32>) -> Result<(String, Cpu), String> {
    let cores = thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
    let topology = Topology::read();
    let threads = threads.unwrap_or(topology.fast_cores.map_or(cores, |fast| fast.min(cores)));
    if !(1..=cores).contains(&threads) {
        return Err(format!("{threads} threads were asked for, and this process may use 1 to {cores} cores"));
    }
    let (name, (isa, vector_bits)) = (processor::name(), chosen_isa()?);
    let cache_bytes = topology.cache_bytes(threads);
    let detected = Cpu {
        isa,
        vector_bits,
        fma_latency: 4,
        threads,
        cache_bytes,
        cache_line_bytes: 64,
        byte_dot: has_byte_dot(isa),
    };
    let cpu = if name == A64FX { Cpu { isa, vector_bits, threads, ..Cpu::A64FX } } else { detected };
    Ok((format!("{name}, {}", spelled(isa).to_uppercase()), cpu))
}

pub fn check_can_run(cpu: &Cpu) -> Result<(), String> {
    if processor::instruction_sets().contains(&(cpu.isa, cpu.vector_bits)) {
        return Ok(());
    }
    let (isa, bits) = (spelled(cpu.isa), cpu.vector_bits);
    Err(format!("it needs {isa} with vectors of {bits} bits, which this processor lacks"))
}

/// An older instruction set that was asked for is for other machines, so it gets no extension of this one's.
fn has_byte_dot(isa: Isa) -> bool {
    #[cfg(target_arch = "x86_64")]
    let has = if isa == Isa::Avx512 {
        is_x86_feature_detected!("avx512vnni")
    } else {
        isa == Isa::Avx2 && is_x86_feature_detected!("avxvnni")
    };
    #[cfg(target_arch = "aarch64")]
    let has = isa == Isa::Sve || std::arch::is_aarch64_feature_detected!("dotprod");
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let has = false;
    has && processor::instruction_sets().first().is_some_and(|(best, _)| *best == isa)
}

fn chosen_isa() -> Result<(Isa, u32), String> {
    let (offered, wanted) = (processor::instruction_sets(), env::var(ISA_VARIABLE).ok());
    let chosen = offered
        .iter()
        .find(|(isa, _)| wanted.as_ref().is_none_or(|wanted| spelled(*isa).eq_ignore_ascii_case(wanted)));
    chosen.copied().ok_or_else(|| match wanted {
        Some(wanted) if !offered.is_empty() => {
            let names: Vec<_> = offered.iter().map(|(isa, _)| spelled(*isa)).collect();
            format!("{ISA_VARIABLE} is `{wanted}`, and this processor has {}", names.join(", "))
        }
        _ => format!("CPU kernels are for x86_64 and aarch64, and this is {}", env::consts::ARCH),
    })
}

fn spelled(isa: Isa) -> String {
    format!("{isa:?}").to_lowercase()
}

const A64FX: &str = "Fujitsu A64FX";

#[cfg(target_arch = "x86_64")]
mod processor {
    use std::arch::x86_64::__cpuid;

    use super::Isa;

    /// A virtual machine's brand may be only the maker's, so the model's number follows it.
    pub fn name() -> String {
        let leaves = (0x8000_0002..=0x8000_0004).map(__cpuid);
        let registers = leaves.flat_map(|leaf| [leaf.eax, leaf.ebx, leaf.ecx, leaf.edx]);
        let bytes = Vec::from_iter(registers.flat_map(u32::to_le_bytes));
        format!("{} ({:x})", String::from_utf8_lossy(&bytes).trim_matches(['\0', ' ']), __cpuid(1).eax)
    }

    /// With the bits of their vectors, best first.
    pub fn instruction_sets() -> Vec<(Isa, u32)> {
        let avx512 = is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512bw");
        let avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
        let sets = [(avx512, Isa::Avx512, 512), (avx2, Isa::Avx2, 256), (true, Isa::Sse2, 128)];
        sets.into_iter().filter_map(|(is_present, isa, bits)| is_present.then_some((isa, bits))).collect()
    }
}

#[cfg(all(target_arch = "aarch64", target_os = "linux"))]
mod processor {
    use super::{A64FX, Isa};

    pub fn name() -> String {
        let identity: u64;
        // SAFETY: Linux emulates this register for user code.
        unsafe { std::arch::asm!("mrs {}, midr_el1", out(reg) identity, options(nomem, nostack)) };
        match (identity >> 24 & 0xff, identity >> 4 & 0xfff) {
            (0x46, 0x001) => A64FX.into(),
            (maker, part) => format!("Arm core {maker:#x}/{part:#x}"),
        }
    }

    /// With the bits of their vectors, best first. SVE gains nothing at NEON's own width.
    pub fn instruction_sets() -> Vec<(Isa, u32)> {
        const PR_SVE_GET_VL: i32 = 51;
        // SAFETY: it takes no argument, and fails where there is no SVE.
        let bits = (unsafe { libc::prctl(PR_SVE_GET_VL) }.max(0) as u32 & 0xffff) * 8;
        let sve = (bits > 128 && bits.is_power_of_two()).then_some((Isa::Sve, bits));
        sve.into_iter().chain([(Isa::Neon, 128)]).collect()
    }
}

#[cfg(not(any(target_arch = "x86_64", all(target_arch = "aarch64", target_os = "linux"))))]
mod processor {
    use super::Isa;

    pub fn name() -> String {
        let brand = std::process::Command::new("sysctl").args(["-n", "machdep.cpu.brand_string"]).output();
        brand.map_or(std::env::consts::ARCH.into(), |brand| {
            String::from_utf8_lossy(&brand.stdout).trim().into()
        })
    }

    pub fn instruction_sets() -> Vec<(Isa, u32)> {
        cfg!(target_arch = "aarch64").then_some((Isa::Neon, 128)).into_iter().collect()
    }
}
