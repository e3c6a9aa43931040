//! Retries, timeouts, Ctrl-C, and the cause that is reported when a download fails.

use std::time::Duration;

use super::{command, notices, run};
use crate::downloads::hub::{Hub, encoder_files};
use crate::downloads::models::{LOAD, WEIGHTS, assert_cached};
use crate::downloads::server::{ClosedPort, Fault, Response, Server};
use crate::program::Sandbox;

const TIMEOUT: &str = "HF_HUB_DOWNLOAD_TIMEOUT";
/// One call for each kind of download. `available` is false only if there is no network.
const EVERY_KIND: [&str; 3] = [r#"available("opener")"#, r#"available("hf://me/repo")"#, LOAD];

#[test]
fn temporary_faults_of_the_listing_a_small_file_and_a_large_file_are_retried() {
    use Fault::*;
    for faults in [[Status(408), Status(500)], [Status(429), Status(503)], [Close, Truncate], [Corrupt, Corrupt]] {
        let hub = Hub::start(encoder_files("roberta"));
        for ending in ["revision/main", "tokenizer.json", WEIGHTS] {
            hub.fail(ending, &faults);
        }
        assert!(notices(hub.run(LOAD)).contains("Trying the download again"), "{faults:?}");
        assert_cached(&hub);
        assert_eq!([hub.transfers("tokenizer.json").len(), hub.transfers(WEIGHTS).len()], [3, 3], "{faults:?}");
    }
}

#[test]
fn a_lasting_fault_is_reported_caches_nothing_and_does_not_affect_the_next_run() {
    for (file, fault, cause) in [
        ("tokenizer.json", Fault::Status(429), "a rate limit was reached"),
        ("tokenizer.json", Fault::Corrupt, "wrong checksum"),
        (WEIGHTS, Fault::Status(502), "answered 502 Bad Gateway (tried 4 times)"),
        (WEIGHTS, Fault::Truncate, "was cut off after"),
        (WEIGHTS, Fault::Extend, "wrong checksum"),
    ] {
        let hub = Hub::start(encoder_files("roberta"));
        hub.fail(file, &[fault; 4]);
        let output = hub.run(LOAD);
        output.fails(1, cause);
        assert!(!output.stderr.contains("Signature"), "{output:?}");
        assert_eq!(hub.cached(file), None);
        hub.run(LOAD).ok();
        assert_cached(&hub);
    }
}

#[test]
fn retry_after_is_obeyed_unless_it_is_very_long() {
    let hub = Hub::start(encoder_files("roberta"));
    hub.fail("tokenizer.json", &[Fault::RateLimit(7200), Fault::RateLimit(2)]);
    hub.run(LOAD).fails(1, "asks to try again in 7,200 seconds");
    assert!(notices(hub.run(LOAD)).contains("again in 2 seconds, because a rate limit was reached"));
    let transfers = hub.transfers("tokenizer.json");
    assert!(transfers[2].time - transfers[1].time >= Duration::from_secs(2));
}

#[test]
fn a_stalled_response_times_out_and_is_retried() {
    let hub = Hub::start(encoder_files("roberta"));
    hub.fail("revision/main", &[Fault::Stall]);
    hub.fail(WEIGHTS, &[Fault::StallInBody]);
    let stderr = notices(run(hub.command(LOAD).env(TIMEOUT, "2")));
    assert!(stderr.contains("timed out while waiting for") && stderr.contains("timed out after"), "{stderr}");
    assert_cached(&hub);
}

#[test]
fn only_a_missing_network_makes_a_resource_unavailable() {
    let closed = ClosedPort::new();
    for code in &EVERY_KIND[..2] {
        assert_eq!(run(&mut command(&Sandbox::new(), &closed.url, &["-e", code])).ok(), "false");
    }
    run(&mut command(&Sandbox::new(), &closed.url, &["-e", LOAD])).fails(1, "there is no connection to 127.0.0.1");

    for (fault, cause, requests) in [
        (Fault::RateLimit(0), "a rate limit was reached", 4),
        (Fault::Status(404), "answered 404", 1),
        (Fault::Status(403), "answered 403", 1),
        (Fault::Close, "the request to 127.0.0.1", 4),
    ] {
        for code in EVERY_KIND {
            let server = Server::start(move |_| Response::new(200, "").with_fault(fault));
            run(&mut command(&Sandbox::new(), &server.url, &["-e", code])).fails(1, cause);
            // If a dataset's Parquet copy is not accessible, one more request asks whether the dataset exists.
            let lookups = usize::from(requests == 1 && code.contains("hf://"));
            assert_eq!(server.requests().len(), requests + lookups, "{fault:?}, {code}");
        }
    }
}

#[test]
fn a_server_that_never_answers_is_not_a_missing_network() {
    let server = Server::start(|_| Response::new(200, "").with_fault(Fault::Stall));
    run(command(&Sandbox::new(), &server.url, &["-e", EVERY_KIND[0]]).env(TIMEOUT, "1")).fails(1, "timed out");
}

#[test]
fn a_blocked_cdn_is_named_and_is_not_a_missing_network() {
    let hub = Hub::start(crate::downloads::hub::dataset_files(&["default/train/0000"]));
    let closed = ClosedPort::new();
    hub.state.lock().unwrap().cdn_url = closed.url.clone();
    let cdn = closed.url.trim_start_matches("http://");
    hub.run(EVERY_KIND[1]).fails(1, &format!("there is no connection to {cdn}"));
    let attempts = hub.server.requests().into_iter().filter(|request| request.method == "GET");
    assert_eq!(attempts.filter(|request| request.path.ends_with("0000.parquet")).count(), 4);
}

#[test]
fn a_proxy_that_refuses_is_an_error_and_an_unreachable_proxy_is_named() {
    let sandbox = Sandbox::new();
    let closed = ClosedPort::new();
    let through_proxy = |proxy: &str| {
        let mut command = command(&sandbox, &closed.url.replace("http:", "https:"), &["-e", LOAD]);
        run(command.env("HTTPS_PROXY", proxy).env_remove("NO_PROXY").env_remove("no_proxy"))
    };
    let refusing = Server::start(|_| Response::new(403, ""));
    through_proxy(&refusing.url).fails(1, "tunnel");
    assert_eq!(Vec::from_iter(refusing.requests().into_iter().map(|request| request.method)), ["CONNECT"; 4]);
    through_proxy(&closed.url).fails(1, "there is no connection to the proxy 127.0.0.1");
}

#[test]
fn an_untrusted_certificate_is_reported_as_such() {
    let server = Server::start_https(|_| Response::new(404, ""));
    for code in EVERY_KIND {
        let output = run(&mut command(&Sandbox::new(), &server.url, &["-e", code]));
        output.fails(1, "the certificate of 127.0.0.1");
        output.fails(1, "is not trusted");
    }
    assert!(server.requests().is_empty());
    if cfg!(target_os = "linux") {
        let sandbox = Sandbox::new();
        let mut trusting = command(&sandbox, &server.url, &["-e", LOAD]);
        run(trusting.env("SSL_CERT_FILE", crate::downloads::server::CERTIFICATE)).fails(1, "answered 404");
    }
}

#[test]
fn a_redirect_loop_and_wrong_settings_are_errors() {
    let sandbox = Sandbox::new();
    let server = Server::start(|request| Response::new(302, "").header("Location", &request.path));
    run(&mut command(&sandbox, &server.url, &["-e", LOAD])).fails(1, "redirects more than 10 times");
    run(&mut command(&sandbox, "no-scheme", &["-e", LOAD])).fails(1, "HF_ENDPOINT: `no-scheme` is not an address");
    run(command(&sandbox, &server.url, &["-e", LOAD]).env(TIMEOUT, "0")).fails(1, "whole number of seconds");
    run(command(&sandbox, &server.url, &["-e", LOAD]).env("HF_TOKEN", "a\nb")).fails(1, "Check HF_TOKEN");
}

/// Outside the REPL, the process also exits a second after Ctrl-C if the wait does not end, but it then prints nothing.
#[cfg(unix)]
#[test]
fn ctrl_c_ends_the_wait_for_a_response_a_body_and_a_retry() {
    use std::process::{Command, Stdio};

    for fault in [Fault::Stall, Fault::StallInBody, Fault::RateLimit(300)] {
        let hub = Hub::start(encoder_files("roberta"));
        hub.fail(WEIGHTS, &[fault]);
        let child = hub.command(LOAD).env(TIMEOUT, "300").stderr(Stdio::piped()).spawn().unwrap();
        crate::downloads::server::wait_until(|| !hub.cdn.requests().is_empty());
        std::thread::sleep(Duration::from_millis(200));
        assert!(Command::new("sh").arg("-c").arg(format!("kill -INT {}", child.id())).status().unwrap().success());
        crate::program::Output::from(child.wait_with_output().unwrap()).fails(130, "interrupted");
        assert_eq!(hub.cached(WEIGHTS), None);
    }
}
