//! The units of a run, from what its input and its configuration state.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::unit_labels::{
    AVOGADRO, BOLTZMANN, DALTON, ELECTRONVOLT, HARTREE, LENGTH, MASS, MOMENTUM, Powers, SPEED,
    TIME, convert_to_si,
};
use crate::usage;

/// ASE's unit of speed, √(eV/Da), in Å/fs.
pub const ASE_SPEED: f64 = 0.098_226_947_502_532_77;

/// A LAMMPS unit style, or the units of GROMACS or of ASE.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct UnitStyle(usize);

/// Two units are the same if their sizes differ by less than this fraction.
const UNIT_TOLERANCE: f64 = 1e-7;
/// With a unit of length under this many metres, masses are in daltons unless the input says
/// otherwise.
const MAX_ATOMIC_LENGTH: f64 = 2e-9;

/// The label of a unit, and its size in SI units.
type LabelledUnit = (&'static str, f64);

const KILOJOULE_PER_MOLE: LabelledUnit = ("kJ mol-1", 1e3 / AVOGADRO);

#[derive(Clone, Copy)]
struct StyleDefinition {
    name: &'static str,
    /// The units of length, time, speed and mass.
    labels: [&'static str; 4],
    energy: LabelledUnit,
    pressure: LabelledUnit,
}

const STYLES: [StyleDefinition; 10] = [
    StyleDefinition {
        name: "lj",
        labels: [""; 4],
        energy: ("", 1.0),
        pressure: ("", 1.0),
    },
    StyleDefinition {
        name: "metal",
        labels: ["Angstrom", "ps", "Angstrom ps-1", "Da"],
        energy: ("eV", ELECTRONVOLT),
        pressure: ("bar", 1e5),
    },
    StyleDefinition {
        name: "real",
        labels: ["Angstrom", "fs", "Angstrom fs-1", "Da"],
        energy: ("kcal mol-1", 4184.0 / AVOGADRO),
        pressure: ("atm", 101_325.0),
    },
    StyleDefinition {
        name: "si",
        labels: ["m", "s", "m s-1", "kg"],
        energy: ("J", 1.0),
        pressure: ("Pa", 1.0),
    },
    StyleDefinition {
        name: "cgs",
        labels: ["cm", "s", "cm s-1", "g"],
        energy: ("erg", 1e-7),
        pressure: ("dyn cm-2", 0.1),
    },
    StyleDefinition {
        name: "electron",
        labels: ["bohr", "fs", "bohr fs-1", "Da"],
        energy: ("hartree", HARTREE),
        pressure: ("Pa", 1.0),
    },
    StyleDefinition {
        name: "micro",
        labels: ["um", "us", "um us-1", "pg"],
        energy: ("fJ", 1e-15),
        pressure: ("kPa", 1e3),
    },
    StyleDefinition {
        name: "nano",
        labels: ["nm", "ns", "nm ns-1", "ag"],
        energy: ("zJ", 1e-21),
        pressure: ("MPa", 1e6),
    },
    StyleDefinition {
        name: "gromacs",
        labels: ["nm", "ps", "nm ps-1", "Da"],
        energy: KILOJOULE_PER_MOLE,
        pressure: ("bar", 1e5),
    },
    StyleDefinition {
        name: "ase",
        labels: [
            "Angstrom",
            "10.18050571 fs",
            "0.0982269475 Angstrom fs-1",
            "Da",
        ],
        energy: ("eV", ELECTRONVOLT),
        pressure: ("eV Angstrom-3", ELECTRONVOLT * 1e30),
    },
];

impl UnitStyle {
    /// Reduced units, in which k<sub>B</sub> is 1.
    pub const LJ: Self = Self(0);

    /// Its name in `input.units`.
    pub fn name(self) -> &'static str {
        STYLES[self.0].name
    }

    /// Lists the styles, each with its unit of velocity, which is what a temperature depends on.
    pub fn describe_velocity_units() -> String {
        let describe = |StyleDefinition {
                            name,
                            labels: [length, time, ..],
                            ..
                        }| match length {
            "" => format!("\"{name}\" (reduced)"),
            _ => format!("\"{name}\" ({}/{time})", length.replace("Angstrom", "Å")),
        };
        STYLES.map(describe).join(", ")
    }
}

impl TryFrom<String> for UnitStyle {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let names = STYLES.map(|style| style.name);
        match names
            .iter()
            .position(|valid| valid.eq_ignore_ascii_case(name.trim()))
        {
            Some(index) => Ok(Self(index)),
            None => Err(format!(
                "`{name}` is not a unit style; those are {}",
                names.join(", ")
            )),
        }
    }
}

