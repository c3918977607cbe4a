/** Long enough for the events to take the button away. */
const REMEMBERED_MS = 10_000;

const recent = new Map<string, Promise<boolean>>();

/**
 * Sends a command on a call, unless the same one has just been sent, as by a double click. The server would refuse the
 * second as too late, so it gets the answer to the first. A command that has failed can be sent again at once.
 */
export function once(command: readonly unknown[], send: () => Promise<boolean>): Promise<boolean> {
  const key = JSON.stringify(command);
  const earlier = recent.get(key);
  if (earlier) return earlier;
  const sent = send();
  const forget = () => recent.delete(key);
  recent.set(key, sent);
  sent.then(() => setTimeout(forget, REMEMBERED_MS), forget);
  return sent;
}
