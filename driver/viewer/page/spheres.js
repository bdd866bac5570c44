// Sphere impostors: each sphere is a quad that faces the eye, and each of its fragments casts a ray.

/** @import {ProgramDescriptor} from "#shader_program" */
/** @import {Sphere} from "#types" */
import { LIGHTING_GLSL } from "#glsl";

/** @type {ProgramDescriptor} */
export const SPHERE_PROGRAM = {
  attributeSizes: [3, 1, 3],
  isInstanced: true,
  vertexShader: `
    layout(location = 0) in vec3 worldCentre;
    layout(location = 1) in float worldRadius;
    layout(location = 2) in vec3 instanceColour;
    uniform float pixelSize;
    flat out vec3 centre;
    flat out float radius;
    flat out vec3 colour;
    out vec3 quadPosition;

    // Bounds the size of the quad when the eye almost touches the sphere.
    const float MIN_SQUARED_COSINE = 0.01;
    const vec4 OUTSIDE_CLIP_VOLUME = vec4(2, 2, 2, 1);

    void main() {
      centre = toEyeSpace(worldCentre);
      // A radius of at least one pixel keeps distant spheres visible.
      radius = max(worldRadius * worldToEyeScale, pixelSize * -centre.z);
      colour = instanceColour;

      vec3 right = normalize(cross(centre, vec3(0, 1, 0)));
      vec3 up = normalize(cross(right, centre));
      vec2 corner = 2.0 * vec2(gl_VertexID & 1, gl_VertexID >> 1) - 1.0;
      float squaredCosine = 1.0 - radius * radius / dot(centre, centre);
      float silhouetteRadius = radius * inversesqrt(max(squaredCosine, MIN_SQUARED_COSINE));
      quadPosition = centre + silhouetteRadius * (corner.x * right + corner.y * up);
      gl_Position = -centre.z > radius ? toClipSpace(quadPosition) : OUTSIDE_CLIP_VOLUME;
    }`,
  fragmentShader: `${LIGHTING_GLSL}
    flat in vec3 centre;
    flat in float radius;
    flat in vec3 colour;
    in vec3 quadPosition;

    const float GLOSS = 1.0;

    void main() {
      vec3 rayDirection = normalize(quadPosition);
      vec3 centreToRay = rayDirection * dot(rayDirection, centre) - centre;
      float squaredHalfChord = radius * radius - dot(centreToRay, centreToRay);
      if (squaredHalfChord < 0.0) discard;
      vec3 centreToHit = centreToRay - rayDirection * sqrt(squaredHalfChord);
      writeFragment(centre + centreToHit, centreToHit / radius, colour, GLOSS);
    }`,
};

/** @type {(sphere: Sphere) => number[]} */
export const getSphereAttributes = ({ centre, radius, colour }) => [...centre, radius, ...colour];
