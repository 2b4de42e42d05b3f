//! The requirements of hand-written recipes, beside their build commands and the repo's environments.

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};

use base::finding::Finding;
use base::path::{folder_of, join, normalize};
use base::requirement::Format;
use base::rules::checkout::{ENVIRONMENT_MISMATCH, MISSING_PIP};
use formats::commands::{self, Command};
use formats::dependencies::DEPENDENCIES_FILE;
use formats::{Product, Role, Site, Source};

use super::Check;

impl Check<'_> {
    pub(super) fn recipes(&self) -> Vec<Finding> {
        let products = self.paired.checkout.products.iter().enumerate();
        let without_pip = products.filter_map(|(index, product)| {
            Some(self.of_product(self.missing_pip(product)?, Some(index)))
        });
        without_pip.chain(self.environment_mismatches()).collect()
    }

    fn missing_pip(&self, product: &Product) -> Option<Finding> {
        let Source::Output { recipe, part } = product.source else { return None };
        let python = product.own(Role::Host).find(|site| site.name == "python")?;
        let has_pip = |role| {
            !product.shows_all(role) || product.with_role(role).any(|site| site.name == "pip")
        };
        if has_pip(Role::Host) || has_pip(Role::Build) {
            return None;
        }
        let own = self.paired.checkout.recipes[recipe].build_commands(part);
        let own = commands::parse(&own.join("\n"));
        let folder = folder_of(&product.path);
        let mut scripts = self.called_scripts(&own, folder);
        // The script at a repo's root builds its libraries too, and runs pip only for Python packages.
        if product.own(Role::Run).any(|site| site.name == "python") {
            let callers = scripts.iter().map(|(_, commands)| commands).chain([&own]);
            let at_root = callers.flat_map(|commands| self.called_scripts(commands, ""));
            scripts.extend(at_root.collect::<Vec<_>>());
        }
        let in_script = scripts.iter().find_map(|(path, commands)| {
            Some(format!(" ({path}:{})", commands.iter().find(|command| command.runs_pip())?.line))
        });
        let place = if own.iter().any(Command::runs_pip) { String::new() } else { in_script? };
        let message = format!("the build of {} runs pip{place}, but `host` lacks it", product.name);
        let help = "add `pip` to `host`; without it, the build works only where conda adds pip to every Python";
        let finding = Finding::new(MISSING_PIP, message).help(help).about(product.name.clone());
        Some(finding.in_file(&product.path, python.line))
    }

    /// The scripts in `folder` that some commands name, each with its own commands.
    fn called_scripts(&self, commands: &[Command], folder: &str) -> Vec<(String, Vec<Command>)> {
        let words = commands.iter().flat_map(|command| &command.words);
        let read = |word: &String| {
            // What stands before the name in `$RECIPE_DIR/build.sh` is one of the two folders.
            let name = word.strip_prefix('$').and_then(|rest| rest.split_once('/'));
            let path = normalize(&join(folder, name.map_or(word, |(_, name)| name)))?;
            let commands = commands::parse(&self.tree.scan(&path)?);
            Some((path, commands))
        };
        words.filter(|word| word.ends_with(".sh")).filter_map(read).collect()
    }

    /// One environment may differ on purpose, as that of an old version's tests does. All may not.
    fn environment_mismatches(&self) -> Vec<Finding> {
        let sites =
            || self.paired.checkout.sites().filter(|(_, site)| site.format == Format::Conda);
        let mut listed: HashMap<_, Vec<_>> = HashMap::new();
        let is_for_development = |site: &Site| {
            site.role() == Role::Environment && !site.path().split('/').any(|part| part == "docs")
        };
        for (_, site) in sites().filter(|(_, site)| is_for_development(site)) {
            listed.entry(&site.identity).or_default().push(site);
        }
        let (mut findings, mut seen) = (Vec::new(), HashSet::new());
        for (product, site) in sites().filter(|(_, site)| self.is_compared_with_environments(site))
        {
            // Only `dependencies.yaml` is sure to describe the environment in which the repo is built.
            let applies = |other: &&Site| {
                (site.role() == Role::Run || other.path().ends_with(DEPENDENCIES_FILE))
                    && other.cells.iter().any(|cell| site.may_hold(*cell))
            };
            let others = listed.get(&site.identity).into_iter().flatten().copied().filter(applies);
            let is_disjoint = |other: &Site| {
                let releases = |site: &Site| site.versions()?.releases(Format::Conda);
                site.versions() != other.versions()
                    && releases(site)
                        .zip(releases(other))
                        .is_some_and(|(own, theirs)| !own.is_empty() && own.is_disjoint(&theirs))
            };
            // A bare entry beside one with a spec does not widen it.
            let mut with_spec = others.filter(|other| !other.is_bare()).peekable();
            let Some(&first) = with_spec.peek() else { continue };
            if with_spec.all(is_disjoint)
                && !self.is_spec_mismatch(product, site, first)
                && seen.insert((site.path(), &site.identity))
            {
                let message = format!(
                    "this recipe has `{}`, but the environment has `{}` ({}), and no version fits both",
                    site.shown(),
                    first.shown(),
                    first.place()
                );
                let finding = Finding::new(ENVIRONMENT_MISMATCH, message)
                    .help("give both one spec, so that the package is developed with what it ships with")
                    .about(format!("{} {}", site.path(), site.identity));
                findings.push(self.of_product(finding, product).in_file(site.path(), site.line));
            }
        }
        findings
    }

    /// Python and CUDA differ from one environment to the next, and `stale-release` has release pins.
    fn is_compared_with_environments(&self, site: &Site) -> bool {
        site.list.syntax.is_recipe()
            && site.is_certain
            && matches!(site.role(), Role::Run | Role::Host | Role::Build | Role::Variant)
            && site.versions().is_some_and(|spec| !spec.is_any_version())
            && !["python", "cuda-version"].contains(&&*site.name)
            && !(site.pinned_release().is_some() && self.follows_releases(site))
    }

    /// Whether the wheel has the environment's spec, so that `spec-mismatch` names the two.
    fn is_spec_mismatch(&self, product: Option<usize>, site: &Site, listed: &Site) -> bool {
        let Some(package) = self.paired.package(product) else { return false };
        let wheels = self.paired.declared_products(Format::Wheel);
        let mut needs = wheels
            .filter(|(.., other)| other.id == package.id)
            .flat_map(|(_, wheel, _)| wheel.own(Role::Run));
        site.role() == Role::Run
            && needs.any(|need| {
                need.identity == listed.identity && need.versions() == listed.versions()
            })
    }
}
