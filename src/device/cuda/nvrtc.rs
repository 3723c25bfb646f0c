//! NVIDIA's run-time compiler, which needs no GPU and no driver.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fs, ptr};

use libloading::Library;

use super::headers::stand_ins;
use super::libraries::{self, BUILTINS};

const MISSING_HEADER: &str = "\nFor one of CUDA's headers, set CUDA_HOME to a toolkit, or install pip's cuda-toolkit[cudart,crt,cccl]. \
    Paste a header of your own into the template";

type Program = *mut c_void;
type Texts = *const *const c_char;

/// One version of the library. It is never unloaded.
#[derive(Clone)]
pub struct Nvrtc {
    library: &'static Library,
    path: PathBuf,
    /// The options that name the folders of CUDA's headers, which take a while to find.
    includes: OnceLock<Vec<CString>>,
    pub major: c_int,
    pub minor: c_int,
    /// Those that it compiles for, such as 86 for sm_86, from the oldest.
    pub architectures: Vec<c_int>,
}

/// What to compile to, for an architecture.
#[derive(Clone, Copy)]
pub enum Code {
    /// Machine code.
    Cubin(c_int),
    /// Text that the driver compiles further, for this architecture or any later one.
    Ptx(c_int),
}

pub struct Compiled {
    /// What the driver loads.
    pub image: Vec<u8>,
    pub log: String,
}

/// Calls a function of the library, and gives whether it succeeded.
macro_rules! call {
    ($library:expr, $name:expr $(, $argument:expr => $ty:ty)*) => {
        $library.get::<unsafe extern "C" fn($($ty),*) -> c_int>($name).is_ok_and(|function| function($($argument),*) == 0)
    };
}

impl Nvrtc {
    /// Each version on this machine, loaded as it is asked for.
    pub fn all() -> impl Iterator<Item = Nvrtc> {
        let mut seen = Vec::new();
        libraries::candidates().filter_map(|path| Nvrtc::load(&path)).filter(move |nvrtc| {
            let is_new = !seen.contains(&nvrtc.version());
            seen.push(nvrtc.version());
            is_new
        })
    }

    fn load(path: &Path) -> Option<Nvrtc> {
        // SAFETY: these are NVIDIA's libraries, and the types are those of nvrtc.h.
        unsafe {
            let library = Box::leak(Box::new(Library::new(path).ok()?));
            // It looks for its other half by name alone, which finds one that is already loaded.
            let beside = fs::read_dir(path.parent()?).into_iter().flatten().flatten();
            for builtins in beside.filter(|file| file.file_name().to_string_lossy().starts_with(BUILTINS)) {
                std::mem::forget(Library::new(builtins.path()));
            }
            let (mut major, mut minor, mut count) = (0, 0, 0);
            let is_known = call!(library, "nvrtcVersion", &mut major => *mut c_int, &mut minor => *mut c_int)
                && call!(library, "nvrtcGetNumSupportedArchs", &mut count => *mut c_int);
            let mut architectures = vec![0; count as usize];
            (is_known && call!(library, "nvrtcGetSupportedArchs", architectures.as_mut_ptr() => *mut c_int))
                .then_some(Nvrtc {
                    library,
                    path: path.into(),
                    includes: OnceLock::new(),
                    major,
                    minor,
                    architectures,
                })
        }
    }

    /// As in `12.9`.
    pub fn version(&self) -> String {
        format!("{}.{}", self.major, self.minor)
    }

    /// The error is the compiler's message.
    pub fn compile(&self, source: &str, code: Code, options: &[&CStr]) -> Result<Compiled, String> {
        let includes = if source.contains("include") { self.includes() } else { &[] };
        let (names, headers): (Vec<_>, Vec<_>) =
            stand_ins().map(|(name, text)| (name.as_ptr(), text.as_ptr())).unzip();
        let source = CString::new(source).map_err(|_| "the source holds a NUL")?;
        let (target, output) = match code {
            Code::Cubin(architecture) => (format!("-arch=sm_{architecture}"), "CUBIN"),
            Code::Ptx(architecture) => (format!("-arch=compute_{architecture}"), "PTX"),
        };
        let target = CString::new(target).expect("it has no NUL");
        let own = includes.iter().chain([&target]).map(CString::as_c_str);
        let options = Vec::from_iter(options.iter().copied().chain(own).map(CStr::as_ptr));
        let (mut program, name) = (ptr::null_mut(), c"kernel.cu".as_ptr());
        // SAFETY: the types are those of nvrtc.h, and the program lives until the end.
        let (image, log) = unsafe {
            let is_compiled = call!(
                self.library, "nvrtcCreateProgram", &mut program => *mut Program, source.as_ptr() => *const c_char,
                name => *const c_char, names.len() as c_int => c_int, headers.as_ptr() => Texts,
                names.as_ptr() => Texts
            ) && call!(
                self.library, "nvrtcCompileProgram", program => Program, options.len() as c_int => c_int,
                options.as_ptr() => Texts
            );
            let image = is_compiled.then(|| self.output(program, output)).flatten();
            let log = self.output(program, "ProgramLog").unwrap_or_default();
            _ = call!(self.library, "nvrtcDestroyProgram", &mut program => *mut Program);
            (image, String::from_utf8_lossy(&log).trim_end_matches('\0').to_string())
        };
        let Some(image) = image else {
            let errors = Vec::from_iter(log.lines().filter(|line| line.contains("error")).take(5));
            let advice = if log.contains("open source file") { MISSING_HEADER } else { "" };
            return Err(format!("NVRTC failed: {}{advice}", errors.join("\n")));
        };
        Ok(Compiled { image, log })
    }

    fn includes(&self) -> &[CString] {
        let option = |folder: PathBuf| CString::new(format!("-I{}", folder.display())).ok();
        self.includes
            .get_or_init(|| libraries::header_folders(&self.path).into_iter().filter_map(option).collect())
    }

    /// # Safety
    /// The program is live.
    unsafe fn output(&self, program: Program, what: &str) -> Option<Vec<u8>> {
        let (mut size, [get_size, get]) = (0, [format!("nvrtcGet{what}Size"), format!("nvrtcGet{what}")]);
        // SAFETY: the buffer has the size that NVRTC asked for.
        unsafe {
            let has_size =
                call!(self.library, get_size.as_str(), program => Program, &mut size => *mut usize);
            let mut bytes = vec![0u8; size];
            (has_size && call!(self.library, get.as_str(), program => Program, bytes.as_mut_ptr() => *mut u8))
                .then_some(bytes)
        }
    }
}
