// Selection of spheres by their position on screen.

/** @import {Camera} from "#camera" */
/** @import {Box, ScreenPoint, Sphere} from "#types" */
import { computeBoundingBox } from "#box";

/** Smaller spheres are picked as if they had this radius, so that the pointer can hit them. */
const MIN_PICK_RADIUS_PIXELS = 3;
/** A neuron's atoms extend beyond its sphere, so a selection extends this many radii from each centre. */
const SELECTION_PADDING_RADII = 1.5;

/**
 * Returns the sphere whose surface is nearest to the eye at `point`.
 * @type {(spheres: Sphere[], camera: Camera, point: ScreenPoint) => Sphere | undefined}
 */
export function pickSphere(spheres, camera, point) {
  const project = camera.createProjector();
  let nearestSphere;
  let nearestDepth = Infinity;
  for (const sphere of spheres) {
    const centre = project(sphere.centre);
    const radiusPixels = Math.max(sphere.radius * centre.pixelsPerUnit, MIN_PICK_RADIUS_PIXELS);
    const squaredHalfChord = radiusPixels ** 2 - (centre.x - point.x) ** 2 - (centre.y - point.y) ** 2;
    if (squaredHalfChord < 0) continue;
    const depth = centre.depth - Math.sqrt(squaredHalfChord) / centre.pixelsPerUnit;
    if (depth > 0 && depth < nearestDepth) {
      nearestSphere = sphere;
      nearestDepth = depth;
    }
  }
  return nearestSphere;
}

/**
 * Returns the padded bounding box of the spheres whose centres are in the rectangle with corners `start` and `end`.
 * @type {(spheres: Sphere[], camera: Camera, start: ScreenPoint, end: ScreenPoint) => Box | undefined}
 */
export function computeSelectionBounds(spheres, camera, start, end) {
  const project = camera.createProjector();
  const selectedSpheres = spheres.filter((sphere) => {
    const { x, y, depth } = project(sphere.centre);
    return depth > 0 && (x - start.x) * (x - end.x) <= 0 && (y - start.y) * (y - end.y) <= 0;
  });
  return computeBoundingBox(
    selectedSpheres.map(({ centre, radius }) => ({ centre, radius: SELECTION_PADDING_RADII * radius })),
  );
}
