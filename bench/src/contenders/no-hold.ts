import type { Contender, Place } from './contender.js';
import { start as startMeanwhile } from './meanwhile.js';

/** Meanwhile with a fixed grace on every tool, which shows what the adaptive hold is worth. */
export function start(place: Place): Promise<Contender> {
  return startMeanwhile(place, 100);
}
