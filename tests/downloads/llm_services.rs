//! Mocks of particular LLM services, after their sources, documentation and bug reports.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::downloads::llm::{COMPARE, Mock, body, correct, error, says, text_of};
use crate::downloads::notices;
use crate::downloads::server::{Request, Response, wait_until};

fn reply_with_choice(choice: Value) -> Response {
    Response::new(200, json!({ "choices": [choice] }).to_string())
}

/// A model that needs 500 tokens to reason, as on Ollama and vLLM.
fn reason_then_answer(request: &Request) -> Response {
    let fields = body(request);
    match fields["max_tokens"].as_u64().or(fields["max_completion_tokens"].as_u64()) {
        Some(..500) => reply_with_choice(
            json!({ "message": { "content": "", "reasoning": "Okay, so" }, "finish_reason": "length" }),
        ),
        _ => correct(request),
    }
}

fn answer_as_openai(request: &Request) -> Response {
    if body(request).get("max_tokens").is_some() {
        error(
            400,
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
        )
    } else if body(request).get("temperature").is_some() {
        error(400, "Unsupported value: 'temperature' does not support 0 with this model.")
    } else {
        reason_then_answer(request)
    }
}

/// Runs `compare`, which must give the LLM a perfect score. Returns the notices, and the last request's parameters.
#[track_caller]
fn compare_perfectly(mock: &Mock, extra_args: &[&str]) -> (String, Value) {
    let stderr = notices(mock.run(&[&COMPARE[..], extra_args].concat()));
    assert_eq!(mock.sandbox.runs("results.json")[1]["accuracy"], 1.0, "{stderr}");
    let mut parameters = body(mock.chats().last().unwrap());
    parameters.as_object_mut().unwrap().retain(|name, _| name != "model" && name != "messages");
    if let Some(format) = parameters.get_mut("response_format") {
        *format = format["type"].take();
    }
    (stderr, parameters)
}

#[test]
fn a_reasoning_model_gets_more_tokens_after_the_first_reply() {
    let mock = Mock::new(reason_then_answer);
    let (stderr, parameters) = compare_perfectly(&mock, &[]);
    assert!(stderr.contains("`max_tokens` is now 4096"), "{stderr}");
    assert_eq!(parameters, json!({ "temperature": 0, "max_tokens": 4096, "response_format": "json_schema" }));
    assert_eq!(mock.chats().len(), 12, "a truncated reply, a probe, and ten answers");

    assert!(compare_perfectly(&mock, &["--offline", "--llm-model", "tiny"]).0.contains("10 texts came from the cache"));
}

