//! Measures the costs of a training step, of a mapping pass, and of a linear scan in C.

use kohort_core::frame_statistics::{FrameStatistics, SpeedUnit};
use kohort_core::mapping::{MappingParameters, SiteMoments};
use kohort_core::sampler::StratifiedSample;
use kohort_core::{
    Blocks, Cell, Error, Level, MappingTarget, Passes, Point, Scalar, Settings, Tracker, Training,
    Workspace,
};

use crate::config::{MapMemory, NEURON_COUNT, Real, create_settings};
use crate::profiler::{run_measured, run_unmeasured};
use crate::scene::{ATOM_COUNT, GasFrame};
use crate::serial::send_report;

type SquaredDistance = <Real as Scalar>::SquaredDistance;

/// The first frame is tracked without training steps and with this number. The difference is their
/// cost.
const TRAINING_STEP_COUNT: u64 = 1000;

#[expect(unsafe_code, reason = "the reference scan is in C")]
unsafe extern "C" {
    fn count_winners(
        sites: *const Point<Real>,
        site_count: usize,
        atoms: *const Point<Real>,
        atom_count: usize,
        counts: *mut u32,
    );
}

/// Whether each mapping pass is followed by the scan in C.
#[derive(Clone, Copy, PartialEq)]
enum ReferenceScan {
    Skip,
    Run,
}

#[inline(never)]
pub fn run_program() -> Result<(), Error> {
    send_report("sizes", &[ATOM_COUNT as u32, TRAINING_STEP_COUNT as u32]);
    let mut workspace = Workspace::<Real, MapMemory>::new(Level::baseline());
    for (step_count, reference_scan) in [
        (0, ReferenceScan::Skip),
        (TRAINING_STEP_COUNT, ReferenceScan::Run),
    ] {
        let training = Training {
            iterations: Some(step_count),
            ..Training::default()
        };
        let mut tracker = Tracker::<Real, MapMemory>::new(Settings {
            training,
            settle: false,
            ..create_settings()
        });
        let tracker = tracker.as_mut().map_err(|error| *error)?;
        let mut passes = TimedPasses {
            inner: workspace.over(GasFrame { index: 0 }),
            reference_scan,
        };
        run_measured("train", &mut || tracker.track(&Cell::open(), &mut passes))?;
    }
    Ok(())
}

/// Passes that measure each mapping pass separately from the rest of the frame.
struct TimedPasses<P> {
    inner: P,
    reference_scan: ReferenceScan,
}

impl<P: Passes<Real, Error = Error>> Passes<Real> for TimedPasses<P> {
    type Error = Error;

    fn compute_statistics(&mut self, unit: SpeedUnit) -> Result<FrameStatistics, Error> {
        self.inner.compute_statistics(unit)
    }

    fn sample_positions(
        &mut self,
        sample: &StratifiedSample,
        positions: &mut [Point<Real>],
    ) -> Result<(), Error> {
        self.inner.sample_positions(sample, positions)
    }

    fn find_winners(
        &mut self,
        sites: &[Point<Real>],
        points: &[Point<Real>],
        winners: &mut [u32],
    ) -> Result<SquaredDistance, Error> {
        self.inner.find_winners(sites, points, winners)
    }

    fn map_atoms(
        &mut self,
        parameters: &MappingParameters<Real>,
        target: MappingTarget<Real>,
        moments: &mut [SiteMoments<Real>],
    ) -> Result<SquaredDistance, Error> {
        run_unmeasured(|| {
            let mut max_squared_distance = SquaredDistance::default();
            run_measured("map", &mut || {
                max_squared_distance = self.inner.map_atoms(parameters, target, moments)?;
                Ok(())
            })?;
            if self.reference_scan == ReferenceScan::Run {
                compare_with_scan(parameters.sites, moments)?;
            }
            Ok(max_squared_distance)
        })
    }
}

/// Measures the scan in C, and reports a failure if its counts differ from those of `moments`.
fn compare_with_scan(sites: &[Point<Real>], moments: &[SiteMoments<Real>]) -> Result<(), Error> {
    let mut counts = [0; NEURON_COUNT];
    run_measured("scan", &mut || count_winners_in_c(sites, &mut counts))?;
    if !moments
        .iter()
        .map(SiteMoments::count)
        .eq(counts.iter().map(|&count| u64::from(count)))
    {
        send_report(
            "failed: the atom counts differ from those of the scan in C",
            &[],
        );
    }
    Ok(())
}

#[expect(unsafe_code, reason = "the reference scan is in C")]
fn count_winners_in_c(sites: &[Point<Real>], counts: &mut [u32]) -> Result<(), Error> {
    let counts = &mut counts[..sites.len()];
    GasFrame { index: 0 }.visit(&mut |atoms| {
        // SAFETY: each array has the given length, there is a count for each site, and `Real` has
        // the same layout as in C.
        unsafe {
            count_winners(
                sites.as_ptr(),
                sites.len(),
                atoms.positions.as_ptr(),
                atoms.len(),
                counts.as_mut_ptr(),
            );
        }
        Ok(())
    })
}
