//! Truncated, corrupt and oversized artifacts.

use std::collections::BTreeSet;

use tar::EntryType;
use zip::CompressionMethod;

use crate::common::{BINARY, Output, Sandbox, run};
use crate::fixtures::*;

fn library() -> Vec<u8> {
    let elf = Elf::library("libtop.so").code(CALLS_RUNTIME).strings(&MARKS[..1]);
    // Without padding, so that most of its bytes mean something.
    elf.needs("libbase.so").runpath("$ORIGIN").flag("-Wl,-z,max-page-size=16,-z,norelro,-s").build()
}

fn package(elf: Vec<u8>) -> Package {
    Package::new("libtop").depends("libbase >=1").file("libtop/lib64/libtop.so", elf)
}

/// Audits `files` with little memory and time. Each must end as an artifact or as an error.
fn audit_confined(files: &[Vec<u8>]) -> Output {
    let sandbox = fleet("links: [libbase]\nbundled: [libtop.so]");
    let names: BTreeSet<_> = (0..files.len()).map(|index| format!("{index:05}")).collect();
    names.iter().zip(files).for_each(|(name, bytes)| sandbox.write(name, bytes));
    let script = "ulimit -d 1048576 && ulimit -t 120 && exec \"$@\"";
    let arguments = ["-c", script, "sh", BINARY, "audit", "--format", "json"];
    let output = run(sandbox.command("sh").args(arguments).args(&names));
    assert!(matches!(output.code, Some(0..=2)), "{:?}: {}", output.code, output.stderr);
    let refused =
        output.findings("bad-artifact").into_iter().map(|finding| finding["file"].clone());
    let mut answered: Vec<_> = each(&output, "file").into_iter().chain(refused).collect();
    answered.sort_by_key(ToString::to_string);
    assert_eq!(answered, Vec::from_iter(names));
    output
}

#[test]
fn the_other_artifacts_go_on() {
    let sandbox = fleet("");
    let good = Package::new("libtop").wheel();
    let no_metadata = zip_of(CompressionMethod::Stored, [("a.txt".to_owned(), vec![])]);
    let half = zip_of(CompressionMethod::Stored, [("pkg-a-1-0.tar.zst".to_owned(), vec![])]);
    let cut_inside = package(library()[..1000].to_vec()).tar_bz2();
    let bad_index = Package::new("libtop").file("info/index.json", "{").conda();
    let output = expect(
        audit(&sandbox, &[b"", b"some text", &no_metadata, &good, &half, &cut_inside, &bad_index]),
        &[
            "error bad-artifact: artifact0: it is empty",
            "error bad-artifact: not a wheel, a conda package or an ELF file",
            "error bad-artifact: METADATA",
            "error bad-artifact: lacks one of",
            "error bad-artifact: libtop/lib64/libtop.so: the file ends at byte 1000",
            "error bad-artifact: info/index.json: EOF",
        ],
    );
    assert_eq!(each(&output, "file"), ["artifact3"]);

    sandbox.write("empty/notes.txt", "");
    run(sandbox.command("mkfifo").arg("pipe")).expect_code(0);
    expect(
        sandbox.recipegen("audit --format json gone.whl empty pipe"),
        &[
            "error io: gone.whl",
            "error bad-artifact: no package and no ELF file",
            "error bad-artifact: neither a regular file nor a folder",
        ],
    );
}

#[test]
fn a_file_that_is_cut_anywhere_is_refused() {
    let (elf, package) = (library(), package(library()));
    let mut files = Vec::new();
    for whole in [elf, package.wheel(), package.conda(), package.tar_bz2()] {
        let lengths = (0..whole.len()).step_by(37).chain([whole.len() - 1]);
        files.extend(lengths.map(|length| whole[..length].to_vec()));
    }
    files.push(package.conda_around(&package.tar()[..700]));
    let output = audit_confined(&files).expect_code(2);
    assert_eq!(output.findings("bad-artifact").len(), files.len());
}

#[test]
fn a_changed_byte_fails_the_checksum() {
    let metadata = ("x-1.dist-info/METADATA".to_owned(), b"Name: x\n".to_vec());
    let mut wheel = zip_of(CompressionMethod::Stored, [("x.so".to_owned(), library()), metadata]);
    let magic = memchr::memmem::find(&wheel, b"\x7fELF").unwrap();
    wheel[magic] = b'#';
    let finding = "error bad-artifact: x.so: its size or checksum is wrong";
    expect(audit(&Sandbox::new(), &[&wheel]), &[finding]);
}

fn damage(random: &mut Random, original: &[u8]) -> Vec<u8> {
    const EXTREMES: [u64; 6] = [0, 1, 1 << 31, u32::MAX as u64, 1 << 63, u64::MAX];
    let mut bytes = original.to_vec();
    for _ in 0..=random.below(4) {
        let at = random.below(bytes.len() - 8);
        match random.below(3) {
            0 => bytes[at] ^= 1 << random.below(8),
            1 => bytes[at] = random.below(256) as u8,
            _ => bytes[at & !7..][..8].copy_from_slice(&EXTREMES[random.below(6)].to_le_bytes()),
        }
    }
    bytes
}

