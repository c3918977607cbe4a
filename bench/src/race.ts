import { setTimeout as sleep } from 'node:timers/promises';
import { type Arena, type Entrant, labelOf } from './arena.js';
import type { Wait } from './model/plans.js';
import { NODE_22 } from './node-22.js';
import type { Run, Schedule } from './processes/player.js';
import type { Line } from './report/line.js';

/** An entrant, under the name that its line has. */
export interface Lane extends Entrant {
  readonly label: string;
}

function lane(name: Entrant['name'], wait?: Wait): Lane {
  return { name, wait, label: wait ? `${labelOf({ name })}, ${wait}` : labelOf({ name }) };
}

export const ANY = lane('meanwhile', 'any');
export const ALL = lane('meanwhile', 'all');
export const BARE = lane('bare');
export const AGENTS = lane('agents');
export const CODE_ANY = lane('code-mode', 'any');
export const CODE_EAGER = lane('code-mode', 'eager');
export const CODE_ALL = lane('code-mode', 'all');

function scriptLane(name: Entrant['name']): Lane {
  return { name, wait: 'script', label: labelOf({ name }) };
}

export const SCRIPT = scriptLane('meanwhile');
export const CODE_MODE = scriptLane('code-mode');
export const PI = scriptLane('pi-durable');
/** All that can run a script on this machine. */
export const SCRIPT_LANES = [SCRIPT, CODE_MODE, ...(NODE_22 ? [PI] : [])];

/** From one conversation's start to the next in its lane. It keeps the processor idle most of the time. */
const GAP_MS = 1330;

/**
 * Runs the plans in every lane, side by side: they spend nearly all their time waiting. Nothing is timed until all the
 * processes are warm or closed until all have ended, and the lanes start in turn, so that their busy moments lie apart.
 */
export async function race(
  arena: Arena,
  lanes: readonly Lane[],
  plans: string[],
  { questionMs }: Pick<Schedule, 'questionMs'> = {},
): Promise<{ label: string; runs: Run[] }[]> {
  const started = await Promise.all(lanes.map(async (lane) => ({ ...lane, player: await arena.player(lane) })));
  const raced = await Promise.all(
    started.map(async ({ label, wait, player }, index) => {
      await sleep((index * GAP_MS) / lanes.length);
      return { label, runs: await player.call('conversations', plans, { gapMs: GAP_MS, questionMs, wait }) };
    }),
  );
  await Promise.all(started.map(({ player }) => player.close()));
  return raced;
}

/** A line for each lane of the race. */
export async function linesOf(arena: Arena, lanes: readonly Lane[], plans: string[]): Promise<Required<Line>[]> {
  const raced = await race(arena, lanes, plans);
  return Promise.all(raced.map(({ label, runs }) => arena.line(label, runs)));
}
