//! Whole campaigns against a real Gitea, over HTTP, in private repos.

use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::common::{Sandbox, run, tool};
use crate::operator::{BRANCH, LOADER, Operator, eventually, rows};
use crate::steps;

const NOBODY: u32 = 65534;
const TITLE: &str = "Update packaging to match the fleet manifest";

const SETTINGS: &str = "
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$50
[git.config]
core.fsync = none
receive.autogc = false
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[mirror]
ENABLED = false
[actions]
ENABLED = false
[api]
MAX_RESPONSE_ITEMS = 2
[log]
LEVEL = Warn
";

struct Gitea {
    server: Child,
    address: String,
    _home: Sandbox,
    /// Owns the organization, reviews and merges.
    maintainer: String,
    /// Runs the campaigns.
    bot: String,
}

impl Drop for Gitea {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}

impl Gitea {
    fn start() -> Self {
        let home = Sandbox::new();
        // Held while the database is set up, so that no other test is given the port.
        let reserved = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = reserved.local_addr().unwrap().port();
        home.write("custom/conf/app.ini", SETTINGS.replace("{port}", &port.to_string()));
        // Gitea refuses to run as root, and the user it runs as may not reach the project.
        let binary = tool("forge/bin/gitea").canonicalize().unwrap();
        if std::fs::hard_link(&binary, home.path("gitea")).is_err() {
            // By `cp`, for the reason given at `Operator::script`.
            run(home.command("cp").arg(&binary).arg("gitea")).expect_code(0);
        }
        let is_root = home.path("").metadata().unwrap().uid() == 0;
        for path in ["", "custom", "custom/conf", "custom/conf/app.ini"].map(|path| home.path(path))
        {
            std::os::unix::fs::chown(&path, is_root.then_some(NOBODY), None).unwrap();
            std::fs::set_permissions(path, PermissionsExt::from_mode(0o700)).unwrap();
        }
        let gitea = |arguments: &str| {
            let mut command = Command::new(home.path("gitea"));
            command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
            command
                .env("HOME", home.path(""))
                .env("GITEA_WORK_DIR", home.path(""))
                .env("USER", "gitea");
            // Gitea starts anew for each git hook, and spends much of that collecting garbage.
            command.env("GOGC", "800");
            if is_root {
                command.uid(NOBODY).gid(NOBODY);
            }
            command.current_dir(home.path("")).args(arguments.split(' '));
            command
        };
        run(&mut gitea("migrate")).expect_code(0);
        let [maintainer, bot] = ["maintainer", "bot"].map(|name| {
            let create = format!(
                "admin user create --username {name} --email {name}@example.invalid \
                 --random-password --must-change-password=false --access-token"
            );
            run(&mut gitea(&create))
                .expect_code(0)
                .stdout
                .split_whitespace()
                .find(|word| word.len() == 40 && word.chars().all(|c| c.is_ascii_hexdigit()))
                .unwrap()
                .to_owned()
        });
        drop(reserved);
        let server = gitea("web").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let gitea =
            Self { server, address: format!("127.0.0.1:{port}"), _home: home, maintainer, bot };
        eventually("Gitea to start", || gitea.request("GET", "/version", &Value::Null).is_some());
        gitea
    }

