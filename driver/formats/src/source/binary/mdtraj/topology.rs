//! The JSON topology and the constraint table of an MDTraj file.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use hdf5::types::TypeDescriptor;
use hdf5::{Dataset, H5Type};
use kohort_model::frame::AtomKind;
use kohort_model::{
    Context, DistanceConstraint, Result, compute_constrained_dof, elements, ensure,
};
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::source::kind_table::KindTable;

/// An atom has only three coordinates to constrain.
const MAX_CONSTRAINTS_PER_ATOM: u64 = 3;
/// The nested keys that lead to the atoms. The value of each is a list.
const NESTED_KEYS: [&str; 3] = ["chains", "residues", "atoms"];
/// The kind index of an atom that the topology has not listed yet.
const UNLISTED_KIND: u32 = u32::MAX;

/// The kinds and degrees of freedom of a range of atoms.
#[derive(Default)]
pub(super) struct AtomProperties {
    pub atoms: Range<usize>,
    /// Indices into `kind_table`; empty if the file has no topology.
    pub kinds: Vec<u32>,
    pub kind_table: KindTable,
    /// Empty unless the file lists its constraints.
    pub dof: Vec<f32>,
}

impl AtomProperties {
    /// Reads the properties of `atoms` from a `file` with `atom_count` atoms.
    pub fn read(file: &hdf5::File, atoms: Range<usize>, atom_count: u64) -> Result<Self> {
        let mut collector = AtomCollector::default();
        collector.properties.atoms = atoms.clone();
        if file.link_exists("constraints") && file.link_exists("topology") {
            collector.masses = vec![0.0; atom_count as usize];
        }
        if let Ok(topology) = file.dataset("topology") {
            collector
                .parse_topology(&topology, atom_count)
                .context("its topology")?;
        }
        let AtomCollector {
            mut properties,
            masses,
            ..
        } = collector;
        if !masses.is_empty()
            && let Ok(table) = file.dataset("constraints")
        {
            let constraints = read_constraints(&table, atom_count).context("its constraints")?;
            properties.dof =
                compute_constrained_dof(&masses, &constraints, 3)[atoms.clone()].into();
            // A virtual site has no degrees of freedom.
            for (dof, &mass) in properties.dof.iter_mut().zip(&masses[atoms]) {
                if mass == 0.0 {
                    *dof = 0.0;
                }
            }
        }
        Ok(properties)
    }
}

/// A row of the table `constraints`.
#[derive(Clone, Copy, H5Type)]
#[repr(C)]
struct ConstraintRow {
    atom1: i64,
    atom2: i64,
    distance: f64,
}

fn read_constraints(table: &Dataset, atom_count: u64) -> Result<Vec<DistanceConstraint>> {
    let row_count = table.size() as u64;
    ensure!(
        row_count <= MAX_CONSTRAINTS_PER_ATOM * atom_count,
        "there are {row_count} for {atom_count} atoms"
    );
    let valid_atoms = 0..atom_count as i64;
    let convert_row = |row: ConstraintRow| {
        let ConstraintRow { atom1, atom2, .. } = row;
        ensure!(
            valid_atoms.contains(&atom1) && valid_atoms.contains(&atom2),
            "one joins the atoms {atom1} and {atom2}, but there are only {atom_count}"
        );
        Ok(DistanceConstraint {
            atoms: [atom1 as u32, atom2 as u32],
            length: row.distance,
        })
    };
    table.read_raw()?.into_iter().map(convert_row).collect()
}

#[derive(Deserialize)]
struct JsonAtom {
    index: usize,
    name: String,
    element: Option<String>,
}

/// Accumulates the atoms of the topology. Its JSON takes 100 bytes per atom, so it is streamed.
#[derive(Default)]
struct AtomCollector {
    properties: AtomProperties,
    /// The masses of all atoms, from their elements; empty if they are not needed.
    masses: Vec<f32>,
    listed_count: u64,
}

impl AtomCollector {
    fn parse_topology(&mut self, topology: &Dataset, atom_count: u64) -> Result<()> {
        let offset = match topology.dtype()?.to_descriptor()? {
            TypeDescriptor::FixedAscii(_) | TypeDescriptor::FixedUnicode(_) => topology.offset(),
            _ => None,
        };
        let offset = offset.context("it is not one string of fixed length")?;
        let mut file = File::open(topology.filename())?;
        file.seek(SeekFrom::Start(offset))?;
        self.properties.kinds = vec![UNLISTED_KIND; self.properties.atoms.len()];
        let json = BufReader::new(file.take(topology.storage_size()));
        let visitor = TopologyVisitor {
            collector: self,
            depth: 0,
        };
        visitor.deserialize(&mut serde_json::Deserializer::from_reader(json))?;
        ensure!(
            self.listed_count == atom_count,
            "it lists {} atoms, but there are {atom_count}",
            self.listed_count
        );
        ensure!(
            !self.properties.kinds.contains(&UNLISTED_KIND),
            "it lists an atom twice"
        );
        Ok(())
    }

    fn add_atom(&mut self, atom: JsonAtom) {
        self.listed_count += 1;
        if let Some(mass) = self.masses.get_mut(atom.index) {
            *mass = atom
                .element
                .as_deref()
                .and_then(elements::find_mass)
                .unwrap_or(0.0) as f32;
        }
        let AtomProperties {
            atoms,
            kinds,
            kind_table,
            ..
        } = &mut self.properties;
        if atoms.contains(&atom.index) {
            kinds[atom.index - atoms.start] = kind_table.insert(AtomKind {
                type_name: None,
                name: Some(atom.name),
                // A virtual site has the element `VS`.
                element: atom
                    .element
                    .filter(|element| elements::find_mass(element).is_some()),
            });
        }
    }
}

/// Visits a list or an object that is nested in the first `depth` of [`NESTED_KEYS`].
struct TopologyVisitor<'a> {
    collector: &'a mut AtomCollector,
    depth: usize,
}

impl TopologyVisitor<'_> {
    fn with_depth(&mut self, depth: usize) -> TopologyVisitor<'_> {
        TopologyVisitor {
            collector: self.collector,
            depth,
        }
    }
}

impl<'de> DeserializeSeed<'de> for TopologyVisitor<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for TopologyVisitor<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("chains of residues of atoms")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<(), A::Error> {
        let depth = self.depth;
        if depth == NESTED_KEYS.len() {
            while let Some(atom) = list.next_element()? {
                self.collector.add_atom(atom);
            }
        } else {
            while list.next_element_seed(self.with_depth(depth))?.is_some() {}
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut object: A) -> Result<(), A::Error> {
        let depth = self.depth;
        while let Some(key) = object.next_key::<String>()? {
            if NESTED_KEYS.get(depth) == Some(&key.as_str()) {
                object.next_value_seed(self.with_depth(depth + 1))?;
            } else {
                object.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}
