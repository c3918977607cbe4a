import { median, sum } from '../measure.js';
import type { Result } from './results.js';
import { duration, number, size } from './tables.js';

const PANELS = [
  { title: 'Time', measure: 'ms', format: duration },
  { title: 'Model requests', measure: 'requests', format: number },
  { title: 'Model input', measure: 'input', format: size },
] as const;

const MARGIN = 16;
const LABEL_WIDTH = 130;
const PANEL_WIDTH = 240;
const BAR_WIDTH = 170;
const BAR_PITCH = 16;
/** A group's title, and the gap below its bars. */
const GROUP_MARGIN = 36;
const TOP = 44;

function text(x: number, y: number, words: string, weight = 400): string {
  const escaped = words.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
  return `<text x="${x}" y="${y}" font-weight="${weight}">${escaped}</text>`;
}

/** Ours are blue, and the peers' grey. */
function colourOf(label = ''): string {
  return label.startsWith('Meanwhile') ? '#0b6bcb' : '#8c959f';
}

function heightOf(groups: readonly Result[]): number {
  return sum(groups.map(({ lines }) => GROUP_MARGIN + lines.length * BAR_PITCH));
}

/** Time beside what it costs. Each group of bars is scaled to its longest. */
export function chart(results: readonly Result[]): string {
  const charted = results.filter(({ table }) => table === 'scripts' || table === 'tasks');
  const left = (panel: number) => MARGIN + LABEL_WIDTH + panel * PANEL_WIDTH;
  const groups = charted.flatMap(({ title, lines }, group) => {
    const top = TOP + heightOf(charted.slice(0, group));
    const y = (line: number) => top + 20 + line * BAR_PITCH;
    const bars = PANELS.flatMap(({ measure, format }, panel) => {
      const values = lines.map((line) => median(line[measure]));
      return values.flatMap((value, line) => {
        const width = Math.round((BAR_WIDTH * value) / Math.max(...values));
        return [
          `<rect x="${left(panel)}" y="${y(line)}" width="${width}" height="12" fill="${colourOf(lines[line]?.label)}"/>`,
          text(left(panel) + width + 6, y(line) + 10, format(value)),
        ];
      });
    });
    return [
      text(MARGIN, top + 12, title, 600),
      ...lines.map(({ label }, at) => text(MARGIN, y(at) + 10, label)),
      ...bars,
    ];
  });
  const bottom = TOP + heightOf(charted);
  const box = `0 0 ${left(PANELS.length)} ${bottom + 24}`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="${box}" font-family="sans-serif" font-size="12" fill="#1f2328">`,
    '<title>Median time, model requests and model input of Meanwhile and its peers</title>',
    '<rect width="100%" height="100%" fill="#fff"/>',
    ...PANELS.map(({ title }, panel) => text(left(panel), 26, `${title} (less is better)`, 600)),
    ...groups,
    text(MARGIN, bottom + 10, 'Medians, on a scripted model. Each group of bars has its own scale.'),
    '</svg>\n',
  ].join('\n');
}
