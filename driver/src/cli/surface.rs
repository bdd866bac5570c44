//! `kohort surface`

use std::num::NonZero;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::{Args, ValueEnum, value_parser};
use kohort_analysis::surface::{
    CloudInput, DetailRegion, FitStatistics, OutputKind, OutputStatistics, SurfaceMethod,
    SurfaceOptions, SurfaceReport, reconstruct_surface,
};
use kohort_core::point::Bounds;
use kohort_core::surface::{GrowthParameters, MeshQuality, Sample};
use kohort_formats::cloud::ReadOptions;
use kohort_formats::files::Overwrite;
use kohort_model::execution::{ExecutionContext, SimdLevel};
use kohort_model::{Context, Result, ensure, usage};
use serde_json::json;

use super::formatting::{TextTable, format_number, format_thousands, quote_shell_word};
use super::output::{ExitStatus, print_line};
use crate::signals::install_stop_handlers;

const VERTEX_COUNT_RANGE: RangeInclusive<i64> =
    GrowthParameters::MIN_VERTEX_COUNT as i64..=20_000_000;
const DEFAULT_DETAIL_FACTOR: f32 = 4.0;
/// A vertex count that differs from its target by more than target / 50 causes a warning.
const VERTEX_COUNT_INVERSE_TOLERANCE: usize = 50;

/// Grow a triangle mesh over a cloud of points
#[derive(Args)]
#[command(after_help = "Examples:
  kohort surface scan.ply -o mesh.ply --vertices 30000
  kohort surface north.laz south.laz -o terrain.obj --error 0.05
  kohort surface droplet.h5md --frame -1 -o droplet.stl
  kohort surface scan.ply -o coarse.ply --method gng --vertices 1000 --save gas.state
  kohort surface scan.ply more.ply -o fine.ply --vertices 5000 --from gas.state")]
pub struct SurfaceCommand {
    /// PLY, OFF, OBJ, LAS or LAZ files, tables of points, or trajectories; together they form one
    /// cloud
    #[arg(required = true, value_name = "POINTS")]
    files: Vec<PathBuf>,

    /// The mesh: .ply, .obj, .stl or .off [default: the input's name with .mesh.ply]
    #[arg(short, long, value_name = "MESH")]
    output: Option<PathBuf>,

    /// The size of the mesh [default: a tenth of the points, from 1,000 to 200,000]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(VERTEX_COUNT_RANGE))]
    vertices: Option<u32>,

    /// Stop sooner, once the RMS distance of the points from the mesh is this small, in the points'
    /// units
    #[arg(long, value_name = "DISTANCE", value_parser = parse_distance)]
    error: Option<f64>,

    /// The growth algorithm [default: sgc]
    #[arg(long)]
    method: Option<MethodArgument>,

    /// The seed of all random draws
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,

    /// Threads [default: the cores that it may use]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<u16>>,

    /// Replace files that exist
    #[arg(long)]
    force: bool,

    /// Print the figures as JSON
    #[arg(long)]
    json: bool,

    /// The frame of a trajectory, from 0; -1 is the last
    #[arg(
        long,
        value_name = "N",
        default_value_t = 0,
        allow_negative_numbers = true,
        help_heading = "Detail"
    )]
    frame: i64,

    /// A column of the points that says how dense the mesh should be around each
    #[arg(long, value_name = "COLUMN", help_heading = "Detail")]
    weight: Option<String>,

    /// Make the mesh FACTOR times as dense (by default 4) in a box; may be repeated
    #[arg(long, value_name = "X0,Y0,Z0,X1,Y1,Z1[,FACTOR]", value_parser = parse_detail_region)]
    #[arg(allow_hyphen_values = true, help_heading = "Detail")]
    detail: Vec<DetailRegion>,

    /// Fill holes up to this wide, in the points' units [default: a fiftieth of the cloud's size]
    #[arg(long, value_name = "WIDTH", value_parser = parse_distance, help_heading = "Detail")]
    fill: Option<f64>,

    /// Also save the network, to continue from
    #[arg(long, value_name = "STATE", help_heading = "Continuing")]
    save: Option<PathBuf>,

    /// Continue from a saved network, with the same points or others
    #[arg(long, value_name = "STATE", help_heading = "Continuing")]
    from: Option<PathBuf>,

    /// λ, the points drawn for each new vertex of gcs or gng [default: 100]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=100_000))]
    #[arg(help_heading = "The classic methods")]
    lambda: Option<u32>,

    /// Rounds of smoothing in each step of gcs; 0 moves the neighbours instead [default: 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=1000))]
    #[arg(help_heading = "The classic methods")]
    smoothing: Option<u32>,

    /// a_max, the age at which a link of gng breaks [default: 88]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000_000))]
    #[arg(help_heading = "The classic methods")]
    max_age: Option<u32>,

    /// Write the nodes and links of gng in place of a mesh, as .ply or .obj
    #[arg(long, help_heading = "The classic methods")]
    graph: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum MethodArgument {
    /// Smart Growing Cells: any genus, boundaries, components and creases
    Sgc,
    /// Growing Cell Structures: one closed surface with no handles
    Gcs,
    /// Growing Neural Gas: a graph of any dimension, and a mesh along it
    Gng,
}

