// The simulation's only import from the product.
export * from '../../../src/runtime/internals.js';
