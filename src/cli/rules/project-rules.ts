import { createHash } from 'node:crypto';
import { appendFileSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import envPaths from 'env-paths';
import { MeanwhileError, messageOf } from '../../base/errors.js';
import { decodeFile, decodeText, encodeText } from '../../tools/files/text-file.js';
import { projectRoot } from '../../tools/index.js';
import { writeWhole } from '../../write-whole.js';
import { checkRule, readRule } from './rule.js';

/** It does not depend on the data folder, which may lie in a workspace, or come with a cloned repository. */
export function rulesFolder(): string {
  return join(envPaths('meanwhile', { suffix: '' }).config, 'rules');
}

export function makeRulesFolder(): void {
  mkdirSync(rulesFolder(), { recursive: true, mode: 0o700 });
}

/** A project's rules, on this machine or on a server. */
export interface Rules {
  list(): string[] | Promise<string[]>;
  add(rule: string): void | Promise<void>;
  /** Gives false if there is no such rule. */
  remove(rule: string): boolean | Promise<boolean>;
}

/** A project's rules: a text file with one on each line. Nothing is cached, since other processes change it. */
export class ProjectRules implements Rules {
  readonly project: string;
  readonly file: string;

  constructor(workspace: string) {
    this.project = projectRoot(workspace);
    this.file = join(rulesFolder(), `${createHash('sha256').update(this.project).digest('hex').slice(0, 32)}.txt`);
  }

  /** Every line but the comments. One that is not a rule covers no command. */
  list(): string[] {
    return this.#lines().filter((line) => line !== '' && !line.startsWith('#'));
  }

  add(rule: string): void {
    const checked = checkRule(rule);
    const lines = this.#lines();
    if (lines.includes(checked)) return;
    const heading = lines.some(Boolean)
      ? ''
      : `# Commands that are always allowed in ${JSON.stringify(this.project)}\n`;
    // Appending keeps a rule that another chat adds at the same moment.
    const added = `${lines.at(-1) ? '\n' : ''}${heading}${checked}\n`;
    this.#write(() => {
      const encoding = existsSync(this.file) ? decodeFile(readFileSync(this.file), this.file).encoding : undefined;
      appendFileSync(this.file, encodeText(added, encoding));
    });
  }

  /** Returns false if there is no such rule. */
  remove(rule: string): boolean {
    const spaced = (line: string) => (readRule(line) ? checkRule(line) : line.trim().replace(/[ \t]+/g, ' '));
    const lines = this.#lines();
    const kept = lines.filter((line) => line === '' || spaced(line) !== spaced(rule));
    if (kept.length === lines.length) return false;
    this.#write(() => writeWhole(this.file, kept.join('\n')));
    return true;
  }

  #lines(): string[] {
    try {
      const text = decodeText(readFileSync(this.file), this.file, 'It');
      return text.split(/\r\n?|\n/).map((line) => line.trim());
    } catch (cause) {
      if ((cause as NodeJS.ErrnoException).code === 'ENOENT') return [];
      throw this.#failure('read', cause);
    }
  }

  #write(change: () => void): void {
    try {
      makeRulesFolder();
      change();
    } catch (cause) {
      throw this.#failure('written', cause);
    }
  }

  #failure(what: string, cause: unknown): MeanwhileError {
    const problem = `The rules in ${this.file} cannot be ${what}: ${messageOf(cause)}`;
    return new MeanwhileError('invalid_state', problem, { cause });
  }
}
