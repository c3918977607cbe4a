export { wasStopped } from '../boxes/box.js';
export type { FileChange, Preview } from '../boxes/file-change.js';
export {
  type Call,
  type CallFile,
  type CallResult,
  type CallState,
  isQueued,
  type Script,
  stateOf,
  type WholeCall,
} from './call.js';
export type { Change, Entry } from './change.js';
export { ConversationView } from './conversation-view.js';
export { durationOf, endingLabel, resultText } from './ending.js';
export type { Retry } from './events.js';
export { isBusy, isThinking } from './status.js';
export { revealHidden } from './text/hidden-characters.js';
export { lastLine, latestThought } from './text/last-line.js';
