//! What NVIDIA's wheels install and where, and the names of the CUDA runtime's functions.

use base::packaging::{RUNTIME_EXTRA, TOOLKIT_WHEEL};
use base::requirement::family;

use crate::artifact::Dependency;
use crate::soname::stem;

/// From this major on, the toolkit's wheels share one folder.
const SHARED_FOLDER_SINCE: u32 = 13;
const OLDEST_MAJOR: u32 = 11;
/// The extra of `cuda-toolkit` that installs every component.
const EVERY_EXTRA: &str = "all";

/// One of NVIDIA's wheels.
pub struct Component {
    /// Its folder below `nvidia`, which also gives the wheel its name.
    name: &'static str,
    /// The extra of `cuda-toolkit` that installs it. `None` if it is not part of the toolkit.
    extra: Option<&'static str>,
    /// Its libraries, by the names that `cuda.pathfinder` takes.
    libraries: &'static [&'static str],
}

const fn toolkit(
    name: &'static str,
    extra: &'static str,
    libraries: &'static [&'static str],
) -> Component {
    Component { name, extra: Some(extra), libraries }
}

pub static RUNTIME: Component = toolkit("cuda_runtime", RUNTIME_EXTRA, &["cudart"]);

#[rustfmt::skip]
static OTHER_COMPONENTS: [Component; 15] = [
    toolkit("cublas", "cublas", &["cublas", "cublasLt", "nvblas"]),
    toolkit("cuda_cupti", "cupti", &["cupti"]),
    toolkit("cuda_nvrtc", "nvrtc", &["nvrtc"]),
    toolkit("cufft", "cufft", &["cufft", "cufftw"]),
    toolkit("cufile", "cufile", &["cufile"]),
    toolkit("curand", "curand", &["curand"]),
    toolkit("cusolver", "cusolver", &["cusolver", "cusolverMg"]),
    toolkit("cusparse", "cusparse", &["cusparse"]),
    toolkit("npp", "npp", &[
        "nppc", "nppial", "nppicc", "nppidei", "nppif", "nppig", "nppim", "nppist", "nppisu",
        "nppitc", "npps",
    ]),
    toolkit("nvfatbin", "nvfatbin", &["nvfatbin"]),
    toolkit("nvjitlink", "nvjitlink", &["nvJitLink"]),
    toolkit("nvjpeg", "nvjpeg", &["nvjpeg"]),
    Component { name: "cudnn", extra: None, libraries: &["cudnn"] },
    Component { name: "nccl", extra: None, libraries: &["nccl"] },
    Component { name: "nvshmem", extra: None, libraries: &["nvshmem_host"] },
];

/// The other NVIDIA libraries that loading `library` loads too.
pub fn loaded_with(library: &str) -> &'static [&'static str] {
    match library {
        "cublas" => &["cublasLt"],
        "nvblas" => &["cublas", "cublasLt"],
        "cufftw" => &["cufft"],
        "cusolver" => &["cublas", "cublasLt", "cusparse", "nvJitLink"],
        "cusolverMg" => &["cublas", "cublasLt", "nvJitLink"],
        "cusparse" => &["nvJitLink"],
        _ if library.starts_with("npp") => &["nppc"],
        _ => &[],
    }
}

/// The CUDA major that a library belongs to, where its SONAME tells.
pub fn major_of(soname: &str) -> Option<u32> {
    let version: u32 = soname.split_once(".so.")?.1.parse().ok()?;
    match stem(soname) {
        "cufft" | "cufftw" => version.checked_add(1),
        "cusolver" | "cusolverMg" if version >= 12 => version.checked_add(1),
        // These keep one SONAME across several majors.
        "cusolver" | "cusolverMg" | "curand" | "cusparse" | "cufile" => None,
        library => Component::of(library)?.extra.map(|_| version),
    }
}

