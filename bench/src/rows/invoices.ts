import { ANSWERS, INVOICE_COUNT } from '../erp/books.js';
import { checkUndisturbed, ERP_TOOLS } from '../erp/runs.js';
import { median } from '../measure.js';
import { WITHOUT_PI } from '../node-22.js';
import { SCRIPT_LANES } from '../race.js';
import type { Line } from '../report/line.js';
import type { Row } from '../row.js';

const RUNS = 3;

export const invoices: Row = {
  name: 'invoices',
  title: `${INVOICE_COUNT} invoices: ${ANSWERS.size} calls among ${ERP_TOOLS} MCP tools`,
  table: 'scripts',
  async run(arena, _stores, samples) {
    const lines: Line[] = [];
    for (const lane of SCRIPT_LANES) {
      const [_warmUp, ...runs] = await checkUndisturbed(arena, lane, 1 + Math.min(samples, RUNS));
      lines.push(await arena.line(lane.label, runs));
    }
    const [ours, codeMode] = lines;
    return {
      lines,
      figures: [
        { what: 'Requests', value: median(ours?.requests), target: ['at most', 3] },
        { what: 'Input, KB', value: median(ours?.input) / 1e3, target: ['at most', 45] },
        { what: 'Time ÷ code mode', value: median(ours?.ms) / median(codeMode?.ms) },
      ],
      skipped: WITHOUT_PI,
    };
  },
};
