//! Which project gives which Python module, as far as names show it. Nothing is installed or asked.
//!
//! Only lint goes by these likenesses. What a pin reaches is decided by [`super::names::identity`].

use std::collections::HashMap;
use std::sync::LazyLock;

use super::Format;
use super::names::identity;

/// Public facts about modules. The file explains its columns.
static TABLE: LazyLock<HashMap<&str, Vec<&str>>> = LazyLock::new(|| {
    let rows = include_str!("modules.txt").lines().filter(|line| !line.starts_with('#'));
    let row = |line: &'static str| {
        let mut words = line.split_whitespace();
        Some((words.next()?, words.collect()))
    };
    rows.filter_map(row).collect()
});

/// Top-level names that several projects share, each with a module of its own below.
const NAMESPACES: [&str; 9] =
    ["azure", "backports", "cuda", "google", "jaraco", "nvidia", "ruamel", "sphinxcontrib", "zope"];
/// These end the name of one build of a project, as in `psycopg2-binary`.
const FLAVOURS: [&str; 5] = ["-base", "-binary", "-cpu", "-gpu", "-headless"];

/// A dependency, as a source of modules.
pub struct Provider {
    /// Its name, and that name without `python-`, `-py` or a flavour. All are `squashed`.
    names: Vec<String>,
    /// `None` if the table does not have it.
    listed: Option<Vec<&'static str>>,
}

impl Provider {
    pub fn new(format: Format, name: &str) -> Self {
        let identity = format.identity(name);
        let plain = without_flavour(&identity);
        let names = [&identity, plain, without_python(plain)];
        let of_conda = (format == Format::Conda).then(|| format!("conda:{}", name.to_lowercase()));
        let keys = names.into_iter().chain(of_conda.as_deref());
        let rows: Vec<_> = keys.filter_map(|key| TABLE.get(key)).collect();
        let listed = (!rows.is_empty()).then(|| rows.into_iter().flatten().copied().collect());
        Self { names: names.map(squashed).to_vec(), listed }
    }

    /// Whether it gives a dotted module, by its name or by the table.
    pub fn gives(&self, module: &str) -> bool {
        self.listed.iter().flatten().any(|listed| is_within(module, listed))
            || self.names.iter().any(|name| starts_with_parts(module, name))
    }

    /// Whether it may give a module that the table does not have, because one name holds the other,
    /// as `python-libarchive-c` holds `libarchive`.
    pub fn resembles(&self, module: &str) -> bool {
        let (top, own) = (squashed(top_level(module)), &self.names[2]);
        self.listed.is_none()
            && project_of(module).is_none()
            && top.len().min(own.len()) >= 3
            && (own.contains(&top) || top.contains(own))
    }
}

/// Whether a conda package and a wheel are one project by the usual ways of naming, as
/// `python-blosc2` and `blosc2` are, or `redis-py` and `redis`.
pub fn is_same_project(conda: &str, wheel: &str) -> bool {
    let (conda, wheel) = (Format::Conda.identity(conda), identity(wheel));
    let (conda, wheel) = (without_flavour(&conda), without_flavour(&wheel));
    let is_marked = without_python(conda) != conda;
    squashed(conda) == squashed(wheel)
        || is_marked && without_python(conda) == without_python(wheel)
}

/// Whether a conda package and a wheel give one module, as `ray-core` and `ray` do. Their versions
/// may be unrelated.
pub fn give_same_module(conda: &str, wheel: &str) -> bool {
    let providers = [Provider::new(Format::Conda, conda), Provider::new(Format::Wheel, wheel)];
    let shares = |one: &Provider, other: &Provider| {
        one.listed.iter().flatten().any(|module| !module.contains('.') && other.gives(module))
    };
    shares(&providers[0], &providers[1]) || shares(&providers[1], &providers[0])
}

/// The part of a dotted module that tells its project: `scipy` of `scipy.sparse`, but `cuda.core`.
pub fn package_of(module: &str) -> &str {
    let parts = if NAMESPACES.contains(&top_level(module)) { 2 } else { 1 };
    module.match_indices('.').nth(parts - 1).map_or(module, |(dot, _)| &module[..dot])
}

/// The project that the table has for a module: the one of its name, or else the one with the
/// shortest name among those that list it.
pub fn project_of(module: &str) -> Option<&'static str> {
    let named = TABLE.get_key_value(&*identity(package_of(module))).map(|(name, _)| *name);
    let listing = TABLE.iter().filter(|(name, listed)| {
        !name.contains(':') && listed.iter().any(|listed| is_within(module, listed))
    });
    named.or_else(|| listing.map(|(name, _)| *name).min_by_key(|name| (name.len(), *name)))
}

pub fn top_level(module: &str) -> &str {
    module.split_once('.').map_or(module, |(top, _)| top)
}

/// Whether a dotted module is `parent`, or lies below it.
pub fn is_within(module: &str, parent: &str) -> bool {
    module.strip_prefix(parent).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Whether some first parts of a dotted module spell a `squashed` name.
fn starts_with_parts(module: &str, name: &str) -> bool {
    let mut wanted = name.bytes();
    for part in module.split('.') {
        let mut letters = part.bytes().filter(u8::is_ascii_alphanumeric);
        if !letters.all(|letter| wanted.next() == Some(letter.to_ascii_lowercase())) {
            return false;
        }
        if wanted.len() == 0 {
            return true;
        }
    }
    false
}

/// Only the letters and digits, in lower case.
fn squashed(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

fn without_flavour(name: &str) -> &str {
    FLAVOURS.iter().find_map(|flavour| name.strip_suffix(flavour)).unwrap_or(name)
}

fn without_python(name: &str) -> &str {
    let by_start = ["python-", "py-"].iter().find_map(|start| name.strip_prefix(start));
    let by_end = || ["-python", "-py"].iter().find_map(|end| name.strip_suffix(end));
    by_start.or_else(by_end).unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_project_gives_the_modules_of_its_name_and_of_its_row() {
        let gives = |name, module| Provider::new(Format::Wheel, name).gives(module);
        for (name, module) in [
            ("typing-extensions", "typing_extensions.Self"),
            ("PyYAML", "yaml"),
            ("python-dateutil", "dateutil.parser"),
            ("cupy-cuda13x", "cupyx.scipy"),
            ("rmm-cu12", "rmm"),
            ("ruamel.yaml", "ruamel.yaml.YAML"),
            ("opencv-python-headless", "cv2"),
            ("cuda-python", "cuda.bindings"),
            ("opensearch-py", "opensearchpy"),
        ] {
            assert!(gives(name, module), "{name} gives {module}");
        }
        for (name, module) in [
            ("cuda-bindings", "cuda.core"),
            ("pyarrow", "arrow"),
            ("numpy", "numpydoc"),
            ("dask", "distributed"),
        ] {
            assert!(!gives(name, module), "{name} does not give {module}");
        }
        assert!(Provider::new(Format::Conda, "dask").gives("distributed"));
        assert!(!Provider::new(Format::Conda, "dask-core").gives("distributed"));
        assert!(!Provider::new(Format::Conda, "graphviz").gives("graphviz"));
    }

    #[test]
    fn only_conda_adds_python_to_a_name() {
        assert!(is_same_project("python-kubernetes", "kubernetes"));
        assert!(is_same_project("py-opencv", "opencv-python-headless"));
        assert!(!is_same_project("ucx", "ucx-py") && !is_same_project("cuda-core", "cuda-python"));
        assert!(!give_same_module("numba", "numba-cuda"));
    }
}
