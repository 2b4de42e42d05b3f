//! What the Python and Cython modules of a package import.

mod modules;
mod roots;

use std::collections::{HashMap, HashSet};

use base::parallel;
use base::python::is_standard;
use base::requirement::modules::{is_within, package_of, top_level};
use base::tree::Tree;

use self::modules::{Guard, Module};
use self::roots::Root;
use crate::{Checkout, Product};

/// What Cython itself has for `cimport`.
const OF_CYTHON: [&str; 6] = ["cpython", "cython", "libc", "libcpp", "openmp", "posix"];
/// A copy of another project has modules that the package never uses.
const VENDORED: [&str; 5] = ["extern", "third_party", "thirdparty", "vendor", "vendored"];

/// The modules of one package, without its tests.
pub struct Sources {
    /// Its own top-level modules.
    pub own: Vec<String>,
    /// What they import from other packages, the surest need first.
    pub imports: Vec<Imported>,
    /// The strings that could name a module, as for `importlib.import_module`.
    pub strings: HashSet<String>,
    /// False if some module could not be read, as in a sparse checkout.
    pub is_whole: bool,
}

pub struct Imported {
    /// Dotted. The last part may be an attribute.
    pub module: String,
    pub path: String,
    pub line: usize,
    pub need: Need,
}

/// How surely a package fails without what it imports, from the surest down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// At the top level of a module that importing the package imports.
    Always,
    /// At the top level of another module.
    InModule,
    /// At the top level of a module that is named after it, or is imported only under a guard.
    InOptionalModule,
    /// By `cimport`, which needs the package at run time only for some kinds of declaration.
    Compiled,
    /// In a function or under a condition.
    Deferred,
    /// In a `try`, or only for type checkers.
    Optional,
}

impl Imported {
    pub fn place(&self) -> String {
        format!("{}:{}", self.path, self.line)
    }
}

impl Sources {
    /// `None` if the checkout does not show where the product's modules are. Those that are
    /// `taken` belong to another product.
    pub fn read(
        tree: &dyn Tree,
        checkout: &Checkout,
        product: &Product,
        taken: &[String],
    ) -> Option<Self> {
        let files = tree.files();
        let mut roots = roots::find(tree, &files, checkout, product);
        roots.retain(|root| !taken.contains(&root.name));
        if roots.is_empty() {
            return None;
        }
        let paths: Vec<_> = roots
            .iter()
            .flat_map(|root| root.modules(&files).map(move |path| (root, path)))
            .collect();
        let read = |(root, path): &(&Root, &'_ str)| Module::read(tree, root, path, &files);
        let modules = parallel::map(&paths, parallel::cores(), read);
        let is_whole = modules.iter().all(Option::is_some)
            && roots.iter().all(|root| root.modules(tree.left_out()).next().is_none());
        let mut modules: Vec<_> = modules.into_iter().flatten().collect();
        modules.retain(|module| !module.is_test());
        let neighbours: Vec<_> = roots.iter().flat_map(|root| root.neighbours(&files)).collect();
        let own: Vec<_> = roots.into_iter().map(|root| root.name).collect();
        let imports = from_others(&modules, &own, &neighbours);
        let strings = modules.into_iter().flat_map(|module| module.strings).collect();
        Some(Self { own, imports, strings, is_whole })
    }
}

/// The imports of other packages' modules, each at the place that needs it most.
fn from_others(modules: &[Module], own: &[String], neighbours: &[String]) -> Vec<Imported> {
    let graph = Graph::new(modules);
    let always = graph.loaded_by(own.iter().map(String::as_str));
    let public = graph.loaded_without_guard(modules, &always);
    let mut all = Vec::new();
    for module in modules {
        for import in &module.imports {
            let top = top_level(&import.name);
            let is_given = is_standard(top)
                || !top.starts_with(char::is_alphabetic)
                || module.is_cython && OF_CYTHON.contains(&top)
                || own.iter().chain(neighbours).any(|own| is_within(&import.name, own));
            let need = match import.guard {
                _ if is_given => continue,
                Guard::Try | Guard::Types => Need::Optional,
                Guard::Other => Need::Deferred,
                Guard::None if import.is_compiled => Need::Compiled,
                Guard::None if graph.is_tried_first(module, &import.name) => Need::Optional,
                Guard::None if always.contains(&*module.name) => Need::Always,
                Guard::None if !public.contains(&*module.name) || module.is_named_after(top) => {
                    Need::InOptionalModule
                }
                Guard::None => Need::InModule,
            };
            all.push((need, module, import));
        }
    }
    all.sort_by_key(|(need, ..)| *need);
    let mut seen = HashSet::new();
    all.retain(|(.., import)| seen.insert(&import.name));
    let imported = |(need, module, import): (Need, &Module, &modules::ImportLine)| Imported {
        module: import.name.clone(),
        path: module.path.clone(),
        line: import.line,
        need,
    };
    all.into_iter().map(imported).collect()
}

/// A package's modules by their dotted names. A `.pyx` and its `.pxd` share one.
struct Graph<'a>(HashMap<&'a str, Vec<&'a Module>>);

impl<'a> Graph<'a> {
    fn new(modules: &'a [Module]) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for module in modules {
            by_name.entry(module.name.as_str()).or_default().push(module);
        }
        Self(by_name)
    }

