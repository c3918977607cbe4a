import { execFile } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';
import { ROOT } from '../support/command.js';
import { TOKEN } from '../support/server.js';
import { sharedServer } from './support.js';

const server = await sharedServer();
const run = promisify(execFile);

async function folderWith(files) {
  const folder = await mkdtemp(join(tmpdir(), 'meanwhile-client-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  for (const [name, text] of Object.entries(files)) await writeFile(join(folder, name), text);
  return folder;
}

test('it bundles for browsers, is small, and lets its process end without being closed', async () => {
  const { outputFiles, metafile } = await build({
    stdin: { contents: "export * from 'meanwhile-codex/client';", resolveDir: ROOT },
    bundle: true,
    minify: true,
    format: 'esm',
    platform: 'browser',
    write: false,
    metafile: true,
  });
  const [{ text }] = outputFiles;
  const packages = Object.keys(metafile.inputs).flatMap((path) => /node_modules\/([^/]+)/.exec(path)?.[1] ?? []);
  expect(new Set(packages)).toEqual(new Set(['eventsource-parser']));
  expect(text).not.toMatch(/\b(?:Buffer|process|require)[.(]/);
  expect(gzipSync(text).length).toBeLessThan(20_000);

  const folder = await folderWith({
    'client.mjs': text,
    'main.mjs': `import { connect } from './client.mjs';
      const chat = await connect({ url: '${server.url}', token: '${TOKEN}', timeoutMs: 600_000 }).conversation('chat');
      console.log(await chat.ask('hello'), chat.status().state);
      for await (const event of chat.events()) break;`,
  });
  expect(await run(process.execPath, [join(folder, 'main.mjs')])).toEqual({ stdout: 'Echo hello quiet\n', stderr: '' });
});

test("its types compile in a browser project, and load none of Node's", async () => {
  const compilerOptions = { strict: true, noEmit: true, module: 'preserve', lib: ['es2022', 'dom'], types: [] };
  const folder = await folderWith({
    'tsconfig.json': JSON.stringify({ compilerOptions }),
    'main.ts': `import { connect, type RuntimeApi } from ${JSON.stringify(join(ROOT, 'dist/client/index.js'))};
      const runtime: RuntimeApi = connect({ url: '/agent', fetch });
      const chat = await runtime.conversation('chat');
      export const reply: string = await chat.ask('Hello');
      // @ts-expect-error
      await chat.ask('Hello', { wait: 'never' });`,
  });
  const { stdout } = await run(join(ROOT, 'node_modules/.bin/tsc'), ['-p', folder, '--listFiles']).catch(
    (error) => error,
  );
  expect(stdout).toContain('dist/client/index.d.ts');
  expect(stdout).not.toMatch(/error TS|@types\/node/);
});
