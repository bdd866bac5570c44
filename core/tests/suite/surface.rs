//! Growth of networks on point clouds, including degenerate ones.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;

use kohort_core::point::{Bounds, add, dot, scale};
use kohort_core::sampler::KeyedRng;
use kohort_core::surface::{
    Executor, GcsParameters, GngParameters, GrowthMethod, GrowthParameters, Mesh, Network, Sample,
    SerialExecutor,
};
use kohort_core::{Error, HeapMemory, Inline};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const METHODS: [GrowthMethod; 3] = [
    GrowthMethod::Sgc,
    GrowthMethod::Gcs(GcsParameters {
        lambda: 20,
        smoothing_rounds: 1,
    }),
    GrowthMethod::Gng(GngParameters {
        lambda: 20,
        max_age: 30,
    }),
];

/// A sphere, and clouds that are degenerate as surfaces.
#[derive(Clone, Copy, Debug)]
enum CloudShape {
    Sphere,
    SolidCube,
    Line,
    ParallelLines,
    CubicGrid,
    PlanarGrid,
    NoisySphere,
    IntersectingPlanes,
    NestedSpheres,
    TinySpheres,
    ThinRibbon,
    ParallelPlanes,
}

const CLOUD_SHAPES: [CloudShape; 12] = [
    CloudShape::Sphere,
    CloudShape::SolidCube,
    CloudShape::Line,
    CloudShape::ParallelLines,
    CloudShape::CubicGrid,
    CloudShape::PlanarGrid,
    CloudShape::NoisySphere,
    CloudShape::IntersectingPlanes,
    CloudShape::NestedSpheres,
    CloudShape::TinySpheres,
    CloudShape::ThinRibbon,
    CloudShape::ParallelPlanes,
];

fn generate_cloud(shape: CloudShape, sample_count: usize, seed: u64) -> Vec<Sample> {
    let mut rng = KeyedRng::new(seed, 0, 0);
    let mut draw_point = || {
        rng.next_point(&Bounds {
            low: [-1.0_f32; 3],
            high: [1.0; 3],
        })
    };
    let generate_position = |index: usize| {
        let point = draw_point();
        let [x, y, z] = point;
        let direction = scale(point, dot(point, point).sqrt().recip());
        match shape {
            CloudShape::Sphere => direction,
            CloudShape::SolidCube => point,
            CloudShape::Line => [x, 0.0, 0.0],
            CloudShape::ParallelLines => [x, 2.0 * x, y.signum()],
            CloudShape::CubicGrid => point.map(|coordinate| (3.0 * coordinate).round()),
            CloudShape::PlanarGrid => [(9.0 * x).round(), (9.0 * y).round(), 0.0],
            CloudShape::NoisySphere => add(direction, scale(draw_point(), 0.3)),
            CloudShape::IntersectingPlanes => [[x, y, 0.0], [x, 0.0, z], [0.0, y, z]][index % 3],
            CloudShape::NestedSpheres => scale(direction, 10_f32.powi(5 - index as i32 % 9)),
            CloudShape::TinySpheres => add(scale(direction, 1e-5), [(index % 3) as f32, 0.0, 0.0]),
            CloudShape::ThinRibbon => [x.cos(), x.sin(), 1e-4 * z],
            CloudShape::ParallelPlanes => [x, y, (index % 2) as f32 * 0.05],
        }
    };
    (0..sample_count)
        .map(generate_position)
        .map(|position| Sample {
            position,
            weight: 1.0,
        })
        .collect()
}

/// Asserts that the triangles around each vertex form one consistently oriented fan.
fn assert_oriented_manifold(mesh: &Mesh<HeapMemory>) {
    assert!(mesh.positions().flatten().all(f32::is_finite));
    // For each vertex, the map from a neighbour to the next neighbour, anticlockwise.
    let mut fans = vec![BTreeMap::new(); mesh.positions().count()];
    for [a, b, c] in mesh
        .triangles()
        .flat_map(|[a, b, c]| [[a, b, c], [b, c, a], [c, a, b]])
    {
        assert_ne!(a, b, "an edge is a self-loop");
        let duplicate = fans[a as usize].insert(b, c);
        assert_eq!(duplicate, None, "two half-edges run from {a} to {b}");
    }
    for fan in fans {
        // An open fan starts at the only neighbour without a predecessor.
        let with_predecessor: BTreeSet<_> = fan.values().collect();
        let start = fan
            .keys()
            .min_by_key(|neighbour| with_predecessor.contains(neighbour));
        assert!(start.is_some(), "a vertex has no triangle");
        let visited: BTreeSet<_> = successors(start, |neighbour| fan.get(neighbour))
            .take(fan.len())
            .collect();
        assert!(
            visited.into_iter().eq(fan.keys()),
            "a vertex has several fans"
        );
    }
}

