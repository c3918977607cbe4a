import type { z } from 'zod';
import { messageOf } from '../../base/errors.js';
import { hasMoreValues } from '../../base/json-text.js';
import { readFileReference } from '../../boxes/attachment.js';
import { readCallEnd } from '../../boxes/call-end.js';
import { readToolBox } from '../../boxes/tool-boxes.js';
import { positionKey, writeKeyedMessage } from '../../domain/keys.js';
import { damaged, linesOf } from '../../interface/export-lines.js';
import type { ExportedText } from '../../interface/options.js';
import { Format2History } from '../../store/formats/format-2.js';
import { emptyConversation, type NewConversation, type TimedBox, tooNew } from '../../store/store.js';
import { listIssues } from '../../tools/tool.js';
import type { Copy } from './copy.js';
import {
  BoxLine,
  EndLine,
  ExchangeLine,
  FULL_FORMAT,
  FULL_VERSION,
  type Header,
  KeyLine,
  timedSchemas,
  Version1KeyLine,
} from './format.js';

/** Of any one line. Only a header has more than a dozen. */
const MAX_VALUES = 100_000;

export interface ImportSetup {
  readonly now: number;
  readonly lineBytes: number;
  /** Only a full export names an agent. */
  begin(empty: Omit<NewConversation, 'agent'> & { readonly agent?: string }): Copy;
}

/** Stores an export of either form, whole or not at all. Throws `invalid_history`, naming the line that is wrong. */
export async function importFrom(source: ExportedText, setup: ImportSetup): Promise<void> {
  const reader = new ExportReader(setup);
  let line = 0;
  try {
    for await (const raw of linesOf(source, setup.lineBytes)) {
      line += 1;
      // `trim` also removes a byte order mark and a carriage return.
      const text = raw.trim();
      if (text) reader.read(text, line);
      await reader.begun?.keepUp();
    }
    await reader.finish();
  } catch (error) {
    await reader.begun?.discard();
    throw error;
  }
}

class ExportReader {
  begun: Copy | undefined;
  readonly #setup: ImportSetup;
  readonly #now: number;
  readonly #schemas: ReturnType<typeof timedSchemas>;
  readonly #keys = new Set<string>();
  #exchanges = 0;
  #header: Header | undefined;
  /** Version 1 has no exchanges and no message IDs, so they are worked out from its boxes. */
  #version1: { readonly history: Format2History; readonly keys: Map<string, string> } | undefined;
  #ended = false;
  /** The last line that was not blank. */
  #line = 0;

  constructor(setup: ImportSetup) {
    this.#setup = setup;
    this.#now = setup.now;
    this.#schemas = timedSchemas(setup.now);
  }

  read(text: string, line: number): void {
    const first = this.#line === 0;
    this.#line = line;
    if (this.#ended) throw damaged(line, 'it comes after the end of the export');
    const value = parseJson(text, line);
    if (first && fieldOf(value, 'format') !== undefined) this.#readHeader(value);
    else if (!this.#header) this.#addBox(this.#parse('a box', BoxLine, value), { from: this.#now, to: this.#now });
    else if (fieldOf(value, 'end') !== undefined) this.#readEnd(value);
    else if (!this.#version1 && fieldOf(value, 'exchange') !== undefined) this.#readExchange(value);
    else if (fieldOf(value, 'key') !== undefined) this.#readKey(value);
    else {
      const { box, time } = this.#parse('a box with its time', this.#schemas.TimedBoxLine, value);
      this.#addBox(box, time);
    }
  }

  finish(): Promise<void> {
    if (this.#header && !this.#ended)
      throw damaged(this.#line, 'the export stops there without its end line, so it was cut short');
    if (this.#version1) {
      const { history, keys } = this.#version1;
      for (const end of history.ends) this.#copy.addExchange(end);
      for (const entry of history.keys(keys)) this.#copy.addKey(...entry);
    }
    return this.#copy.finish();
  }

  /** A plain export has no header to begin it, and no times: all its boxes count as imported. */
  get #copy(): Copy {
    this.begun ??= this.#setup.begin(emptyConversation(this.#now, { imported: Number.MAX_SAFE_INTEGER }));
    return this.begun;
  }

  #readHeader(value: unknown): void {
    const version = fieldOf(value, 'version');
    if (fieldOf(value, 'format') === FULL_FORMAT && typeof version === 'number' && version > FULL_VERSION) {
      throw tooNew('This export', version, FULL_VERSION);
    }
    this.#header = this.#parse('a header', this.#schemas.HeaderLine, value);
    const { format: _format, version: _version, agent, createdAt, forkedFrom, ...inherited } = this.#header;
    if (version === 1) this.#version1 = { history: new Format2History(), keys: new Map() };
    this.begun = this.#setup.begin({ ...emptyConversation(this.#now, inherited), agent, createdAt, forkedFrom });
  }

  #readExchange(value: unknown): void {
    const problem = this.#copy.addExchange(this.#parse('the end of an exchange', ExchangeLine, value).exchange);
    if (problem) throw damaged(this.#line, problem);
    this.#exchanges += 1;
  }

  #readKey(value: unknown): void {
    const entry = this.#version1
      ? this.#parse('a message key', Version1KeyLine, value)
      : this.#parse('a message key', KeyLine, value);
    if (this.#keys.has(entry.key)) throw damaged(this.#line, 'an earlier line has the same key');
    this.#keys.add(entry.key);
    if ('value' in entry) {
      this.#version1?.keys.set(entry.key, entry.value);
    } else {
      this.#copy.addKey(entry.key, writeKeyedMessage(entry));
      this.#copy.addKey(positionKey(entry.key), `${entry.after}`);
    }
  }

  #readEnd(value: unknown): void {
    const { boxes, exchanges, keys } = this.#parse('an end line', EndLine, value).end;
    if (boxes !== this.#copy.boxCount || keys !== this.#keys.size) {
      const found = `${this.#copy.boxCount} and ${this.#keys.size}`;
      throw damaged(this.#line, `it counts ${boxes} boxes and ${keys} keys, but the export has ${found}`);
    }
    if (exchanges !== this.#exchanges)
      throw damaged(this.#line, `it counts ${exchanges} exchanges, but the export has ${this.#exchanges}`);
    this.#ended = true;
  }

  #addBox(box: TimedBox['box'], time: TimedBox['time']): void {
    if (readFileReference(box)) throw damaged(this.#line, 'it refers to a stored picture instead of holding one');
    const tool = readToolBox(box);
    if (tool?.kind === 'result') this.#parse('a Tool Result', this.#schemas.CallEnd, readCallEnd(tool));
    const problem = this.#copy.addBox({ box, time });
    if (problem) throw damaged(this.#line, problem);
    this.#version1?.history.add(box);
  }

  #parse<T>(what: string, schema: z.ZodType<T>, value: unknown): T {
    const { data, error } = schema.safeParse(value);
    if (error) throw damaged(this.#line, `it is not ${what} as \`export\` writes it (${listIssues(error)})`);
    return data;
  }
}

function fieldOf(value: unknown, name: string): unknown {
  return (value as Record<string, unknown> | null)?.[name];
}

function parseJson(text: string, line: number): unknown {
  if (hasMoreValues(text, MAX_VALUES))
    throw damaged(line, `it has over ${MAX_VALUES} JSON values, and each line must hold one box`);
  try {
    return JSON.parse(text);
  } catch (error) {
    if (text.includes('\r')) throw damaged(line, 'its lines end in a bare CR; save the file with LF or CRLF');
    throw damaged(line, `each line must hold one whole box as JSON (${messageOf(error)})`);
  }
}
