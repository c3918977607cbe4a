export { isDiscarded, scriptOf } from './parts.js';
export { type ChatTransportOptions, chatTransport, type MeanwhileTransport } from './transport.js';
