// Helpers for the DOM. Text from files is only ever inserted as text, never as markup.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} elementType
 */
function getTypedElement(id, elementType) {
  const element = document.getElementById(id);
  if (!(element instanceof elementType)) throw new Error(`The page has no ${elementType.name} with the id "${id}".`);
  return element;
}

export const getElement = (/** @type {string} */ id) => getTypedElement(id, HTMLElement);
export const getInput = (/** @type {string} */ id) => getTypedElement(id, HTMLInputElement);
export const getSelect = (/** @type {string} */ id) => getTypedElement(id, HTMLSelectElement);
export const getButton = (/** @type {string} */ id) => getTypedElement(id, HTMLButtonElement);
export const getCanvas = (/** @type {string} */ id) => getTypedElement(id, HTMLCanvasElement);

/** @type {(tagName: string, text: string) => HTMLElement} */
export function createTextElement(tagName, text) {
  const element = document.createElement(tagName);
  element.textContent = text;
  return element;
}

/**
 * Returns the value of the CSS variable `--name`.
 * @type {(name: string) => string}
 */
export const getThemeColour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/**
 * Shows a string or an error over the viewport. An empty or null `message` hides the current one.
 * @param {unknown} message
 */
export function showMessage(message) {
  const text = message instanceof Error ? message.message : String(message ?? "");
  const element = getElement("message");
  element.textContent = text;
  element.hidden = !text;
}

export function hideMessage() {
  showMessage("");
}

/**
 * Clears and resizes `canvas`, and returns its 2D context, scaled to CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {HTMLElement} sizeSource The element whose size in CSS pixels the canvas gets.
 * @param {number} pixelRatio Canvas pixels per CSS pixel.
 */
export function resetContext(canvas, sizeSource = canvas, pixelRatio = devicePixelRatio) {
  canvas.width = Math.round(sizeSource.clientWidth * pixelRatio);
  canvas.height = Math.round(sizeSource.clientHeight * pixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(pixelRatio, pixelRatio);
  return context;
}
