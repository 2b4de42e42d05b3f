//! Evaluates a recipe's Jinja expressions and conditions in each cell, where that can be done.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use minijinja::value::{Object, ValueKind};
use minijinja::{Environment, Error, ErrorKind, State, Value};

use base::condition::{Arch, Cell, Grid, PythonVersion};
use base::requirement::{Format, range};
use base::text::words;

use super::jinja::{TagKind, split_outside_brackets, tags};

/// Whether something holds in each cell; `None` where that cannot be told.
pub type Truths = Vec<Option<bool>>;
/// A value in each cell; `None` where it cannot be told.
pub type Values = Rc<[Option<Value>]>;

pub fn both(one: &Truths, other: &Truths) -> Truths {
    let and = |pair| match pair {
        (&Some(false), _) | (_, &Some(false)) => Some(false),
        (one, other) => one.and(*other),
    };
    one.iter().zip(other).map(and).collect()
}

pub fn negated(truths: &Truths) -> Truths {
    truths.iter().map(|truth| truth.map(|truth| !truth)).collect()
}

/// The standard names for the CUDA version.
const CUDA_VARIABLES: [&str; 4] =
    ["cuda_major", "cuda_version", "cuda_number", "cuda_compiler_version"];
const OTHER_PLATFORMS: [&str; 14] = [
    "osx",
    "win",
    "win32",
    "win64",
    "arm64",
    "ppc64le",
    "s390x",
    "armv7l",
    "linux32",
    "emscripten",
    "wasm32",
    "riscv64",
    "py2k",
    "py27",
];
const HARMLESS: [&str; 17] = [
    "int",
    "float",
    "string",
    "bool",
    "lower",
    "upper",
    "trim",
    "strip",
    "lstrip",
    "rstrip",
    "split",
    "join",
    "first",
    "replace",
    "startswith",
    "endswith",
    "get",
];

static JINJA: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_fuel(Some(1000));
    environment.set_undefined_behavior(minijinja::UndefinedBehavior::Strict);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.add_function("match", |version: &str, spec: &str| {
        let both = range::version(version).zip(range::releases(Format::Conda, spec));
        both.map_or(Value::UNDEFINED, |(version, admitted)| admitted.contains(&version).into())
    });
    environment
});

/// The build's environment, of which only the CUDA version is known.
#[derive(Debug)]
struct BuildEnvironment(Cell);

impl Object for BuildEnvironment {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        match key.as_str()? {
            "environ" => Some(Value::from_dyn_object(self.clone())),
            name => name.ends_with("CUDA_VERSION").then(|| self.0.cuda.to_string().into()),
        }
    }

    fn call_method(
        self: &Arc<Self>,
        _: &mut State<'_, '_>,
        method: &str,
        arguments: &[Value],
    ) -> Result<Value, Error> {
        let value = arguments.first().and_then(|name| self.get_value(name));
        value.filter(|_| method == "get").ok_or_else(|| ErrorKind::UndefinedError.into())
    }
}

fn built_in(name: &str, Build { cell, has_cuda }: Build) -> Option<Value> {
    let is_x86 = cell.arch == Arch::X86_64;
    Some(match name {
        "linux" | "unix" | "py3k" | "True" => true.into(),
        "False" => false.into(),
        "x86_64" | "x86" | "linux64" => is_x86.into(),
        "aarch64" => (!is_x86).into(),
        "target_platform" | "host_platform" => {
            if is_x86 { "linux-64" } else { "linux-aarch64" }.into()
        }
        "cuda_compiler_version" if !has_cuda => "None".into(),
        "cuda_major" => cell.cuda.major.to_string().into(),
        "cuda_version" | "cuda_compiler_version" => cell.cuda.to_string().into(),
        "cuda_number" => cell.cuda.number().to_string().into(),
        "env" | "environ" | "os" => Value::from_object(BuildEnvironment(cell)),
        _ if OTHER_PLATFORMS.contains(&name) => false.into(),
        _ => return None,
    })
}

/// A plain YAML scalar as rattler-build and conda-build's selectors take it.
pub fn typed(text: &str) -> Value {
    match text {
        "true" | "True" => true.into(),
        "false" | "False" => false.into(),
        _ => match text.parse::<i64>() {
            Ok(number) if number.to_string() == text => number.into(),
            _ => text.into(),
        },
    }
}

pub fn is_cuda_variable(name: &str) -> bool {
    CUDA_VARIABLES.contains(&name)
}

/// Whether an expression reads the CUDA version under one of its standard names.
pub fn reads_cuda(expression: &str) -> bool {
    words(expression).any(|word| CUDA_VARIABLES.contains(&word) || word.ends_with("CUDA_VERSION"))
}

