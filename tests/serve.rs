//! `sentsh serve`, called over the loopback interface.

#![cfg(unix)]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::program::{Output, Sandbox};

/// A running server, with its classifier in `reviews.model`.
struct Served {
    sandbox: Sandbox,
    child: Option<Child>,
    address: String,
}

impl Served {
    fn new(options: &[&str]) -> Served {
        let sandbox = Sandbox::new();
        sandbox.ok(&["train", "sample-products", "--model", "tfidf", "--out", "reviews.model"]);
        Served::start(sandbox, &[&["serve", "reviews.model", "--port", "0"], options].concat())
    }

    fn start(sandbox: Sandbox, args: &[&str]) -> Served {
        let mut child = sandbox.command(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let address = line.trim().trim_start_matches("Listening on http://").to_owned();
        let served = Served { sandbox, child: Some(child), address };
        assert!(served.address.starts_with("127.0.0.1:"), "{line}");
        served
    }

    /// A server whose classifier never finishes a text that contains "endless", unless its work is cancelled.
    fn with_endless_rule(options: &str) -> Served {
        let rule = r#"rule(|text| { while "endless" in text {} "positive" })"#;
        let code = format!(r#"{rule}.fit(dataset("sample-products")).serve(#{{ port: 0, {options} }})"#);
        Served::start(Sandbox::new(), &["-e", &code])
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream
    }

    fn send(&self, bytes: impl AsRef<[u8]>) -> TcpStream {
        let mut stream = self.connect();
        stream.write_all(bytes.as_ref()).unwrap();
        stream
    }

    fn call(&self, route: &str, body: &str) -> (u16, Value) {
        response(&self.send(request(route, body)))
    }

    fn predict(&self, texts: &[&str]) -> (u16, Value) {
        self.call("POST /predict", &json!({ "texts": texts }).to_string())
    }

    fn get_metrics(&self) -> String {
        let response = std::io::read_to_string(self.send("GET /metrics HTTP/1.0\r\n\r\n")).unwrap();
        assert!(response.contains("content-type: text/plain; version=0.0.4"), "{response}");
        response
    }

    fn signal(&self, name: &str) {
        send_signal(self.child.as_ref().unwrap(), name);
    }

    fn wait(&mut self) -> Output {
        self.child.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            child.kill().ok();
            child.wait().ok();
        }
    }
}

fn send_signal(child: &Child, name: &str) {
    let kill = format!("kill -{name} {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

fn request(route: &str, body: &str) -> String {
    format!("{route} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

fn format_predict_request(text: &str) -> String {
    request("POST /predict", &json!({ "texts": [text] }).to_string())
}

#[track_caller]
fn wait_until(condition: impl Fn() -> bool) {
    let started = std::time::Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(60), "the condition never became true");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Reads one response. Its body is null unless it is JSON.
fn response(stream: &TcpStream) -> (u16, Value) {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let body = std::io::read_to_string(reader.take(length.unwrap_or(0))).unwrap();
    let is_json = head.iter().any(|line| line == "content-type: application/json");
    (head[0][9..12].parse().unwrap(), if is_json { serde_json::from_str(&body).unwrap() } else { Value::Null })
}

#[test]
fn concurrent_clients_get_the_answers_of_predict() {
    let sandbox = Sandbox::new();
    sandbox.eval(r#"models::tfidf().fit(dataset("sample-products"), #{ target_accuracy: 0.6 }).save("reviews.model")"#);
    sandbox.eval(r#"write_table("new.jsonl", ([#{ text: "" }, #{ text: "ᚠᚢᚦ" }] + dataset("sample-books").test.texts.map(|text| #{ text: text })))"#);
    let printed = sandbox.ok(&["predict", "reviews.model", "new.jsonl", "--probabilities"]);
    let rows: Vec<Value> = printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(rows.len() > 50 && rows[0]["review"] == true && rows.iter().any(|row| row["review"] == false));
    let served = Served::start(sandbox, &["serve", "reviews.model", "--port", "0"]);
    let texts: Vec<&str> = rows.iter().map(|row| row["text"].as_str().unwrap()).collect();

    let all = served.predict(&texts).1["predictions"].as_array().unwrap().clone();
    assert_eq!(all.len(), rows.len());
    let is_close = |a: &Value, b: &Value| (a.as_f64().unwrap() - b.as_f64().unwrap()).abs() < 0.51e-4;
    for (answer, row) in all.iter().zip(&rows) {
        assert_eq!((&answer["label"], &answer["review"]), (&row["predicted"], &row["review"]));
        assert!(is_close(&answer["confidence"], &row["confidence"]));
        for label in ["negative", "positive"] {
            assert!(is_close(&answer["probabilities"][label], &row[format!("probability_{label}")]));
        }
    }
    std::thread::scope(|scope| {
        for size in 1..=16 {
            let (served, texts, all) = (&served, &texts, &all);
            scope.spawn(move || {
                let mut stream = served.connect();
                for (texts, expected) in texts.chunks(size).zip(all.chunks(size)) {
                    stream
                        .write_all(request("POST /predict", &json!({ "texts": texts }).to_string()).as_bytes())
                        .unwrap();
                    assert_eq!(response(&stream), (200, json!({ "predictions": expected })));
                }
            });
        }
    });
    let info = served.call("GET /info", "").1;
    assert_eq!((&info["name"], &info["threshold"]["target_accuracy"]), (&json!("TF-IDF"), &json!(0.6)));
}

#[test]
fn a_bad_request_gets_a_json_error_and_no_text_is_logged() {
    let mut served = Served::new(&["--max-bytes", "1000", "--max-texts", "3"]);
    let huge = format!(r#"{{"texts": ["{}"]}}"#, "secret ".repeat(3_000_000));
    for (route, body, status, message) in [
        ("POST /predict", "", 400, "must be JSON"),
        ("POST /predict", r#"{"text": "secret"}"#, 400, "expected `texts`"),
        ("POST /predict", r#"{"texts": "secret"}"#, 400, "expected a sequence"),
        ("POST /predict", r#"{"texts": ["secret", null]}"#, 400, "expected a string"),
        ("POST /predict", r#"{"texts": ["a", "b", "c", "d"]}"#, 413, "at most 3 texts"),
        ("POST /predict", &huge, 413, "at most 1,000 bytes"),
        ("GET /predict", "", 405, "POST"),
        ("POST /health", "", 405, "GET"),
        ("GET /secret", "", 404, "POST /predict"),
    ] {
        let (found, body) = served.call(route, body);
        assert!(found == status && body["error"].as_str().unwrap().contains(message), "{route}: {found} {body}");
    }
    let start = "POST /predict HTTP/1.1\r\nHost: localhost\r\n";
    let chunked = format!("{start}Transfer-Encoding: chunked\r\n\r\n{}", "a\r\n0123456789\r\n".repeat(101));
    assert_eq!(response(&served.send(chunked)).0, 413);
    assert_eq!(response(&served.send(format!("{start}Content-Length: 999999999999\r\n\r\n"))).0, 413);
    assert_eq!(response(&served.send(format!("{start}Content-Length: 1001\r\nExpect: 100-continue\r\n\r\n"))).0, 413);
    assert_eq!(response(&served.send("secret\r\n\r\n")).0, 400);

    assert_eq!(served.predict(&[]), (200, json!({ "predictions": [] })));
    assert_eq!(served.predict(&["secret"]).0, 200);
    assert_eq!(served.call("GET /health", ""), (200, json!({ "status": "ok" })));
    served.signal("TERM");
    let output = served.wait();
    assert!(output.status == 0 && !format!("{output:?}").contains("secret"), "{output:?}");
}

#[test]
fn a_full_queue_answers_503_and_then_recovers() {
    let served = Served::new(&["--max-queue", "1"]);
    // The clients send all but their last byte first, so that the requests are complete at nearly the same moment.
    let slow = request("POST /predict", &json!({ "texts": ["a fine product ".repeat(60_000)] }).to_string());
    let (start, end) = slow.split_at(slow.len() - 1);
    let mut clients: Vec<TcpStream> = (0..16).map(|_| served.send(start)).collect();
    for client in &mut clients {
        client.write_all(end.as_bytes()).unwrap();
    }
    let statuses: std::collections::BTreeSet<u16> = clients.iter().map(|client| response(client).0).collect();
    assert_eq!(statuses, [200, 503].into());
    assert_eq!(served.predict(&["fine"]).0, 200);
    assert_eq!(served.predict(&["too", "many"]).0, 413);
}

#[test]
fn slow_clients_are_disconnected() {
    let served = Served::new(&["--timeout", "0.5"]);
    let whole = request("POST /predict", r#"{"texts": ["fine"]}"#);
    let mut reused = served.send(&whole);
    assert_eq!(response(&reused).0, 200);
    reused.write_all(&whole.as_bytes()[..20]).unwrap();
    let stalled = [served.connect(), served.send(&whole[..20]), reused];
    assert_eq!(response(&served.send(&whole[..whole.len() - 1])).0, 408);
    for mut client in stalled {
        assert_eq!(client.read(&mut [0]).unwrap(), 0);
    }

    // This client keeps sending requests, and never reads.
    let mut client = served.connect();
    client.set_write_timeout(Some(Duration::from_secs(60))).unwrap();
    let large = request("POST /predict", &json!({ "texts": vec!["a"; 1000] }).to_string());
    let error = std::iter::repeat_with(|| client.write_all(large.as_bytes())).find_map(Result::err).unwrap();
    std::assert_matches!(error.kind(), std::io::ErrorKind::ConnectionReset | std::io::ErrorKind::BrokenPipe, "{error}");
    assert_eq!(served.predict(&["fine"]).0, 200);
}

#[test]
fn an_idle_connection_has_its_own_longer_timeout() {
    assert!(sentsh::serve::ServeOptions::default().idle_timeout > 60.0);
    let served = Served::new(&["--timeout", "0.5"]);
    let mut client = served.send(format_predict_request("fine"));
    assert_eq!(response(&client).0, 200);
    // This connection is opened later, so its end shows that `--timeout` has passed.
    assert_eq!(served.connect().read(&mut [0]).unwrap(), 0);
    client.write_all(format_predict_request("fine").as_bytes()).unwrap();
    assert_eq!(response(&client).0, 200);

    let served = Served::new(&["--idle-timeout", "0.5", "--timeout", "600"]);
    let mut client = served.send(format_predict_request("fine"));
    assert_eq!(response(&client).0, 200);
    assert_eq!(client.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_long_request_blocks_no_shorter_one_and_is_cancelled_when_its_client_leaves() {
    let served = Served::with_endless_rule("max_queue: 1, max_seconds: 3600");
    let long_text = "word ".repeat(180_000);
    let endless_request = format_predict_request(&format!("{long_text} endless"));
    // The queue has room for one of the two. The status 503 shows that the other one has arrived.
    let clients = [served.send(&endless_request), served.send(&endless_request)];
    wait_until(|| served.get_metrics().contains(r#"status="503"} 1"#));
    for word_count in [1, 1000, 10_000] {
        assert_eq!(served.predict(&[&"word ".repeat(word_count)]).0, 200);
    }
    drop(clients);
    wait_until(|| served.get_metrics().contains(r#"status="499"} 1"#));
    assert_eq!(served.predict(&[&long_text]).0, 200);
}

#[test]
fn a_request_that_takes_too_long_gets_504_and_frees_the_classifier() {
    let served = Served::with_endless_rule("max_seconds: 0.5");
    let (status, body) = served.predict(&["endless"]);
    assert!(status == 504 && body["error"].as_str().unwrap().contains("within 0.5 seconds"), "{body}");
    wait_until(|| served.predict(&["fine"]).0 == 200);
}

#[test]
fn on_loopback_a_foreign_host_or_origin_is_refused() {
    let served = Served::new(&["--allow-host", "proxy.example"]);
    for (headers, expected) in [
        ("Host: localhost:8000", 200),
        ("Host: [::1]:8000", 200),
        ("Host: 127.0.0.1\r\nOrigin: http://localhost:3000", 200),
        ("Host: Proxy.Example\r\nOrigin: https://proxy.example", 200),
        ("Host: page.example:8000", 403),
        ("Host: localhost.page.example", 403),
        ("Host: 0.0.0.0:8000", 403),
        ("Host: 127.0.0.1\r\nOrigin: https://page.example", 403),
        ("Host: 127.0.0.1\r\nOrigin: null", 403),
    ] {
        for request in [format_predict_request("fine"), request("GET /info", "")] {
            assert_eq!(response(&served.send(request.replace("Host: localhost", headers))).0, expected, "{headers}");
        }
    }
    served.sandbox.run(&["serve", "reviews.model", "--allow-host", "https://proxy.example"]).fails(2, "no scheme");
}

#[test]
fn a_lone_surrogate_is_read_as_a_replacement_character() {
    let served = Served::new(&[]);
    let found = served.call("POST /predict", r#"{"texts": ["I love it \ud83d", "\ude00 awful \ud83d\ude00"]}"#);
    assert_eq!(found.0, 200);
    assert_eq!(found, served.predict(&["I love it \u{fffd}", "\u{fffd} awful 😀"]));
}

#[test]
fn metrics_count_requests_latency_labels_and_reviews() {
    let served = Served::new(&[]);
    assert!(served.get_metrics().contains("sentsh_predictions_total{label=\"negative\"} 0\n"));
    let (_, body) = served.predict(&["Excellent, I love it", "A waste of money", "ᚠᚢᚦ"]);
    served.predict(&["A waste of money"]);
    served.call("POST /predict", "");
    served.call("GET /secret", "");
    let negative_count = 2 + usize::from(body["predictions"][2]["label"] == "negative");
    let metrics = served.get_metrics();
    for line in [
        r#"sentsh_requests_total{route="/predict",status="200"} 2"#,
        r#"sentsh_requests_total{route="/predict",status="400"} 1"#,
        r#"sentsh_requests_total{route="other",status="404"} 1"#,
        "# TYPE sentsh_request_duration_seconds histogram",
        r#"sentsh_request_duration_seconds_bucket{route="/predict",le="+Inf"} 3"#,
        &format!(r#"sentsh_predictions_total{{label="negative"}} {negative_count}"#),
        &format!(r#"sentsh_predictions_total{{label="positive"}} {}"#, 4 - negative_count),
        "sentsh_reviews_total 1",
        "sentsh_review_ratio 0.25",
    ] {
        assert!(metrics.lines().any(|found| found == line), "{line} is not in {metrics}");
    }
}

#[test]
fn sigterm_ends_a_script_after_serve_has_returned() {
    let code = r#"models::bow().fit(dataset("sample-products")).serve(#{ port: 0 }); write_table("done.csv", [#{ a: 1 }]); loop {}"#;
    let mut served = Served::start(Sandbox::new(), &["-e", code]);
    served.signal("TERM");
    wait_until(|| served.sandbox.path("done.csv").exists());
    served.signal("TERM");
    let child = std::cell::RefCell::new(served.child.as_mut().unwrap());
    wait_until(|| child.borrow_mut().try_wait().unwrap().is_some());
    assert_eq!(child.into_inner().wait().unwrap().signal(), Some(15));
}

#[test]
fn a_signal_leaves_no_partial_file() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["train", "sample-products", "--model", "bow", "--out", "reviews.model"]);
    for (signal, expected) in [("TERM", (None, Some(15))), ("INT", (Some(130), None))] {
        sandbox.write("out/labels.csv", "old");
        let mut command = sandbox.command(&["predict", "reviews.model", "--out", "out/labels.csv"]);
        let mut child = command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        // Standard input stays open, so the output is never complete.
        let mut input = child.stdin.take().unwrap();
        input.write_all("a fine product\n".repeat(200_000).as_bytes()).unwrap();
        let count_files = || sandbox.path("out").read_dir().unwrap().count();
        wait_until(|| count_files() == 2);
        send_signal(&child, signal);
        let status = child.wait().unwrap();
        assert_eq!((status.code(), status.signal()), expected);
        assert_eq!((count_files(), sandbox.read("out/labels.csv").as_str()), (1, "old"));
    }
}

#[test]
fn sigterm_finishes_the_requests_that_have_begun() {
    let mut served = Served::new(&["--timeout", "600"]);
    let body = r#"{"texts": ["I love it"]}"#;
    let _idle = served.connect();
    let mut client = served
        .send(format!("POST /predict HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: {}\r\n\r\n", body.len()));
    assert_eq!(response(&client).0, 100);
    served.signal("TERM");
    wait_until(|| TcpStream::connect(&served.address).is_err());
    client.write_all(body.as_bytes()).unwrap();
    assert_eq!(response(&client).1["predictions"][0]["label"], "positive");
    assert_eq!(served.wait().status, 0);
}

#[test]
fn a_script_can_serve_until_ctrl_c() {
    let code = r#"rule(|text| if "!" in text { "positive" }).fit(dataset("sample-products")).serve(#{ port: 0 })"#;
    let mut served = Served::start(Sandbox::new(), &["-e", code]);
    let predictions = &served.predict(&["Yes!", "No"]).1["predictions"];
    assert_eq!((&predictions[0]["label"], &predictions[1]["review"]), (&json!("positive"), &json!(true)));
    served.signal("INT");
    assert_eq!(served.wait().status, 130);
}

#[test]
fn a_port_in_use_is_an_error() {
    let served = Served::new(&[]);
    let port = served.address.rsplit(':').next().unwrap();
    served.sandbox.run(&["serve", "reviews.model", "--port", port]).fails(1, "Choose another port");
    served.sandbox.run(&["serve", "reviews.model", "--timeout", "0"]).fails(2, "`timeout` must be");
}

/// Runs each block that calls sentsh from Python or curl. It needs `python3` and `curl`.
#[test]
fn the_python_and_curl_examples_of_the_docs_print_what_the_docs_say() {
    let served = Served::new(&[]);
    let folder = std::path::Path::new(env!("CARGO_BIN_EXE_sentsh")).parent().unwrap();
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    let page = include_str!("../docs/serving.md").replace("127.0.0.1:8000", &served.address);
    let blocks: Vec<(&str, &str)> =
        page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')).collect();
    let mut examples = 0;
    for pair in blocks.windows(2) {
        let program = match pair[0] {
            ("python", _) => "python3",
            ("sh", code) if code.starts_with("curl") => "sh",
            _ => continue,
        };
        let mut command = Command::new(program);
        command
            .args(["-c", pair[0].1])
            .current_dir(served.sandbox.path(""))
            .env("PATH", &path)
            .env("no_proxy", "127.0.0.1");
        let printed = Output::from(command.env("SENTSH_CACHE", served.sandbox.cache()).output().unwrap()).ok();
        // The digits of a probability depend on the CPU.
        let shape = |text: &str| text.replace(|c: char| c.is_ascii_digit() || c.is_whitespace(), "");
        assert_eq!(shape(&printed), shape(pair[1].1), "{printed}");
        examples += 1;
    }
    assert_eq!(examples, 3);
}
