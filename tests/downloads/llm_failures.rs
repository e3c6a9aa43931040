//! LLM servers that fail, and where texts and keys may go.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use serde_json::json;

use super::{notices, run};
use crate::downloads::llm::{COMPARE, Mock, correct, error, says, text_of};
use crate::downloads::server::{ClosedPort, Fault, Response, Server};

const KEY: &str = "sk-test-0123456789";

#[test]
fn a_request_is_sent_again_after_a_rate_limit_a_timeout_or_a_broken_answer() {
    let faults =
        [Fault::RateLimit(1), Fault::Stall, Fault::StallInBody, Fault::Status(503), Fault::Status(200), Fault::Close];
    for fault in faults {
        let has_failed = AtomicBool::new(false);
        let mock = Mock::new(move |request| match has_failed.swap(true, Ordering::SeqCst) {
            true => correct(request),
            false => correct(request).with_fault(fault),
        });
        let output = mock.eval(r#"llm("URL", #{ timeout: 1 }).predict("good")"#);
        assert!(output.stderr.contains("Trying the request again"), "{fault:?}: {output:?}");
        assert_eq!(output.ok(), "positive");
        if matches!(fault, Fault::RateLimit(_)) {
            assert!(notices(mock.eval(r#"llm("URL").predict("good")"#)).contains("from the cache"));
            assert!((mock.chats()[1].time - mock.chats()[0].time).as_secs() >= 1, "Retry-After is respected");
        }
    }
}

#[test]
fn a_server_that_never_answers_fails_its_row_and_no_other() {
    let mock = Mock::new(|_| says("").with_fault(Fault::Stall));
    let code = r#"compare([models::bow(), llm("URL", #{ timeout: 0.2, retries: 1 })], [dataset("reviews.csv")]).save("results.json")"#;
    mock.eval(code).fails(1, "some runs failed");
    assert_eq!(mock.sandbox.runs("results.json").len(), 1);
    assert!(mock.sandbox.read("results.json").contains("to answer (tried 2 times)"));

    let closed = ClosedPort::new();
    mock.eval(&format!(r#"llm("{}").predict("good")"#, closed.url)).fails(1, "there is no connection to 127.0.0.1");
}

#[test]
fn a_job_that_failed_resumes_with_the_texts_that_are_left() {
    // Anthropic reports exhausted credit with the status that others use for a text that is too long.
    for status in [400, 402] {
        let credit = Arc::new(AtomicUsize::new(6));
        let left = credit.clone();
        let mock =
            Mock::new(move |request| match left.try_update(Ordering::SeqCst, Ordering::SeqCst, |n| n.checked_sub(1)) {
                Ok(_) => correct(request),
                Err(_) => error(status, "no credit left"),
            });
        let failed = mock.run(&COMPARE);
        assert!(failed.status == 1 && failed.stdout.contains("no credit left"), "{failed:?}");
        assert!(failed.stderr.contains("answered 6 texts") && !failed.stderr.contains("refused"), "{failed:?}");
        assert_eq!(mock.sandbox.runs("results.json").len(), 1, "the LLM has no score");
        credit.store(100, Ordering::SeqCst);
        assert!(notices(mock.run(&COMPARE)).contains("Sending 4 texts"));
        assert_eq!(mock.sandbox.runs("results.json")[1]["accuracy"], 1.0);
    }
}

#[test]
fn a_rejection_that_does_not_recur_is_not_a_refusal() {
    let has_failed = AtomicBool::new(false);
    let mock = Mock::new(move |request| match has_failed.swap(true, Ordering::SeqCst) {
        true => correct(request),
        false => error(400, "upstream error"),
    });
    assert_eq!(mock.eval(r#"llm("URL").predict("good")"#).ok(), "positive");
    assert!(mock.chats().len() > 1, "the text was sent again");
}

#[test]
fn one_refused_text_is_counted_but_a_wrong_request_stops_the_job() {
    let mock = Mock::new(
        |request| if text_of(request) == "test30 is good" { error(400, "filtered") } else { correct(request) },
    );
    let stderr = notices(mock.run(&COMPARE));
    assert!(stderr.contains("refused 1 text") && stderr.contains("filtered"), "{stderr}");
    assert_eq!(mock.sandbox.runs("results.json")[1]["accuracy"], 0.9);

    let mock = Mock::new(|_| error(400, "unknown field messages"));
    mock.run(&["predict", "--llm", "URL", "reviews.csv"]).fails(1, "unknown field messages");
    assert_eq!(mock.chats().len(), 3);
}

fn any_file_contains(path: &Path, text: &str) -> bool {
    match path.read_dir() {
        Ok(mut entries) => entries.any(|entry| any_file_contains(&entry.unwrap().path(), text)),
        Err(_) => String::from_utf8_lossy(&std::fs::read(path).unwrap()).contains(text),
    }
}

#[test]
fn the_key_is_sent_but_never_shown_or_saved() {
    for status in [200, 400, 401] {
        let mock = Mock::new(move |request| {
            let echo = format!("You sent {}", request.authorization.clone().unwrap());
            if status == 200 { says(&echo) } else { error(status, &echo) }
        });
        let address = format!("URL/v1?token={KEY}");
        let args = ["compare", "reviews.csv", "--llm", &address, "--out", "a.json", "--out", "a.html"];
        let output = run(mock.command(&args).env("SENTSH_LLM_KEY", KEY));
        assert_eq!(mock.chats()[0].authorization, Some(format!("Bearer {KEY}")));
        assert!(format!("{output:?}").contains("<key>") && !format!("{output:?}").contains(KEY), "{output:?}");
        assert!(!any_file_contains(&mock.sandbox.path(""), KEY) && !any_file_contains(&mock.sandbox.cache(), KEY));
    }
    let mock = Mock::new(|_| error(401, "Who are you?"));
    let output = run(mock.command(&["predict", "--llm", "URL", "reviews.csv"]).env("OPENAI_API_KEY", KEY));
    output.fails(1, "Put your key in the environment variable SENTSH_LLM_KEY");
    assert!(mock.chats().len() == 1 && mock.chats()[0].authorization.is_none());
    let with_password = mock.server.url.replace("://", "://me:secret@");
    mock.run(&["predict", "--llm", &with_password]).fails(2, "must not hold a password");
}

#[test]
fn a_key_in_the_query_is_never_shown_or_saved() {
    for status in [200, 400, 404, 429] {
        let mock = Mock::new(move |request| {
            let echo = format!("Cannot POST {} with the key private/0123+456", request.path);
            let response = if status == 200 { says(&echo) } else { error(status, &echo) };
            response.header("Retry-After", 9999)
        });
        let address = "URL/v1?api-version=1&key=private%2F0123+456";
        let output = mock.run(&["compare", "reviews.csv", "--llm", address, "--out", "a.json", "--out", "a.html"]);
        assert!(mock.chats()[0].path.ends_with("key=private%2F0123+456"));
        assert!(format!("{output:?}").contains("<key>") && !format!("{output:?}").contains("private"), "{output:?}");
        assert!(mock.sandbox.path("a.json").exists());
        assert!(!any_file_contains(&mock.sandbox.path(""), "0123+456"));
        assert!(!any_file_contains(&mock.sandbox.cache(), "0123+456"));
    }
}

#[test]
fn texts_go_to_no_other_address() {
    let other = Server::start(|_| says("positive"));
    let location = format!("{}/v1/chat/completions", other.url);
    let mock = Mock::new(move |_| Response::new(307, "").header("Location", &location));
    let predict = ["predict", "--llm", "URL", "reviews.csv"];
    mock.run(&predict).fails(1, "only to the address that you give");

    let mock = Mock::new(correct);
    mock.run(&[&predict[..], &["--offline"]].concat()).fails(1, "--offline is set");
    assert!(mock.server.requests().is_empty());
    let mut behind_proxy = mock.command(&predict);
    run(behind_proxy.env("http_proxy", &other.url).env_remove("NO_PROXY").env_remove("no_proxy")).ok();
    assert!(other.requests().is_empty());
}

#[test]
fn a_server_with_several_models_needs_a_name() {
    let server =
        Server::start(|_| Response::new(200, json!({ "data": [{ "id": "one" }, { "id": "two" }] }).to_string()));
    Mock::new(correct).run(&["predict", "--llm", &server.url, "reviews.csv"]).fails(1, "one, two");
    assert_eq!(server.requests().len(), 1);
}