/// One configuration that a recipe is evaluated for.
#[derive(Clone, Copy)]
pub struct Build {
    pub cell: Cell,
    /// False for conda-forge's CPU variant, in which `cuda_compiler_version` is `None`.
    pub has_cuda: bool,
}

pub struct Scope {
    pub grid: Grid,
    /// The cells of the grid, and then each again without CUDA if the recipe has a CPU variant.
    /// Truths and values have one item for each.
    pub builds: Vec<Build>,
    /// The recipe's own variables whose values follow from the CUDA version.
    cuda_variables: HashSet<String>,
    variables: HashMap<String, Values>,
    /// What conda-build's selectors see in place of `variables`.
    in_selectors: HashMap<String, Values>,
    answers: RefCell<HashMap<(String, bool), Truths>>,
}

impl Scope {
    pub fn new(grid: &Grid) -> Self {
        Self {
            grid: grid.clone(),
            builds: grid.cells.iter().map(|&cell| Build { cell, has_cuda: true }).collect(),
            cuda_variables: HashSet::new(),
            variables: HashMap::new(),
            in_selectors: HashMap::new(),
            answers: RefCell::default(),
        }
    }

    pub fn always(&self) -> Truths {
        vec![Some(true); self.builds.len()]
    }

    pub fn with_cpu_variant(mut self) -> Self {
        self.builds.extend(self.grid.cells.iter().map(|&cell| Build { cell, has_cuda: false }));
        self
    }

    pub fn define(&mut self, name: &str, values: Values) {
        self.variables.insert(name.to_owned(), values);
        self.answers.get_mut().clear();
    }

    /// Defines a variable by an expression or a text with expressions in it, whose values are given.
    pub fn define_computed(&mut self, name: &str, source: &str, values: Values) {
        if self.reads_cuda(source) {
            self.cuda_variables.insert(name.to_owned());
        }
        self.define(name, values);
    }

    /// Gives a standard CUDA variable the value that its name promises. This is for a definition
    /// that only the builder can evaluate, such as one that reads a variable of the environment.
    pub fn assume(&mut self, name: &str, kind: ValueKind) {
        let value = |build: &Build| {
            let text = built_in(name, *build)?;
            Some(if kind == ValueKind::Number { typed(&text.to_string()) } else { text })
        };
        self.define(name, self.builds.iter().map(value).collect());
    }

    /// Whether an expression is about the CUDA version.
    pub fn reads_cuda(&self, expression: &str) -> bool {
        reads_cuda(expression) || words(expression).any(|word| self.cuda_variables.contains(word))
    }

    pub fn is_number(&self, variable: &str) -> bool {
        self.evaluate(variable).iter().flatten().any(|value| value.kind() == ValueKind::Number)
    }

    pub fn define_for_selectors(&mut self, name: &str, values: Values) {
        if !is_cuda_variable(name) {
            self.in_selectors.insert(name.to_owned(), values);
        }
    }

    pub fn constant(&self, value: Option<Value>) -> Values {
        vec![value; self.builds.len()].into()
    }

    /// An expression's value in each cell. Only a short one, made of known variables, has any.
    pub fn evaluate(&self, expression: &str) -> Values {
        self.evaluate_with(expression, false, None)
    }

    fn evaluate_with(
        &self,
        expression: &str,
        is_selector: bool,
        python: Option<PythonVersion>,
    ) -> Values {
        let lookup = |name: &str, index: usize| {
            let of_selectors = if is_selector { self.in_selectors.get(name) } else { None };
            match (name, python, of_selectors.or(self.variables.get(name))) {
                ("py", Some(python), _) => python.tag().parse::<i64>().ok().map(Value::from),
                ("python", Some(python), _) => Some(python.to_string().into()),
                (.., Some(values)) => values[index].clone(),
                _ => built_in(name, self.builds[index]),
            }
        };
        let cells = 0..self.builds.len();
        if is_name(expression) && !matches!(expression, "true" | "false") {
            return cells.map(|index| lookup(expression, index)).collect();
        }
        let compiled =
            if is_tame(expression) { JINJA.compile_expression(expression).ok() } else { None };
        let Some(compiled) = compiled else { return self.constant(None) };
        let mut names = compiled.undeclared_variables(false);
        names.remove("match");
        let in_cell = |index: usize| {
            let known = names.iter().map(|name| Some((name.clone(), lookup(name, index)?)));
            let value =
                compiled.eval(Value::from(known.collect::<Option<BTreeMap<_, _>>>()?)).ok()?;
            let is_small = value.len().is_none_or(|length| length < 200);
            (!value.is_undefined() && is_small).then_some(value)
        };
        cells.map(in_cell).collect()
    }

    pub fn holds(&self, condition: &str) -> Truths {
        self.decide(condition, false)
    }

