//! What a library's name says about it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use base::requirement::Format;

pub use fleet::model::stem;

/// The C and C++ runtimes, and what else the manylinux policy lets a wheel take from the system.
#[rustfmt::skip]
const PLATFORM: &[&str] = &[
    "ld-linux-*", "libc.so.6", "libm.so.6", "libmvec.so.1", "libdl.so.2", "librt.so.1",
    "libpthread.so.0", "libutil.so.1", "libnsl.so.1", "libresolv.so.2", "libanl.so.1",
    "libgcc_s.so.1", "libstdc++.so.6", "libatomic.so.1", "libz.so.1", "libexpat.so.1",
    "libX11.so.6", "libXext.so.6", "libXrender.so.1", "libICE.so.6", "libSM.so.6", "libGL.so.1",
    "libglib-2.0.so.0", "libgobject-2.0.so.0", "libgthread-2.0.so.0",
];
/// Comes with conda's compiler runtime. A wheel has to vendor it.
const OPENMP: &str = "libgomp.so.1";
const DRIVER: &[&str] = &["libcuda.so*", "libnvidia-*.so*", "libnvcuvid.so*", "libnvoptix.so*"];

/// Whether `name` fits `pattern`, in which `*` stands for any text.
pub fn matches(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(first).and_then(|name| name.strip_suffix(last));
    middle.split('*').fold(inner, |left, part| Some(left?.split_once(part)?.1)).is_some()
}

/// Whether `name` is `bare` with a version added, as `libz.so.1` is for `libz.so`.
pub fn is_version_of(bare: &str, name: &str) -> bool {
    bare.ends_with(".so") && name.strip_prefix(bare).is_some_and(|rest| rest.starts_with('.'))
}

/// The name before auditwheel copied the library in: `libz-1a2b3c4d.so.1` was `libz.so.1`.
pub fn unhashed(name: &str) -> Cow<'_, str> {
    static HASH: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(-[0-9a-f]{8})+\.").expect("the pattern is valid"));
    HASH.replace(name, ".")
}

pub fn is_runtime(name: &str) -> bool {
    name.starts_with("libcudart") && unhashed(name).starts_with("libcudart.so")
}

pub fn is_driver(name: &str) -> bool {
    DRIVER.iter().any(|pattern| matches(pattern, name))
}

pub fn is_platform(format: Format, name: &str) -> bool {
    PLATFORM.iter().any(|pattern| matches(pattern, name))
        || (format == Format::Conda && name == OPENMP)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text() {
        assert!(matches("libcublas.so.*", "libcublas.so.12"));
        assert!(matches("lib*-*.so*", "libnvidia-ml.so"));
        assert!(!matches("libcublas.so.*", "libcublasLt.so.12"));
        assert!(!matches("liba*a.so", "liba.so"));
        assert!(!matches("liba.so", "liba.so.1"));
    }

    #[test]
    fn the_runtime_is_known_under_its_vendored_name() {
        assert!(is_runtime("libcudart.so.13"));
        assert!(is_runtime("libcudart-256e6409.so.12.9.79"));
        assert!(!is_runtime("libcudart_helper.so"));
        assert!(!is_runtime("libcudart-wrapper.so.1"));
    }
}
