import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { messageOf } from '../../base/errors.js';
import { isJsonObject } from '../../base/json-text.js';
import { enabledServers, type McpServer, type McpServers } from '../../tools/mcp/config.js';
import { rootAbove } from '../../tools/standard/project-folders.js';
import { writeWhole } from '../../write-whole.js';
import { makeRulesFolder, rulesFolder } from '../rules/project-rules.js';
import { serversIn, withVariables } from './mcp-file.js';
import { type ServerInputs, serverInputs } from './server-inputs.js';

/** What is kept of the user's answer. It holds only digests, because an entry can hold a secret. */
interface Answer {
  readonly file: string;
  readonly approved: boolean;
  readonly entries: string;
  readonly inputs: ServerInputs['digests'];
}

/** A project's `.mcp.json`, read once, so that the servers which start are those that were compared with the answer. */
export class ProjectServers {
  readonly file: string;
  /** Those that are switched on and valid, as they are written. */
  readonly entries: [name: string, entry: Record<string, unknown>][] = [];
  /** The same, ready to start. */
  readonly servers: [name: string, server: McpServers[string]][] = [];
  /** Why each of the others is left out. */
  readonly problems: string[] = [];
  readonly inputs: ServerInputs;
  readonly #digest: string;
  /** It is beside the rules, where the tools cannot write and a cloned repository brings nothing. */
  readonly #answerFile: string;

  /** Throws if the file as a whole cannot be read. */
  static async read(file: string): Promise<ProjectServers> {
    return new ProjectServers(file, await serversIn(file));
  }

  private constructor(file: string, entries: Record<string, unknown>) {
    this.file = file;
    const folder = dirname(file);
    for (const [name, entry] of Object.entries(entries)) {
      try {
        const filled = withVariables(entry, file, folder);
        // A relative path must mean the same wherever in the project the command is run.
        const placed =
          isJsonObject(filled) && typeof (filled.cwd ?? '') === 'string'
            ? { ...filled, cwd: resolve(folder, String(filled.cwd ?? '')) }
            : filled;
        const [enabled] = enabledServers({ [name]: placed as McpServer });
        if (!enabled) continue;
        this.entries.push([name, entry as Record<string, unknown>]);
        this.servers.push([name, { ...(filled as object), ...enabled[1] }]);
      } catch (error) {
        this.problems.push(`${JSON.stringify(name)} in ${file} is left out. ${messageOf(error)}`);
      }
    }
    // A server that was left out was not shown, so a yes does not cover it.
    this.#digest = digestOf(JSON.stringify(this.entries));
    this.#answerFile = join(rulesFolder(), `${digestOf(file).slice(0, 32)}.mcp.json`);
    this.inputs = this.#readInputs();
  }

  /** The user's answer, if it was given to these very servers. Otherwise `changed` names what differs from the last time. */
  standing(): { readonly approved?: boolean; readonly changed: readonly string[] } {
    const answer = this.#readAnswer();
    if (!answer) return { changed: [] };
    if (answer.entries !== this.#digest) return { changed: [this.file] };
    const changed = answer.approved ? differences(answer.inputs, this.inputs.digests) : [];
    return { approved: changed.length > 0 ? undefined : answer.approved, changed };
  }

  answer(approved: boolean): void {
    const answer: Answer = { file: this.file, approved, entries: this.#digest, inputs: this.inputs.digests };
    makeRulesFolder();
    writeWhole(this.#answerFile, `${JSON.stringify(answer, null, 2)}\n`, { mode: 0o600 });
  }

  /** Throws if a file that a server runs has changed since this was read. A server that has died is started again. */
  requireUnchanged(): void {
    const changed = differences(this.inputs.digests, this.#readInputs().digests);
    if (changed.length > 0) throw new Error(`${changed.join(', ')} changed, so the user must approve it again.`);
  }

  #readInputs(): ServerInputs {
    const programs = this.servers.flatMap(([, server]) => ('url' in server ? [] : server));
    return serverInputs(rootAbove(dirname(this.file)), programs);
  }

  /** One that cannot be read counts as none, so the user is asked. */
  #readAnswer(): Answer | undefined {
    try {
      const answer: Answer = JSON.parse(readFileSync(this.#answerFile, 'utf8'));
      return typeof answer.approved === 'boolean' && isJsonObject(answer.inputs) ? answer : undefined;
    } catch {
      return undefined;
    }
  }
}

function differences(before: Answer['inputs'], now: Answer['inputs']): string[] {
  return Object.keys({ ...before, ...now }).filter((path) => before[path] !== now[path]);
}

function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('hex');
}
