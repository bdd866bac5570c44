// GLSL that several shaders share.

/** Precedes every shader. In eye space the camera's target is at (0, 0, -1), whatever the units of the run. */
export const PRELUDE_GLSL = `#version 300 es
precision highp float;
uniform mat3 viewRotation;
uniform vec3 cameraTarget;
uniform float worldToEyeScale;
uniform vec2 focalLength;
const float NEAR_DEPTH = 0.01;
const float FAR_DEPTH = 32.0;

vec3 toEyeSpace(vec3 worldPosition) {
  return viewRotation * ((worldPosition - cameraTarget) * worldToEyeScale) - vec3(0, 0, 1);
}

vec4 toClipSpace(vec3 eyePosition) {
  return vec4(eyePosition.xy * focalLength, -eyePosition.z - 2.0 * NEAR_DEPTH, -eyePosition.z);
}
`;

/** Defines `writeFragment`, which lights a surface point and writes its colour, normal and linear depth. */
export const LIGHTING_GLSL = `
layout(location = 0) out vec4 outColour;
layout(location = 1) out vec4 outNormal;

const vec3 KEY_LIGHT_DIRECTION = normalize(vec3(-0.45, 0.65, 0.62));
const vec3 FILL_LIGHT_DIRECTION = normalize(vec3(0.7, -0.3, 0.4));
const float GAMMA = 2.2;

float computeDiffuse(vec3 normal, float viewCosine) {
  float ambient = 0.2;
  float headLight = 0.3 * viewCosine;
  float keyLight = 0.7 * max(dot(normal, KEY_LIGHT_DIRECTION), 0.0);
  float fillLight = 0.14 * max(dot(normal, FILL_LIGHT_DIRECTION), 0.0);
  return ambient + headLight + keyLight + fillLight;
}

float computeSpecular(vec3 normal, vec3 viewDirection, float viewCosine) {
  float halfwayCosine = max(dot(normal, normalize(KEY_LIGHT_DIRECTION + viewDirection)), 0.0);
  float narrowHighlight = 0.32 * pow(halfwayCosine, 70.0);
  float broadHighlight = 0.05 * pow(halfwayCosine, 6.0);
  float fresnel = 0.1 * pow(1.0 - viewCosine, 3.0);
  return narrowHighlight + broadHighlight + fresnel;
}

// A gloss of 0 also exempts the fragment from ambient occlusion.
void writeFragment(vec3 eyePosition, vec3 normal, vec3 colour, float gloss) {
  vec3 viewDirection = normalize(-eyePosition);
  float viewCosine = max(dot(normal, viewDirection), 0.0);
  float diffuse = computeDiffuse(normal, viewCosine);
  float specular = computeSpecular(normal, viewDirection, viewCosine);
  vec3 linearColour = pow(colour, vec3(GAMMA)) * diffuse + gloss * specular;
  outColour = vec4(pow(linearColour, vec3(1.0 / GAMMA)), 1);
  outNormal = vec4(0.5 * normal + 0.5, gloss);
  gl_FragDepth = -eyePosition.z / FAR_DEPTH;
}
`;
