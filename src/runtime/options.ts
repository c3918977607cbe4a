import { z } from 'zod';
import { isStoreSetting, type StoreSetting } from '../store/setting.js';
import { MAX_DELAY_MS } from '../tools/tool.js';
import type { AgentDefinition, Redact } from './agents/agent.js';
import type { Logger } from './environment.js';
import { LimitsSchema } from './limits.js';

export const StoreOption = z.custom<StoreSetting>(
  isStoreSetting,
  'expected postgres(url), from meanwhile-codex/postgres',
);

/** The options that a runtime and a worker both take. */
export const SharedOptions = {
  tools: z
    .custom<AgentDefinition['tools']>(
      (value) => Array.isArray(value) || typeof value === 'function',
      'expected an array or a function',
    )
    .optional(),
  agents: z.array(z.custom<AgentDefinition>()).optional(),
  redact: z.custom<Redact>((value) => typeof value === 'function', 'expected a function').optional(),
  limits: LimitsSchema.prefault({}),
  logger: z
    .custom<Logger>(
      (value) => ['info', 'warn'].every((level) => typeof Object(value)[level] === 'function'),
      'expected an object with info and warn methods',
    )
    .optional(),
};

/** The options of `close`, on a runtime, a conversation, a subscription or a worker. */
export interface CloseOptions {
  /**
   * How many milliseconds running calls get to finish before they are aborted. Defaults to 20,000. An aborted call runs
   * again later if its tool has `rerun`, and otherwise its outcome is unknown.
   */
  readonly drainMs?: number;
}

/** It leaves time to close within the 30 s that Kubernetes and most other platforms allow after SIGTERM. */
const DRAIN_MS = 20_000;

export const CloseArguments = z.strictObject({ drainMs: z.number().min(0).max(MAX_DELAY_MS).default(DRAIN_MS) });
