import { resolve } from 'node:path';

/** What this process keeps on disk or runs from it. The standard tools protect these without being told of them. */
export interface HostPaths {
  /** The data folders of the runtimes that it has opened. */
  readonly data: Set<string>;
  /** Codex homes, and the folders of sign-ins to MCP servers. */
  readonly secrets: Set<string>;
  /** Modules and programs that run outside the sandbox. */
  readonly code: Set<string>;
}

// A registered symbol, since the command and a user's module may each have loaded a copy of this package.
const PATHS = Symbol.for('meanwhile.host-paths');

/** A path stays listed after its runtime has closed, because the next start will use it again. */
export function hostPaths(): HostPaths {
  const shared = globalThis as { [PATHS]?: HostPaths };
  shared[PATHS] ??= { data: new Set(), secrets: new Set(), code: new Set() };
  return shared[PATHS];
}

export function addHostPath(kind: keyof HostPaths, path: string): void {
  hostPaths()[kind].add(resolve(path));
}