impl From<MethodArgument> for SurfaceMethod {
    fn from(argument: MethodArgument) -> Self {
        match argument {
            MethodArgument::Sgc => Self::Sgc,
            MethodArgument::Gcs => Self::Gcs,
            MethodArgument::Gng => Self::Gng,
        }
    }
}

fn parse_distance(text: &str) -> Result<f64> {
    let distance: f64 = text.parse().unwrap_or(f64::NAN);
    ensure!(
        distance.is_finite() && distance >= 0.0,
        "expected a finite length of at least 0"
    );
    Ok(distance)
}

fn parse_detail_region(text: &str) -> Result<DetailRegion> {
    let fields = text.split(',').map(|field| field.trim().parse());
    let numbers = fields.collect::<Result<Vec<f64>, _>>()?;
    let (&[x0, y0, z0, x1, y1, z1], remainder) = numbers
        .split_first_chunk()
        .context("a box needs six numbers")?;
    ensure!(remainder.len() <= 1, "only the factor may follow the box");
    let weight_factor = remainder
        .first()
        .map_or(DEFAULT_DETAIL_FACTOR, |&factor| factor as f32);
    ensure!(
        Sample::WEIGHT_RANGE.contains(&weight_factor),
        "the factor must be in {:?}, got {weight_factor}",
        Sample::WEIGHT_RANGE
    );
    Ok(DetailRegion {
        bounds: Bounds::from_points([[x0, y0, z0], [x1, y1, z1]]),
        weight_factor,
    })
}

impl SurfaceCommand {
    pub fn execute(self, context: &ExecutionContext) -> Result<ExitStatus> {
        if context.communicator.rank_count() > 1 {
            return Err(usage!(
                "`kohort surface` runs on threads, not on ranks; omit mpirun"
            ));
        }
        let start_time = Instant::now();
        let context = &context.start_threads(self.threads)?;
        let install_handlers = || install_stop_handlers(&context.cancellation);
        let options = self.to_options(context.simd);
        let report = reconstruct_surface(&options, context, install_handlers)?;
        if report.early_stop.is_none() {
            self.warn_unmet_targets(&report, context);
        }
        let kept_existing_output = report
            .early_stop
            .is_some_and(|stop| stop.kept_existing_output);
        if self.json {
            print_line(context, &format_json(&report, start_time.elapsed()))?;
        } else if !kept_existing_output {
            print_line(context, &format_summary(&report, start_time.elapsed()))?;
        }
        let Some(stop) = report.early_stop else {
            return Ok(ExitStatus::Success);
        };
        if kept_existing_output {
            let path = report.output_path.display();
            context.warn(format!(
                "{path} is unchanged, since the new mesh is incomplete"
            ));
        }
        let mut message = format!("stopped early by {}", stop.reason);
        if let Some(path) = &report.state_path {
            message += &format!(
                "; continue with --from {}",
                quote_shell_word(&path.to_string_lossy())
            );
        }
        context.warn(message);
        Ok(ExitStatus::Stopped)
    }

    fn to_options(&self, simd: SimdLevel) -> SurfaceOptions {
        SurfaceOptions {
            input: CloudInput {
                paths: self.files.clone(),
                read_options: ReadOptions {
                    weight_column: self.weight.clone(),
                    frame: self.frame,
                    reads_faces: false,
                    simd,
                },
                detail_regions: self.detail.clone(),
            },
            output_path: self.output.clone(),
            output_kind: if self.graph {
                OutputKind::Graph
            } else {
                OutputKind::Mesh
            },
            save_path: self.save.clone(),
            resume_path: self.from.clone(),
            overwrite: Overwrite::from_force_flag(self.force),
            method: self.method.map(Into::into),
            vertex_count: self.vertices.map(|count| count as usize),
            target_error: self.error,
            max_hole_width: self.fill,
            lambda: self.lambda,
            smoothing_rounds: self.smoothing,
            max_link_age: self.max_age,
            seed: self.seed,
        }
    }

