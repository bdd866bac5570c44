//! Locating the H5MD structure and a particle group in an HDF5 file.

use hdf5::Group;
use kohort_model::frame::check_atom_count;
use kohort_model::{Context, Result, bail, ensure};

use super::element::AtomElement;
use crate::hdf;
use crate::hdf::element_layout::get_value_path;
use crate::source::components::list_component_names;
use crate::source::move_mask;

/// The depth of nested groups down to which the H5MD root is searched.
const MAX_ROOT_DEPTH: usize = 3;

/// The program that wrote a file, as far as it affects the meaning of the data.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Creator {
    /// Species are atomic numbers, padding is NaN, and units are ASE's regardless of their labels.
    ZnH5md,
    Other,
}

impl Creator {
    pub fn read(root: &Group) -> Self {
        let creator = root.group("h5md/creator").ok();
        match creator.and_then(|creator| hdf::read_text_attribute(&creator, "name")) {
            Some(name) if name.eq_ignore_ascii_case("znh5md") => Self::ZnH5md,
            _ => Self::Other,
        }
    }
}

/// Finds the group that contains `particles`, which need not be the root of the `file`.
pub(super) fn find_root(file: &hdf5::File) -> Result<Group> {
    search_root(file.as_group()?, 0)
        .context("this HDF5 file is neither H5MD nor MDTraj's: it has no `particles`")
}

fn search_root(group: Group, depth: usize) -> Option<Group> {
    if group.link_exists("particles") {
        return Some(group);
    }
    if depth >= MAX_ROOT_DEPTH {
        return None;
    }
    let children = group.groups().ok()?;
    children
        .into_iter()
        .find_map(|child| search_root(child, depth + 1))
}

/// A particle group, with the shape of its positions.
pub(super) struct ParticleGroup {
    pub group: Group,
    pub atom_count: usize,
    /// The number of components of a position: 2 or 3.
    pub width: usize,
}

impl ParticleGroup {
    /// Opens the particle group called `name`, or else the only one. Also returns its positions.
    pub fn open(root: &Group, name: Option<&str>) -> Result<(Self, AtomElement)> {
        let group = select_group(root, name)?;
        let position = AtomElement::open(&group, "position")?
            .with_context(|| format!("{} has no positions", group.name()))?;
        let atom_count = check_atom_count(position.array.atom_count() as u64)? as usize;
        let width = position.array.width();
        ensure!(
            matches!(width, 2 | 3),
            "{}/position has {width} components; it must have 2 or 3",
            group.name()
        );
        position.array.storage().check_atom_count()?;
        Ok((
            Self {
                group,
                atom_count,
                width,
            },
            position,
        ))
    }

    /// Opens the element `name` if it exists. It must have `width` numbers for each atom.
    pub fn open_element(&self, name: &str, width: usize) -> Result<Option<AtomElement>> {
        let Some(opened) = AtomElement::open(&self.group, name)? else {
            return Ok(None);
        };
        ensure!(
            opened.array.atom_count() == self.atom_count && opened.array.width() == width,
            "{}/{name} has the shape {:?}, for {} positions",
            self.group.name(),
            opened.element.value.shape(),
            self.atom_count
        );
        Ok(Some(opened))
    }

    /// Opens the mask of fixed atoms, which has one value for each atom or for each axis.
    pub fn open_move_mask(&self) -> Result<Option<AtomElement>> {
        let mut names = move_mask::NAMES.into_iter();
        let Some(name) = names.find(|name| self.group.link_exists(name)) else {
            return Ok(None);
        };
        self.open_element(name, 1)
            .or_else(|_| self.open_element(name, self.width))
    }

    /// Lists the per-atom numbers of the group. The components of `force` are `force[0]` and so on.
    pub fn list_columns(&self) -> Result<Vec<String>> {
        let mut columns = Vec::new();
        for name in self.group.member_names()? {
            match self.read_sample_shape(&name).as_deref() {
                Some(&[row_count]) if row_count == self.atom_count => columns.push(name),
                Some(&[row_count, width]) if row_count == self.atom_count => {
                    columns.extend(list_component_names(&name, width));
                }
                _ => {}
            }
        }
        Ok(columns)
    }

    /// Returns the shape of the member `name`, without its time axis.
    fn read_sample_shape(&self, name: &str) -> Option<Vec<usize>> {
        if let Ok(dataset) = self.group.dataset(name) {
            return Some(dataset.shape());
        }
        let values = self.group.dataset(&get_value_path(name)).ok()?;
        Some(values.shape().get(1..)?.to_vec())
    }
}

fn select_group(root: &Group, requested_name: Option<&str>) -> Result<Group> {
    let particles = root.group("particles")?;
    let mut names = particles.member_names()?;
    names.retain(|name| particles.link_exists(&format!("{name}/position")));
    let list = names.join(", ");
    match (requested_name, &names[..]) {
        (_, []) => bail!("no particle group has positions"),
        (Some(name), _) if names.iter().any(|known| known == name) => Ok(particles.group(name)?),
        (Some(name), _) => bail!("`input.group` is {name}, but the particle groups are {list}"),
        (None, [name]) => Ok(particles.group(name)?),
        (None, [first, ..]) => {
            bail!("it has the particle groups {list}; choose one with `input.group = \"{first}\"`")
        }
    }
}
