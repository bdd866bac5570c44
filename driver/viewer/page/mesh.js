// Triangle meshes with smooth normals and colours.

/** @import {ProgramDescriptor} from "#shader_program" */
/** @import {MeshBuffers, Surface, Vector} from "#types" */
import { LIGHTING_GLSL } from "#glsl";
import { AXES, cross, getVector, norm, scale, subtract } from "#vector";

/** The colour of a mesh whose vertices have no rows. */
const DEFAULT_COLOUR = [0.82, 0.76, 0.66];
/** Each pass averages a vertex's colour with its neighbours', which blurs the boundaries between rows. */
const COLOUR_SMOOTHING_PASSES = 4;
/** A position, a normal and a colour. */
const FLOATS_PER_VERTEX = 9;

/** @type {ProgramDescriptor} */
export const MESH_PROGRAM = {
  attributeSizes: [3, 3, 3],
  isInstanced: false,
  vertexShader: `
    layout(location = 0) in vec3 worldPosition;
    layout(location = 1) in vec3 worldNormal;
    layout(location = 2) in vec3 vertexColour;
    uniform vec4 clipPlane;
    out vec3 eyePosition;
    out vec3 normal;
    out vec3 colour;
    out float clipDistance;

    void main() {
      eyePosition = toEyeSpace(worldPosition);
      normal = viewRotation * worldNormal;
      colour = vertexColour;
      clipDistance = (dot(clipPlane.xyz, worldPosition) - clipPlane.w) * worldToEyeScale;
      gl_Position = toClipSpace(eyePosition);
    }`,
  fragmentShader: `${LIGHTING_GLSL}
    in vec3 eyePosition;
    in vec3 normal;
    in vec3 colour;
    in float clipDistance;

    const float GLOSS = 0.6;
    const float BACK_FACE_BRIGHTNESS = 0.65;

    void main() {
      if (clipDistance > 0.0) discard;
      vec3 faceNormal = normalize(gl_FrontFacing ? normal : -normal);
      vec3 faceColour = gl_FrontFacing ? colour : BACK_FACE_BRIGHTNESS * colour;
      writeFragment(eyePosition, faceNormal, faceColour, GLOSS);
    }`,
};

/**
 * Returns, for each vertex, the sum of a vector over its incident triangles.
 * @param {Surface} surface
 * @param {(a: number, b: number, c: number) => Vector} computeVector Takes the vertex indices of a triangle.
 */
function sumOverIncidentTriangles({ vertices, triangles }, computeVector) {
  const sums = new Float64Array(vertices.length);
  for (let offset = 0; offset < triangles.length; offset += 3) {
    const vector = computeVector(triangles[offset], triangles[offset + 1], triangles[offset + 2]);
    for (let corner = 0; corner < 3; corner++) {
      const vertex = triangles[offset + corner];
      for (let axis = 0; axis < 3; axis++) sums[3 * vertex + axis] += vector[axis];
    }
  }
  return sums;
}

/**
 * Returns the area-weighted normal of each vertex, not normalized.
 * @param {Surface} surface
 */
function computeVertexNormals(surface) {
  const { vertices } = surface;
  return sumOverIncidentTriangles(surface, (a, b, c) => {
    const origin = getVector(vertices, a);
    return cross(subtract(getVector(vertices, b), origin), subtract(getVector(vertices, c), origin));
  });
}

/**
 * @param {Surface} surface
 * @param {(row: number) => Vector} getRowColour
 */
function computeVertexColours(surface, getRowColour) {
  const { vertices, rows } = surface;
  const hasRows = rows.length > 0;
  let colours = new Float64Array(vertices.length);
  for (let vertex = 0; vertex < vertices.length / 3; vertex++) {
    colours.set(hasRows ? getRowColour(rows[vertex]) : DEFAULT_COLOUR, 3 * vertex);
  }
  if (!hasRows) return colours;

  // Each incident triangle adds the colours of its 3 corners to a vertex's sum.
  const termCounts = sumOverIncidentTriangles(surface, () => [3, 3, 3]);
  for (let pass = 0; pass < COLOUR_SMOOTHING_PASSES; pass++) {
    const previous = colours;
    const sums = sumOverIncidentTriangles(surface, (a, b, c) =>
      AXES.map((channel) => previous[3 * a + channel] + previous[3 * b + channel] + previous[3 * c + channel]),
    );
    colours = sums.map((sum, index) => sum / termCounts[index]);
  }
  return colours;
}

/**
 * Returns the attributes and indices that `MESH_PROGRAM` draws.
 * @type {(surface: Surface, getRowColour: (row: number) => Vector) => MeshBuffers}
 */
export function buildMeshBuffers(surface, getRowColour) {
  const vertexCount = surface.vertices.length / 3;
  const normals = computeVertexNormals(surface);
  const colours = computeVertexColours(surface, getRowColour);
  const attributes = new Float32Array(FLOATS_PER_VERTEX * vertexCount);
  for (let vertex = 0; vertex < vertexCount; vertex++) {
    const position = getVector(surface.vertices, vertex);
    const normal = getVector(normals, vertex);
    const unitNormal = scale(normal, 1 / (norm(normal) || 1));
    attributes.set([...position, ...unitNormal, ...getVector(colours, vertex)], FLOATS_PER_VERTEX * vertex);
  }
  return { attributes, triangles: surface.triangles };
}
