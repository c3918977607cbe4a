import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { MODEL, type Place } from './contenders/contender.js';
import { oneCertificateEnv, PLAIN_ENV } from './environment.js';
import type * as Model from './model/model.js';
import type { Wait } from './model/plans.js';
import { NODE_22 } from './node-22.js';
import type * as Player from './processes/player.js';
import { type Launcher, type Remote, remote } from './processes/remote.js';
import type { Line } from './report/line.js';

const NAMES = {
  meanwhile: 'Meanwhile',
  bare: 'Bare app-server',
  'code-mode': 'Code mode',
  'pi-durable': 'pi-durable',
  agents: '@openai/agents',
  'codex-sdk': '@openai/codex-sdk',
} as const;

export interface Entrant {
  readonly name: keyof typeof NAMES;
  /** Whether its Codex has one CA certificate to read, in place of the system's. */
  readonly oneCertificate?: boolean;
  /** What the model waits for in it. */
  readonly wait?: Wait;
}

export function labelOf({ name, oneCertificate }: Entrant): string {
  return oneCertificate ? `${NAMES[name]}, one certificate` : NAMES[name];
}

/** Not the system's temporary folder: Codex will not work there, and it is often in memory, where a sync is free. */
const SCRATCH = fileURLToPath(new URL('../.scratch', import.meta.url));

/** What one row runs in: a scripted model, a scratch folder, and the processes that the row starts. */
export class Arena {
  readonly #processes: Remote<unknown>[] = [];
  readonly #model = this.spawn<typeof Model>(new URL('./model/model.js', import.meta.url));
  readonly #url = this.#model.call('listen');
  readonly #root = mkdir(SCRATCH, { recursive: true }).then(() => mkdtemp(join(SCRATCH, 'row-')));

  /** Runs a module in a process of its own, until it or the arena is closed. */
  spawn<Module>(module: URL, env = PLAIN_ENV, launcher?: Launcher): Remote<Module> {
    const process = remote<Module>(module, env, launcher);
    this.#processes.push(process);
    return process;
  }

  /** Calls a module's functions, each time in a new process. */
  alone<Module>(module: URL): Remote<Module>['call'] {
    return (name, ...args) => {
      const process = this.spawn<Module>(module);
      return process.call(name, ...args).finally(() => process.close());
    };
  }

  /** A new Codex home that points at the model, and a new data folder. */
  async place(): Promise<Place> {
    const url = await this.#url;
    const home = await mkdtemp(join(await this.#root, 'codex-'));
    const provider = `[model_providers.scripted]\nname = "scripted"\nbase_url = "${url}"\nwire_api = "responses"\n`;
    await writeFile(join(home, 'config.toml'), `model = "${MODEL}"\nmodel_provider = "scripted"\n${provider}`);
    return { url, home, data: `${home}-data` };
  }

  /** A contender, started and warm, in a process of its own. */
  async player(entrant: Entrant): Promise<Remote<typeof Player>> {
    const player = await this.coldPlayer(entrant, await this.place());
    await player.call('warmUp', entrant.name === 'codex-sdk' ? 'turn' : 'warm', entrant.wait ?? 'any');
    return player;
  }

  /** A contender that has run nothing yet. `wrapper` is a command that runs its Node. */
  async coldPlayer(
    { name, oneCertificate }: Entrant,
    place: Place,
    wrapper: readonly string[] = [],
  ): Promise<Remote<typeof Player>> {
    // Node 22 warns that its SQLite is experimental.
    const node =
      name === 'pi-durable' ? [String(NODE_22), '--disable-warning=ExperimentalWarning'] : [process.execPath];
    const [execPath, ...execArgv] = [...wrapper, ...node, ...process.execArgv];
    const env = oneCertificate ? await oneCertificateEnv(place.home) : PLAIN_ENV;
    const player = this.spawn<typeof Player>(new URL('./processes/player.js', import.meta.url), env, {
      execPath,
      execArgv,
    });
    await player.call('start', name, place);
    return player;
  }

  traffic(runs: readonly { id: string }[]): Promise<Model.Traffic[]> {
    return this.#model.call(
      'traffic',
      runs.map(({ id }) => id),
    );
  }

  /** The runs' times, with what the model counted of each. */
  async line(label: string, runs: readonly Player.Run[]): Promise<Required<Line>> {
    const traffic = await this.traffic(runs);
    return {
      label,
      ms: runs.map(({ ms }) => ms),
      requests: traffic.map(({ requests }) => requests),
      input: traffic.map(({ input }) => input),
      uncached: traffic.map(({ uncached }) => uncached),
    };
  }

  async close(): Promise<void> {
    await this.#url;
    for (const process of this.#processes.toReversed()) await process.close();
    await rm(await this.#root, { recursive: true, force: true, maxRetries: 5 });
  }
}
