//! Growing Neural Gas (Fritzke).
//!
//! Each sample links its two nearest nodes, and links that are not renewed age and are removed.
//! Nodes are inserted where the error is largest. The graph has no fixed dimension, so a mesh is
//! triangulated along its links afterwards.

use super::algorithm::GrowthAlgorithm;
use super::counters::DecayingCounters;
use super::front::triangulate;
use super::geometry::{Vector, lerp, midpoint, squared_distance};
use super::gng_graph::GngGraph;
use super::ids::{Id, NodeId, NodeMap};
use super::memory::{SyncList, ThreadSafeMemory, collect_list};
use super::mesh::Mesh;
use super::neighbours::{NearestSet, Neighbourhood};
use super::network::{Network, NetworkLink, NetworkNode};
use super::node_tree::NodeTree;
use super::parameters::GngParameters;
use super::repair::repair_mesh;
use super::sample::Sample;
use crate::executor::Executor;
use crate::sampler::KeyedRng;
use crate::{Error, List};

/// ε_b: the fraction of its offset to the sample by which the winner moves. The position of a node
/// is thus an average over about its five latest samples.
const WINNER_LEARNING_RATE: f32 = 0.2;

/// ε_n: the same fraction for the winner's neighbours. It is much smaller, so that they follow the
/// winner without clustering around it.
const NEIGHBOUR_LEARNING_RATE: f32 = 0.006;

/// The number of draws per node in which an accumulated error decays to 1/e.
const ERROR_DECAY_DRAWS_PER_NODE: f64 = 10.0;

/// The maximum number of insertions per requested node. With too few samples, nodes are removed as
/// fast as they are inserted.
const MAX_INSERTIONS_PER_NODE: usize = 3;

/// The number of draws per node in the final phase, in which the nodes are fixed and only links are
/// learnt. It gives the most recently inserted nodes their links.
const LINKING_DRAWS_PER_NODE: usize = 30;

/// The node nearest to a sample.
struct WinningNode {
    node: NodeId,
    squared_distance: f32,
}

/// The working state of Growing Neural Gas.
pub(super) struct GngState<'a, M: ThreadSafeMemory> {
    parameters: GngParameters,
    samples: &'a [Sample],
    seed: u64,
    max_hole_width: f32,
    step_count: u64,
    graph: GngGraph<M>,
    errors: DecayingCounters<M, NodeId>,
    node_tree: NodeTree<M, NodeId>,
}

impl<'a, M: ThreadSafeMemory> GngState<'a, M> {
    /// Resumes from `network`, or starts from the first and the last sample if it is empty.
    pub(super) fn new(
        parameters: GngParameters,
        samples: &'a [Sample],
        seed: u64,
        max_hole_width: f32,
        network: &Network<M>,
    ) -> Result<Self, Error> {
        let mut state = Self {
            parameters,
            samples,
            seed,
            max_hole_width,
            step_count: network.step_count,
            graph: GngGraph::default(),
            errors: DecayingCounters::default(),
            node_tree: NodeTree::default(),
        };
        for node in network.nodes.iter() {
            state.add_node(node.position, node.counter)?;
        }
        for &NetworkLink {
            node_indices: [a, b],
            age,
        } in network.links.iter()
        {
            if a == b || a.max(b) as usize >= network.nodes.len() {
                return Err(Error::Setting(
                    "a saved link must join two distinct saved nodes",
                ));
            }
            state
                .graph
                .set_link(NodeId::from_u32(a), NodeId::from_u32(b), age);
        }
        // Each sample links two nodes, so there must be at least two.
        let initial_samples = [samples[0], samples[samples.len() - 1]];
        for sample in initial_samples.iter().skip(network.nodes.len()) {
            state.add_node(sample.position, 0.0)?;
        }
        Ok(state)
    }

    fn add_node(&mut self, position: Vector, error: f32) -> Result<NodeId, Error> {
        let node = self.graph.add_node(position)?;
        self.errors.set(node, error)?;
        Ok(node)
    }

    #[inline]
    fn draw_sample(&self, rng: &mut KeyedRng) -> Sample {
        self.samples[rng.next_index(self.samples.len())]
    }

    /// Adapts the graph to λ random samples.
    fn learn_batch(&mut self, rng: &mut KeyedRng) -> Result<(), Error> {
        let decay_factor =
            libm::exp(-(ERROR_DECAY_DRAWS_PER_NODE * self.graph.active_count() as f64).recip());
        for _ in 0..self.parameters.lambda {
            self.adapt_to_sample(self.draw_sample(rng))?;
            self.errors.apply_decay(decay_factor);
        }
        self.step_count += u64::from(self.parameters.lambda);
        Ok(())
    }

    /// Updates the links and the winner's error, and moves the winner and its neighbours.
    fn adapt_to_sample(&mut self, sample: Sample) -> Result<(), Error> {
        let winner = self.update_links(sample.position)?;
        // The errors equalize at a node density proportional to the square root of their weight.
        self.errors.add(
            winner.node,
            winner.squared_distance * sample.weight * sample.weight,
        )?;
        for slot in 0..self.graph.degree(winner.node) {
            self.move_node(
                self.graph.neighbour_at(winner.node, slot),
                sample.position,
                NEIGHBOUR_LEARNING_RATE,
            );
        }
        self.move_node(winner.node, sample.position, WINNER_LEARNING_RATE);
        Ok(())
    }

    #[inline]
    fn move_node(&mut self, node: NodeId, target: Vector, learning_rate: f32) {
        let position = self.graph.position_mut(node);
        *position = lerp(*position, target, learning_rate);
        self.node_tree.update_node(node, *position);
    }

