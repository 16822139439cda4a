//! Keeping the daemons' resident memory small.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};

const LARGE: usize = 128 << 10;
/// More free memory than this, at the end of the heap, is given back at once.
const KEPT: i32 = 8 << 20;

/// The system's allocator, but a large zeroed block is not resident until it is used. sled has about a hundred
/// tables of 512 KB that stay nearly empty.
pub struct LazyZeroAlloc;

// SAFETY: every call goes to the system's allocator with the caller's own arguments.
unsafe impl GlobalAlloc for LazyZeroAlloc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        let block = unsafe { System.alloc_zeroed(layout) };
        if layout.size() >= LARGE && !block.is_null() {
            let page = rustix::param::page_size();
            let skipped = block.align_offset(page);
            let whole_pages = layout.size().saturating_sub(skipped) / page * page;
            // SAFETY: the pages lie inside the block, which is zero, and they read as zero after this too.
            unsafe { libc::madvise(block.wrapping_add(skipped).cast(), whole_pages, libc::MADV_DONTNEED) };
        }
        block
    }
}

/// Has glibc keep one heap for all threads, and use freed memory again until [`release`]. Fresh pages for each long
/// list, each batch of a flood and each commit would cost a fifth of their time.
pub fn configure() {
    #[cfg(target_env = "gnu")]
    // SAFETY: mallopt has no preconditions.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, KEPT / 2);
        libc::mallopt(libc::M_TRIM_THRESHOLD, KEPT);
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// Gives freed memory back to the system, which the allocator would otherwise keep after a burst.
pub fn release() {
    #[cfg(target_env = "gnu")]
    // SAFETY: malloc_trim has no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}
