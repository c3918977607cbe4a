import { TOOL_CALL, TOOL_RESULT } from '../../../dist/state/index.js';
import { readRequest } from '../internals.js';
import { EXEC, exec, LONG_YIELD_MS, runningCellIn, waitForCell } from './code-mode.js';
import { freeFormCall, type Item, list, WRAPPER } from './items.js';
import { type Request, textOf, toolsOf } from './request.js';

/** What one request tells the model, and how the contender that sent it takes a script. */
export interface Dialect {
  /** The instructions, the descriptions of the tools, and every result so far. */
  readonly known: string;
  /** The results that have come since the model's last response. */
  readonly news: string;
  /** Waits again, if the model was asked while its script still runs. */
  readonly waitAgain?: Item;
  /** What follows the result of an MCP tool to give its structured content. */
  readonly structured: string;
  run(code: string, reuse?: number): Item;
  /** Asks for the signatures of the tools that fit these words. */
  search(queries: readonly string[]): Item;
}

const PI_SCRIPT = 'codemode';

export function dialectOf(request: Request, body: string, wait: string): Dialect {
  const offers = (tool: string) => toolsOf(request).some(({ name }) => name === tool);
  if (offers(WRAPPER)) return meanwhile(body);
  if (offers(EXEC)) return codeMode(request, wait === 'polling' ? undefined : LONG_YIELD_MS);
  if (offers(PI_SCRIPT)) return piDurable(request);
  throw new Error('The request offers no way to run a script.');
}

function meanwhile(body: string): Dialect {
  const { instructions, boxes, results } = readRequest(body);
  const contentsOf = (wanted: string) => boxes.filter(({ type }) => type === wanted).map(({ contents }) => contents);
  const open = contentsOf(TOOL_CALL).length > contentsOf(TOOL_RESULT).length;
  return {
    known: [instructions, ...contentsOf(TOOL_RESULT)].join('\n'),
    news: results.map(({ text }) => text).join('\n'),
    waitAgain: open ? list([], 'any') : undefined,
    structured: '',
    run: (code, reuse) => list([{ name: 'script', arguments: { code, reuse } }], 'all'),
    search: (queries) => list([{ name: 'find_tools', arguments: { query: queries.join(', ') } }], 'all'),
  };
}

function codeMode(request: Request, yieldMs: number | undefined): Dialect {
  const read = readNative(request);
  const cell = runningCellIn(read.news);
  return {
    ...read,
    waitAgain: cell ? waitForCell(cell, yieldMs) : undefined,
    structured: '.structuredContent',
    run: (code) => exec(code, yieldMs),
    search(queries) {
      const pattern = queries.map((query) => query.replaceAll(' ', '.*')).join('|');
      return exec(`for (const { name, description } of ALL_TOOLS) if (/${pattern}/.test(name)) text(description);`);
    },
  };
}

function piDurable(request: Request): Dialect {
  const run = (code: string) => freeFormCall(PI_SCRIPT, code);
  return {
    ...readNative(request),
    structured: '',
    run,
    search: (queries) => run(`text(await searchTools(${JSON.stringify(queries.join(', '))}));`),
  };
}

function readNative(request: Request): Pick<Dialect, 'known' | 'news'> {
  const { instructions, input } = request;
  const descriptions = toolsOf(request).map(({ description }) => description);
  const texts = input.map(({ role, content, output }) => textOf(role === 'assistant' ? '' : (content ?? output)));
  const unread = input.slice(input.findLastIndex(({ type }) => type?.endsWith('_call')) + 1);
  return {
    known: [instructions, ...descriptions, ...texts].join('\n'),
    news: unread.flatMap(({ output }) => textOf(output) || []).join('\n'),
  };
}