    /// As `holds`, for the `# [...]` of conda-build.
    pub fn selects(&self, selector: &str) -> Truths {
        self.decide(selector, true)
    }

    /// Takes `and`, `or` and `not` apart, so that `win and whatever` is known to be false.
    fn decide(&self, condition: &str, is_selector: bool) -> Truths {
        let condition = condition.trim();
        let key = (condition.to_owned(), is_selector);
        if let Some(known) = self.answers.borrow().get(&key) {
            return known.clone();
        }
        let parts = |word| split_outside_brackets(condition, word);
        let each = |part: &str| self.decide(part, is_selector);
        let inner = condition.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        let truths = if condition.len() > 400 || parts(" if ").len() > 1 {
            self.decide_whole(condition, is_selector)
        } else if parts(" or ").len() > 1 {
            let none = parts(" or ")
                .into_iter()
                .fold(self.always(), |all, part| both(&all, &negated(&each(part))));
            negated(&none)
        } else if parts(" and ").len() > 1 {
            parts(" and ").into_iter().fold(self.always(), |all, part| both(&all, &each(part)))
        } else if let Some(rest) = condition.strip_prefix("not ") {
            negated(&each(rest))
        } else if let Some(inner) = inner.filter(|inner| is_balanced(inner)) {
            each(inner)
        } else {
            self.decide_whole(condition, is_selector)
        };
        self.answers.borrow_mut().insert(key, truths.clone());
        truths
    }

    fn decide_whole(&self, condition: &str, is_selector: bool) -> Truths {
        let for_python = |python| -> Truths {
            let values = self.evaluate_with(condition, is_selector, python);
            values.iter().map(|value| value.as_ref().map(Value::is_true)).collect()
        };
        if !words(condition).any(|word| matches!(word, "py" | "python")) {
            return for_python(None);
        }
        let agreed = |one: Truths, other: Truths| {
            one.into_iter()
                .zip(other)
                .map(|(one, other)| if one == other { one } else { None })
                .collect()
        };
        let answers = self.grid.pythons.iter().map(|python| for_python(Some(*python)));
        answers.reduce(agreed).unwrap_or_else(|| for_python(None))
    }

    /// `template` with its expressions filled in, for each cell.
    pub fn render(&self, template: &str) -> Vec<Option<String>> {
        let mut texts = vec![Some(String::new()); self.builds.len()];
        let mut done = 0;
        for tag in tags(template) {
            let Some(tag) = tag.ok().filter(|tag| tag.kind == TagKind::Expression) else {
                return vec![None; texts.len()];
            };
            let literal = template[done..tag.range.start].trim_end_matches('$');
            for (text, value) in texts.iter_mut().zip(self.evaluate(tag.body).iter()) {
                let joined = text.take().zip(value.as_ref());
                *text = joined.map(|(text, value)| format!("{text}{literal}{value}"));
                text.take_if(|text| text.len() > 1000);
            }
            done = tag.range.end;
        }
        texts.into_iter().map(|text| Some(text? + &template[done..])).collect()
    }
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The variables that an expression reads. Functions are left out.
pub fn variables_in(expression: &str) -> Vec<String> {
    if is_name(expression)
        && !matches!(expression, "true" | "false" | "True" | "False" | "none" | "None")
    {
        return vec![expression.to_owned()];
    }
    let compiled =
        if expression.len() < 1000 { JINJA.compile_expression(expression).ok() } else { None };
    let mut names =
        Vec::from_iter(compiled.iter().flat_map(|compiled| compiled.undeclared_variables(false)));
    names.retain(|name| !expression.contains(&format!("{name}(")));
    names.sort();
    names
}

fn is_balanced(text: &str) -> bool {
    let step = |depth: usize, c| match c {
        '(' => Some(depth + 1),
        ')' => depth.checked_sub(1),
        _ => Some(depth),
    };
    text.chars().try_fold(0, step) == Some(0)
}

/// Whether evaluating an expression from a checkout is sure to take little time and memory.
fn is_tame(expression: &str) -> bool {
    let code: String = expression.split(['"', '\'']).step_by(2).collect();
    let mixes_quotes = expression.contains('"') && expression.contains('\'');
    let code = if mixes_quotes || expression.contains('\\') { expression } else { &code };
    let first_word = |text| words(text).next().unwrap_or_default();
    let filters = code.split('|').skip(1).map(first_word);
    let methods = code.split('.').skip(1).filter(|rest| {
        rest.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_').starts_with('(')
    });
    let growing = words(code).filter(|word| matches!(*word, "join" | "replace")).count();
    !expression.is_empty()
        && expression.len() < 200
        && !code.contains(['*', '%'])
        && growing <= 2
        && filters.chain(methods.map(first_word)).all(|name| HARMLESS.contains(&name))
}
