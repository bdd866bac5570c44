// A WebGL program together with its vertex buffer and index buffer.

import { PRELUDE_GLSL } from "#glsl";

const FLOAT_BYTES = Float32Array.BYTES_PER_ELEMENT;
const MAT3_COMPONENT_COUNT = 9;
const QUAD_VERTEX_COUNT = 4;

/** @typedef {Record<string, number[]>} Uniforms The components of float uniforms by name. A mat3 is row-major. */

/**
 * @typedef {object} ProgramDescriptor
 * @property {string} vertexShader
 * @property {string} fragmentShader
 * @property {number[]} attributeSizes The component count of each attribute. They are interleaved in one buffer.
 * @property {boolean} isInstanced Whether the attributes advance per instance rather than per vertex.
 */

/** @type {(gl: WebGL2RenderingContext, type: GLenum, source: string) => WebGLShader} */
function compileShader(gl, type, source) {
  const shader = /** @type {WebGLShader} */ (gl.createShader(type));
  gl.shaderSource(shader, PRELUDE_GLSL + source);
  gl.compileShader(shader);
  return shader;
}

export class ShaderProgram {
  /** The number of indices in the index buffer or, without indices, of instances in the vertex buffer. */
  #elementCount = 0;
  /** @type {Map<string, WebGLUniformLocation | null>} */
  #uniformLocations = new Map();
  #gl;
  #program;
  #vertexArray;
  #vertexBuffer;
  /** In floats. */
  #stride;

  /**
   * @param {WebGL2RenderingContext} gl
   * @param {ProgramDescriptor} descriptor
   */
  constructor(gl, descriptor) {
    this.#gl = gl;
    this.#program = gl.createProgram();
    gl.attachShader(this.#program, compileShader(gl, gl.VERTEX_SHADER, descriptor.vertexShader));
    gl.attachShader(this.#program, compileShader(gl, gl.FRAGMENT_SHADER, descriptor.fragmentShader));
    gl.linkProgram(this.#program);
    this.#vertexArray = gl.createVertexArray();
    this.#vertexBuffer = gl.createBuffer();
    this.#stride = descriptor.attributeSizes.reduce((sum, size) => sum + size, 0);
    this.#configureVertexArray(descriptor);
  }

  /**
   * @param {Float32Array} attributes
   * @param {Uint32Array} [indices]
   */
  uploadBuffers(attributes, indices) {
    const gl = this.#gl;
    gl.bindVertexArray(this.#vertexArray);
    gl.bindBuffer(gl.ARRAY_BUFFER, this.#vertexBuffer);
    gl.bufferData(gl.ARRAY_BUFFER, attributes, gl.DYNAMIC_DRAW);
    if (indices) gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, indices, gl.DYNAMIC_DRAW);
    this.#elementCount = indices?.length ?? attributes.length / this.#stride;
  }

  /**
   * @template Instance
   * @param {Instance[]} instances
   * @param {(instance: Instance) => number[]} getAttributes
   */
  uploadInstances(instances, getAttributes) {
    const attributes = new Float32Array(instances.length * this.#stride);
    for (const [index, instance] of instances.entries()) attributes.set(getAttributes(instance), index * this.#stride);
    this.uploadBuffers(attributes);
  }

  /**
   * Draws one quad per instance, in one draw call.
   * @param {Uniforms} uniforms
   */
  drawQuads(uniforms) {
    if (this.#elementCount === 0) return;
    this.#bindProgram(uniforms);
    this.#gl.drawArraysInstanced(this.#gl.TRIANGLE_STRIP, 0, QUAD_VERTEX_COUNT, this.#elementCount);
  }

  /** @param {Uniforms} uniforms */
  drawTriangles(uniforms) {
    if (this.#elementCount === 0) return;
    this.#bindProgram(uniforms);
    this.#gl.drawElements(this.#gl.TRIANGLES, this.#elementCount, this.#gl.UNSIGNED_INT, 0);
  }

  /**
   * Draws one triangle without attributes, which the vertex shader extends over the viewport.
   * @param {Uniforms} uniforms
   * @param {string[]} samplerNames The sampler uniform of each texture unit.
   */
  drawFullScreen(uniforms, samplerNames) {
    this.#bindProgram(uniforms);
    for (const [unit, name] of samplerNames.entries()) this.#gl.uniform1i(this.#getUniformLocation(name), unit);
    this.#gl.drawArrays(this.#gl.TRIANGLES, 0, 3);
  }

  /** @param {ProgramDescriptor} descriptor */
  #configureVertexArray({ attributeSizes, isInstanced }) {
    const gl = this.#gl;
    gl.bindVertexArray(this.#vertexArray);
    gl.bindBuffer(gl.ARRAY_BUFFER, this.#vertexBuffer);
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, gl.createBuffer());
    let offset = 0;
    for (const [location, size] of attributeSizes.entries()) {
      gl.enableVertexAttribArray(location);
      gl.vertexAttribPointer(location, size, gl.FLOAT, false, FLOAT_BYTES * this.#stride, FLOAT_BYTES * offset);
      gl.vertexAttribDivisor(location, isInstanced ? 1 : 0);
      offset += size;
    }
  }

  /** @param {string} name */
  #getUniformLocation(name) {
    if (!this.#uniformLocations.has(name)) {
      this.#uniformLocations.set(name, this.#gl.getUniformLocation(this.#program, name));
    }
    return this.#uniformLocations.get(name) ?? null;
  }

  /**
   * Makes the program current and sets `uniforms`. WebGL ignores those that the program does not declare.
   * @param {Uniforms} uniforms
   */
  #bindProgram(uniforms) {
    const gl = this.#gl;
    gl.useProgram(this.#program);
    gl.bindVertexArray(this.#vertexArray);
    for (const [name, components] of Object.entries(uniforms)) {
      const location = this.#getUniformLocation(name);
      if (components.length === MAT3_COMPONENT_COUNT) {
        gl.uniformMatrix3fv(location, /* transpose */ true, components);
      } else {
        const setterName = /** @type {"uniform1fv"} */ (`uniform${components.length}fv`);
        gl[setterName](location, components);
      }
    }
  }
}
