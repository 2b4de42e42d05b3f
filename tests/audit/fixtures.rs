//! Compiles small ELF files, and packs them as wheels and conda packages.

use std::collections::BTreeMap;
use std::io::{Cursor, Write};
use std::sync::Mutex;

use serde_json::{Value, json};
use zip::CompressionMethod;
use zip::write::SimpleFileOptions;

use crate::common::{Output, Sandbox, run};

pub const MARKS: [&str; 3] = [
    "__cudaInitModule",
    "startup failure in cuda runtime",
    "CUDA driver version is insufficient for CUDA runtime version",
];
pub const RUNTIME: &str = "libcudart.so.12";
pub const CALLS_RUNTIME: &str = "int cudaFree(void *); int release(void) { return cudaFree(0); }";

/// `libtop`, with `settings`, above `libbase`. Both are static unless `settings` says otherwise.
pub fn fleet(settings: &str) -> Sandbox {
    let settings: String = settings.lines().map(|line| format!("        {line}\n")).collect();
    Sandbox::with_manifest(&format!(
        "\
schema: 1
release: \"26.10\"
defaults: {{cudart: static}}
external:
  blas: {{bundled: [libblas.so.*]}}
repos:
  demo:
    packages:
      libbase:
        bundled: [libbase.so]
        conda: {{recipe: conda/libbase}}
        wheel: {{path: python/libbase}}
      libtop:
        conda: {{recipe: conda/libtop}}
        wheel: {{path: python/libtop}}
{settings}"
    ))
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Elf {
    source: String,
    flags: Vec<String>,
    needs: Vec<String>,
}

impl Elf {
    pub fn library(soname: &str) -> Self {
        Self::unnamed().flag(&format!("-Wl,-soname,{soname}"))
    }

    /// A shared object without a SONAME, as extension modules are. It links faster without libc.
    pub fn unnamed() -> Self {
        Self::default().flag("-shared").flag("-nostdlib")
    }

    pub fn program() -> Self {
        Self::default().code("int main(void) { return 0; }")
    }

    pub fn code(mut self, code: &str) -> Self {
        self.source += &format!("{code}\n");
        self
    }

    pub fn flag(mut self, flag: &str) -> Self {
        self.flags.push(flag.to_owned());
        self
    }

    pub fn strings(self, strings: &[&str]) -> Self {
        let quoted: Vec<_> = strings.iter().map(|string| format!("{string:?}")).collect();
        self.code(&format!("const char *strings[] = {{{}}};", quoted.join(", ")))
    }

    pub fn with_static_runtime(self) -> Self {
        self.strings(&MARKS)
    }

    /// Links a stand-in library of this SONAME.
    pub fn needs(mut self, soname: &str) -> Self {
        self.needs.push(soname.to_owned());
        self
    }

    pub fn runpath(self, folders: &str) -> Self {
        self.flag(&format!("-Wl,--enable-new-dtags,-rpath,{folders}"))
    }

    pub fn rpath(self, folders: &str) -> Self {
        self.flag(&format!("-Wl,--disable-new-dtags,-rpath,{folders}"))
    }

    /// Compiles it, unless another test has compiled the same already.
    pub fn build(self) -> Vec<u8> {
        static BUILT: Mutex<BTreeMap<Elf, Vec<u8>>> = Mutex::new(BTreeMap::new());
        if let Some(bytes) = BUILT.lock().unwrap().get(&self) {
            return bytes.clone();
        }
        let bytes = self.compile();
        BUILT.lock().unwrap().insert(self, bytes.clone());
        bytes
    }

    fn compile(&self) -> Vec<u8> {
        let folder = Sandbox::new();
        folder.write("main.c", &self.source);
        let mut cc = folder.command("cc");
        cc.args(["-fPIC", "-o", "out", "main.c", "-Wl,--no-as-needed"]).args(&self.flags);
        for (index, soname) in self.needs.iter().enumerate() {
            folder.write(&format!("{index}.so"), Self::library(soname).build());
            cc.arg(format!("{index}.so"));
        }
        run(&mut cc).expect_code(0);
        std::fs::read(folder.path("out")).unwrap()
    }
}

/// A xorshift generator, so that every run makes the same choices.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, end: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 % end as u64) as usize
    }
}

/// The text of a hand-written `load.py` that runs `preloads`, then opens `library` from `lib64`.
pub fn loader(preloads: &str, library: &str) -> String {
    let preloads: String = preloads.lines().map(|line| format!("    {line}\n")).collect();
    format!(
        "import ctypes, os

def load_library():
{preloads}    return ctypes.CDLL(os.path.join(os.path.dirname(__file__), 'lib64', '{library}'))
"
    )
}

