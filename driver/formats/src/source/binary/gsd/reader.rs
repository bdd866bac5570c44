//! HOOMD-blue's schema. A chunk that a frame omits is as in frame 0, or else has its default.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use kohort_model::frame::{
    AtomKind, FrameHeader, InputCell, MotionData, Particles, SourceDescription, check_atom_count,
    resize_buffer,
};
use kohort_model::{Context, Result, ensure};
use rayon::prelude::*;

use super::constraints::ConstraintArrays;
use super::container::{FrameChunks, GsdChunk, GsdContainer, IndexCursor};
use crate::gsd::{HOOMD_SCHEMA, MAGIC};
use crate::numbers::{NumericValue, StoredArray};
use crate::source::binary::file_log::FileLog;
use crate::source::binary::format::{BinaryFormat, FrameReader};
use crate::source::components::{list_component_names, parse_component_name};
use crate::source::kind_cache::KindCache;

pub(in crate::source::binary) const FORMAT: BinaryFormat = BinaryFormat {
    name: "GSD",
    recognize: |file| Ok(file.prefix.starts_with(&MAGIC.to_le_bytes())),
    open: |file, log| Ok(Box::new(GsdReader::open(file.path, log)?)),
};

/// The schema's per-atom chunks that are available as columns, each with its default row.
const STANDARD_COLUMNS: [(&str, &[f32]); 8] = [
    ("mass", &[1.0]),
    ("charge", &[0.0]),
    ("diameter", &[1.0]),
    ("body", &[-1.0]),
    ("moment_inertia", &[0.0; 3]),
    ("orientation", &[1.0, 0.0, 0.0, 0.0]),
    ("angmom", &[0.0; 4]),
    ("image", &[0.0; 3]),
];
const VELOCITY_CHUNK: &str = "particles/velocity";
/// The number of initial frames that are searched for logged arrays, which then become columns.
const PROBED_FRAME_COUNT: usize = 100;
/// Atoms with default values take no bytes. Above this count, the file size must account for them.
const MAX_UNSTORED_ATOMS: u64 = 1 << 20;
/// The limit on type ids that have no name, which bounds the table of kinds.
const MAX_UNNAMED_TYPE_COUNT: usize = 1 << 16;
/// Finding a maximum is so cheap that shorter tasks would be dominated by scheduling.
const MIN_TYPE_IDS_PER_TASK: usize = 1 << 16;

/// Identifies the chunks from which kinds, masses and degrees of freedom were read.
#[derive(Default, PartialEq)]
struct KindCacheKey {
    atom_count: u64,
    chunk_offsets: [Option<u64>; 6],
}

struct GsdReader {
    container: GsdContainer,
    log: FileLog,
    description: SourceDescription,
    cursor: IndexCursor,
    first_chunks: FrameChunks,
    first_atom_count: u64,
    current_chunks: FrameChunks,
    atom_count: u64,
    has_velocities: bool,
    has_warned_of_velocities: bool,
    kind_cache: KindCache<KindCacheKey>,
}

impl GsdReader {
    fn open(path: &Path, log: FileLog) -> Result<Self> {
        let container = GsdContainer::open(path)?;
        ensure!(
            container.schema == HOOMD_SCHEMA,
            "this GSD file has the schema `{}`; only `{HOOMD_SCHEMA}` is known",
            container.schema
        );
        ensure!(
            container.schema_version <= 2,
            "this is version {} of the `{HOOMD_SCHEMA}` schema; 1 and 2 are known",
            container.schema_version
        );
        // An error in one of these frames is reported when `advance` reaches it.
        let mut cursor = IndexCursor::default();
        let frames: Vec<_> = std::iter::from_fn(|| container.read_frame_index(&mut cursor).ok()?)
            .take(PROBED_FRAME_COUNT)
            .collect();
        let mut reader = Self {
            container,
            log,
            description: SourceDescription {
                format: FORMAT.name.into(),
                ..SourceDescription::default()
            },
            cursor: IndexCursor::default(),
            first_chunks: frames.first().cloned().unwrap_or_default(),
            first_atom_count: 0,
            current_chunks: FrameChunks::new(),
            atom_count: 0,
            has_velocities: false,
            has_warned_of_velocities: false,
            kind_cache: KindCache::default(),
        };
        reader.first_atom_count = reader.read_atom_count()?;
        let [dimension] = reader.read_values("configuration/dimensions", [3_u32])?;
        ensure!(
            matches!(dimension, 2 | 3),
            "it claims {dimension} dimensions"
        );
        reader.description.dimension = Some(dimension as u8);
        reader.description.columns = list_columns(&frames, reader.first_atom_count);
        Ok(reader)
    }

    fn find_chunk(&self, name: &str) -> Option<&GsdChunk> {
        self.current_chunks
            .get(name)
            .or(self.first_chunks.get(name))
    }

