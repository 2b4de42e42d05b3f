//! Which copy of its own libraries a loader opens, and what it says about it.

use serde_json::{Value, json};

use crate::site::Site;

const WHEEL: &str = "site/one/lib64/libone.so";
const SYSTEM: &str = "system/libone.so";
const WHEEL_SET: [&str; 2] = ["site/several/lib/libfirst.so", "site/several/lib/libsecond.so"];
const SYSTEM_SET: [&str; 2] = ["system/libfirst.so", "system/libsecond.so"];
const TUNED: &str = "site/tuned/native/x/libtuned.so";

fn one(libraries: &[&str]) -> Site {
    Site::with(&["one"]).libraries(libraries)
}

fn several(libraries: &[&str]) -> Site {
    Site::with(&["several"]).libraries(libraries)
}

#[test]
fn importing_loads_nothing() {
    let output = one(&[WHEEL, SYSTEM]).python("import one; print(mapped())").expect_code(0);
    assert_eq!((&*output.stdout, &*output.stderr), ("[]\n", ""));
}

#[test]
fn an_unset_or_empty_variable_leaves_the_declared_preference() {
    let site = Site::with(&["one", "tuned"]);
    let mut site = site.libraries(&[WHEEL, SYSTEM, TUNED, "system/libtuned.so"]);
    for next in ["", " ", "unread"] {
        site.load("one").silently().loaded_only(&[WHEEL]);
        site.load("tuned").silently().loaded_only(&["system/libtuned.so"]);
        site = site.prefer_system("one", next).variable("USE_OWN", next);
    }
}

#[test]
fn false_words_select_the_wheel() {
    let mut site = Site::with(&["tuned"]).libraries(&[TUNED, "system/libtuned.so"]);
    for word in ["0", "false", "no", "off", " False\t", "OFF"] {
        site = site.variable("USE_OWN", word);
        site.load("tuned").silently().loaded_only(&[TUNED]);
    }
}

#[test]
fn true_words_select_the_system() {
    let mut site = one(&[WHEEL, SYSTEM]);
    for word in ["1", "true", "yes", "on", " True\t", "ON"] {
        site = site.prefer_system("one", word);
        site.load("one").silently().loaded_only(&[SYSTEM]);
    }
}

#[test]
fn any_other_value_selects_the_system_and_warns() {
    let outcome = one(&[WHEEL, SYSTEM]).prefer_system("one", "Flase").load("one");
    outcome.warning(&["RAPIDS_ONE_PREFER_SYSTEM_LIBRARY='Flase'"]).loaded_only(&[SYSTEM]);
}

#[test]
fn symbols_stay_local_whatever_the_source() {
    let script =
        "import one; print(hasattr(one.load_library(), 'in_libone'), is_global('in_libone'))";
    for (value, path) in [("0", WHEEL), ("1", SYSTEM)] {
        let output = one(&[WHEEL, SYSTEM]).prefer_system("one", value).python(script);
        assert_eq!(output.expect_code(0).stdout, format!("{path}\nTrue False\n"));
    }
}

#[test]
fn a_consumer_without_an_rpath_binds_to_the_loaded_copy() {
    let site = one(&[WHEEL, SYSTEM]).library("elsewhere/libuser.so", &[WHEEL]);
    let script = "import one; one.load_library(); ctypes.CDLL('elsewhere/libuser.so')";
    assert_eq!(site.load_after(script, "one").silently().mapped, ["elsewhere/libuser.so", WHEEL]);
}

#[test]
fn the_wheel_is_searched_in_the_declared_folder_then_lib64_then_lib() {
    let mut site = Site::with(&["tuned"]);
    for path in ["site/tuned/lib/libtuned.so", "site/tuned/lib64/libtuned.so", TUNED] {
        site = site.libraries(&[path]);
        site.load("tuned").silently().loaded_only(&[path]);
    }
}

#[test]
fn an_editable_install_is_found_through_the_package_path() {
    let built = "build/one/lib/libone.so";
    let script = "import one; one.__path__.append(os.path.abspath('build/one'))";
    one(&[built, SYSTEM]).load_after(script, "one").silently().loaded_only(&[built]);
}

#[test]
fn an_rpath_to_another_wheel_survives_an_install_made_of_links() {
    let (stored, neighbour) = ("store/libone.so", "site/other/libother.so");
    let site = one(&[neighbour]).library(stored, &[neighbour, "-Wl,-rpath,$ORIGIN/../../other"]);
    std::fs::create_dir(site.sandbox.path("site/one/lib64")).unwrap();
    std::os::unix::fs::symlink(site.sandbox.path(stored), site.sandbox.path(WHEEL)).unwrap();
    assert_eq!(site.load("one").silently().result, stored);
    assert_eq!(
        site.load_after(&format!("ctypes.CDLL({WHEEL:?})"), "one").silently().result,
        stored
    );
}

