//! Selection of the links to draw.

use kohort_core::Lattice;
use kohort_core::point::sub;
use kohort_model::Result;
use kohort_model::record::Record;

/// Returns the links between neighbouring neurons, except those that cross a periodic face.
pub(crate) fn find_visible_links(lattice: &Lattice, record: &Record) -> Result<Vec<[u32; 2]>> {
    let cell = record.metadata.geometry.to_cell([0.0; 3])?;
    let mut links = record.find_links(lattice)?;
    links.retain(|link| {
        let [a, b] = link.map(|neuron| cell.to_fractional(record.position[neuron as usize]));
        let offset = sub(a, b);
        (0..3).all(|axis| !cell.periodic()[axis] || offset[axis].abs() <= 0.5)
    });
    Ok(links)
}
