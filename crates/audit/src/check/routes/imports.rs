//! Follows a wheel's Python code through its imports and preloads, in one imagined process.

use std::collections::{HashMap, HashSet};

use base::packaging::Preload;
use base::path::{folder_of, name_of};
use fleet::model::{Kind, Package};

use super::linker::{File, Item, Loaded, Lookup};
use crate::check::gap::Gap;
use crate::check::site::{OWN, Site};
use crate::cuda::Component;
use crate::python::{Action, PATHFINDER_MODULE, Script, Step};
use crate::soname::stem;

/// Limits that keep a cycle of calls, or a crafted wheel, from running for ever.
const MAX_DEPTH: usize = 100;
const MAX_STEPS: usize = 1_000_000;

/// One `dlopen` of a file of the audited wheel.
pub struct Opening<'a> {
    pub root: File<'a>,
    /// Whether a loader opened it by its path, as opposed to Python importing it.
    pub is_by_loader: bool,
    pub files: Vec<File<'a>>,
    pub lookups: Vec<Lookup<'a>>,
}

#[derive(Clone, Copy)]
struct Source<'a> {
    wheel: usize,
    path: &'a str,
    script: &'a Script,
}

#[derive(Clone, Default)]
pub struct State<'a> {
    pub loaded: Loaded,
    /// The modules and outside loaders that have run, each with whether that was in doubt.
    ran: HashSet<(String, bool)>,
    /// For each Python file, the libraries that it has named and not yet opened.
    named: HashMap<&'a str, Vec<&'a str>>,
}

pub struct Interpreter<'s, 'a> {
    site: &'s Site<'a>,
    pub state: State<'a>,
    pub openings: Vec<Opening<'a>>,
    /// Why the code that is being followed may not run.
    doubt: Option<Gap>,
    depth: usize,
    steps: usize,
}

impl<'s, 'a> Interpreter<'s, 'a> {
    pub fn new(site: &'s Site<'a>) -> Self {
        Self {
            site,
            state: State::default(),
            openings: Vec::new(),
            doubt: None,
            depth: 0,
            steps: 0,
        }
    }

    /// Does `work` one level deeper. What it loads is in doubt if `doubt` is given.
    pub fn nested(&mut self, doubt: Option<Gap>, work: impl FnOnce(&mut Self)) {
        self.steps += 1;
        if self.depth >= MAX_DEPTH || self.steps > MAX_STEPS {
            let reason = "the wheel's imports are too many or too deep to follow".to_owned();
            return self.state.loaded.add(Item::Anything, Some(Gap::Uncertain(reason)));
        }
        let outer = self.doubt.clone();
        self.doubt = outer.clone().or(doubt);
        self.depth += 1;
        work(self);
        self.depth -= 1;
        self.doubt = outer;
    }

    /// Returns false if `name` has run already.
    fn starts(&mut self, name: &str) -> bool {
        let ran = &mut self.state.ran;
        !ran.contains(&(name.to_owned(), false))
            && ran.insert((name.to_owned(), self.doubt.is_some()))
    }

    /// Imports each package down to `module`. Returns the gap if one of them is not installed.
    pub fn import(&mut self, module: &str) -> Option<Gap> {
        let mut absent = None;
        for end in
            module.match_indices('.').map(|(end, _)| end).chain([module.len()]).take(MAX_DEPTH)
        {
            absent = absent.or(self.import_one(&module[..end]));
        }
        absent
    }

    fn import_one(&mut self, module: &str) -> Option<Gap> {
        let site = self.site;
        if module == PATHFINDER_MODULE {
            return site.pathfinder_gap();
        }
        let (source, extension) = (self.source(module), self.extension(module));
        let package = site.package_imported_as(module);
        let absent =
            match (extension.map(|file| file.wheel).or(source.map(|source| source.wheel)), package)
            {
                (Some(wheel), _) => site.wheel_gap(wheel),
                (None, Some(package)) => site.package_gap(package),
                (None, None) => return None,
            };
        self.nested(absent.clone(), |this| match (extension, source, package) {
            _ if !this.starts(module) => {}
            (Some(file), ..) => this.open(file, false),
            (_, Some(source), _) => this.run(source, &source.script.body, false),
            // Importing a library's package loads nothing. Only its `load_library()` does.
            (.., Some(package)) if package.kind == Kind::Extension => this.load_package(package),
            _ => {}
        });
        absent
    }

