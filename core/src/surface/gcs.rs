//! Growing Cell Structures (Fritzke), with the smoothing and the mesh edits of Ivrissimtzis, Jeong
//! and Seidel.
//!
//! A closed mesh, initially a tetrahedron, moves towards one sample at a time. The vertex that wins
//! most often is split, and vertices that stop winning are collapsed. No edit changes the genus.

use super::algorithm::GrowthAlgorithm;
use super::cloud_statistics::CloudStatistics;
use super::counters::DecayingCounters;
use super::fit::fit_mesh;
use super::geometry::{Vector, add_scaled, lerp, midpoint, normalize, reject_from};
use super::ids::{HalfEdgeId, Id, VertexId};
use super::memory::{ThreadSafeMemory, collect_list};
use super::mesh::Mesh;
use super::moments::PrincipalComponents;
use super::network::{Network, NetworkNode};
use super::node_tree::NodeTree;
use super::parameters::{GcsParameters, GrowthParameters};
use super::sample::Sample;
use super::valence::{REGULAR_VALENCE, flip_if_more_regular};
use crate::Error;
use crate::executor::Executor;
use crate::point::{add, cross, scale, sub};
use crate::sampler::KeyedRng;

/// The fraction of its offset to the sample by which the winner moves. The position of a vertex is
/// thus an average over about its ten latest samples.
const WINNER_LEARNING_RATE: f32 = 0.1;

/// The same fraction for the winner's neighbours, if they are not smoothed. It is much smaller, so
/// that they follow the winner without clustering around it.
const NEIGHBOUR_LEARNING_RATE: f32 = 0.006;

/// The fraction of its tangential Laplacian by which a vertex moves per round of smoothing.
const SMOOTHING_RATE: f32 = 0.15;

/// The signal counter of a vertex without a history: that of one recent win.
const INITIAL_SIGNAL_COUNT: f32 = 1.0;

/// η: a vertex whose signal counter falls below this value is collapsed.
const INACTIVITY_THRESHOLD: f32 = 0.3;

/// γ − 6: the number of draws per vertex in which one signal decays to η.
const DECAY_DRAWS_PER_VERTEX: f64 = 20.0;

/// The number of splits per requested vertex after which collapses stop. With too few samples,
/// vertices would otherwise be collapsed as fast as they are created.
const MAX_COLLAPSE_ROUNDS_PER_VERTEX: usize = 3;

/// The capacity of the stack buffer for the edges to flip around a vertex: enough for valence 16.
const MAX_FLIP_CANDIDATE_COUNT: usize = 32;

/// The number of rounds of least-squares fitting for the finished mesh. Learning leaves each vertex
/// at the mean of its samples, which is on the concave side of a curved surface.
const FINAL_FIT_ROUNDS: usize = 2;

const TETRAHEDRON_CORNERS: [Vector; 4] = [
    [1.0, 1.0, 1.0],
    [1.0, -1.0, -1.0],
    [-1.0, 1.0, -1.0],
    [-1.0, -1.0, 1.0],
];
const TETRAHEDRON_TRIANGLES: [[u32; 3]; 4] = [[0, 1, 2], [0, 3, 1], [0, 2, 3], [1, 3, 2]];

/// The working state of Growing Cell Structures.
pub(super) struct GcsState<'a, M: ThreadSafeMemory> {
    parameters: GcsParameters,
    samples: &'a [Sample],
    seed: u64,
    step_count: u64,
    mesh: Mesh<M>,
    /// The number of vertices that have not been collapsed.
    vertex_count: usize,
    signal_counters: DecayingCounters<M, VertexId>,
    node_tree: NodeTree<M, VertexId>,
}

