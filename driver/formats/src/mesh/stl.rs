//! Writing STL.

use std::io::{self, Write};

use kohort_core::Point;
use kohort_core::point::{Bounds, cross, dot, magnitude, scale, sub};

use super::precision::Precision;

const BINARY_HEADER_BYTES: usize = 80;
/// The attribute byte count that ends each facet of a binary file.
const EMPTY_ATTRIBUTES: [u8; 2] = [0, 0];

/// A triangle's unit normal, followed by its three corners.
type Facet = [Point<f64>; 4];

/// Writes binary STL, or text if the vertices need double precision.
pub(super) fn write_stl(
    vertices: &[Point<f64>],
    triangles: &[[u32; 3]],
    output: &mut impl Write,
) -> io::Result<()> {
    let mesh_size = magnitude(Bounds::from_points(vertices.iter().copied()).extent());
    let facets = triangles
        .iter()
        .map(|triangle| create_facet(triangle.map(|index| vertices[index as usize]), mesh_size));
    match Precision::from_vertices(vertices) {
        Precision::Single => write_binary(facets, output),
        Precision::Double => write_text(facets, output),
    }
}

fn create_facet([a, b, c]: [Point<f64>; 3], mesh_size: f64) -> Facet {
    // The edges are scaled first, so that their product neither overflows nor underflows.
    let normal = cross(
        scale(sub(b, a), mesh_size.recip()),
        scale(sub(c, a), mesh_size.recip()),
    );
    let length = dot(normal, normal).max(f64::MIN_POSITIVE).sqrt();
    [scale(normal, length.recip()), a, b, c]
}

fn write_binary(
    facets: impl ExactSizeIterator<Item = Facet>,
    output: &mut impl Write,
) -> io::Result<()> {
    write!(output, "{:BINARY_HEADER_BYTES$}", "kohort surface")?;
    output.write_all(&(facets.len() as u32).to_le_bytes())?;
    for facet in facets {
        Precision::Single.write_points(&facet, output)?;
        output.write_all(&EMPTY_ATTRIBUTES)?;
    }
    Ok(())
}

fn write_text(facets: impl Iterator<Item = Facet>, output: &mut impl Write) -> io::Result<()> {
    writeln!(output, "solid kohort")?;
    for facet in facets {
        let [normal, a, b, c] = facet.map(|point| Precision::Double.format_point(point));
        writeln!(output, "facet normal {normal}\nouter loop")?;
        writeln!(output, "vertex {a}\nvertex {b}\nvertex {c}")?;
        writeln!(output, "endloop\nendfacet")?;
    }
    writeln!(output, "endsolid kohort")
}
