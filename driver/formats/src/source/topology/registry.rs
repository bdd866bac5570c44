//! The table of topology formats.

use std::fs::File;
use std::io::{BufRead, BufReader};

use kohort_model::{Result, bail, ensure};

use super::data::Topology;
use super::format::{Recognizer, TopologyFormat, TopologyRequest};
use super::lines::TopologyLines;
use super::{gro, lammps_data, pdb, tpr};

/// The formats in order of detection.
const FORMATS: &[TopologyFormat] = &[tpr::FORMAT, gro::FORMAT, lammps_data::FORMAT, pdb::FORMAT];

/// Detects the format of a file from its content, and reads it.
pub(super) fn read_topology(request: &TopologyRequest) -> Result<Topology> {
    let path = request.path;
    ensure!(path.metadata()?.is_file(), "it must be an ordinary file");
    for format in FORMATS {
        let is_match = match format.recognize {
            Recognizer::Binary(recognize) => {
                recognize(BufReader::new(File::open(path)?).fill_buf()?)
            }
            Recognizer::Text(recognize) => recognize(&TopologyLines::open(path)?.peek_prefix()?),
        };
        if is_match {
            return (format.read)(request);
        }
    }
    let names: Vec<_> = FORMATS.iter().map(|format| format.name).collect();
    bail!("this is not a topology: {} are known", names.join(", "))
}
