import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { lockedThread, MODEL_OVERRIDES, runCodex } from '../internals.js';
import { appServer } from './app-server.js';
import type { Contender, Place } from './contender.js';

/**
 * The app-server in its default code mode, with no store. It has the same lockdown as the others, except for what code
 * mode is better off without: it keeps its tool mode, yields at a message, and leaves MCP tools out until they are sought.
 */
export async function start(place: Place): Promise<Contender> {
  const { home, erp } = place;
  const { tool_mode: _mode, supports_search_tool: search, ...locked } = MODEL_OVERRIDES;
  const overrides = erp ? locked : { ...locked, supports_search_tool: search };
  const listing = JSON.parse(await runCodex({ home }, ['debug', 'models', '--bundled'])) as { models: object[] };
  const catalogue = join(home, 'code-mode.json');
  const models = listing.models.map((model) => ({ ...model, ...overrides }));
  await writeFile(catalogue, JSON.stringify({ ...listing, models }));

  const settings = Object.entries(lockedThread([]).config).filter(([key]) => key !== 'features.instant_interrupt');
  const server = { required: true, supports_parallel_tool_calls: true, default_tools_approval_mode: 'approve' };
  const servers = erp ? { erp: { ...server, url: erp.url } } : {};
  return appServer(place, catalogue, { ...Object.fromEntries(settings), mcp_servers: servers });
}
