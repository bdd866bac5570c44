//! Redirecting a shared library's indirect calls of a function.
//!
//! A virtual method is called through a pointer in a vtable, and another library's function through
//! a pointer in the global offset table. Both tables are data, so no code is modified. Unlike
//! symbol interposition, this also works for a library that is linked with `-Bsymbolic-functions`,
//! as Ubuntu's are.

#![expect(unsafe_code, reason = "a foreign interface")]

use std::ffi::{c_int, c_void};
use std::ops::Range;

use kohort_model::{Context, Result};
use rustix::mm::{MprotectFlags, mprotect};

/// The address ranges of one loaded library.
#[derive(Default)]
pub struct DataSegments {
    /// The initialized data, which contains the tables.
    writable: Vec<Range<usize>>,
    /// The pages of `writable` that the loader made read-only after relocation.
    read_only: Range<usize>,
}

struct SegmentSearch {
    address: usize,
    segments: Option<DataSegments>,
}

unsafe extern "C" fn visit_library(
    library: *mut libc::dl_phdr_info,
    _: usize,
    search: *mut c_void,
) -> c_int {
    // SAFETY: the loader passes a valid description, and the pointer that `DataSegments::find` gave
    // it.
    let (library, search) = unsafe { (&*library, &mut *search.cast::<SegmentSearch>()) };
    // SAFETY: the description has `dlpi_phnum` program headers.
    let headers =
        unsafe { std::slice::from_raw_parts(library.dlpi_phdr, library.dlpi_phnum.into()) };
    let mut segments = DataSegments::default();
    let mut contains_address = false;
    for header in headers {
        let start = (library.dlpi_addr + header.p_vaddr) as usize;
        if header.p_type == libc::PT_LOAD {
            let range = start..start + header.p_filesz as usize;
            contains_address |= range.contains(&search.address);
            segments
                .writable
                .extend((header.p_flags & libc::PF_W != 0).then_some(range));
        } else if header.p_type == libc::PT_GNU_RELRO {
            // SAFETY: this only returns a number.
            let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
            // The loader rounds both ends down.
            let page_mask = !(page_size - 1);
            segments.read_only = start & page_mask..(start + header.p_memsz as usize) & page_mask;
        }
    }
    search.segments = contains_address.then_some(segments);
    contains_address.into()
}

impl DataSegments {
    /// Finds the segments of the library that defines `function`.
    pub fn find(function: *const ()) -> Result<Self> {
        let mut search = SegmentSearch {
            address: function.addr(),
            segments: None,
        };
        // SAFETY: `search` outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(visit_library), (&raw mut search).cast()) };
        search
            .segments
            .context("the library has no program headers")
    }

    /// Replaces every pointer to `original` by one to `replacement`.
    ///
    /// # Safety
    ///
    /// The two functions must have the same signature, and no other thread may be running the
    /// library's code.
    pub unsafe fn redirect_calls(&self, original: *const (), replacement: *const ()) -> Result<()> {
        const POINTER_SIZE: usize = size_of::<*const ()>();
        self.protect_tables(MprotectFlags::READ | MprotectFlags::WRITE)?;
        for range in &self.writable {
            for index in range.start.div_ceil(POINTER_SIZE)..range.end / POINTER_SIZE {
                let slot = std::ptr::with_exposed_provenance_mut::<*const ()>(index * POINTER_SIZE);
                // SAFETY: the slot is aligned, and lies in a segment that is writable now.
                unsafe {
                    if *slot == original {
                        *slot = replacement;
                    }
                }
            }
        }
        self.protect_tables(MprotectFlags::READ)
    }

    fn protect_tables(&self, flags: MprotectFlags) -> Result<()> {
        let start = std::ptr::with_exposed_provenance_mut(self.read_only.start);
        // SAFETY: these are whole pages of the library, and they stay readable.
        unsafe { mprotect(start, self.read_only.len(), flags) }
            .map_err(std::io::Error::from)
            .context("mprotect failed")
    }
}
