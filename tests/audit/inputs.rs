//! The kinds of artifact, how each is matched to the manifest, and the forms of the output.

use serde_json::{Value, json};

use crate::common::Sandbox;
use crate::fixtures::*;

fn dynamic_base() -> Elf {
    Elf::library("libbase.so").needs(RUNTIME).runpath("$ORIGIN")
}

#[test]
fn without_a_manifest_or_a_match_there_are_only_facts() {
    let wheel = Package::new("Some_Thing").elf("thing/libbase.so", dynamic_base()).wheel();
    for sandbox in [Sandbox::new(), fleet("")] {
        let output = expect(audit(&sandbox, &[&wheel]), &[]);
        assert!(output.stderr.contains("not checked"), "{}", output.stderr);
        let file = json!({
            "path": "thing/libbase.so", "arch": std::env::consts::ARCH, "cudart": "dynamic",
            "soname": "libbase.so", "needed": [RUNTIME], "rpath": ["$ORIGIN"],
        });
        let artifact = json!({
            "file": "artifact0", "package": null, "format": "wheel", "name": "Some_Thing",
            "version": "1.0", "declared": null, "cudart": "dynamic", "elf_files": [file],
        });
        assert_eq!(output.json()["artifacts"], json!([artifact]));
    }
}

#[test]
fn a_manifest_that_is_invalid_or_named_and_absent_stops_the_audit() {
    let wheel = Package::new("libtop").wheel();
    assert_eq!(audit(&fleet("cudart: maybe"), &[&wheel]).expect_code(2).rules(), ["invalid-value"]);
    let output = Sandbox::new().recipegen("audit x.whl -m gone.yaml --format json");
    expect(output, &["error io: no such manifest"]);
}

#[test]
fn names_are_matched_as_each_format_spells_them() {
    let sandbox = fleet("");
    let codec = "external:\n  codec: {wheel: {name: \"vendor-codec{cuda_major}x\"}}\n";
    sandbox.edit("repos.yaml", "external:\n", codec);
    let wheels =
        ["LibTop_cu13", "vendor_codec12x", "libtop-extra"].map(|name| Package::new(name).wheel());
    let output = audit(&sandbox, &wheels.each_ref().map(Vec::as_slice));
    assert_eq!(each(&output, "package"), [json!("libtop"), json!("codec"), Value::Null]);
}

#[test]
fn an_external_package_is_checked_only_for_what_the_manifest_says() {
    let elf = Elf::library("libblas.so.3").with_static_runtime().needs("libodd.so");
    let (sandbox, wheel) = (fleet(""), Package::new("blas").elf("libblas.so.3", elf).wheel());
    expect(audit(&sandbox, &[&wheel]), &[]);
    sandbox.edit("repos.yaml", "blas: {", "blas: {cudart: none, ");
    expect(audit(&sandbox, &[&wheel]), &["error cudart-mismatch: libblas.so.3"]);
}

#[test]
fn the_text_is_a_table_and_then_the_findings() {
    let sandbox = fleet("");
    let for_x86 = |elf: Elf| with_machine(elf.build(), 62);
    let top = Package::new("libtop")
        .file("top.so", for_x86(Elf::library("top.so").with_static_runtime()));
    sandbox.write("top.whl", top.wheel());
    sandbox.write("libbase.so", for_x86(dynamic_base()));
    let output = sandbox.recipegen("audit top.whl libbase.so").expect_code(1);
    let start = "\
PACKAGE  DECLARED  CUDART   ARCH    ELF  FILE
libtop   static    static   x86_64  1    top.whl
libbase  static    dynamic  x86_64  1    libbase.so
  dynamic: libbase.so

error[cudart-mismatch]: libbase: `cudart` is static, but libbase.so links the shared runtime
";
    assert!(output.stdout.starts_with(start), "{}", output.stdout);
    assert_eq!(output.stderr, "2 artifacts, 1 error, 0 warnings\n");
}

fn with_machine(mut elf: Vec<u8>, machine: u16) -> Vec<u8> {
    elf[18..20].copy_from_slice(&machine.to_le_bytes());
    elf
}

#[test]
fn both_architectures_are_read_and_no_other_passes_unread() {
    let elf = Elf::library("x.so").with_static_runtime().build();
    let [x86, arm, power, gpu] =
        [62, 183, 21, 190].map(|machine| with_machine(elf.clone(), machine));
    let object = Elf::default().with_static_runtime().flag("-c").build();
    let data = Package::new("x").file("kernel.cubin", gpu).file("part.o", object.clone()).wheel();
    let foreign = Package::new("x").file("x.so", power).wheel();
    let output = expect(
        audit(&Sandbox::new(), &[&x86, &arm, &data, &foreign, &object]),
        &[
            "error bad-artifact: x.so is built for another processor",
            "error bad-artifact: not a program or shared library",
        ],
    );
    assert_eq!(each(&output, "cudart"), ["static", "static", "none"]);
    let files = each(&output, "elf_files");
    assert_eq!([&files[0][0]["arch"], &files[1][0]["arch"]], ["x86_64", "aarch64"]);
}

