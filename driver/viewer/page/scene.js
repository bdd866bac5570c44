// Conversion of a snapshot into the spheres, cylinders and mesh that are drawn.

/** @import {Parallelepiped} from "#box" */
/** @import {Box, ClipPlane, DisplayOptions, Frame, FrameSnapshot, Range, Vector} from "#types" */
/** @import {Cylinder, Scene, Sphere} from "#types" */
import { computeEdgeSegments, toParallelepiped } from "#box";
import { createColourMapper } from "#colour_map";
import { estimateMedianRadius, findColumn, getRowCount, hasAtomRows } from "#frame";
import { createSphereInterpolator, createValueInterpolator } from "#interpolation";
import { buildMeshBuffers } from "#mesh";
import { estimateQuantile } from "#statistics";
import { addScaled, getVector, norm } from "#vector";

const CELL_COLOUR = [0.5, 0.54, 0.62];
const ZOOM_REGION_COLOUR = [0.96, 0.63, 0.3];
/** For each theme, a colour that is in no colour map. */
const OUTLIER_COLOURS = { dark: [0.55, 1, 1], light: [0, 0.75, 0.85] };
/** The radius of a link, in median radii. */
const LINK_RADIUS_RATIO = 0.11;
/** The feature size of atoms in atom radii: occlusion should show the shape of their clusters. */
const ATOM_FEATURE_SIZE_RATIO = 2.5;

const ARROW = {
  lightThemeColour: [0.2, 0.22, 0.28],
  darkThemeColour: [0.93, 0.95, 1],
  /** The quantile of the speeds that gets the reference length. A few outliers thus do not shrink all other arrows. */
  referenceQuantile: 0.95,
  // Lengths, in median radii. Arrows of `minLength` or less are omitted.
  referenceLength: 2,
  minLength: 0.1,
  maxLength: 3,
  // Proportions, as fractions of an arrow's length.
  shaftLength: 0.6,
  shaftRadius: 0.05,
  headRadius: 0.15,
};

/** @type {(point: Vector, plane: ClipPlane | undefined) => boolean} */
const isClipped = (point, plane) => plane !== undefined && plane.sign * (point[plane.axis] - plane.offset) > 0;

/**
 * Returns whether `value` passes the filter. NaN passes only if neither limit is set.
 * @type {(value: number, filterRange: Range) => boolean}
 */
function passesFilter(value, [min, max]) {
  const hasLimit = Number.isFinite(min) || Number.isFinite(max);
  return !hasLimit || (value >= min && value <= max);
}

/**
 * Returns the sphere of each row, or undefined for a row that is lost, clipped or filtered out.
 * @param {FrameSnapshot} snapshot
 * @param {DisplayOptions} options
 * @param {(row: number) => number} getValue
 * @param {(value: number) => Vector} mapColour
 * @returns {(Sphere | undefined)[]}
 */
function buildSpheres(snapshot, { clipPlane, filterRange, radiusScale }, getValue, mapColour) {
  const interpolateSphere = createSphereInterpolator(snapshot);
  return Array.from({ length: getRowCount(snapshot.frame) }, (_, row) => {
    const { centre, radius } = interpolateSphere(row);
    const value = getValue(row);
    const isVisible = radius > 0 && !isClipped(centre, clipPlane) && passesFilter(value, filterRange);
    if (!isVisible) return undefined;
    return { row, isOutlier: false, centre, radius: radius * radiusScale, colour: mapColour(value) };
  });
}

/**
 * Returns the spheres of the outliers that are not clipped. They keep their size, so that smaller neurons reveal them.
 * @type {(frame: Frame, options: DisplayOptions) => Sphere[]}
 */
function buildOutlierSpheres({ outliers }, { showOutliers, clipPlane, isLightTheme }) {
  if (!outliers || !showOutliers) return [];
  const colour = isLightTheme ? OUTLIER_COLOURS.light : OUTLIER_COLOURS.dark;
  const radius = estimateMedianRadius(outliers);
  const spheres = Array.from({ length: getRowCount(outliers) }, (_, row) => {
    return { row, isOutlier: true, centre: getVector(outliers.position, row), radius, colour };
  });
  return spheres.filter(({ centre }) => !isClipped(centre, clipPlane));
}

/**
 * Returns a cylinder for each pair of rows whose spheres are both visible.
 * @type {(rowPairs: Uint32Array, spheresByRow: (Sphere | undefined)[], radius: number) => Cylinder[]}
 */
