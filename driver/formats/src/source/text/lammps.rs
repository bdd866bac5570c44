//! LAMMPS's text dumps, of the styles `atom` and `custom`.

use kohort_model::config::InputConfig;
use kohort_model::execution::ExecutionContext;
use kohort_model::frame::{FrameHeader, InputCell, Particles, create_rectangular_edges};
use kohort_model::units::{UnitStyle, Units};
use kohort_model::{Context, Result, bail, ensure};

use super::fields::{quote, to_integer};
use super::format::{TextFormat, TextHeader};
use super::layout::{ColumnLayout, LabelRole};
use super::line_span::LineSpan;
use super::lines::LineReader;
use super::row_limit::RowLimit;

pub const FORMAT_NAME: &str = "LAMMPS dump";

#[derive(Default)]
pub struct DumpFormat {
    /// Only the first frame states this.
    style: Option<UnitStyle>,
    /// Whether `input.periodic` replaces the boundary flags.
    ignores_boundaries: bool,
}

impl DumpFormat {
    pub fn new(input: &InputConfig) -> Self {
        Self {
            style: None,
            ignores_boundaries: input.periodic.is_some(),
        }
    }

    /// Parses the line after `ITEM: UNITS`, which must agree with earlier frames.
    fn set_unit_style(&mut self, value: LineSpan) -> Result<()> {
        let style = UnitStyle::try_from(value.to_trimmed_string().into_owned())
            .map_err(|_| value.unexpected_line_error("a unit style"))?;
        let previous_style = *self.style.get_or_insert(style);
        if previous_style != style {
            let expected = format!("the units {} as before", previous_style.name());
            return Err(value.unexpected_line_error(&expected));
        }
        Ok(())
    }
}

/// Parses the line after `ITEM: TIMESTEP`, which may be in floating-point notation.
fn parse_step(value: LineSpan) -> Result<i64> {
    let number = value.parse_numbers(&[1], "the step")?[0];
    let exact_step = value.to_trimmed_string().parse().ok();
    exact_step
        .or(to_integer(number))
        .ok_or_else(|| value.unexpected_line_error("the step"))
}

/// Whether a line starts an item of a header.
pub fn is_item(line: &[u8]) -> bool {
    line.trim_ascii_start()
        .get(..5)
        .is_some_and(|start| start.eq_ignore_ascii_case(b"ITEM:"))
}

