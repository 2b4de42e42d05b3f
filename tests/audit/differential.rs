//! `audit` against glibc and Python, on wheels with random RPATHs, preloads and layouts.
//!
//! Each case is a chain of three wheels: `libbase`, `libtop` and the extension `pytop`. The manifest
//! declares every link, so only what the wheels ship decides whether they load.
//! `AUDIT_CASES=500` runs more cases than the suite does.

use std::io::Cursor;

use crate::common::{Output, Sandbox, run, tool};
use crate::fixtures::*;

const CASES: u64 = 16;
const PACKAGES: [&str; 3] = ["libbase", "libtop", "pytop"];
const VENDORED: &str = "libzip-0123abcd.so.1";
const ROUTE_RULES: [&str; 4] =
    ["unrouted-library", "load-order", "missing-dependency", "missing-cudart"];
/// An empty extension module, written without Python's headers.
const MODULE: &str = "void *PyModuleDef_Init(void *);
    static struct { long refs; void *head[4]; const char *name; void *rest[7]; } definition =
        {1, {0}, \"_ext\"};
    void *PyInit__ext(void) { return PyModuleDef_Init(&definition); }";

/// A library, and the folder of `site-packages` that it is installed in.
#[derive(Clone)]
struct Library {
    name: String,
    folder: String,
}

impl Library {
    fn new(name: &str, folder: &str) -> Self {
        Self { name: name.to_owned(), folder: folder.to_owned() }
    }

    fn path(&self) -> String {
        format!("{}/{}", self.folder, self.name)
    }

    /// A function that only the stand-in has, so that a real CUDA on this machine is of no use.
    fn symbol(&self) -> String {
        format!("in_{}", self.name.split(['.', '-']).next().unwrap())
    }

    fn elf(&self) -> Elf {
        Elf::library(&self.name).code(&format!("void {}(void) {{}}", self.symbol()))
    }
}

struct Case {
    random: Random,
    major: u32,
    sandbox: Sandbox,
    /// What was chosen, for the message of a failure.
    log: String,
}

impl Case {
    fn chance(&mut self, percent: usize) -> bool {
        self.random.below(100) < percent
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.random.below(choices.len())]
    }

    fn some_of(&mut self, libraries: &[&Library]) -> Vec<Library> {
        libraries.iter().filter(|_| self.chance(50)).map(|&library| library.clone()).collect()
    }

    fn nvidia(&self, library: &str, folder: &str) -> Library {
        let folder = if self.major == 12 { folder } else { "cu13" };
        Library::new(&format!("lib{library}.so.{}", self.major), &format!("nvidia/{folder}/lib"))
    }

    /// Links `needs` into a file in `folder`. Its RPATH has some of `reachable`, and some near misses.
    fn link(
        &mut self,
        mut elf: Elf,
        folder: &str,
        needs: &[Library],
        reachable: &[&Library],
    ) -> Elf {
        for library in needs {
            let symbol = library.symbol();
            elf = elf
                .needs(&library.name)
                .code(&format!("void {symbol}(void); void *use_{symbol} = {symbol};"));
        }
        let up = "../".repeat(folder.split('/').count());
        let mut entries = Vec::new();
        for library in reachable {
            let (origin, target) = (self.pick(&["$ORIGIN", "${ORIGIN}"]), &library.folder);
            let other_major =
                if self.major == 12 { "nvidia/cu13/lib" } else { "nvidia/cuda_nvrtc/lib" };
            match self.random.below(12) {
                0 => entries.push(format!("{origin}/{up}../{target}")),
                1 => entries.push(format!("{origin}/{up}{other_major}")),
                2 => entries.push(format!("{origin}/{up}{}", target.replace("lib64", "lib"))),
                3 | 4 => {}
                _ => entries.push(format!("{origin}/{up}{target}")),
            }
        }
        let (entries, is_inherited) = (entries.join(":"), self.chance(50));
        let names: Vec<_> = needs.iter().map(|library| &library.name).collect();
        self.log +=
            &format!("in {folder}: needs {names:?}, inherited {is_inherited}, path {entries}\n");
        match (entries.is_empty(), is_inherited) {
            (true, _) => elf,
            (_, true) => elf.rpath(&entries),
            _ => elf.runpath(&entries),
        }
    }

    /// Python that calls `call` before or after `work`, or only seems to.
    fn around(&mut self, module: &str, call: &str, work: &str) -> String {
        let guarded = format!(
            "try:\n    import {module}\nexcept ModuleNotFoundError:\n    pass\nelse:\n    {call}"
        );
        match self.random.below(8) {
            0 => format!("{work}\n{guarded}"),
            1 => format!("# import {module}; {call}\n{work}"),
            2 => format!("def unused():\n    import {module}\n    {call}\n{work}"),
            _ => format!("{guarded}\n{work}"),
        }
    }

    fn hand_written_loader(&mut self, own: &[Library]) -> String {
        let paths: Vec<_> =
            own.iter().map(|library| library.path().replace("libtop/", "")).collect();
        let mut body = format!(
            "for path in {paths:?}:\n    ctypes.CDLL(os.path.join(os.path.dirname(__file__), path))"
        );
        body = self.around("libbase", "libbase.load_library()", &body);
        for name in ["nvrtc", "cudart"] {
            if self.chance(50) {
                let call = format!("cuda.pathfinder.load_nvidia_dynamic_lib('{name}')");
                body = self.around("cuda.pathfinder", &call, &body);
            }
        }
        format!("import ctypes, os\ndef load_library():\n    {}\n", body.replace('\n', "\n    "))
    }

    /// The three wheels, and whether the manifest alone tells where `libbase` has its library.
    fn build(&mut self) -> ([Vec<u8>; 3], bool) {
        let major = self.major;
        let (nvrtc, cudart) =
            (self.nvidia("nvrtc", "cuda_nvrtc"), self.nvidia("cudart", "cuda_runtime"));
        let base = Library::new(
            "libbase.so",
            self.pick(&["libbase/lib64", "libbase/lib64", "libbase/lib"]),
        );
        let top = Library::new("libtop.so", self.pick(&["libtop/lib64", "libtop/lib"]));
        let core = Library::new("libcore.so", self.pick(&["libtop/lib64", "libtop/lib"]));
        let vendored = Library::new(VENDORED, "libtop.libs");
        let own = match self.random.below(3) {
            0 => vec![top.clone()],
            1 => vec![top.clone(), core.clone()],
            _ => vec![core.clone(), top.clone()],
        };
        let base_needs = self.some_of(&[&nvrtc]);
        let [base_preloads, top_preloads] =
            [(); 2].map(|()| self.pick(&["", "{pathfinder: nvrtc}"]));
        let base_links = if base_needs.is_empty() { "" } else { "nvrtc" };
        let bundled = Vec::from_iter(own.iter().map(|library| &*library.name)).join(", ");
        let runtime = self.pick(&["none", "dynamic"]);
        let manifest = format!(
            "schema: 1
release: '1.0'
external:
  nvrtc: {{bundled: [libnvrtc.so.*], wheel: {{name: cuda-toolkit, extras: nvrtc}}}}
repos:
  r:
    packages:
      libbase:
        bundled: [libbase.so]
        links: [{base_links}]
        run: [cuda-pathfinder, nvrtc, 'cuda-toolkit[cudart]']
        wheel: {{path: libbase}}
        loader: {{preload: [{base_preloads}]}}
      libtop:
        bundled: [{bundled}]
        links: [libbase, nvrtc]
        cudart: {runtime}
        wheel: {{path: libtop}}
        loader: {{preload: [{top_preloads}]}}
      pytop: {{kind: extension, links: [libtop], wheel: {{path: pytop}}}}
"
        );
        self.sandbox.write("repos.yaml", &manifest);
        self.sandbox.recipegen("render --only loaders").expect_code(0);

        let toolkit = format!("cuda-toolkit[nvrtc,cudart]=={major}.*");
        let elf = self.link(base.elf(), &base.folder, &base_needs, &[&nvrtc]);
        let base_wheel = Package::new(&format!("libbase-cu{major}"))
            .elf(&base.path(), elf)
            .with_loader("libbase", &self.sandbox.read("out/r/libbase/libbase/load.py"))
            .depends(&toolkit)
            .depends("cuda-pathfinder");

        let everything = [&core, &base, &nvrtc, &cudart, &vendored];
        let mut top_needs = self.some_of(&[&base, &nvrtc, &cudart, &vendored]);
        top_needs.insert(self.random.below(top_needs.len() + 1), core.clone());
        let core_needs = self.some_of(&[&nvrtc, &vendored]);
        let loader = if self.chance(50) {
            self.sandbox.read("out/r/libtop/libtop/load.py")
        } else {
            let text = self.hand_written_loader(&own);
            self.log += &text;
            text
        };
        let top_wheel = Package::new(&format!("libtop-cu{major}"))
            .elf(&top.path(), self.link(top.elf(), &top.folder, &top_needs, &everything))
            .elf(
                &core.path(),
                self.link(core.elf(), &core.folder, &core_needs, &[&nvrtc, &vendored]),
            )
            .elf(&vendored.path(), vendored.elf())
            .with_loader("libtop", &loader)
            .depends(&format!("libbase-cu{major}"));

        let folder = self.pick(&["pytop", "pytop/sub"]);
        let needs = self.some_of(&[&top, &core, &base, &nvrtc, &cudart]);
        let reachable = self.some_of(&[&top, &base, &nvrtc, &cudart]);
        let elf =
            self.link(Elf::unnamed().code(MODULE), folder, &needs, &Vec::from_iter(&reachable));
        let import = format!("import {}._ext", folder.replace('/', "."));
        let work = if self.chance(50) { &import } else { "" };
        let init = self.around("libtop", "libtop.load_library()", work);
        self.log += &format!("{init}\n{manifest}");
        self.sandbox.write("pytop.txt", &import);
        let extension = Package::new(&format!("pytop-cu{major}"))
            .elf(&format!("{folder}/_ext.abi3.so"), elf)
            .file("pytop/__init__.py", init)
            .depends(&format!("libtop-cu{major}"));

        for library in [nvrtc, cudart] {
            self.sandbox.write(&format!("site/{}", library.path()), library.elf().build());
        }
        (
            [base_wheel, top_wheel, extension].map(|package| package.wheel()),
            base.folder.ends_with("64"),
        )
    }

    /// Installs the wheels, and gives the first of them that does not load in a new process.
    fn first_to_fail(&mut self, wheels: &[Vec<u8>], pathfinder: &Sandbox) -> Option<&'static str> {
        for wheel in wheels {
            zip::ZipArchive::new(Cursor::new(wheel))
                .unwrap()
                .extract(self.sandbox.path("site"))
                .unwrap();
        }
        let scripts = [
            "import libbase; libbase.load_library()",
            "import libtop; libtop.load_library()",
            &self.sandbox.read("pytop.txt"),
        ];
        PACKAGES.into_iter().zip(scripts).find_map(|(package, script)| {
            let mut python = self.sandbox.command(tool("venv/bin/python"));
            let script = format!("import site, sys; site.getsitepackages = lambda: sys.argv[1:]; sys.path += sys.argv[1:]\n{script}");
            python.args(["-I", "-S", "-W", "error", "-c", &script]);
            python.args([self.sandbox.path("site"), pathfinder.path("")]);
            let output = run(python.env_remove("LD_LIBRARY_PATH").env_remove("CONDA_PREFIX"));
            if output.code == Some(0) {
                return None;
            }
            let causes = ["cannot open shared object file", "undefined symbol: in_"];
            assert!(causes.iter().any(|cause| output.stderr.contains(cause)), "{}", output.stderr);
            self.log += &output.stderr;
            Some(package)
        })
    }
}

