//! Links that join neighbours in space, also where the lattice has torn.
//!
//! A lattice link is intact while it is short. A neuron with a link that is not is *torn*, and is
//! linked by the rule of the growing gas instead: two sites are linked if they are the two nearest
//! to their midpoint, which gives the Gabriel graph, and if their atoms reach each other.

use crate::cell::Cell;
use crate::error::Error;
use crate::lattice::Lattice;
use crate::memory::{List, Memory};
use crate::scalar::{Scalar, narrow};
use crate::search::KdTree;
use crate::vector::{Point, add, dot, sub};

/// The maximum length of a lattice link over the sum of its neurons' radii. For adjacent groups of
/// atoms the ratio is 1 in a solid and 1.2 in a sheet.
const MAX_LENGTH_RADII: f64 = 1.5;
/// The maximum length of a link over the sum of its neurons' standard deviations along it. The
/// ratio is 1.7 for adjacent boxes, and 2.4 for boxes that share only an edge.
const MAX_LENGTH_DEVIATIONS: f64 = 2.2;
/// The number of nearest sites that a torn neuron can be linked to. A cell in bulk has 14 faces.
const CANDIDATE_COUNT: usize = 16;

/// The geometry of one neuron in one frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct LinkNode {
    /// The centroid of its atoms, at which its links end.
    pub position: Point<f64>,
    /// The site that won those atoms.
    pub site: Point<f64>,
    /// The number of its atoms. A neuron without atoms gets no links.
    pub atom_count: u64,
    /// The RMS distance of its atoms from `position`, or a lower bound if they are few.
    pub radius: f64,
    /// The covariance of their positions, if it is known: xx, yy, zz, xy, xz, yz.
    pub covariance: Option<[f64; 6]>,
}

impl LinkNode {
    /// Computes the standard deviation of the matter along the unit vector `direction`.
    fn compute_deviation(&self, [x, y, z]: Point<f64>) -> Option<f64> {
        let [xx, yy, zz, xy, xz, yz] = self.covariance?;
        let variance =
            xx * x * x + yy * y * y + zz * z * z + 2.0 * (xy * x * y + xz * x * z + yz * y * z);
        // Each atom fills a cube, without which one layer of a crystal would have no thickness.
        let atom_radius = self.radius / libm::cbrt(self.atom_count as f64);
        Some(libm::sqrt(variance + atom_radius * atom_radius / 3.0))
    }
}

/// Replaces the contents of `links` with the pairs of neighbouring `nodes`, the lower index first.
///
/// A lattice that has not torn gives [`Lattice::links`]. Only those can cross a periodic face.
///
/// # Panics
///
/// If `nodes` has fewer entries than `lattice` has neurons.
pub fn find_links<M: Memory>(
    lattice: &Lattice,
    cell: &Cell<f32>,
    nodes: &[LinkNode],
    links: &mut impl List<[u32; 2]>,
) -> Result<(), Error> {
    let is_chain = lattice.grid().contains(&(lattice.neuron_count() as u32));
    let geometry = LinkGeometry {
        cell,
        nodes,
        // The radius of a neuron in a chain is its standard deviation along the chain.
        max_length_radii: if is_chain {
            MAX_LENGTH_DEVIATIONS
        } else {
            MAX_LENGTH_RADII
        },
    };
    let mut is_torn = M::PerNeuron::<bool>::default();
    is_torn.resize(nodes.len(), false)?;
    links.clear();
    for [a, b] in lattice.links() {
        if geometry.is_intact(a, b) {
            links.append(&[[a as u32, b as u32]])?;
        } else {
            is_torn[a] = true;
            is_torn[b] = true;
        }
    }
    if !is_torn.contains(&true) {
        return Ok(());
    }

    // A relocated neuron's link can be short and yet pass over smaller or thinner cells.
    retain_links(links, |_, link| {
        let [a, b] = link.map(|neuron| neuron as usize);
        !(is_torn[a] || is_torn[b]) || geometry.are_touching(a, b, geometry.compute_offset(a, b))
    })?;
    geometry.append_gabriel_links::<M>(&is_torn, links)?;
    links.sort_unstable();
    retain_links(links, |retained, link| retained.last() != Some(&link))
}

