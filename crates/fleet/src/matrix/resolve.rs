//! From the manifest's `matrix` section to checked matrices.

use base::finding::{Failure, Finding, Position, Severity, list};
use base::rules::input::{INVALID_MATRIX, LIMIT};
use base::rules::matrix::MATRIX_OUTDATED;

use super::axis::{self, Axis, Complaint, MAX_VALUES, Values, numbers};
use super::choose::{Chooser, too_intricate};
use super::goal::{Cap, Goal, Required, standing_requirements};
use super::space::{Forbidden, MAX_AXES, Pattern, Row, Space};
use super::{Both, MAX_JOBS, Matrices, Matrix, Roles};
use crate::manifest::{Either, Jobs, MatrixSection, NamedMatrix, Selection, Text, WrittenRow};

const MAX_TOTAL_VALUES: usize = 256;
const MAX_MATRICES: usize = 64;
/// Jobs times axes, over all matrices that store no rows. Every run of the tool searches for those.
const MAX_VALUES_TO_CHOOSE: usize = 16_384;

fn fault(at: Position) -> impl Fn(Complaint) -> Finding {
    move |(message, help)| Finding::new(INVALID_MATRIX, message).help(help).at(at)
}

fn refuse<T>(at: Position, message: String, help: &str) -> Result<T, Finding> {
    Err(fault(at)((message, help.to_owned())))
}

/// Every item, or every fault.
fn each<T>(results: impl Iterator<Item = Result<T, Finding>>) -> Result<Vec<T>, Failure> {
    let mut faults = Vec::new();
    let items =
        results.filter_map(|result| result.map_err(|fault| faults.push(fault)).ok()).collect();
    Failure::check(faults).map(|()| items)
}

pub fn resolve(section: &MatrixSection) -> Result<Matrices, Failure> {
    let mut axes = each(section.axes.iter().map(|(name, values)| read_axis(name, values)))?;
    let too_many = section.axes.keys().nth(MAX_AXES).or(section.matrices.keys().nth(MAX_MATRICES));
    if let Some(name) =
        too_many.or(section.axes.keys().last().filter(|_| {
            axes.iter().map(|axis| axis.values.len()).sum::<usize>() > MAX_TOTAL_VALUES
        }))
    {
        let message = format!(
            "past the limit of {MAX_AXES} axes, {MAX_TOTAL_VALUES} values in all, or {MAX_MATRICES} matrices"
        );
        return Err(Finding::new(LIMIT, message).help("remove some").at(name.at).into());
    }
    let named = |name: &Text| axis::find(&axes, name).map_err(fault(name.at));
    let ordered = each(section.ordered.iter().map(named))?;
    let role = |given: &Option<Text>, default: &str| {
        given.as_ref().map_or(Ok(default.to_owned()), |name| named(name).map(|_| name.to_string()))
    };
    let written = &section.roles;
    let roles = Roles {
        python: role(&written.python, "PY_VER")?,
        cuda: role(&written.cuda, "CUDA_VER")?,
        arch: role(&written.arch, "ARCH")?,
    };
    ordered.into_iter().for_each(|axis| axes[axis].is_ordered = true);

    let forbidden =
        each(section.constraints.iter().map(|constraint| read_constraint(&axes, constraint)))?
            .concat();
    let whole = Space::new(
        axes.clone(),
        forbidden,
        std::array::from_fn(|axis| axes.get(axis).map_or(0, Axis::all)),
    );
    check_possible(section, &whole)?;
    check_search_size(section)?;
    let matrices = each(
        section.matrices.iter().map(|(name, written)| read_matrix(name, written, &whole, &roles)),
    )?;
    Ok(Matrices { file: None, axes, roles, matrices })
}

fn check_search_size(section: &MatrixSection) -> Result<(), Finding> {
    let mut total = 0;
    for (name, matrix) in section.matrices.iter().filter(|(_, matrix)| matrix.rows.is_none()) {
        let jobs = matrix.jobs.as_ref().map_or(0, |jobs| read_jobs(jobs, |other| other)[1]);
        let axes = matrix.axes.as_ref().map_or(section.axes.len(), |axes| axes.len());
        total += jobs.min(MAX_JOBS) * axes;
        if total > MAX_VALUES_TO_CHOOSE {
            let message = format!(
                "the matrices that store no rows need more than {MAX_VALUES_TO_CHOOSE} values chosen (jobs times axes)"
            );
            let help = "add a few matrices at a time, and store their rows with `rapids-recipegen matrix --update`";
            return Err(Finding::new(LIMIT, message).help(help).at(name.at));
        }
    }
    Ok(())
}