impl Component {
    fn all() -> impl Iterator<Item = &'static Self> {
        std::iter::once(&RUNTIME).chain(&OTHER_COMPONENTS)
    }

    /// The wheel of a library, such as `cublasLt`. The case of the name matters.
    pub fn of(library: &str) -> Option<&'static Self> {
        Self::all().find(|component| component.libraries.contains(&library))
    }

    /// The name of the wheel, without `-cuNN`.
    pub fn wheel(&self) -> String {
        format!("nvidia-{}", self.name.replace('_', "-"))
    }

    /// Where its libraries are installed for this CUDA major, from `site-packages`.
    pub fn folder(&self, major: u32) -> String {
        if self.extra.is_some() && major >= SHARED_FOLDER_SINCE {
            format!("nvidia/cu{major}/lib")
        } else {
            format!("nvidia/{}/lib", self.name)
        }
    }

    /// Whether its libraries are installed in `folder` for any CUDA major.
    pub fn may_be_in(&self, folder: &str) -> bool {
        let shared = folder.strip_prefix("nvidia/cu").and_then(|rest| rest.strip_suffix("/lib"));
        folder == self.folder(shared.and_then(|major| major.parse().ok()).unwrap_or(OLDEST_MAJOR))
    }

    /// Whether `dependency` asks for this wheel, by its name or as an extra of `cuda-toolkit`.
    pub fn is_named_by(&self, dependency: &Dependency) -> bool {
        match self.extra {
            Some(extra) if dependency.name == TOOLKIT_WHEEL => has_extra(dependency, extra),
            _ => family(&dependency.name) == self.wheel(),
        }
    }

    /// Whether `dependency` installs this wheel, or another of NVIDIA's that depends on it.
    pub fn is_installed_by(&self, dependency: &Dependency) -> bool {
        let needs_this = |other: &Self| {
            let mut needed = other.libraries.iter().flat_map(|library| loaded_with(library));
            needed.any(|library| self.libraries.contains(library))
        };
        self.is_named_by(dependency)
            || Self::all().any(|other| needs_this(other) && other.is_named_by(dependency))
    }
}

/// Whether a dependency on `cuda-toolkit` selects `extra`.
pub fn has_extra(dependency: &Dependency, extra: &str) -> bool {
    dependency.extras.iter().any(|given| given == extra || given == EVERY_EXTRA)
}

/// Whether `dependency` is `cuda-toolkit`, or one of the wheels that this module describes.
pub fn is_known_wheel(dependency: &Dependency) -> bool {
    dependency.name == TOOLKIT_WHEEL
        || Component::all().any(|component| component.is_named_by(dependency))
}

/// The CUDA major that a dependency on one of NVIDIA's wheels is for, where that can be told.
/// `own` is the major of the wheel that has the dependency.
pub fn major_installed_by(dependency: &Dependency, own: Option<u32>) -> Option<u32> {
    let has_suffix = family(&dependency.name) != dependency.name;
    // Only these two have the toolkit's version numbers.
    if has_suffix || dependency.name == TOOLKIT_WHEEL || RUNTIME.is_named_by(dependency) {
        return dependency.major;
    }
    // The names lost their `-cuNN` when the wheels moved to the shared folder.
    own.max(Some(SHARED_FOLDER_SINCE))
}

/// What follows `cuda` in a name such as `cudaMalloc` or `__cudaRegisterFunction`.
pub fn after_cuda_prefix(function: &str) -> Option<&str> {
    let rest = function.trim_start_matches('_').strip_prefix("cuda")?;
    rest.starts_with(|c: char| c.is_ascii_uppercase()).then_some(rest)
}

/// Whether a function's name starts with the same words as one of the runtime's.
pub fn is_named_like_runtime(function: &str) -> bool {
    const FIRST_WORDS: &str = "Array Bind Choose Configure Create Ctx Destroy Dev Device Driver EGL \
        Event Execution External Free Func GL Get Graph Graphics Green Host Import Init Ipc Kernel \
        Launch Library Logs Malloc Mem Memcpy Memset Mipmapped Occupancy Peek Pointer Pop Profiler \
        Push Register Runtime Set Setup Signal Stream Subgrid Thread Unbind Unregister User VDPAU Wait";
    let Some(name) = after_cuda_prefix(function) else { return false };
    let mut rests = FIRST_WORDS.split(' ').filter_map(|word| name.strip_prefix(word));
    rests.any(|rest| !rest.starts_with(|c: char| c.is_ascii_lowercase()))
}
