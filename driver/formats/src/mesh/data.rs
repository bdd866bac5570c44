//! A mesh or a graph in memory.

use std::io::{self, Write};
use std::path::Path;

use kohort_core::Point;
use kohort_model::{Context, Result};

use super::format::MeshFormat;
use super::ply::{write_ply_graph, write_ply_mesh};
use super::stl::write_stl;
use super::text::{write_obj, write_off};
use crate::cloud::{self, CloudItem, ReadOptions};

/// Points, and the triangles or edges between them.
#[derive(Default)]
pub struct MeshData {
    /// The vertices, in the coordinates of the input.
    pub positions: Vec<Point<f64>>,
    /// The indices of each triangle's corners, anticlockwise as seen from outside.
    pub triangles: Vec<[u32; 3]>,
    /// The indices of each edge's ends. Only PLY and OBJ store them.
    pub edges: Vec<[u32; 2]>,
}

impl MeshData {
    /// Reads the points and faces of a file. Polygons are triangulated.
    pub fn read(path: &Path) -> Result<Self> {
        let options = ReadOptions {
            reads_faces: true,
            ..ReadOptions::default()
        };
        let mut mesh = Self::default();
        cloud::read_file(path, &options, &mut |item| {
            match item {
                CloudItem::Point(position, _) => mesh.positions.push(position),
                CloudItem::Face(corners) => mesh.add_polygon(corners)?,
            }
            Ok(())
        })?;
        Ok(mesh)
    }

    /// Writes the mesh in `format`, in single precision unless that would lose detail.
    pub fn write(&self, format: MeshFormat, output: &mut impl Write) -> io::Result<()> {
        let Self {
            positions,
            triangles,
            edges,
        } = self;
        match format {
            MeshFormat::Ply if edges.is_empty() => write_ply_mesh(positions, triangles, output),
            MeshFormat::Ply => write_ply_graph(positions, edges, output),
            MeshFormat::Obj => write_obj(positions, triangles, edges, output),
            MeshFormat::Off => write_off(positions, triangles, output),
            MeshFormat::Stl => write_stl(positions, triangles, output),
        }
    }

    /// Adds a polygon as a fan of triangles around its first corner.
    fn add_polygon(&mut self, corners: &[i64]) -> Result<()> {
        let get_index =
            |corner: usize| u32::try_from(corners[corner]).context("an index is out of range");
        for corner in 2..corners.len() {
            self.triangles
                .push([get_index(0)?, get_index(corner - 1)?, get_index(corner)?]);
        }
        Ok(())
    }
}