/// Keeps each link for which `predicate` holds. It also receives the links retained so far.
fn retain_links(
    links: &mut impl List<[u32; 2]>,
    predicate: impl Fn(&[[u32; 2]], [u32; 2]) -> bool,
) -> Result<(), Error> {
    let mut retained_count = 0;
    for index in 0..links.len() {
        let link = links[index];
        if predicate(&links[..retained_count], link) {
            links[retained_count] = link;
            retained_count += 1;
        }
    }
    links.resize(retained_count, [0; 2])
}

/// A site near a torn neuron's. Candidates sort by distance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct LinkCandidate {
    squared_distance: <f32 as Scalar>::SquaredDistance,
    neuron: u32,
}

struct LinkGeometry<'a> {
    cell: &'a Cell<f32>,
    nodes: &'a [LinkNode],
    max_length_radii: f64,
}

impl LinkGeometry<'_> {
    /// Computes the vector from neuron `a` to the nearest image of neuron `b`.
    fn compute_offset(&self, a: usize, b: usize) -> Point<f64> {
        self.cell
            .find_nearest_image(sub(self.nodes[b].position, self.nodes[a].position))
    }

    fn compute_max_length(&self, a: usize, b: usize) -> f64 {
        self.max_length_radii * (self.nodes[a].radius + self.nodes[b].radius)
    }

    fn is_intact(&self, a: usize, b: usize) -> bool {
        let offset = self.compute_offset(a, b);
        self.nodes[a].atom_count.min(self.nodes[b].atom_count) > 0
            && libm::sqrt(dot(offset, offset)) <= self.compute_max_length(a, b)
    }

    /// Whether the atoms of neurons `a` and `b` cover the `offset` between them.
    fn are_touching(&self, a: usize, b: usize, offset: Point<f64>) -> bool {
        let length = libm::sqrt(dot(offset, offset));
        let direction = offset.map(|component| component / length.max(f64::MIN_POSITIVE));
        match [a, b].map(|neuron| self.nodes[neuron].compute_deviation(direction)) {
            [Some(first), Some(second)] => length <= MAX_LENGTH_DEVIATIONS * (first + second),
            _ => length <= self.compute_max_length(a, b),
        }
    }

    /// Appends the links of each torn neuron. A link between two such neurons may appear twice.
    fn append_gabriel_links<M: Memory>(
        &self,
        is_torn: &[bool],
        links: &mut impl List<[u32; 2]>,
    ) -> Result<(), Error> {
        let nodes = self.nodes;
        let Some(origin) = nodes.iter().find(|node| node.atom_count > 0) else {
            return Ok(());
        };
        let mut sites = M::PerNeuron::<Point<f32>>::default();
        for node in nodes {
            // A site and its centroid can lie on opposite sides of a periodic face.
            let site_offset = self.cell.find_nearest_image(sub(node.site, node.position));
            sites.append(&[narrow(add(
                sub(node.position, origin.position),
                site_offset,
            ))])?;
        }
        let mut tree = KdTree::<f32, M>::default();
        tree.rebuild(sites.len(), &|neuron| sites[neuron])?;

        for a in (0..nodes.len()).filter(|&a| is_torn[a] && nodes[a].atom_count > 0) {
            let candidates = self.find_candidates(&tree, &sites, a);
            for (rank, candidate) in candidates.iter().enumerate() {
                let b = candidate.neuron as usize;
                // A site in the sphere whose diameter is the link precedes `candidate`.
                let is_blocked = candidates[..rank].iter().any(|other| {
                    let site = sites[other.neuron as usize];
                    dot(sub(sites[a], site), sub(sites[b], site)) <= 0.0
                });
                if !is_blocked && self.are_touching(a, b, sub(nodes[b].position, nodes[a].position))
                {
                    links.append(&[[a.min(b) as u32, a.max(b) as u32]])?;
                }
            }
        }
        Ok(())
    }

    /// Finds the other sites with atoms that are nearest to that of `neuron`, the nearest first.
    fn find_candidates<M: Memory>(
        &self,
        tree: &KdTree<f32, M>,
        sites: &[Point<f32>],
        neuron: usize,
    ) -> heapless::Vec<LinkCandidate, CANDIDATE_COUNT> {
        let mut candidates = heapless::Vec::<_, CANDIDATE_COUNT>::new();
        tree.visit_leaves(sites[neuron], None, &mut |leaf| {
            for &other in leaf {
                if other as usize != neuron && self.nodes[other as usize].atom_count > 0 {
                    let site = sites[other as usize];
                    let candidate = LinkCandidate {
                        squared_distance: f32::squared_distance(site, sites[neuron]),
                        neuron: other,
                    };
                    insert_candidate(&mut candidates, candidate);
                }
            }
            let farthest = candidates.get(CANDIDATE_COUNT - 1)?;
            Some(farthest.squared_distance)
        });
        candidates
    }
}