#[derive(Clone)]
pub enum Member {
    File(Vec<u8>),
    Symlink(&'static str),
    HardLink(&'static str),
}

#[derive(Clone)]
pub struct Package {
    name: String,
    depends: Vec<String>,
    members: Vec<(String, Member)>,
}

impl Package {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), depends: Vec::new(), members: Vec::new() }
    }

    pub fn depends(mut self, dependency: &str) -> Self {
        self.depends.push(dependency.to_owned());
        self
    }

    pub fn member(mut self, path: &str, member: Member) -> Self {
        self.members.push((path.to_owned(), member));
        self
    }

    pub fn file(self, path: &str, bytes: impl Into<Vec<u8>>) -> Self {
        self.member(path, Member::File(bytes.into()))
    }

    pub fn elf(self, path: &str, elf: Elf) -> Self {
        self.file(path, elf.build())
    }

    /// Adds a `load.py` to the package `module`, which exports its function.
    pub fn with_loader(self, module: &str, text: &str) -> Self {
        self.file(&format!("{module}/load.py"), text)
            .file(&format!("{module}/__init__.py"), "from .load import load_library\n")
    }

    pub fn wheel(&self) -> Vec<u8> {
        let requires: String =
            self.depends.iter().map(|needed| format!("Requires-Dist: {needed}\n")).collect();
        let name = &self.name;
        let metadata = format!(
            "Metadata-Version: 2.4\nName: {name}\nVersion: 1.0\n{requires}\nName: not a header\n"
        );
        let whole = self.clone().file(&format!("{name}-1.0.dist-info/METADATA"), metadata);
        let files = whole.members.into_iter().map(|(path, member)| match member {
            Member::File(bytes) => (path, bytes),
            _ => panic!("a wheel has no links"),
        });
        zip_of(CompressionMethod::Deflated, files)
    }

    pub fn conda(&self) -> Vec<u8> {
        self.conda_around(&tar_of(&self.members))
    }

    /// A `.conda` package with this tar stream in place of its members.
    pub fn conda_around(&self, payload: &[u8]) -> Vec<u8> {
        self.conda_around_zstd(zstd::encode_all(payload, 1).unwrap())
    }

    pub fn conda_around_zstd(&self, payload: Vec<u8>) -> Vec<u8> {
        let info = zstd::encode_all(&*tar_of(&[self.index()]), 1).unwrap();
        let parts = [("pkg", payload), ("info", info)];
        let named =
            parts.map(|(part, bytes)| (format!("{part}-{}-1.0-0.tar.zst", self.name), bytes));
        zip_of(CompressionMethod::Stored, named)
    }

    pub fn tar_bz2(&self) -> Vec<u8> {
        let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
        encoder.write_all(&tar_of(&[&self.members[..], &[self.index()]].concat())).unwrap();
        encoder.finish().unwrap()
    }

    pub fn tar(&self) -> Vec<u8> {
        tar_of(&self.members)
    }

    fn index(&self) -> (String, Member) {
        let index = json!({"name": self.name, "version": "1.0", "depends": self.depends});
        ("info/index.json".to_owned(), Member::File(index.to_string().into()))
    }
}

pub fn zip_of(
    method: CompressionMethod,
    files: impl IntoIterator<Item = (String, Vec<u8>)>,
) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, bytes) in files {
        zip.start_file(path, SimpleFileOptions::default().compression_method(method)).unwrap();
        zip.write_all(&bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// The name is written by hand, since the tar crate refuses the unsafe ones.
pub fn tar_header(path: &str, kind: tar::EntryType, size: u64, target: &str) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header
}

fn tar_of(members: &[(String, Member)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (path, member) in members {
        let (kind, bytes, target): (_, &[u8], _) = match member {
            Member::File(bytes) => (tar::EntryType::Regular, bytes, ""),
            Member::Symlink(target) => (tar::EntryType::Symlink, &[], *target),
            Member::HardLink(target) => (tar::EntryType::Link, &[], *target),
        };
        tar.append(&tar_header(path, kind, bytes.len() as u64, target), bytes).unwrap();
    }
    tar.into_inner().unwrap()
}

/// Audits archives that are named only by number, so their kind has to be told from their bytes.
pub fn audit(sandbox: &Sandbox, archives: &[&[u8]]) -> Output {
    let mut arguments = "audit --format json".to_owned();
    for (index, bytes) in archives.iter().enumerate() {
        sandbox.write(&format!("artifact{index}"), bytes);
        arguments += &format!(" artifact{index}");
    }
    sandbox.recipegen(&arguments)
}

/// One field of each artifact.
pub fn each(output: &Output, field: &str) -> Vec<Value> {
    output.json()["artifacts"].as_array().unwrap().iter().map(|one| one[field].clone()).collect()
}

/// Checks the findings, each given as "severity rule: a part of the message", and the exit code.
#[track_caller]
pub fn expect(output: Output, expected: &[&str]) -> Output {
    let all = output.json()["findings"].as_array().unwrap().clone();
    assert_eq!(all.len(), expected.len(), "{all:#?}");
    for (finding, expected) in all.iter().zip(expected) {
        let text = |field: &str| finding[field].as_str().unwrap();
        let (kind, part) = expected.split_once(": ").unwrap();
        assert_eq!(format!("{} {}", text("severity"), text("rule")), kind, "{finding:#}");
        assert!(text("message").contains(part), "no {part:?} in {finding:#}");
        assert!(!text("help").is_empty() && !text("file").is_empty());
    }
    let has = |start: &str| expected.iter().any(|expected| expected.starts_with(start));
    let code = if has("error bad-artifact") || has("error io") { 2 } else { has("error").into() };
    output.expect_code(code)
}
