/** How far the server's clock is ahead of the browser's. */
let offset = 0;

/** The time on the server, which is the clock of every time in a conversation. */
export function serverNow(): number {
  return Date.now() + offset;
}

/** The server stamped `response` between `sentAt` and now. The offset moves only as far as it takes to fit that. */
export function noteServerTime(response: Response, sentAt: number): void {
  const stamp = Number(response.headers.get('Meanwhile-Time'));
  if (stamp) offset = Math.min(Math.max(offset, stamp - Date.now()), stamp - sentAt);
}
