// Formatting of numbers and units for display.

/** @type {Record<string, string>} */
const SUPERSCRIPTS = { "+": "", "-": "⁻", 1: "¹", 2: "²", 3: "³" };
/** Matches the exponent that follows a unit symbol, such as `-1` in `ps-1`. */
const UNIT_EXPONENT_PATTERN = /(?<=\p{L})[+-]?[123](?= |$)/gu;
/** Magnitudes outside this range are written with an exponent. */
const MIN_POSITIONAL_MAGNITUDE = 1e-3;
const MAX_POSITIONAL_MAGNITUDE = 1e6;

/**
 * @param {number} value
 * @param {number} significantDigits
 */
export function formatNumber(value, significantDigits = 4) {
  if (!Number.isFinite(value)) return "unknown";
  const rounded = Number(value.toPrecision(significantDigits));
  const magnitude = Math.abs(rounded);
  const isPositional = rounded === 0 || (magnitude >= MIN_POSITIONAL_MAGNITUDE && magnitude < MAX_POSITIONAL_MAGNITUDE);
  return isPositional ? String(rounded) : rounded.toExponential().replace("e+", "e");
}

/** @type {(value: number) => string} */
export const formatInteger = (value) => value.toLocaleString("en");

/** @type {(exponent: string) => string} */
const toSuperscript = (exponent) => [...exponent].map((character) => SUPERSCRIPTS[character]).join("");

/**
 * Formats `Angstrom ps-1` as `Å ps⁻¹`.
 * @type {(unit: string) => string}
 */
const formatUnit = (unit) => unit.replaceAll("Angstrom", "Å").replace(UNIT_EXPONENT_PATTERN, toSuperscript);

/** @type {(text: string, unit: string | null) => string} */
export const appendUnit = (text, unit) => `${text} ${formatUnit(unit ?? "")}`.trim();

/** @type {(name: string, unit: string | null) => string} */
export const formatAxisLabel = (name, unit) => (unit ? `${name} (${formatUnit(unit)})` : name);
