import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { hasCode } from '../../base/errors.js';
import type { AgentFlags, StoreFlags } from '../host/flags.js';
import { usageError } from '../output/report.js';
import { shellWord } from '../output/terminal.js';
import type { HostFiles } from './host-files.js';
import { type HostFlags, namesTools, type OpenRequest } from './protocol.js';
import { readStore } from './store-queries.js';

/** The flags that a host keeps for as long as it runs, as they are spelled. */
const FIXED = {
  tools: '--tools',
  workspace: '--workspace',
  mcp: '--mcp',
  instructions: '--instructions',
  allow: '--allow',
  readable: '--readable',
  approveChanges: '--approve-changes',
  search: '--search',
  scripts: '--no-scripts',
} satisfies Partial<Record<keyof AgentFlags, string>>;

const FIXED_NAMES = Object.keys(FIXED) as (keyof typeof FIXED)[];
/** Only these are written to disk. The others hold for one command, or say where the store is. */
const REMEMBERED = [...FIXED_NAMES, 'model', 'effort'] as const;

/** The folder that a host runs in, and the flags that make its agent, with absolute paths. */
export interface Setup {
  readonly cwd: string;
  readonly flags: HostFlags;
}

/** What the command asks for. If it names no tools, the conversation's last host supplies what it leaves out. */
export async function setupOf(files: HostFiles, request: OpenRequest): Promise<Setup> {
  const own = { cwd: request.cwd, flags: { workspace: request.chat && request.cwd, ...agentFlagsOf(request) } };
  return (await inheritedSetup(files, request)) ?? own;
}

/** The last host's setup under the command's own flags. Undefined if there was no host, or the command names tools. */
export async function inheritedSetup(files: HostFiles, request: OpenRequest): Promise<Setup | undefined> {
  const given = agentFlagsOf(request);
  const last = namesTools(given) ? undefined : await lastSetup(files, request.flags);
  if (!last) return undefined;
  if (!existsSync(last.cwd)) {
    throw usageError(`This conversation ran in ${last.cwd}, which is gone. Give --workspace or --tools to go on here.`);
  }
  return { cwd: last.cwd, flags: { ...last.flags, ...given } };
}

/** Moves this process to the setup's folder, and returns the flags of its runtime. The store stays where it was meant. */
export function enter({ cwd, flags }: Setup, { data, store }: StoreFlags): AgentFlags {
  if (process.env.MEANWHILE_DATA) process.env.MEANWHILE_DATA = resolve(process.env.MEANWHILE_DATA);
  const entered = { ...flags, workspace: flags.workspace || undefined, data: data && resolve(data), store };
  process.chdir(cwd);
  return entered;
}

/** Throws if the command has flags that come too late, since its message would run under others than it asked for. */
export function refuseOtherFlags({ flags }: Setup, request: OpenRequest, id: string): void {
  const given = agentFlagsOf(request);
  const other = FIXED_NAMES.filter((name) => name in given && !isDeepStrictEqual(given[name], flags[name]));
  if (other.length === 0) return;
  const names = other
    .map((name) => (name === 'workspace' && given[name] === false ? '--no-workspace' : FIXED[name]))
    .join(', ');
  throw usageError(
    `This conversation's host was started with other flags. Leave out ${names}, ` +
      `or first close its chats and end its work: meanwhile stop ${shellWord(id)}\n` +
      `A host stays for the conversation's schedules. To end it even so, run: kill ${process.pid}`,
  );
}

function agentFlagsOf({ flags, cwd }: OpenRequest): HostFlags {
  const absolute = (path: string) => resolve(cwd, path);
  const { tools, mcp, readable, workspace } = flags;
  const all = {
    ...flags,
    tools: tools?.map(absolute),
    mcp: mcp?.map(absolute),
    readable: readable?.map((path) => (path.startsWith('~') ? path : absolute(path))),
    workspace: typeof workspace === 'string' ? absolute(workspace) : workspace,
  };
  return Object.fromEntries(REMEMBERED.flatMap((name) => (all[name] === undefined ? [] : [[name, all[name]]])));
}

async function lastSetup(files: HostFiles, flags: HostFlags): Promise<Setup | undefined> {
  const record = files.read();
  if (!record) return undefined;
  const info = await readStore(flags, (runtime) => runtime.describe(files.id)).catch((error) => {
    if (!hasCode(error, 'not_found')) throw error;
  });
  return info?.createdAt === record.createdAt ? record : undefined;
}
