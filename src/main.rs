//! The `sipql` command. It is in the library, so that the Python package has it too.

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    sipql::run_command(std::env::args_os()).into()
}
