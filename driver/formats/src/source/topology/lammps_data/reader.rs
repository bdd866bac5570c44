//! Splitting a data file into its header and sections.

use kohort_model::{Context, Result, bail};

use super::atom_types::AtomTypes;
use super::atoms::AtomSection;
use super::words::{parse_number, split_words};
use crate::source::topology::data::Topology;
use crate::source::topology::format::{Recognizer, TopologyFormat, TopologyRequest};
use crate::source::topology::lines::TopologyLines;

pub const FORMAT: TopologyFormat = TopologyFormat {
    name: "LAMMPS data",
    recognize: Recognizer::Text(has_atom_count_line),
    read: read_data_file,
};

fn has_atom_count_line(prefix: &str) -> bool {
    prefix
        .lines()
        .skip(1)
        .any(|line| match split_words(line)[..] {
            [count, "atoms"] => count.parse::<u64>().is_ok(),
            _ => false,
        })
}

fn read_data_file(request: &TopologyRequest) -> Result<Topology> {
    let mut lines = TopologyLines::open(request.path)?;
    let file = DataFile::read(&mut lines, request).with_context(|| lines.format_location())?;
    file.to_topology(request)
}

/// The sections that have been parsed.
#[derive(Default)]
struct DataFile {
    types: AtomTypes,
    atoms: AtomSection,
}

impl DataFile {
    /// Reads sections until the masses are known, and also the atoms if `request` needs them.
    fn read(lines: &mut TopologyLines, request: &TopologyRequest) -> Result<Self> {
        let mut file = Self::default();
        // Empty in the header.
        let mut section = String::new();
        let _comment = lines.read_line()?;
        while let Some(line) = lines.read_line()? {
            let words = split_words(line);
            if words.is_empty() {
                continue;
            }
            if !is_section_title(&words) {
                file.parse_line(&section, &words)?;
                continue;
            }
            section = words.join(" ");
            if section == "Atoms" {
                file.atoms.style = parse_atom_style(line);
            }
            let can_omit_atoms = request.has_types && section == "Atoms";
            if file.types.has_all_masses() && (file.atoms.is_complete() || can_omit_atoms) {
                break;
            }
        }
        Ok(file)
    }

    fn parse_line(&mut self, section: &str, words: &[&str]) -> Result<()> {
        match (section, words) {
            ("", [count, "atoms"]) => self.atoms.stated_count = parse_number(count)?,
            ("", [count, "atom", "types"]) => self.types.set_type_count(parse_number(count)?)?,
            ("Atom Type Labels", [type_name, label]) => self.types.add_label(type_name, label)?,
            ("Masses", [type_name, mass, ..]) => self.types.add_mass(type_name, mass)?,
            ("Atom Type Labels" | "Masses", _) => {
                bail!("a line of `{section}` must have a type and its value")
            }
            ("Atoms", _) => self.atoms.add_atom(words, &self.types)?,
            _ => {}
        }
        Ok(())
    }

    fn to_topology(&self, request: &TopologyRequest) -> Result<Topology> {
        let mut topology = Topology {
            kinds: self.types.to_kinds(),
            kind_masses: self.types.to_masses()?,
            ..Topology::default()
        };
        // A hybrid style may override these with per-atom masses, in columns that the file does not
        // name.
        if self.atoms.style.as_deref() == Some("hybrid") {
            topology.kind_masses.clear();
        }
        if !request.has_types || self.atoms.has_masses() {
            self.atoms.store_in(&mut topology)?;
        }
        Ok(topology)
    }
}

/// Whether a line with `words`, of which there is at least one, starts a section. A line of masses
/// may also start with a capital letter, but it has a number.
fn is_section_title(words: &[&str]) -> bool {
    words[0].starts_with(|letter: char| letter.is_ascii_uppercase())
        && words.iter().all(|word| word.parse::<f64>().is_err())
}

/// Returns the first word of the comment on the title `line` of `Atoms`.
fn parse_atom_style(line: &str) -> Option<String> {
    let (_, comment) = line.split_once('#')?;
    comment.split_whitespace().next().map(String::from)
}
