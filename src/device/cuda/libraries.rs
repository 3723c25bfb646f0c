//! Where the CUDA toolkit, conda and pip put NVRTC and CUDA's headers.

use std::env;
use std::iter::once_with;
use std::path::{Path, PathBuf};
use std::process::Command;

const NAMES: &[&str] = if cfg!(windows) {
    &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"]
} else {
    &["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"]
};
/// How the name of the library that NVRTC itself loads begins.
pub const BUILTINS: &str = if cfg!(windows) { "nvrtc-builtins64_" } else { "libnvrtc-builtins.so." };

/// Within a toolkit, a conda environment or one of pip's packages.
const FOLDERS: &[&str] = if cfg!(windows) {
    &["bin", "bin/x64", "bin/x86_64", "Library/bin", "Library/bin/x64"]
} else {
    &["lib64", "lib"]
};
const PREFIX_VARIABLES: [&str; 3] = ["CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"];
const USUAL_TOOLKITS: &[&str] = if cfg!(windows) { &[] } else { &["/usr/local/cuda", "/opt/cuda"] };
const PIP_PACKAGES: [&str; 2] = ["nvidia/cu13", "nvidia/cuda_nvrtc"];
/// Within the same. For CUDA 12, pip has a package for each part.
const HEADER_FOLDERS: [&str; 8] = [
    "include",
    "include/cccl",
    "targets/x86_64-linux/include",
    "targets/x86_64-linux/include/cccl",
    "targets/sbsa-linux/include",
    "../cuda_runtime/include",
    "../cuda_nvcc/include",
    "../cuda_cccl/include",
];

/// The paths to try, in order. The first are bare names, which the system looks for on its own path.
pub fn candidates() -> impl Iterator<Item = PathBuf> {
    let folders = prefixes().flat_map(|prefix| FOLDERS.iter().map(move |folder| prefix.join(folder)));
    let folders = [Path::new("").into()].into_iter().chain(folders);
    folders.flat_map(|folder: PathBuf| NAMES.iter().map(move |name| folder.join(name)))
}

/// Those beside this NVRTC come first, since they are of its version.
pub fn header_folders(nvrtc: &Path) -> Vec<PathBuf> {
    let mut prefixes = Vec::from_iter(prefixes());
    prefixes.sort_by_key(|prefix| !nvrtc.starts_with(prefix));
    let folders = prefixes.iter().flat_map(|prefix| HEADER_FOLDERS.map(|folder| prefix.join(folder)));
    // Only the stand-ins can serve as the host's headers, which a conda environment has too.
    let is_of_cuda =
        |folder: &PathBuf| ["cuda_fp16.h", "crt", "cuda"].iter().any(|name| folder.join(name).exists());
    folders.filter(is_of_cuda).collect()
}

fn prefixes() -> impl Iterator<Item = PathBuf> {
    let named = PREFIX_VARIABLES.into_iter().filter_map(env::var_os).map(PathBuf::from);
    let packages = |folder: PathBuf| PIP_PACKAGES.map(|package| folder.join(package));
    let of_pip = once_with(python_path).flatten().flat_map(packages);
    // A relative path would load whatever the working directory holds.
    named.chain(USUAL_TOOLKITS.iter().map(PathBuf::from)).chain(of_pip).filter(|path| path.is_absolute())
}

/// Where the Python on PATH finds its packages.
fn python_path() -> Vec<PathBuf> {
    let python = if cfg!(windows) { "python" } else { "python3" };
    let output = Command::new(python).args(["-c", "import sys; print(*sys.path, sep=chr(10))"]).output();
    String::from_utf8_lossy(&output.map(|output| output.stdout).unwrap_or_default())
        .lines()
        .map(PathBuf::from)
        .collect()
}
