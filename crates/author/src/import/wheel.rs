//! Reads a checkout's wheels: `pyproject.toml`, its dependencies, `load.py` and the wheel script.

use base::finding::Finding;
use base::packaging::{EXCLUDES_FILE, Release, header};
use base::path::{inside, join};
use base::requirement::split_cuda_suffix;
use base::tree::Tree;
use formats::loader::{self, Loader};
use formats::pyproject::{Pyproject, WheelSetting};
use formats::scripts::Scripts;
use formats::{Checkout, Layout, Source, is_doubtful};

use super::needs::{self, Need};
use super::note;

#[derive(Default)]
pub struct FoundWheel {
    pub name: String,
    pub path: String,
    pub import: String,
    pub version: Option<Release>,
    pub license: Option<String>,
    pub takes_suffix: bool,
    /// Whether its dependencies were seen with their suffixes, so that a missing one means something.
    pub shows_suffixes: bool,
    pub is_fed: bool,
    pub is_scikit_build: bool,
    pub is_setuptools: bool,
    pub entry_point: bool,
    pub packages: Vec<String>,
    pub install_dir: Option<String>,
    pub py_api: Option<String>,
    pub loader: Option<Loader>,
    /// What its script excludes, or its generated list if it has one.
    pub excluded: Vec<String>,
}

pub fn read_all(
    tree: &dyn Tree,
    layout: &Layout,
    checkout: &Checkout,
    notes: &mut Vec<Finding>,
) -> Result<Vec<(FoundWheel, Vec<Need>)>, Finding> {
    let scripts = Scripts::read(tree, &layout.scripts);
    let names: Vec<_> = checkout.pyprojects.iter().filter_map(Pyproject::name).collect();
    let mut wheels = Vec::new();
    for product in checkout.products.iter().filter(|product| !product.name.is_empty()) {
        let Source::Wheel { pyproject, feed } = product.source else { continue };
        let pyproject = &checkout.pyprojects[pyproject];
        let has_recipe = || {
            checkout
                .products
                .iter()
                .any(|other| other.path != product.path && other.name == product.name)
        };
        if is_doubtful(&product.path) && feed.is_none() && !has_recipe() {
            notes.push(note(&product.path, product.line, format!("`{}` is left out, since its folder is one for builds or scripts; add it by hand if the repo ships it", product.name)));
            continue;
        }
        let mut wheel = settings(tree, layout, pyproject)?;
        let list = tree
            .read_if_known(&join(&wheel.path, EXCLUDES_FILE))?
            .filter(|text| header::is_generated(text));
        let patterns = match &list {
            Some(list) => list
                .lines()
                .filter(|line| !line.starts_with('#') && !line.trim().is_empty())
                .collect(),
            None => scripts
                .repair(&wheel.path, &wheel.name, &names)
                .map(|repair| repair.patterns)
                .unwrap_or_default(),
        };
        let is_plain = |pattern: &&str| {
            pattern.chars().all(|c| c.is_ascii_alphanumeric() || "._-+*?".contains(c))
        };
        wheel.excluded = patterns.into_iter().filter(is_plain).map(str::to_owned).collect();

        wheel.is_fed = feed.is_some();
        wheel.shows_suffixes = wheel.is_fed && pyproject.builds_suffixed();
        wheels.push((wheel, needs::read(product, notes)));
    }
    Ok(wheels)
}

fn settings(
    tree: &dyn Tree,
    layout: &Layout,
    pyproject: &Pyproject,
) -> Result<FoundWheel, Finding> {
    let written = pyproject.name().unwrap_or_default();
    let name = split_cuda_suffix(written).map_or(written, |(base, _)| base);
    let text = |setting| pyproject.setting(setting, name).text().map(str::to_owned);
    let packages = pyproject.setting(WheelSetting::Packages, name).texts();
    let (import, loader) = find_loader(tree, layout, pyproject.folder())?.unzip();
    let is_module = |package: &&String| {
        !package.is_empty() && package.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let import = import
        .or(packages.first().filter(is_module).cloned())
        .unwrap_or_else(|| name.replace('-', "_"));
    Ok(FoundWheel {
        name: name.to_owned(),
        path: pyproject.folder().to_owned(),
        version: pyproject.version().and_then(Release::parse),
        license: text(WheelSetting::License),
        takes_suffix: name != written || pyproject.gets_suffix(),
        is_scikit_build: pyproject.is_built_by_scikit_build(),
        is_setuptools: pyproject.backend().is_none_or(|backend| backend.starts_with("setuptools")),
        entry_point: pyproject.has_entry_point(&import),
        install_dir: text(WheelSetting::InstallDir),
        py_api: text(WheelSetting::PyApi),
        packages,
        import,
        loader,
        ..FoundWheel::default()
    })
}

/// The first `load.py` below a wheel's folder that loads a library, with its import name.
fn find_loader(
    tree: &dyn Tree,
    layout: &Layout,
    folder: &str,
) -> Result<Option<(String, Loader)>, Finding> {
    for file in &layout.loaders {
        let Some(import) = inside(folder, file).and_then(|inside| inside.strip_suffix("/load.py"))
        else {
            continue;
        };
        let import = import.strip_prefix("src/").unwrap_or(import);
        if import.contains(['-', ' ', '.']) {
            continue;
        }
        let text = tree.read(file)?.filter(|text| text.contains("def load_library("));
        if let Some(parsed) =
            text.map(|text| loader::parse(&text)).filter(|parsed| !parsed.libraries.is_empty())
        {
            return Ok(Some((import.replace('/', "."), parsed)));
        }
    }
    Ok(None)
}
