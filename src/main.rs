//! The `sentsh` program.

/// Networks allocate and free megabytes of buffers for every batch. mimalloc reuses those pages. The system allocator
/// would return them to the kernel, which causes page faults in the next batch.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // By default, free pages are returned after a few seconds. That is about one training step of a large encoder.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 15_000);
    sentsh::cli::main()
}
