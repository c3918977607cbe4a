import type { z } from 'zod';
import { messageOf } from '../../../base/errors.js';
import { readCallEnd } from '../../../boxes/call-end.js';
import { HistoryError } from '../../../boxes/ledger.js';
import { readToolBox } from '../../../boxes/tool-boxes.js';
import { readFileReference } from '../../../store/files.js';
import { type NewConversation, type TimedBox, tooNew } from '../../../store/store.js';
import { listIssues } from '../../../tools/tool.js';
import { BoxLine, EndLine, FULL_FORMAT, FULL_VERSION, type Header, KeyLine, timedSchemas } from './format.js';
import { damaged, type ExportedText, linesOf } from './lines.js';
import { conversationFrom } from './new-conversation.js';

/** Only a full export names an agent. */
export type ImportedConversation = Omit<NewConversation, 'agent'> & { readonly agent?: string };

/** Reads and checks a whole export, of either form. Throws `invalid_history`, naming the line that is wrong. */
export async function importOf(source: ExportedText, now: number): Promise<ImportedConversation> {
  const reader = new ExportReader(now);
  let line = 0;
  for await (const raw of linesOf(source)) {
    line += 1;
    // `trim` also removes a byte order mark and a carriage return.
    const text = raw.trim();
    if (text) reader.read(text, line);
  }
  return reader.finish();
}

class ExportReader {
  readonly #now: number;
  readonly #schemas: ReturnType<typeof timedSchemas>;
  readonly #history: TimedBox[] = [];
  readonly #lineOfBox: number[] = [];
  readonly #keys = new Map<string, string>();
  #header: Header | undefined;
  #ended = false;
  /** The last line that was not blank. */
  #line = 0;

  constructor(now: number) {
    this.#now = now;
    this.#schemas = timedSchemas(now);
  }

  read(text: string, line: number): void {
    const first = this.#line === 0;
    this.#line = line;
    if (this.#ended) throw damaged(line, 'it comes after the end of the export');
    const value = parseJson(text, line);
    if (first && fieldOf(value, 'format') !== undefined) this.#readHeader(value);
    else if (!this.#header) this.#addBox(this.#parse('a box', BoxLine, value), { from: this.#now, to: this.#now });
    else if (fieldOf(value, 'end') !== undefined) this.#readEnd(value);
    else if (fieldOf(value, 'key') !== undefined) this.#readKey(value);
    else {
      const { box, time } = this.#parse('a box with its time', this.#schemas.TimedBoxLine, value);
      this.#addBox(box, time);
    }
  }

  finish(): ImportedConversation {
    if (!this.#header) return this.#conversation({ imported: this.#history.length });
    if (!this.#ended) throw damaged(this.#line, 'the export stops there without its end line, so it was cut short');
    const { format: _format, version: _version, agent, createdAt, forkedFrom, ...inherited } = this.#header;
    return { ...this.#conversation(inherited), agent, createdAt, forkedFrom, keys: this.#keys };
  }

  #conversation(inherited: Parameters<typeof conversationFrom>[2]): ImportedConversation {
    try {
      return conversationFrom(this.#history, this.#now, inherited);
    } catch (error) {
      throw error instanceof HistoryError ? damaged(this.#lineOfBox[error.position - 1] ?? 0, error.problem) : error;
    }
  }

  #readHeader(value: unknown): void {
    const version = fieldOf(value, 'version');
    if (fieldOf(value, 'format') === FULL_FORMAT && typeof version === 'number' && version > FULL_VERSION) {
      throw tooNew('This export', version, FULL_VERSION);
    }
    this.#header = this.#parse('a header', this.#schemas.HeaderLine, value);
  }

  #readKey(value: unknown): void {
    const entry = this.#parse('a message key', KeyLine, value);
    if (this.#keys.has(entry.key)) throw damaged(this.#line, 'an earlier line has the same key');
    this.#keys.set(entry.key, entry.value);
  }

  #readEnd(value: unknown): void {
    const { boxes, keys } = this.#parse('an end line', EndLine, value).end;
    if (boxes !== this.#history.length || keys !== this.#keys.size) {
      // A box that is missing from the middle is reported at its own line.
      this.#conversation({});
      const found = `${this.#history.length} and ${this.#keys.size}`;
      throw damaged(this.#line, `it counts ${boxes} boxes and ${keys} keys, but the export has ${found}`);
    }
    this.#ended = true;
  }

  #addBox(box: TimedBox['box'], time: TimedBox['time']): void {
    if (readFileReference(box)) throw damaged(this.#line, 'it refers to a stored picture instead of holding one');
    const tool = readToolBox(box);
    if (tool?.kind === 'result') this.#parse('a Tool Result', this.#schemas.CallEnd, readCallEnd(tool));
    this.#history.push({ box, time });
    this.#lineOfBox.push(this.#line);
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
  try {
    return JSON.parse(text);
  } catch (error) {
    if (text.includes('\r')) throw damaged(line, 'its lines end in a bare CR; save the file with LF or CRLF');
    throw damaged(line, `each line must hold one whole box as JSON (${messageOf(error)})`);
  }
}
