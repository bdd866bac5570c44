//! The routes of a result.

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use kohort_analysis::density::{DEFAULT_LEVEL, validate_level};
use kohort_analysis::export::PageContent;
use kohort_analysis::replay::find_replay_input;
use kohort_model::config::Region;
use kohort_model::execution::SimdLevel;
use kohort_model::{Error, Result, usage};

use crate::responses::{
    RunStatus, encode_density_surface, encode_neurons, encode_run, encode_status,
};
use crate::route::{Route, RouteHandler};
use crate::watcher::ResultWatcher;
use crate::zoom::{ZoomRequest, ZoomWorker};

/// Serves a result and its trajectory. No route names a file, so no other file can be read.
pub struct ResultHandler {
    watcher: Mutex<ResultWatcher>,
    zoom_worker: ZoomWorker,
    format_error: fn(&Error) -> String,
}

impl ResultHandler {
    /// Opens a result or its journal. A zoom with at most `max_atom_count` atoms shows the atoms.
    /// `format_error` formats the reason why a zoom is unavailable.
    pub fn open(
        path: &Path,
        simd: SimdLevel,
        max_atom_count: usize,
        format_error: fn(&Error) -> String,
    ) -> Result<Self> {
        Ok(Self {
            watcher: Mutex::new(ResultWatcher::open(path)?),
            zoom_worker: ZoomWorker::spawn(simd, max_atom_count),
            format_error,
        })
    }

    /// Returns why the trajectory cannot be read for a zoom, or `None` if it can.
    pub fn zoom_unavailable_reason(&self) -> Option<String> {
        let input = find_replay_input(&self.lock_watcher().reader);
        input.err().as_ref().map(self.format_error)
    }

    fn lock_watcher(&self) -> MutexGuard<'_, ResultWatcher> {
        self.watcher.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn handle_status(&self) -> Result<Vec<u8>> {
        self.lock_watcher().refresh()?;
        let zoom_unavailable_reason = self.zoom_unavailable_reason();
        let watcher = self.lock_watcher();
        Ok(encode_status(&RunStatus {
            generation: watcher.generation,
            frame_count: watcher.reader.frame_count(),
            is_growing: !watcher.reader.is_finished(),
            zoom_unavailable_reason,
            warning: watcher.reader.describe_damage(),
        }))
    }

    fn handle_run(&self, route: &Route) -> Result<Vec<u8>> {
        let timeline_offset = route.parse_values("from")?.pop().unwrap_or(0);
        let watcher = self.lock_watcher();
        let content = PageContent {
            reader: &watcher.reader,
            title: &watcher.file_name(),
            frame_indices: &Vec::from_iter(0..watcher.reader.frame_count()),
            surface_level: Some(DEFAULT_LEVEL),
        };
        encode_run(&content, timeline_offset)
    }

    fn handle_frame(&self, route: &Route, frame_index: usize) -> Result<Option<Vec<u8>>> {
        let watcher = self.lock_watcher();
        if frame_index >= watcher.reader.frame_count() {
            return Ok(None);
        }
        let generation = watcher.generation;
        let run_metadata = watcher.reader.run_metadata().clone();
        let record = watcher.reader.read_record(frame_index)?;
        drop(watcher);
        let shift = run_metadata.shift;
        let packet = match route.name {
            "frame" => encode_neurons(&run_metadata, frame_index, &record, shift)?,
            "surface" => encode_density_surface(&record, shift, parse_level(route)?)?,
            "zoom" => {
                let region = parse_region(route)?;
                let input = find_replay_input(&self.lock_watcher().reader)?;
                self.zoom_worker.request_zoom(ZoomRequest {
                    generation,
                    run_metadata,
                    input,
                    frame_index,
                    record,
                    region,
                })?
            }
            _ => return Ok(None),
        };
        Ok(Some(packet))
    }
}

impl RouteHandler for ResultHandler {
    fn handle_route(&self, route: &Route) -> Result<Option<Vec<u8>>> {
        match (route.name, route.frame_index) {
            ("status", None) => self.handle_status().map(Some),
            ("run", None) => self.handle_run(route).map(Some),
            (_, Some(frame_index)) => self.handle_frame(route, frame_index),
            _ => Ok(None),
        }
    }
}

fn parse_level(route: &Route) -> Result<f64> {
    validate_level(route.parse_values("level")?.pop().unwrap_or(DEFAULT_LEVEL))
}

fn parse_region(route: &Route) -> Result<Region> {
    let min: Vec<f64> = route.parse_values("min")?;
    let max: Vec<f64> = route.parse_values("max")?;
    let is_valid_interval = |(min, max): (&f64, &f64)| min <= max && (max - min).is_finite();
    if min.len() != 3 || max.len() != 3 || !min.iter().zip(&max).all(is_valid_interval) {
        return Err(usage!(
            "`min` and `max` must each be three finite numbers with min <= max, got {min:?} and \
             {max:?}"
        ));
    }
    Ok(Region { min, max })
}
