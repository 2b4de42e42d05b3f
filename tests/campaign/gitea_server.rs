//! A real Gitea on loopback, and what its maintainer does there.

use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::common::{Sandbox, run, tool};
use crate::operator::{Operator, eventually};

const NOBODY: u32 = 65534;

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

pub struct Gitea {
    server: Child,
    pub address: String,
    _home: Sandbox,
    /// Owns the organization, reviews and merges.
    maintainer: String,
    /// Runs the campaigns.
    pub bot: String,
}

impl Drop for Gitea {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}

impl Gitea {
    pub fn start() -> Self {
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
    pub fn call(&self, method: &str, path: &str, body: Value) -> Value {
        self.request(method, path, &body).unwrap_or_else(|| panic!("{method} {path} failed"))
    }

    pub fn pull(&self, repo: &str, number: u32) -> Value {
        self.call("GET", &format!("/repos/acme/{repo}/pulls/{number}"), Value::Null)
    }

    pub fn merge(&self, repo: &str, number: u32) {
        let path = format!("/repos/acme/{repo}/pulls/{number}/merge");
        eventually("a merge", || self.request("POST", &path, &json!({"Do": "squash"})).is_some());
    }

    pub fn url(&self, repo: &str) -> String {
        format!("http://maintainer:{}@{}/acme/{repo}.git", self.maintainer, self.address)
    }

    /// Makes `repos`, on which the bot has `permission`.
    pub fn fleet(&self, repos: &[&str], permission: &str) -> Operator {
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
