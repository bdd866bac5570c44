// The types of the server's packets, and the types that several modules share. Only the type checker reads this file.

/** @typedef {number[]} Vector Three components: x, y and z, or red, green and blue. */
/** @typedef {[number, number]} Range */
/** @typedef {{min: Vector, max: Vector}} Box An axis-aligned box. */
/** @typedef {{x: number, y: number}} ScreenPoint In CSS pixels from the top left corner of the viewport. */
/** @typedef {"draft" | "high"} RenderQuality High quality adds supersampling and more ambient occlusion samples. */

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {string | null} unit
 * @property {number} width The component count: 1 or 3.
 * @property {boolean} isTensorComponent
 * @property {Range | null} range The range of the values, or of the lengths if the values are vectors.
 */

/** @typedef {Field & {values: Float32Array | Float64Array}} Column */
/** @typedef {{origin: Vector, edges: Vector[], periodic: boolean[]}} Cell */

/**
 * @typedef {object} Frame A table with one row per neuron or per atom.
 * @property {number} atoms The atom count.
 * @property {number | null} atomRadius Null if the rows are neurons.
 * @property {Cell} cell
 * @property {Float32Array} position Relative to `Run.shift`.
 * @property {Column[]} columns
 * @property {Uint32Array} links Pairs of row indices.
 * @property {string[]} kinds The names that the column `kind` indexes.
 * @property {Frame} [outliers] The atoms that are stored beside the neurons, if there are any.
 */

/**
 * @typedef {object} Surface
 * @property {Float32Array} vertices
 * @property {Uint32Array} triangles
 * @property {Uint32Array} rows For each vertex, the index of the row that supplies its colour. May be empty.
 */

/** @typedef {{frame: number, step: number, time: number | null, temperature: number | null}} TimelineEntry */

/**
 * @typedef {object} Run
 * @property {string} name
 * @property {boolean} [isMesh] Whether the run is a single frame that holds a mesh and its points.
 * @property {Vector} shift The offset that the server has subtracted from all positions.
 * @property {boolean} flat Whether the system is two-dimensional.
 * @property {{length: string | null, time: string | null}} units
 * @property {{name: string, unit: string | null}} plot The quantity in `TimelineEntry.temperature`.
 * @property {Field[]} fields
 * @property {string} bestField The name of the default colour field.
 * @property {[string, Uint8Array][]} colourMaps The name and the RGB table of each colour map.
 * @property {number | null} level The default level of the density surface, or null if there is no surface.
 * @property {TimelineEntry[]} timeline
 */

/**
 * @typedef {object} Status
 * @property {number} edition The generation of the result, which changes when another run replaces it.
 * @property {number} frames The frame count.
 * @property {boolean} growing Whether the run is unfinished.
 * @property {string | null} noZoom The reason why zoom is unavailable, or null if it is available.
 * @property {string | null} note A message for the user.
 */

/**
 * @typedef {object} FrameSnapshot The data needed to draw one playback position.
 * @property {number} frameIndex The index of the nearest frame.
 * @property {Frame} frame The rows to draw from the nearest frame.
 * @property {Frame} resultFrame The result's neurons in the nearest frame. It differs from `frame` only in a zoom.
 * @property {Frame} adjacentFrame The rows of `frame` on the other side of the playback position.
 * @property {number} interpolationWeight The weight of `adjacentFrame`, from 0 to 0.5.
 * @property {Surface | undefined} surface
 * @property {Box | undefined} zoomRegion
 */

/**
 * @typedef {object} FieldOption A scalar that rows can be coloured by.
 * @property {string} key Unique among the options of a frame.
 * @property {string} label
 * @property {Field} field
 * @property {number | undefined} axis The component of a vector field, or undefined for its length.
 * @property {boolean} isInherited Whether the rows are atoms that take the value of their winner neuron.
 */

/**
 * @typedef {object} ClipPlane Hides the points with `sign * (point[axis] - offset) > 0`.
 * @property {number} axis
 * @property {number} sign
 * @property {number} offset
 */

/**
 * @typedef {object} DisplayOptions The settings of the control panel.
 * @property {FieldOption} colourField
 * @property {Uint8Array} colourMap
 * @property {Range} colourRange
 * @property {string[]} kindNames The labels of the values 0, 1, … if the colour field is `kind`; otherwise empty.
 * @property {Range} filterRange Rows whose colour field is outside this range are hidden.
 * @property {ClipPlane | undefined} clipPlane
 * @property {number} radiusScale
 * @property {boolean} showSpheres
 * @property {boolean} showLinks
 * @property {boolean} showOutliers
 * @property {boolean} showArrows
 * @property {boolean} showCell
 * @property {boolean} isLightTheme
 */

/**
 * @typedef {object} Sphere
 * @property {number} row
 * @property {boolean} isOutlier Whether `row` is a row of `Frame.outliers`.
 * @property {Vector} centre
 * @property {number} radius
 * @property {Vector} colour
 */

/**
 * @typedef {object} Cylinder Radius and colour vary linearly along it. With radii of 0 it is drawn as a thin line.
 * @property {Vector} start
 * @property {Vector} end
 * @property {[number, number]} radii At the start and at the end.
 * @property {[Vector, Vector]} colours At the start and at the end.
 */

/** @typedef {{attributes: Float32Array, triangles: Uint32Array}} MeshBuffers */

/**
 * @typedef {object} Scene
 * @property {Sphere[]} spheres One per visible row and outlier, for picking.
 * @property {Sphere[]} drawnSpheres Those that are not turned off.
 * @property {Cylinder[]} cylinders
 * @property {MeshBuffers | undefined} mesh
 * @property {ClipPlane | undefined} clipPlane
 * @property {number} featureSize The length scale of ambient occlusion.
 * @property {boolean} isLightTheme
 */

export {};
