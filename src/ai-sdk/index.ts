export { isDiscarded, questionOf, scriptOf } from './parts.js';
export { type ChatTransportOptions, chatTransport, type MeanwhileTransport } from './transport.js';
