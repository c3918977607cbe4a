import { z } from 'zod';
import { isStoreSetting, type StoreSetting } from '../store/setting.js';
import type { Tool, ToolSource } from '../tools/tool.js';
import type { AgentDefinition } from './agents/agent.js';
import type { Logger } from './environment.js';
import { LimitsSchema } from './limits.js';

export const StoreOption = z.custom<StoreSetting>(
  isStoreSetting,
  'expected postgres(url), from meanwhile-codex/postgres',
);

/** The options that a runtime and a worker both take. */
export const SharedOptions = {
  tools: z.array(z.custom<Tool | ToolSource>()).optional(),
  agents: z.array(z.custom<AgentDefinition>()).optional(),
  limits: LimitsSchema.prefault({}),
  logger: z
    .custom<Logger>(
      (value) => ['info', 'warn'].every((level) => typeof Object(value)[level] === 'function'),
      'expected an object with info and warn methods',
    )
    .optional(),
};
