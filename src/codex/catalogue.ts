import { execFile } from 'node:child_process';
import { createHash, randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { z } from 'zod';
import { messageOf } from '../boxes/errors.js';
import { type CodexOptions, codexBinary, codexEnv, codexHome } from './binary.js';
import { CodexError } from './errors.js';
import { MODEL_OVERRIDES, processFlags } from './lockdown.js';

const size = z.number().nullish();
const Bundled = z.looseObject({
  models: z.array(z.looseObject({ slug: z.string(), context_window: size, max_context_window: size })),
});

/** Codex's own list of models, locked down, in a file that Codex can be pointed at. */
export interface Catalogue {
  readonly path: string;
  /** The context window of each model, and the most that a user's setting can raise it to, in tokens. */
  readonly windows: ReadonlyMap<string, { readonly usual?: number | null; readonly most?: number | null }>;
}

/** Runs Codex once and returns what it printed. */
export async function runCodex(options: CodexOptions, args: readonly string[]): Promise<string> {
  const binary = codexBinary(options);
  const settings = { env: codexEnv(options), maxBuffer: 64 << 20, timeout: 30_000, windowsHide: true };
  try {
    return (await promisify(execFile)(binary, [...processFlags(), ...args], settings)).stdout;
  } catch (cause) {
    const { code, stderr } = cause as { code?: unknown; stderr?: string };
    const problem = typeof code === 'string' ? 'codex_missing' : 'codex_exited';
    throw new CodexError(problem, `Codex could not be run: ${stderr?.trim().slice(-2000) || messageOf(cause)}`, {
      cause,
    });
  }
}

/** Our folder inside the Codex home: the one place known to be writable, and safe from cleaners of temporary files. */
export async function workFolder(options: CodexOptions): Promise<string> {
  const folder = join(codexHome(options), 'meanwhile');
  await mkdir(folder, { recursive: true, mode: 0o700 }).catch(unwritable);
  return folder;
}

function unwritable(cause: unknown): never {
  throw new CodexError('codex_refused', `The Codex home must be a writable folder: ${messageOf(cause)}`, { cause });
}

function readBundled(output: string): z.infer<typeof Bundled> {
  try {
    return Bundled.parse(JSON.parse(output));
  } catch (cause) {
    throw new CodexError('codex_protocol', 'Codex listed its models in a form that this release does not know.', {
      cause,
    });
  }
}

export async function writeCatalogue(options: CodexOptions): Promise<Catalogue> {
  const folder = await workFolder(options);
  const bundled = readBundled(await runCodex(options, ['debug', 'models', '--bundled']));
  const text = JSON.stringify({
    ...bundled,
    models: bundled.models.map((model) => ({ ...model, ...MODEL_OVERRIDES })),
  });
  // Named by content and renamed into place, as other processes may be reading or writing it.
  const path = join(folder, `models-${createHash('sha256').update(text).digest('hex').slice(0, 16)}.json`);
  if (!existsSync(path)) {
    const draft = `${path}.${randomUUID()}`;
    await writeFile(draft, text).catch(unwritable);
    await rename(draft, path).catch(unwritable);
  }
  const sizes = bundled.models.map(
    ({ slug, context_window: usual, max_context_window: most }) => [slug, { usual, most }] as const,
  );
  return { path, windows: new Map(sizes) };
}