/// Inserts `candidate` into the sorted `candidates`, and drops the farthest if they are full.
fn insert_candidate(
    candidates: &mut heapless::Vec<LinkCandidate, CANDIDATE_COUNT>,
    candidate: LinkCandidate,
) {
    if let Err(candidate) = candidates.push(candidate) {
        let farthest = &mut candidates[CANDIDATE_COUNT - 1];
        *farthest = candidate.min(*farthest);
    }
    let mut index = candidates.len() - 1;
    while index > 0 && candidates[index] < candidates[index - 1] {
        candidates.swap(index, index - 1);
        index -= 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::Inline;

    const SIDE: usize = 4;
    const NODE_COUNT: usize = SIDE * SIDE * SIDE;

    type LinkList = heapless::Vec<[u32; 2], { CANDIDATE_COUNT * NODE_COUNT }>;

    /// Creates boxes with `sides`, in which neuron i has the box at `permute(i)`.
    fn create_boxes(sides: Point<f64>, permute: fn(usize) -> usize) -> [LinkNode; NODE_COUNT] {
        let [xx, yy, zz] = sides.map(|side| side * side / 12.0);
        core::array::from_fn(|neuron| {
            let index = permute(neuron);
            let coordinates = [index / SIDE / SIDE, index / SIDE % SIDE, index % SIDE];
            let position = [0, 1, 2].map(|axis| (coordinates[axis] as f64 + 0.5) * sides[axis]);
            LinkNode {
                position,
                site: position,
                atom_count: 100_000,
                radius: libm::sqrt(xx + yy + zz),
                covariance: Some([xx, yy, zz, 0.0, 0.0, 0.0]),
            }
        })
    }

    fn create_lattice() -> Lattice {
        Lattice::new([SIDE as u32; 3]).unwrap()
    }

    fn link_nodes(cell: &Cell<f32>, nodes: &[LinkNode]) -> LinkList {
        let mut links = LinkList::new();
        find_links::<Inline<NODE_COUNT>>(&create_lattice(), cell, nodes, &mut links).unwrap();
        links
    }

    /// Returns the pairs of neurons whose boxes share a face, in ascending order.
    fn list_faces(permute: fn(usize) -> usize) -> LinkList {
        let find_neuron = |index| (0..NODE_COUNT).position(|neuron| permute(neuron) == index);
        let mut faces = LinkList::new();
        for link in create_lattice().links() {
            let [a, b] = link.map(|index| find_neuron(index).unwrap() as u32);
            faces.push([a.min(b), a.max(b)]).unwrap();
        }
        faces.sort_unstable();
        faces
    }

    #[test]
    fn intact_lattice_keeps_its_links_across_periodic_faces() {
        let edges = [[4.0, 0.0, 0.0], [0.0, 4.0, 0.0], [0.0, 0.0, 4.0]];
        let cell = Cell::new([0.0; 3], edges, [true; 3]).unwrap();
        let nodes = create_boxes([1.0; 3], |neuron| (neuron + SIDE * SIDE) % NODE_COUNT);
        let expected = create_lattice().links().map(|link| link.map(|i| i as u32));
        assert!(link_nodes(&cell, &nodes).into_iter().eq(expected));
    }

    #[test]
    fn torn_lattice_links_the_boxes_that_share_a_face() {
        let permute = |neuron| neuron * 23 % NODE_COUNT;
        for sides in [[1.0; 3], [1.0, 1.0, 0.5]] {
            let links = link_nodes(&Cell::open(), &create_boxes(sides, permute));
            assert_eq!(links, list_faces(permute), "{sides:?}");
        }
    }

    #[test]
    fn links_avoid_vacuum_and_lost_neurons() {
        let half = NODE_COUNT as u32 / 2;
        let mut nodes = create_boxes([1.0; 3], |neuron| neuron);
        for node in &mut nodes[half as usize..] {
            node.position[0] += 1.0;
            node.site = node.position;
        }
        nodes[5].atom_count = 0;
        let mut expected = list_faces(|neuron| neuron);
        expected.retain(|&[a, b]| (a < half) == (b < half) && a != 5 && b != 5);
        assert_eq!(link_nodes(&Cell::open(), &nodes), expected);
    }
}