fn read_axis(name: &Text, written: &[Text]) -> Result<Axis, Finding> {
    if written.is_empty() || written.len() > MAX_VALUES {
        return refuse(
            name.at,
            format!("axis `{name}` has {} values", written.len()),
            &format!("give it from 1 to {MAX_VALUES}"),
        );
    }
    if let Some((_, twice)) =
        written.iter().enumerate().find(|(index, value)| written[..*index].contains(value))
    {
        return refuse(
            twice.at,
            format!("axis `{name}` has `{twice}` twice"),
            "list each value once",
        );
    }
    let mut values: Vec<_> = written.iter().map(Text::to_string).collect();
    let is_ordered = values.iter().all(|value| numbers(value).is_some());
    values.sort_by_key(|value| numbers(value).filter(|_| is_ordered));
    Ok(Axis { name: name.to_string(), values, is_ordered })
}

/// The values that a selection names, for each axis that it names.
fn read_selection(axes: &[Axis], selection: &Selection) -> Result<Vec<(usize, Values)>, Finding> {
    let read = |(name, texts): (&Text, &Vec<Text>)| {
        let axis = axis::find(axes, name).map_err(fault(name.at))?;
        Ok((
            axis,
            texts.iter().try_fold(0, |all, text| {
                Ok::<_, Finding>(all | axes[axis].select(text).map_err(fault(text.at))?)
            })?,
        ))
    };
    selection.iter().map(read).collect()
}

fn read_constraint(
    axes: &[Axis],
    constraint: &base::yaml::Spanned<crate::manifest::Constraint>,
) -> Result<Vec<Forbidden>, Finding> {
    let read = |selection: &Option<Selection>| {
        selection.as_ref().map(|selection| read_selection(axes, selection)).transpose()
    };
    let (when, then, never) = (
        read(&constraint.when)?.unwrap_or_default(),
        read(&constraint.then)?,
        read(&constraint.never)?,
    );
    if then.is_none() && never.is_none() {
        return refuse(
            constraint.at,
            "this constraint demands nothing".to_owned(),
            "add `then` or `never`",
        );
    }
    let broken_thens =
        then.into_iter().flatten().map(|(axis, values)| vec![(axis, axes[axis].all() & !values)]);
    let combine = |own: Vec<(usize, Values)>| {
        let mut by_axis = std::collections::BTreeMap::new();
        when.iter()
            .chain(&own)
            .for_each(|&(axis, values)| *by_axis.entry(axis).or_insert(values) &= values);
        Forbidden { parts: by_axis.into_iter().collect(), at: constraint.at }
    };
    Ok(broken_thens.chain(never).map(combine).collect())
}

fn check_possible(section: &MatrixSection, whole: &Space) -> Result<(), Finding> {
    let possible = whole.possible_values();
    for (axis, (name, written)) in section.axes.iter().enumerate() {
        let is_impossible = |value: &&Text| {
            whole.axes[axis].index_of(value).is_some_and(|index| !possible.contains(&(axis, index)))
        };
        let Some(value) = written.iter().find(is_impossible) else { continue };
        if whole.is_exhausted() {
            return Err(too_intricate(name, name.at));
        }
        let is_about = |forbidden: &&Forbidden| {
            possible.is_empty() || forbidden.parts.iter().any(|(other, _)| *other == axis)
        };
        let lines: indexmap::IndexSet<_> = whole
            .forbidden
            .iter()
            .filter(is_about)
            .map(|forbidden| forbidden.at.line.to_string())
            .collect();
        let help =
            format!("remove the value, or loosen the constraints on line {}", list(lines, 8));
        return match whole.forbidden.last().filter(|_| possible.is_empty()) {
            Some(last) => refuse(
                last.at,
                "no row at all meets the constraints".to_owned(),
                &help.replace("remove the value, or ", ""),
            ),
            None => {
                refuse(value.at, format!("no row with {name}={value} meets the constraints"), &help)
            }
        };
    }
    Ok(())
}

