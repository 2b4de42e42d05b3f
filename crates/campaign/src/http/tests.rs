//! Retries and rate limits, on a fake clock because the real waits take minutes.

use std::sync::Arc;

use serde_json::json;
use tiny_http::{Header, Response, Server};

use super::*;

const START: u64 = 1_000_000;

#[derive(Default)]
struct FakeClock(Mutex<Vec<Duration>>);

impl FakeClock {
    fn slept(&self) -> Vec<u64> {
        self.0.lock().unwrap().iter().map(Duration::as_secs).collect()
    }
}

impl Host for FakeClock {
    fn now(&self) -> Duration {
        Duration::from_secs(START) + self.0.lock().unwrap().iter().sum()
    }

    fn sleep(&self, time: Duration) {
        self.0.lock().unwrap().push(time);
    }

    fn begin(&self, _: &str, _: usize) {}

    fn advance(&self, _: &str) {}

    fn say(&self, _: &str) {}
}

type Scripted = (u16, &'static [(&'static str, &'static str)], &'static str);

const OK: Scripted = (200, &[], "{}");
const SECONDARY: Scripted = (
    403,
    &[("x-ratelimit-remaining", "4000"), ("x-ratelimit-reset", "1003000")],
    r#"{"message": "You have exceeded a secondary rate limit."}"#,
);

fn access(server: &Server) -> Access {
    Access::new(&format!("http://{}", server.server_addr()), None).unwrap()
}

/// Runs `test` against a server that gives `answers` in turn and then repeats the last.
fn with_answers<T>(answers: &[Scripted], test: impl FnOnce(&Client<'_>) -> T) -> (T, Vec<u64>) {
    let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
    let (serving, answers) = (Arc::clone(&server), answers.to_vec());
    std::thread::spawn(move || {
        for (index, request) in serving.incoming_requests().enumerate() {
            let (status, headers, body) = answers[index.min(answers.len() - 1)];
            let mut response = Response::from_string(body).with_status_code(status);
            for (name, value) in headers {
                response.add_header(Header::from_bytes(*name, *value).unwrap());
            }
            _ = request.respond(response);
        }
    });
    let clock = FakeClock::default();
    let result = test(&Client::new(access(&server), &clock));
    server.unblock();
    (result, clock.slept())
}

fn get(answers: &[Scripted]) -> (Result<u16, String>, Vec<u64>) {
    with_answers(answers, |client| {
        client.get("/x").map(|answer| answer.status).map_err(|finding| finding.message.clone())
    })
}

#[test]
fn retry_after_wins_over_the_reset_time() {
    const BOTH: &[(&str, &str)] =
        &[("retry-after", "7"), ("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1000900")];
    assert_eq!(get(&[(403, BOTH, "{}"), OK]), (Ok(200), vec![7]));
    assert_eq!(get(&[(403, &BOTH[1..], "{}"), OK]), (Ok(200), vec![901]));
}

#[test]
fn a_limit_without_a_time_waits_a_minute_then_longer_then_gives_up() {
    assert_eq!(get(&[(429, &[], ""), OK]), (Ok(200), vec![60]));
    let stopped = Err("gave up waiting for the forge's rate limit on GET /x".to_owned());
    assert_eq!(get(&[SECONDARY]), (stopped.clone(), vec![60, 120, 240, 480]));
    assert_eq!(get(&[(429, &[("retry-after", "86400")], "")]), (stopped, vec![]));
}

#[test]
fn a_plain_refusal_is_not_retried_and_a_server_error_is() {
    assert_eq!(get(&[(403, &[], r#"{"message": "Not yours"}"#), OK]), (Ok(403), vec![]));
    assert_eq!(get(&[(502, &[], ""), (503, &[], ""), OK]).0, Ok(200));
    assert_eq!(get(&[(502, &[], ""), (503, &[], ""), (504, &[], ""), OK]).0, Ok(504));
}

#[test]
fn redirects_and_pages_end() {
    assert_eq!(get(&[(301, &[("location", "/x")], "")]).0, Ok(301));
    let endless = [(200, &[("link", "</x>; rel=\"next\"")][..], "[]")];
    let (listed, _) = with_answers(&endless, |client| client.list("/x", "").map(drop));
    assert!(listed.unwrap_err().message.contains("more than 500 pages"));
}

#[test]
fn writes_keep_a_second_apart_and_to_500_an_hour() {
    let ((), slept) = with_answers(&[OK], |client| {
        for _ in 0..=WRITES_PER_HOUR {
            client.post_once("/x", &json!({})).unwrap();
        }
    });
    assert_eq!(slept[..499], [1; 499]);
    assert_eq!(slept.iter().sum::<u64>(), 3600);
}

#[test]
fn a_silent_server_times_out() {
    let (server, clock) = (Server::http("127.0.0.1:0").unwrap(), FakeClock::default());
    let client = Client::with_timeout(access(&server), &clock, Duration::from_millis(50));
    let finding = client.get("/x").map(drop).unwrap_err();
    assert!(finding.message.contains("timeout"), "{finding:?}");
    assert_eq!(clock.slept().len(), 2);
}
