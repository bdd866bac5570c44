//! Writing OBJ and OFF.

use std::io::{self, Write};

use kohort_core::Point;

use super::precision::Precision;

pub(super) fn write_obj(
    vertices: &[Point<f64>],
    triangles: &[[u32; 3]],
    edges: &[[u32; 2]],
    output: &mut impl Write,
) -> io::Result<()> {
    let precision = Precision::from_vertices(vertices);
    for &vertex in vertices {
        writeln!(output, "v {}", precision.format_point(vertex))?;
    }
    // OBJ's indices start at 1.
    for [a, b, c] in triangles {
        writeln!(output, "f {} {} {}", a + 1, b + 1, c + 1)?;
    }
    for [a, b] in edges {
        writeln!(output, "l {} {}", a + 1, b + 1)?;
    }
    Ok(())
}

pub(super) fn write_off(
    vertices: &[Point<f64>],
    triangles: &[[u32; 3]],
    output: &mut impl Write,
) -> io::Result<()> {
    let precision = Precision::from_vertices(vertices);
    writeln!(output, "OFF\n{} {} 0", vertices.len(), triangles.len())?;
    for &vertex in vertices {
        writeln!(output, "{}", precision.format_point(vertex))?;
    }
    for [a, b, c] in triangles {
        writeln!(output, "3 {a} {b} {c}")?;
    }
    Ok(())
}