/// The axes that a matrix names, in the section's order, under the constraints that are only about them.
fn subspace(whole: &Space, written: &NamedMatrix) -> Result<Space, Finding> {
    let first_row = written
        .rows
        .as_ref()
        .filter(|_| written.jobs.is_none())
        .and_then(|rows| rows.pull_request.iter().chain(&rows.nightly).flatten().next());
    let everything = |axis: usize| (axis, whole.everything[axis]);
    let mut used = match (&written.axes, first_row) {
        (Some(selection), _) => read_selection(&whole.axes, selection)?,
        (None, Some(row)) => row
            .keys()
            .map(|name| axis::find(&whole.axes, name).map(everything).map_err(fault(name.at)))
            .collect::<Result<_, _>>()?,
        (None, None) => (0..whole.axes.len()).map(everything).collect(),
    };
    used.sort_unstable();
    let renumbered = |forbidden: &Forbidden| {
        let parts = forbidden.parts.iter().map(|(axis, values)| {
            Some((used.iter().position(|(other, _)| other == axis)?, *values))
        });
        Some(Forbidden { parts: parts.collect::<Option<_>>()?, at: forbidden.at })
    };
    let axes = used.iter().map(|(axis, _)| whole.axes[*axis].clone()).collect();
    Ok(Space::new(
        axes,
        whole.forbidden.iter().filter_map(renumbered).collect(),
        std::array::from_fn(|axis| used.get(axis).map_or(0, |(_, values)| *values)),
    ))
}

fn read_matrix(
    name: &Text,
    written: &NamedMatrix,
    whole: &Space,
    roles: &Roles,
) -> Result<Matrix, Finding> {
    let space = subspace(whole, written)?;
    let empty = || {
        refuse(
            name.at,
            format!("matrix `{name}` has no rows, and CI would wait for jobs that never start"),
            "widen its `axes`, or give it rows",
        )
    };
    // A test matrix needs to know only whether there are as many rows as jobs.
    let most = written
        .jobs
        .as_ref()
        .map_or(MAX_JOBS, |jobs| read_jobs(jobs, |other| other)[1].min(MAX_JOBS));
    let product = space.product(&space.everything, most + 1);
    if space.is_exhausted() {
        return Err(too_intricate(name, name.at));
    }
    if product.is_empty() || space.axes.is_empty() {
        return empty();
    }
    if written.jobs.is_none() && !(written.pin.is_empty() && written.caps.is_empty()) {
        return refuse(
            name.at,
            format!("matrix `{name}` has `pin` or `caps`, but no `jobs`"),
            "they steer the choice of rows, which `jobs` asks for",
        );
    }
    let listed = written.rows.as_ref().map(|rows| {
        let (pull_request, nightly) = (rows.pull_request.as_ref(), rows.nightly.as_ref());
        [pull_request.or(nightly), nightly.or(pull_request)].map(|rows| {
            rows.into_iter().flatten().map(|row| read_row(&space, row)).collect::<Vec<_>>()
        })
    });
    let goal = written
        .jobs
        .as_ref()
        .map(|jobs| read_goal(name, written, jobs, &space, roles, product.len()))
        .transpose()?;
    let listed =
        listed.filter(|listed| goal.is_none() || listed.iter().any(|rows| !rows.is_empty()));
    let first_fault = listed.iter().flatten().flatten().find_map(|(_, fault)| fault.clone());
    let stored = listed.as_ref().map(|listed| {
        [0, 1].map(|run| {
            listed[run].iter().map(|(row, fault)| (*row, fault.is_none())).collect::<Vec<_>>()
        })
    });
    let valid = stored.as_ref().map(|stored| {
        [0, 1].map(|run| {
            stored[run]
                .iter()
                .filter(|(_, is_valid)| *is_valid)
                .map(|(row, _)| *row)
                .collect::<Vec<_>>()
        })
    });

    let mut outdated = None;
    let rows = match (&goal, valid, first_fault) {
        (None, _, Some((at, complaint))) => return Err(fault(at)(complaint)),
        (None, Some(rows), None) if rows.iter().any(Vec::is_empty) => return empty(),
        (None, Some(rows), None) => rows,
        (None, None, None) if product.len() > MAX_JOBS => {
            return refuse(
                name.at,
                format!(
                    "the product `{name}` has more than {MAX_JOBS} rows, the most that GitHub runs"
                ),
                "narrow its `axes`, or give it `jobs` to choose from them",
            );
        }
        (None, None, None) => [product.clone(), product],
        (Some(goal), None, _) => Chooser { name, at: name.at, space: &space, goal }.afresh()?,
        (Some(goal), Some(rows), first_fault) => {
            let (severity, at, reasons) = match first_fault {
                Some((at, (message, _))) => (Severity::Error, at, vec![message]),
                None => (Severity::Warning, name.at, goal.shortfalls(&space, &rows)),
            };
            let finding = Finding::new(
                MATRIX_OUTDATED,
                format!("the stored rows of `{name}` are out of date: {}", list(&reasons, 3)),
            );
            outdated = (!reasons.is_empty()).then(|| {
                finding.severity(severity).help("run `rapids-recipegen matrix --update`").at(at)
            });
            rows
        }
    };
    Ok(Matrix {
        name: name.to_string(),
        at: name.at,
        is_product: goal.is_none() && stored.is_none(),
        space,
        goal,
        rows,
        stored,
        outdated,
    })
}

