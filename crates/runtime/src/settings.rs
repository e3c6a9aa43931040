//! The settings that the whole process shares: its threads, its memory, its folders and its access to the network.
//!
//! They decide where data comes from and how fast work is done. The settings that a score depends on, such as the seed,
//! are in [`RunSettings`](crate::RunSettings) instead.

use std::path::PathBuf;
use std::sync::OnceLock;

use crate::{Error, Result, failure};

/// The settings of the process. The default suits a library: it prints nothing and caches no results.
#[derive(Debug, Clone)]
pub struct Settings {
    /// How many threads work at the same time. Results do not depend on it.
    pub threads: usize,
    /// How many bytes of memory may be used. The default is what the system reports.
    pub memory: Option<usize>,
    /// The folders that are searched for named data, in order.
    pub data_dirs: Vec<PathBuf>,
    /// The folder for downloads, trained vectors and finished runs.
    pub cache_dir: PathBuf,
    /// Whether trained vectors and finished runs are cached.
    pub cache: bool,
    /// If true, the network is never used.
    pub offline: bool,
    /// A server that holds the catalog's files as `FOLDER/FILE`. It is used instead of their own URLs.
    pub mirror: Option<String>,
    /// If true, progress and notices are not shown.
    pub quiet: bool,
}

impl Default for Settings {
    /// Reads `SENTSH_DATA`, `SENTSH_CACHE`, `SENTSH_MIRROR` and `SENTSH_MEMORY`.
    fn default() -> Self {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let platform_cache =
            || directories::ProjectDirs::from("", "", "sentsh").map(|dirs| dirs.cache_dir().to_owned());
        Settings {
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            memory: variable(MEMORY_VARIABLE).and_then(|size| gigabytes(&size)),
            data_dirs: variable("SENTSH_DATA").map(|path| std::env::split_paths(&path).collect()).unwrap_or_default(),
            cache_dir: variable("SENTSH_CACHE").map(PathBuf::from).or_else(platform_cache).unwrap_or(".sentsh".into()),
            cache: false,
            offline: false,
            mirror: variable("SENTSH_MIRROR").map(|url| url.to_string_lossy().into_owned()),
            quiet: true,
        }
    }
}

/// Holds [`Settings::memory`], in gigabytes.
const MEMORY_VARIABLE: &str = "SENTSH_MEMORY";

fn gigabytes(size: &std::ffi::OsStr) -> Option<usize> {
    let number: f64 = size.to_str()?.trim_end_matches(['G', 'B', 'g', 'b']).trim().parse().ok()?;
    (number > 0.0).then_some((number * 1e9) as usize)
}

static SETTINGS: OnceLock<Settings> = OnceLock::new();

impl Settings {
    /// Applies these settings to the process. Call it once, before any other call into the library.
    pub fn install(self) -> Result<()> {
        let threads = self.threads;
        if self.memory.is_none() && std::env::var_os(MEMORY_VARIABLE).is_some_and(|size| !size.is_empty()) {
            return Err(Error::Usage(format!("{MEMORY_VARIABLE} must be a number of gigabytes, such as 8 or 0.5")));
        }
        SETTINGS
            .set(self)
            .map_err(|_| failure!("the settings can be installed only once, before any other call into the library"))?;
        // This fails if the host program has already built rayon's pool, which is then used.
        rayon::ThreadPoolBuilder::new().num_threads(threads).build_global().ok();
        Ok(())
    }
}

/// The process's settings.
pub fn settings() -> &'static Settings {
    SETTINGS.get_or_init(Settings::default)
}