#[test]
fn no_damage_causes_a_panic_a_hang_or_a_huge_allocation() {
    let random = &mut Random(0x9e37_79b9_7f4a_7c15);
    let elf = library();
    let sound = package(elf.clone());
    let (archives, tar) = ([sound.wheel(), sound.conda(), sound.tar_bz2()], sound.tar());
    let mut files = Vec::from_iter((0..2000).map(|_| damage(random, &elf)));
    for _ in 0..200 {
        files.extend(archives.iter().map(|archive| damage(random, archive)));
        // Damage below the checksums reaches the ELF and tar readers, and the checks.
        files.push(package(damage(random, &elf)).wheel());
        files.push(sound.conda_around(&damage(random, &tar)));
    }
    let refused = audit_confined(&files).findings("bad-artifact").len();
    assert!((files.len() / 10..files.len() * 9 / 10).contains(&refused), "{refused}");
}

#[test]
fn no_python_file_or_marker_causes_a_panic_or_a_hang() {
    let random = &mut Random(0x2545_f491_4f6c_dd1d);
    let base = package(library());
    let text =
        loader("try:\n    from . import a as b\nexcept E: libbase.load_library()", "libtop.so");
    let marker = b"(python_version < '3.12' or 'a' in os_name) and extra != 'x'";
    let mut files = Vec::new();
    for _ in 0..60 {
        let marker = String::from_utf8_lossy(&damage(random, marker)).replace('\n', "");
        let package = base.clone().depends(&format!("x; {marker}"));
        files.push(package.file("libtop/load.py", damage(random, text.as_bytes())).wheel());
    }
    let doubling: String =
        (0..60).map(|n| format!("def f{n}(): f{0}(); f{0}()\n", n + 1)).collect();
    for text in
        [doubling + "f0()", "from libtop import a as b, b as a\na()".to_owned(), "(".repeat(9999)]
    {
        files.push(base.clone().file("libtop/__init__.py", text).wheel());
    }
    let link = |package: Package, n| {
        package.file(&format!("libtop/m{n}.py"), format!("from . import m{}", n + 1))
    };
    files.push(
        (0..300).fold(base.clone(), link).file("libtop/__init__.py", "from . import m0").wheel(),
    );
    files.push(base.depends(&format!("x; {}", "(".repeat(99_999))).wheel());
    assert_eq!(audit_confined(&files).findings("bad-artifact").len(), 0);
}

#[test]
fn a_member_that_leaves_the_package_is_refused_and_nothing_is_written() {
    let sandbox = Sandbox::new();
    sandbox.write("in/here/keep", "");
    let absolute = sandbox.path("escaped").display().to_string();
    for name in ["../escaped", "lib/../../escaped", &absolute] {
        let package = Package::new("x").file(name, "text");
        for archive in [package.wheel(), package.conda(), package.tar_bz2()] {
            sandbox.write("in/here/x", archive);
            let mut command = sandbox.command(BINARY);
            command.current_dir(sandbox.path("in/here")).args(["audit", "x", "--format", "json"]);
            expect(run(&mut command), &["error bad-artifact: outside the package"]);
            assert_eq!(Vec::from_iter(sandbox.files("").keys()), ["in/here/keep", "in/here/x"]);
        }
    }
}

#[test]
fn nothing_is_loaded_and_control_characters_are_not_printed() {
    let sandbox = Sandbox::new();
    let on_load = "int creat(const char *, int);
        __attribute__((constructor)) void start(void) { creat(\"loaded\", 0600); }";
    let elf = Elf::library("x.so").code(on_load).needs(RUNTIME);
    sandbox.write("x.whl", Package::new("x").elf("a\x1b[2J\n::error::b.so", elf).wheel());
    let output = sandbox.recipegen("audit x.whl --format github").expect_code(0);
    assert!(output.stdout.contains(r"dynamic: a\u{1b}[2J\n::error::b.so"), "{}", output.stdout);
    assert!(!sandbox.path("loaded").exists());
}

#[test]
fn limits_stop_an_artifact_before_it_costs_much() {
    let empty = Package::new("x");
    let header = |path, kind, size| tar_header(path, kind, size, "").as_bytes().to_vec();
    // zstd frames can be joined, so that a long stream takes no time to make.
    let repeated = |start: Vec<u8>, part: Vec<u8>, times| {
        let [start, part] = [start, part].map(|bytes| zstd::encode_all(&*bytes, 1).unwrap());
        empty.conda_around_zstd([start, part.repeat(times)].concat())
    };
    let long_name = [header("././@LongLink", EntryType::GNULongName, 4096), vec![b'a'; 4096]];
    let long_member = [long_name.concat(), header("a", EntryType::Regular, 0)].concat();
    let mut understated = Package::new("x").file("zeros", vec![0; 0x0f_1234]).wheel();
    while let Some(at) = memchr::memmem::find(&understated, &0x0f_1234_u32.to_le_bytes()) {
        understated[at + 2] = 0;
    }
    let files = [
        empty.conda_around(&header("huge", EntryType::Regular, 33 << 30)),
        repeated(vec![], header("a", EntryType::Directory, 0).repeat(1000), 251),
        repeated(
            header("././@LongLink", EntryType::GNULongName, 4 << 30),
            vec![b'a'; 1 << 20],
            4096,
        ),
        repeated(vec![], long_member.repeat(100), 170),
        empty.clone().file("y-1.dist-info/METADATA", vec![b' '; 17 << 20]).conda(),
        understated,
    ];
    expect(
        audit_confined(&files),
        &[
            "error bad-artifact: 32 GiB of inflated data",
            "error bad-artifact: 250000 members",
            "error bad-artifact: 1 MiB for a member's headers",
            "error bad-artifact: 64 MiB of names",
            "error bad-artifact: 16 MiB of metadata",
            "error bad-artifact: zeros: it inflates past its stated size",
        ],
    );
}
