//! Random specs get random floors, caps and exclusions. Conda's `MatchSpec` and `packaging` then say
//! which versions fit, and those must be the ones intended.

use base::requirement::range::version;
use base::requirement::{Format, Spec};
use serde_json::json;

use crate::common::{Sandbox, project, run, tool};
use crate::dice::Dice;

type Number = [usize; 3];

/// What one alternative of a spec is meant to admit.
#[derive(Clone, Default)]
struct Meant {
    floor: Option<Number>,
    cap: Option<Number>,
    /// The numbers that each version starts with.
    series: Vec<usize>,
    excluded: Vec<Number>,
}

impl Meant {
    fn admits(&self, number: &Number) -> bool {
        self.floor.is_none_or(|floor| floor <= *number)
            && self.cap.is_none_or(|cap| *number < cap)
            && number.starts_with(&self.series)
            && !self.excluded.contains(number)
    }
}

fn all_numbers() -> Vec<Number> {
    (0..9 * 16).map(|index| [index / 16, index / 4 % 4, index % 4]).collect()
}

fn dotted(parts: &[usize]) -> String {
    parts.iter().map(usize::to_string).collect::<Vec<_>>().join(".")
}

/// With or without its closing zeros.
fn spelled(dice: &mut Dice, number: Number) -> String {
    let needed = number.iter().rposition(|part| *part > 0).map_or(1, |last| last + 1);
    dotted(&number[..dice.within(needed..=3)])
}

fn random_number(dice: &mut Dice, major: usize) -> Number {
    [major, dice.within(0..=2), dice.pick(&[0, 0, 1, 2])]
}

/// An alternative that starts in `major`. One that `is_alone` may be open at either end.
fn random_alternative(
    dice: &mut Dice,
    format: Format,
    major: usize,
    is_alone: bool,
) -> (Meant, Vec<String>) {
    let (mut meant, mut clauses) = (Meant::default(), Vec::new());
    let (floor, gap) = (random_number(dice, major), dice.pick(&["", "", " "]));
    match dice.within(0..=3) {
        0 => {
            meant.series = floor[..dice.within(1..=2)].to_vec();
            let forms: &[&str] = match format {
                Format::Wheel => &["==N.*"],
                Format::Conda if is_alone => &["==N.*", "=N", "=N.*", "N.*"],
                Format::Conda => &["N.*"],
            };
            return (meant.clone(), vec![dice.pick(forms).replace('N', &dotted(&meant.series))]);
        }
        1 if dice.one_in(2) => {
            (meant.floor, meant.cap) = (Some(floor), Some([major, floor[1] + 1, 0]));
            clauses.push(format!("~={}", dotted(&floor)));
        }
        1 => {
            (meant.floor, meant.cap) = (Some([major, floor[1], 0]), Some([major + 1, 0, 0]));
            clauses.push(format!("~={}", dotted(&floor[..2])));
        }
        _ => {
            meant.floor = (!is_alone || !dice.one_in(4)).then_some(floor);
            meant.cap = (!is_alone || !dice.one_in(4)).then(|| random_number(dice, major + 1));
            clauses.extend(meant.floor.map(|floor| format!(">={gap}{}", spelled(dice, floor))));
            clauses.extend(meant.cap.map(|cap| format!("<{gap}{}", spelled(dice, cap))));
        }
    }
    if dice.one_in(3) {
        meant.excluded.push([major, 3, 1]);
        clauses.push(format!("!={major}.3.1"));
    }
    let count = clauses.len();
    (meant, dice.some(&clauses, count..=count))
}

/// A spec, and what each of its alternatives means, the lowest first.
fn random_spec(dice: &mut Dice, format: Format) -> (Vec<Meant>, String) {
    let majors: &[usize] = if format == Format::Conda && dice.one_in(3) { &[2, 5] } else { &[3] };
    let comma = dice.pick(&[",", ", "]);
    let (meant, texts): (Vec<_>, Vec<_>) = majors
        .iter()
        .map(|major| random_alternative(dice, format, *major, majors.len() == 1))
        .map(|(meant, clauses)| (meant, clauses.join(comma)))
        .unzip();
    (meant, dice.some(&texts, texts.len()..=texts.len()).join("|"))
}