impl From<UnitStyle> for String {
    fn from(style: UnitStyle) -> Self {
        style.name().into()
    }
}

/// The units of an input; `None` where one is unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Units {
    /// The complete system of units.
    pub style: Option<UnitStyle>,
    /// A label such as `nm`.
    pub length: Option<String>,
    /// A label such as `ps`.
    pub time: Option<String>,
    /// A label such as `nm ps-1`.
    pub velocity: Option<String>,
    /// A label such as `Da`, which is also the default for atomic units of length.
    pub mass: Option<String>,
}

impl Units {
    /// Creates the units of a format with fixed units of length and time, such as `nm` and `ps`.
    pub fn from_molecular_labels(length: &str, time: &str) -> Self {
        Self {
            style: None,
            length: Some(length.into()),
            time: Some(time.into()),
            velocity: Some(format!("{length} {time}-1")),
            mass: Some("Da".into()),
        }
    }

    /// Completes a file's units with the style in `input.units`, and normalizes their labels.
    pub fn resolve(&self, configured_style: Option<UnitStyle>) -> Result<Self> {
        if let (Some(stated), Some(configured)) = (self.style, configured_style)
            && stated != configured
        {
            return Err(create_contradiction_error(stated.name(), configured));
        }
        let style = self.style.or(configured_style);
        if style == Some(UnitStyle::LJ) {
            // Some writers label every file, so this is the only way to declare reduced units.
            return Ok(Self {
                style,
                ..Self::default()
            });
        }
        let stated_labels = [&self.length, &self.time, &self.velocity, &self.mass];
        let mut labels = [const { None }; 4];
        for (index, powers) in [LENGTH, TIME, SPEED, MASS].into_iter().enumerate() {
            labels[index] = resolve_label(stated_labels[index].as_deref(), style, index, powers)?;
        }
        let [length, time, velocity, mut mass] = labels;
        let length_metres = length
            .as_deref()
            .and_then(|label| convert_to_si(label, LENGTH));
        if mass.is_none() && length_metres.is_some_and(|metres| metres < MAX_ATOMIC_LENGTH) {
            mass = Some("Da".into());
        }
        Ok(Self {
            style,
            length,
            time,
            velocity,
            mass,
        })
    }

    /// Whether these are reduced units.
    pub fn is_reduced(&self) -> bool {
        self.style == Some(UnitStyle::LJ)
    }

    /// A dalton in the unit of mass.
    pub fn dalton(&self) -> Option<f64> {
        Some(DALTON / convert_to_si(self.mass.as_deref()?, MASS)?)
    }

    /// The factor that converts a momentum in the unit `label` to mass times velocity.
    pub fn momentum_factor(&self, label: &str) -> Option<f64> {
        let unit_momentum = convert_to_si(self.mass.as_deref()?, MASS)?
            * convert_to_si(self.velocity.as_deref()?, SPEED)?;
        Some(convert_to_si(label, MOMENTUM)? / unit_momentum)
    }

    /// Computes the unit of mass times that of speed squared, in joules.
    fn compute_energy_joules(&self) -> Option<f64> {
        let speed = convert_to_si(self.velocity.as_deref()?, SPEED)?;
        Some(convert_to_si(self.mass.as_deref()?, MASS)? * speed * speed)
    }

    /// The factor that converts m·v² to a temperature, in kelvin or in reduced units.
    pub fn temperature_factor(&self) -> Option<f64> {
        if self.is_reduced() {
            Some(1.0)
        } else {
            Some(self.compute_energy_joules()? / BOLTZMANN)
        }
    }

