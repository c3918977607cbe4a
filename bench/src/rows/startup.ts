import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { median, timed } from '../measure.js';
import type { Row } from '../row.js';

const RUNS = 31;
const MAIN = fileURLToPath(new URL('../../../dist/cli/main.js', import.meta.url));

export const startup: Row = {
  name: 'startup',
  title: 'Starting the command',
  async run() {
    // Settings such as NODE_EXTRA_CA_CERTS slow every start of Node alike, which would flatter the ratio.
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('NODE_')));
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
