import { resolve } from 'node:path';
import { z } from 'zod';
import { Adapter } from '../../codex/adapter/adapter.js';
import { type CodexOptions, codexHome } from '../../codex/process/binary.js';
import { dataFolder } from '../../store/data-folder.js';
import { openStore, type StoreSetting } from '../../store/setting.js';
import { SqliteStore } from '../../store/sqlite/store.js';
import { addHostPath } from '../../tools/host-paths.js';
import { MAX_DELAY_MS } from '../../tools/tool.js';
import type { AgentDefinition, Redact } from '../agents/agent.js';
import { withDefaultAgent } from '../agents/agents.js';
import { parseArgument } from '../arguments.js';
import { systemClock } from '../clock.js';
import type { Logger } from '../environment.js';
import type { Limits } from '../limits.js';
import { SharedOptions, StoreOption } from '../options.js';
import { Runtime } from './runtime.js';

/** The options of `open`. An unknown option is an `invalid_argument`. */
export interface OpenOptions {
  /** The folder of the SQLite store. Defaults to `MEANWHILE_DATA`, then to the platform's folder for app data. */
  readonly data?: string;
  /**
   * A store to use in place of SQLite, from `postgres(url)`. The folder `data` then holds only the snapshots for undo
   * and the sandboxes' files.
   */
  readonly store?: StoreSetting;
  /**
   * The runtime's agents. A new conversation gets the first of them by default. If you also give `tools`, `model`,
   * `effort`, `instructions` or `scripts`, those options make the agent `default`, which comes first.
   */
  readonly agents?: readonly AgentDefinition[];
  /** The tools of the agent `default`, or a function that gives them. `Agent` has the rules for a function. */
  readonly tools?: AgentDefinition['tools'];
  /** The model of the agent `default`. Defaults to the model in the user's Codex settings. */
  readonly model?: string;
  /** The reasoning effort of the agent `default`. Defaults to the effort in the user's Codex settings. */
  readonly effort?: string;
  /** The instructions of the agent `default`, which follow the built-in instructions on boxes and tools. */
  readonly instructions?: AgentDefinition['instructions'];
  /** Set this to false to take the `script` tool away from the agent `default`. */
  readonly scripts?: boolean;
  /**
   * Rewrites every text from a tool of any agent, before the text is stored or shown. Give the same function to
   * `startWorker`.
   */
  readonly redact?: Redact;
  /** Which Codex to run, and whose login and settings to use. By default, the pinned Codex uses the user's own. */
  readonly codex?: CodexOptions;
  /** The limits to change. Each field of `Limits` gives its default. */
  readonly limits?: Partial<Limits>;
  /** Where the runtime logs what it does and what fails, such as a pino logger. */
  readonly logger?: Logger;
}

const text = z.string().min(1).optional();

const Options = z.strictObject({
  ...SharedOptions,
  data: text,
  store: StoreOption.optional(),
  model: text,
  effort: text,
  instructions: z
    .custom<AgentDefinition['instructions']>(
      (value) => ['string', 'function'].includes(typeof value),
      'expected a string or a function',
    )
    .optional(),
  scripts: z.boolean().optional(),
  codex: z
    .strictObject({
      home: text,
      binary: text,
      env: z.record(z.string(), z.string()).optional(),
      requestTimeoutMs: z.number().positive().max(MAX_DELAY_MS).optional(),
    })
    .optional(),
});

/**
 * Opens a runtime on a store, which by default is a SQLite file in the data folder. Codex starts when a conversation
 * first needs it. Call the runtime's `close` when you are done.
 *
 * Any number of processes can open one store. A command for a conversation that another process owns waits up to 30 s
 * for that owner's reply. It then rejects with `busy`, although it still takes effect. On SQLite, a process that is not
 * the owner sees new boxes and statuses within half a second.
 *
 * The runtime signs in with the login that `meanwhile login` has stored. Without one it uses `CODEX_API_KEY` or else
 * `OPENAI_API_KEY`, from `codex.env` first and then from the environment. Such a key is never written to disk, put on a
 * command line or given to another provider, and changing it takes a restart. A new stored login needs only a `retry`.
 * With a stored login, the default model is the first of that account's plan. A new Codex process waits up to 3 s for
 * that list, and otherwise uses the list that comes with Codex.
 *
 * A loaded conversation holds its history in memory, apart from pictures, the middle of a result over 50,000 characters,
 * and a script's results over 16,000 characters. The runtimes of a process share a budget of a third of Node's heap:
 *
 * - When the budget is full, conversations that only wait are unloaded. A large conversation that still does not fit
 *   waits until others have finished. Messages to it are stored meanwhile.
 * - A small conversation may pass the budget, up to two thirds of the heap. So may a command such as `stop`, which loads
 *   a conversation only for as long as it needs.
 * - If working conversations grow to two thirds of the heap, the newest large ones pause until there is room.
 * - To load or read over half of the heap at once is `limit_exceeded`. Raise the heap, or read the history in pages.
 */
export async function open(options: OpenOptions = {}): Promise<Runtime> {
  return openWith(options, (codex) => new Adapter(codex));
}

/** Like `open`, for a caller that has started Codex already. The runtime closes the adapter. */
export async function openWith(options: OpenOptions, adapterFor: (codex?: CodexOptions) => Adapter): Promise<Runtime> {
  const {
    data,
    store: setting,
    codex,
    limits,
    logger,
    agents,
    redact,
    ...defaults
  } = parseArgument('options', Options, options);
  addHostPath('secrets', codexHome(codex));
  const snapshots = resolve(dataFolder(data), 'snapshots');
  const sandboxes = resolve(dataFolder(data), 'sandboxes');
  addHostPath('data', dataFolder(data));
  const store = await (setting ? openStore(setting) : SqliteStore.open(dataFolder(data)));
  try {
    return new Runtime(
      { limits, logger, redact, store, provider: adapterFor(codex), clock: systemClock, snapshots, sandboxes },
      withDefaultAgent(defaults, agents),
    );
  } catch (error) {
    await store.close();
    throw error;
  }
}