    /// The factor that converts m·v² to the style's unit of energy, and that unit's label.
    pub fn energy_unit(&self) -> Option<(f64, &'static str)> {
        let (label, unit_joules) = match self.style {
            Some(UnitStyle(index)) => STYLES[index].energy,
            None => KILOJOULE_PER_MOLE,
        };
        let factor = if self.is_reduced() {
            1.0
        } else {
            self.compute_energy_joules()? / unit_joules
        };
        Some((factor, label))
    }

    /// The factor that converts m·v² / length³ to the style's unit of pressure, and that unit's
    /// label.
    pub fn pressure_unit(&self) -> Option<(f64, &'static str)> {
        let (label, unit_pascals) = STYLES[self.style?.0].pressure;
        if self.is_reduced() {
            return Some((1.0, label));
        }
        let metres = convert_to_si(self.length.as_deref()?, LENGTH)?;
        let pascals = self.compute_energy_joules()? / (metres * metres * metres);
        Some((pascals / unit_pascals, label))
    }

    /// The label of temperatures.
    pub fn temperature_label(&self) -> Option<&'static str> {
        (!self.is_reduced()).then_some("K")
    }
}

/// Chooses the label of one quantity, which has `index` in a style's labels, from the file's.
fn resolve_label(
    stated_label: Option<&str>,
    style: Option<UnitStyle>,
    index: usize,
    powers: Powers,
) -> Result<Option<String>> {
    let stated_size = stated_label.and_then(|label| convert_to_si(label, powers));
    let is_stated_unit = |label: &str| {
        let sizes = stated_size.zip(convert_to_si(label, powers));
        sizes.is_some_and(|(stated, other)| (stated / other - 1.0).abs() < UNIT_TOLERANCE)
    };
    if let Some(style) = style {
        let style_label = STYLES[style.0].labels[index];
        if stated_size.is_none() {
            return Ok(Some(style_label.into()));
        }
        // Times enter no computation, so their unit may differ from the style's.
        if powers != TIME && !is_stated_unit(style_label) {
            return Err(create_contradiction_error(
                stated_label.unwrap_or_default(),
                style,
            ));
        }
    }
    let standard_label = USUAL_LABELS.into_iter().find(|label| is_stated_unit(label));
    Ok(standard_label.or(stated_label).map(String::from))
}

fn create_contradiction_error(stated: &str, style: UnitStyle) -> Error {
    usage!(
        "`input.units` is {}, but the input states {stated}; a file's own units need no setting",
        style.name()
    )
}

/// The spellings that MDAnalysis reads. It rejects a file with any other for length, time or
/// velocity.
pub const USUAL_LABELS: [&str; 16] = [
    "Angstrom",
    "nm",
    "pm",
    "fm",
    "fs",
    "ps",
    "ns",
    "s",
    "AKMA",
    "Angstrom ps-1",
    "Angstrom fs-1",
    "Angstrom AKMA-1",
    "nm ps-1",
    "m s-1",
    "nm ns-1",
    "Da",
];

impl std::fmt::Display for Units {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let labels = [&self.length, &self.time, &self.velocity, &self.mass];
        let labels = labels
            .into_iter()
            .flatten()
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join(", ");
        match (self.style, labels.is_empty()) {
            (Some(style), true) => write!(f, "{} (reduced)", style.name()),
            (Some(style), false) => write!(f, "{} ({labels})", style.name()),
            (None, true) => f.write_str("unknown"),
            (None, false) => f.write_str(&labels),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pressure_factors_match_the_simulators_constants() {
        // LAMMPS's mvv2e × nktv2p, GROMACS's c_presfac, and ASE's own units.
        for (name, expected) in [
            ("lj", 1.0),
            ("metal", 1.036_426_9e-4 * 1.602_176_5e6),
            ("real", 48.888_212_91 * 48.888_212_91 * 68_568.415),
            ("si", 1.0),
            ("cgs", 1.0),
            ("electron", 1.066_572_36 * 2.942_101_08e13),
            ("micro", 1.0),
            ("nano", 1.0),
            ("gromacs", 16.605_39),
            ("ase", 1.0),
        ] {
            let style = UnitStyle::try_from(name.to_owned()).unwrap();
            let units = Units::default().resolve(Some(style)).unwrap();
            let (actual, _) = units.pressure_unit().unwrap();
            assert!((actual / expected - 1.0).abs() < 1e-6, "{name}: {actual}");
        }
    }
}