function buildLinks(rowPairs, spheresByRow, radius) {
  /** @type {Cylinder[]} */
  const cylinders = [];
  for (let index = 0; index < rowPairs.length; index += 2) {
    const first = spheresByRow[rowPairs[index]];
    const second = spheresByRow[rowPairs[index + 1]];
    if (!first || !second) continue;
    cylinders.push({
      start: first.centre,
      end: second.centre,
      radii: [radius, radius],
      colours: [first.colour, second.colour],
    });
  }
  return cylinders;
}

/**
 * Returns the shaft and the head of a velocity arrow for each sphere. Its length is measured from the sphere's surface.
 * @type {(frame: Frame, spheres: Sphere[], medianRadius: number, colour: Vector) => Cylinder[]}
 */
function buildArrows(frame, spheres, medianRadius, colour) {
  const velocities = findColumn(frame, "velocity")?.values;
  if (!velocities) return [];
  const getSpeed = (/** @type {number} */ row) => norm(getVector(velocities, row));
  const referenceSpeed = estimateQuantile(getRowCount(frame), getSpeed, ARROW.referenceQuantile);
  return spheres.flatMap(({ row, centre, radius }) => {
    const velocity = getVector(velocities, row);
    const speed = norm(velocity);
    const length = medianRadius * Math.min((ARROW.referenceLength * speed) / referenceSpeed, ARROW.maxLength);
    if (!(length > ARROW.minLength * medianRadius)) return [];

    const shaftEnd = addScaled(centre, velocity, (radius + ARROW.shaftLength * length) / speed);
    const tip = addScaled(centre, velocity, (radius + length) / speed);
    const shaftRadius = ARROW.shaftRadius * length;
    return [
      { start: centre, end: shaftEnd, radii: [shaftRadius, shaftRadius], colours: [colour, colour] },
      { start: shaftEnd, end: tip, radii: [ARROW.headRadius * length, 0], colours: [colour, colour] },
    ];
  });
}

/** @type {(shape: Parallelepiped, colour: Vector) => Cylinder[]} */
function buildWireframe(shape, colour) {
  return computeEdgeSegments(shape).map(({ start, end }) => ({ start, end, radii: [0, 0], colours: [colour, colour] }));
}

/**
 * Returns the wireframes of the cell and of the zoom region. A region that is still loading is always outlined.
 * @type {(snapshot: FrameSnapshot, options: DisplayOptions, requestedRegion: Box | undefined) => Cylinder[]}
 */
function buildOutlines({ frame, zoomRegion }, { showCell }, requestedRegion) {
  const cylinders = [];
  if (showCell && !zoomRegion) cylinders.push(...buildWireframe(frame.cell, CELL_COLOUR));
  if (requestedRegion && (showCell || requestedRegion !== zoomRegion)) {
    cylinders.push(...buildWireframe(toParallelepiped(requestedRegion), ZOOM_REGION_COLOUR));
  }
  return cylinders;
}

/**
 * @param {FrameSnapshot} snapshot
 * @param {DisplayOptions} options
 * @param {Box | undefined} requestedRegion The region of the innermost zoom, which `snapshot` may not show yet.
 * @returns {Scene}
 */
export function buildScene(snapshot, options, requestedRegion) {
  const { frame, surface } = snapshot;
  const getValue = createValueInterpolator(snapshot, options.colourField);
  const mapColour = createColourMapper(options.colourMap, options.colourRange);
  const medianRadius = estimateMedianRadius(frame);

  const spheresByRow = buildSpheres(snapshot, options, getValue, mapColour);
  const spheres = spheresByRow.filter((sphere) => sphere !== undefined);
  const links = options.showLinks ? buildLinks(frame.links, spheresByRow, LINK_RADIUS_RATIO * medianRadius) : [];
  const arrowColour = options.isLightTheme ? ARROW.lightThemeColour : ARROW.darkThemeColour;
  const arrows = options.showArrows ? buildArrows(frame, spheres, medianRadius, arrowColour) : [];
  const outlierSpheres = buildOutlierSpheres(frame, options);
  const allSpheres = spheres.concat(outlierSpheres);
  return {
    spheres: allSpheres,
    drawnSpheres: options.showSpheres ? allSpheres : outlierSpheres,
    cylinders: links.concat(arrows, buildOutlines(snapshot, options, requestedRegion)),
    mesh: surface && buildMeshBuffers(surface, (row) => mapColour(getValue(row))),
    clipPlane: options.clipPlane,
    featureSize: hasAtomRows(frame) ? ATOM_FEATURE_SIZE_RATIO * medianRadius : medianRadius,
    isLightTheme: options.isLightTheme,
  };
}
