//! Unit labels as H5MD files have them: `nm ps-1`, `10+3 m`, and also `Angstrom/fs`.

// CODATA 2018, in SI units.
pub(crate) const DALTON: f64 = 1.660_539_066_60e-27;
pub(crate) const ELECTRONVOLT: f64 = 1.602_176_634e-19;
pub(crate) const BOLTZMANN: f64 = 1.380_649e-23;
pub(crate) const AVOGADRO: f64 = 6.022_140_76e23;
pub(crate) const HARTREE: f64 = 4.359_744_722_207_1e-18;
const BOHR: f64 = 5.291_772_109_03e-11;
/// CHARMM's unit of time.
const AKMA_TIME: f64 = 4.888_821_29e-14;

/// The exponents of length, time and mass in a unit.
pub type Powers = [i32; 3];
/// The powers of a length.
pub const LENGTH: Powers = [1, 0, 0];
/// The powers of a time.
pub const TIME: Powers = [0, 1, 0];
/// The powers of a mass.
pub const MASS: Powers = [0, 0, 1];
/// The powers of a speed.
pub const SPEED: Powers = [1, -1, 0];
/// The powers of a momentum.
pub const MOMENTUM: Powers = [1, -1, 1];
const DIMENSIONLESS: Powers = [0; 3];

/// Returns the size of the unit `label` in SI units, if it is valid and has `expected_powers`.
pub fn convert_to_si(label: &str, expected_powers: Powers) -> Option<f64> {
    let mut size = 1.0;
    let mut powers = DIMENSIONLESS;
    for (base, exponent) in split_label(label)? {
        let (base_size, base_powers) = match base.parse() {
            Ok(number) => (number, DIMENSIONLESS),
            Err(_) => parse_unit(base)?,
        };
        size *= f64::powi(base_size, exponent);
        for (power, base_power) in powers.iter_mut().zip(base_powers) {
            *power += exponent * base_power;
        }
    }
    (powers == expected_powers && size.is_normal() && size > 0.0).then_some(size)
}

/// Returns the label of the product of `factors`, each a label with its exponent; `None` if one is
/// malformed or all cancel.
pub(crate) fn multiply_labels(factors: &[(&str, i32)]) -> Option<String> {
    let mut powers: Vec<(&str, i32)> = Vec::new();
    for &(label, label_exponent) in factors {
        for (base, exponent) in split_label(label)? {
            match powers.iter_mut().find(|(known, _)| *known == base) {
                Some((_, power)) => *power += exponent * label_exponent,
                None => powers.push((base, exponent * label_exponent)),
            }
        }
    }
    let format_term = |(base, power): (&str, i32)| match power {
        0 => None,
        1 => Some(base.into()),
        _ => Some(format!("{base}{power:+}")),
    };
    let terms: Vec<_> = powers.into_iter().filter_map(format_term).collect();
    (!terms.is_empty()).then(|| terms.join(" "))
}

/// Splits `label` into its bases, each with its exponent.
fn split_label(label: &str) -> Option<Vec<(&str, i32)>> {
    let mut powers = Vec::new();
    for (product_index, product) in label.split('/').enumerate() {
        let sign = if product_index == 0 { 1 } else { -1 };
        let terms = product.split([' ', '*', '(', ')']);
        for term in terms.filter(|term| !term.is_empty()) {
            let (base, exponent) = split_exponent(term)?;
            powers.push((base, sign * exponent));
        }
    }
    Some(powers)
}

/// Splits `ps-1`, `ps^-1`, `nm2` or `10+3` into a base and an exponent. `1e-10` is one base.
fn split_exponent(term: &str) -> Option<(&str, i32)> {
    let is_number = term.parse::<f64>().is_ok();
    let is_exponent_character =
        |character: char| character.is_ascii_digit() || "+-".contains(character);
    let base_length = match term.find(['+', '-', '^']) {
        Some(index) if !is_number || !term[..index].ends_with(['e', 'E']) => index,
        _ if is_number => term.len(),
        _ => term.trim_end_matches(is_exponent_character).len(),
    };
    let (base, exponent) = term.split_at(base_length);
    if exponent.is_empty() {
        return Some((base, 1));
    }
    Some((
        base,
        exponent.trim_start_matches('^').parse::<i8>().ok()?.into(),
    ))
}

