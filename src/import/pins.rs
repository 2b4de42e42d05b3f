//! Factors specs that recur into pins, where a pin would change nothing that the files say.

use std::collections::BTreeMap;

use super::needs::{Need, Role, Spec};
use super::relate::commonest;
use super::survey::FoundRepo;
use crate::model::PerFormat;
use crate::requirement::{Format, same_spec};

pub type Pins = BTreeMap<String, PerFormat<Option<Spec>>>;

#[derive(Default)]
pub struct Factored {
    pub fleet: Pins,
    /// By the index of the repo.
    pub repos: Vec<Pins>,
}

struct Use<'a> {
    repo: usize,
    format: Format,
    spec: &'a Spec,
    /// Whether the manifest has no way to exempt it from a pin.
    is_rigid: bool,
}

pub fn is_same(format: Format, one: &Spec, other: &Spec) -> bool {
    match (one, other) {
        (Spec::Text(one), Spec::Text(other)) => same_spec(format, one, other),
        (Spec::Release(Some(one)), Spec::Release(Some(other))) => one.numbers() == other.numbers(),
        _ => one == other,
    }
}

fn is_stated(spec: &Spec) -> bool {
    !matches!(spec, Spec::Opaque | Spec::Release(None)) && *spec != Spec::Text(String::new())
}

impl Factored {
    pub fn of(repos: &[FoundRepo]) -> Self {
        let mut uses: BTreeMap<&str, Vec<Use<'_>>> = BTreeMap::new();
        for (repo, found) in repos.iter().enumerate() {
            for need in found
                .packages
                .iter()
                .flat_map(|package| &package.needs)
                .filter(|need| !need.key.contains(' '))
            {
                let is_ignored = |spec: &Spec| {
                    need.role == Role::Bystander && *spec == Spec::Text(String::new())
                };
                for spec in
                    need.forms.iter().map(|(_, form)| &form.spec).filter(|spec| !is_ignored(spec))
                {
                    let is_rigid = need.role == Role::Bystander
                        || matches!(spec, Spec::Opaque | Spec::Release(None));
                    uses.entry(&need.key).or_default().push(Use {
                        repo,
                        format: need.format,
                        spec,
                        is_rigid,
                    });
                }
            }
        }
        let mut factored = Self { fleet: Pins::new(), repos: vec![Pins::new(); repos.len()] };
        for (key, uses) in uses.iter().filter(|(_, uses)| {
            uses.iter().filter(|one| !one.is_rigid && is_stated(one.spec)).count() > 1
        }) {
            for format in Format::ALL {
                factored.factor(
                    key,
                    format,
                    &uses.iter().filter(|one| one.format == format).collect::<Vec<_>>(),
                );
            }
        }
        factored
    }

    fn factor(&mut self, key: &str, format: Format, uses: &[&Use<'_>]) {
        let in_repo = |repo: usize| uses.iter().filter(move |one| one.repo == repo);
        // A release pin is beyond a named release's reach, but not beyond a spec's.
        let suits = |one: &&&Use<'_>, pin: &Spec| {
            is_same(format, one.spec, pin)
                || matches!((one.spec, pin), (Spec::Release(None), Spec::Release(_)))
                    && format == Format::Conda
        };
        let agreed = |repo: usize| {
            let first = in_repo(repo).find(|one| !one.is_rigid && is_stated(one.spec))?.spec;
            in_repo(repo).all(|one| suits(&one, first)).then_some(first)
        };
        let candidates: Vec<_> = uses
            .iter()
            .filter(|one| {
                !one.is_rigid && is_stated(one.spec) && !matches!(one.spec, Spec::Release(_))
            })
            .map(|one| one.spec)
            .collect();
        let fits = |pin: &&Spec| {
            uses.iter().all(|one| !one.is_rigid || suits(&one, pin) || agreed(one.repo).is_some())
        };
        let shared = commonest(&candidates).filter(fits);
        if let Some(pin) = shared {
            self.fleet.entry(key.to_owned()).or_default()[format] = Some(pin.clone());
        }
        for (repo, pins) in self.repos.iter_mut().enumerate() {
            if let Some(own) =
                agreed(repo).filter(|own| shared.is_none_or(|shared| !is_same(format, own, shared)))
            {
                pins.entry(key.to_owned()).or_default()[format] = Some(own.clone());
            }
        }
    }

    /// The pin that a dependency would get.
    pub fn for_need(&self, repo: usize, need: &Need) -> Option<&Spec> {
        [&self.repos[repo], &self.fleet]
            .into_iter()
            .find_map(|pins| pins.get(&need.key)?[need.format].as_ref())
    }
}
