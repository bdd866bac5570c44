//! The atoms in the first model of a PDB file.

use std::ops::Range;

use kohort_model::elements;
use kohort_model::frame::AtomKind;
use kohort_model::{Context, Result, bail, ensure};

use super::data::Topology;
use super::format::{Recognizer, TopologyFormat};
use super::lines::TopologyLines;
use crate::source::kind_table::KindTable;

/// The columns of an atom's record, from 0.
const NAME_COLUMNS: Range<usize> = 12..16;
const ELEMENT_COLUMNS: Range<usize> = 76..78;
/// An atom's record extends at least to the end of its coordinates.
const MIN_ATOM_RECORD_BYTES: usize = 54;

/// The records with which a file can start.
const FIRST_RECORDS: [&str; 8] = [
    "HEADER", "TITLE", "COMPND", "REMARK", "CRYST1", "MODEL", "ATOM", "HETATM",
];

pub(super) const FORMAT: TopologyFormat = TopologyFormat {
    name: "PDB",
    recognize: Recognizer::Text(has_pdb_record),
    read: |request| {
        let mut lines = TopologyLines::open(request.path)?;
        read_pdb(&mut lines).with_context(|| lines.format_location())
    },
};

fn has_pdb_record(prefix: &str) -> bool {
    prefix
        .lines()
        .any(|line| FIRST_RECORDS.iter().any(|record| line.starts_with(record)))
}

fn read_pdb(lines: &mut TopologyLines) -> Result<Topology> {
    let mut table = KindTable::default();
    let mut atom_kinds = Vec::new();
    while let Some(line) = lines.read_line()? {
        if line.starts_with("END") && !atom_kinds.is_empty() {
            break;
        }
        if line.starts_with("ATOM") || line.starts_with("HETATM") {
            atom_kinds.push(table.insert(parse_atom_kind(line)?));
        }
    }
    ensure!(!atom_kinds.is_empty(), "it has no atoms");
    Ok(Topology {
        kinds: table.into_kinds(),
        atom_kinds,
        ..Topology::default()
    })
}

fn parse_atom_kind(record: &str) -> Result<AtomKind> {
    let name = match record.get(NAME_COLUMNS) {
        Some(name) if record.len() >= MIN_ATOM_RECORD_BYTES => name.trim(),
        _ => bail!("the atom's line is too short"),
    };
    // The element is never inferred from the name, since `CA` can be carbon or calcium.
    let symbol_columns = ELEMENT_COLUMNS.start..record.len().min(ELEMENT_COLUMNS.end);
    let symbol = record.get(symbol_columns).unwrap_or_default().trim();
    // Some converters write GAFF's types in these columns, in lower case.
    let is_element =
        symbol.starts_with(char::is_uppercase) && elements::find_mass(symbol).is_some();
    Ok(AtomKind {
        type_name: None,
        name: Some(name.into()),
        element: is_element.then(|| symbol.into()),
    })
}
