import { expect, onTestFinished, test } from 'vitest';
import { Session } from '../../src/acp/session.js';
import { call, calls } from '../../src/testing/index.js';
import { heldTool, outline, setUp, stateOf } from '../support/harness.js';

test('after a cancel, a result does not let the model make its next call, and the next prompt has the result', async () => {
  const [build, deploy] = [heldTool('build'), heldTool('deploy')];
  const reply = ({ message }) => (message?.includes('Well?') ? 'Heard.' : calls([call(message ? 'build' : 'deploy')]));
  const { model, runtime, chat } = await setUp(reply, { tools: [build.tool, deploy.tool] });
  const boxCount = async () => (await runtime.describe('chat')).boxCount;
  const editor = { gone: new AbortController().signal, update() {} };
  const session = new Session({ chat, warnings: [], boxCount, close: async () => {} }, editor);
  onTestFinished(() => session.close());
  await session.replay();
  const prompt = session.prompt([{ type: 'text', text: 'Build and deploy.' }]);
  await build.started;
  await stateOf(chat, 'waiting');

  await session.cancel();
  expect(await prompt).toBe('cancelled');
  build.finish('All built.');
  await stateOf(chat, 'quiet');
  expect(deploy.runs).toEqual([]);
  expect(outline(await chat.boxes())).toContain('Tool Result: ok All built.');

  expect(await session.prompt([{ type: 'text', text: 'Well?' }])).toBe('end_turn');
  expect(JSON.stringify(model.requests.at(-1))).toContain('All built.');
});