impl TextFormat for DumpFormat {
    fn name(&self) -> &'static str {
        FORMAT_NAME
    }

    fn read_header(&mut self, lines: &mut LineReader) -> Result<Option<TextHeader>> {
        let mut header = FrameHeader::default();
        let mut atom_count = None;
        let mut in_unknown_item = false;
        let (line, names) = loop {
            let Some(row) = lines.read_row()? else {
                return Ok(None);
            };
            if !is_item(row.text) {
                ensure!(in_unknown_item, "{}", row.unexpected_line_error("`ITEM:`"));
                continue;
            }
            let line = row.line;
            let item = row.to_trimmed_string()[5..].to_owned();
            let lower = item.to_ascii_lowercase();
            let words: Vec<_> = lower.split_whitespace().collect();
            in_unknown_item = false;
            match words[..] {
                ["atoms", ..] => {
                    break (
                        line,
                        item.split_whitespace().skip(1).map(String::from).collect(),
                    );
                }
                ["box", "bounds", ref flags @ ..] => {
                    let periodic =
                        parse_boundaries(flags).or(self.ignores_boundaries.then_some([false; 3]));
                    let periodic = periodic.with_context(|| {
                        let item = quote(item.as_bytes());
                        format!(
                            "line {line}: the boundaries in {item} are unknown; \
                             set `input.periodic`"
                        )
                    })?;
                    header.cell = read_cell(flags, periodic, lines)?;
                    if header.cell.is_none() {
                        return Ok(None);
                    }
                }
                ["units" | "time" | "timestep"] | ["number", "of", "atoms"] => {
                    let Some(value) = lines.read_row()? else {
                        return Ok(None);
                    };
                    match words[0] {
                        "units" => {
                            self.set_unit_style(value)?;
                        }
                        "time" => header.time = Some(value.parse_numbers(&[1], "the time")?[0]),
                        "timestep" => header.step = Some(parse_step(value)?),
                        _ => atom_count = Some(value.parse_atom_count()?),
                    }
                }
                ["number", "of", ..] | ["grid", ..] => {
                    bail!(
                        "line {line}: this dump lists no atoms, but has {}; use `dump custom`",
                        quote(item.as_bytes())
                    )
                }
                _ => in_unknown_item = true,
            }
        };
        header.atom_count = atom_count.with_context(|| {
            format!("line {line}: `ITEM: NUMBER OF ATOMS` is missing before it")
        })?;
        let mut layout =
            create_layout(names, header.cell).with_context(|| format!("line {line}"))?;

        let mut is_flat = layout.must_be_flat() && header.cell.is_some_and(is_thin);
        if is_flat && header.atom_count > 0 {
            let Some(row) = lines.peek_row()? else {
                return Ok(None);
            };
            is_flat = layout.parse_column(row.text, layout.position[2]) == Some(0.0);
        }
        header.motion = layout.resolve_velocity_columns(is_flat);
        let units = Units {
            style: self.style,
            ..Units::default()
        };
        Ok(Some(TextHeader {
            row_limit: RowLimit::with_row_count(header.atom_count),
            header,
            layout,
            units,
        }))
    }

    /// Removes the element `C` if all atoms have it, since that is the default of LAMMPS.
    fn postprocess_frame(&self, particles: &mut Particles, context: &ExecutionContext) {
        let has_other_element = particles
            .kind_table
            .iter()
            .any(|kind| kind.element.as_deref() != Some("C"));
        if !context.communicator.any(has_other_element) {
            for kind in &mut particles.kind_table {
                kind.element = None;
            }
        }
    }
}

/// Whether a cell is like that of a run in two dimensions: a thin slab around z = 0.
fn is_thin(cell: InputCell) -> bool {
    let [a, b, c] = cell.edges;
    let low = cell.origin.unwrap_or_default()[2];
    low < 0.0 && low + c[2] > 0.0 && 2.0 * c[2] <= a[0].min(b[1])
}

/// Which axes the `flags` after `ITEM: BOX BOUNDS` make periodic; `None` if they are not
/// understood.
fn parse_boundaries(flags: &[&str]) -> Option<[bool; 3]> {
    /// LAMMPS's fixed and shrink-wrapped faces, and SPARTA's outflow, reflecting, surface and
    /// axisymmetric ones.
    const CLOSED_FACES: &str = "fsmora";
    let boundaries = flags
        .iter()
        .filter(|flag| !matches!(**flag, "xy" | "xz" | "yz" | "abc" | "origin"));
    let parse_flag = |flag: &&str| match *flag {
        "p" | "pp" => Some(true),
        _ => (flag.len() <= 2 && flag.chars().all(|face| CLOSED_FACES.contains(face)))
            .then_some(false),
    };
    match boundaries.map(parse_flag).collect::<Option<Vec<_>>>()?[..] {
        // Old versions wrote no flags, and LAMMPS is periodic by default.
        [] => Some([true; 3]),
        [x, y] => Some([x, y, false]),
        [x, y, z] => Some([x, y, z]),
        _ => None,
    }
}

