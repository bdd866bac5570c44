// The fields that rows can be coloured by.

/** @import {Field, FieldOption, Frame, FrameSnapshot, Range, Run} from "#types" */
import { findColumn, hasAtomRows } from "#frame";
import { AXES, getVector, norm } from "#vector";

/** Distinguishes the key of an atom's field from that of the neuron's field with the same name. */
const ATOM_KEY_PREFIX = "/";

/**
 * Returns one option for a scalar field. For a vector field, returns one for the length and one per component.
 * @param {Field} field
 * @param {{owner: "neuron" | "atom", labelSuffix: string, isInherited: boolean}} source
 * @returns {FieldOption[]}
 */
function createFieldOptions(field, { owner, labelSuffix, isInherited }) {
  const key = owner === "atom" ? ATOM_KEY_PREFIX + field.name : field.name;
  const name = field.name.replaceAll("_", " ");
  const speedName = owner === "atom" ? "speed" : "flow speed";
  const scalarName = field.name === "velocity" ? speedName : name;
  const scalarOption = { key, label: scalarName + labelSuffix, field, axis: undefined, isInherited };
  if (field.width !== 3) return [scalarOption];

  const componentOptions = AXES.map((axis) => {
    const axisName = "xyz"[axis];
    return { key: `${key}/${axisName}`, label: `${name} ${axisName}${labelSuffix}`, field, axis, isInherited };
  });
  return [scalarOption, ...componentOptions];
}

/**
 * Returns the options for the rows of `frame`, with the run's default field first.
 * @type {(run: Run, frame: Frame) => FieldOption[]}
 */
export function listFieldOptions(run, frame) {
  const neuronFields = [
    ...run.fields.filter((field) => field.name === run.bestField),
    ...run.fields.filter((field) => field.name !== run.bestField),
  ];
  const isInherited = hasAtomRows(frame);
  const neuronOptions = neuronFields.flatMap((field) => {
    const labelSuffix = isInherited && field.name !== "neuron" ? " of the neuron" : "";
    return createFieldOptions(field, { owner: "neuron", labelSuffix, isInherited });
  });
  if (!hasAtomRows(frame)) return neuronOptions;

  const labelSuffix = run.isMesh ? "" : " of the atom";
  const atomOptions = frame.columns
    .filter((field) => field.name !== "neuron")
    .flatMap((field) => createFieldOptions(field, { owner: "atom", labelSuffix, isInherited: false }));
  return [...neuronOptions, ...atomOptions];
}

/**
 * Returns a function that gives the value of `option` for a row of `frame`, or NaN if the column is missing.
 * @param {FieldOption} option
 * @param {Frame} frame
 * @param {Frame} resultFrame The source of inherited values.
 * @returns {(row: number) => number}
 */
export function createValueAccessor({ field, axis, isInherited }, frame, resultFrame) {
  const values = findColumn(isInherited ? resultFrame : frame, field.name)?.values;
  if (!values) return () => NaN;

  /** @type {(row: number) => number} */
  const getValue = (row) => {
    if (field.width === 1) return values[row];
    return axis === undefined ? norm(getVector(values, row)) : values[3 * row + axis];
  };
  const winners = findColumn(frame, "neuron")?.values;
  if (isInherited && winners) return (row) => getValue(winners[row]);
  return getValue;
}

/**
 * Returns the automatic colour range of `option`. That of a vector component is symmetric about 0.
 * @param {FieldOption} option
 * @param {FrameSnapshot} snapshot
 * @param {"run" | "frame"} scope The frame's range is used if the run's is unknown, as for the rows of a zoom.
 * @returns {Range}
 */
export function getFieldRange({ field, axis, isInherited }, snapshot, scope) {
  const sourceFrame = isInherited ? snapshot.resultFrame : snapshot.frame;
  const runRange = scope === "run" && sourceFrame === snapshot.resultFrame ? field.range : null;
  const [min, max] = runRange ?? findColumn(sourceFrame, field.name)?.range ?? [0, 1];
  return axis === undefined ? [min, max] : [-max, max];
}
