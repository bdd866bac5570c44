//! `kiddo-peer SITES ATOMS` prints the seconds that kiddo needs to find each atom's nearest site.
//!
//! Both files hold raw little-endian `f32` triples. Reading them and building the tree are not timed.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use kiddo::{ImmutableKdTree, SquaredEuclidean};

fn read_points(path: Option<String>) -> Result<Vec<[f32; 3]>, Box<dyn Error>> {
    let bytes = std::fs::read(path.ok_or("usage: kiddo-peer SITES ATOMS")?)?;
    let points = bytes.as_chunks::<4>().0.as_chunks::<3>().0;
    Ok(points
        .iter()
        .map(|point| point.map(f32::from_le_bytes))
        .collect())
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut paths = std::env::args().skip(1);
    let (sites, atoms) = (read_points(paths.next())?, read_points(paths.next())?);
    let tree =
        ImmutableKdTree::<f32, 3>::new_from_slice(&sites).map_err(|error| format!("{error:?}"))?;
    let start = Instant::now();
    for atom in &atoms {
        black_box(
            tree.query(atom)
                .nearest_one::<SquaredEuclidean<f32>>()
                .execute()
                .item,
        );
    }
    println!("{}", start.elapsed().as_secs_f64());
    Ok(())
}
