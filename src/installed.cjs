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

module.exports = { resolve, loadAjv };