impl<'a, M: ThreadSafeMemory> GcsState<'a, M> {
    /// Resumes from `network`, or starts from a tetrahedron if it is empty.
    pub(super) fn new(
        parameters: GcsParameters,
        samples: &'a [Sample],
        seed: u64,
        network: &Network<M>,
    ) -> Result<Self, Error> {
        let mesh = if network.nodes.is_empty() {
            create_tetrahedron(samples)?
        } else {
            Mesh::<M>::from_triangles(
                network.nodes.iter().map(|node| node.position),
                &network.triangles,
            )?
        };
        let vertex_count = mesh.vertices.len();
        if vertex_count < GrowthParameters::MIN_VERTEX_COUNT
            || mesh.vertices.iter().any(|vertex| !vertex.is_real())
        {
            return Err(Error::Setting(
                "the saved triangles must form a closed mesh",
            ));
        }
        let mut signal_counters = DecayingCounters::default();
        for vertex in mesh.vertex_ids() {
            let saved_node = network.nodes.get(vertex.index());
            signal_counters.set(
                vertex,
                saved_node.map_or(INITIAL_SIGNAL_COUNT, |node| node.counter),
            )?;
        }
        Ok(Self {
            parameters,
            samples,
            seed,
            step_count: network.step_count,
            mesh,
            vertex_count,
            signal_counters,
            node_tree: NodeTree::default(),
        })
    }

    /// Adapts the mesh to λ random samples.
    fn learn_batch(&mut self, rng: &mut KeyedRng) -> Result<(), Error> {
        // 1 − β in the notation of the paper.
        let decay_factor = libm::pow(
            INACTIVITY_THRESHOLD.into(),
            (DECAY_DRAWS_PER_VERTEX * self.vertex_count as f64).recip(),
        );
        for _ in 0..self.parameters.lambda {
            self.adapt_to_sample(self.samples[rng.next_index(self.samples.len())])?;
            self.signal_counters.apply_decay(decay_factor);
        }
        self.step_count += u64::from(self.parameters.lambda);
        Ok(())
    }

    /// Moves the winner towards `sample`, and smooths or moves its neighbours.
    fn adapt_to_sample(&mut self, sample: Sample) -> Result<(), Error> {
        let vertices = &self.mesh.vertices;
        let position_of = |vertex: VertexId| {
            vertices[vertex]
                .is_real()
                .then_some(vertices[vertex].position)
        };
        let [winner] = self
            .node_tree
            .find_nearest(sample.position, vertices.len(), position_of)?
            .ids;
        self.signal_counters.add(winner, sample.weight)?;
        self.move_vertex(
            winner,
            lerp(
                self.mesh.position(winner),
                sample.position,
                WINNER_LEARNING_RATE,
            ),
        );

        let smoothing_rounds = self.parameters.smoothing_rounds;
        let mut outgoing = self.mesh.vertices[winner].outgoing;
        for _ in 0..self.mesh.valence(winner) * smoothing_rounds.max(1) {
            let neighbour = self.mesh.target(outgoing);
            let position = self.mesh.position(neighbour);
            let new_position = if smoothing_rounds == 0 {
                lerp(position, sample.position, NEIGHBOUR_LEARNING_RATE)
            } else {
                add_scaled(
                    position,
                    compute_tangential_laplacian(&self.mesh, neighbour),
                    SMOOTHING_RATE,
                )
            };
            self.move_vertex(neighbour, new_position);
            outgoing = self.mesh.next_outgoing(outgoing);
        }
        Ok(())
    }

    #[inline]
    fn move_vertex(&mut self, vertex: VertexId, position: Vector) {
        self.mesh.vertices[vertex].position = position;
        self.node_tree.update_node(vertex, position);
    }

