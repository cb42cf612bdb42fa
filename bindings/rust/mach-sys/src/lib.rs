//! The one function of Apple's kernel that mlx-rs calls, for Linux.

pub mod mach_time {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
    use std::time::SystemTime;

    /// Nanoseconds since 1970. mlx-rs seeds each thread's random numbers with this, so no two calls give the same.
    ///
    /// # Safety
    ///
    /// Always safe. The function that it replaces is foreign, so callers have an `unsafe` block.
    pub unsafe fn mach_approximate_time() -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        NEXT.fetch_max(now.as_nanos() as u64, Relaxed);
        NEXT.fetch_add(1, Relaxed)
    }
}
