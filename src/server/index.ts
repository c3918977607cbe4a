export type { Authorize } from './access/access.js';
export { createHandler, type Handler, type HandlerOptions } from './handler.js';