    /// Splits the vertex with the highest signal counter along its longest edge, and equalizes the
    /// valences around the two resulting vertices.
    fn split_most_active_vertex(&mut self) -> Result<(), Error> {
        let Some(vertex) = self.signal_counters.find_max() else {
            return Ok(());
        };
        let mesh = &mut self.mesh;
        let longest_edge = mesh
            .fan(vertex)
            .max_by_key(|&half_edge| mesh.edge_length(half_edge).to_bits())
            .unwrap_or_default();
        let [first, last] = choose_split_edges(mesh, longest_edge);
        let position = midpoint(
            mesh.position(vertex),
            mesh.position(mesh.target(longest_edge)),
        );
        let new_vertex = mesh.split_vertex(first, last, position)?;
        equalize_valences_around(mesh, vertex);
        equalize_valences_around(mesh, new_vertex);

        self.node_tree.insert_node(vertex, position)?;
        self.vertex_count += 1;
        let signal_count = 0.5 * self.signal_counters.get(vertex);
        self.signal_counters.set(vertex, signal_count)?;
        self.signal_counters.set(new_vertex, signal_count)
    }

    /// Collapses each vertex whose signal counter is below η. If no edge of the vertex can be
    /// collapsed, its counter is reset instead.
    fn collapse_inactive_vertices(&mut self) -> Result<(), Error> {
        while let Some(vertex) = self.signal_counters.find_min()?
            && self.signal_counters.get(vertex) < INACTIVITY_THRESHOLD
        {
            let mesh = &self.mesh;
            let collapsible_edges = mesh
                .fan(vertex)
                .filter(|&half_edge| mesh.can_collapse_edge(half_edge));
            match collapsible_edges.min_by_key(|&half_edge| compute_collapse_cost(mesh, half_edge))
            {
                Some(half_edge) => {
                    self.mesh.collapse_edge(half_edge);
                    self.signal_counters.remove(vertex);
                    self.vertex_count -= 1;
                }
                None => self.signal_counters.set(vertex, INITIAL_SIGNAL_COUNT)?,
            }
        }
        Ok(())
    }

    /// Returns a compact copy of the mesh, oriented outwards and fitted to the samples.
    fn extract_mesh(&self, executor: &impl Executor) -> Result<Mesh<M>, Error> {
        let mut mesh = self.mesh.try_clone()?;
        mesh.orient_outwards()?;
        mesh.compact()?;
        for vertex in mesh.vertex_ids() {
            let length_sum: f32 = mesh
                .fan(vertex)
                .map(|half_edge| mesh.edge_length(half_edge))
                .sum();
            mesh.vertices[vertex].length_scale = length_sum / mesh.valence(vertex) as f32;
        }
        fit_mesh(
            &mut mesh,
            self.samples,
            CloudStatistics::default(),
            FINAL_FIT_ROUNDS,
            executor,
        )?;
        Ok(mesh)
    }
}

impl<M: ThreadSafeMemory> GrowthAlgorithm<M> for GcsState<'_, M> {
    fn grow_to(&mut self, vertex_count: usize, executor: &impl Executor) -> Result<Mesh<M>, Error> {
        let mut rng = KeyedRng::new(self.seed, self.step_count, 0);
        let mut round = 0;
        while self.vertex_count < vertex_count && !executor.is_interrupted() {
            self.learn_batch(&mut rng)?;
            if round < MAX_COLLAPSE_ROUNDS_PER_VERTEX * vertex_count {
                self.collapse_inactive_vertices()?;
            }
            self.split_most_active_vertex()?;
            round += 1;
        }
        self.extract_mesh(executor)
    }

    fn into_network(mut self) -> Result<Network<M>, Error> {
        let nodes = collect_list(self.mesh.real_vertices().map(|vertex| NetworkNode {
            position: self.mesh.position(vertex),
            counter: self.signal_counters.get(vertex),
        }))?;
        self.mesh.compact()?;
        let triangles = collect_list(self.mesh.triangles())?;
        Ok(Network {
            nodes,
            triangles,
            step_count: self.step_count,
            ..Network::default()
        })
    }
}

