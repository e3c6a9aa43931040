//! Models of the hub: the download, sentsh's cache, and the cache and settings of Hugging Face's libraries.

use std::fs;
use std::process::Stdio;

use super::{notices, run};
use crate::downloads::hub::{COMMIT, Hub, NEWER_COMMIT, SHA256_COMMIT, TOKEN, encoder_files};
use crate::downloads::server::Fault;

pub const LOAD: &str = r#"encoder("me/repo")"#;
pub const WEIGHTS: &str = "model.safetensors";

#[track_caller]
pub fn assert_cached(hub: &Hub) {
    for (file, content) in &hub.state.lock().unwrap().files {
        assert!(hub.cached(file).as_ref() == Some(content), "{file} is missing or wrong");
    }
}

#[test]
fn a_model_is_downloaded_once_through_the_cdn_and_then_works_offline() {
    let hub = Hub::start(encoder_files("bert"));
    hub.run_offline(LOAD).fails(1, "because --offline is set. Run once with the network");
    assert!(hub.server.requests().is_empty());

    let size = hub.state.lock().unwrap().files[WEIGHTS].len() as f64 / 1000.0;
    assert!(notices(hub.run(LOAD)).contains(&format!("Downloading me/repo ({size:.2} kB)")));
    assert_cached(&hub);
    assert_eq!(hub.cdn.requests().len(), 1);
    let requests = hub.server.requests();
    assert!(requests.iter().all(|request| request.method != "POST" && request.path.contains("/me/repo/")));

    assert_eq!(hub.run(LOAD).ok(), LOAD);
    assert_eq!(hub.run_offline(LOAD).ok(), LOAD);
    assert_eq!(hub.server.requests().len(), requests.len());
}

#[test]
fn the_files_of_dense_modules_are_downloaded() {
    let mut files = encoder_files("dense");
    for file in ["2_Dense/config.json", "2_Dense/model.safetensors", "3_Dense/config.json", "3_Dense/pytorch_model.bin"]
    {
        let path = format!("{}/tests/fixtures/encoders/dense/{file}", env!("CARGO_MANIFEST_DIR"));
        files.insert(file.into(), fs::read(path).unwrap());
    }
    let hub = Hub::start(files);
    assert_eq!(hub.run(LOAD).ok(), LOAD);
    assert_cached(&hub);
}

