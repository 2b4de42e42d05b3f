//! Links, run dependencies and constraints that a recipe lacks.

use base::condition::Cell;
use base::packaging::{CUDART, Dialect};
use base::requirement::{Format, Requirement};
use base::rules::checkout::UNREADABLE_ENTRY;
use fleet::model::{Closeness, Declaration, Reason, Version};
use formats::recipe::NewLine;
use formats::{Role, Site};

use super::Output;
use crate::drift::{Comparison, Drift, Stage, Subject};

impl Comparison<'_> {
    pub(super) fn presence(&self, output: Output<'_>, drifts: &mut Vec<Drift>) {
        let run = output
            .package
            .run
            .conda
            .iter()
            .filter(|needed| needed.reason != Reason::Python && needed.name != CUDART);
        let lists: [(_, Vec<_>); 2] = [
            (Role::Run, run.collect()),
            (Role::Constraint, output.build.constraints.iter().collect()),
        ];
        for (role, all) in &lists {
            drifts.extend(all.iter().filter_map(|needed| {
                Some(self.require(output, *role, needed, all)?.because(needed.at))
            }));
        }
    }

    fn require(
        &self,
        output: Output<'_>,
        role: Role,
        needed: &Declaration,
        all: &[&Declaration],
    ) -> Option<Drift> {
        let Output { package, product, .. } = output;
        let name_in =
            |needed: &Declaration, cell: Cell| cell.cuda.fill(&needed.name).to_ascii_lowercase();
        let listed = |cell: Cell| {
            let name = name_in(needed, cell);
            product.own(role).filter(move |site| site.name == name && site.may_hold(cell))
        };
        let has_export = needed.reason == Reason::Link
            && needed.target.is_some_and(|id| self.fleet.packages[id].has_run_export);
        let certain = |cell: Cell| {
            let exported = || {
                let name = name_in(needed, cell);
                [self.host_name(needed), &name]
                    .into_iter()
                    .find_map(|hosted| product.certain_export(hosted, &name, cell))
            };
            listed(cell)
                .find(|site| site.is_certain)
                .or_else(|| if has_export { exported() } else { None })
        };
        let (wanted, unwanted): (Vec<Cell>, Vec<Cell>) =
            product.cells.iter().partition(|cell| needed.when.holds(**cell));
        let agree = "make this entry's condition and the manifest's `when` agree";
        let Some(&lacking) = wanted.iter().find(|cell| certain(**cell).is_none()) else {
            let is_wanted_anyway = |cell: Cell| {
                all.iter().any(|other| {
                    other.when.holds(cell) && name_in(other, cell) == name_in(needed, cell)
                })
            };
            let mut cells = unwanted.into_iter().filter(|cell| !is_wanted_anyway(*cell));
            let (site, cell) = cells.find_map(|cell| Some((listed(cell).next()?, cell)))?;
            let subject = Subject::Surplus {
                identity: site.identity.clone(),
                format: Format::Conda,
                target: None,
            };
            return Some(
                output
                    .drift(
                        subject,
                        site.line,
                        format!("{} should not have {} for {cell}", package.key, site.name),
                    )
                    .step(agree),
            );
        };
        let name = name_in(needed, lacking);
        let link = if needed.reason == Reason::Link { needed.target } else { None };
        let subject = Subject::Missing {
            identity: Format::Conda.identity(&name),
            format: Format::Conda,
            link,
        };
        if let [first, others @ ..] = &listed(lacking).collect::<Vec<_>>()[..] {
            let message = format!(
                "{} has {name} only under a condition that cannot be evaluated",
                package.key
            );
            let drift = output.drift(subject, first.line, message);
            // Entries in both branches of one condition may well cover every build.
            return Some(match others {
                [] => {
                    drift.step("remove the condition, or take the dependency out of the manifest")
                }
                _ => drift
                    .tell(UNREADABLE_ENTRY, "check that one of its entries applies to every build"),
            });
        }
        match wanted.iter().find_map(|cell| certain(*cell).filter(|site| site.role() == role)) {
            Some(site) => Some(
                output
                    .drift(
                        subject,
                        site.line,
                        format!("{} lacks {name} for {lacking}", package.key),
                    )
                    .step(agree),
            ),
            None => Some(self.addition(output, role, needed, subject)),
        }
    }

    fn host_name<'r>(&'r self, needed: &'r Declaration) -> &'r str {
        let naming =
            needed.target.and_then(|target| self.fleet.packages[target].naming.conda.as_ref());
        naming.and_then(|naming| naming.dev.as_deref()).unwrap_or(&needed.name)
    }

    fn is_sibling(&self, output: Output<'_>, needed: &Declaration) -> bool {
        output.recipe.parts.iter().any(|part| part.name.as_ref() == Some(&needed.name))
    }

    fn addition(
        &self,
        output: Output<'_>,
        role: Role,
        needed: &Declaration,
        subject: Subject,
    ) -> Drift {
        let Output { package, product, recipe, part, .. } = output;
        let when =
            if needed.when.is_always() { String::new() } else { format!(" for {}", needed.when) };
        let what = if role == Role::Run { "" } else { "a constraint on " };
        let message = format!("{} lacks {what}{}{when}", package.key, needed.name);
        let drift = output.drift(subject, recipe.list_place(part, role).0, message);
        if needed.version == Version::Undecided {
            return drift.step("write a spec in place of `todo` in the manifest, and render again");
        }
        let (Some(line), Some(host_line)) = (
            self.new_line(output, needed, &needed.name),
            self.new_line(output, needed, self.host_name(needed)),
        ) else {
            return drift
                .step("add it by hand, or define `cuda_major` and `cuda_version` in the recipe");
        };
        let phrase =
            format!("{} {}", if role == Role::Run { "run gains" } else { "constrains" }, line.name);
        let mut actions = vec![output.add(role, line)];
        if needed.reason == Reason::Link {
            let shared =
                if self.is_sibling(output, needed) { None } else { recipe.parts[part].shared };
            for host in std::iter::once(part).chain(shared) {
                let is_there = |site: &Site| {
                    site.entry.0 == host
                        && site.cells.iter().any(|cell| needed.when.holds(*cell))
                        && (site.name == host_line.name || site.name == needed.name)
                };
                if !product.with_role(Role::Host).any(is_there) {
                    actions.push(output.add_to(host, Role::Host, host_line.clone()));
                }
            }
            let pins_the_minor =
                needed.target.is_some_and(|target| self.fleet.packages[target].is_toolkit);
            if pins_the_minor && product.own(Role::IgnoredName).all(|site| site.name != needed.name)
            {
                actions.push(output.add(Role::IgnoredName, NewLine::plain(&needed.name)));
            }
        }
        drift.fixed_by(Stage::Add, phrase, actions)
    }

    /// A requirement in the recipe's own terms. `None` if it needs a variable that the recipe lacks.
    pub(super) fn new_line(
        &self,
        output: Output<'_>,
        needed: &Declaration,
        name: &str,
    ) -> Option<NewLine> {
        let recipe = output.recipe;
        let with_spec = |spec: String| {
            Some(format!("{} {spec}", recipe.with_variables(name)?).trim_end().to_owned())
        };
        let text = match &needed.version {
            Version::Consumer(_) if self.is_sibling(output, needed) => recipe
                .dialect
                .tag(&format!("pin_subpackage({0}{name}{0}, exact=True)", recipe.quote())),
            Version::Unstated | Version::Undecided => with_spec(String::new())?,
            Version::Spec(spec) => with_spec(recipe.spelled(spec)?)?,
            Version::Named(release) => with_spec(release.conda_spec())?,
            Version::Producer(release) => {
                with_spec(self.peer_spec(output, needed).unwrap_or_else(|| release.conda_spec()))?
            }
            Version::Consumer(closeness) => {
                with_spec(self.own_release_spec(output, needed, *closeness))?
            }
        };
        let line = recipe.new_line(name, text, needed.when)?;
        let is_of_cuda = needed.when.depends_on_cuda()
            || needed.target.is_some_and(|id| self.fleet.packages[id].is_toolkit);
        Some(if is_of_cuda { recipe.beside_cuda_compiler(output.part, line) } else { line })
    }

    /// Hooks refuse a release number in a recipe, so a variable is used wherever there is one.
    fn own_release_spec(
        &self,
        output: Output<'_>,
        needed: &Declaration,
        closeness: Closeness,
    ) -> String {
        let recipe = output.recipe;
        let minor = match recipe.dialect {
            Dialect::RattlerBuild => r#"(version | split("."))[:2] | join(".")"#,
            Dialect::CondaBuild => r#"".".join(version.split(".")[:2])"#,
        };
        let variable = |name: &str, body: &str| {
            recipe.defines(name).then(|| format!("={}", recipe.dialect.tag(body)))
        };
        let exact =
            if closeness == Closeness::Version { variable("version", "version") } else { None };
        exact
            .or_else(|| variable("minor_version", "minor_version"))
            .or_else(|| self.peer_spec(output, needed))
            .or_else(|| variable("version", minor))
            .unwrap_or_else(|| self.release().conda_spec())
    }

    /// How the recipe pins another package of the same series that other repos build.
    fn peer_spec(&self, output: Output<'_>, needed: &Declaration) -> Option<String> {
        let series = &self.fleet.packages[needed.target?].series;
        let products =
            self.checkout.products.iter().filter(|product| product.path == output.product.path);
        let mut sites = products
            .flat_map(|product| &product.sites)
            .filter(|site| matches!(site.role(), Role::Run | Role::Host));
        sites.find_map(|site| {
            let peer = &self.fleet.packages[self.fleet.by_name(Format::Conda, &site.name)?];
            let spec = site.text[Requirement::parse(&site.text)?.name.len()..].trim();
            (spec.contains("{{") && peer.series == *series && peer.repo != output.package.repo)
                .then(|| spec.to_owned())
        })
    }
}
