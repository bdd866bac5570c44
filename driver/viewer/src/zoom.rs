//! Zooming: a region of one frame, mapped again from the trajectory or shown as atoms.

use std::sync::mpsc::{Sender, channel};

use kohort_analysis::compute_median;
use kohort_analysis::replay::TrajectoryReplay;
use kohort_core::point::{dot, narrow, sub};
use kohort_core::search::KdTree;
use kohort_model::config::{InputConfig, Region};
use kohort_model::execution::SimdLevel;
use kohort_model::record::{Record, RunMetadata};
use kohort_model::{Context, Heap, Result};

use crate::responses::{encode_neurons, encode_table};

/// The number of atoms from which the nearest-neighbour distance is estimated.
const SAMPLED_ATOM_COUNT: usize = 256;
/// The drawn radius of an atom over the median nearest-neighbour distance.
const RADIUS_PER_DISTANCE: f64 = 0.55;
/// The distance that is assumed without two distinct positions, over the region's diagonal.
const DEFAULT_DISTANCE_FRACTION: f64 = 0.1;
const WORKER_STOPPED_MESSAGE: &str = "the zoom thread has stopped";

pub(crate) struct ZoomRequest {
    /// The generation of the result; a new one has another trajectory.
    pub generation: u32,
    pub run_metadata: RunMetadata,
    pub input: InputConfig,
    pub frame_index: usize,
    pub record: Record,
    pub region: Region,
}

type PacketSender = Sender<Result<Vec<u8>>>;

/// Computes one zoom at a time, on a thread that keeps the trajectory open.
pub(crate) struct ZoomWorker {
    request_sender: Sender<(ZoomRequest, PacketSender)>,
}

impl ZoomWorker {
    /// Starts the thread. A region with at most `max_atom_count` atoms is shown as atoms.
    pub fn spawn(simd: SimdLevel, max_atom_count: usize) -> Self {
        let (request_sender, requests) = channel::<(ZoomRequest, PacketSender)>();
        std::thread::spawn(move || {
            let mut cache = ReplayCache::default();
            for (request, packet_sender) in requests {
                let packet = cache
                    .get_or_open(&request, simd)
                    .and_then(|replay| compute_zoom(replay, &request, max_atom_count));
                // The receiver is gone only if its thread has ended.
                let _ = packet_sender.send(packet);
            }
        });
        Self { request_sender }
    }

    /// Blocks until the packet for `request` is computed.
    pub fn request_zoom(&self, request: ZoomRequest) -> Result<Vec<u8>> {
        let (packet_sender, packet_receiver) = channel();
        self.request_sender
            .send((request, packet_sender))
            .ok()
            .context(WORKER_STOPPED_MESSAGE)?;
        packet_receiver
            .recv()
            .ok()
            .context(WORKER_STOPPED_MESSAGE)?
    }
}

/// The open trajectory of one generation of the result.
#[derive(Default)]
struct ReplayCache {
    generation: u32,
    replay: Option<TrajectoryReplay>,
}

impl ReplayCache {
    fn get_or_open(
        &mut self,
        request: &ZoomRequest,
        simd: SimdLevel,
    ) -> Result<&mut TrajectoryReplay> {
        if self.generation != request.generation {
            self.generation = request.generation;
            self.replay = None;
        }
        let replay = match self.replay.take() {
            Some(replay) => replay,
            None => TrajectoryReplay::open(&request.run_metadata, request.input.clone(), simd)?,
        };
        Ok(self.replay.insert(replay))
    }
}

fn compute_zoom(
    replay: &mut TrajectoryReplay,
    request: &ZoomRequest,
    max_atom_count: usize,
) -> Result<Vec<u8>> {
    let region = &request.region;
    let shift = request.run_metadata.shift;
    let subset = replay.select_atoms(request.frame_index, &request.record, Some(region))?;
    if subset.atom_count() > max_atom_count {
        let (run_metadata, record) = replay.remap_subset(&subset, &request.record)?;
        // The run's own selection may have reduced the count.
        if record.metadata.atom_count > max_atom_count as u64 {
            return encode_neurons(&run_metadata, request.frame_index, &record, shift);
        }
    }
    let mut table = replay.create_atom_table(subset, &request.record)?;
    table.metadata.atom_count = table.row_count() as u64;
    let extent = [0, 1, 2].map(|axis| region.max[axis] - region.min[axis]);
    let default_distance = DEFAULT_DISTANCE_FRACTION * dot(extent, extent).sqrt();
    let distance = estimate_neighbour_distance(&table.positions)?.unwrap_or(default_distance);
    Ok(encode_table(
        &table,
        shift,
        Some(RADIUS_PER_DISTANCE * distance),
    ))
}

/// Estimates the median of the nonzero nearest-neighbour distances among `points`.
fn estimate_neighbour_distance(points: &[[f64; 3]]) -> Result<Option<f64>> {
    let get_point = |index: usize| narrow(sub(points[index], points[0]));
    let mut tree = KdTree::<f32, Heap>::default();
    tree.rebuild(points.len(), &get_point)?;
    let measure_distance = |index| {
        let get_other_point = |other| (other != index).then(|| get_point(other));
        let (neighbour, _) = tree.find_nearest(get_point(index), &get_other_point)?;
        let offset = sub(points[index], points[neighbour]);
        Some(dot(offset, offset).sqrt())
    };
    let distances = (0..points.len())
        .step_by(points.len() / SAMPLED_ATOM_COUNT + 1)
        .filter_map(measure_distance)
        .filter(|&distance| distance > 0.0);
    Ok(compute_median(distances))
}