    fn read_values<T: NumericValue, const N: usize>(
        &self,
        name: &str,
        default: [T; N],
    ) -> Result<[T; N]> {
        match self.find_chunk(name) {
            Some(chunk) => self.container.read_values(name, chunk),
            None => Ok(default),
        }
    }

    fn read_atom_count(&self) -> Result<u64> {
        let [atom_count] = self.read_values("particles/N", [0.0_f64])?;
        check_atom_count(atom_count as u64)
    }

    /// Finds a chunk with one row per atom. That of frame 0 applies only at the same atom count.
    fn find_atom_array(
        &self,
        name: &str,
        expected_width: Option<usize>,
    ) -> Result<Option<StoredArray>> {
        let chunk = if self.atom_count == self.first_atom_count {
            self.find_chunk(name)
        } else {
            self.current_chunks.get(name)
        };
        let Some(GsdChunk { array, row_count }) = chunk else {
            return Ok(None);
        };
        let width = array.layout.width;
        ensure!(
            *row_count == self.atom_count
                && expected_width.is_none_or(|expected| expected == width),
            "{name} has {row_count} rows of {width}, for {} atoms",
            self.atom_count
        );
        Ok(Some(array.clone()))
    }

    fn read_cell(&self) -> Result<InputCell> {
        let [x, y, mut z, xy, xz, yz] =
            self.read_values("configuration/box", [1.0, 1.0, 1.0, 0.0, 0.0, 0.0])?;
        if self.description.dimension == Some(2) {
            z = 0.0;
        }
        let edges = [[x, 0.0, 0.0], [xy * y, y, 0.0], [xz * z, yz * z, z]];
        let origin = std::array::from_fn(|axis| {
            edges
                .iter()
                .fold(0.0, |origin, edge| origin - edge[axis] / 2.0)
        });
        Ok(InputCell {
            edges,
            origin: Some(origin),
            periodic: edges.map(|edge| edge != [0.0; 3]),
        })
    }

    /// Whether the current frame has valid velocities. By default, HOOMD-blue writes them only to
    /// frame 0, and those do not apply to later frames.
    fn detect_velocities(&mut self) -> Result<bool> {
        if self.find_atom_array(VELOCITY_CHUNK, Some(3))?.is_none() {
            return Ok(false);
        }
        let are_stale = !self.current_chunks.contains_key(VELOCITY_CHUNK)
            && self.container.application.starts_with("HOOMD");
        if are_stale && !self.has_warned_of_velocities {
            self.has_warned_of_velocities = true;
            self.log.warn(
                "later frames have no velocities of their own; to write them to every frame, add \
                 'momentum' to the writer's `dynamic`",
            );
        }
        Ok(!are_stale)
    }

    /// Reads the kinds, masses and degrees of freedom of `atoms`, unless `particles` has them.
    fn read_static_properties(
        &mut self,
        atoms: &Range<usize>,
        particles: &mut Particles,
    ) -> Result<()> {
        let type_ids = self.find_atom_array("particles/typeid", Some(1))?;
        let masses = self.find_atom_array("particles/mass", Some(1))?;
        let type_names = self.find_chunk("particles/types").cloned();
        let bodies = self.find_atom_array("particles/body", Some(1))?;
        let pairs = match self.read_values("constraints/N", [0_u32])? {
            [0] => None,
            _ => self.find_chunk("constraints/group").cloned(),
        };
        let lengths = self.find_chunk("constraints/value").cloned();
        let arrays = [
            type_names.as_ref().map(|chunk| &chunk.array),
            type_ids.as_ref(),
            masses.as_ref(),
            bodies.as_ref(),
            pairs.as_ref().map(|chunk| &chunk.array),
            lengths.as_ref().map(|chunk| &chunk.array),
        ];
        let key = KindCacheKey {
            atom_count: self.atom_count,
            chunk_offsets: arrays.map(|array| Some(array?.offset)),
        };
        if !self.kind_cache.invalidate_if_stale(key, particles) {
            return Ok(());
        }
        let type_names = match type_names {
            Some(chunk) => self.container.read_strings(&chunk)?,
            None => vec!["A".into()],
        };
        self.read_or_fill(type_ids, 0, atoms, &mut particles.kinds)?;
        particles.kind_table = build_kind_table(&particles.kinds, &type_names)?;
        self.read_or_fill(masses.clone(), 1.0, atoms, &mut particles.masses)?;
        let constraint_arrays = ConstraintArrays {
            file: &self.container.file,
            atom_count: self.atom_count,
            dimension: self.description.dimension.unwrap_or(3),
            masses,
            bodies,
            pairs,
            lengths,
        };
        constraint_arrays.assign_dof(atoms.clone(), particles)
    }

    /// Reads one number for each of `atoms`, which is `default` if there is no `array`.
    fn read_or_fill<T: NumericValue>(
        &self,
        array: Option<StoredArray>,
        default: T,
        atoms: &Range<usize>,
        output: &mut Vec<T>,
    ) -> Result<()> {
        match array {
            Some(array) => self.container.file.read_scalars(array, atoms, output)?,
            None => resize_buffer(output, atoms.len())?.fill(default),
        }
        Ok(())
    }