/// Returns the size in SI units and the powers of a unit's symbol or name.
fn parse_unit(name: &str) -> Option<(f64, Powers)> {
    /// In a symbol, unlike in a longer name, case matters and a final `s` is no plural.
    const MAX_SYMBOL_LENGTH: usize = 3;
    let lowercase = name.to_lowercase();
    let singular = lowercase.strip_suffix('s').unwrap_or(&lowercase);
    match (name, singular) {
        ("A", _) | (_, "å" | "ang" | "angstrom") => Some((1e-10, LENGTH)),
        (_, "bohr") => Some((BOHR, LENGTH)),
        (_, "u" | "da" | "amu" | "dalton") if name != "us" => Some((DALTON, MASS)),
        (_, "akma") => Some((AKMA_TIME, TIME)),
        (_, "mol" | "mole") => Some((AVOGADRO, DIMENSIONLESS)),
        _ if name.len() <= MAX_SYMBOL_LENGTH => parse_prefixed_unit(name),
        _ => parse_prefixed_unit(name).or_else(|| parse_prefixed_unit(singular)),
    }
}

/// Parses a metre, a second or a gram with an optional SI prefix.
fn parse_prefixed_unit(name: &str) -> Option<(f64, Powers)> {
    const PREFIXES: [(&[&str], f64); 9] = [
        (&[""], 1.0),
        (&["k", "kilo"], 1e3),
        (&["c", "centi"], 1e-2),
        (&["m", "milli"], 1e-3),
        (&["u", "µ", "μ", "micro"], 1e-6),
        (&["n", "nano"], 1e-9),
        (&["p", "pico"], 1e-12),
        (&["f", "femto"], 1e-15),
        (&["a", "atto"], 1e-18),
    ];
    const BASES: [(&[&str], f64, Powers); 3] = [
        (&["m", "meter", "metre"], 1.0, LENGTH),
        (&["s", "sec", "second"], 1.0, TIME),
        (&["g", "gram"], 1e-3, MASS),
    ];
    BASES.iter().find_map(|&(names, size, powers)| {
        let prefix = names
            .iter()
            .rev()
            .find_map(|base| name.strip_suffix(base))?;
        PREFIXES
            .iter()
            .find(|(names, _)| names.contains(&prefix))
            .map(|(_, factor)| (factor * size, powers))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_of_real_writers_are_parsed() {
        let cases = [
            ("nm ps-1", SPEED, 1e3),
            ("Angstrom/fs", SPEED, 1e5),
            ("nanometers/picosecond", SPEED, 1e3),
            ("A ps^-1", SPEED, 1e2),
            ("10+3 m", LENGTH, 1e3),
            ("1e-10 m s-1", SPEED, 1e-10),
            ("us", TIME, 1e-6),
            ("g mol-1", MASS, 1e-3 / AVOGADRO),
            ("kg", MASS, 1.0),
            ("u nm ps-1", MOMENTUM, DALTON * 1e3),
        ];
        for (label, powers, size) in cases {
            assert!(
                (convert_to_si(label, powers).unwrap() / size - 1.0).abs() < 1e-12,
                "{label}"
            );
        }
    }

    #[test]
    fn products_of_labels_combine_equal_bases() {
        let cases: [(&[(&str, i32)], _); 4] = [
            (&[("Angstrom/fs", 1), ("Angstrom", -1)], Some("fs-1")),
            (&[("Da", 1), ("nm", -3)], Some("Da nm-3")),
            (&[("10+3 m", 2)], Some("10+6 m+2")),
            (&[("m", 0)], None),
        ];
        for (factors, expected) in cases {
            assert_eq!(multiply_labels(factors).as_deref(), expected);
        }
    }

    #[test]
    fn unknown_labels_are_rejected() {
        for label in ["", "sigma/tau", "nm", "nm ps", "Mm/s", "m s-999", "0 m/s"] {
            assert_eq!(convert_to_si(label, SPEED), None, "{label}");
        }
    }
}
