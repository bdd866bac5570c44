//! The `box` of an H5MD particle group.

use hdf5::Group;
use kohort_model::config::InputConfig;
use kohort_model::frame::{InputCell, create_rectangular_edges};
use kohort_model::unit_labels::{LENGTH, convert_to_si};
use kohort_model::units::UnitStyle;
use kohort_model::{Context, Result, bail, ensure};

use super::element::{Element, SampleKey};
use crate::hdf;

/// The cell of each frame.
#[derive(Default)]
pub(super) struct SimulationBox {
    edges: Option<LengthElement>,
    origin: Option<LengthElement>,
    periodic: [bool; 3],
    /// ZnH5MD's periodicity of each frame, which overrides `periodic`.
    pbc: Option<Element>,
    /// 2 or 3, if it is stated.
    pub dimension: Option<u8>,
}

/// An element of lengths, with the factor that converts them to the unit of the positions.
struct LengthElement {
    element: Element,
    factor: f64,
}

impl LengthElement {
    fn open(group: &Group, name: &str, position_unit: Option<&str>) -> Result<Option<Self>> {
        let Some(element) = Element::open(group, name)? else {
            return Ok(None);
        };
        let factor = match (element.read_unit(), position_unit) {
            (Some(unit), Some(position_unit)) if unit != position_unit => {
                let scales = convert_to_si(&unit, LENGTH).zip(convert_to_si(position_unit, LENGTH));
                let (scale, position_scale) = scales.with_context(|| {
                    format!(
                        "{}/{name} is in `{unit}`, which cannot be converted to the positions' \
                         `{position_unit}`",
                        group.name()
                    )
                })?;
                scale / position_scale
            }
            _ => 1.0,
        };
        Ok(Some(Self { element, factor }))
    }

    fn read_latest(&self, key: SampleKey) -> Result<Vec<f64>> {
        let values = self.element.read_small_sample(key)?;
        Ok(values
            .into_iter()
            .map(|value| value * self.factor)
            .collect())
    }
}

impl SimulationBox {
    /// Opens the box of `particles`, whose positions are in `position_unit`.
    pub fn open(
        particles: &Group,
        position_unit: Option<&str>,
        input: &InputConfig,
    ) -> Result<Self> {
        let Ok(group) = particles.group("box") else {
            return Ok(Self::default());
        };
        // Reduced units override every label.
        let position_unit = match input.units {
            Some(UnitStyle::LJ) => None,
            _ => position_unit,
        };
        let edges = LengthElement::open(&group, "edges", position_unit)?;
        let origin = LengthElement::open(&group, "origin", position_unit)?;
        let offset = LengthElement::open(&group, "offset", position_unit)?;
        let dimension = group
            .attr("dimension")
            .ok()
            .and_then(|value| value.read_raw::<u8>().ok()?.first().copied());
        let periodic = match read_boundary(&group, dimension) {
            Err(_) if input.periodic.is_some() => [false; 3],
            periodic => periodic?,
        };
        ensure!(
            edges.is_some() || periodic == [false; 3],
            "{} is periodic, but has no edges",
            group.name()
        );
        let dimension = dimension.filter(|dimension| (2..=3).contains(dimension));
        Ok(Self {
            edges,
            origin: origin.or(offset),
            periodic,
            pbc: Element::open(&group, "pbc")?,
            dimension,
        })
    }

    /// Reads the cell at `key`, if the box has edges.
    pub fn read_cell(&self, key: SampleKey) -> Result<Option<InputCell>> {
        let Some(lengths) = &self.edges else {
            return Ok(None);
        };
        let edges = match lengths.read_latest(key)?[..] {
            [x, y] => create_rectangular_edges([x, y, 0.0]),
            [x, y, z] => create_rectangular_edges([x, y, z]),
            [ax, ay, bx, by] => [[ax, ay, 0.0], [bx, by, 0.0], [0.0; 3]],
            [ax, ay, az, bx, by, bz, cx, cy, cz] => [[ax, ay, az], [bx, by, bz], [cx, cy, cz]],
            _ => bail!(
                "{} has the shape {:?}",
                lengths.element.value.name(),
                lengths.element.value.shape()
            ),
        };
        let pad_to_3d = |values: Vec<f64>| {
            std::array::from_fn(|axis| values.get(axis).copied().unwrap_or_default())
        };
        let mut cell = InputCell {
            edges,
            origin: None,
            periodic: self.periodic,
        };
        if let Some(origin) = &self.origin {
            cell.origin = Some(pad_to_3d(origin.read_latest(key)?));
        }
        if let Some(pbc) = &self.pbc {
            cell.periodic = pad_to_3d(pbc.read_small_sample(key)?).map(|value| value != 0.0);
        }
        Ok(Some(cell))
    }
}

/// Reads the periodicity of each axis from `boundary`. ESPResSo writes one value for all axes.
fn read_boundary(group: &Group, dimension: Option<u8>) -> Result<[bool; 3]> {
    let Ok(attribute) = group.attr("boundary") else {
        return Ok([false; 3]);
    };
    let text = hdf::read_text_attributes(group, "boundary")
        .join(" ")
        .to_lowercase();
    let parse_word = |word: &str| match word {
        "periodic" => Ok(true),
        "none" | "nonperiodic" | "non-periodic" | "fixed" | "open" => Ok(false),
        _ => bail!(
            "{} has the unknown boundary `{word}`; set `input.periodic`",
            group.name()
        ),
    };
    let mut flags = text
        .split([' ', ','])
        .filter(|word| !word.is_empty())
        .map(parse_word)
        .collect::<Result<Vec<_>>>()?;
    if flags.is_empty() {
        flags = attribute
            .read_raw::<u8>()
            .unwrap_or_default()
            .into_iter()
            .map(|value| value != 0)
            .collect();
    }
    if let [is_periodic] = flags[..] {
        flags = vec![is_periodic; if dimension == Some(2) { 2 } else { 3 }];
    }
    Ok(std::array::from_fn(|axis| flags.get(axis) == Some(&true)))
}
