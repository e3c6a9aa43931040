//! Chooses between the CPU and a GPU.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use sentsh_runtime::{Device, Result, bail, cache, memory, notice};

use crate::Ops;
use crate::check::{Verdict, check_gpu};
use crate::cuda::{Card, Kernels};

/// A job's estimated memory is multiplied by this on a GPU, where no operation works in place and attention is padded.
const GPU_MEMORY_FACTOR: usize = 2;
/// The environment variable for the number of hardware queues, which is at most 32.
const HARDWARE_QUEUES: &str = "CUDA_DEVICE_MAX_CONNECTIONS";

/// The kinds of work that `--device auto` distinguishes, from the least to the most demanding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    /// Everything except transformers. Launching its small kernels can cost more than a GPU saves, so it stays on the
    /// CPU.
    Light,
    /// Encoding and fine-tuning. They spend their time in large matrix products, so they use the GPU if there is one.
    Transformer,
}

/// A GPU that may be used.
struct Gpu {
    card: &'static Card,
    fused_kernels: bool,
}

impl Gpu {
    fn create_ops(&self) -> crate::Result<Ops> {
        let stream = self.card.stream()?;
        let device = stream.device().clone();
        Ok(if self.fused_kernels { Ops::new(Kernels::new(stream)) } else { Ops::portable_on_stream(device, stream) })
    }
}

/// What a [`Device`] stands for on this machine.
pub trait Hardware: Copy {
    /// Fails if this is a GPU that is not available, or that does not pass its check.
    fn check(self) -> Result<()>;

    /// The operations for one kind of work. On a GPU they own a CUDA stream until they are dropped.
    #[doc(hidden)]
    fn ops(self, work: Work) -> Result<Ops>;

    /// Describes the hardware that does this kind of work, for cache keys and reports.
    #[doc(hidden)]
    fn description(self, work: Work) -> String;

    /// How many of these jobs may run at once, so that any of them fit together in the free memory of the machine and
    /// of its GPU. Each job is its kind of work and its estimated number of bytes.
    #[doc(hidden)]
    fn jobs_at_once(self, jobs: impl IntoIterator<Item = (Work, usize)>) -> usize;
}

impl Hardware for Device {
    fn check(self) -> Result<()> {
        find_gpu(self, Work::Light).map(drop)
    }

    fn ops(self, work: Work) -> Result<Ops> {
        if cfg!(feature = "cuda")
            && let Device::Auto { fused_kernels } = self
        {
            notice(explain_automatic_choice(work, fused_kernels));
        }
        Ok(match find_gpu(self, work)? {
            Some(gpu) => gpu.create_ops()?,
            None if self == Device::PortableCpu => Ops::portable(),
            None => Ops::fused(),
        })
    }

    fn description(self, work: Work) -> String {
        match find_gpu(self, work) {
            Ok(Some(gpu)) => {
                let kernels = if gpu.fused_kernels { ", fused kernels" } else { "" };
                let scope = if matches!(self, Device::Auto { .. }) { " for transformers" } else { "" };
                format!("cuda ({}{kernels}){scope} with {}", gpu.card.name(), cpu_description())
            }
            _ if self == Device::PortableCpu => format!("{}, portable backend", cpu_description()),
            _ => cpu_description(),
        }
    }

    fn jobs_at_once(self, jobs: impl IntoIterator<Item = (Work, usize)>) -> usize {
        let jobs: Vec<_> = jobs.into_iter().collect();
        let on_host = memory::jobs_at_once(jobs.iter().map(|&(_, bytes)| bytes));
        let get_gpu = |work| find_gpu(self, work).ok().flatten();
        let heaviest = jobs.iter().map(|&(work, _)| work).max().unwrap_or(Work::Light);
        let Some(free) = get_gpu(heaviest).and_then(|gpu| gpu.card.free_memory()) else { return on_host };
        let on_gpu = jobs.iter().map(|&(work, bytes)| get_gpu(work).map_or(0, |_| GPU_MEMORY_FACTOR * bytes));
        memory::jobs_that_fit(on_gpu.collect(), on_host, free, "GPU memory")
    }
}