#[test]
fn a_folder_is_a_package_a_place_for_packages_or_loose_files() {
    let (sandbox, elf) = (fleet(""), dynamic_base().build());
    sandbox.write("unpacked/info/index.json", r#"{"name": "libbase", "depends": ["cuda-cudart"]}"#);
    sandbox.write("unpacked/lib/libbase.so", &elf);
    sandbox.write("unpacked/share/sample.whl", "only data");
    sandbox.write("dist/b/libtop.conda", Package::new("libtop").conda());
    sandbox.write("dist/a.whl", Package::new("libtop").wheel());
    sandbox.write("dist/repodata.json", "{}");
    sandbox.write("build/libbase.so", &elf);
    std::os::unix::fs::symlink("..", sandbox.path("build/loop")).unwrap();
    crate::common::run(sandbox.command("mkfifo").arg("build/pipe")).expect_code(0);
    sandbox.write("env/conda-meta/history", "");
    sandbox.write("env/lib/libbase.so", &elf);
    sandbox.write("env/share/sample.whl", "only data");

    let output = expect(
        sandbox.recipegen("audit --format json unpacked dist build env"),
        &["error cudart-mismatch: lib/libbase.so", "error cudart-mismatch: libbase.so"],
    );
    let files = ["unpacked", "dist/a.whl", "dist/b/libtop.conda", "build", "env"];
    assert_eq!(each(&output, "file"), files);
    assert_eq!(
        json!(each(&output, "package")),
        json!(["libbase", "libtop", "libtop", "libbase", null])
    );
}

#[test]
fn a_folder_hides_no_package_behind_capitals_or_a_link() {
    let sandbox = fleet("");
    let link = |target, path| std::os::unix::fs::symlink(target, sandbox.path(path)).unwrap();
    let wheel = Package::new("libtop").wheel();
    for path in ["dist/A.WHL", "store/b.whl", "store/deep/c.whl", "further/d.whl"] {
        sandbox.write(path, &wheel);
    }
    sandbox.write("elsewhere.so", dynamic_base().build());
    link("../store", "dist/linked");
    link("../store", "dist/twice");
    link("../further", "store/on");
    link("../dist", "further/back");
    link("../elsewhere.so", "dist/libbase.so");
    let output = sandbox.recipegen("audit --format json dist");
    assert_eq!(
        each(&expect(output, &["error cudart-mismatch: libbase.so"]), "file"),
        [
            "dist/A.WHL",
            "dist/linked/b.whl",
            "dist/linked/deep/c.whl",
            "dist/linked/on/d.whl",
            "dist"
        ]
    );

    sandbox.write("unpacked/x-1.dist-info/METADATA", "Name: x\n");
    link("../store", "unpacked/lib");
    let output = sandbox.recipegen("audit --format json unpacked");
    expect(output, &["warning skipped-folder: lib is a link to a folder outside"]);
}

#[test]
fn links_in_a_tar_file_count_only_while_they_stay_inside_it() {
    let sandbox = fleet("bundled: [{file: libtop.so, soname: libtop.so.1}]");
    let elf = Elf::library("libtop.so.1").build();
    sandbox.write("outside.so", &elf);
    let base = Package::new("libtop")
        .file("real/libtop.so.1.0", elf)
        .elf("bin/tool", Elf::program().needs("libalias.so"));
    let linked = |member| base.clone().member("lib/libalias.so", member);
    for package in [
        linked(Member::Symlink("../real/libtop.so.1.0")),
        linked(Member::HardLink("real/libtop.so.1.0")),
        linked(Member::Symlink("../lib64/libtop.so.1.0")).member("lib64", Member::Symlink("real")),
    ] {
        expect(audit(&sandbox, &[&package.conda(), &package.tar_bz2()]), &[]);
    }
    for target in ["libalias.so", "gone.so", "../../outside.so", "/real/libtop.so.1.0"] {
        let output = audit(&sandbox, &[&linked(Member::Symlink(target)).conda()]);
        expect(output, &["error unrouted-library: bin/tool needs libalias.so"]);
    }
}

#[test]
fn tables_that_the_stream_has_passed_are_read_again() {
    // Program headers at the end, as patchelf may leave them, and the strings far from both ends.
    let mut elf =
        Elf::library("x.so").code("const char data[30 << 20] = \"start of data\";").build();
    let middle = memchr::memmem::find(&elf, b"start of data").unwrap() + (18 << 20);
    let marks = MARKS.join(" ");
    elf[middle..][..marks.len()].copy_from_slice(marks.as_bytes());
    let (end, length) = (elf.len() as u64, usize::from(elf[56]) * 56);
    elf.extend_from_within(64..64 + length);
    elf[32..40].copy_from_slice(&end.to_le_bytes());

    let package = Package::new("x").file("first", "text").file("x.so", elf.clone());
    let output = audit(&Sandbox::new(), &[&elf, &package.wheel(), &package.conda()]);
    assert_eq!(each(&expect(output, &[]), "cudart"), ["static"; 3]);
}

#[test]
fn a_large_member_is_inflated_only_until_its_facts_are_known() {
    let mut elf = Elf::library("x.so").with_static_runtime().build();
    elf.resize(6 << 20, 0);
    let wheel = Package::new("x").file("x.so", elf.clone()).file("x.so.1", elf.clone()).wheel();
    // With a wrong checksum, reading either copy to its end would fail.
    let mut checksum = flate2::Crc::new();
    checksum.update(&elf);
    let mut damaged = wheel.clone();
    for at in memchr::memmem::find_iter(&wheel, &checksum.sum().to_le_bytes()) {
        damaged[at] ^= 1;
    }
    assert_ne!(damaged, wheel);
    let output = expect(audit(&Sandbox::new(), &[&damaged]), &[]);
    assert_eq!(each(&output, "cudart"), ["static"]);
    assert_eq!(each(&output, "elf_files")[0].as_array().unwrap().len(), 2);
}
