//! Requests to the forge: one at a time, with timeouts, bounded retries and GitHub's pauses.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde_json::Value;
use ureq::http::{HeaderMap, Method, Request};
use ureq::tls::{RootCerts, TlsConfig};

use base::finding::Finding;
use base::rules::campaign::{FORGE, NO_PERMISSION};

use crate::{Access, Host};

/// How often a request or a git transfer is tried before its failure is reported.
pub const ATTEMPTS: u32 = 3;
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_RATE_LIMIT_WAITS: u32 = 4;
const MAX_REDIRECTS: u32 = 5;
const MAX_PAGES: usize = 500;
const MAX_BODY_BYTES: u64 = 64 << 20;
const HOUR: Duration = Duration::from_secs(3600);
/// This also keeps below GitHub's 80 creations a minute.
const WRITE_GAP: Duration = Duration::from_secs(1);
const WRITES_PER_HOUR: usize = 500;

/// The pause after the failure of attempt number `attempt`, counted from 1.
pub fn backoff(attempt: u32) -> Duration {
    Duration::from_millis(250 << (2 * (attempt - 1)))
}

pub struct Answer {
    pub status: u16,
    pub json: Value,
    headers: HeaderMap,
    /// The method and path, for messages.
    request: String,
    /// The forge's error message.
    pub explanation: String,
}

impl Answer {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn mentions(&self, words: &str) -> bool {
        self.explanation.to_lowercase().contains(words)
    }

    pub fn success(self) -> Result<Value, Finding> {
        if self.is_success() { Ok(self.json) } else { Err(self.refusal()) }
    }

    pub fn refusal(&self) -> Finding {
        let Self { status, request, explanation, .. } = self;
        let message = format!("the forge answered {status} to {request}: {explanation}");
        let message = message.trim_end_matches([':', ' ']);
        match status {
            401 => Finding::new(NO_PERMISSION, message)
                .help("set GH_TOKEN or GITHUB_TOKEN to a valid token"),
            403 => Finding::new(NO_PERMISSION, message)
                .help("use a token that may write the repo's contents and pull requests"),
            500.. => Finding::new(FORGE, message).help("run the same command again later"),
            _ => Finding::new(FORGE, message),
        }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok().map(str::trim)
    }

    fn next_page(&self) -> Option<&str> {
        let links = self.header("link")?.split('<').filter_map(|link| link.split_once('>'));
        let mut next = links.filter(|(_, attributes)| attributes.contains("rel=\"next\""));
        next.next().map(|(url, _)| url)
    }

    /// How long to wait, if this is a rate limit. `waits` counts the request's earlier waits.
    fn rate_limit(&self, now: Duration, waits: u32) -> Option<Duration> {
        let seconds = |name| self.header(name)?.parse().ok().map(Duration::from_secs);
        let is_spent = self.header("x-ratelimit-remaining") == Some("0");
        let is_limit =
            is_spent || self.header("retry-after").is_some() || self.mentions("rate limit");
        if !(self.status == 429 || self.status == 403 && is_limit) {
            return None;
        }
        // The reset time comes with every answer, and counts only when the quota is spent.
        let has_quota = !is_spent && self.header("x-ratelimit-remaining").is_some();
        let reset = if has_quota { None } else { seconds("x-ratelimit-reset") };
        let reset = reset.map(|reset| reset.saturating_sub(now).saturating_add(WRITE_GAP));
        Some(seconds("retry-after").or(reset).unwrap_or(Duration::from_secs(60 << waits)))
    }
}

pub struct Client<'a> {
    pub access: Access,
    /// Whether writes keep to GitHub's limits.
    pub paces_writes: bool,
    agent: ureq::Agent,
    host: &'a dyn Host,
    /// When the latest writes ended. Locked during each request, so requests go one at a time.
    writes: Mutex<VecDeque<Duration>>,
}

impl<'a> Client<'a> {
    pub fn new(access: Access, host: &'a dyn Host) -> Self {
        Self::with_timeout(access, host, TIMEOUT)
    }

