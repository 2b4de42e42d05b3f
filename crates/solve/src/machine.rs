//! The machines that a package must install on, and how a set of them is put into words.

use std::collections::{BTreeMap, BTreeSet};

use base::condition::{Arch, Cell, CudaVersion, PythonVersion};
use base::finding::in_words;
use base::requirement::Format;
use fleet::model::{Fleet, Repo};

/// The C library of the oldest system that is supported, in both formats.
pub const GLIBC: (u32, u32) = (2, 28);

/// One cell of the support matrix. Users are told of it as a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Machine {
    pub python: PythonVersion,
    /// The newest CUDA that its driver runs. Packages are chosen by its major.
    pub cuda: CudaVersion,
    pub arch: Arch,
}

pub type Machines = BTreeSet<Machine>;

/// What to solve for, in the place of the manifest's lists. An empty list leaves the manifest's.
#[derive(Clone, Default)]
pub struct Scope {
    pub format: Option<Format>,
    pub pythons: Vec<PythonVersion>,
    /// Each CUDA major, with its minor if one was given.
    pub cuda: BTreeMap<u32, Option<u32>>,
    pub arches: Vec<Arch>,
}

impl Scope {
    pub(crate) fn formats(&self) -> impl Iterator<Item = Format> {
        Format::ALL.into_iter().filter(|format| self.format.is_none_or(|only| only == *format))
    }

    pub(crate) fn pythons_of<'a>(&'a self, repo: &'a Repo) -> &'a [PythonVersion] {
        if self.pythons.is_empty() { &repo.pythons } else { &self.pythons }
    }

    /// One toolkit for each CUDA major that a repo is solved for, oldest first.
    pub(crate) fn toolkits_of(&self, fleet: &Fleet, repo: &Repo) -> Vec<CudaVersion> {
        let own: BTreeMap<_, _> = repo.toolkits.iter().map(|own| (own.major, *own)).collect();
        if self.cuda.is_empty() {
            return own.into_values().collect();
        }
        let toolkit = |(&major, minor): (&u32, &Option<u32>)| {
            let of_fleet = fleet.toolkits.iter().rfind(|toolkit| toolkit.major == major);
            let known = own.get(&major).or(of_fleet).map(|toolkit| toolkit.minor);
            CudaVersion { major, minor: minor.or(known).unwrap_or(0) }
        };
        self.cuda.iter().map(toolkit).collect()
    }

    /// The cell in which a repo builds for a machine, if it builds for that CUDA major.
    pub(crate) fn cell(&self, fleet: &Fleet, repo: &Repo, machine: Machine) -> Option<Cell> {
        let mut toolkits = self.toolkits_of(fleet, repo).into_iter();
        let cuda = toolkits.find(|toolkit| toolkit.major == machine.cuda.major)?;
        Some(Cell { cuda, arch: machine.arch })
    }

    /// Every machine that some repo supports.
    pub(crate) fn machines(&self, fleet: &Fleet) -> Machines {
        let toolkits = fleet.repos.iter().flat_map(|repo| self.toolkits_of(fleet, repo));
        let drivers: BTreeMap<_, _> =
            BTreeSet::from_iter(toolkits).into_iter().map(|cuda| (cuda.major, cuda)).collect();
        let arches = if self.arches.is_empty() { &Arch::ALL[..] } else { &self.arches };
        let mut machines = Machines::new();
        for repo in &fleet.repos {
            for toolkit in self.toolkits_of(fleet, repo) {
                let cuda = drivers[&toolkit.major];
                for &python in self.pythons_of(repo) {
                    machines.extend(arches.iter().map(|&arch| Machine { python, cuda, arch }));
                }
            }
        }
        machines
    }
}

impl Machine {
    fn values(self) -> [String; 3] {
        [self.python.to_string(), self.cuda.major.to_string(), self.arch.to_string()]
    }
}

/// For each of Python, CUDA and architecture, some of its values. It stands for all combinations.
type Block = [Vec<String>; 3];

/// `machines` as few blocks. Those that differ in one respect only are joined.
fn blocks(machines: &Machines) -> Vec<Block> {
    let mut blocks: Vec<Block> =
        machines.iter().map(|machine| machine.values().map(|value| vec![value])).collect();
    for axis in (0..3).rev() {
        let mut joined: Vec<Block> = Vec::new();
        for block in blocks {
            let is_alike = |own: &&mut Block| (0..3).all(|at| at == axis || own[at] == block[at]);
            match joined.iter_mut().find(is_alike) {
                Some(own) => own[axis].extend_from_slice(&block[axis]),
                None => joined.push(block),
            }
        }
        blocks = joined;
    }
    blocks
}

fn values_of(machines: &Machines, axis: usize) -> BTreeSet<String> {
    machines.iter().map(|machine| machine.values()[axis].clone()).collect()
}

/// `some` of `all` the machines, as in "Python 3.15, aarch64". Unless they are all of them, an axis
/// is left out where each of its several values is among them.
pub fn describe(some: &Machines, all: &Machines) -> String {
    let is_telling = |axis: usize, values: &[String]| {
        let known = values_of(all, axis).len();
        some == all || known == 1 || values.len() < known
    };
    phrase(some, is_telling)
}

/// What tells `some` machines from the others of `all`, which have the same Python.
pub fn describe_within_python(some: &Machines, all: &Machines) -> String {
    phrase(some, |axis, values| values.len() < values_of(all, axis).len())
}

fn phrase(machines: &Machines, is_telling: impl Fn(usize, &[String]) -> bool) -> String {
    let labels = ["Python ", "CUDA ", ""];
    let of_block = |block: &Block| {
        let axes = (0..3).filter(|axis| is_telling(*axis, &block[*axis]));
        let parts = axes.map(|axis| format!("{}{}", labels[axis], in_words(&block[axis])));
        parts.collect::<Vec<_>>().join(", ")
    };
    blocks(machines).iter().map(of_block).collect::<Vec<_>>().join("; ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grid(keep: impl Fn(u32, u32, Arch) -> bool) -> Machines {
        let mut machines = Machines::new();
        for minor in [9, 10, 11] {
            for cell in Cell::grid(&[12, 13].map(CudaVersion::first_of)) {
                let python = PythonVersion { major: 3, minor };
                let machine = Machine { python, cuda: cell.cuda, arch: cell.arch };
                machines.extend(keep(minor, cell.cuda.major, cell.arch).then_some(machine));
            }
        }
        machines
    }

    #[test]
    fn only_what_tells_the_machines_apart_is_named() {
        let all = grid(|_, _, _| true);
        let said = |keep: fn(u32, u32, Arch) -> bool| describe(&grid(keep), &all);
        assert_eq!(
            said(|_, _, _| true),
            "Python 3.9, 3.10 and 3.11, CUDA 12 and 13, x86_64 and aarch64"
        );
        assert_eq!(said(|python, _, _| python < 11), "Python 3.9 and 3.10");
        assert_eq!(said(|_, cuda, arch| cuda == 13 && arch == Arch::Aarch64), "CUDA 13, aarch64");
        assert_eq!(
            said(|python, _, arch| python == 11 || arch == Arch::Aarch64),
            "Python 3.9 and 3.10, aarch64; Python 3.11"
        );
    }

    #[test]
    fn an_axis_with_one_value_is_always_named() {
        let all = grid(|python, _, _| python == 11);
        let some = grid(|python, cuda, _| python == 11 && cuda == 12);
        assert_eq!(describe(&some, &all), "Python 3.11, CUDA 12");
    }
}
