//! NVIDIA's run-time compiler, which needs no GPU and no driver.

use std::ffi::CString;

use cudarc::nvrtc::{result, sys};

/// As in `12.9`, or why there is none.
pub fn version() -> Result<String, String> {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: the library is looked for first, since cudarc panics without it.
    if !unsafe { sys::is_culib_present() && sys::nvrtcVersion(&mut major, &mut minor).result().is_ok() } {
        return Err(
            "NVRTC (libnvrtc) was not found: install the CUDA toolkit or pip's nvidia-cuda-nvrtc-cu12, \
            and put its library folder on LD_LIBRARY_PATH, or on PATH on Windows"
                .into(),
        );
    }
    Ok(format!("{major}.{minor}"))
}

/// Machine code for an architecture such as 86, or the compiler's message. [`version`] must have succeeded.
pub fn compile(source: &str, architecture: i32) -> Result<Vec<u8>, String> {
    let source = CString::new(source).map_err(|_| "the source holds a NUL")?;
    let program = result::create_program(&source, Some(c"kernel.cu")).map_err(|error| error.to_string())?;
    // SAFETY: the program lives until the end, and the buffer has the size that NVRTC asked for.
    unsafe {
        let cubin = result::compile_program(program, &[format!("--gpu-architecture=sm_{architecture}")])
            .and_then(|()| {
                let mut size = 0;
                sys::nvrtcGetCUBINSize(program, &mut size).result()?;
                let mut cubin = vec![0u8; size];
                sys::nvrtcGetCUBIN(program, cubin.as_mut_ptr().cast()).result().map(|()| cubin)
            });
        let log = result::get_program_log(program).unwrap_or_default();
        _ = result::destroy_program(program);
        cubin.map_err(|error| {
            let log = String::from_utf8_lossy(bytemuck::cast_slice(&log));
            let errors: Vec<_> = log.lines().filter(|line| line.contains("error")).take(5).collect();
            format!("NVRTC failed ({error}): {}", errors.join("\n"))
        })
    }
}
