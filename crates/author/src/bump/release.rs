//! `bump release` and `bump branch`.

use fleet::model::is_usual_branch;
use indexmap::IndexSet;

use base::finding::{Finding, list};
use base::packaging::Release;
use base::requirement::{Format, Spec};

use super::{Bump, refusal};
use crate::edit::PinPlace;
use crate::edit::{KeyPath, below, entries, key_path};

fn parse(text: &str) -> Result<Release, Finding> {
    Release::parse(text).ok_or_else(|| {
        refusal(
            format!("`{}` is not a release", text.escape_debug()),
            "write two numbers, such as 26.12",
        )
    })
}

impl Bump<'_> {
    /// Moves whatever is on the release `from`, which is the fleet's unless it is given.
    pub fn release(&mut self, new: &str, from: Option<&str>) -> Result<(), Finding> {
        // Only a version has the third number of a hotfix. A pin is to the release as a whole.
        let (data, version, new) =
            (&self.data, new.trim().trim_start_matches('v'), &parse(new)?.to_string());
        let is_version = |path: &KeyPath| path.len() == 1 || path.len() == 3 && path[0] == "repos";
        let of_fleet = data.texts(&key_path(["release"])).pop();
        let old = parse(from.or(of_fleet.as_deref()).ok_or_else(|| {
            refusal(
                "the fleet has no release of its own".to_owned(),
                "say which to move with `--from`",
            )
        })?)?;
        let externals =
            data.keys(&key_path(["external"])).into_iter().map(|key| key_path(["external", &key]));
        let pins = data.pins();
        let owners = entries::layers(data)
            .into_iter()
            .chain(externals)
            .chain(pins.iter().map(|pin| pin.path.clone()));
        let stated: Vec<(KeyPath, Release)> = owners
            .map(|owner| below(&owner, &["release"]))
            .filter_map(|path| Some((path.clone(), Release::parse(data.get(&path)?.as_str()?)?)))
            .collect();
        let mut moves: Vec<_> = stated
            .iter()
            .filter(|(_, release)| release.numbers() == old.numbers())
            .map(|(path, _)| {
                (path.clone(), if is_version(path) { version } else { new }.to_owned())
            })
            .collect();

        // A spec such as `=0.2` is a release pin too, if its package follows releases or nothing else is meant.
        let follows_releases = |name: &str| {
            self.fleet.by_key(name).is_some_and(|id| self.fleet.packages[id].series.is_some())
        };
        let is_nothing_else = moves.is_empty();
        for PinPlace { path: pin, .. } in
            pins.iter().filter(|pin| is_nothing_else || follows_releases(&pin.name))
        {
            for path in
                [pin.clone(), below(pin, &["spec"]), below(pin, &["conda"]), below(pin, &["wheel"])]
            {
                let Some(spec) = data.get(&path).and_then(|spec| Spec::parse(spec.as_str()?))
                else {
                    continue;
                };
                let Some(series) = spec.series(Format::Conda) else { continue };
                if Release::parse(series).is_some_and(|own| own.numbers() == old.numbers()) {
                    moves.push((path, spec.with_versions(|_| Some(new.to_owned())).to_string()));
                }
            }
        }
        if moves.is_empty() {
            let known: IndexSet<_> =
                stated.iter().map(|(_, release)| release.to_string()).collect();
            return Err(refusal(
                format!("nothing in the manifest is on release {old}"),
                format!("its releases are {}", list(known, 12)),
            ));
        }
        moves.into_iter().for_each(|(path, value)| self.data.set(&path, value));
        Ok(())
    }

    /// Sets the branch that `{branch}` stands for.
    pub fn branch(&mut self, new: &str) -> Result<(), Finding> {
        let (fleet, path) = (self.fleet, key_path(["branch"]));
        if fleet.repos.iter().all(|repo| fleet.branch_mentions_for(repo).next().is_none()) {
            let help = "say under `elsewhere` where it stands, as in `{files: RAPIDS_BRANCH, text: \"{branch}\"}`";
            return Err(refusal(
                "the manifest does not say where any file names the branch".to_owned(),
                help,
            ));
        }
        if fleet.branch != new || !fleet.other_branches.is_empty() {
            self.data.set(&path, new);
        }
        if fleet.branch != new
            && !is_usual_branch(&fleet.branch)
            && !fleet.other_branches.contains(&fleet.branch)
        {
            self.data.push(&key_path(["other_branches"]), fleet.branch.as_str().into());
        }
        for repo in &fleet.repos {
            let own = key_path(["repos", &repo.name, "branch"]);
            if self.data.get(&own).is_some() && repo.branch != repo.release.branch_beside(new) {
                let message = format!("{} stays on its own branch, {}", repo.name, repo.branch);
                self.leave(&own, message, "to have it follow, remove its `branch`");
            }
        }
        Ok(())
    }
}
