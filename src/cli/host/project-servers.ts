import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { messageOf } from '../../base/errors.js';
import { isJsonObject } from '../../base/json-text.js';
import { codexHome } from '../../codex/process/binary.js';
import { dataFolder } from '../../store/data-folder.js';
import { enabledServers, type McpServer, type McpServers } from '../../tools/mcp/config.js';
import { rootAbove } from '../../tools/standard/project-folders.js';
import { writeWhole } from '../../write-whole.js';
import { oneLine } from '../output/terminal.js';
import { makeRulesFolder, rulesFolder } from '../rules/project-rules.js';
import { serversIn, withVariables } from './mcp-file.js';
import { type Digests, differences, ProjectDigests } from './project-digests.js';
import { type ServerInputs, serverInputs } from './server-inputs.js';

const PATHS_LISTED = 10;

/** What is kept of the user's answer. It holds only digests, because an entry can hold a secret. */
interface Answer {
  readonly file: string;
  readonly approved: boolean;
  readonly entries: string;
  /** In the order of the servers. */
  readonly inputs: readonly Digests[];
}

export interface ProjectServer {
  readonly name: string;
  /** As it is written. */
  readonly entry: Record<string, unknown>;
  /** The same, ready to start. */
  readonly server: McpServers[string];
}

/** A project's `.mcp.json`, read once, so that the servers which start are those that were compared with the answer. */
export class ProjectServers {
  readonly file: string;
  /** Those that are switched on and valid. */
  readonly servers: ProjectServer[] = [];
  /** Why each of the others is left out. */
  readonly problems: string[] = [];
  readonly #data: string | undefined;
  readonly #digest: string;
  /** It is beside the rules, where the tools cannot write and a cloned repository brings nothing. */
  readonly #answerFile: string;
  readonly #answer: Answer | undefined;
  readonly #project: ProjectDigests;
  readonly #inputs = new Map<ProjectServer, ServerInputs>();

  /** Throws if the file as a whole cannot be read. `data` is the data folder, if the user has named one. */
  static async read(file: string, data?: string): Promise<ProjectServers> {
    return new ProjectServers(file, await serversIn(file), data);
  }

  private constructor(file: string, entries: Record<string, unknown>, data: string | undefined) {
    this.file = file;
    this.#data = data;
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
        const server = { ...(filled as object), ...enabled[1] };
        this.servers.push({ name, entry: entry as Record<string, unknown>, server });
      } catch (error) {
        this.problems.push(`${JSON.stringify(name)} in ${file} is left out. ${messageOf(error)}`);
      }
    }
    // A server that was left out was not shown, so a yes does not cover it.
    this.#digest = digestOf(JSON.stringify(this.servers.map(({ name, entry }) => [name, entry])));
    this.#answerFile = join(rulesFolder(), `${digestOf(file).slice(0, 32)}.mcp.json`);
    this.#answer = this.#readAnswer();
    this.#project = this.#projectNow();
  }

  /** What a server depends on, as it was when this was first asked. */
  inputsOf(server: ProjectServer): ServerInputs {
    const inputs = this.#inputs.get(server) ?? inputsIn(this.#project, server);
    this.#inputs.set(server, inputs);
    return inputs;
  }

  /** The user's answer, if it still holds for all of `servers`. Otherwise `changed` names what differs from the last time. */
  standing(servers = this.servers): { readonly approved?: boolean; readonly changed: readonly string[] } {
    const answer = this.#answer;
    if (!answer) return { changed: [] };
    if (answer.entries !== this.#digest) return { changed: [basename(this.file)] };
    if (!answer.approved) return { approved: false, changed: [] };
    const changed = servers.flatMap((server) =>
      differences(answer.inputs[this.servers.indexOf(server)] ?? {}, this.inputsOf(server).digests),
    );
    return changed.length > 0 ? { changed: [...new Set(changed)] } : { approved: true, changed };
  }

  /** It applies to the next reading of the file. */
  answer(approved: boolean): void {
    const inputs = this.servers.map((server) => this.inputsOf(server).digests);
    const answer: Answer = { file: this.file, approved, entries: this.#digest, inputs };
    makeRulesFolder();
    writeWhole(this.#answerFile, `${JSON.stringify(answer, null, 2)}\n`, { mode: 0o600 });
  }

  /** Throws if something that the server depends on has changed since `inputsOf` looked. */
  requireUnchanged(server: ProjectServer): void {
    const changed = differences(this.inputsOf(server).digests, inputsIn(this.#projectNow(), server).digests);
    if (changed.length > 0) throw new Error(`${listOfPaths(changed)} changed, so the user must approve it again.`);
  }

  #projectNow(): ProjectDigests {
    return new ProjectDigests(rootAbove(dirname(this.file)), [dataFolder(this.#data), rulesFolder(), codexHome()]);
  }

  /** One that cannot be read counts as none, so the user is asked. */
  #readAnswer(): Answer | undefined {
    try {
      const answer: Answer = JSON.parse(readFileSync(this.#answerFile, 'utf8'));
      return typeof answer.approved === 'boolean' && Array.isArray(answer.inputs) ? answer : undefined;
    } catch {
      return undefined;
    }
  }
}

/** The model can choose these names, so none of them can start a line or hide a character. */
export function listOfPaths(paths: readonly string[]): string {
  const rest = paths.length - PATHS_LISTED;
  const names = paths.slice(0, PATHS_LISTED).map((path) => oneLine(path, 100));
  return names.join(', ') + (rest > 0 ? ` and ${rest} more` : '');
}

function inputsIn(project: ProjectDigests, { server }: ProjectServer): ServerInputs {
  return 'url' in server ? { wholeProject: false, digests: {}, readOnly: [] } : serverInputs(project, server);
}

function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('hex');
}
