export type { Authorize } from './access/access.js';
export type { Right, Scope } from './access/scope.js';
export { createHandler, type Handler, type HandlerOptions } from './handler.js';
