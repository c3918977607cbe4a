import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { MAIN, ROOT } from '../support/command.js';
import { startModel } from '../support/harness.js';
import { newFolder } from './acp-editor.js';

// acpx has no telemetry and no update check. Without `--agent`, it would download an agent of its own.
const ACPX = join(ROOT, 'node_modules/acpx/dist/cli.js');

test('acpx makes a session, sets its model, sends a prompt and lists it', async () => {
  const model = await startModel(({ model: name }) => `This is ${name}.`);
  const [home, cwd] = [await newFolder(model), await newFolder(model)];
  const env = { PATH: process.env.PATH, HOME: home, CODEX_HOME: model.codex.home, MEANWHILE_DATA: model.data };
  const agent = `${JSON.stringify(process.execPath)} ${JSON.stringify(MAIN)} acp`;
  const acpx = async (format: string, ...args: string[]) => {
    // The process that takes prompts must outlive the wait for the first one. Closing the session ends it.
    const flags = ['--agent', agent, '--format', format, '--ttl', '30'];
    return (await promisify(execFile)(process.execPath, [ACPX, ...flags, ...args], { cwd, env })).stdout;
  };

  await acpx('quiet', 'sessions', 'new');
  await acpx('quiet', 'set', 'model', 'gpt-5.5');
  expect(await acpx('quiet', 'prompt', 'Who is this?')).toBe('This is gpt-5.5.\n');
  const { sessions } = JSON.parse(await acpx('json', 'sessions', 'list'));
  expect(sessions).toMatchObject([{ cwd, title: 'Who is this?' }]);
  await acpx('quiet', 'sessions', 'close');
});
