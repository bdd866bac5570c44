//! Exact nearest-site search. Ties go to the lowest index.
//!
//! There are two indexes. A [`CellTable`], built from an [`Octree`], serves sites that are static
//! while many atoms are mapped; with few atoms or sites it is one list, and the search is a linear
//! vector scan. A [`KdTree`] serves points that move between queries. A [`Small`](crate::Small)
//! memory can hold neither, and uses a slab index and the linear scan.

mod branch;
mod cell_table;
mod grid;
mod kd_tree;
mod leaves;
mod linear_scan;
mod octree;
mod slab_index;

pub use branch::{Branch, Candidates, SiteBlock};
pub use cell_table::{CellTable, CellTableView};
pub use grid::{MortonGrid, probe_indices};
pub use kd_tree::{KdTree, KdTreeView};
pub use leaves::Leaves;
pub use linear_scan::scan_nearest;
pub use octree::Octree;
pub(crate) use slab_index::SlabIndex;