    fn source(&self, module: &str) -> Option<Source<'a>> {
        let folder = module.replace('.', "/");
        let paths = [format!("{folder}/__init__.py"), format!("{folder}.py")];
        (0..self.site.wheels.len()).find_map(|wheel| {
            let modules = &self.site.artifact(wheel).modules;
            let (path, module) = paths.iter().find_map(|path| modules.get_key_value(path))?;
            Some(Source { wheel, path, script: module.script(path) })
        })
    }

    fn extension(&self, module: &str) -> Option<File<'a>> {
        let start = format!("{}.", module.replace('.', "/"));
        (0..self.site.wheels.len()).find_map(|wheel| {
            let after = self.site.artifact(wheel).binaries.range(start.clone()..);
            let mut endings =
                after.map_while(|(path, binary)| Some((path.strip_prefix(&start)?, path, binary)));
            let (_, path, binary) = endings.find(|(ending, path, _)| {
                *ending == "so" || (!ending.contains('/') && has_python_tag(path))
            })?;
            Some(File { wheel, path, binary })
        })
    }

    /// Calls a function by its dotted name. Returns false if no wheel of the run defines it.
    pub fn call(&mut self, function: &str) -> bool {
        let Some((module, name)) = function.rsplit_once('.') else { return false };
        let Some(source) = self.source(module) else {
            if name == "load_library" && self.extension(module).is_some() {
                self.load_anything(&format!("`{function}()`"));
            } else if name == "load_library" {
                self.call_unseen_loader(module);
            }
            return false;
        };
        let mut is_defined = false;
        self.nested(self.site.wheel_gap(source.wheel), |this| {
            let Script { functions, imported, star_imports, .. } = source.script;
            is_defined = if let Some(steps) = functions.get(name) {
                if this.starts(&format!("{function}()")) {
                    this.run(source, steps, false);
                }
                true
            } else if let Some(original) = imported.get(name) {
                original != function && this.call(original)
            } else {
                star_imports.iter().any(|module| this.call(&format!("{module}.{name}")))
            };
        });
        is_defined
    }

    fn call_unseen_loader(&mut self, module: &str) {
        let module = module.strip_suffix(".load").unwrap_or(module);
        match self.site.package_imported_as(module) {
            Some(package) if package.preloaded_as.is_some() => {
                self.nested(self.site.package_gap(package), |this| this.load_package(package));
            }
            Some(_) => {}
            None => {
                // Such a module is named after its library, as `nvidia.libnvcomp` is.
                let library = stem(module.rsplit('.').next().unwrap_or(module));
                self.state.loaded.add(Item::Stem(library.to_owned()), self.doubt.clone());
                let reason = format!(
                    "`{module}.load_library()` may load it, but that module is not in this run"
                );
                self.state.loaded.add(Item::AnyThirdParty, Some(Gap::Uncertain(reason)));
            }
        }
    }

    /// Loads what the manifest says that a package which is not in the run loads.
    fn load_package(&mut self, package: &Package) {
        if !self.starts(&format!("the loader of {}", package.key)) {
            return;
        }
        for preload in self.site.built.fleet.preloads(package) {
            match preload {
                Preload::Module { name } => _ = self.call(&format!("{name}.load_library")),
                Preload::Pathfinder { name } => self.state.loaded.add_nvidia(&name, &self.doubt),
                Preload::Soname { name, .. } => {
                    self.state.loaded.add(Item::OnSystem(name), Some(Gap::FromSystem))
                }
            }
        }
        self.state.loaded.add_package(self.site, package, &self.doubt);
    }

    /// `is_conditional` says that a call from the same file, under a condition, led here.
    fn run(&mut self, source: Source<'a>, steps: &'a [Step], is_conditional: bool) {
        // The `try` statements in which an import has failed.
        let mut failed: HashMap<usize, Gap> = HashMap::new();
        for step in steps {
            let is_conditional = is_conditional || step.is_conditional;
            let place = format!("line {} of {}", step.line, source.path);
            let mut doubt = step.try_line.and_then(|line| failed.get(&line).cloned());
            // Loaders choose between copies of their own libraries, and open one in any case.
            let is_own_business = matches!(step.action, Action::CallLocal(_) | Action::OpenNamed);
            if is_conditional && !is_own_business {
                doubt.get_or_insert(Gap::Uncertain(format!(
                    "{place} loads it only under a condition"
                )));
            }
            self.nested(doubt, |this| match &step.action {
                Action::Import(module) => {
                    if let Some((line, gap)) = step.try_line.zip(this.import(module)) {
                        failed.entry(line).or_insert(gap);
                    }
                }
                Action::CallLocal(name) => {
                    let steps = source.script.functions.get(name).map_or(&[][..], Vec::as_slice);
                    // A helper is followed again only if there is something new for it to open.
                    let waiting = this.state.named.get(source.path).and_then(|names| names.last());
                    if this.starts(&format!("{place}: {name}({waiting:?}, {is_conditional})")) {
                        this.run(source, steps, is_conditional);
                    }
                }
                Action::Call(function) => _ = this.call(function),
                Action::Pathfinder(library) => this.preload_nvidia(library),
                Action::OpenOnSystem(name) => this.open_on_system(source, name_of(name), &place),
                Action::Name(name) => this.state.named.entry(source.path).or_default().push(name),
                Action::OpenNamed => this.open_named(source, &place),
                Action::Unreadable => this.load_anything(&place),
            });
        }
    }

    fn preload_nvidia(&mut self, library: &str) {
        let mut doubt = self.doubt.clone().or(self.site.pathfinder_gap());
        if Component::of(library).is_none() {
            doubt
                .get_or_insert(Gap::Uncertain(format!("cuda.pathfinder may not know `{library}`")));
        }
        self.state.loaded.add_nvidia(library, &doubt);
    }

    fn load_anything(&mut self, place: &str) {
        let reason = format!("the audit cannot read what {place} loads");
        self.state.loaded.add(Item::Anything, Some(Gap::Uncertain(reason)));
    }

    fn open_on_system(&mut self, source: Source<'a>, name: &str, place: &str) {
        self.state.named.entry(source.path).or_default().retain(|named| *named != name);
        if name.contains('{') {
            self.load_anything(place);
        } else {
            self.state.loaded.add(Item::OnSystem(name.to_owned()), Some(Gap::FromSystem));
        }
    }

    fn open_named(&mut self, source: Source<'a>, place: &str) {
        let Some(waiting) = self.state.named.get_mut(source.path) else {
            return self.load_anything(place);
        };
        for name in std::mem::take(waiting) {
            if name.contains(['{', '*']) {
                self.load_anything(place);
            } else if let Some(file) = self.named_file(source, name) {
                self.open(file, true);
            } else if !self.site.wheels[source.wheel].audited.libraries.contains_key(name) {
                let reason = format!("{place} opens it by a path that is computed");
                self.state.loaded.add(Item::Name(name.to_owned()), Some(Gap::Uncertain(reason)));
            }
        }
    }

    /// The file called `name` in a folder that the strings of `source` can spell.
    fn named_file(&self, source: Source<'a>, name: &str) -> Option<File<'a>> {
        let can_spell = |path: &str| {
            let mut own = folder_of(source.path).split('/');
            let rest = folder_of(path).split('/').skip_while(|part| own.next() == Some(part));
            rest.into_iter().all(|part| source.script.path_parts.contains(part))
        };
        [source.wheel].into_iter().chain(0..self.site.wheels.len()).find_map(|wheel| {
            let binaries = self.site.artifact(wheel).binaries.iter();
            // In reverse, so that `lib64` is tried before `lib`, as loaders do.
            let (path, binary) =
                binaries.rev().find(|(path, _)| name_of(path) == name && can_spell(path))?;
            Some(File { wheel, path, binary })
        })
    }

    pub fn open(&mut self, root: File<'a>, is_by_loader: bool) {
        let doubt = self.doubt.clone().or(self.site.wheel_gap(root.wheel));
        let (files, lookups) = self.state.loaded.open(self.site, root, doubt);
        // What goes wrong in another wheel's own code is reported for that wheel.
        if root.wheel == OWN {
            self.openings.push(Opening { root, is_by_loader, files, lookups });
        }
    }
}

/// Whether the file's name marks it as an extension module, as in `_core.abi3.so`.
pub fn has_python_tag(path: &str) -> bool {
    let tag = name_of(path).strip_suffix(".so").and_then(|rest| rest.split_once('.'));
    tag.is_some_and(|(_, tag)| {
        ["abi3", "cpython-", "pypy"].iter().any(|start| tag.starts_with(start))
    })
}