    /// The modules that importing a dotted name runs: those of the name and of each package above it.
    fn along(&self, name: &str) -> impl Iterator<Item = &'a Module> {
        let ends = name.match_indices('.').map(|(dot, _)| dot).chain([name.len()]);
        ends.filter_map(|end| self.0.get(&name[..end])).flatten().copied()
    }

    /// The names of all modules that are loaded once `names` are imported.
    fn loaded_by(&self, names: impl Iterator<Item = &'a str>) -> HashSet<&'a str> {
        let (mut pending, mut seen) = (Vec::from_iter(names), HashSet::new());
        let mut loaded = HashSet::new();
        while let Some(name) = pending.pop() {
            for module in self.along(name).filter(|module| seen.insert(&module.path)) {
                loaded.insert(module.name.as_str());
                let unguarded = module.imports.iter().filter(|import| import.guard == Guard::None);
                pending.extend(unguarded.map(|import| import.name.as_str()));
            }
        }
        loaded
    }

    /// The names of the modules that users may import as they please, and of all that those load.
    /// The others are vendored, are loaded only under a guard or by a string, or lie in a
    /// subpackage that is only tried.
    fn loaded_without_guard(
        &self,
        modules: &'a [Module],
        always: &HashSet<&'a str>,
    ) -> HashSet<&'a str> {
        let loaded_under = |guard: Guard| {
            let imports = modules.iter().flat_map(|module| &module.imports);
            let guarded = imports.filter(|import| import.guard == guard);
            &self.loaded_by(guarded.map(|import| import.name.as_str())) - always
        };
        let strings = modules.iter().flat_map(|module| &module.strings).map(String::as_str);
        let by_name = self.loaded_by(strings.filter(|string| self.0.contains_key(string)));
        let (tried, deferred) =
            (loaded_under(Guard::Try), &loaded_under(Guard::Other) | &(&by_name - always));
        let is_public = |name: &&str| {
            !deferred.contains(name)
                && !name.split('.').any(|part| VENDORED.contains(&part.trim_matches('_')))
                && !self.along(name).any(|above| tried.contains(&*above.name))
        };
        self.loaded_by(modules.iter().map(|module| module.name.as_str()).filter(is_public))
    }

    /// Whether a module, or a package above it, also imports `name`'s package in a `try`. That is
    /// how an optional part of a package says what it lacks.
    fn is_tried_first(&self, module: &Module, name: &str) -> bool {
        let mut imports = self.along(&module.name).flat_map(|above| &above.imports);
        imports.any(|import| import.is_probe && package_of(&import.name) == package_of(name))
    }
}