/// A row as near as it can be read, and why it cannot run, if it cannot.
fn read_row(space: &Space, written: &WrittenRow) -> (Row, Option<(Position, Complaint)>) {
    let mut row = [0; MAX_AXES];
    let mut faults: Vec<_> = written
        .keys()
        .filter_map(|name| Some((name.at, axis::find(&space.axes, name).err()?)))
        .collect();
    for (index, axis) in space.axes.iter().enumerate() {
        let Some(value) = written.get(&*axis.name) else {
            faults.push((
                written.at,
                (
                    format!("this row has no {}", axis.name),
                    "give every row of a matrix the same axes".to_owned(),
                ),
            ));
            continue;
        };
        match axis.index_of(value) {
            Some(found) => row[index] = found,
            None => faults.push((value.at, axis.unknown(value))),
        }
    }
    let broken = space
        .broken_by(&row)
        .map(|forbidden| format!("this row breaks the constraint on line {}", forbidden.at.line));
    let outside = || {
        (!space.matches(&space.everything, &row))
            .then(|| "this row has a value outside the matrix's `axes`".to_owned())
    };
    faults.extend(broken.or_else(outside).map(|message| {
        (written.at, (message, "change the row, or what it goes against".to_owned()))
    }));
    (row, faults.into_iter().next())
}

/// The numbers for both types of run; one that is not given is `otherwise` of the other.
fn read_jobs(jobs: &Jobs, otherwise: impl Fn(Option<u32>) -> Option<u32>) -> Both<usize> {
    let numbers = match &jobs.value {
        Either::Short(both) => [Some(*both); 2],
        Either::Long(each) => [
            each.pull_request.or_else(|| otherwise(each.nightly)),
            each.nightly.or_else(|| otherwise(each.pull_request)),
        ],
    };
    numbers.map(|number| number.unwrap_or(0) as usize)
}

fn read_goal(
    name: &Text,
    written: &NamedMatrix,
    jobs: &Jobs,
    space: &Space,
    roles: &Roles,
    rows: usize,
) -> Result<Goal, Finding> {
    let budget = read_jobs(jobs, |other| other);
    if budget[0] == 0 || budget[0] > budget[1] || budget[1] > MAX_JOBS {
        let help = format!(
            "give pull-request from 1 to {MAX_JOBS} jobs, and nightly at least as many, since it repeats those rows"
        );
        return refuse(
            jobs.at,
            format!(
                "`{name}` cannot have {} pull-request and {} nightly jobs",
                budget[0], budget[1]
            ),
            &help,
        );
    }
    let mut required = standing_requirements(space, roles);
    for pin in &written.pin {
        let mut pattern: Pattern = space.everything;
        read_selection(&space.axes, pin)?
            .into_iter()
            .for_each(|(axis, values)| pattern[axis] &= values);
        if space.find(&pattern, &[0; MAX_AXES]).is_none() {
            return refuse(
                pin.at,
                "no row that the constraints allow fits this pin".to_owned(),
                "change the pin, or the constraints",
            );
        }
        required
            .push(Required { what: format!("the row pinned on line {}", pin.at.line), pattern });
    }
    let mut caps = Vec::new();
    for (axis_name, values) in &written.caps {
        let axis = axis::find(&space.axes, axis_name).map_err(fault(axis_name.at))?;
        for (value, most) in values {
            let index = space.axes[axis]
                .index_of(value)
                .ok_or_else(|| fault(value.at)(space.axes[axis].unknown(value)))?;
            let cap = Cap { value: (axis, index), most: read_jobs(most, |_| Some(u32::MAX)) };
            // A value that pull requests may not use is not required of them.
            required.retain(|required| {
                cap.most[0] > 0 && cap.most[1] > 0 || required.pattern != space.with(&[cap.value])
            });
            caps.push(cap);
        }
    }
    let goal = Goal { jobs: budget.map(|jobs| jobs.min(rows)), jobs_at: jobs.at, required, caps };
    // A budget for more rows than there are, or than the caps admit, takes them all.
    let goal = goal.within_caps(space);
    if space.is_exhausted() {
        return Err(too_intricate(name, name.at));
    }
    Ok(goal)
}