/// The severities of the findings about one package's routes.
fn route_findings(output: &Output, package: &str) -> Vec<String> {
    let findings = ROUTE_RULES.iter().flat_map(|rule| output.findings(rule));
    let own = findings.filter(|finding| finding["package"] == package);
    own.map(|finding| finding["severity"].as_str().unwrap().to_owned()).collect()
}

/// Checks one case, and returns the first package that failed to load.
fn check(seed: u64, pathfinder: &Sandbox) -> Option<&'static str> {
    let mut random = Random((seed + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let major = 12 + random.below(2) as u32;
    let mut case = Case { random, major, sandbox: Sandbox::new(), log: format!("case {seed}\n") };
    let (wheels, is_base_as_assumed) = case.build();
    let failed = case.first_to_fail(&wheels, pathfinder);

    // Above a wheel that fails, every import fails, so those wheels are not compared.
    let output = audit(&case.sandbox, &wheels.each_ref().map(Vec::as_slice));
    let reported =
        PACKAGES.into_iter().find(|package| !route_findings(&output, package).is_empty());
    assert_eq!(reported, failed, "{}{}", case.log, output.stdout);
    if let Some(package) = failed {
        assert!(
            route_findings(&output, package).contains(&"error".to_owned()),
            "{}{}",
            case.log,
            output.stdout
        );
    }

    // Given only one wheel, the audit may say that it cannot tell. It must not be wrong.
    if is_base_as_assumed && failed != Some("libbase") {
        let output = audit(&case.sandbox, &[&wheels[1]]);
        let severities = route_findings(&output, "libtop");
        let is_right = match failed {
            Some("libtop") => !severities.is_empty(),
            _ => !severities.contains(&"error".to_owned()),
        };
        assert!(is_right, "{}{}", case.log, output.stdout);
    }
    failed
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn a_route_is_reported_missing_exactly_when_the_import_fails() {
    let cases = std::env::var("AUDIT_CASES").map_or(CASES, |count| count.parse().unwrap());
    let pathfinder = Sandbox::new();
    crate::pathfinder::unpack_into(&pathfinder.path(""));
    let failed: Vec<_> = (0..cases).map(|seed| check(seed, &pathfinder)).collect();
    for outcome in PACKAGES.map(Some).into_iter().chain([None]) {
        let count = failed.iter().filter(|failed| **failed == outcome).count();
        println!("first to fail: {outcome:?}, in {count} cases");
        assert!(count > 0, "no case has this outcome");
    }
}