#[test]
fn a_limit_that_the_user_set_too_low_stops_the_job_at_the_first_text() {
    let mock = Mock::new(reason_then_answer);
    let output = mock.run(&["predict", "--llm", "URL", "reviews.csv", "--llm-request", r#"{"max_tokens": 50}"#]);
    output.fails(1, "Set a higher `max_tokens`");
    assert_eq!(mock.chats().len(), 2);
}

#[test]
fn openai_gets_its_own_name_for_the_limit_and_no_temperature() {
    let mock = Mock::new(answer_as_openai);
    let (_, parameters) = compare_perfectly(&mock, &[]);
    assert_eq!(parameters, json!({ "max_completion_tokens": 4096, "response_format": "json_schema" }));
    for request in [r#"{"max_tokens": 2000}"#, r#"{"max_completion_tokens": 2000}"#] {
        let (_, parameters) = compare_perfectly(&mock, &["--llm-request", request]);
        assert_eq!(parameters, json!({ "max_completion_tokens": 2000, "response_format": "json_schema" }));
    }
    let output = mock.run(&["predict", "--llm", "URL", "reviews.csv", "--llm-request", r#"{"temperature": 0.5}"#]);
    output.fails(1, "'temperature' does not support");
}

#[test]
fn anthropic_gets_no_temperature() {
    let mock = Mock::new(|request| match body(request).get("temperature") {
        Some(_) => error(400, "`temperature` is deprecated for this model."),
        None => correct(request),
    });
    assert_eq!(compare_perfectly(&mock, &[]).1, json!({ "max_tokens": 32, "response_format": "json_schema" }));
}

#[test]
fn the_answer_is_constrained_unless_the_server_rejects_that() {
    let mock = Mock::new(|request| {
        let format = &body(request)["response_format"]["json_schema"];
        let labels = &format["schema"]["properties"]["label"]["enum"];
        assert_eq!((&format["strict"], labels), (&json!(true), &json!(["negative", "positive"])));
        says(&json!({ "label": labels[usize::from(text_of(request).contains("good"))] }).to_string())
    });
    compare_perfectly(&mock, &[]);

    let mock = Mock::new(|request| match body(request).get("response_format") {
        Some(_) => error(422, "Guided decoding is not enabled"),
        None => correct(request),
    });
    let (stderr, parameters) = compare_perfectly(&mock, &[]);
    assert!(stderr.contains("`response_format` is left out"), "{stderr}");
    assert_eq!(parameters, json!({ "temperature": 0, "max_tokens": 32 }));
}

#[test]
fn content_may_be_an_array_of_parts() {
    let mock = Mock::new(|request| {
        let label = if text_of(request).contains("good") { "positive" } else { "negative" };
        let parts = json!([{ "type": "thinking", "text": "Hmm" }, { "type": "text", "text": label }]);
        reply_with_choice(json!({ "message": { "content": parts }, "finish_reason": "stop" }))
    });
    compare_perfectly(&mock, &[]);
}

#[test]
fn a_filtered_text_is_one_refusal_and_is_not_cached() {
    for (reply, reason) in [
        (reply_with_choice(json!({ "finish_reason": "content_filter: PROHIBITED_CONTENT" })), "PROHIBITED_CONTENT"),
        (reply_with_choice(json!({ "message": { "content": null, "refusal": "I cannot help" } })), "I cannot help"),
        (error(403, "Your input was flagged"), "was flagged"),
        (error(400, "'max_tokens' is too large for the context that the text leaves"), "too large"),
    ] {
        let mock = Mock::new(
            move |request| if text_of(request) == "test30 is good" { reply.clone() } else { correct(request) },
        );
        for expected in ["Sending 10 texts", "Sending 1 text "] {
            let stderr = notices(mock.run(&COMPARE));
            assert!([expected, "refused 1 text", reason].iter().all(|part| stderr.contains(part)), "{stderr}");
            assert_eq!(mock.sandbox.runs("results.json")[1]["accuracy"], 0.9);
        }
        assert!(mock.chats().iter().all(|request| body(request)["max_tokens"] == 32));
    }
}

#[test]
fn a_filter_that_blocks_every_request_stops_the_job() {
    let mock = Mock::new(|_| reply_with_choice(json!({ "finish_reason": "SAFETY" })));
    mock.run(&["predict", "--llm", "URL", "reviews.csv"]).fails(1, "gave no answer (finish_reason: SAFETY)");
}

#[test]
fn an_error_in_a_reply_with_status_200_is_retried_and_never_cached() {
    let request_count = AtomicUsize::new(0);
    let failed = json!({ "message": { "content": "neg" }, "finish_reason": "error", "error": { "message": "No GPU" } });
    let mock = Mock::new(move |request| match request_count.fetch_add(1, Ordering::SeqCst) {
        0 | 1 => reply_with_choice(failed.clone()),
        _ => correct(request),
    });
    let code = r#"llm("URL", #{ retries: 1 }).predict("good")"#;
    mock.eval(code).fails(1, "(No GPU) (tried 2 times)");
    assert_eq!(mock.eval(code).ok(), "positive");
}

fn exceed_gemini_quota(delay: &str) -> Response {
    let details = json!([{ "@type": "QuotaFailure" }, { "@type": "RetryInfo", "retryDelay": delay }]);
    Response::new(429, json!([{ "error": { "message": "You exceeded your quota", "details": details } }]).to_string())
}

#[test]
fn the_wait_and_the_message_of_gemini_are_read_from_the_body() {
    let request_count = AtomicUsize::new(0);
    let mock = Mock::new(move |request| match request_count.fetch_add(1, Ordering::SeqCst) {
        0 => exceed_gemini_quota("2.5s"),
        1 => correct(request),
        _ => exceed_gemini_quota("40000s"),
    });
    let output = mock.eval(r#"llm("URL").predict("good")"#);
    assert!(output.stderr.contains("in 3 seconds") && output.stderr.contains("You exceeded your quota"), "{output:?}");
    assert_eq!(output.ok(), "positive");
    assert!((mock.chats()[1].time - mock.chats()[0].time).as_secs_f64() >= 2.5);
    let daily_quota = "(You exceeded your quota). The server asks to try again in 40,000 seconds";
    mock.eval(r#"llm("URL").predict("bad")"#).fails(1, daily_quota);
}

#[test]
fn a_request_outlasts_its_retries_while_others_use_up_the_quota() {
    let rejection_count = AtomicUsize::new(0);
    let mock = Mock::new(move |request| match text_of(request).as_str() {
        "unlucky" if rejection_count.fetch_add(1, Ordering::SeqCst) < 2 => error(429, "Rate limit reached"),
        "good rival" => {
            wait_until(|| rejection_count.load(Ordering::SeqCst) > 0);
            correct(request)
        }
        _ => correct(request),
    });
    let output = mock.eval(r#"llm("URL", #{ retries: 1 }).predict(["good", "unlucky", "good rival"]).join(" ")"#);
    assert_eq!(output.ok(), "positive negative positive");
}
