import { randomBytes } from 'node:crypto';

/**
 * A session with the editor's folder and servers has an agent of its own, whose name starts with this. No other command
 * or session has that agent, so none can resume the conversation with other tools.
 */
export const EDITOR_AGENT = 'editor-';

/** An ID for a conversation that the user did not name: today's date, and random digits that make it unique. */
export function newConversationId(): string {
  return `${new Date().toISOString().slice(0, 10)}-${randomBytes(4).toString('hex')}`;
}
