//! Fallible allocation, on huge pages where the system offers them.

use std::mem::MaybeUninit;

use kohort_core::{AllocationHook, HeapMemory};

/// The core's memory in this program.
pub type Heap = HeapMemory<HugePages>;

/// Requests huge pages for each allocation of the core.
pub struct HugePages;

impl AllocationHook for HugePages {
    fn on_allocate<T>(allocation: &mut [MaybeUninit<T>]) {
        request_huge_pages(allocation);
    }
}

/// Allocates an empty `Vec` for `capacity` items. Returns `None` if the allocation fails.
#[cold]
pub fn allocate_with_capacity<T>(capacity: usize) -> Option<Vec<T>> {
    let mut buffer = Vec::new();
    buffer.try_reserve_exact(capacity).ok()?;
    request_huge_pages(buffer.spare_capacity_mut());
    Some(buffer)
}

/// Allocates `len` zeros. Returns `None` if the allocation fails.
///
/// No page is touched, so each comes from the NUMA node of the thread that first writes to it.
#[cold]
pub(crate) fn allocate_zeroed<T: bytemuck::Zeroable>(len: usize) -> Option<Vec<T>> {
    let mut buffer = bytemuck::allocation::try_zeroed_vec(len).ok()?;
    request_huge_pages(&mut buffer);
    Some(buffer)
}

#[cfg(not(target_os = "linux"))]
fn request_huge_pages<T>(_: &mut [T]) {}

#[cfg(target_os = "linux")]
#[expect(
    unsafe_code,
    reason = "a system call; huge pages avoid TLB misses in large tables"
)]
fn request_huge_pages<T>(memory: &mut [T]) {
    const HUGE_PAGE_BYTES: usize = 2 << 20;
    let start = memory.as_mut_ptr().cast::<u8>();
    let padding = start.align_offset(HUGE_PAGE_BYTES);
    let len = size_of_val(memory).saturating_sub(padding) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    if len > 0 {
        // SAFETY: the range lies within `memory`, and this advice changes no content. A failure
        // only costs speed.
        let _ = unsafe {
            rustix::mm::madvise(
                start.add(padding).cast(),
                len,
                rustix::mm::Advice::LinuxHugepage,
            )
        };
    }
}
