// Rendering of a scene in at most four draw calls, whatever its size.

/** @import {Camera} from "#camera" */
/** @import {Uniforms} from "#shader_program" */
/** @import {ClipPlane, RenderQuality, Scene} from "#types" */
import { COMPOSITE_PROGRAM } from "#composite";
import { CYLINDER_PROGRAM, getCylinderAttributes } from "#cylinders";
import { MESH_PROGRAM } from "#mesh";
import { ShaderProgram } from "#shader_program";
import { getSphereAttributes, SPHERE_PROGRAM } from "#spheres";

/** Bounds the memory and the time of rendering in a very large window. */
const MAX_FRAMEBUFFER_SIDE_PIXELS = 5120;

const QUALITY_SETTINGS = {
  draft: { minPixelRatio: 1, occlusionSampleCount: 10 },
  high: { minPixelRatio: 2, occlusionSampleCount: 28 },
};

/** The textures that the geometry pass writes and the composite pass reads, by texture unit. */
const FRAMEBUFFER_TEXTURES = /** @type {const} */ ([
  { samplerName: "colourTexture", attachment: "COLOR_ATTACHMENT0", format: "RGBA8" },
  { samplerName: "normalTexture", attachment: "COLOR_ATTACHMENT1", format: "RGBA8" },
  { samplerName: "depthTexture", attachment: "DEPTH_ATTACHMENT", format: "DEPTH_COMPONENT24" },
]);

/**
 * Returns the number of canvas pixels per CSS pixel.
 * @type {(quality: RenderQuality) => number}
 */
export const getPixelRatio = (quality) => Math.max(devicePixelRatio, QUALITY_SETTINGS[quality].minPixelRatio);

/**
 * Returns the normal and the offset of `plane`. Without a plane they are zero, which clips nothing.
 * @type {(plane: ClipPlane | undefined) => number[]}
 */
function toPlaneCoefficients(plane) {
  const coefficients = [0, 0, 0, 0];
  if (plane) {
    coefficients[plane.axis] = plane.sign;
    coefficients[3] = plane.sign * plane.offset;
  }
  return coefficients;
}

/**
 * Creates an unfiltered texture, and binds it to the active texture unit.
 * @type {(gl: WebGL2RenderingContext, format: GLenum, width: number, height: number) => WebGLTexture}
 */
function createTexture(gl, format, width, height) {
  const texture = gl.createTexture();
  gl.bindTexture(gl.TEXTURE_2D, texture);
  gl.texStorage2D(gl.TEXTURE_2D, 1, format, width, height);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.NEAREST);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAG_FILTER, gl.NEAREST);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_S, gl.CLAMP_TO_EDGE);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_T, gl.CLAMP_TO_EDGE);
  return texture;
}

export class Renderer {
  /** @type {Scene | undefined} */
  #uploadedScene;
  /** @type {WebGLTexture[]} */
  #textures = [];
  #gl;
  #programs;
  #framebuffer;
  #maxSidePixels;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    const gl = canvas.getContext("webgl2", { antialias: false, depth: false, alpha: false });
    if (!gl) throw new Error("This browser has no WebGL 2, which the viewer draws with.");
    this.canvas = canvas;
    this.#gl = gl;
    this.#programs = {
      spheres: new ShaderProgram(gl, SPHERE_PROGRAM),
      cylinders: new ShaderProgram(gl, CYLINDER_PROGRAM),
      mesh: new ShaderProgram(gl, MESH_PROGRAM),
      composite: new ShaderProgram(gl, COMPOSITE_PROGRAM),
    };
    this.#framebuffer = gl.createFramebuffer();
    this.#maxSidePixels = Math.min(gl.getParameter(gl.MAX_TEXTURE_SIZE), MAX_FRAMEBUFFER_SIDE_PIXELS);
  }

  /**
   * @param {Scene} scene
   * @param {Camera} camera
   * @param {RenderQuality} quality
   */
  renderScene(scene, camera, quality) {
    const pixelRatio = Math.min(getPixelRatio(quality), this.#maxSidePixels / Math.max(camera.width, camera.height));
    this.#resizeFramebuffer(Math.ceil(camera.width * pixelRatio), Math.ceil(camera.height * pixelRatio));
    if (this.#uploadedScene !== scene) this.#uploadScene(scene);

    const cameraUniforms = camera.computeUniforms();
    this.#runGeometryPass({ ...cameraUniforms, clipPlane: toPlaneCoefficients(scene.clipPlane) });
    this.#runCompositePass({
      ...cameraUniforms,
      featureSize: [scene.featureSize],
      lightThemeWeight: [Number(scene.isLightTheme)],
      sampleCount: [QUALITY_SETTINGS[quality].occlusionSampleCount],
    });
  }

  /** Blocks until the GPU has finished rendering, by reading one pixel. */
  waitForGpu() {
    const gl = this.#gl;
    gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4));
  }

  /** @param {Uniforms} uniforms */
  #runGeometryPass(uniforms) {
    const gl = this.#gl;
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.#framebuffer);
    gl.enable(gl.DEPTH_TEST);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    this.#programs.mesh.drawTriangles(uniforms);
    this.#programs.spheres.drawQuads(uniforms);
    this.#programs.cylinders.drawQuads(uniforms);
  }

  /** @param {Uniforms} uniforms */
  #runCompositePass(uniforms) {
    const gl = this.#gl;
    gl.bindFramebuffer(gl.FRAMEBUFFER, null);
    gl.disable(gl.DEPTH_TEST);
    const samplerNames = FRAMEBUFFER_TEXTURES.map(({ samplerName }) => samplerName);
    this.#programs.composite.drawFullScreen(uniforms, samplerNames);
  }

  /** @param {Scene} scene */
  #uploadScene(scene) {
    this.#programs.spheres.uploadInstances(scene.drawnSpheres, getSphereAttributes);
    this.#programs.cylinders.uploadInstances(scene.cylinders, getCylinderAttributes);
    this.#programs.mesh.uploadBuffers(scene.mesh?.attributes ?? new Float32Array(), scene.mesh?.triangles);
    this.#uploadedScene = scene;
  }

  /**
   * Resizes the canvas and recreates the framebuffer's textures, unless they already have this size.
   * @param {number} width
   * @param {number} height
   */
  #resizeFramebuffer(width, height) {
    const gl = this.#gl;
    if (this.#textures.length > 0 && this.canvas.width === width && this.canvas.height === height) return;
    this.canvas.width = width;
    this.canvas.height = height;
    gl.viewport(0, 0, width, height);

    gl.bindFramebuffer(gl.FRAMEBUFFER, this.#framebuffer);
    for (const texture of this.#textures) gl.deleteTexture(texture);
    this.#textures = [];
    for (const [unit, { attachment, format }] of FRAMEBUFFER_TEXTURES.entries()) {
      gl.activeTexture(gl.TEXTURE0 + unit);
      const texture = createTexture(gl, gl[format], width, height);
      gl.framebufferTexture2D(gl.FRAMEBUFFER, gl[attachment], gl.TEXTURE_2D, texture, 0);
      this.#textures.push(texture);
    }
    gl.drawBuffers([gl.COLOR_ATTACHMENT0, gl.COLOR_ATTACHMENT1]);
  }
}
