// The final render pass, which applies screen-space ambient occlusion and fills the background.

/** @import {ProgramDescriptor} from "#shader_program" */

/** @type {ProgramDescriptor} */
export const COMPOSITE_PROGRAM = {
  attributeSizes: [],
  isInstanced: false,
  vertexShader: `
    out vec2 uv;

    void main() {
      uv = 2.0 * vec2(gl_VertexID & 1, gl_VertexID >> 1);
      gl_Position = vec4(2.0 * uv - 1.0, 0, 1);
    }`,
  fragmentShader: `
    uniform highp sampler2D colourTexture;
    uniform highp sampler2D normalTexture;
    uniform highp sampler2D depthTexture;
    uniform float featureSize;
    uniform float lightThemeWeight;
    uniform float sampleCount;
    in vec2 uv;
    out vec4 outColour;

    // The radius of occlusion, in feature sizes.
    const float OCCLUSION_RADIUS_RATIO = 3.0;
    // Limits that radius near the eye, where the samples would be too sparse. In radians.
    const float MAX_ANGULAR_RADIUS = 0.1;
    // Keeps a smooth surface from occluding itself.
    const float COSINE_BIAS = 0.12;
    const float DISTANCE_FALLOFF = 0.35;
    const float OCCLUSION_STRENGTH = 2.6;
    const float EPSILON = 1e-9;
    const float TWO_PI = 6.2831853;
    const mat2 GOLDEN_ANGLE_ROTATION = mat2(-0.7373688, 0.6754903, -0.6754903, -0.7373688);

    // The dark theme's background is a radial gradient.
    const vec3 GRADIENT_INNER_COLOUR = vec3(0.25, 0.275, 0.335);
    const vec3 GRADIENT_OUTER_COLOUR = vec3(0.085, 0.095, 0.125);
    const vec2 GRADIENT_CENTRE = vec2(0.5, 0.55);
    const float GRADIENT_RADIUS = 0.75;

    vec3 readEyePosition(vec2 sampleUv) {
      return vec3((2.0 * sampleUv - 1.0) / focalLength, -1) * FAR_DEPTH * textureLod(depthTexture, sampleUv, 0.0).r;
    }

    // Returns interleaved gradient noise, from 0 to 1.
    float computeNoise(vec2 pixel) {
      return fract(52.9829189 * fract(dot(pixel, vec2(0.06711056, 0.00583715))));
    }

    // Returns 1 for an unoccluded point, and less for an occluded one.
    float computeVisibility(vec3 eyePosition, vec3 normal) {
      float radius = OCCLUSION_RADIUS_RATIO * featureSize * worldToEyeScale;
      vec2 uvRadius = 0.5 * focalLength * min(radius / -eyePosition.z, MAX_ANGULAR_RADIUS);
      // The samples lie on a golden-angle spiral, which is rotated per pixel to avoid banding.
      float startAngle = TWO_PI * computeNoise(gl_FragCoord.xy);
      vec2 direction = vec2(cos(startAngle), sin(startAngle));
      float occlusion = 0.0;
      for (float index = 0.5; index < sampleCount; index++) {
        direction = GOLDEN_ANGLE_ROTATION * direction;
        vec3 offset = readEyePosition(uv + uvRadius * direction * index / sampleCount) - eyePosition;
        float offsetLength = length(offset) + EPSILON;
        float attenuation = 1.0 + DISTANCE_FALLOFF * offsetLength * offsetLength / (radius * radius);
        occlusion += max(dot(offset, normal) / offsetLength - COSINE_BIAS, 0.0) / attenuation;
      }
      return exp(-OCCLUSION_STRENGTH * occlusion / sampleCount);
    }

    vec3 computeBackground() {
      float gradient = smoothstep(0.0, GRADIENT_RADIUS, distance(uv, GRADIENT_CENTRE));
      return mix(mix(GRADIENT_INNER_COLOUR, GRADIENT_OUTER_COLOUR, gradient), vec3(1), lightThemeWeight);
    }

    void main() {
      vec4 colour = texture(colourTexture, uv);
      vec4 normalAndGloss = texture(normalTexture, uv);
      if (colour.a == 0.0) {
        outColour = vec4(computeBackground(), 1);
      } else {
        vec3 normal = 2.0 * normalAndGloss.xyz - 1.0;
        float visibility = normalAndGloss.a > 0.0 ? computeVisibility(readEyePosition(uv), normal) : 1.0;
        outColour = vec4(colour.rgb * visibility, 1);
      }
    }`,
};
