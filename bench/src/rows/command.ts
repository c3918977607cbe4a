import { setTimeout as sleep } from 'node:timers/promises';
import { median } from '../measure.js';
import type * as Commanding from '../processes/commanding.js';
import type { Row } from '../row.js';

const RUNS = 10;
const COMMANDS: readonly Commanding.Command[] = ['stop', 'cancel'];
const COMMANDING = new URL('../processes/commanding.js', import.meta.url);
/** Each run waits this much longer before its command, so that the commands fall at every point of a poll's interval. */
const STEP_MS = 23;

export const command: Row = {
  name: 'command',
  title: 'A command from a second process on SQLite, until it has reached the owner',
  async run(arena) {
    const place = await arena.place();
    const start = async () => {
      const process = arena.spawn<typeof Commanding>(COMMANDING);
      await process.call('start', place);
      return process;
    };
    const [owner, second] = [await start(), await start()];
    const lines = COMMANDS.map((name) => ({ name, ms: [] as number[] }));
    for (let run = 0; run < RUNS; run += 1) {
      for (const { name, ms } of lines) {
        const id = `${name}${run}`;
        await owner.call('beginCall', id);
        await sleep(run * STEP_MS);
        const givenAt = await second.call('give', id, name);
        ms.push((await owner.call('whenAborted')) - givenAt);
      }
    }
    const all = lines.flatMap(({ ms }) => ms);
    return {
      lines: lines.map(({ name, ms }) => ({ label: `\`${name}\``, ms })),
      figures: [
        { what: 'Median, ms', value: median(all) },
        { what: `Slowest of ${all.length}, ms`, value: Math.max(...all), target: ['at most', 100] },
      ],
    };
  },
};
