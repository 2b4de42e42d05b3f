//! GitHub's documented API, as far as a campaign uses it, over bare repositories in a folder.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::time::Instant;

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

use crate::common::run;
use crate::operator::Operator;

pub const TOKEN: &str = "stand-in-token-0123456789";
/// Small, so that every list has pages.
const PAGE_SIZE: usize = 2;

/// The files of a bare repository with one commit. Copying them is much faster than running git.
static SEED: LazyLock<Vec<(String, Vec<u8>)>> = LazyLock::new(|| {
    let operator = Operator::new("", "");
    operator.sandbox.write("seed/README.md", "A library.\n");
    operator.git(&["-C", "seed", "init"]);
    operator.git(&["-C", "seed", "add", "."]);
    operator.git(&["-C", "seed", "commit", "--message", "Start"]);
    operator.git(&["-C", "seed", "config", "core.bare", "true"]);
    let read = |path: String| {
        let content = std::fs::read(operator.sandbox.path("seed/.git").join(&path)).unwrap();
        (path, content)
    };
    let paths = operator.sandbox.files("seed/.git").into_keys();
    paths.filter(|path| path != "index" && !path.starts_with("logs/")).map(read).collect()
});

#[derive(Clone)]
pub struct Call {
    /// Such as `POST /repos/acme/low/pulls`.
    pub line: String,
    pub query: String,
    pub body: Value,
    pub headers: Vec<String>,
    pub at: Instant,
}

pub struct Reply {
    pub status: u16,
    pub body: Value,
    pub headers: Vec<(&'static str, String)>,
}

pub fn reply(status: u16, body: Value) -> Reply {
    Reply { status, body, headers: Vec::new() }
}

pub fn invalid(message: &str) -> Reply {
    let error = json!({"resource": "PullRequest", "code": "custom", "message": message});
    reply(422, json!({"message": "Validation Failed", "errors": [error]}))
}

impl Reply {
    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}

type Override = Box<dyn FnMut(&Call, &mut State) -> Option<Reply> + Send>;

#[derive(Default)]
pub struct State {
    pub calls: Vec<Call>,
    pub pulls: Vec<Value>,
    pub api_url: String,
    folder: PathBuf,
    overrides: Vec<Override>,
}

pub struct StandIn {
    pub operator: Operator,
    state: Arc<Mutex<State>>,
    server: Arc<Server>,
}

impl std::ops::Deref for StandIn {
    type Target = Operator;

