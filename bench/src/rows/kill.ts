import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Arena } from '../arena.js';
import { ANSWERS, repeatsIn } from '../erp/books.js';
import { checkUndisturbed, ERP_TOOLS, startErp } from '../erp/runs.js';
import { median, now } from '../measure.js';
import { CAREFUL_INVOICES, DONE, INVOICES } from '../model/plans.js';
import { WITHOUT_PI } from '../node-22.js';
import type * as Player from '../processes/player.js';
import type { Remote } from '../processes/remote.js';
import { CODE_MODE, type Lane, SCRIPT, SCRIPT_LANES } from '../race.js';
import type { Line } from '../report/line.js';
import type { Figure } from '../report/outcome.js';
import type { Row } from '../row.js';

const HALF = Math.floor(ANSWERS.size / 2);
/** A process that uses less CPU time than this in a second has nothing left to do. */
const IDLE_CPU_MS = 10;
const MAX_IDLE_CHECKS = 60;

const CASES = [
  { name: '`rerun`', rerun: true, plan: INVOICES, addedLimit: 0 },
  { name: 'script catches errors', rerun: false, plan: CAREFUL_INVOICES, addedLimit: 1 },
  { name: 'script throws', rerun: false, plan: INVOICES, addedLimit: 1 },
] as const;

/** Lets a contender store the answers that it got, so that each call is either finished or cut off. */
async function untilIdle(player: Remote<typeof Player>): Promise<void> {
  const cpuMs = async () => (await player.call('usage')).own.cpuMs;
  for (let checks = 0; checks < MAX_IDLE_CHECKS; checks += 1) {
    const before = await cpuMs();
    await sleep(1000);
    if ((await cpuMs()) - before < IDLE_CPU_MS) return;
  }
  throw new Error('The contender stayed busy while all its calls were held.');
}

/** The time is from the new process's start to the answer. The requests are those of both processes. */
async function survive(arena: Arena, lane: Lane, { name, rerun, plan }: (typeof CASES)[number]) {
  const label = lane === CODE_MODE ? lane.label : `${lane.label}, ${name}`;
  const { erp, place } = await startErp(arena, { rerun });
  const doomed = await arena.coldPlayer(lane, place);
  const id = randomBytes(4).toString('hex');
  const endedEarly = async () => {
    throw new Error(`${label} ended before the kill, with ${await doomed.call('lasting', plan, id, false)}`);
  };
  await Promise.race([erp.call('holdAfter', HALF), endedEarly()]);
  await untilIdle(doomed);
  await doomed.kill();
  // Calls of the killed process may still be on their way, so its port stays held.
  const url = await erp.call('listen', ERP_TOOLS);

  const begun = now();
  const heir = await arena.coldPlayer(lane, { ...place, erp: { url, rerun } });
  const reply = await heir.call('lasting', plan, id, true);
  const ms = now() - begun;
  if (reply !== DONE) throw new Error(`After the kill, ${label} ended with ${JSON.stringify(reply)}.`);
  const repeats = repeatsIn(await erp.call('takeLedger'));
  await heir.close();
  await erp.close();
  return { line: await arena.line(label, [{ id, ms }]), repeats };
}

export const kill: Row = {
  name: 'kill',
  title: 'A SIGKILL halfway through the invoices',
  async run(arena) {
    const lines: Line[] = [];
    const figures: Figure[] = [];
    for (const lane of SCRIPT_LANES) {
      const undisturbed = await arena.line(lane.label, await checkUndisturbed(arena, lane, 1));
      // Code mode loses its script whatever the case, and the user asks again.
      for (const each of lane === CODE_MODE ? CASES.slice(-1) : CASES) {
        const { line, repeats } = await survive(arena, lane, each);
        const added = median(line.requests) - median(undisturbed.requests);
        const atMost = (limit: number) => (lane === SCRIPT ? (['at most', limit] as const) : undefined);
        lines.push(line);
        figures.push(
          { what: `${line.label}: calls repeated`, value: repeats, target: atMost(0) },
          { what: `${line.label}: requests added`, value: added, target: atMost(each.addedLimit) },
        );
      }
    }
    return { lines, figures, skipped: WITHOUT_PI };
  },
};
