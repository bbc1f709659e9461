//! Gives freed memory back to the system, so that an idle server holds no more than at its start.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;

/// Work that follows sooner than this will want the memory again.
const IDLE_AFTER: Duration = Duration::from_secs(1);

/// The allocator gives memory back only while it is in use, so it is told to after jobs have run.
pub async fn give_back(mut running: watch::Receiver<usize>) {
    forgo_huge_pages();
    while running.changed().await.is_ok() {
        while let Ok(Ok(())) = timeout(IDLE_AFTER, running.changed()).await {}
        mimalloc::collect(true);
    }
}

/// A few bytes that are still in use would keep a whole huge page.
fn forgo_huge_pages() {
    mimalloc::option_set_enabled(mimalloc::sys::mi_option_allow_thp, false);
    // The option comes too late for the address space that the allocator has already reserved.
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_thp_disable(true);
}
