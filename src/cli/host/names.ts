import { randomBytes } from 'node:crypto';

/** An ID for a conversation that the user did not name: today's date, and random digits that make it unique. */
export function newConversationId(): string {
  return `${new Date().toISOString().slice(0, 10)}-${randomBytes(4).toString('hex')}`;
}
