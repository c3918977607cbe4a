import { execFileSync } from 'node:child_process';
import { MAIN } from '../command.js';
import { PLAIN_ENV as env } from '../environment.js';
import { median, timed } from '../measure.js';
import type { Row } from '../row.js';

const RUNS = 31;

export const startup: Row = {
  name: 'startup',
  title: 'Starting the command',
  async run() {
    const help: number[] = [];
    const node: number[] = [];
    while (help.length < RUNS) {
      help.push(await timed(() => execFileSync(process.execPath, [MAIN, '--help'], { env })));
      node.push(await timed(() => execFileSync(process.execPath, ['-e', '0'], { env })));
    }
    return {
      lines: [
        { label: '`meanwhile --help`', ms: help },
        { label: '`node -e 0`', ms: node },
      ],
      figures: [{ what: 'Time ÷ `node -e 0`', value: median(help) / median(node), target: ['at most', 2] }],
    };
  },
};
