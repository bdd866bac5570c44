// Cylinder impostors for links, arrows and wireframes: each is a quad that faces the eye, lit as if it were round.

/** @import {ProgramDescriptor} from "#shader_program" */
/** @import {Cylinder} from "#types" */
import { LIGHTING_GLSL } from "#glsl";

/** @type {ProgramDescriptor} */
export const CYLINDER_PROGRAM = {
  attributeSizes: [3, 3, 2, 3, 3],
  isInstanced: true,
  vertexShader: `
    layout(location = 0) in vec3 worldStart;
    layout(location = 1) in vec3 worldEnd;
    layout(location = 2) in vec2 worldRadii;
    layout(location = 3) in vec3 startColour;
    layout(location = 4) in vec3 endColour;
    uniform float pixelSize;
    out vec3 axisPosition;
    out vec3 lateralOffset;
    out vec3 colour;
    out float radius;
    // 1 for a cylinder, and 0 for a line, which is lit as a flat strip.
    flat out float roundness;

    // Keeps lines and distant cylinders visible.
    const float MIN_RADIUS_PIXELS = 0.6;
    // Avoids normalizing zero if the axis points at the eye.
    const float EPSILON = 1e-12;

    void main() {
      float axisFraction = float(gl_VertexID >> 1);
      float lateralSign = 2.0 * float(gl_VertexID & 1) - 1.0;
      vec3 start = toEyeSpace(worldStart);
      vec3 end = toEyeSpace(worldEnd);
      axisPosition = mix(start, end, axisFraction);
      float minRadius = MIN_RADIUS_PIXELS * pixelSize * abs(axisPosition.z);
      radius = max(mix(worldRadii.x, worldRadii.y, axisFraction) * worldToEyeScale, minRadius);
      lateralOffset = lateralSign * radius * normalize(cross(end - start, start) + EPSILON);
      colour = mix(startColour, endColour, axisFraction);
      roundness = float(worldRadii.x > 0.0);
      gl_Position = toClipSpace(axisPosition + lateralOffset);
    }`,
  fragmentShader: `${LIGHTING_GLSL}
    in vec3 axisPosition;
    in vec3 lateralOffset;
    in vec3 colour;
    in float radius;
    flat in float roundness;

    const float GLOSS = 0.5;

    void main() {
      vec3 lateralNormal = roundness * lateralOffset / radius;
      vec3 normal = lateralNormal - normalize(axisPosition) * sqrt(max(1.0 - dot(lateralNormal, lateralNormal), 0.0));
      writeFragment(axisPosition + radius * normal, normal, colour, GLOSS * roundness);
    }`,
};

/** @type {(cylinder: Cylinder) => number[]} */
export function getCylinderAttributes({ start, end, radii, colours }) {
  return [...start, ...end, ...radii, ...colours[0], ...colours[1]];
}
