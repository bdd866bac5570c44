//! Checking the sources of a virtual dataset. The library reads a missing one as fill values,
//! without an error.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::path::{Path, PathBuf};

use hdf5::Dataset;
use hdf5_sys::h5p::{H5Pget_virtual_count, H5Pget_virtual_dsetname, H5Pget_virtual_filename};
use kohort_model::{Context, Error, Result, ensure};

use super::access;

/// A dataset from which a virtual dataset takes values.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct VirtualSource {
    file_name: String,
    dataset_name: String,
}

impl VirtualSource {
    /// Whether a name is a pattern. The virtual dataset then ends at the first missing file.
    fn is_pattern(&self) -> bool {
        self.file_name.contains('%') || self.dataset_name.contains('%')
    }

    /// Opens the source of a virtual dataset in the file at `virtual_path`.
    fn open(&self, virtual_path: &Path) -> Result<Dataset> {
        let path = find_source_file(virtual_path, Path::new(&self.file_name))
            .context("the file is missing")?;
        access::open_dataset(&access::open(&path)?.as_group()?, &self.dataset_name)
    }
}

/// Fails if `dataset` is virtual and one of its source datasets cannot be opened.
pub(super) fn check_sources(dataset: &Dataset) -> Result<()> {
    if dataset.layout() != hdf5::dataset::Layout::Virtual {
        return Ok(());
    }
    let virtual_path = PathBuf::from(dataset.filename());
    for source in list_sources(dataset)? {
        if !source.is_pattern() {
            source.open(&virtual_path).with_context(|| {
                format!("{} takes values from {}", dataset.name(), source.file_name)
            })?;
        }
    }
    Ok(())
}

/// Lists the distinct sources of a virtual dataset.
#[expect(
    unsafe_code,
    reason = "the HDF5 crate's `get_virtual_map` rejects the selections that h5py writes"
)]
fn list_sources(dataset: &Dataset) -> Result<BTreeSet<VirtualSource>> {
    /// Linux's `PATH_MAX`.
    const MAX_NAME_BYTES: usize = 4096;
    let properties = dataset.dcpl()?;
    let mut source_count = 0;
    // SAFETY: the property list is open, `source_count` is a live local, and the lock is held.
    let status =
        hdf5::sync::sync(|| unsafe { H5Pget_virtual_count(properties.id(), &mut source_count) });
    ensure!(status >= 0, "cannot list the sources of {}", dataset.name());
    let read_name = |index, getter: unsafe extern "C" fn(_, _, _, _) -> _| {
        let mut buffer = [0_u8; MAX_NAME_BYTES + 1];
        // SAFETY: as above, and the library writes at most `MAX_NAME_BYTES` bytes to the buffer.
        let name_length: isize = hdf5::sync::sync(|| unsafe {
            getter(
                properties.id(),
                index,
                buffer.as_mut_ptr().cast(),
                MAX_NAME_BYTES,
            )
        });
        ensure!(
            name_length >= 0,
            "cannot read the name of source {index} of {}",
            dataset.name()
        );
        let name = CStr::from_bytes_until_nul(&buffer).map_err(Error::from_library)?;
        Ok(name.to_string_lossy().into_owned())
    };
    let read_source = |index| {
        Ok(VirtualSource {
            file_name: read_name(index, H5Pget_virtual_filename)?,
            dataset_name: read_name(index, H5Pget_virtual_dsetname)?,
        })
    };
    (0..source_count).map(read_source).collect()
}

/// Searches for a source file where the library does: at an absolute path, under `HDF5_VDS_PREFIX`,
/// beside the virtual dataset's file, and in the working directory.
fn find_source_file(virtual_path: &Path, name: &Path) -> Option<PathBuf> {
    if name == Path::new(".") {
        return Some(virtual_path.into());
    }
    let virtual_directory = std::path::absolute(virtual_path)
        .ok()?
        .parent()?
        .to_path_buf();
    let target_directory = virtual_path.canonicalize().ok()?.parent()?.to_path_buf();
    let prefixes = std::env::var("HDF5_VDS_PREFIX").unwrap_or_default();
    let prefixes = prefixes.replace("${ORIGIN}", &virtual_directory.to_string_lossy());
    let directories = std::env::split_paths(&prefixes).chain([virtual_directory, target_directory]);
    let relative_name = if name.is_absolute() {
        Path::new(name.file_name()?)
    } else {
        name
    };
    let candidates = directories.map(|directory| directory.join(relative_name));
    std::iter::once(name.to_path_buf())
        .chain(candidates)
        .find(|path| path.is_file())
}
