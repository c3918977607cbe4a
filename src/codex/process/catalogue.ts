import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { statSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { z } from 'zod';
import { messageOf } from '../../base/errors.js';
import type { ModelChoice } from '../../interface/models.js';
import { CodexError } from '../errors.js';
import { type CodexOptions, codexBinary, codexEnv, codexHome } from './binary.js';
import { allowedEffort, MODEL_OVERRIDES, processFlags } from './lockdown.js';

/** How long the first thread waits for the list of the plan's models. */
const PLAN_WAIT_MS = 3000;

const size = z.number().nullish();
const Listing = z.looseObject({
  models: z.array(
    z.looseObject({
      slug: z.string(),
      visibility: z.string().nullish(),
      priority: z.number().nullish(),
      description: z.string().nullish(),
      default_reasoning_level: z.string().nullish(),
      supported_reasoning_levels: z.array(z.looseObject({ effort: z.string() })).nullish(),
      context_window: size,
      max_context_window: size,
    }),
  ),
});

type Listing = z.infer<typeof Listing>;

/** Codex's own list of models, locked down, in a file that Codex can be pointed at. */
export interface Catalogue {
  readonly path: string;
  readonly models: Listing['models'];
  /** Those that a user is offered, in Codex's order. */
  readonly choices: readonly ModelChoice[];
  /** The one that Codex takes when nobody names a model. */
  readonly defaultModel: string | undefined;
  /** The context window of each model, and the most that a user's setting can raise it to, in tokens. */
  readonly windows: ReadonlyMap<string, { readonly usual?: number | null; readonly most?: number | null }>;
}

/** Runs Codex once and returns what it printed. */
export async function runCodex(options: CodexOptions, args: readonly string[], signal?: AbortSignal): Promise<string> {
  const binary = codexBinary(options);
  const settings = { env: codexEnv(options), maxBuffer: 64 << 20, timeout: 30_000, windowsHide: true, signal };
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

export function unwritable(cause: unknown): never {
  throw new CodexError('codex_refused', `The Codex home must be a writable folder: ${messageOf(cause)}`, { cause });
}

async function listModels(options: CodexOptions, flags: readonly string[], signal?: AbortSignal): Promise<Listing> {
  const output = await runCodex(options, ['debug', 'models', ...flags], signal);
  try {
    return Listing.parse(JSON.parse(output));
  } catch (cause) {
    throw new CodexError('codex_protocol', 'Codex listed its models in a form that this release does not know.', {
      cause,
    });
  }
}

/** The models that come with Codex. Listing them uses no network. */
export async function writeCatalogue(options: CodexOptions): Promise<Catalogue> {
  const folder = await workFolder(options);
  return store(folder, await listModels(options, ['--bundled']));
}

/** The models of the signed-in user's plan, or `bundled` if Codex cannot list them in time. */
export async function planCatalogue(
  options: CodexOptions,
  bundled: Catalogue,
  signal: AbortSignal,
): Promise<Catalogue> {
  // If this takes too long, it is not killed: it may be storing a renewed login, and it caches its answer for the next start.
  const plan = await Promise.race([
    listModels(options, [], signal).catch(() => undefined),
    sleep(PLAN_WAIT_MS, undefined, { ref: false }),
  ]);
  if (!plan?.models.length) return bundled;
  // Bundled models outside the plan stay listed, so that they are locked down if the user names one. They are hidden,
  // so that none becomes the default.
  const others = bundled.models
    .filter(({ slug }) => !plan.models.some((model) => model.slug === slug))
    .map((model) => ({ ...model, visibility: 'hide' }));
  return store(dirname(bundled.path), { ...plan, models: [...plan.models, ...others] });
}

async function store(folder: string, listing: Listing): Promise<Catalogue> {
  const models = listing.models.map((model) => ({ ...model, ...MODEL_OVERRIDES }));
  const text = JSON.stringify({ ...listing, models });
  // Named by content and renamed into place, as other processes may be reading or writing it.
  const path = join(folder, `models-${createHash('sha256').update(text).digest('hex').slice(0, 16)}.json`);
  // The size is compared, because a write to a disk that fills up can end early without an error.
  if (statSync(path, { throwIfNoEntry: false })?.size !== Buffer.byteLength(text)) {
    await import('../../write-whole.js')
      .then(({ writeWhole }) => writeWhole(path, text, { fsync: false }))
      .catch(unwritable);
  }
  const sizes = models.map(
    ({ slug, context_window: usual, max_context_window: most }) => [slug, { usual, most }] as const,
  );
  const choices = models
    .filter(({ visibility }) => visibility === 'list')
    .sort((a, b) => (a.priority ?? 0) - (b.priority ?? 0))
    .map(choiceOf);
  return { path, models, choices, defaultModel: choices[0]?.model, windows: new Map(sizes) };
}

function choiceOf(entry: Listing['models'][number]): ModelChoice {
  const { slug, description, default_reasoning_level: defaultEffort, supported_reasoning_levels: levels } = entry;
  const efforts = (levels ?? []).map(({ effort }) => effort).filter((effort) => allowedEffort(effort) === effort);
  return { model: slug, ...(description && { description }), efforts, ...(defaultEffort && { defaultEffort }) };
}
