//! The `sipql` command: scripts, the REPL and the server, built on the library's public API alone.

mod cli;
mod lexer;
mod process;
#[cfg(feature = "server")]
mod server;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// With this much, the library need not map a deep stack for each statement. It is address space.
const STACK_BYTES: usize = 256 << 20;

fn main() -> std::process::ExitCode {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !sipql::is_panic_handled() {
            report(panic);
        }
    }));
    stacker::grow(STACK_BYTES, cli::main).into()
}
