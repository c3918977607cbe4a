// A conversation's key table maps each message key that a user gave to a digest of that message. It also holds entries
// of our own, whose names open with a line break, which a user's key cannot hold.

/** Its value is the number of boxes that history had when the message with this key arrived. */
export function positionKey(messageKey: string): string {
  return `\nposition ${messageKey}`;
}
