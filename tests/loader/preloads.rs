//! What a loader loads before its own libraries.

use crate::site::Site;

const ONE: &str = "site/one/lib/libone.so";
const MIDDLE: &str = "site/middle/lib/libmiddle.so";
const DOTTED: &str = "site/vendor/dotted/lib/libdotted.so";
const TOP: &str = "site/top/lib/libtop.so";
const FINDER: &str = "site/finder/lib/libfinder.so";
const BARE: &str = "site/bare/lib/libbare.so";

/// `top`, with `dotted` installed, and `one` as this text.
fn with_one_as(text: &str) -> Site {
    let site = Site::with(&["top", "vendor.dotted"]).libraries(&[TOP, DOTTED]);
    site.file("site/one/__init__.py", text)
}

fn with_pathfinder(body: &str) -> Site {
    let module = format!(
        "class DynamicLibNotFoundError(RuntimeError): pass\n\
         def load_nvidia_dynamic_lib(name): {body}\n"
    );
    Site::with(&["finder"]).libraries(&[FINDER]).file("site/cuda/pathfinder.py", &module)
}

#[test]
fn dependencies_load_in_link_order_not_as_written() {
    let site = Site::with(&["one", "middle", "vendor.dotted", "top"]).libraries(&[ONE, DOTTED]);
    let site = site.library(MIDDLE, &[ONE]).library(TOP, &[MIDDLE, DOTTED]);
    assert_eq!(site.load("top").silently().order, [ONE, MIDDLE, DOTTED, TOP]);

    let spy = |name| format!("def load_library(): print({name:?}, flush=True)\n");
    let site = with_one_as(&spy("one")).file("site/middle/__init__.py", &spy("middle"));
    assert_eq!(site.load("top").silently().order, ["one", "middle", DOTTED, TOP]);
}

#[test]
fn an_absent_dependency_is_skipped_alone() {
    let site = Site::with(&["top", "vendor.dotted"]).libraries(&[TOP, DOTTED]);
    assert_eq!(site.load("top").silently().order, [DOTTED, TOP]);
}

#[test]
fn a_dotted_dependency_is_absent_with_or_without_its_parent() {
    let site = Site::with(&["top"]).libraries(&[TOP]);
    site.load("top").silently().loaded_only(&[TOP]);
    site.file("site/vendor/__init__.py", "").load("top").silently().loaded_only(&[TOP]);
}

#[test]
fn a_stray_folder_is_not_an_installed_dependency() {
    let site = Site::with(&["top"]).libraries(&[TOP]).file("site/one/notes.txt", "");
    site.load("top").silently().loaded_only(&[TOP]);
}

#[test]
fn a_dependency_that_misses_an_import_warns_and_the_rest_go_on() {
    for missing in ["not_installed", "one.part", "on"] {
        let outcome = with_one_as(&format!("import {missing}\n")).load("top");
        assert_eq!(outcome.warning(&["one is installed", missing]).order, [DOTTED, TOP]);
    }
}

#[test]
fn any_other_exception_in_a_dependency_propagates() {
    for (text, error) in [
        ("raise ValueError('bad')", "ValueError: bad"),
        ("raise ImportError('bad')", "ImportError: bad"),
        ("def load_library(): raise OSError('bad')", "OSError: bad"),
        ("", "AttributeError: module 'one' has no attribute 'load_library'"),
    ] {
        let outcome = with_one_as(text).load("top");
        assert_eq!(outcome.error, error);
        outcome.loaded_only(&[]);
    }
}

#[test]
fn a_call_during_a_dependencys_import_does_not_deadlock() {
    // One thread imports `one`, which calls the loader that another is already inside.
    let one = "
import __main__, time, top
def load_library(): pass
__main__.importing.set()
time.sleep(0.2)
top.load_library()";
    let script = "
import faulthandler, threading, top
faulthandler.dump_traceback_later(60, exit=True)
importing = threading.Event()
thread = threading.Thread(target=importlib.import_module, args=['one'])
thread.start()
importing.wait()
top.load_library()
thread.join()";
    assert_eq!(with_one_as(one).load_after(script, "top").silently().order, [DOTTED, TOP]);
}

#[test]
fn pathfinder_is_asked_first() {
    let outcome = with_pathfinder("print(name, flush=True)").load("finder");
    assert_eq!(outcome.silently().order, ["nvrtc", FINDER]);
}

#[test]
fn pathfinder_may_be_absent_or_find_nothing() {
    Site::with(&["finder"]).libraries(&[FINDER]).load("finder").silently().loaded_only(&[FINDER]);
    let site = with_pathfinder("raise DynamicLibNotFoundError(name)");
    site.load("finder").silently().loaded_only(&[FINDER]);
}

#[test]
fn any_other_failure_in_pathfinder_propagates() {
    let outcome = with_pathfinder("raise RuntimeError('bad')").load("finder");
    assert_eq!(outcome.error, "RuntimeError: bad");
}

/// Adds the real pathfinder. The script that it returns makes that search the test's `site`.
fn add_real_pathfinder(site: &Site) -> &'static str {
    crate::pathfinder::unpack_into(&site.sandbox.path("site"));
    "import site; site.getsitepackages = lambda: [os.path.abspath('site')]\n"
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn a_name_that_pathfinder_does_not_know_is_reported() {
    let own = "site/misspelt/lib/libmisspelt.so";
    let site = Site::with(&["misspelt"]).libraries(&[own]);
    let outcome = site.load_after(add_real_pathfinder(&site), "misspelt");
    outcome.warning(&["Unknown library name: 'nvjitlink'", "nvJitLink"]).loaded_only(&[own]);
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn of_two_cuda_majors_only_the_packages_own_is_loaded() {
    let own = "site/shared/lib/libshared.so";
    let twelve = "site/nvidia/cuda_runtime/lib/libcudart.so.12";
    let thirteen = "site/nvidia/cu13/lib/libcudart.so.13";
    let mut site = Site::with(&["shared"]).libraries(&[twelve, thirteen]);
    let script = add_real_pathfinder(&site);
    for runtime in [twelve, thirteen] {
        site = site.library(own, &[runtime]);
        assert_eq!(site.load_after(script, "shared").silently().order, [runtime, own]);
    }

    // Only a plugin may need the runtime, and not every file with such a name is a library.
    site = site.libraries(&[own]).library("site/shared/plugins/libplugin.so", &[twelve]);
    site = site.file("site/shared/empty.so", "").file("site/shared/a.so.d/notes", "");
    assert_eq!(site.load_after(script, "shared").silently().order, [twelve, own]);

    // The other major may be loaded already, and the own one may be the system's.
    let after_thirteen = format!("{script}ctypes.CDLL({thirteen:?})");
    assert_eq!(
        site.load_after(&after_thirteen, "shared").silently().order,
        [thirteen, twelve, own]
    );
    std::fs::remove_file(site.sandbox.path(twelve)).unwrap();
    let system = "system/libcudart.so.12";
    assert_eq!(
        site.libraries(&[system]).load_after(script, "shared").silently().order,
        [system, own]
    );
}

#[test]
fn a_bare_soname_is_global_only_with_a_reason() {
    let site = Site::with(&["bare"]).libraries(&[BARE]);
    site.load("bare").silently().loaded_only(&[BARE]);

    let system = ["system/libprivate.so.1", "system/libshared.so.1"];
    let script = "
import bare
bare.load_library()
assert [is_global(f'in_lib{name}') for name in ('private', 'shared', 'bare')] == [False, True, False]";
    let outcome = site.libraries(&system).load_after(script, "bare");
    assert_eq!(outcome.silently().order, [system[0], system[1], BARE]);
}