    fn read_column(&self, column: &str, atoms: &Range<usize>, output: &mut Vec<f32>) -> Result<()> {
        let (name, component) = parse_component_name(column);
        let default_row = STANDARD_COLUMNS
            .iter()
            .find(|(standard_name, _)| *standard_name == name)
            .map(|&(_, default_row)| default_row);
        let array = match default_row {
            Some(_) => self.find_atom_array(&format!("particles/{name}"), None)?,
            None => self.find_atom_array(name, None)?,
        };
        ensure!(
            array
                .as_ref()
                .is_none_or(|array| component < array.layout.width),
            "this frame has no {column}"
        );
        let default = default_row.and_then(|row| row.get(component)).copied();
        let array = array.map(|array| array.select_column(component));
        self.read_or_fill(array, default.unwrap_or(f32::NAN), atoms, output)
    }
}

/// Lists the standard columns, and the logged per-atom arrays of `frames`.
fn list_columns(frames: &[FrameChunks], atom_count: u64) -> Vec<String> {
    let mut logged_widths = BTreeMap::new();
    for (name, chunk) in frames.iter().flatten() {
        let has_row_per_atom = chunk.row_count == atom_count && atom_count > 1;
        if name.starts_with("log/particles/") || name.starts_with("log/") && has_row_per_atom {
            logged_widths.insert(name.as_str(), chunk.array.layout.width);
        }
    }
    STANDARD_COLUMNS
        .iter()
        .map(|(name, default_row)| (*name, default_row.len()))
        .chain(logged_widths)
        .flat_map(|(name, width)| list_component_names(name, width))
        .collect()
}

/// Creates a kind for each id up to the maximum of `type_ids`.
fn build_kind_table(type_ids: &[u32], type_names: &[String]) -> Result<Vec<AtomKind>> {
    let max_id = type_ids
        .par_iter()
        .with_min_len(MIN_TYPE_IDS_PER_TASK)
        .max();
    let type_count = max_id.map_or(0, |&id| id as usize + 1);
    ensure!(
        type_count <= type_names.len().max(MAX_UNNAMED_TYPE_COUNT),
        "an atom has the type number {}, which has no name",
        type_count - 1
    );
    let create_kind = |id: usize| match type_names.get(id) {
        Some(name) => AtomKind::from_type(name),
        None => AtomKind::from_type(id),
    };
    Ok((0..type_count).map(create_kind).collect())
}

impl FrameReader for GsdReader {
    fn description(&self) -> &SourceDescription {
        &self.description
    }

    fn advance(&mut self) -> Result<Option<FrameHeader>> {
        let result = self.container.read_frame_index(&mut self.cursor);
        let Some(Some(chunks)) = self
            .log
            .truncation_to_eof(self.cursor.frame_index, result)?
        else {
            return Ok(None);
        };
        self.current_chunks = chunks;
        self.atom_count = self.read_atom_count()?;
        let file_bytes = self.container.file.byte_count();
        ensure!(
            self.atom_count <= file_bytes.max(MAX_UNSTORED_ATOMS),
            "it claims {} atoms, but the file has only {file_bytes} bytes",
            self.atom_count
        );
        self.has_velocities = self.detect_velocities()?;
        let [step] = self.read_values("configuration/step", [0.0_f64])?;
        Ok(Some(FrameHeader {
            step: Some(step as i64),
            time: None,
            atom_count: self.atom_count,
            cell: Some(self.read_cell()?),
            motion: if self.has_velocities {
                MotionData::Velocities(1.0)
            } else {
                MotionData::Unknown
            },
        }))
    }

    fn read(
        &mut self,
        atoms: Range<usize>,
        columns: &[String],
        particles: &mut Particles,
    ) -> Result<()> {
        let file = &self.container.file;
        match self.find_atom_array("particles/position", Some(3))? {
            Some(array) => file.read_positions(array, &atoms, &mut particles.positions)?,
            None => particles
                .positions
                .resize_single(atoms.len())?
                .fill([0.0; 3]),
        }
        let velocities = if self.has_velocities {
            self.find_atom_array(VELOCITY_CHUNK, Some(3))?
        } else {
            None
        };
        file.read_velocities(velocities, &atoms, &mut particles.velocities)?;
        self.read_static_properties(&atoms, particles)?;
        particles.columns.resize(columns.len(), Vec::new());
        for (name, values) in columns.iter().zip(&mut particles.columns) {
            self.read_column(name, &atoms, values)
                .with_context(|| format!("the column `{name}`"))?;
        }
        self.container.file.end_frame();
        Ok(())
    }

    fn progress(&self) -> Option<f64> {
        let offsets = self.current_chunks.values().map(|chunk| chunk.array.offset);
        Some(offsets.max()? as f64 / self.container.file.byte_count() as f64)
    }
}
