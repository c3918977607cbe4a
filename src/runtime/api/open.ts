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

export interface OpenOptions {
  /** The folder of the SQLite store. Defaults to `MEANWHILE_DATA`, then to the platform's folder for app data. */
  readonly data?: string;
  /** Another store in place of SQLite: `postgres(url)`. `data` then holds only the snapshots for undo and the sandboxes' files. */
  readonly store?: StoreSetting;
  /** New conversations get the first of these, unless `tools`, `model`, `effort`, `instructions` or `scripts` is given. */
  readonly agents?: readonly AgentDefinition[];
  /** The tools of the agent `default`. */
  readonly tools?: AgentDefinition['tools'];
  /** The model of the agent `default`. Without it, the user's Codex settings choose. */
  readonly model?: string;
  /** The reasoning effort of the agent `default`. Without it, the user's Codex settings choose. */
  readonly effort?: string;
  /** The instructions of the agent `default`, which follow those on how boxes and tools work. */
  readonly instructions?: AgentDefinition['instructions'];
  /** Set it to false to take the `script` tool away from the agent `default`. */
  readonly scripts?: boolean;
  /** Sees every text from a tool of any agent, before that is stored or shown. */
  readonly redact?: Redact;
  readonly codex?: CodexOptions;
  readonly limits?: Partial<Limits>;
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

/** Opens a runtime. Codex is started when a conversation first needs it. Call `close` when you are done. */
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
