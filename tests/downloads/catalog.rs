//! The catalog's files, from a mirror.

use std::fs;
use std::path::Path;

use super::{command, notices, run};
use crate::downloads::server::{ClosedPort, Fault, Response, Server, wait_until};
use crate::program::Sandbox;

const FRAMENET_BYTES: usize = 3_513_929;
const PAPER: &[&str] = &["scripts/paper.rhai"];

/// Text of the same size as the real `framenet.txt`.
fn wrong_framenet() -> Vec<u8> {
    b"good fine\n".iter().copied().cycle().take(FRAMENET_BYTES).collect()
}

#[test]
fn a_killed_download_leaves_no_file_and_the_next_one_deletes_its_remains() {
    let sandbox = Sandbox::new();
    let stalling = Server::start(|_| Response::new(200, wrong_framenet()).with_fault(Fault::StallInBody));
    let mut child = command(&sandbox, &stalling.url, &["data", "fetch", "framenet"]).spawn().unwrap();
    let has_content = || {
        let entries = fs::read_dir(sandbox.cache().join("downloads/framenet")).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.metadata().ok()).any(|metadata| metadata.len() > 0)
    };
    wait_until(has_content);
    child.kill().unwrap();
    child.wait().unwrap();
    sandbox.run(&["-e", r#"lexicon("framenet")"#]).fails(1, "framenet is not on this machine");

    let empty = Server::start(|_| Response::new(404, ""));
    run(&mut command(&sandbox, &empty.url, &["data", "fetch", "framenet"])).fails(1, "answered 404");
    assert!(!has_content());
}

#[test]
fn a_damaged_file_in_the_cache_is_not_used_and_is_requested_again() {
    let sandbox = Sandbox::new();
    let path = sandbox.cache().join("downloads/framenet/framenet.txt");
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, wrong_framenet()).unwrap();
    let load = ["-e", r#"lexicon("framenet")"#];
    sandbox.run(&load).fails(1, "framenet is incomplete or damaged");

    let mirror = Server::start(|_| Response::new(404, ""));
    run(&mut command(&sandbox, &mirror.url, &load)).fails(1, "framenet.txt is damaged, so it is downloaded again");
    assert_eq!(mirror.requests()[0].path, "/framenet/framenet.txt");
}

#[test]
fn the_paper_does_not_fall_back_to_the_samples_if_a_server_answered() {
    let sandbox = Sandbox::new();
    for (server, cause) in [
        (Server::start(|_| Response::new(200, "wrong")), "wrong checksum"),
        (Server::start(|_| Response::new(200, "").with_fault(Fault::RateLimit(0))), "rate limit"),
        (Server::start(|_| Response::new(404, "")), "answered 404"),
        (Server::start_https(|_| Response::new(404, "")), "is not trusted"),
    ] {
        run(&mut command(&sandbox, &server.url, PAPER)).fails(1, cause);
    }
    assert!(!sandbox.path("results/paper-sample.json").exists());
}

#[test]
fn the_paper_does_not_fall_back_to_the_samples_if_data_is_incomplete() {
    let sandbox = Sandbox::new();
    sandbox.write("data/sst/train.txt", "(3 (2 a) (3 joy))\n");
    sandbox.run(&["scripts/paper.rhai", "--data-dir", "data"]).fails(1, "sst-fine is incomplete");

    fs::create_dir_all(sandbox.cache().join("downloads/sst")).unwrap();
    fs::write(sandbox.cache().join("downloads/sst/dev.txt"), "(3 (2 a) (3 joy))\n").unwrap();
    sandbox.run(PAPER).fails(1, "sst-fine is incomplete");
    assert!(!sandbox.path("results/paper-sample.json").exists());
}

#[test]
fn the_paper_chooses_the_samples_if_there_is_no_network() {
    let closed = ClosedPort::new();
    let code = "paper::needs_samples(paper::benchmarks())";
    assert_eq!(run(&mut command(&Sandbox::new(), &closed.url, &["-e", code])).ok(), "true");
}

#[test]
fn an_unavailable_benchmark_names_its_url_and_folder() {
    let output = Sandbox::new().run(&["-e", r#"dataset("sst-fine")"#]);
    output.fails(1, "https://raw.githubusercontent.com/jerbarnes/sota_sentiment/");
    output.fails(1, "folder sst/");
    let closed = ClosedPort::new();
    run(&mut command(&Sandbox::new(), &closed.url, &["data", "fetch", "opener"])).fails(1, "no connection");
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_real_files_are_downloaded_once_and_again_when_damaged() {
    let data = std::env::var("SENTSH_DATA").unwrap();
    let mirror =
        Server::start(move |request| Response::new(200, fs::read(Path::new(&data).join(&request.path[1..])).unwrap()));
    let sandbox = Sandbox::new();
    let names = ["sst-fine", "sst-binary", "opener", "sentube-a", "sentube-t", "semeval", "ppdb-xl", "framenet"];
    run(command(&sandbox, &mirror.url, &["data", "fetch"]).args(names)).ok();
    assert_eq!(mirror.requests().len(), 32);
    // FrameNet has 10,822 lines, and 7,855 distinct headwords that have a neighbour.
    assert_eq!(sandbox.eval(r#"[dataset("opener").test.len, lexicon("framenet").len]"#), "[743, 7855]");

    let damaged = sandbox.cache().join("downloads/opener/dev/neg.txt");
    let original = fs::read(&damaged).unwrap();
    fs::write(&damaged, original.to_ascii_uppercase()).unwrap();
    let load = ["-e", r#"dataset("opener")"#];
    sandbox.run(&load).fails(1, "opener is incomplete or damaged");
    assert!(notices(run(&mut command(&sandbox, &mirror.url, &load))).contains("neg.txt is damaged"));
    assert_eq!(fs::read(&damaged).unwrap(), original);
    assert_eq!(mirror.requests().len(), 33);

    sandbox.ok(&["data", "clean", "--all"]);
    assert_eq!(sandbox.eval(r#"available("opener")"#), "false");
}
