//! A checkout's build, test and development environments.

use std::sync::Arc;

use indexmap::IndexMap;

use base::condition::{CudaVersion, PythonVersion};
use base::packaging::CUDA_VERSION;
use base::path::{folder_of, name_of};
use base::requirement::{Format, cuda_major_in};
use fleet::matrix::Builds;
use formats::{Environment, Product, Role, Site};

use super::{Names, Reader};
use crate::catalog::Build;
use crate::need::{Need, Subject};

impl Reader<'_> {
    /// Whether a product is built with the machine's Python. One that serves every Python is built
    /// once, with its repo's oldest.
    fn is_built_here(&self, product: &Product) -> bool {
        self.package_of(product).is_none_or(|package| package.builds() == Builds::PerPython)
            || self.build.python == self.build.repo.oldest_python()
    }

    pub(super) fn add_recipe_environments(&mut self, index: usize) {
        let product = &self.checkout.products[index];
        let Some(itself) = self.packages[index].clone() else { return };
        let shares_its_build = |other: &Product| {
            let list_of = |product: &Product| {
                product.sites.iter().find(|site| site.list.is_shared_build).map(Site::place)
            };
            list_of(other) == list_of(product)
        };
        let is_first_output = !self.checkout.products[..index].iter().any(shares_its_build);
        for role in [Role::Build, Role::Host, Role::Test] {
            if role == Role::Test || self.is_built_here(product) {
                let cell = self.build.cell;
                let sites = product.with_role(role).filter(|site| site.may_hold(cell));
                // A build that the outputs share has an environment of its own.
                let (shared, own): (Vec<_>, Vec<_>) =
                    sites.partition(|site| site.list.is_shared_build);
                let beside = (role == Role::Test).then_some(&itself);
                self.add_environment(part_of(&itself, &role.to_string()), own, beside);
                if is_first_output {
                    self.add_environment(part_of(&itself, &format!("shared {role}")), shared, None);
                }
            }
        }
    }

    pub(super) fn add_generated_environment(&mut self, environment: &Environment) {
        let Self { build, checkout, .. } = *self;
        let mut files = checkout.dependency_files.iter();
        let Some(file) = files.find(|file| file.path == environment.path) else { return };
        let is_other_python = environment.is_oldest && build.python != build.repo.oldest_python()
            || environment.builds.is_some_and(|own| !self.is_built_here(&checkout.products[own]));
        if is_other_python {
            return;
        }
        let of_list = |list: &usize| {
            file.sites_of(*list, Role::Environment, Some(&[build.cell]), &checkout.grid)
        };
        let sites: Vec<_> = environment.lists.iter().flat_map(of_list).collect();
        let own = sites.iter().filter(|site| site.format == environment.format);
        let wheel = environment.extra_of.or(environment.builds);
        match wheel.map(|index| self.packages[index].clone()) {
            Some(None) => {}
            Some(Some(itself)) if environment.extra_of.is_some() => {
                self.add_extra(&itself, &environment.name, own.collect());
            }
            Some(Some(itself)) => {
                self.add_environment(part_of(&itself, "build"), own.collect(), None)
            }
            None => {
                let oldest = if environment.is_oldest { ", oldest" } else { "" };
                let name =
                    format!("{} ({}{oldest})", self.named_after(&file.path), environment.name);
                self.add_environment(
                    self.subject(environment.format, name.clone()),
                    own.collect(),
                    None,
                );
                if environment.format == Format::Conda {
                    let under_pip =
                        sites.iter().filter(|site| site.list.syntax == formats::Syntax::Pip);
                    self.add_environment(
                        self.subject(Format::Wheel, name),
                        under_pip.collect(),
                        None,
                    );
                }
            }
        }
    }

    /// The repo's name, with the folder of a file that is not at its root.
    fn named_after(&self, path: &str) -> String {
        match name_of(folder_of(path)) {
            "" => self.build.repo.name.clone(),
            folder => format!("{}/{folder}", self.build.repo.name),
        }
    }

    /// The hand-written arrays of each `pyproject.toml`, and the environment files.
    pub(super) fn add_other_lists(&mut self) {
        let Self { checkout, build, .. } = *self;
        let is_generated =
            |path: &str| checkout.dependency_files.iter().any(|own| own.path == path);
        let mut lists = IndexMap::<_, Vec<&Site>>::new();
        for site in checkout.loose.iter().filter(|site| !is_generated(site.path())) {
            let is_for_every_cuda = cuda_major_in(&site.name).is_none()
                && cuda_major_in(&format!("-{}", site.list.labels[0])).is_none()
                && site.cells.iter().any(|cell| cell.arch == build.cell.arch);
            let is_installed = matches!(site.role(), Role::Build | Role::Extra | Role::Environment)
                && !site.list.syntax.is_recipe();
            if is_installed && (is_for_every_cuda || site.may_hold(build.cell)) {
                let key = (site.path(), site.format, site.role(), &site.list.labels[0]);
                lists.entry(key).or_default().push(site);
            }
        }
        for ((path, format, role, label), sites) in lists {
            let wheel = checkout.wheel_in(folder_of(path)).filter(|_| role != Role::Environment);
            match wheel.map(|index| (index, self.packages[index].clone())) {
                Some((_, Some(itself))) if role == Role::Extra => {
                    self.add_extra(&itself, label, sites)
                }
                Some((index, Some(itself))) if self.is_built_here(&checkout.products[index]) => {
                    self.add_environment(part_of(&itself, "build"), sites, None);
                }
                Some(_) => {}
                None => {
                    let name = format!("{} ({label})", self.named_after(path));
                    self.add_environment(self.subject(format, name), sites, None);
                }
            }
        }
    }

    fn add_extra(&mut self, wheel: &Arc<Need>, extra: &str, sites: Vec<&Site>) {
        let name = format!("{}[{extra}]", wheel.owner.name);
        let subject = Subject { is_environment: true, name, ..wheel.owner.clone() };
        let needs = self.needs(&subject, sites.into_iter(), Names::Either, None);
        if let Some(own) = self.offer.stand_ins.get_mut(&(Format::Wheel, wheel.ask.name.clone())) {
            own.extras.insert(Format::Wheel.canonical(extra), needs.clone());
        }
        self.offer.subjects.insert(subject, [vec![wheel.clone()], needs].concat());
    }

    /// Whether a need pins its environment to another Python or CUDA major than the machine's. If
    /// that is none that is solved for, a note says so.
    fn is_for_other_cells(&mut self, subject: &Subject, need: &Need) -> bool {
        let Build { fleet, scope, repo, python, cell, .. } = self.build;
        let spec = need.ask.spec();
        let Some(pin) = spec.exact_pin().filter(|_| need.ask.format == Format::Conda) else {
            return false;
        };
        let is_solved_elsewhere = match &*need.ask.name {
            "python" => match PythonVersion::starting(&pin.version) {
                Some(own) if own != python => scope.pythons_of(repo).contains(&own),
                _ => return false,
            },
            CUDA_VERSION => match CudaVersion::parse(&pin.version) {
                Some(own) if own.major != cell.cuda.major => {
                    scope.toolkits_of(fleet, repo).iter().any(|toolkit| toolkit.major == own.major)
                }
                _ => return false,
            },
            _ => return false,
        };
        if !is_solved_elsewhere {
            self.offer.note(
                need,
                format!("{} is not solved, since no cell has `{}`", subject.name, need.ask),
            );
        }
        true
    }

    /// `beside` is a package that is installed with the list.
    fn add_environment(&mut self, subject: Subject, sites: Vec<&Site>, beside: Option<&Arc<Need>>) {
        if self.build.scope.formats().all(|format| format != subject.format) {
            return;
        }
        let needs = self.needs(&subject, sites.into_iter(), Names::Either, None);
        if !needs.is_empty() && !needs.iter().any(|need| self.is_for_other_cells(&subject, need)) {
            // The two tables of a wheel's build are one environment. The values of a matrix key
            // that the tool does not know, such as a test's name, are several.
            let is_taken =
                |own: &Subject| self.offer.subjects.contains_key(own) && own.package.is_none();
            let numbered = (2..)
                .map(|n| Subject { name: format!("{} #{n}", subject.name), ..subject.clone() });
            let free = std::iter::once(subject.clone()).chain(numbered).find(|own| !is_taken(own));
            let all = self.offer.subjects.entry(free.unwrap_or(subject)).or_default();
            all.extend(beside.cloned().into_iter().chain(needs));
        }
    }
}

/// One of a package's own environments, such as `host`.
fn part_of(package: &Need, part: &str) -> Subject {
    let name = format!("{} ({part})", package.owner.name);
    Subject { is_environment: true, name, ..package.owner.clone() }
}
