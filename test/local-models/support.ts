import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { vi } from 'vitest';
import { z } from 'zod';
import { tool } from '../../src/index.js';
import { startModel } from '../support/harness.js';
import { blocksOf } from '../support/manual.js';
import { freePort } from '../support/postgres-server.js';
import { writeTinyModel } from './tiny-model.js';

export const weather = tool({
  name: 'weather',
  description: 'The weather in a city.',
  input: z.object({ city: z.string() }),
  run: ({ city }) => `Sleet in ${city}.`,
});

export const prose = (words: number) => 'the quick brown fox '.repeat(words / 4);
/** It takes three times the tokens that its size suggests. */
export const digits = (count: number) => '1234567890'.repeat(count / 10);

export function isMissing(program: string): boolean {
  const missing = !process.env.PATH.split(delimiter).some((folder) => existsSync(join(folder, program)));
  if (missing && process.env.CI) throw new Error(`${program} is not installed, and under CI its tests must run.`);
  return missing;
}

/** Runs a server on loopback, in a throwaway home that has `tiny.gguf` and `files`, and with no variable but those given. */
export async function startProgram(program: string, { args, env = () => ({}), files = {}, readyAt }) {
  const home = await mkdtemp(join(tmpdir(), 'meanwhile-local-'));
  await writeTinyModel(join(home, 'tiny.gguf'));
  for (const [name, text] of Object.entries<string>(files)) await writeFile(join(home, name), text);
  const port = await freePort();
  const options = { cwd: home, env: { PATH: process.env.PATH, HOME: home, ...env(port) } };
  const child = spawn(program, args(port), options);
  const server = {
    url: `http://127.0.0.1:${port}`,
    options,
    log: '',
    async stop() {
      child.kill();
      await closed;
      await rm(home, { recursive: true, force: true });
    },
  };
  const closed = once(child, 'close');
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding('utf8').on('data', (text) => (server.log += text));
  const isReady = async () => {
    if (!(await fetch(server.url + readyAt).catch(() => undefined))?.ok) throw new Error(`Not ready:\n${server.log}`);
  };
  await vi.waitFor(isReady, { timeout: 40_000 }).catch(async (error) => {
    await server.stop();
    throw error;
  });
  return server;
}

/** A throwaway Codex home with these settings, and a data folder. */
export async function homeWith(config: string, env = {}) {
  const { codex, data } = await startModel([]);
  await writeFile(join(codex.home, 'config.toml'), config);
  return { codex: { ...codex, env }, data };
}

/** The `config.toml` that the manual gives for this provider. */
export async function recipe(provider: string): Promise<string> {
  const blocks = await blocksOf('docs/local-models.md');
  return blocks.find(({ code }) => code.includes(`model_provider = "${provider}"`)).code;
}

export const providerAt = (url: string, more = '') => `model = "tiny"
model_provider = "local"
${more}
[model_providers.local]
name = "local"
base_url = "${url}/v1"
`;

export const checkpointsIn = (boxes) => boxes.filter(({ hiddenType }) => hiddenType?.includes('checkpoint'));
