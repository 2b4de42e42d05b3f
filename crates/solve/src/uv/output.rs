//! Reads what uv prints. uv says "no solution" also where an index refused to answer, so its exit
//! code alone does not tell a verdict from a fault.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use base::credentials::redact;
use base::finding::Finding;
use base::requirement::Format;

use crate::solver::{Absence, Installed, Outcome, Refusal, Solution};
use crate::sources::fault;

const NO_SOLUTION: &str = "No solution found";
const CHECK_INDEX: &str = "check the index's URL, the credentials and the network, and try again";

/// What uv prints where it has not seen all of an index, each with the help for it.
const BLIND_SPOTS: [(&str, &str); 5] = [
    ("401 Unauthorized", CHECK_INDEX),
    ("403 Forbidden", CHECK_INDEX),
    ("network was disabled", "let uv use the network: unset UV_OFFLINE"),
    (
        "is missing an upload date",
        "that index gives no upload times, so it cannot be asked about a date",
    ),
    ("unexpected argument", "this uv is too old: `pip install --upgrade uv`"),
];

/// `printed` is the list of packages, if uv succeeded.
pub fn read(printed: Option<&str>, stderr: &str) -> Result<Outcome, Finding> {
    for (sign, help) in BLIND_SPOTS {
        if let Some(line) = stderr.lines().find(|line| line.contains(sign)) {
            return Err(fault(format!("uv gives no answer: {}", without_label(line)), help));
        }
    }
    if let Some(printed) = printed {
        return Ok(Ok(solution(printed)));
    }
    let Some(start) = stderr.find(NO_SOLUTION) else {
        return Err(fault(format!("uv gives no answer: {}", said(stderr).join("\n")), CHECK_INDEX));
    };
    // A sentence may list versions, one on each line.
    let explanation =
        redact(&said(&stderr[start..])[1..].join(" ").replace(". And because", ".\nAnd because"));
    Ok(Err(Refusal { lacking: lacking(&explanation), explanation }))
}

/// Reads a run that had no network, and logged its resolver's steps. A log without the expected
/// lines gives `None`, so that another version of uv makes solving slower, and not wrong.
pub fn read_cached(printed: Option<&str>, log: &str) -> Option<(Solution, BTreeSet<String>)> {
    let is_name = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let searches = log.split("Searching for a compatible version of ").skip(1);
    let names: BTreeSet<_> =
        searches.filter_map(|rest| rest.split(|c| !is_name(c)).next()).map(str::to_owned).collect();
    let solution = solution(printed?);
    let is_whole = !log.contains("WARN") && solution.keys().all(|name| names.contains(name));
    is_whole.then_some((solution, names))
}

/// uv's lines, without its warnings and hints.
fn said(text: &str) -> Vec<&str> {
    let lines = text.lines().filter(|line| !line.starts_with("warning:"));
    let lines = lines.take_while(|line| !line.trim_start().starts_with("hint:"));
    lines.map(without_label).filter(|line| !line.is_empty()).collect()
}

fn without_label(line: &str) -> &str {
    let line = line.trim();
    ["error: ", "cause: ", "hint: ", "warning: "]
        .iter()
        .find_map(|label| line.strip_prefix(label))
        .unwrap_or(line)
}

/// Reads lines such as `numpy==2.4.1  # via numba, pandas`.
fn solution(printed: &str) -> Solution {
    let mut solution = Solution::new();
    let mut edges = Vec::new();
    for line in printed.lines().filter(|line| line.starts_with(|c: char| c.is_ascii_alphanumeric()))
    {
        let (pinned, via) = line.split_once("# via").unwrap_or((line, ""));
        let (name, version) = match pinned.split_once(" @ ") {
            Some((name, url)) => {
                (name, url.rsplit('/').next().and_then(|file| file.split('-').nth(1)))
            }
            None => pinned
                .split_once("==")
                .map_or((pinned, None), |(name, rest)| (name, rest.split_whitespace().next())),
        };
        let version = version.unwrap_or_default().to_owned();
        solution.insert(name.trim().to_owned(), Installed { version, needs: Vec::new() });
        edges.extend(via.split(',').map(|above| (above.trim(), name.trim())));
    }
    for (above, name) in edges {
        if let Some(installed) = solution.get_mut(above) {
            installed.needs.push(name.to_owned());
        }
    }
    solution
}

fn lacking(explanation: &str) -> Vec<String> {
    static LACK: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let name = r"([A-Za-z0-9][A-Za-z0-9._-]*)";
        Regex::new(&format!(
            r"{name}\S* (?:ha(?:s|ve) no (?:usable )?wheels|was not found|was yanked)"
        ))
        .ok()
    });
    let found = LACK.iter().flat_map(|pattern| pattern.captures_iter(explanation));
    found.map(|found| Format::Wheel.canonical(&found[1])).collect()
}

/// Why uv found no wheel for a lone requirement.
pub fn absence(explanation: &str) -> Absence {
    if explanation.contains("was not found in the") {
        Absence::UnknownName
    } else if explanation.contains("yanked") && !explanation.contains(" wheels") {
        Absence::Yanked
    } else {
        Absence::NoBuild(None)
    }
}
