import { randomBytes } from 'node:crypto';

/**
 * A session with the editor's folder and servers has an agent of its own. No other command or session has that
 * agent, so none can resume the conversation with other tools. `id` is from `newConversationId`.
 */
export function editorAgentOf(id: string): string {
  return `editor-${id}`;
}

/** A fork or an import keeps its agent under another ID, so the name cannot be compared with the conversation's own. */
export function isEditorAgent(name: string): boolean {
  return /^editor-\d{4}-\d\d-\d\d-[\da-f]{8}$/.test(name);
}

/** An ID for a conversation that the user did not name: today's date, and random digits that make it unique. */
export function newConversationId(): string {
  return `${new Date().toISOString().slice(0, 10)}-${randomBytes(4).toString('hex')}`;
}
