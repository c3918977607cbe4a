// The simulation's only imports from the product.
export { Machine } from '../../../engine/machine.js';
export * from '../../../src/runtime/internals.js';