    fn deref(&self) -> &Operator {
        &self.operator
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

impl StandIn {
    pub fn github() -> Self {
        Self::start("")
    }

    pub fn enterprise() -> Self {
        Self::start("/api/v3")
    }

    /// Answers `/version` as Gitea does, so that the tool does not pause between writes.
    pub fn unpaced() -> Self {
        Self::start("/api/v1")
    }

    fn start(root: &'static str) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let api_url = format!("http://{}{root}", server.server_addr());
        let operator = Operator::new(&api_url, TOKEN);
        let folder = operator.sandbox.path("forge");
        let state = Arc::new(Mutex::new(State { api_url, folder, ..State::default() }));
        let (serving, shared) = (Arc::clone(&server), Arc::clone(&state));
        std::thread::spawn(move || {
            for mut request in serving.incoming_requests() {
                let url = request.url().trim_start_matches(root).to_owned();
                let (path, query) = url.split_once('?').unwrap_or((&url, ""));
                let call = Call {
                    line: format!("{} {path}", request.method()),
                    query: query.to_owned(),
                    headers: request
                        .headers()
                        .iter()
                        .map(|header| header.to_string().to_lowercase())
                        .collect(),
                    body: serde_json::from_reader(request.as_reader()).unwrap_or_default(),
                    at: Instant::now(),
                };
                let reply = shared.lock().unwrap().receive(&call);
                let mut response = Response::from_string(reply.body.to_string());
                for (name, value) in reply.headers {
                    response.add_header(Header::from_bytes(name, value).unwrap());
                }
                _ = request.respond(response.with_status_code(reply.status));
            }
        });

        for repo in ["low", "mid", "top"] {
            for (path, content) in &*SEED {
                operator.sandbox.write(&format!("forge/acme/{repo}/{path}"), content);
            }
        }
        Self { operator, state, server }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn url(&self, name: &str) -> String {
        self.state().url(name)
    }

    /// Lets `answer` see every call first, and reply in the stand-in's place.
    pub fn intercept(
        &self,
        answer: impl FnMut(&Call, &mut State) -> Option<Reply> + Send + 'static,
    ) {
        self.state().overrides.push(Box::new(answer));
    }

    /// Replies to the next `times` calls of `line` with `answer`.
    pub fn on(
        &self,
        line: &'static str,
        mut times: usize,
        mut answer: impl FnMut(&Call, &mut State) -> Reply + Send + 'static,
    ) {
        self.intercept(move |call, state| {
            (call.line == line && times > 0).then(|| {
                times -= 1;
                answer(call, state)
            })
        });
    }

    /// Overrides `fields` in the stand-in's description of the repo `name`.
    pub fn describe(&self, name: &str, fields: Value) {
        let line = format!("GET /repos/{name}");
        self.intercept(move |call, state| {
            let mut reply = (call.line == line).then(|| state.answer(call))?;
            reply.body.as_object_mut()?.extend(fields.as_object()?.clone());
            Some(reply)
        });
    }

    pub fn writes(&self) -> Vec<String> {
        let lines = self.state().calls.clone().into_iter().map(|call| call.line);
        lines.filter(|line| !line.starts_with("GET")).collect()
    }

    pub fn pull(&self, index: usize) -> Value {
        self.state().pulls[index].clone()
    }

    pub fn body(&self, index: usize) -> String {
        self.pull(index)["body"].as_str().unwrap().to_owned()
    }
}

impl Call {
    fn parameter(&self, name: &str) -> Option<String> {
        let mut pairs = self.query.rsplit('&').filter_map(|pair| pair.split_once('='));
        let (_, value) = pairs.find(|(key, _)| *key == name)?;
        Some(percent_decode_str(value).decode_utf8_lossy().into_owned())
    }
}

impl State {
    pub fn url(&self, name: &str) -> String {
        format!("file://{}", self.folder.join(name).display())
    }

    fn receive(&mut self, call: &Call) -> Reply {
        self.calls.push(call.clone());
        let mut overrides = std::mem::take(&mut self.overrides);
        let reply = overrides.iter_mut().find_map(|answer| answer(call, self));
        self.overrides = overrides;
        reply.unwrap_or_else(|| self.answer(call))
    }

    pub fn answer(&mut self, call: &Call) -> Reply {
        let missing = reply(404, json!({"message": "Not Found"}));
        let (method, path) = call.line.split_once(" /").unwrap();
        let (name, rest) = match path.split('/').collect::<Vec<_>>()[..] {
            ["version"] => return reply(200, json!({"version": "1.25"})),
            ["user"] => return reply(200, json!({"login": "me"})),
            ["graphql"] if !self.api_url.ends_with("v3") => return self.convert_to_draft(call),
            ["api", "graphql"] => return self.convert_to_draft(call),
            ["repos", owner, name, ref rest @ ..] => (format!("{owner}/{name}"), rest.to_vec()),
            _ => return missing,
        };
        match (method, &rest[..]) {
            _ if !self.folder.join(&name).exists() => missing,
            ("GET", []) => reply(200, self.repo(&name)),
            ("POST", ["forks"]) => {
                let owner = call.body["organization"].as_str().unwrap_or("me");
                let fork = name.replace("acme/", &format!("{owner}/"));
                self.copy(&name, &fork);
                reply(202, self.repo(&fork))
            }
            ("GET", ["pulls"]) => {
                // The unpaced stand-in is asked once for all owners, as Gitea is.
                let head = if self.api_url.ends_with("v1") { None } else { call.parameter("head") };
                let pulls = self.pulls.iter().rev().filter(|pull| {
                    pull["repo"] == name
                        && head.as_ref().is_none_or(|head| pull["head"]["label"] == *head)
                });
                self.page(call, &pulls.cloned().collect::<Vec<_>>(), None)
            }
            ("POST", ["merge-upstream"]) => self.sync(&name, call.body["branch"].as_str().unwrap()),
            ("GET", ["pulls", number]) => {
                reply(200, self.pulls[number.parse::<usize>().unwrap() - 1].clone())
            }
            ("POST", ["pulls"]) => self.create(&name, &call.body),
            ("PATCH", ["pulls", number]) => {
                let pull = &mut self.pulls[number.parse::<usize>().unwrap() - 1];
                pull.as_object_mut().unwrap().extend(call.body.as_object().unwrap().clone());
                reply(200, pull.clone())
            }
            ("POST", ["issues", number, "labels"]) => {
                let labels = &mut self.pulls[number.parse::<usize>().unwrap() - 1]["labels"];
                let added = call.body["labels"].as_array().unwrap().iter();
                labels.as_array_mut().unwrap().extend(added.map(|name| json!({"name": name})));
                reply(200, labels.clone())
            }
            _ => missing,
        }
    }

    /// Only fast-forwards, and takes anything else for a conflict.
    fn sync(&self, fork: &str, branch: &str) -> Reply {
        let upstream = self.url(&format!("acme/{}", fork.split_once('/').unwrap().1));
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        git.current_dir(self.folder.join(fork));
        match run(git.args(["fetch", &upstream, &format!("{branch}:{branch}")])).code {
            Some(0) => reply(200, json!({"merge_type": "fast-forward"})),
            _ => reply(409, json!({"message": "There are merge conflicts"})),
        }
    }

    fn convert_to_draft(&mut self, call: &Call) -> Reply {
        let is_known = call.body["query"].as_str().unwrap().contains("convertPullRequestToDraft");
        match self.pulls.iter_mut().find(|pull| pull["node_id"] == call.body["variables"]["id"]) {
            Some(pull) if is_known => {
                pull["draft"] = true.into();
                reply(200, json!({"data": {}}))
            }
            _ => reply(200, json!({"errors": [{"message": "Could not resolve to a node"}]})),
        }
    }

    pub fn copy(&self, from: &str, to: &str) {
        let target = self.folder.join(to);
        if !target.exists() {
            std::fs::create_dir_all(target.parent().unwrap()).unwrap();
            run(Command::new("cp").arg("-R").arg(self.folder.join(from)).arg(target))
                .expect_code(0);
        }
    }

    pub fn repo(&self, name: &str) -> Value {
        let is_fork = !name.starts_with("acme/");
        json!({"full_name": name, "clone_url": self.url(name), "default_branch": "main", "fork": is_fork})
    }

    /// One page of `items`, which are under `key` if the answer is an object.
    pub fn page(&self, call: &Call, items: &[Value], key: Option<&str>) -> Reply {
        let page = call.parameter("page").map_or(1, |page| page.parse().unwrap());
        let shown = json!(items.chunks(PAGE_SIZE).nth(page - 1).unwrap_or_default());
        let reply = reply(200, key.map_or(shown.clone(), |key| json!({key: shown})));
        if page * PAGE_SIZE >= items.len() {
            return reply;
        }
        let url = format!("{}{}?{}&page=", self.api_url, &call.line[4..], call.query);
        reply.header("Link", format!(r#"<{url}1>; rel="first", <{url}{}>; rel="next""#, page + 1))
    }

    /// Unlike GitHub, this accepts a duplicate, so that a test sees it if the tool creates one.
    pub fn create(&mut self, name: &str, asked: &Value) -> Reply {
        let head = asked["head"].as_str().unwrap();
        let (owner, branch) = head.split_once(':').unwrap_or(("acme", head));
        let forks = std::fs::read_dir(self.folder.join(owner)).unwrap().flatten();
        let mut names = forks.map(|entry| format!("{owner}/{}", entry.file_name().display()));
        let head_repo = names.find(|fork| fork.ends_with(&name["acme/".len()..])).unwrap();
        let tip = self.folder.join(&head_repo).join("refs/heads").join(branch);
        let Ok(tip) = std::fs::read_to_string(tip) else {
            let error = json!({"resource": "PullRequest", "field": "head", "code": "invalid"});
            return reply(422, json!({"message": "Validation Failed", "errors": [error]}));
        };
        let number = self.pulls.len() + 1;
        self.pulls.push(json!({
            "repo": name,
            "number": number,
            "node_id": format!("PR_{number}"),
            "html_url": format!("https://forge.test/{name}/pull/{number}"),
            "state": "open",
            "title": asked["title"],
            "body": asked["body"],
            "draft": asked["draft"],
            "labels": [],
            "base": {"ref": asked["base"]},
            "head": {
                "ref": branch,
                "label": format!("{owner}:{branch}"),
                "sha": tip.trim(),
                "repo": {"full_name": head_repo},
            },
        }));
        reply(201, self.pulls[number - 1].clone())
    }
}