/// Makes one random change to the spec, and the same change to what it is meant to admit.
fn change(dice: &mut Dice, spec: &Spec, meant: &mut [Meant]) -> Spec {
    let major = dice.within(1..=6);
    let number = random_number(dice, major);
    let (text, last) = (spelled(dice, number), meant.len() - 1);
    match dice.within(0..=3) {
        0 => {
            meant[0].floor = None;
            meant.iter_mut().for_each(|one| one.floor = one.floor.max(Some(number)));
            spec.with_floor(&text)
        }
        1 => {
            meant[last].cap = None;
            meant
                .iter_mut()
                .for_each(|one| one.cap = Some(one.cap.map_or(number, |cap| cap.min(number))));
            spec.with_cap(&text)
        }
        2 => {
            meant[last].cap = None;
            spec.without_cap()
        }
        _ => {
            // Of several alternatives, only those that admit the version name it.
            let naming = meant.iter_mut().filter(|one| last == 0 || one.admits(&number));
            naming.for_each(|one| one.excluded.push(number));
            spec.excluding(&text)
        }
    }
}

struct Claim {
    format: Format,
    spec: Spec,
    intended: Vec<String>,
    /// How the spec came about.
    story: String,
}

fn claims(seed: u64) -> Vec<Claim> {
    let dice = &mut Dice::new(seed);
    let format = dice.pick(&Format::ALL);
    let (mut meant, written) = random_spec(dice, format);
    let first = Spec::parse(&written).unwrap_or_else(|| panic!("seed {seed}: {written}"));
    assert_eq!(first.to_string(), written);
    let (mut spec, mut story, mut claims) = (first.clone(), format!("seed {seed}"), Vec::new());
    for _ in 0..4 {
        meant.retain(|one| all_numbers().iter().any(|number| one.admits(number)));
        let fitting =
            all_numbers().into_iter().filter(|number| meant.iter().any(|one| one.admits(number)));
        let intended: Vec<_> = fitting.map(|number| dotted(&number)).collect();
        story += &format!(" -> `{spec}`");
        let mut spellings = vec![spec.clone(), spec.spelled_like(format, &first)];
        if format == Format::Conda {
            spellings.extend([spec.strict(), spec.with_build("cuda*")]);
        }
        let claim = |spec| Claim { format, spec, intended: intended.clone(), story: story.clone() };
        claims.extend(spellings.into_iter().map(claim));
        if meant.is_empty() {
            break;
        }
        spec = change(dice, &spec, &mut meant);
    }
    claims
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn after_any_operation_the_intended_versions_fit() {
    let claims: Vec<_> = (0..1500).flat_map(claims).collect();
    let versions: Vec<_> = all_numbers().iter().map(|number| dotted(number)).collect();
    let reader = |format| if format == Format::Conda { "conda" } else { "pip" };
    let specs: Vec<_> =
        claims.iter().map(|claim| (reader(claim.format), claim.spec.to_string())).collect();
    let sandbox = Sandbox::new();
    sandbox.write("asked.json", json!({"versions": versions, "specs": specs}).to_string());
    let mut python = sandbox.command(tool("conda/bin/python"));
    let output = run(python.arg(project("tests/toolchain/read_specs.py")).arg("asked.json"));
    let answers: Vec<Vec<String>> = serde_json::from_value(output.expect_code(0).json()).unwrap();
    assert_eq!(answers.len(), claims.len());
    for (Claim { format, spec, intended, story }, fitting) in claims.iter().zip(answers) {
        assert_eq!(fitting, *intended, "{format} reads `{spec}`; {story}");
        let ours = spec.releases(*format).unwrap();
        let ours = versions.iter().filter(|text| ours.contains(&version(text).unwrap()));
        assert!(ours.eq(intended), "the tool reads `{spec}` in another way than {format}; {story}");
    }
}
