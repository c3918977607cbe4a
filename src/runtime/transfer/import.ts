import type { z } from 'zod';
import { MeanwhileError, messageOf } from '../../base/errors.js';
import { hasMoreValues } from '../../base/json-text.js';
import { readCallEnd } from '../../boxes/call-end.js';
import { readToolBox } from '../../boxes/tool-boxes.js';
import { referredDigest } from '../../domain/files.js';
import { positionKey, writeKeyedMessage } from '../../domain/keys.js';
import { damaged, linesOf, MAX_LINE_VALUES } from '../../interface/export-lines.js';
import type { ExportedText } from '../../interface/options.js';
import { Format2History } from '../../store/formats/format-2.js';
import { emptyConversation, type NewConversation, type TimedBox, tooNew } from '../../store/store.js';
import { listIssues } from '../../tools/tool.js';
import { ChildIds } from './child-ids.js';
import type { Copy } from './copy.js';
import {
  BoxLine,
  EndLine,
  ExchangeLine,
  FULL_FORMAT,
  FULL_VERSION,
  type Header,
  InstructionsLine,
  KeyLine,
  timedSchemas,
  Version1KeyLine,
} from './format.js';

/** Of children within children. */
const MAX_DEPTH = 100;

export interface ImportSetup {
  readonly now: number;
  readonly lineBytes: number;
  /** Only a full export names an agent. */
  begin(empty: Omit<NewConversation, 'agent'> & { readonly agent?: string }): Copy;
}

/** Stores an export of either form, whole or not at all. Throws `invalid_history`, naming the line that is wrong. */
export async function importFrom(source: ExportedText, setup: ImportSetup): Promise<void> {
  const childIds = new ChildIds();
  const root = new ExportReader(setup, childIds);
  /** The conversations whose end lines have yet to come, from the root down. */
  const open = [root];
  let line = 0;
  try {
    for await (const raw of linesOf(source, setup.lineBytes)) {
      line += 1;
      // `trim` also removes a byte order mark and a carriage return.
      const text = raw.trim();
      if (!text) continue;
      const reader = open.at(-1) ?? root;
      const child = await reader.read(parseJson(text, line), line);
      if (child && open.push(child) > MAX_DEPTH) throw damaged(line, `its children are nested over ${MAX_DEPTH} deep`);
      await reader.begun?.keepUp();
      if (reader === root || !reader.ended) continue;
      await reader.finish();
      open.pop();
    }
    await (open.at(-1) ?? root).finish();
  } catch (error) {
    for (const reader of open.reverse()) await reader.begun?.discard();
    throw error;
  }
}

/** Reads one conversation of an export. */
class ExportReader {
  begun: Copy | undefined;
  ended = false;
  readonly #childIds: ChildIds;
  #children = 0;
  readonly #setup: ImportSetup;
  readonly #now: number;
  readonly #schemas: ReturnType<typeof timedSchemas>;
  readonly #keys = new Set<string>();
  #exchanges = 0;
  #instructions = 0;
  #header: Header | undefined;
  /** Version 1 has no exchanges and no message IDs, so they are worked out from its boxes. */
  #version1: { readonly history: Format2History; readonly keys: Map<string, string> } | undefined;
  /** The last line that was not blank. */
  #line = 0;

  constructor(setup: ImportSetup, childIds: ChildIds) {
    this.#childIds = childIds;
    this.#setup = setup;
    this.#now = setup.now;
    this.#schemas = timedSchemas(setup.now);
  }

