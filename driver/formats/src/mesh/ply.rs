//! Writing a triangle mesh or a graph as binary PLY.

use std::io::{self, Write};

use kohort_core::Point;

use super::precision::Precision;

/// Writes a mesh as binary PLY, in single precision unless that would lose detail.
pub fn write_ply_mesh(
    vertices: &[Point<f64>],
    triangles: &[[u32; 3]],
    output: &mut impl Write,
) -> io::Result<()> {
    let element = format!(
        "face {}\nproperty list uchar int vertex_indices",
        triangles.len()
    );
    write_header_and_vertices(vertices, &element, output)?;
    for triangle in triangles {
        output.write_all(&[triangle.len() as u8])?;
        output.write_all(bytemuck::bytes_of(triangle))?;
    }
    Ok(())
}

pub(super) fn write_ply_graph(
    vertices: &[Point<f64>],
    edges: &[[u32; 2]],
    output: &mut impl Write,
) -> io::Result<()> {
    let element = format!(
        "edge {}\nproperty int vertex1\nproperty int vertex2",
        edges.len()
    );
    write_header_and_vertices(vertices, &element, output)?;
    output.write_all(bytemuck::cast_slice(edges))
}

/// Writes the header, which declares one further `element`, and the vertices.
fn write_header_and_vertices(
    vertices: &[Point<f64>],
    element: &str,
    output: &mut impl Write,
) -> io::Result<()> {
    let precision = Precision::from_vertices(vertices);
    let type_name = match precision {
        Precision::Single => "float",
        Precision::Double => "double",
    };
    writeln!(output, "ply\nformat binary_little_endian 1.0")?;
    writeln!(output, "comment kohort {}", env!("CARGO_PKG_VERSION"))?;
    writeln!(output, "element vertex {}", vertices.len())?;
    for axis in ["x", "y", "z"] {
        writeln!(output, "property {type_name} {axis}")?;
    }
    writeln!(output, "element {element}\nend_header")?;
    precision.write_points(vertices, output)
}