    /// The maintainer's request. `None` unless it succeeds.
    fn request(&self, method: &str, path: &str, body: &Value) -> Option<Value> {
        let config =
            ureq::Agent::config_builder().proxy(None).timeout_global(Some(Duration::from_secs(60)));
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("http://{}/api/v1{path}", self.address))
            .header("Authorization", format!("token {}", self.maintainer))
            .header("Content-Type", "application/json");
        let mut response =
            config.build().new_agent().run(request.body(body.to_string()).unwrap()).ok()?;
        Some(serde_json::from_str(&response.body_mut().read_to_string().ok()?).unwrap_or_default())
    }

    #[track_caller]
    fn call(&self, method: &str, path: &str, body: Value) -> Value {
        self.request(method, path, &body).unwrap_or_else(|| panic!("{method} {path} failed"))
    }

    fn pull(&self, repo: &str, number: u32) -> Value {
        self.call("GET", &format!("/repos/acme/{repo}/pulls/{number}"), Value::Null)
    }

    fn merge(&self, repo: &str, number: u32) {
        let path = format!("/repos/acme/{repo}/pulls/{number}/merge");
        eventually("a merge", || self.request("POST", &path, &json!({"Do": "squash"})).is_some());
    }

    fn url(&self, repo: &str) -> String {
        format!("http://maintainer:{}@{}/acme/{repo}.git", self.maintainer, self.address)
    }

    /// Makes `repos`, on which the bot has `permission`.
    fn fleet(&self, repos: &[&str], permission: &str) -> Operator {
        self.call("POST", "/orgs", json!({"username": "acme"}));
        for repo in repos {
            let settings =
                json!({"name": repo, "private": true, "auto_init": true, "readme": "Default"});
            self.call("POST", "/orgs/acme/repos", settings);
            self.call(
                "PUT",
                &format!("/repos/acme/{repo}/collaborators/bot"),
                json!({"permission": permission}),
            );
        }
        Operator::new(&format!("http://{}/api/v1", self.address), &self.bot)
    }
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn open_rerun_update_a_moved_base_and_a_persons_commit() {
    let gitea = Gitea::start();
    let (operator, url) = (gitea.fleet(&["low"], "write"), gitea.url("low"));
    for name in ["improvement", "theirs"] {
        gitea.call("POST", "/repos/acme/low/labels", json!({"name": name, "color": "#00aa00"}));
    }
    operator.declare("low", "labels: [improvement, undefined]");
    let open = || operator.table("open --repo low --execute", "action push number").concat();

    // Open. The token is in no argument of git or its helpers, no output and no file.
    let trace = operator.sandbox.path("home/trace");
    let first = run(operator.pr_command("open --repo low --execute").env("GIT_TRACE", trace))
        .expect_code(0);
    assert!(first.stderr.contains("lacks the labels undefined"), "{first:?}");
    assert!(operator.sandbox.read("home/trace").contains("--force-with-lease"));
    let basic = base64::Engine::encode(
        &base64::prelude::BASE64_STANDARD,
        format!("x-access-token:{}", gitea.bot),
    );
    for secret in [&gitea.bot, &basic] {
        assert!(!format!("{first:?}").contains(secret));
        run(operator.command("grep").args(["-rF", secret, "home"])).expect_code(1);
    }
    let opened = operator.tip(&url, BRANCH);

    // Rerun, as on another machine.
    std::fs::remove_dir_all(operator.sandbox.path("home/.cache")).unwrap();
    gitea.call("POST", "/repos/acme/low/issues/1/labels", json!({"labels": ["theirs"]}));
    assert_eq!(open(), "low unchanged false 1");

    // The base moves, first beside the change and then under it.
    operator.push_file(&url, "main", "NEWS", "News.\n");
    assert_eq!(open(), "low unchanged false 1");
    assert_eq!(operator.tip(&url, BRANCH), opened);
    operator.push_file(&url, "main", LOADER, "# Generated by rapids-recipegen\n");
    assert_eq!(open(), "low update true 1");
    let base = [&format!("Write {LOADER}"), "Write NEWS", "Initial commit"];
    assert_eq!(operator.history(&url, BRANCH), [&[TITLE], &base[..]].concat());

    // Update: the tool replaces its own commit.
    operator.change_low();
    assert_eq!(open(), "low update true 1");
    assert_eq!(operator.history(&url, BRANCH).len(), 4);
    assert!(operator.sandbox.read(&format!("person/{LOADER}")).contains("libextra.so"));

    // A person's commit stays, and later changes go on top of it.
    let theirs = operator.push_file(&url, BRANCH, "NOTES", "Mine.\n");
    assert_eq!(open(), "low unchanged false 1");
    operator.sandbox.edit("repos.yaml", "libextra.so", "libother.so");
    assert_eq!(open(), "low update true 1");
    assert_eq!(operator.history(&url, BRANCH)[..3], [TITLE, "Write NOTES", TITLE]);
    assert_eq!(operator.git(&["-C", "person", "rev-parse", "HEAD^"]), theirs);
    assert_eq!(open(), "low unchanged false 1");
    let labels = gitea.pull("low", 1)["labels"].clone();
    assert_eq!([&labels[0]["name"], &labels[1]["name"]], ["improvement", "theirs"]);

    // What has merged may be replaced. What a person pushed after the merge may not.
    gitea.merge("low", 1);
    operator.sandbox.edit("repos.yaml", "libother.so", "libthird.so");
    assert_eq!(open(), "low create true 2");
    assert_eq!(operator.history(&url, BRANCH)[1..], operator.history(&url, "main"));
    gitea.merge("low", 2);
    operator.push_file(&url, BRANCH, "LATE", "After the merge.\n");
    operator.sandbox.edit("repos.yaml", "libthird.so", "libfourth.so");
    assert_eq!(open(), "low create true 3");
    assert_eq!(operator.history(&url, BRANCH)[1], "Write LATE");

    // A new step makes it a draft, and a new title leaves it one.
    steps::add_step(&operator);
    let retitled = format!("{} --repo low --title Static", steps::OPEN);
    assert_eq!(operator.table(&retitled, "detail"), ["low draft, title, body"]);
    let pull = gitea.pull("low", 3);
    assert_eq!((&pull["draft"], &pull["title"]), (&json!(true), &json!("WIP: Static")));

    let closed = operator.table("close --repo low --execute", "detail");
    assert_eq!(closed, ["low pull request; branch kept: it has other people's commits"]);
    assert!(operator.tip(&url, BRANCH).is_some());
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn waves_status_and_close() {
    let gitea = Gitea::start();
    let operator = gitea.fleet(&["low", "mid", "top"], "write");
    let rules = json!({
        "rule_name": "main",
        "enable_status_check": true,
        "status_check_contexts": ["ci", "gpu / *"],
        "required_approvals": 1,
    });
    gitea.call("POST", "/repos/acme/low/branch_protections", rules);
    let wave = || operator.table("open --next-wave --execute", "action");
    let status = || operator.table("status", "state checks reviews waits_for");
    assert_eq!(wave(), ["low create", "mid blocked", "top blocked"]);
    assert_eq!(
        status(),
        ["low open none none []", "top none null null [low]", "mid none null null [low]"]
    );

    let commit = operator.tip(&gitea.url("low"), BRANCH).unwrap();
    for state in ["pending", "failure", "success"] {
        gitea.call(
            "POST",
            &format!("/repos/acme/low/statuses/{commit}"),
            json!({"state": state, "context": "ci"}),
        );
        assert_eq!(status()[0], format!("low open {state} none []"));
    }
    let review = |event, expected: &str| {
        let review = json!({"event": event, "body": "Read."});
        gitea.call("POST", "/repos/acme/low/pulls/1/reviews", review);
        let mut row = String::new();
        eventually("Gitea to look for conflicts", || {
            row = operator.table("status --repo low", "checks reviews merge").concat();
            !row.ends_with("unknown")
        });
        assert_eq!(row, format!("low success {expected}"));
    };
    // A required check has not started.
    review("APPROVED", "approved blocked");
    let passed = json!({"state": "success", "context": "gpu / test"});
    gitea.call("POST", &format!("/repos/acme/low/statuses/{commit}"), passed);
    review("REQUEST_CHANGES", "changes-requested blocked");
    review("APPROVED", "approved ready");
    let table = run(&mut operator.pr_command("status")).expect_code(0).stdout;
    assert!(table.contains("/acme/low/pulls/1  a person to merge it\n"), "{table}");

    gitea.merge("low", 1);
    assert_eq!(wave(), ["mid create", "top blocked", "low unchanged"]);
    assert_eq!(
        operator.table("open --draft --execute", "action"),
        ["mid unchanged", "top create", "low unchanged"]
    );
    assert_eq!(gitea.pull("top", 1)["draft"], true);
    assert!(
        gitea.pull("top", 1)["body"]
            .as_str()
            .unwrap()
            .contains("Merge these first:\n\n- acme/mid#1\n")
    );
    assert_eq!(
        status(),
        ["mid open none none []", "low merged null null []", "top draft none none [mid]"]
    );

    operator.pr("close").expect_code(0);
    assert_eq!(gitea.pull("mid", 1)["state"], "open");
    assert_eq!(
        operator.table("close --execute", "action"),
        ["top close", "mid close", "low close"]
    );
    assert_eq!(
        operator.table("close --execute", "action"),
        ["top unchanged", "mid unchanged", "low unchanged"]
    );
    assert_eq!(operator.table("status", "state"), ["top closed", "mid closed", "low merged"]);
    assert_eq!(operator.tip(&gitea.url("mid"), BRANCH), None);

    // The branch's name is free for the next campaign.
    operator.change_low();
    assert_eq!(
        operator.table("open --execute", "action number"),
        ["low create 2", "mid create 2", "top create 2"]
    );
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn from_a_fork_that_falls_behind() {
    let gitea = Gitea::start();
    let (operator, url) = (gitea.fleet(&["low"], "read"), gitea.url("low"));
    let direct = operator.pr("open --repo low").expect_code(1);
    assert_eq!(
        (rows(&direct, "action").concat(), direct.rules().concat()),
        ("low blocked".into(), "no-permission".into())
    );

    let open = |more: &str| {
        operator.table(&format!("open --repo low --fork {more}"), "action detail").concat()
    };
    assert_eq!(open(""), "low create 1 file, new fork");
    assert_eq!(open("--execute"), "low create 1 file, new fork");
    assert_eq!(open("--execute"), "low unchanged up to date");
    assert_eq!(gitea.pull("low", 1)["head"]["repo"]["full_name"], "bot/low");
    assert_eq!(operator.tip(&url, BRANCH), None);

    // Newer pull requests push the campaign's off the first page, and the fork lacks main's commits.
    for branch in ["a", "b"] {
        operator.push_file(&url, "main", branch, "On main.\n");
        operator.push_file(&url, branch, "other", "Other work.\n");
        gitea.call(
            "POST",
            "/repos/acme/low/pulls",
            json!({"title": branch, "head": branch, "base": "main"}),
        );
    }
    operator.change_low();
    assert_eq!(open("--execute"), "low update branch");
    let fork = format!("http://bot:{}@{}/bot/low.git", gitea.bot, gitea.address);
    assert_eq!(operator.tip(&fork, "main"), operator.tip(&url, "main"));
    assert_eq!(operator.table("status --repo low", "state number"), ["low open 1"]);
    assert_eq!(
        operator.table("close --repo low --execute", "detail"),
        ["low pull request; branch deleted"]
    );
    assert_eq!(gitea.pull("low", 2)["state"], "open");
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn a_campaign_since_a_revision_leaves_a_hand_edit_alone() {
    const RECIPE: &str = "recipe/recipe.yaml";
    let gitea = Gitea::start();
    let (operator, url) = (gitea.fleet(&["tide"], "write"), gitea.url("tide"));
    let sandbox = &operator.sandbox;
    operator.in_clone(&url, "main", |git| {
        sandbox.copy("tests/fixtures/shore/tide", "person");
        sandbox.edit(&format!("person/{RECIPE}"), "<1.35", "<1.36");
        git(&["add", "--all"]);
        git(&["commit", "--message", "Allow a newer polars"]);
    });
    sandbox.write("repos.yaml", include_str!("../fixtures/shore/repos.yaml"));
    sandbox.edit("repos.yaml", "  tide:\n", "  tide:\n    github: acme/tide\n");
    operator.git(&["init"]);
    operator.git(&["add", "repos.yaml"]);
    operator.git(&["commit", "--message", "Start"]);
    sandbox.recipegen("bump pin numpy --floor 2.1").expect_code(0);

    let recipe_after = |options: &str| {
        operator.table(&format!("open --repo tide --only recipes --execute {options}"), "action");
        operator.in_clone(&url, BRANCH, |_| {});
        sandbox.read(&format!("person/{RECIPE}"))
    };
    let recipe = recipe_after("--since HEAD");
    assert!(recipe.contains("numpy >=2.1") && recipe.contains("<1.36"), "{recipe}");

    // Without `--since` the edit is taken back, and the body says so apart from the rest.
    assert!(recipe_after("").contains("<1.35"));
    let body = gitea.pull("tide", 1)["body"].as_str().unwrap().to_owned();
    let (_, taken_back) = body.split_once("own edits").unwrap_or_else(|| panic!("{body}"));
    let list = taken_back.split("\nSteps").next().unwrap();
    assert!(list.contains("polars") && !list.contains("numpy"), "{body}");
}
