import type { Context } from '../../base/context.js';
import { mapJsonStrings } from '../../base/json-text.js';
import type { StoredAttachment } from '../../boxes/attachment.js';
import { type FileChange, type Preview, readChange } from '../../boxes/file-change.js';
import type { Question } from '../../boxes/question.js';
import type { CallResult } from '../../domain/commands.js';
import type { Hooks, Redact } from '../agents/agent.js';

const WITHHELD = '(Withheld: redact threw, or did not return a string.)';

/** Passes each form of a tool's text through a conversation's `redact` hooks. With none, it changes nothing. */
export class Redactor {
  readonly #redacts: readonly Redact[];
  readonly #context: Context;

  constructor({ redacts }: Hooks, context: Context) {
    this.#redacts = redacts;
    this.#context = redacts.length > 0 ? structuredClone(context) : context;
  }

  get hasHooks(): boolean {
    return this.#redacts.length > 0;
  }

  text(given: string): string {
    let text = given;
    for (const redact of given ? this.#redacts : []) {
      try {
        const redacted: unknown = redact(text, { context: this.#context });
        if (redacted instanceof Promise) redacted.catch(() => undefined);
        if (typeof redacted !== 'string') return WITHHELD;
        text = redacted;
      } catch {
        // The error may quote the text.
        return WITHHELD;
      }
    }
    return text;
  }

  /** JSON is redacted string by string, so that escapes hide nothing and it stays valid. */
  json(source: string): string {
    return this.#redacts.length === 0 ? source : mapJsonStrings(source, (each) => this.text(each));
  }

  question({ text, choices, schema, url }: Question): Question {
    return {
      text: this.text(text),
      ...(choices?.length && { choices: choices.map((choice) => this.text(choice)) }),
      ...(schema && { schema: JSON.parse(this.json(JSON.stringify(schema))) }),
      ...(url && { url: this.text(url) }),
    };
  }

  result<Result extends CallResult>(result: Result): Result {
    if (this.#redacts.length === 0) return result;
    const { text, json, value, attachments } = result;
    return {
      ...result,
      text: json ? this.json(text) : this.text(text),
      ...(value !== undefined && { value: this.json(value) }),
      ...(attachments && { attachments: attachments.map((file) => this.#file(file)) }),
    };
  }

  change(change: FileChange): FileChange {
    const { path, movedFrom, diff } = change;
    return {
      ...change,
      path: this.text(path),
      diff: this.text(diff),
      ...(movedFrom && { movedFrom: this.text(movedFrom) }),
    };
  }

  /** It takes what a tool's `preview` has returned, before that is checked and cut to size. */
  preview(given: unknown): Preview {
    const { text, changes } = Object(given) as Preview;
    return {
      ...(typeof text === 'string' && { text: this.text(text) }),
      ...(Array.isArray(changes) && {
        changes: changes.flatMap((each) => readChange(each) ?? []).map((each) => this.change(each)),
      }),
    };
  }

  #file(file: StoredAttachment): StoredAttachment {
    // A name is one line of its box's header.
    const name = this.text(file.name).replace(/\p{Cc}/gu, ' ');
    return file.kind === 'text' ? { ...file, name, text: this.text(file.text) } : { ...file, name };
  }
}
