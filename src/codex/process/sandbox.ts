import { mkdir } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type CodexOptions, codexBinary } from './binary.js';
import { workFolder } from './catalogue.js';
import { processFlags } from './lockdown.js';

/** What Codex keeps read-only at the top of a writable folder, because programs outside the sandbox obey it. */
export const PROTECTED_NAMES = ['.git', '.codex', '.agents', '.aws'];

/** What Codex's `:minimal` shows on Linux. Nothing else can put the links among these in place before a program starts. */
export const ALWAYS_READABLE = ['/bin', '/sbin', '/usr', '/etc', '/lib', '/lib64'];

const PROFILE = 'meanwhile';

/**
 * On Linux, a command that is given Codex's proxy gets a network namespace with a loopback of its own. The proxy is the
 * only way out, and refuses everything because no host is allowed. Other systems have no such namespace.
 */
export const OWN_LOOPBACK = process.platform === 'linux';

/** Codex sets these. Programs that obey them would send requests for the command's own servers to the proxy. */
const PROXY_VARIABLES = [
  'HTTP',
  'HTTPS',
  'ALL',
  'WS',
  'WSS',
  'FTP',
  'NPM_CONFIG',
  'NPM_CONFIG_HTTP',
  'NPM_CONFIG_HTTPS',
]
  .flatMap((kind) => [`${kind}_PROXY`, `${kind.toLowerCase()}_proxy`])
  .concat('NODE_USE_ENV_PROXY');

/** All paths are real, and exist. */
export interface SandboxRules {
  readonly cwd: string;
  readonly readable: readonly string[];
  readonly writable: readonly string[];
  /** Exceptions inside `cwd`. */
  readonly readOnly: readonly string[];
  /** Like `readOnly`, and the folders above them cannot be renamed, so nothing else can take their place. */
  readonly pinned: readonly string[];
  /** Exceptions to `readable`. */
  readonly hidden: readonly string[];
}

/** The files that the sandbox itself is made of. A command that could change them could escape it. */
export function codexFiles(options: CodexOptions): string[] {
  if (!options.binary) return [pinnedFolder()];
  try {
    // Its bubblewrap is used with any binary.
    return [resolve(options.binary), pinnedFolder()];
  } catch {
    // A bundled app may have only the binary that it names.
    return [resolve(options.binary)];
  }
}

/** The pinned binary has its helper programs in folders beside its own. */
function pinnedFolder(): string {
  return dirname(dirname(codexBinary()));
}

/** The bubblewrap that comes with the pinned Codex for Linux. */
export function bubblewrap(): string {
  return join(pinnedFolder(), 'codex-resources', 'bwrap');
}

/**
 * Makes the home in which Codex runs a sandbox, and returns its path. It is empty, as the user's settings could widen the
 * sandbox, and Codex puts a home's `.env` into the environment.
 */
export async function sandboxHome(options: CodexOptions): Promise<string> {
  const home = join(await workFolder(options), 'sandbox');
  await mkdir(join(home, 'mounts'), { recursive: true });
  return home;
}

/**
 * The arguments to put before a command so that it runs in Codex's sandbox, and the variables they need. Each command gets a
 * Codex process of its own, which ends the sandbox and tidies up when its group gets SIGTERM.
 *
 * With the network `own`, the command has no way out to any other. With `given`, Codex leaves sockets alone, so the caller
 * must have confined them.
 */
export async function sandboxPrefix(options: CodexOptions, rules: SandboxRules, network: 'own' | 'given') {
  const { cwd, readable, writable, readOnly, pinned, hidden } = rules;
  const home = await sandboxHome(options);
  const hasProxy = network === 'own' && OWN_LOOPBACK;
  const grant = (right: string) => (path: string) => [path, right] as const;
  const closed = writable.includes(cwd) ? [...pinned, ...hidden].filter((path) => path.startsWith(`${cwd}/`)) : [];
  // Renaming a parent folder would get around a read-only path. A folder that has its own rule cannot be renamed.
  const parents = closed
    .flatMap((path) => foldersBetween(cwd, path))
    .filter((folder) => ![...closed, ...readOnly].some((path) => `${folder}/`.startsWith(`${path}/`)));
  // A later rule for a path takes the place of an earlier one.
  const access = new Map([
    ...[':minimal', ...readable, ...readOnly, ...pinned].map(grant('read')),
    ...[...writable, ...parents].map(grant('write')),
    ...hidden.map(grant('deny')),
  ]);
  // A profile in the settings would take a path with `[` or `*` for a pattern. This form takes each path as it is.
  const state = {
    permissionProfile: {
      type: 'managed',
      file_system: {
        type: 'restricted',
        entries: [...access].map(([path, right]) => ({ path: pathOf(path), access: right })),
      },
      network: OWN_LOOPBACK ? 'enabled' : 'restricted',
    },
    sandboxCwd: pathToFileURL(cwd).href,
  };
  const profile = `permissions.${PROFILE}={filesystem={":minimal"="read"},network={enabled=${OWN_LOOPBACK}}}`;
  const settings = processFlags({ default_permissions: PROFILE });
  const flags = [...settings, '-c', `features.network_proxy=${hasProxy}`, '-c', profile];
  const withoutProxy = ['/usr/bin/env', ...PROXY_VARIABLES.flatMap((name) => ['-u', name])];
  return {
    words: [
      codexBinary(options),
      ...flags,
      'sandbox',
      '--sandbox-state-json',
      JSON.stringify(state),
      '--',
      ...(hasProxy ? withoutProxy : []),
    ],
    // In its temporary folder, Codex counts which sandboxes use each placeholder. No command may be able to write there.
    env: { CODEX_HOME: home, TMPDIR: join(home, 'mounts') },
  };
}

function pathOf(path: string) {
  if (path === '/') return { type: 'special', value: { kind: 'root' } };
  return path === ':minimal' ? { type: 'special', value: { kind: 'minimal' } } : { type: 'path', path };
}

function foldersBetween(top: string, path: string): string[] {
  const parent = dirname(path);
  return parent.length > top.length ? [parent, ...foldersBetween(top, parent)] : [];
}
