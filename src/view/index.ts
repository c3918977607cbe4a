export type { FileChange, Preview } from '../boxes/file-change.js';
export { type Call, type CallFile, type CallResult, type CallState, stateOf, type WholeCall } from './call.js';
export type { Change, Entry } from './change.js';
export { ConversationView } from './conversation-view.js';
export { durationOf, ENDING_LABELS } from './ending.js';
export type { Retry } from './events.js';
export { revealHidden } from './hidden-characters.js';
export { lastLine, latestThought } from './last-line.js';
export { isBusy, isThinking } from './status.js';
