// The folders in the home that package managers and compilers write to.
import { mkdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, isAbsolute, join } from 'node:path';
import { existing } from '../access/paths.js';

interface Cache {
  /** Its usual place in the home. */
  readonly name: string;
  /** The variable that moves it. */
  readonly variable?: string;
  /** These move the parts of it that tools cannot do without, and leave the rest where it can be read. */
  readonly parts?: readonly string[];
}

const CACHES: readonly Cache[] = [
  { name: '.cache', variable: 'XDG_CACHE_HOME', parts: ['GOCACHE', 'PIP_CACHE_DIR', 'UV_CACHE_DIR'] },
  { name: '.npm', variable: 'npm_config_cache', parts: ['npm_config_cache'] },
  { name: 'go', variable: 'GOPATH' },
  { name: '.cargo', variable: 'CARGO_HOME' },
  { name: '.gradle', variable: 'GRADLE_USER_HOME' },
  { name: '.m2' },
];

/** The real paths of the user's cache folders, for a command with this environment. */
export function cacheFolders(env: NodeJS.ProcessEnv): string[] {
  try {
    // Some tools write here whatever the variables say, and only a folder that exists can be mounted on.
    if (process.platform === 'linux') mkdirSync(join(env.HOME ?? homedir(), '.cache'), { mode: 0o700 });
  } catch {
    // It exists, or the home is not writable.
  }
  return CACHES.flatMap((cache) => placeOf(cache, env));
}

/** The variables that send tools to `temporary` for each cache that the sandbox has no folder of its own for. */
export function cacheVariables(env: NodeJS.ProcessEnv, replaced: readonly string[], temporary: string) {
  const moved = CACHES.flatMap((cache) => {
    const { variable, parts = [] } = cache;
    const [place] = placeOf(cache, env);
    if (place === undefined) return [...parts, ...(variable ? [variable] : [])];
    return replaced.includes(place) ? [] : parts;
  });
  return Object.fromEntries(moved.map((variable) => [variable, join(temporary, '.cache', variable.toLowerCase())]));
}

function placeOf({ name, variable }: Cache, env: NodeJS.ProcessEnv): string[] {
  const [given = ''] = (variable && env[variable]?.split(delimiter)) || [];
  return existing([isAbsolute(given) ? given : join(env.HOME ?? homedir(), name)]);
}