    fn warn_unmet_targets(&self, report: &SurfaceReport, context: &ExecutionContext) {
        let OutputStatistics::Mesh { quality, fit } = report.statistics else {
            return;
        };
        if fit.skipped_point_count > 0 {
            context.warn(format!(
                "{} points were left out: they are not finite, or their distance from the cloud \
                 exceeds a million times its size",
                format_thousands(fit.skipped_point_count)
            ));
        }
        let target_count = report.target_vertex_count;
        let vertex_count = quality.vertex_count;
        let tolerance = target_count / VERTEX_COUNT_INVERSE_TOLERANCE;
        match self.error {
            Some(error) if fit.rms_distance > error => context.warn(format!(
                "the error is still above {error}: the points are noisier, or the mesh needs more \
                 --vertices"
            )),
            None if vertex_count.abs_diff(target_count) > tolerance => {
                context.warn(format!(
                    "the mesh has {vertex_count} vertices, not {target_count}"
                ));
            }
            _ => {}
        }
    }
}

/// Computes the RMS distance in units of 10⁻⁴ of the diagonal.
fn compute_relative_distance(fit: &FitStatistics) -> f64 {
    1e4 * fit.rms_distance / fit.diagonal
}

fn format_json(report: &SurfaceReport, elapsed: Duration) -> String {
    let mut object = match report.statistics {
        OutputStatistics::Mesh { quality, fit } => json!({
            "vertices": quality.vertex_count,
            "triangles": quality.triangle_count,
            "pieces": quality.component_count,
            "genus": quality.genus,
            "rims": quality.boundary_loop_count,
            "rms_distance": fit.rms_distance,
            "rms": compute_relative_distance(&fit),
            "valence_5_7": quality.regular_valence_fraction,
            "triangle_quality": quality.mean_triangle_quality,
            "crossing_triangles": quality.intersecting_triangle_count,
            "skipped_points": fit.skipped_point_count,
        }),
        OutputStatistics::Graph {
            node_count,
            link_count,
        } => json!({ "nodes": node_count, "links": link_count }),
    };
    object["method"] = json!(report.method);
    object["points"] = json!(report.point_count);
    object["seconds"] = json!(elapsed.as_secs_f64());
    format!("{object:#}")
}

fn format_summary(report: &SurfaceReport, elapsed: Duration) -> String {
    let mut table = TextTable::default();
    table.add_row("points", format_thousands(report.point_count));
    match report.statistics {
        OutputStatistics::Mesh { quality, fit } => add_mesh_rows(&mut table, &quality, &fit),
        OutputStatistics::Graph {
            node_count,
            link_count,
        } => {
            let nodes = format_thousands(node_count as u64);
            let links = format_thousands(link_count as u64);
            table.add_row("graph", format!("{nodes} nodes, {links} links"));
        }
    }
    let seconds = elapsed.as_secs_f64();
    table.add_row("time", format!("{seconds:.2} s, by {}", report.method));
    format!("{}\n{}", report.output_path.display(), table.format_rows())
}

fn add_mesh_rows(table: &mut TextTable, quality: &MeshQuality, fit: &FitStatistics) {
    let vertices = format_thousands(quality.vertex_count as u64);
    let triangles = format_thousands(quality.triangle_count as u64);
    let topology = format!(
        "pieces {}, genus {}, rims {}",
        quality.component_count, quality.genus, quality.boundary_loop_count
    );
    let distance = format!(
        "{} ({:.2} × 10⁻⁴ of the diagonal)",
        format_number(fit.rms_distance),
        compute_relative_distance(fit)
    );
    let valence = format!("{:.3}", quality.regular_valence_fraction);
    let triangle_quality = format!("{:.3}", quality.mean_triangle_quality);
    let intersections = format_thousands(quality.intersecting_triangle_count as u64);
    table.add_row(
        "mesh",
        format!("{vertices} vertices, {triangles} triangles"),
    );
    table.add_row("topology", topology);
    table.add_row("RMS distance", distance);
    table.add_row("valence 5 to 7", valence);
    table.add_row("triangle quality", triangle_quality);
    table.add_row("crossing triangles", intersections);
}