/// The GPU that `device` uses for this kind of work, if any.
fn find_gpu(device: Device, work: Work) -> Result<Option<Gpu>> {
    match (device, work) {
        (Device::Cuda { ordinal, fused_kernels }, _) => checked_gpu(ordinal, fused_kernels).map(Some),
        (Device::UncheckedCuda { ordinal, fused_kernels }, _) => {
            Ok(Some(Gpu { card: open_card(ordinal)?, fused_kernels }))
        }
        (Device::Auto { fused_kernels }, Work::Transformer) => Ok(checked_gpu(0, fused_kernels).ok()),
        _ => Ok(None),
    }
}

fn explain_automatic_choice(work: Work, fused_kernels: Option<bool>) -> String {
    match work {
        Work::Light => {
            "Models other than transformers run on the CPU. Use `--device cuda` to run them on the GPU.".into()
        }
        Work::Transformer => match checked_gpu(0, fused_kernels) {
            Ok(gpu) => format!("Transformers run on the GPU, {}.", gpu.card.name()),
            Err(error) => format!("Transformers run on the CPU: {error}."),
        },
    }
}

/// The GPU with this number, if it passes its check. A process checks it at most once.
fn checked_gpu(ordinal: usize, wants_fused_kernels: Option<bool>) -> Result<Gpu> {
    static VERDICTS: Mutex<BTreeMap<(usize, bool), Result<Verdict>>> = Mutex::new(BTreeMap::new());
    let card = open_card(ordinal)?;
    let check_fused = wants_fused_kernels != Some(false);
    let check = || {
        let entry = cache::Entry::new("gpu", crate::SOURCE_HASH, &card.identity());
        check_gpu(&entry, check_fused, |fused_kernels| Gpu { card, fused_kernels }.create_ops())
    };
    let mut verdicts = VERDICTS.lock().unwrap_or_else(PoisonError::into_inner);
    let fused_kernels =
        match (wants_fused_kernels, verdicts.entry((ordinal, check_fused)).or_insert_with(check).clone()?) {
            (Some(false), _) | (_, Verdict::NotChecked) => false,
            (_, Verdict::Passed) => true,
            (Some(true), Verdict::Failed(cause)) => {
                bail!("the fused kernels failed their check on {} ({cause})", card.name())
            }
            (None, Verdict::Failed(cause)) => {
                notice(format!("The GPU runs without the fused kernels, because they failed their check ({cause})."));
                false
            }
        };
    Ok(Gpu { card, fused_kernels })
}

/// The GPU with this number. It is opened on first use, and stays open until the process ends.
fn open_card(ordinal: usize) -> Result<&'static Card> {
    static CARDS: Mutex<BTreeMap<usize, Result<&'static Card>>> = Mutex::new(BTreeMap::new());
    let mut cards = CARDS.lock().unwrap_or_else(PoisonError::into_inner);
    cards.entry(ordinal).or_insert_with(|| Card::open(ordinal).map(|card| &*Box::leak(Box::new(card)))).clone()
}

/// Describes the CPU, including its SIMD instruction set, which affects the rounding of sums.
fn cpu_description() -> String {
    let instructions = match pulp::Arch::new() {
        #[cfg(target_arch = "x86_64")]
        pulp::Arch::V4(_) => " AVX-512",
        #[cfg(target_arch = "x86_64")]
        pulp::Arch::V3(_) => " AVX2",
        _ => "",
    };
    format!("cpu ({}{instructions})", std::env::consts::ARCH)
}

/// Sets the environment variables that libraries read: candle would otherwise count the processor's cores again for every
/// matrix product, and the CUDA driver would make streams share eight hardware queues.
///
/// The `sentsh` binary calls this before it starts any thread. It does nothing in a process that has several.
pub fn fix_thread_count(threads: usize) {
    if !std::fs::read_dir("/proc/self/task").is_ok_and(|tasks| tasks.count() == 1) {
        return;
    }
    let mut variables = vec![("RAYON_NUM_THREADS", threads), ("CANDLE_NUM_THREADS", threads)];
    if cfg!(feature = "cuda") && std::env::var_os(HARDWARE_QUEUES).is_none() {
        variables.push((HARDWARE_QUEUES, threads.clamp(8, 32)));
    }
    for (variable, value) in variables {
        // SAFETY: this is the process's only thread, so nothing reads the environment meanwhile.
        unsafe { std::env::set_var(variable, value.to_string()) };
    }
}