/// Creates a regular tetrahedron at the mean of `samples`, scaled by their width.
fn create_tetrahedron<M: ThreadSafeMemory>(samples: &[Sample]) -> Result<Mesh<M>, Error> {
    let components = PrincipalComponents::from_points(samples.iter().map(|sample| sample.position));
    let positions =
        TETRAHEDRON_CORNERS.map(|corner| add_scaled(components.mean, corner, components.width()));
    Mesh::from_triangles(positions, &TETRAHEDRON_TRIANGLES)
}

/// Computes the offset from `vertex` to the mean of its neighbours, without the normal component,
/// which would shrink the mesh.
#[inline]
fn compute_tangential_laplacian<M: ThreadSafeMemory>(mesh: &Mesh<M>, vertex: VertexId) -> Vector {
    let position = mesh.position(vertex);
    let mut offset_sum = [0.0; 3];
    let mut scaled_normal = [0.0; 3];
    let mut previous_offset = sub(mesh.position(mesh.last_neighbour(vertex)), position);
    for neighbour in mesh.one_ring(vertex) {
        let offset = sub(mesh.position(neighbour), position);
        offset_sum = add(offset_sum, offset);
        scaled_normal = add(scaled_normal, cross(previous_offset, offset));
        previous_offset = offset;
    }
    reject_from(
        scale(offset_sum, (mesh.valence(vertex) as f32).recip()),
        normalize(scaled_normal),
    )
}

/// Chooses the arguments of `split_vertex` so that the new vertex takes half of the faces, centred
/// on `central_edge`. The targets of the two half-edges each gain an edge, so the rounding that
/// gives them the lowest valences is preferred.
fn choose_split_edges<M: ThreadSafeMemory>(
    mesh: &Mesh<M>,
    central_edge: HalfEdgeId,
) -> [HalfEdgeId; 2] {
    let valence = mesh.valence(mesh.origin(central_edge));
    let rotate_by = |face_count: u32| {
        (0..face_count).fold(central_edge, |half_edge, _| mesh.next_outgoing(half_edge))
    };
    let mut best_edges = [rotate_by(valence - 1), rotate_by(1)];
    let mut min_valence_sum = u32::MAX;
    for preceding_face_count in [valence / 4, valence.div_ceil(4)] {
        for total_face_count in [valence / 2, valence.div_ceil(2)] {
            if preceding_face_count == 0 || preceding_face_count >= total_face_count {
                continue;
            }
            let first = rotate_by(valence - preceding_face_count);
            let last = rotate_by(total_face_count - preceding_face_count);
            let valence_sum = mesh.valence(mesh.target(first)) + mesh.valence(mesh.target(last));
            if valence_sum < min_valence_sum {
                best_edges = [first, last];
                min_valence_sum = valence_sum;
            }
        }
    }
    best_edges
}

/// Flips the edges of the faces around `vertex` where that makes the valences more regular.
fn equalize_valences_around<M: ThreadSafeMemory>(mesh: &mut Mesh<M>, vertex: VertexId) {
    let candidates: heapless::Vec<HalfEdgeId, MAX_FLIP_CANDIDATE_COUNT> = mesh
        .fan(vertex)
        .flat_map(|half_edge| [half_edge, half_edge.next()])
        .take(MAX_FLIP_CANDIDATE_COUNT)
        .collect();
    for half_edge in candidates {
        flip_if_more_regular(mesh, half_edge);
    }
}

/// Computes how much collapsing `half_edge` would increase the sum of the squared differences of
/// the valences from six, up to a constant for its origin.
fn compute_collapse_cost<M: ThreadSafeMemory>(mesh: &Mesh<M>, half_edge: HalfEdgeId) -> i64 {
    let quad = mesh.edge_quad(half_edge);
    let excess_of = |vertex| i64::from(mesh.valence(vertex)) - i64::from(REGULAR_VALENCE);
    let merged_excess = excess_of(quad.origin) + excess_of(quad.target) + 2;
    merged_excess.pow(2)
        - excess_of(quad.target).pow(2)
        - 2 * (excess_of(quad.left) + excess_of(quad.right))
}