    fn with_timeout(access: Access, host: &'a dyn Host, timeout: Duration) -> Self {
        let mut config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_global(Some(timeout))
            .user_agent(concat!("rapids-recipegen/", env!("CARGO_PKG_VERSION")))
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build());
        if access.is_loopback() {
            config = config.proxy(None);
        }
        let agent = config.build().new_agent();
        Self { access, paces_writes: true, agent, host, writes: Mutex::default() }
    }

    pub fn get(&self, path: &str) -> Result<Answer, Finding> {
        self.exchange(&Method::GET, &self.url(path), None, ATTEMPTS)
    }

    /// A write that does no harm if it happens twice.
    pub fn write(&self, method: &Method, path: &str, body: &Value) -> Result<Answer, Finding> {
        self.exchange(method, &self.url(path), Some(body), ATTEMPTS)
    }

    /// A request to GitHub's GraphQL API that does no harm if it happens twice.
    pub fn graphql(&self, body: &Value) -> Result<Answer, Finding> {
        // GitHub Enterprise has `/api/graphql` beside `/api/v3`.
        let root = self.access.root.strip_suffix("/v3").unwrap_or(&self.access.root);
        self.exchange(&Method::POST, &format!("{root}/graphql"), Some(body), ATTEMPTS)
    }

    /// A write that may have taken effect even if it fails, and so is not repeated.
    pub fn post_once(&self, path: &str, body: &Value) -> Result<Answer, Finding> {
        self.exchange(&Method::POST, &self.url(path), Some(body), 1)
    }

    /// The items of every page, or the answer that refused a page. If a page is an object, its
    /// items are under `key`.
    pub fn list(&self, path: &str, key: &str) -> Result<Result<Vec<Value>, Box<Answer>>, Finding> {
        let joint = if path.contains('?') { '&' } else { '?' };
        // GitHub's name for the page size, and Gitea's.
        let mut url = self.url(&format!("{path}{joint}per_page=100&limit=100"));
        let mut items = Vec::new();
        for _ in 0..MAX_PAGES {
            let answer = self.exchange(&Method::GET, &url, None, ATTEMPTS)?;
            if !answer.is_success() {
                return Ok(Err(Box::new(answer)));
            }
            let page = answer.json.as_array().or_else(|| answer.json[key].as_array());
            items.extend(page.into_iter().flatten().cloned());
            let Some(next) = answer.next_page() else { return Ok(Ok(items)) };
            url = self.follow(&answer, next)?;
        }
        Err(Finding::new(FORGE, format!("GET {path} has more than {MAX_PAGES} pages")))
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.access.root)
    }

    fn follow(&self, answer: &Answer, target: &str) -> Result<String, Finding> {
        self.access.follow(target).ok_or_else(|| {
            let target = self.access.redact(target);
            Finding::new(
                FORGE,
                format!("the answer to {} points to another host: {target}", answer.request),
            )
            .help("the token is not sent there; if that is the forge, give it as `--api-url`")
        })
    }

    /// Follows redirects and waits out rate limits. Neither uses up one of the `attempts`, since
    /// such a request had no effect.
    fn exchange(
        &self,
        method: &Method,
        url: &str,
        body: Option<&Value>,
        attempts: u32,
    ) -> Result<Answer, Finding> {
        let (mut url, mut failures, mut waits, mut redirects) = (url.to_owned(), 0, 0, 0);
        loop {
            let answer = match self.transmit(method, &url, body) {
                Ok(answer) if answer.status < 500 => answer,
                failed => {
                    failures += 1;
                    if failures == attempts {
                        return failed;
                    }
                    self.host.sleep(backoff(failures));
                    continue;
                }
            };
            if let Some(wait) = answer.rate_limit(self.host.now(), waits) {
                if waits == MAX_RATE_LIMIT_WAITS || wait > HOUR + WRITE_GAP {
                    let message =
                        format!("gave up waiting for the forge's rate limit on {}", answer.request);
                    return Err(Finding::new(FORGE, message).help(
                        "run the same command again later; it continues where this run stopped",
                    ));
                }
                waits += 1;
                self.host.say(&format!("rate limit reached; waiting {} s", wait.as_secs()));
                self.host.sleep(wait);
                continue;
            }
            match answer.header("location") {
                Some(target)
                    if (300..400).contains(&answer.status) && redirects < MAX_REDIRECTS =>
                {
                    redirects += 1;
                    url = self.follow(&answer, target)?;
                }
                _ => return Ok(answer),
            }
        }
    }

    fn transmit(
        &self,
        method: &Method,
        url: &str,
        body: Option<&Value>,
    ) -> Result<Answer, Finding> {
        let mut writes = self.writes.lock().unwrap_or_else(PoisonError::into_inner);
        let is_paced = body.is_some() && self.paces_writes;
        if is_paced {
            self.wait_for_turn(&mut writes);
        }
        let outcome = self.call(method, url, body);
        if is_paced {
            writes.push_back(self.host.now());
        }

        let path = url.strip_prefix(&self.access.root).unwrap_or(url);
        let request =
            self.access.redact(&format!("{method} {}", path.split('?').next().unwrap_or(path)));
        let unusable = |cause: &str| {
            Finding::new(FORGE, self.access.redact(&format!("{request} failed: {cause}")))
                .help(format!("check that {} is the forge's API, and is up", self.access.root))
        };
        let (status, headers, bytes) = outcome.map_err(|error| unusable(&error.to_string()))?;
        let json = match serde_json::from_slice(&bytes) {
            Ok(json) => json,
            Err(_) if status == 200 && body.is_none() => {
                return Err(unusable("the answer is not JSON"));
            }
            Err(_) => Value::Null,
        };
        let explanation = self.access.redact(&explanation(&json));
        Ok(Answer { status, json, headers, request, explanation })
    }

    fn wait_for_turn(&self, writes: &mut VecDeque<Duration>) {
        let since = |then: Duration| self.host.now().saturating_sub(then);
        if writes.len() == WRITES_PER_HOUR {
            let wait = HOUR.saturating_sub(writes.pop_front().map_or(HOUR, since));
            if !wait.is_zero() {
                self.host.say(&format!("hourly write limit reached; waiting {} s", wait.as_secs()));
                self.host.sleep(wait);
            }
        }
        if let Some(&last) = writes.back() {
            self.host.sleep(WRITE_GAP.saturating_sub(since(last)));
        }
    }

    fn call(
        &self,
        method: &Method,
        url: &str,
        body: Option<&Value>,
    ) -> Result<(u16, HeaderMap, Vec<u8>), ureq::Error> {
        let mut request = Request::builder()
            .method(method)
            .uri(url)
            .header("Accept", "application/vnd.github+json")
            .header("X-GitHub-Api-Version", "2022-11-28");
        if let Some(bearer) = self.access.bearer() {
            request = request.header("Authorization", bearer);
        }
        let response = match body {
            Some(body) => {
                let request = request.header("Content-Type", "application/json");
                self.agent.run(request.body(body.to_string())?)?
            }
            None => self.agent.run(request.body(())?)?,
        };
        let (parts, mut body) = response.into_parts();
        let bytes = body.with_config().limit(MAX_BODY_BYTES).read_to_vec()?;
        Ok((parts.status.as_u16(), parts.headers, bytes))
    }
}

/// The message of an error, with the details that GitHub gives for a 422.
fn explanation(json: &Value) -> String {
    let detail = |error: &Value| match (error.as_str().or(error["message"].as_str()), error) {
        (Some(message), _) => message.to_owned(),
        (None, error) => ["field", "code"].map(|key| error[key].as_str().unwrap_or("")).join(" "),
    };
    let details = json["errors"].as_array().into_iter().flatten().map(detail);
    let message = json["message"].as_str().map(str::to_owned);
    message.into_iter().chain(details).collect::<Vec<_>>().join(": ")
}

#[cfg(test)]
mod tests;
