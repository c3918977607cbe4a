export { isDiscarded } from './parts.js';
export { type ChatTransportOptions, chatTransport, type MeanwhileTransport } from './transport.js';
