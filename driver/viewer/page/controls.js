// The control panel: reading its settings, and updating the values that it displays.

/** @import {Box, ClipPlane, DisplayOptions, FieldOption, FrameSnapshot, Range, Run} from "#types" */
import { getElement, getInput, getSelect } from "#dom";
import { getFieldRange, listFieldOptions } from "#fields";
import { formatNumber } from "#format";
import { findColumn, hasAtomRows } from "#frame";
import { hasServer } from "#packet_source";

/** The significant digits that fit beside a slider. */
const SLIDER_LABEL_DIGITS = 3;

/**
 * Replaces the options of a select element if they differ. The selected value is kept if it is still listed.
 * @type {(id: string, options: {key: string, label: string}[]) => void}
 */
function setOptions(id, options) {
  const select = getSelect(id);
  const isUnchanged =
    options.length === select.options.length &&
    options.every(
      ({ key, label }, index) => key === select.options[index].value && label === select.options[index].text,
    );
  if (isUnchanged) return;

  const selectedKey = select.value;
  select.replaceChildren(...options.map(({ key, label }) => new Option(label, key, false, key === selectedKey)));
}

/** @type {(sliderId: string, text: string) => void} */
function setSliderLabel(sliderId, text) {
  getElement(`${sliderId}-value`).textContent = text;
}

/**
 * Returns the element that contains a slider and its labels.
 * @type {(sliderId: string) => HTMLElement}
 */
const getSliderRow = (sliderId) => /** @type {HTMLElement} */ (getInput(sliderId).parentElement);

/**
 * Initializes the panel for `run`, and calls `onChange` after each edit.
 * @type {(run: Run, onChange: () => void) => void}
 */
export function bindPanel(run, onChange) {
  const colourMapOptions = run.colourMaps.map(([name]) => ({ key: name, label: name }));
  setOptions("map", colourMapOptions);
  getInput("level").value = `${run.level}`;
  if (run.isMesh) getInput("surface").checked = true;

  const panel = getElement("panel");
  panel.onsubmit = (event) => event.preventDefault();
  panel.oninput = ({ target }) => {
    const rangeMode = getSelect("range");
    if (target === getInput("low") || target === getInput("high")) rangeMode.value = "fixed";
    if (target === getSelect("field") && rangeMode.value === "fixed") rangeMode.value = "run";
    document.documentElement.classList.toggle("light", getInput("light").checked);
    onChange();
  };
}

/** Returns the level of the density surface, or undefined if the surface is turned off. */
export function getSurfaceLevel() {
  return getInput("surface").checked ? getInput("level").valueAsNumber : undefined;
}

/** @type {(run: Run, snapshot: FrameSnapshot) => FieldOption} */
function syncColourField(run, snapshot) {
  const options = listFieldOptions(run, snapshot.frame);
  setOptions("field", options);
  return options[getSelect("field").selectedIndex];
}

/** @type {(colourField: FieldOption, snapshot: FrameSnapshot) => Range} */
function syncColourRange(colourField, snapshot) {
  const mode = getSelect("range").value;
  const range = getFieldRange(colourField, snapshot, mode === "frame" ? "frame" : "run");
  for (const [index, input] of [getInput("low"), getInput("high")].entries()) {
    if (mode !== "fixed") input.value = formatNumber(range[index]);
    else if (Number.isFinite(input.valueAsNumber)) range[index] = input.valueAsNumber;
  }
  return range;
}

/**
 * Returns the limits of the filter. A slider at its own end of the track sets no limit.
 * @type {(colourRange: Range) => Range}
 */
function syncFilterRange(colourRange) {
  /** @type {(sliderId: string, endFraction: number) => number | undefined} */
  function syncLimit(sliderId, endFraction) {
    const fraction = getInput(sliderId).valueAsNumber;
    if (fraction === endFraction) {
      setSliderLabel(sliderId, "any");
      return undefined;
    }
    const limit = Math.min(...colourRange) + fraction * Math.abs(colourRange[1] - colourRange[0]);
    setSliderLabel(sliderId, formatNumber(limit, SLIDER_LABEL_DIGITS));
    return limit;
  }

  return [syncLimit("above", 0) ?? -Infinity, syncLimit("below", 1) ?? Infinity];
}

/** @type {(run: Run, clipBounds: Box) => ClipPlane | undefined} */
function syncClipPlane(run, clipBounds) {
  const selection = getSelect("plane").value;
  getSliderRow("depth").hidden = !selection;
  if (!selection) return undefined;

  const [axis, sign] = selection.split(",").map(Number);
  const offset = clipBounds.min[axis] + getInput("depth").valueAsNumber * (clipBounds.max[axis] - clipBounds.min[axis]);
  setSliderLabel("depth", formatNumber(offset + run.shift[axis], SLIDER_LABEL_DIGITS));
  return { axis, sign, offset };
}

/**
 * Hides or disables the controls that do not apply to `snapshot`.
 * @type {(run: Run, snapshot: FrameSnapshot) => void}
 */
function updateControlAvailability(run, snapshot) {
  const isLevelAdjustable = hasServer && !run.isMesh && snapshot.surface !== undefined;
  getSliderRow("level").hidden = !isLevelAdjustable;
  getInput("surface").disabled = run.level === null || snapshot.zoomRegion !== undefined;
  getInput("outliers").disabled = hasAtomRows(snapshot.frame);
  getInput("arrows").disabled = !findColumn(snapshot.frame, "velocity");
}

/**
 * Updates the panel for `snapshot`, and returns its settings.
 * @param {Run} run
 * @param {FrameSnapshot} snapshot
 * @param {Box} clipBounds The box that the slider moves the clip plane through.
 * @returns {DisplayOptions}
 */
export function syncPanel(run, snapshot, clipBounds) {
  updateControlAvailability(run, snapshot);
  setSliderLabel("level", getInput("level").value);
  const colourField = syncColourField(run, snapshot);
  const colourRange = syncColourRange(colourField, snapshot);
  const isKindField = !colourField.isInherited && colourField.field.name === "kind";
  const [, colourMap] = run.colourMaps[getSelect("map").selectedIndex];
  return {
    colourField,
    colourMap,
    colourRange,
    kindNames: isKindField ? snapshot.frame.kinds : [],
    filterRange: syncFilterRange(colourRange),
    clipPlane: syncClipPlane(run, clipBounds),
    radiusScale: getInput("size").valueAsNumber,
    showSpheres: getInput("spheres").checked,
    showLinks: getInput("links").checked,
    showOutliers: getInput("outliers").checked,
    showArrows: getInput("arrows").checked,
    showCell: getInput("cell").checked,
    isLightTheme: getInput("light").checked,
  };
}
