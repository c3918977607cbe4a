// Makes docs/images/chat.svg from the screen of the built chat in tmux, with the real Codex and a scripted model.
import { execFile } from 'node:child_process';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { call, scriptedModel, usage } from '../../dist/testing/index.js';

const COLUMNS = 88;
const ROWS = 40;
const CELL = { width: 8.4, height: 18, margin: 16 };
const COLOURS = { 31: '#ff7b72', 32: '#7ee787', 33: '#e3b341', 34: '#79c0ff', 35: '#d2a8ff', 36: '#56d4dd' };
const MAIN = fileURLToPath(new URL('../../dist/cli/main.cjs', import.meta.url));

const BUILD = 'for n in $(seq 240); do echo "[$n/240] compiling"; sleep 0.2; done';
const SOURCE = 'export function backoff(attempt: number) {\n  return 100 * 2 ** attempt;\n}\n';
const ANSWER =
  "The wait now stops at 30 seconds. A test for it:\n\n```ts\ntest('is capped', () => expect(backoff(20)).toBe(30_000));\n```";

function script({ message, results }) {
  if (message?.startsWith('Build')) return call('shell', { command: 'sh build.sh release' });
  if (message) {
    const edit = { path: 'retry.ts', old_text: '100 * 2 ** attempt', new_text: 'Math.min(100 * 2 ** attempt, 30_000)' };
    return call('edit_file', edit);
  }
  return results.some(({ name }) => name === 'edit_file') ? [usage(9400), ANSWER] : 'The build is running.';
}

/** Each stretch of text is placed by its column, so the picture does not depend on the width of the reader's font. */
function svgOf(screen) {
  const lines = screen.trimEnd().split('\n');
  const texts = [];
  let style = {};
  for (const [row, line] of lines.entries()) {
    let column = 0;
    for (const [, codes, text] of line.replaceAll('\x1b', '⎋').matchAll(/⎋\[([\d;]*)m|( +|─+|[!-~]+|.)/gu)) {
      for (const code of codes?.split(';') ?? []) style = restyled(style, Number(code));
      if (text?.trim()) texts.push(textElement(text, column, row, style));
      column += text?.length ?? 0;
    }
  }
  const width = Math.round(COLUMNS * CELL.width + 2 * CELL.margin);
  const height = lines.length * CELL.height + 2 * CELL.margin;
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img">
<title>The chat in a terminal</title>
<rect width="100%" height="100%" rx="8" fill="#0d1117"/>
<g font-family="ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="14" fill="#e6edf3">
${texts.join('\n')}
</g>
</svg>
`;
}

function restyled(style, code) {
  if (code === 0) return {};
  if (code === 1) return { ...style, 'font-weight': 'bold' };
  if (code === 2) return { ...style, opacity: 0.6 };
  if (code === 22) return { fill: style.fill };
  return code in COLOURS || code === 39 ? { ...style, fill: COLOURS[code] } : style;
}

function textElement(text, column, row, style) {
  const x = (CELL.margin + column * CELL.width).toFixed(1);
  const y = CELL.margin + (row + 0.75) * CELL.height;
  const attributes = Object.entries({ x, y, textLength: (text.length * CELL.width).toFixed(1), ...style })
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `${name}="${value}"`);
  return `<text ${attributes.join(' ')}>${text.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`)}</text>`;
}

const model = await scriptedModel(script);
const home = dirname(model.data);
const project = join(home, 'app');
const { NO_COLOR, TMUX, ...inherited } = process.env;
const env = { ...inherited, HOME: home, CODEX_HOME: model.codex.home, MEANWHILE_DATA: model.data };

async function tmux(...args) {
  const all = ['-u', '-S', join(home, 'tmux'), '-f', '/dev/null', ...args];
  return (await promisify(execFile)('tmux', all, { env })).stdout;
}

async function shows(pattern) {
  for (const until = Date.now() + 60_000; ; await sleep(100)) {
    const screen = await tmux('capture-pane', '-p');
    if (pattern.test(screen)) return;
    if (Date.now() > until) throw new Error(`The screen never showed ${pattern}:\n${screen}`);
  }
}

try {
  await mkdir(project);
  await writeFile(join(project, 'build.sh'), BUILD);
  await writeFile(join(project, 'retry.ts'), SOURCE);
  const chat = [process.execPath, MAIN, 'chat', '-c', 'release', 'Build the release.'];
  await tmux('new-session', '-d', '-x', COLUMNS, '-y', ROWS, '-c', project, ...chat);
  await shows(/The build is running[\s\S]*\[\d\d\/240\]/);
  await tmux('send-keys', '-l', 'While that runs, cap the backoff in retry.ts.\r');
  await shows(/is capped[\s\S]*\n {2}\/jobs/);
  await writeFile(
    new URL('../../docs/images/chat.svg', import.meta.url),
    svgOf(await tmux('capture-pane', '-p', '-e')),
  );
} finally {
  await promisify(execFile)(process.execPath, [MAIN, 'stop', 'release'], { env }).catch(() => undefined);
  await tmux('kill-server').catch(() => undefined);
  await model.close();
}
