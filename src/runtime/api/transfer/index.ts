export { exportOf } from './export.js';
export { forkOf } from './fork.js';
export { importOf } from './import.js';
export type { ExportedText } from './lines.js';
export { emptyConversation } from './new-conversation.js';