    /// Links the two nodes nearest to `position`, and removes the winner's expired links.
    fn update_links(&mut self, position: Vector) -> Result<WinningNode, Error> {
        let graph = &self.graph;
        let nearest = self
            .node_tree
            .find_nearest(position, graph.id_count(), |node| {
                graph.active_position(node)
            })?;
        let [winner, second] = nearest.ids;
        self.graph.record_win(winner);
        self.graph.set_link(winner, second, 0);
        self.remove_expired_links(winner);
        Ok(WinningNode {
            node: winner,
            squared_distance: nearest.squared_distances[0],
        })
    }

    /// Removes the links of `node` that are older than `max_age`, and any neighbour left isolated.
    #[inline]
    fn remove_expired_links(&mut self, node: NodeId) {
        loop {
            let Some(expired) = self
                .graph
                .links(node)
                .find(|link| link.age > self.parameters.max_age)
            else {
                return;
            };
            self.graph.remove_link(node, expired.neighbour);
            if self.graph.degree(expired.neighbour) == 0 {
                self.graph.remove_node(expired.neighbour);
                self.errors.remove(expired.neighbour);
            }
        }
    }

    /// Inserts a node between the node with the largest error and its neighbour with the largest
    /// error. If the first is isolated, its error is reset instead.
    fn insert_node(&mut self) -> Result<(), Error> {
        let Some(worst_node) = self.errors.find_max() else {
            return Ok(());
        };
        let neighbours = self.graph.neighbours(worst_node);
        let Some(worst_neighbour) = neighbours.max_by_key(|&node| self.errors.get(node).to_bits())
        else {
            return self.errors.set(worst_node, 0.0);
        };
        for node in [worst_node, worst_neighbour] {
            self.errors.set(node, 0.5 * self.errors.get(node))?;
        }
        let position = midpoint(
            self.graph.position(worst_node),
            self.graph.position(worst_neighbour),
        );
        let new_node = self.add_node(position, self.errors.get(worst_node))?;
        self.node_tree.insert_node(worst_node, position)?;
        self.graph.remove_link(worst_node, worst_neighbour);
        self.graph.set_link(new_node, worst_node, 0);
        self.graph.set_link(new_node, worst_neighbour, 0);
        Ok(())
    }

    /// Returns the index of each node among the active nodes.
    fn number_active_nodes(&self) -> Result<NodeMap<M, u32>, Error> {
        let mut active_indices = NodeMap::<M, u32>::from_value(self.graph.id_count(), u32::NONE)?;
        for (node, index) in self.graph.active_nodes().zip(0..) {
            active_indices[node] = index;
        }
        Ok(active_indices)
    }

    /// Finds the nearest of the nodes that are at most two links from `node`.
    fn find_graph_neighbourhood(
        &self,
        node: NodeId,
        active_indices: &NodeMap<M, u32>,
    ) -> Neighbourhood {
        let graph = &self.graph;
        let mut nearest = NearestSet::EMPTY;
        for neighbour in graph.neighbours(node) {
            for other in graph.neighbours(neighbour).chain([neighbour]) {
                let index = active_indices[other];
                if other != node && !nearest.ids.contains(&index) {
                    nearest.insert(
                        index,
                        squared_distance(graph.position(other), graph.position(node)),
                    );
                }
            }
        }
        Neighbourhood::from(nearest)
    }

    /// Triangulates the nodes. Edges may span two links, which closes the small holes in the graph.
    fn extract_mesh(&self) -> Result<Mesh<M>, Error> {
        let graph = &self.graph;
        let active_indices = self.number_active_nodes()?;
        let neighbourhoods: SyncList<M, Neighbourhood> = collect_list(
            graph
                .active_nodes()
                .map(|node| self.find_graph_neighbourhood(node, &active_indices)),
        )?;
        let mut mesh = triangulate(
            graph.active_nodes().map(|node| graph.position(node)),
            &neighbourhoods,
        )?;
        repair_mesh(&mut mesh, &neighbourhoods, self.max_hole_width)?;
        Ok(mesh)
    }
}

impl<M: ThreadSafeMemory> GrowthAlgorithm<M> for GngState<'_, M> {
    fn grow_to(&mut self, vertex_count: usize, executor: &impl Executor) -> Result<Mesh<M>, Error> {
        let mut rng = KeyedRng::new(self.seed, self.step_count, 0);
        for _ in 0..MAX_INSERTIONS_PER_NODE * vertex_count {
            if self.graph.active_count() >= vertex_count || executor.is_interrupted() {
                break;
            }
            self.learn_batch(&mut rng)?;
            self.insert_node()?;
        }
        for _ in 0..LINKING_DRAWS_PER_NODE * self.graph.active_count() {
            self.update_links(self.draw_sample(&mut rng).position)?;
        }
        self.extract_mesh()
    }

    fn into_network(self) -> Result<Network<M>, Error> {
        let active_indices = self.number_active_nodes()?;
        let mut network = Network::<M> {
            step_count: self.step_count,
            ..Network::default()
        };
        for node in self.graph.active_nodes() {
            let position = self.graph.position(node);
            network.nodes.append(&[NetworkNode {
                position,
                counter: self.errors.get(node),
            }])?;
            for link in self.graph.links(node).filter(|link| node < link.neighbour) {
                let node_indices = [active_indices[node], active_indices[link.neighbour]];
                network.links.append(&[NetworkLink {
                    node_indices,
                    age: link.age,
                }])?;
            }
        }
        Ok(network)
    }
}
