import { lockedThread, writeCatalogue } from '../internals.js';
import { appServer } from './app-server.js';
import type { Contender, Place } from './contender.js';

/**
 * The app-server with blocking dynamic tools and no store. It is locked down as it is for Meanwhile, since Codex's own
 * tools and prompt would make it slower and its requests far larger.
 */
export async function start(place: Place): Promise<Contender> {
  return appServer(place, (await writeCatalogue({ home: place.home })).path, lockedThread([]).config);
}