#[test]
fn the_system_is_searched_by_soname_then_by_file_name() {
    let mut site = Site::with(&["versioned"]);
    for path in ["system/libversioned.so", "system/libversioned.so.0"] {
        site = site.libraries(&[path]);
        site.load("versioned").silently().loaded_only(&[path]);
    }
}

#[test]
fn an_absent_preferred_copy_gives_way_to_the_other() {
    one(&[SYSTEM]).load("one").silently().loaded_only(&[SYSTEM]);
    one(&[WHEEL]).prefer_system("one", "1").load("one").silently().loaded_only(&[WHEEL]);
}

#[test]
fn no_copy_anywhere_gives_the_empty_result() {
    let site = Site::with(&["one", "several", "tuned"]);
    assert_eq!(site.load("one").silently().result, Value::Null);
    assert_eq!(site.load("several").silently().result, json!([]));
    assert_eq!(site.load("tuned").silently().result, json!([]));
}

#[test]
fn the_result_has_the_declared_shape() {
    let site = Site::with(&["one", "several", "tuned"]).libraries(&[WHEEL, TUNED]);
    let site = site.libraries(&WHEEL_SET);
    assert_eq!(site.load("one").result, WHEEL);
    assert_eq!(site.load("several").result, json!(WHEEL_SET));
    assert_eq!(site.load("tuned").result, json!([TUNED]));
}

#[test]
fn a_preferred_system_copy_that_fails_warns_and_gives_way_to_the_wheel() {
    let site = one(&[WHEEL]).prefer_system("one", "1").broken(SYSTEM);
    site.load("one").warning(&[SYSTEM, "undefined symbol: nowhere"]).loaded_only(&[WHEEL]);

    let site = site.file(SYSTEM, "not a library");
    site.load("one").warning(&[SYSTEM]).loaded_only(&[WHEEL]);

    // Its error reads like that of an absent library, but names another.
    let site = site.libraries(&["gone/libgone.so"]).library(SYSTEM, &["gone/libgone.so"]);
    site.load("one").warning(&["libgone.so"]).loaded_only(&[WHEEL]);
}

#[test]
fn a_wheel_copy_that_fails_warns_and_is_not_replaced() {
    let outcome = one(&[SYSTEM]).broken(WHEEL).load("one");
    outcome.warning(&[WHEEL, "undefined symbol: nowhere"]).loaded_only(&[]);
}

#[test]
fn a_wheel_copy_that_fails_can_raise_instead() {
    let outcome = Site::with(&["tuned"]).broken(TUNED).load("tuned");
    assert!(outcome.error.starts_with("OSError") && outcome.error.contains(TUNED), "{outcome:#?}");
    assert_eq!(outcome.warnings, [""; 0]);
}

#[test]
fn a_warning_made_an_error_reaches_the_caller_and_frees_the_lock() {
    let script = "
import one, threading
try:
    one.load_library()
except RuntimeWarning:
    os.replace('repaired/libone.so', 'site/one/lib64/libone.so')
    thread = threading.Thread(target=one.load_library, daemon=True)
    thread.start()
    thread.join(60)";
    let output = one(&["repaired/libone.so"]).broken(WHEEL).python(script).expect_code(0);
    assert_eq!(output.stdout, "repaired/libone.so\n");
}

#[test]
fn a_loaded_soname_is_returned_and_never_mapped_again() {
    let other = "elsewhere/libone.so";
    let after = |site: &Site, path: &str| site.load_after(&format!("ctypes.CDLL({path:?})"), "one");
    let site = one(&[other, SYSTEM]);
    after(&site, other).silently().loaded_only(&[other]);

    let site = site.libraries(&[WHEEL]);
    after(&site, other).warning(&[other, "already loaded"]).loaded_only(&[other]);
    after(&site, WHEEL).silently().loaded_only(&[WHEEL]);

    let site = site.prefer_system("one", "1");
    after(&site, other).silently().loaded_only(&[other]);
    after(&site, WHEEL).silently().loaded_only(&[WHEEL]);
}

#[test]
fn another_of_the_wheels_own_copies_is_not_from_elsewhere() {
    let (file, twin) =
        ("site/versioned/lib/libversioned.so", "site/versioned/lib/libversioned.so.0");
    let site = Site::with(&["versioned"]).libraries(&[twin]);
    let site = site.library(file, &["-Wl,-soname,libversioned.so.0"]);
    site.load_after(&format!("ctypes.CDLL({twin:?})"), "versioned").silently().loaded_only(&[twin]);
}

#[test]
fn a_set_loads_in_declared_order_without_what_is_only_shipped() {
    let site = several(&WHEEL_SET).libraries(&["site/several/lib/libplugin.so"]);
    assert_eq!(site.load("several").silently().order, WHEEL_SET);
}