/// Reads the three lines after `ITEM: BOX BOUNDS` and its `flags`.
fn read_cell(
    flags: &[&str],
    periodic: [bool; 3],
    lines: &mut LineReader,
) -> Result<Option<InputCell>> {
    let (count, expected) = match flags {
        ["abc", ..] => (4, "a cell vector and a coordinate of the origin"),
        ["xy", ..] => (3, "two bounds and a tilt"),
        _ => (2, "two bounds"),
    };
    let mut rows = [[0.0; 4]; 3];
    for numbers in &mut rows {
        let Some(row) = lines.read_row()? else {
            return Ok(None);
        };
        numbers[..count].copy_from_slice(&row.parse_numbers(&[count], expected)?);
    }
    if count == 4 {
        let edges = rows.map(|[x, y, z, _]| [x, y, z]);
        let origin = rows.map(|row| row[3]);
        return Ok(Some(InputCell {
            edges,
            origin: Some(origin),
            periodic,
        }));
    }
    // The bounds of a tilted cell are those of the rectangular box around it.
    let [xy, xz, yz] = rows.map(|row| row[2]);
    let below = [xy.min(0.0) + xz.min(0.0), yz.min(0.0), 0.0];
    let above = [xy.max(0.0) + xz.max(0.0), yz.max(0.0), 0.0];
    let origin: [f64; 3] = std::array::from_fn(|axis| rows[axis][0] - below[axis]);
    let mut edges = create_rectangular_edges(std::array::from_fn(|axis| {
        rows[axis][1] - above[axis] - origin[axis]
    }));
    edges[1][0] = xy;
    edges[2][0] = xz;
    edges[2][1] = yz;
    Ok(Some(InputCell {
        edges,
        origin: Some(origin),
        periodic,
    }))
}

/// Computes the origin and basis that convert coordinates to Cartesian ones, given which axes are
/// scaled.
fn compute_scale(cell: InputCell, is_scaled: [bool; 3]) -> ([f64; 3], [[f64; 3]; 3]) {
    let mut origin = [0.0; 3];
    let mut basis = create_rectangular_edges([1.0; 3]);
    for axis in (0..3).filter(|&axis| is_scaled[axis]) {
        origin[axis] = cell.origin.unwrap_or_default()[axis];
        basis[axis] = cell.edges[axis];
    }
    (origin, basis)
}

/// Assigns roles to the column `names` of `ITEM: ATOMS`.
fn create_layout(mut names: Vec<String>, cell: Option<InputCell>) -> Result<ColumnLayout> {
    if names.is_empty() {
        // Old versions did not name the columns of `dump atom`.
        names = ["id", "type", "xs", "ys", "zs"].map(String::from).into();
    }
    let mut layout = ColumnLayout {
        names,
        ..ColumnLayout::default()
    };
    let find = |suffixes: [&str; 2]| {
        ["x", "y", "z"].map(|axis| {
            suffixes
                .iter()
                .find_map(|suffix| layout.find_column(&[&format!("{axis}{suffix}")]))
        })
    };
    let unscaled = find(["", "u"]);
    let scaled = find(["s", "su"]);
    let is_scaled = [0, 1, 2].map(|axis| unscaled[axis].is_none() && scaled[axis].is_some());
    layout.position = [0, 1, 2].map(|axis| unscaled[axis].or(scaled[axis]));
    if layout.position[..2].contains(&None) {
        bail!(
            "there are no positions among {}; dump x y z, or xs, xu or xsu",
            quote(layout.names.join(" ").as_bytes())
        );
    }
    if is_scaled.contains(&true) {
        let cell = cell.context("scaled positions need `ITEM: BOX BOUNDS`")?;
        let is_mixed = unscaled.iter().any(Option::is_some);
        let is_tilted =
            cell.edges != create_rectangular_edges([0, 1, 2].map(|axis| cell.edges[axis][axis]));
        ensure!(
            !(is_mixed && is_tilted),
            "in a tilted cell, all coordinates must be scaled or none"
        );
        layout.scale = Some(compute_scale(cell, is_scaled));
    }
    layout.velocity = ["vx", "vy", "vz"].map(|name| layout.find_column(&[name]));
    layout.mass = layout.find_column(&["mass"]);
    let labels = [
        ("type", LabelRole::Type),
        ("typelabel", LabelRole::Name),
        ("element", LabelRole::Element),
    ];
    layout.labels = labels
        .iter()
        .filter_map(|&(name, label)| Some((layout.find_column(&[name])?, label)))
        .collect();
    Ok(layout)
}