  /** Returns the reader of a child, if this line is its header. */
  async read(value: unknown, line: number): Promise<ExportReader | undefined> {
    const first = this.#line === 0;
    this.#line = line;
    if (this.ended) throw damaged(line, 'it comes after the end of the export');
    const isHeader = fieldOf(value, 'format') !== undefined;
    if (isHeader && this.#header) return this.#beginChild(value);
    if (isHeader && first) await this.#readHeader(value, this.#setup.begin);
    else if (!this.#header) this.#addBox(this.#parse('a box', BoxLine, value), { from: this.#now, to: this.#now });
    else if (fieldOf(value, 'end') !== undefined) this.#readEnd(value);
    else if (!this.#version1 && fieldOf(value, 'exchange') !== undefined) this.#readExchange(value);
    else if (fieldOf(value, 'instructions') !== undefined) this.#readInstructions(value);
    else if (fieldOf(value, 'key') !== undefined) this.#readKey(value);
    else {
      const { box, time } = this.#parse('a box with its time', this.#schemas.TimedBoxLine, value);
      this.#addBox(this.#childIds.renameIn(box), time);
    }
    return undefined;
  }

  finish(): Promise<void> {
    if (this.#line === 0)
      throw new MeanwhileError('invalid_history', 'The export is empty, so it was cut short. Nothing was imported.');
    if (this.#header && !this.ended)
      throw damaged(this.#line, 'the export stops there without its end line, so it was cut short');
    if (this.#version1) {
      const { history, keys } = this.#version1;
      for (const end of history.ends) this.#copy.addExchange(end);
      for (const entry of history.keys(keys)) this.#copy.addKey(...entry);
    }
    return this.#copy.finish(this.#header?.edits);
  }

  /** A plain export has no header to begin it, and no times: all its boxes count as imported. */
  get #copy(): Copy {
    this.begun ??= this.#setup.begin(emptyConversation(this.#now, { imported: Number.MAX_SAFE_INTEGER }));
    return this.begun;
  }

  async #beginChild(header: unknown): Promise<ExportReader> {
    const id = this.#header?.children?.[this.#children];
    if (id === undefined) throw damaged(this.#line, 'it begins a conversation that the header above does not name');
    this.#children += 1;
    const child = new ExportReader(this.#setup, this.#childIds);
    child.#line = this.#line;
    await child.#readHeader(header, (empty) => this.#copy.beginChild(this.#childIds.of(id), empty), true);
    return child;
  }

  async #readHeader(
    value: unknown,
    begin: (empty: NewConversation) => Copy | Promise<Copy>,
    isChild = false,
  ): Promise<void> {
    const version = fieldOf(value, 'version');
    if (fieldOf(value, 'format') === FULL_FORMAT && typeof version === 'number' && version > FULL_VERSION) {
      throw tooNew('This export', version, FULL_VERSION);
    }
    this.#header = this.#parse('a header', this.#schemas.HeaderLine, value);
    const {
      format: _format,
      version: _version,
      edits: _edits,
      agent,
      createdAt,
      forkedFrom,
      children = [],
      hookedBy,
      ...inherited
    } = this.#header;
    if (version === 1) this.#version1 = { history: new Format2History(), keys: new Map() };
    // A child that is imported by itself has no agent above it.
    const control = { ...inherited, ...(isChild && hookedBy && { hookedBy }) };
    this.begun = await begin({ ...emptyConversation(this.#now, control), agent, createdAt, forkedFrom });
    for (const id of children) {
      if (!(await this.#childIds.choose(this.begun.store, id)))
        throw damaged(this.#line, `the child ${JSON.stringify(id)} is named twice`);
    }
  }

  #readExchange(value: unknown): void {
    const problem = this.#copy.addExchange(this.#parse('the end of an exchange', ExchangeLine, value).exchange);
    if (problem) throw damaged(this.#line, problem);
    this.#exchanges += 1;
  }

  #readInstructions(value: unknown): void {
    const problem = this.#copy.addInstructions(
      this.#parse('a version of the instructions', InstructionsLine, value).instructions,
    );
    if (problem) throw damaged(this.#line, problem);
    this.#instructions += 1;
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
    const { boxes, exchanges, keys, instructions } = this.#parse('an end line', EndLine, value).end;
    if (boxes !== this.#copy.boxCount || keys !== this.#keys.size) {
      const found = `${this.#copy.boxCount} and ${this.#keys.size}`;
      throw damaged(this.#line, `it counts ${boxes} boxes and ${keys} keys, but the export has ${found}`);
    }
    if (exchanges !== this.#exchanges)
      throw damaged(this.#line, `it counts ${exchanges} exchanges, but the export has ${this.#exchanges}`);
    if (instructions !== this.#instructions)
      throw damaged(
        this.#line,
        `it counts ${instructions} versions of the instructions, but the export has ${this.#instructions}`,
      );
    const named = this.#header?.children?.length ?? 0;
    if (this.#children !== named)
      throw damaged(this.#line, `the header names ${named} children, but the export has ${this.#children}`);
    this.ended = true;
  }

  #addBox(box: TimedBox['box'], time: TimedBox['time']): void {
    if (referredDigest(box) !== undefined)
      throw damaged(this.#line, 'it refers to a stored file instead of holding it');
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
  if (hasMoreValues(text, MAX_LINE_VALUES))
    throw damaged(line, `it has over ${MAX_LINE_VALUES} JSON values, and each line must hold one box`);
  try {
    return JSON.parse(text);
  } catch (error) {
    if (text.includes('\r')) throw damaged(line, 'its lines end in a bare CR; save the file with LF or CRLF');
    throw damaged(line, `each line must hold one whole box as JSON (${messageOf(error)})`);
  }
}