#[test]
fn an_incomplete_set_gives_way_to_a_complete_one() {
    let site = several(&WHEEL_SET).libraries(&SYSTEM_SET[..1]).prefer_system("several", "1");
    let outcome = site.load("several").silently();
    assert_eq!(outcome.order, WHEEL_SET);
    outcome.loaded_only(&WHEEL_SET);

    let site = several(&WHEEL_SET[..1]);
    site.load("several").warning(&["libsecond.so", "missing"]).loaded_only(&[]);
    site.libraries(&SYSTEM_SET).load("several").silently().loaded_only(&SYSTEM_SET);
}

#[test]
fn a_set_that_fails_midway_leaves_nothing_behind() {
    let site = several(&WHEEL_SET).libraries(&SYSTEM_SET[..1]).broken(SYSTEM_SET[1]);
    let outcome = site.prefer_system("several", "1").load("several");
    outcome.warning(&[SYSTEM_SET[1]]).loaded_only(&WHEEL_SET);

    let site = several(&SYSTEM_SET).libraries(&WHEEL_SET[..1]).broken(WHEEL_SET[1]);
    site.load("several").warning(&[WHEEL_SET[1]]).loaded_only(&[]);
}

#[test]
fn a_loaded_member_decides_the_source_of_its_set() {
    let elsewhere = ["elsewhere/libfirst.so", "elsewhere/libsecond.so"];
    let after = |site: &Site, path| site.load_after(&format!("ctypes.CDLL({path:?})"), "several");
    let site = several(&WHEEL_SET).libraries(&SYSTEM_SET).libraries(&elsewhere);
    after(&site, SYSTEM_SET[1]).warning(&[SYSTEM_SET[1]]).loaded_only(&SYSTEM_SET);
    after(&site, elsewhere[0]).warning(&[elsewhere[0]]).loaded_only(&elsewhere);
    after(&site.prefer_system("several", "1"), WHEEL_SET[0]).silently().loaded_only(&WHEEL_SET);
}

#[test]
fn a_second_call_gives_the_same_copy_though_the_variable_changed() {
    let script = "
import one
first = one.load_library()
os.environ['RAPIDS_ONE_PREFER_SYSTEM_LIBRARY'] = '1'
assert one.load_library() is first";
    one(&[WHEEL, SYSTEM]).load_after(script, "one").silently().loaded_only(&[WHEEL]);
}

#[test]
fn a_caller_cannot_change_what_is_remembered() {
    let script = "import several; several.load_library().pop()";
    several(&WHEEL_SET).load_after(script, "several").silently().loaded_only(&WHEEL_SET);
}

#[test]
fn a_miss_is_not_remembered() {
    let script = "
import one
assert one.load_library() is None
os.rename('later', 'site/one/lib')";
    let outcome = one(&["later/libone.so"]).load_after(script, "one");
    assert_eq!(outcome.silently().mapped, ["site/one/lib/libone.so"]);
}

#[test]
fn concurrent_calls_share_one_copy() {
    let script = "
import several, sys, threading
from concurrent.futures import ThreadPoolExecutor
sys.setswitchinterval(1e-6)
barrier = threading.Barrier(16)
def call(_):
    barrier.wait()
    return tuple(several.load_library())
assert len(set(ThreadPoolExecutor(16).map(call, range(16)))) == 1";
    let site = several(&WHEEL_SET).libraries(&SYSTEM_SET);
    site.load_after(script, "several").silently().loaded_only(&WHEEL_SET);
}

#[test]
fn the_debug_variable_traces_each_decision() {
    let site = Site::with(&["one", "middle"]).libraries(&[WHEEL]);
    let site = site.variable("RAPIDS_LOADER_DEBUG", "1");
    let output = site.python("import middle; middle.load_library()").expect_code(0);
    let root = site.sandbox.path("").canonicalize().unwrap();
    assert_eq!(
        output.stderr.replace(root.to_str().unwrap(), ""),
        "middle.load: preloading one\n\
         one.load: RAPIDS_ONE_PREFER_SYSTEM_LIBRARY is '', default wheel\n\
         one.load: libone.so is /site/one/lib64/libone.so\n\
         middle.load: RAPIDS_MIDDLE_PREFER_SYSTEM_LIBRARY is '', default wheel\n\
         middle.load: no copy was loaded\n"
    );
}

#[test]
fn a_false_word_turns_the_trace_off() {
    let mut site = one(&[WHEEL]);
    for word in ["", "0", "false", " OFF ", "no"] {
        site = site.variable("RAPIDS_LOADER_DEBUG", word);
        assert_eq!(site.python("import one; one.load_library()").expect_code(0).stderr, "");
    }
}
