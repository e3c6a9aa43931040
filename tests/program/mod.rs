//! Runs the `sentsh` binary in a temporary folder, with an empty cache, no data folder and no network.

use std::path::PathBuf;
use std::process::Command;

pub struct Sandbox(tempfile::TempDir);

#[derive(Debug)]
pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Output { status: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Output {
    /// Asserts that the run succeeded, and returns its standard output.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{}{}", self.stdout, self.stderr);
        self.stdout.trim_end().into()
    }

    /// Asserts that the run ended with `status` and a message that contains `expected`.
    #[track_caller]
    pub fn fails(&self, status: i32, expected: &str) {
        assert!(self.status == status && self.stderr.contains(expected), "expected `{expected}`, got {self:#?}");
    }
}

impl Sandbox {
    pub fn new() -> Sandbox {
        let sandbox = Sandbox(tempfile::tempdir().unwrap());
        std::fs::create_dir(sandbox.path("")).unwrap();
        sandbox
    }

    /// A path in the working folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("work").join(name)
    }

    pub fn cache(&self) -> PathBuf {
        self.0.path().join("cache")
    }

    /// The program without `--offline`, for tests that have a server of their own.
    pub fn online(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sentsh"));
        command.args(args).current_dir(self.path("")).env("SENTSH_CACHE", self.cache());
        command.env("HOME", self.0.path()).env("RUST_BACKTRACE", "0");
        for variable in [
            "SENTSH_DATA",
            "SENTSH_MEMORY",
            "SENTSH_MIRROR",
            "HF_ENDPOINT",
            "HF_HOME",
            "HF_HUB_CACHE",
            "HF_HUB_OFFLINE",
            "HF_TOKEN",
            "HF_TOKEN_PATH",
            "HUGGINGFACE_HUB_CACHE",
            "XDG_CACHE_HOME",
            "XDG_DATA_HOME",
            "XDG_STATE_HOME",
        ] {
            command.env_remove(variable);
        }
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        self.online(&[&["--offline"], args].concat())
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.command(args).output().unwrap().into()
    }

    /// Runs with `input` on standard input.
    pub fn pipe(&self, args: &[&str], input: impl Into<Vec<u8>>) -> Output {
        assert_cmd::Command::from_std(self.command(args)).write_stdin(input).output().unwrap().into()
    }

    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        self.run(args).ok()
    }

    #[track_caller]
    pub fn eval(&self, code: &str) -> String {
        self.ok(&["-e", code])
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// The `runs` array of a saved results file.
    pub fn runs(&self, name: &str) -> Vec<serde_json::Value> {
        serde_json::from_str::<serde_json::Value>(&self.read(name)).unwrap()["runs"].as_array().unwrap().clone()
    }
}
