// @ts-check
// This file is CommonJS, because `require` loads on demand without a promise, and works the same in an app's bundle.

/**
 * The path of a file in an installed package.
 * @param {string} specifier
 */
function resolve(specifier) {
  return require.resolve(specifier);
}

/**
 * Loaded on first use, so that programs with no plain JSON Schema do not pay for it.
 * @param {boolean} oldDraft
 * @returns {typeof import('ajv').Ajv}
 */
function loadAjv(oldDraft) {
  return oldDraft ? require('ajv').Ajv : require('ajv/dist/2020.js').Ajv2020;
}

/**
 * The source of a thread that runs scripts, which `engine/build.js` writes. It is a megabyte, so it is loaded on first use.
 * @returns {string}
 */
function engineSource() {
  return require('../dist/engine-source.cjs').source;
}

/**
 * The sources of the process that reads a PDF, which `engine/build.js` also writes. They hold PDF.js.
 * @returns {{ main: string, reader: string }}
 */
function pdfSources() {
  // @ts-ignore: the file is missing until the first build.
  return require('../dist/pdf-source.cjs');
}

/**
 * Loaded when the first file is read as text.
 * @returns {import('./boxes/file-contents.js').Decoders}
 */
function loadDecoders() {
  return require('@exodus/bytes/encoding-lite.js');
}

/**
 * Loaded when the first skill is found.
 * @returns {typeof import('yaml')}
 */
function loadYaml() {
  return require('yaml');
}

module.exports = { resolve, loadAjv, engineSource, pdfSources, loadDecoders, loadYaml };
