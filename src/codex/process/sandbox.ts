import { mkdir } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { type CodexOptions, codexBinary, codexHome } from './binary.js';
import { workFolder } from './catalogue.js';
import { processFlags } from './lockdown.js';

/** What Codex keeps read-only at the top of a writable folder, because programs outside the sandbox obey it. */
export const PROTECTED_NAMES = ['.git', '.codex', '.agents', '.aws'];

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

export interface SandboxRules {
  readonly cwd: string;
  readonly writable: readonly string[];
  /** Exceptions inside `cwd`. */
  readonly readOnly: readonly string[];
  /** What cannot even be read. Each must exist. */
  readonly hidden: readonly string[];
}

/** The files that the sandbox itself is made of. A command that could change them could escape it. */
export function sandboxFiles(options: CodexOptions): string[] {
  // The pinned binary has its helper programs in folders beside its own.
  return [codexHome(options), options.binary ? resolve(options.binary) : dirname(dirname(codexBinary()))];
}

export function loginFiles(options: CodexOptions): string[] {
  return ['auth.json', '.env'].map((name) => join(codexHome(options), name));
}

/**
 * The arguments to put before a command so that it runs in Codex's sandbox with no way out to a network, and the variables they need.
 * Each command gets a Codex process of its own, which ends the sandbox and tidies up when its group gets SIGTERM.
 */
export async function sandboxPrefix(options: CodexOptions, { cwd, writable, readOnly, hidden }: SandboxRules) {
  // An empty home: the user's settings could widen the sandbox, and Codex puts a home's `.env` into the environment.
  const home = join(await workFolder(options), 'sandbox');
  await mkdir(home, { recursive: true });
  const grant = (access: string) => (path: string) => `${JSON.stringify(path)}="${access}"`;
  const closed = [...readOnly, ...hidden.filter((path) => path.startsWith(`${cwd}/`))];
  const files = [
    ...[':root', ...readOnly.filter((path) => !hidden.includes(path))].map(grant('read')),
    // Renaming a parent folder would get around a read-only path. A folder that has its own rule cannot be renamed.
    ...[...new Set([...writable, ...closed.flatMap((path) => foldersBetween(cwd, path))])]
      .filter((folder) => !closed.some((path) => `${folder}/`.startsWith(`${path}/`)))
      .map(grant('write')),
    ...hidden.map(grant('deny')),
  ];
  const profile = `permissions.${PROFILE}={filesystem={${files.join(',')}},network={enabled=${OWN_LOOPBACK}}}`;
  const flags = [...processFlags(), '-c', `features.network_proxy=${OWN_LOOPBACK}`, '-c', profile];
  const withoutProxy = ['/usr/bin/env', ...PROXY_VARIABLES.flatMap((name) => ['-u', name])];
  return {
    words: [codexBinary(options), ...flags, 'sandbox', '-P', PROFILE, '-C', cwd, '--', ...withoutProxy],
    env: { CODEX_HOME: home },
  };
}

function foldersBetween(top: string, path: string): string[] {
  const parent = dirname(path);
  return parent.length > top.length ? [parent, ...foldersBetween(top, parent)] : [];
}