/// Processes chunks from the last to the first, and reports an interrupt after a number of polls.
struct ReverseOrderExecutor {
    remaining_polls: Cell<usize>,
}

impl ReverseOrderExecutor {
    fn with_poll_limit(poll_limit: usize) -> Self {
        Self {
            remaining_polls: Cell::new(poll_limit),
        }
    }
}

impl Executor for ReverseOrderExecutor {
    fn for_each_chunk<T: Send>(&self, items: &mut [T], task: impl Fn(usize, &mut [T]) + Sync) {
        for (chunk_index, chunk) in items.chunks_mut(Self::CHUNK_LEN).enumerate().rev() {
            task(chunk_index * Self::CHUNK_LEN, chunk);
        }
    }

    fn is_interrupted(&self) -> bool {
        let remaining_polls = self.remaining_polls.get();
        self.remaining_polls.set(remaining_polls.saturating_sub(1));
        remaining_polls == 0
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 150,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn mesh_is_manifold_after_interrupt_and_resume(
        shape in prop::sample::select(&CLOUD_SHAPES[..]),
        sample_count in prop_oneof![4..30_usize, 30..1200_usize],
        vertex_count in prop_oneof![4..12_usize, 12..300_usize],
        method in prop::sample::select(&METHODS[..]),
        poll_limit in prop_oneof![0..40_usize, Just(usize::MAX)],
        target_error in prop::option::of(0.0..0.1_f32),
        seed in any::<u64>(),
    ) {
        let mut samples = generate_cloud(shape, sample_count, seed);
        let mut network = Network::<HeapMemory>::default();
        let defaults = GrowthParameters::new(vertex_count);
        let parameters = GrowthParameters { method, seed, target_error, ..defaults };
        let executor = ReverseOrderExecutor::with_poll_limit(poll_limit);
        match network.grow(&mut samples, &parameters, &executor) {
            Ok(mesh) => {
                assert_oriented_manifold(&mesh);
                samples.extend(generate_cloud(CloudShape::Sphere, 50, seed));
                let resumed = network.grow(&mut samples, &parameters, &SerialExecutor).unwrap();
                assert_oriented_manifold(&resumed);
            }
            Err(error) => {
                let expected = Error::Setting("a surface needs at least four different points");
                prop_assert_eq!(error, expected);
            }
        }
    }
}

#[test]
fn mesh_is_independent_of_chunk_and_sample_order() {
    for method in METHODS {
        let mut samples = generate_cloud(CloudShape::Sphere, 6000, 1);
        let parameters = GrowthParameters {
            method,
            ..GrowthParameters::new(1500)
        };
        let expected = Network::<HeapMemory>::default()
            .grow(&mut samples, &parameters, &SerialExecutor)
            .unwrap();
        samples.reverse();
        let executor = ReverseOrderExecutor::with_poll_limit(usize::MAX);
        let actual = Network::<HeapMemory>::default()
            .grow(&mut samples, &parameters, &executor)
            .unwrap();
        assert!(expected.triangles().count() > 1000);
        assert!(actual.positions().eq(expected.positions()));
        assert!(actual.triangles().eq(expected.triangles()));
    }
}

#[test]
fn insufficient_memory_is_an_error() {
    for method in METHODS {
        let mut samples = generate_cloud(CloudShape::Sphere, 200, 1);
        let parameters = GrowthParameters {
            method,
            ..GrowthParameters::new(100)
        };
        let result = Network::<Inline<128, 128, 200>>::default().grow(
            &mut samples,
            &parameters,
            &SerialExecutor,
        );
        assert_eq!(result.err(), Some(Error::Full));
    }
}

#[test]
fn growth_terminates_if_error_and_target_are_infinite() {
    // A line has no mesh, so its error is infinite. The poll limit ends a loop that would not end.
    let mut samples = generate_cloud(CloudShape::Line, 50, 1);
    let parameters = GrowthParameters {
        target_error: Some(f32::INFINITY),
        ..GrowthParameters::new(1000)
    };
    let executor = ReverseOrderExecutor::with_poll_limit(1000);
    let mesh = Network::<HeapMemory>::default()
        .grow(&mut samples, &parameters, &executor)
        .unwrap();
    assert_eq!(mesh.triangles().count(), 0);
    assert!(
        !executor.is_interrupted(),
        "growth ended only at the poll limit"
    );
}