#[test]
fn wrong_names_and_unsupported_models_are_errors_before_the_weights_are_downloaded() {
    let hub = Hub::start(encoder_files("roberta"));
    hub.run(r#"encoder("me/absent")"#).fails(1, "the hub has no such model");
    hub.run(r#"encoder("./absent")"#).fails(1, "there is no folder ./absent");
    hub.state.lock().unwrap().files.remove("tokenizer.json");
    hub.run(LOAD).fails(1, "tokenizer.json");
    hub.state.lock().unwrap().files.insert("config.json".into(), br#"{"model_type": "gpt2"}"#.into());
    hub.run(LOAD).fails(1, "`gpt2` is not supported");
    assert!(hub.cdn.requests().is_empty());
}

#[test]
fn the_token_goes_to_the_hub_and_never_to_the_cdn() {
    for from_file in [false, true] {
        let hub = Hub::start(encoder_files("roberta"));
        hub.state.lock().unwrap().is_private = true;
        hub.run(LOAD).fails(1, "set HF_TOKEN");
        let mut command = hub.command(LOAD);
        if from_file {
            hub.sandbox.write("hf/token", format!("{TOKEN}\n"));
        } else {
            command.env("HF_TOKEN", TOKEN);
        }
        assert!(!notices(run(&mut command)).contains(TOKEN));
        assert_eq!(Vec::from_iter(hub.cdn.requests().into_iter().map(|request| request.authorization)), [None]);
    }
}

#[test]
fn an_expired_token_blocks_only_a_private_model() {
    let hub = Hub::start(encoder_files("bert"));
    hub.state.lock().unwrap().is_private = true;
    run(hub.command(LOAD).env("HF_TOKEN", "expired")).fails(1, "Invalid credentials");
    hub.state.lock().unwrap().is_private = false;
    let stderr = notices(run(hub.command(LOAD).env("HF_TOKEN", "expired")));
    assert_eq!(stderr.matches("The hub rejected your token").count(), 1, "{stderr}");
    assert_cached(&hub);
}

#[test]
fn a_sha256_repository_is_downloaded_and_verified() {
    for has_sha256 in [true, false] {
        let hub = Hub::start(encoder_files("bert"));
        hub.state.lock().unwrap().commits = vec![SHA256_COMMIT];
        hub.state.lock().unwrap().has_sha256 = has_sha256;
        hub.fail("tokenizer.json", &[Fault::Corrupt]);
        hub.fail(WEIGHTS, &[if has_sha256 { Fault::Corrupt } else { Fault::Extend }]);
        hub.run(LOAD).ok();
        assert_eq!([hub.transfers("tokenizer.json").len(), hub.transfers(WEIGHTS).len()], [2, 2]);
        for (file, content) in encoder_files("bert") {
            assert!(fs::read(hub.model_folder().join("snapshots").join(SHA256_COMMIT).join(file)).unwrap() == content);
        }
        assert_eq!(hub.run_offline(LOAD).ok(), LOAD);
    }
}

#[test]
fn an_address_can_pin_the_revision_of_a_model() {
    let hub = Hub::start(encoder_files("bert-classifier"));
    hub.state.lock().unwrap().commits.push(NEWER_COMMIT);
    hub.run(r#"encoder("hf://me/repo")"#).ok();
    assert_eq!(hub.cached(WEIGHTS), None, "the main branch is at the newer commit");
    let pinned = format!(r#"classifier("hf://models/me/repo@{COMMIT}").labels.len"#);
    assert_eq!(hub.run(&pinned).ok(), "5");
    assert_cached(&hub);
    assert_eq!(hub.run_offline(&pinned).ok(), "5");
    hub.run(r#"encoder("hf://me/repo@v9")"#).fails(1, "no branch, tag or commit `v9`");
    hub.run(r#"encoder("hf://me/repo/onnx")"#).fails(1, "remove the path");
    hub.run(r#"encoder("hf://datasets/me/repo")"#).fails(1, "expected one of the hub's models");
}

#[test]
fn hf_hub_offline_forbids_requests() {
    let hub = Hub::start(encoder_files("roberta"));
    for value in ["1", "TRUE"] {
        run(hub.command(LOAD).env("HF_HUB_OFFLINE", value)).fails(1, "HF_HUB_OFFLINE is set");
    }
    run(hub.command(r#"dataset("hf://me/repo")"#).env("HF_HUB_OFFLINE", "1")).fails(1, "HF_HUB_OFFLINE is set");
    assert!(hub.server.requests().is_empty());
    run(hub.command(LOAD).env("HF_HUB_OFFLINE", "0")).ok();
    run(hub.command(LOAD).env("HF_HUB_OFFLINE", "1")).ok();
}

#[test]
fn a_damaged_file_is_downloaded_again_from_the_same_commit() {
    let hub = Hub::start(encoder_files("roberta"));
    hub.run(LOAD).ok();
    hub.state.lock().unwrap().commits.push(NEWER_COMMIT);
    let path = hub.model_folder().join("snapshots").join(COMMIT).join(WEIGHTS);
    let mut weights = fs::read(&path).unwrap();
    *weights.last_mut().unwrap() ^= 1;
    fs::write(&path, weights).unwrap();

    hub.run_offline(LOAD).fails(1, "model.safetensors is missing or damaged");
    assert!(notices(hub.run(LOAD)).contains("model.safetensors is damaged, so it is downloaded again"));
    assert_cached(&hub);
    assert_eq!([hub.transfers(WEIGHTS).len(), hub.transfers("tokenizer.json").len()], [2, 1]);

    fs::remove_file(&path).unwrap();
    hub.state.lock().unwrap().commits.remove(0);
    hub.run(LOAD).ok();
    assert!(hub.model_folder().join("snapshots").join(NEWER_COMMIT).join(WEIGHTS).exists());
}

#[test]
fn several_processes_that_share_a_cache_download_a_model_once() {
    let hub = Hub::start(encoder_files("roberta"));
    let spawn = |_| hub.command(LOAD).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    for mut child in Vec::from_iter((0..4).map(spawn)) {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(hub.transfers(WEIGHTS).len(), 1);
}

#[cfg(unix)]
mod hugging_face_layout {
    use super::*;
    use crate::downloads::hub::write_hf_layout;

    const IN_HF_HOME: &str = "hf/hub/models--me--repo";

    /// Version 0.1.0 used Hugging Face's layout, with a manifest that has no checksums.
    fn write_old_cache(hub: &Hub, replaced: &[(&str, &str)]) {
        let files = encoder_files("roberta");
        write_hf_layout(&hub.model_folder(), &files, replaced);
        let lines = files.keys().map(|file| format!("models--me--repo/snapshots/{COMMIT}/{file}\n"));
        fs::write(hub.model_folder().with_extension("txt"), String::from_iter(lines)).unwrap();
    }

    #[test]
    fn an_intact_cache_of_the_previous_version_works_offline() {
        let hub = Hub::start(encoder_files("roberta"));
        write_old_cache(&hub, &[]);
        assert_eq!(hub.run_offline(LOAD).ok(), LOAD);
    }

    #[test]
    fn an_error_page_that_was_cached_as_the_tokenizer_is_replaced() {
        let hub = Hub::start(encoder_files("roberta"));
        write_old_cache(&hub, &[("tokenizer.json", r#"{"error": "Too many requests"}"#)]);
        hub.run(LOAD).ok();
        assert_cached(&hub);
        assert!(hub.cdn.requests().is_empty());
        hub.run_offline(LOAD).ok();
    }

    #[test]
    fn a_complete_model_in_hf_home_or_hf_hub_cache_needs_no_request() {
        let hub = Hub::start(encoder_files("bert"));
        write_hf_layout(&hub.sandbox.path(IN_HF_HOME), &encoder_files("bert"), &[]);
        for absent in ["tokenizer_config.json", "config_sentence_transformers.json"] {
            hub.sandbox.write(&format!("{IN_HF_HOME}/.no_exist/{COMMIT}/{absent}"), "");
        }
        assert_eq!(notices(hub.run(LOAD)), "");
        fs::rename(hub.sandbox.path("hf/hub"), hub.sandbox.path("elsewhere")).unwrap();
        hub.run_offline(LOAD).fails(1, "is not in the cache");
        run(hub.command(LOAD).env("HF_HUB_CACHE", hub.sandbox.path("elsewhere"))).ok();
        assert!(hub.server.requests().is_empty());
    }

    #[test]
    fn a_model_that_transformers_downloaded_gets_its_pooling_files_and_keeps_its_weights() {
        let hub = Hub::start(encoder_files("bert"));
        hub.state.lock().unwrap().commits.push(NEWER_COMMIT);
        let mut files = encoder_files("bert");
        files.retain(|file, _| ["config.json", "tokenizer.json", WEIGHTS].contains(&file.as_str()));
        write_hf_layout(&hub.sandbox.path(IN_HF_HOME), &files, &[]);

        assert!(notices(hub.run_offline(LOAD)).contains("cannot check whether the model also has"));
        assert_eq!(notices(hub.run(LOAD)), "");
        assert_cached(&hub);
        assert!(hub.cdn.requests().is_empty());
        assert!(!hub.sandbox.path(&format!("{IN_HF_HOME}/snapshots/{COMMIT}/modules.json")).exists());
    }

    #[test]
    fn a_damaged_file_in_hf_home_is_neither_used_nor_changed() {
        let hub = Hub::start(encoder_files("roberta"));
        write_hf_layout(&hub.sandbox.path(IN_HF_HOME), &encoder_files("roberta"), &[(WEIGHTS, "damaged")]);
        assert!(notices(hub.run(LOAD)).contains("is damaged, so it is not used"));
        assert_cached(&hub);
        assert_eq!(hub.sandbox.read(&format!("{IN_HF_HOME}/snapshots/{COMMIT}/{WEIGHTS}")), "damaged");
    }
}
