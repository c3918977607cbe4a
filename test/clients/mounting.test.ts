import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ROOT, startCommand } from '../support/command.js';
import { startModel } from '../support/harness.js';
import { RELEASE, versionsOf } from '../support/released-programs.js';
import { framesOf } from '../support/server.js';

const TENANT_KEYS = JSON.stringify({ 'acme-key': 'acme', 'rival-key': 'rival' });
const example = (name: string) => join(ROOT, 'examples/mount', name);

/** Sends a body, reads a stream that stays open, and is refused as another tenant and as nobody. */
async function converse(base: string, send: (request: Request) => Promise<Response>) {
  const request = (method, path, key, body?) => {
    const headers = { Authorization: `Bearer ${key}`, 'Content-Type': 'application/json' };
    return send(new Request(`${base}v1/conversations/a%2Fb${path}`, { method, headers, body }));
  };
  expect(await (await request('PUT', '', 'acme-key')).json()).toMatchObject({ id: 'a/b', context: { tenant: 'acme' } });
  expect((await request('POST', '/messages', 'acme-key', '{"text":"Hi."}')).status).toBe(202);
  let second: unknown;
  for await (const { box } of framesOf(await request('GET', '/events?after=1', 'acme-key'))) {
    second = box?.contents;
    if (second) break;
  }
  expect(second).toBe('Hello.');
  expect((await request('GET', '', 'rival-key')).status).toBe(404);
  expect((await request('GET', '', 'no-key')).status).toBe(401);
}

const MOUNTS = ['hono', 'express'].flatMap((name) =>
  versionsOf(`mount/${name}.js`, 'mount/handler.js').map((version) => [name, ...version]),
);

test.each(MOUNTS)('the handler works as %s mounts it (%s)', async (_name, _version, main) => {
  const app = startCommand(await startModel(['Hello.']), [], { main, env: { PORT: '0', TENANT_KEYS } });
  const [, base] = await app.printed(/(http:\S+)\n/);
  await converse(base, fetch);
});

test('the handler works in the Next.js route of 0.1.0', async () => {
  const model = await startModel(['Hello.']);
  const library = await vi.importActual('meanwhile-codex');
  const runtime = await library.open({ data: model.data, codex: model.codex });
  vi.doMock('meanwhile-codex', () => ({ ...library, open: async () => runtime }));
  vi.stubEnv('TENANT_KEYS', TENANT_KEYS);
  onTestFinished(async () => {
    vi.unstubAllEnvs();
    await runtime.close();
  });
  const route = await import(join(RELEASE, 'examples/mount/next-route.js'));
  await converse('http://localhost:3000/agent/', (request) => route[request.method](request));
});

test('the manual shows the handler of these examples as it is', async () => {
  const manual = await readFile(join(ROOT, 'docs/server.md'), 'utf8');
  expect(manual).toContain(await readFile(example('handler.js'), 'utf8'));
});
