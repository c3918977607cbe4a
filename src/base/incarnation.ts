// An incarnation is a random ID. Restoring a backup keeps that ID and adds a second after a dot, so that a client can tell
// its own conversation gone back in time from another that has taken its ID.

/** What an incarnation has in common with those that restoring a backup makes of it. */
export function lineageOf(incarnation: string): string {
  return incarnation.replace(/\..*/, '');
}

export function isRestoredFrom(incarnation: string, earlier: string): boolean {
  return incarnation !== earlier && lineageOf(incarnation) === lineageOf(earlier);
}
