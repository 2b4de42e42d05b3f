//! On seeded random fleets, `solve` agrees with `pip install --dry-run` and `conda create --dry-run`.
//!
//! Those two get the fleet's packages as real ones, with their requirements, in a second source.
//! All seeds share one manifest, so each verdict also comes out of a solve with unrelated packages.
//! `SOLVE_SEEDS=100` tries more.

use std::fmt::Write;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::common::{run, tool};
use crate::world::{World, blocked_cells};

const OUTSIDE: usize = 5;
const OF_FLEET: usize = 3;
const SPECS: [&str; 9] = ["", "", "", " >=2", " <3", " >=3", " <2", " !=3.0", " >=2,<3"];
const BUILDS: [&str; 8] =
    ["", "", "", "", "python=3.11,3.12", "python=3.12", "arch=x86_64", "yanked"];

#[derive(Default)]
struct Fleet {
    releases: String,
    /// The fleet's packages as releases.
    built: String,
    packages: Vec<(String, String)>,
    /// For each package, the Python and architecture to check.
    cells: Vec<(&'static str, &'static str)>,
}

fn pick<T: Copy>(random: &mut TestRng, items: &[T]) -> T {
    items[random.random_range(0..items.len())]
}

/// Requirements on some of `names`, each of which is taken once in `odds`.
fn requirements(random: &mut TestRng, names: &[String], odds: usize) -> Vec<String> {
    let mut chosen = Vec::new();
    for name in names {
        if random.random_range(0..odds) == 0 {
            chosen.push(format!("{name}{}", pick(random, &SPECS)));
        }
    }
    chosen
}

fn release(head: &str, needs: &[String]) -> String {
    if needs.is_empty() { format!("{head}\n") } else { format!("{head} : {}\n", needs.join("; ")) }
}

impl Fleet {
    fn add(&mut self, seed: u8) {
        let random = &mut TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
        let outside: Vec<_> = (0..OUTSIDE).map(|index| format!("dep{seed}x{index}")).collect();
        for (index, name) in outside.iter().enumerate() {
            for version in ["1.0", "2.0", "3.0"] {
                let head = format!("{name} {version} {}", pick(random, &BUILDS));
                self.releases += &release(&head, &requirements(random, &outside[..index], 3));
            }
        }
        let own: Vec<_> = (0..OF_FLEET).map(|index| format!("own{seed}x{index}")).collect();
        for (index, name) in own.iter().enumerate() {
            let run = requirements(random, &outside, 3);
            let links: Vec<_> =
                own[..index].iter().filter(|_| random.random_range(0..3) > 0).collect();
            self.packages.push((name.clone(), format!("run: {run:?}, links: {links:?}")));
            for (suffix, format) in [("", "conda"), ("-cu13", "wheel")] {
                let needs =
                    run.iter().cloned().chain(links.iter().map(|link| format!("{link}{suffix}")));
                let head = format!("{name}{suffix} 26.10.0 python=3.11,3.12 only={format}");
                _ = write!(self.built, "{}", release(&head, &Vec::from_iter(needs)));
            }
            self.cells
                .push((pick(random, &["3.11", "3.12"]), pick(random, &["x86_64", "aarch64"])));
        }
    }
}

/// Whether the real installer finds a solution.
fn installs(world: &World, name: &str, (python, arch): (&str, &str)) -> bool {
    let url = |path: &str| format!("file://{}", world.path(path).display());
    let (output, refusals): (_, &[&str]) = if world.format == "wheel" {
        let mut pip = world.command(tool("venv/bin/pip"));
        pip.args([
            "--isolated",
            "install",
            "--dry-run",
            "--only-binary=:all:",
            "--target=unused",
            "--disable-pip-version-check",
        ]);
        pip.args(["--python-version", python, "--platform", &format!("manylinux_2_28_{arch}")]);
        pip.args(["--index-url", &url("simple"), "--extra-index-url", &url("built/simple")]);
        (
            run(pip.arg(format!("{name}-cu13"))),
            &["ResolutionImpossible", "No matching distribution"],
        )
    } else {
        let mut conda = world.command(tool("conda/bin/conda"));
        conda.env("CONDA_SUBDIR", if arch == "x86_64" { "linux-64" } else { "linux-aarch64" });
        // Both channels are folders. Whatever else conda may want to fetch finds nothing there.
        conda.env("HTTPS_PROXY", "http://127.0.0.1:9").env("CONDA_NOTIFY_OUTDATED_CONDA", "false");
        conda
            .env("CONDA_PKGS_DIRS", world.path("packages"))
            .env("CONDA_ADD_PIP_AS_PYTHON_DEPENDENCY", "false");
        conda.args(["create", "--dry-run", "--prefix=./unused", "--override-channels"]);
        conda.args(["-c", &url("built/conda-forge"), "-c", &url("conda-forge")]);
        (
            run(conda.arg(name).arg(format!("python={python}"))),
            &["Unsatisfiable", "PackagesNotFound"],
        )
    };
    let is_refused = refusals.iter().any(|words| output.stderr.contains(words));
    assert!(output.code == Some(0) || is_refused, "{output:?}");
    !is_refused
}

fn agrees(format: &'static str) {
    let seeds = std::env::var("SOLVE_SEEDS").map_or(8, |text| text.parse().unwrap());
    let mut fleet = Fleet::default();
    (0..seeds).for_each(|seed| fleet.add(seed));
    let packages: Vec<_> = fleet.packages.iter().map(|(name, keys)| (&**name, &**keys)).collect();
    let world = World::new(format, &packages, &fleet.releases);
    world.publish(&fleet.built, "built");
    let output = world.ask("solve --cuda 13").expect_code(1);
    let mut installed = 0;
    for ((name, keys), (python, arch)) in packages.iter().zip(fleet.cells) {
        let ours = !blocked_cells(&output, name).contains(&format!("{python}/13/{arch}"));
        assert_eq!(
            ours,
            installs(&world, name, (python, arch)),
            "{name} ({keys}) on {python} {arch}:\n{}",
            fleet.releases
        );
        installed += usize::from(ours);
    }
    println!("{installed} of {} install", packages.len());
    // Agreement says little unless both verdicts are common.
    assert!((packages.len() / 5..=packages.len() * 4 / 5).contains(&installed), "{installed}");
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn the_verdicts_are_pips() {
    agrees("wheel");
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn the_verdicts_are_condas() {
    agrees("conda");
}
