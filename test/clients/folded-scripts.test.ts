import { join } from 'node:path';
import { Chat } from '@ai-sdk/react';
import { validateUIMessages } from 'ai';
import { expect, onTestFinished, test } from 'vitest';
import { chatTransport, questionOf, scriptOf } from '../../src/ai-sdk/index.js';
import { tool } from '../../src/index.js';
import { createHandler } from '../../src/server/index.js';
import { script } from '../../src/testing/index.js';
import { askUser } from '../../src/tools/index.js';
import { heldTool, openOn, startModel } from '../support/harness.js';
import { TOKEN } from '../support/server.js';
import { choose, startEditor } from './acp-editor.js';

function chatOn(runtime) {
  const handler = createHandler(runtime, { token: TOKEN });
  async function direct(url, init) {
    const response = await handler(new Request(url, init));
    return new Response(response.body?.pipeThrough(new TransformStream(), { signal: init.signal }), response);
  }
  const transport = chatTransport({ url: 'http://localhost', token: TOKEN, fetch: direct });
  onTestFinished(() => transport.disconnect('chat'));
  const chat = new Chat({ id: 'chat', transport, sendAutomaticallyWhen: transport.hasDecisions });
  const parts = () => chat.messages[1]?.parts ?? [];
  const until = (holds) =>
    new Promise((resolve) => {
      const check = () => holds() && resolve();
      chat['~registerMessagesCallback'](check);
      chat['~registerStatusCallback'](check);
      check();
    });
  return { transport, chat, parts, until };
}

test('an editor sees a script as one call with its code and diffs, and can allow all of its calls', async () => {
  const code = `const write = (path) => tools.write_file({ path, content: 'new' });
    await Promise.allSettled(['a', 'b', 'c'].map(write));
    await write('d');`;
  const editor = await startEditor(await startModel([script(code), 'Finished.']), ['--approve-changes']);
  onTestFinished(async () => void (await editor.quit()));
  const session = await editor.open();
  const prompt = session.prompt('Go.');
  await expect.poll(() => session.calls()[0]?.title, { timeout: 30_000 }).toBe('script (3 calls: 3 open)');
  for (const [index, option] of ['deny', 'allow-all'].entries()) {
    await expect.poll(() => session.questions(), { timeout: 30_000 }).toHaveLength(index + 1);
    session.questions()[index].answer(choose(option));
  }
  expect(await prompt).toBe('end_turn');
  expect(session.questions()).toHaveLength(2);
  const calls = session.calls();
  expect(calls.map(({ status }) => status)).toEqual(['completed', 'failed', 'completed']);
  expect(calls[0].title).toBe('script (4 calls: 3 done, 1 failed)');
  expect(calls[0].content[0].content.text).toBe(`\`\`\`js\n${code}\n\`\`\``);
  const paths = calls[0].content.flatMap(({ path }) => path ?? []);
  expect(paths.sort()).toEqual(['b', 'c', 'd'].map((name) => join(session.cwd, name)));
});

test('useChat sees a script as one part with its counts, and can approve all of its calls', async () => {
  const code = `await Promise.allSettled([1, 2, 3].map((id) => tools.refund({ id })));
    await tools.refund({ id: 4 });
    await tools.build({});`;
  const refund = tool({
    name: 'refund',
    description: 'Pays.',
    input: { type: 'object' },
    approval: true,
    run: () => 'paid',
  });
  const build = heldTool('build', { approval: true });
  const runtime = await openOn(await startModel([script(code), 'Finished.']), { tools: [refund, build.tool] });
  const { transport, chat, parts, until } = chatOn(runtime);

  await chat.sendMessage({ text: 'Go.' });
  expect(parts().map(scriptOf)).toEqual([undefined, parts()[0].toolCallId]);
  await chat.addToolApprovalResponse({ id: parts()[1].approval.id, approved: false });
  await until(() => parts()[2]?.state === 'approval-requested' && chat.status === 'ready');
  await chat.addToolApprovalResponse(transport.forAll({ id: parts()[2].approval.id, approved: true }));
  await until(() => parts()[3]?.state === 'approval-requested' && chat.status === 'ready');
  await chat.addToolApprovalResponse({ id: parts()[3].approval.id, approved: true });
  await until(() => parts()[3].state === 'input-available');
  (await build.started).show('half');
  await until(() => parts()[3].output === 'half');
  await until(() => /^5 calls: 3 done, 1 failed, 1 open\n.+Open: build {} → half$/s.test(parts()[0].output));
  expect(parts()[0]).toMatchObject({ type: 'tool-script', input: { code }, preliminary: true });
  build.finish('built');
  await until(() => chat.status === 'ready');
  expect(parts().map(({ state }) => state)).toEqual([
    'output-available',
    'output-denied',
    'output-available',
    'output-available',
    'done',
  ]);
  await validateUIMessages({ messages: await transport.load('chat') });
});

test('useChat keeps an answer that is given while an earlier one is on its way', async () => {
  const tools = ['refund', 'mail'].map((name) =>
    tool({ name, description: name, input: { type: 'object' }, approval: true, run: () => name }),
  );
  const model = await startModel([script('await Promise.all([tools.refund({}), tools.mail({})]);'), 'Finished.']);
  const { chat, parts, until } = chatOn(await openOn(model, { tools }));
  await chat.sendMessage({ text: 'Go.' });
  const [, first, second] = parts();
  await chat.addToolApprovalResponse({ id: first.approval.id, approved: true });
  await until(() => chat.status === 'submitted');
  await chat.addToolApprovalResponse({ id: second.approval.id, approved: true });
  await expect
    .poll(() =>
      parts()
        .map(({ output, text }) => output ?? text)
        .slice(1),
    )
    .toEqual(['refund', 'mail', 'Finished.']);
});

test("useChat shows a script's questions, and `addToolOutput` answers or declines them", async () => {
  const code = `const ask = (question) => tools.ask_user({ question, choices: ['Main'] });
    return [await ask('Which?'), await ask('Sure?').catch(({ message }) => message)];`;
  const model = await startModel([script(code), ({ results }) => results[0].text]);
  const { chat, parts, until } = chatOn(await openOn(model, { tools: [askUser()], limits: { resultChars: 1000 } }));
  const asking = (text) => parts().find((part) => questionOf(part)?.text === text);
  const answer = async (text, given) => {
    await until(() => asking(text) && chat.status !== 'streaming' && chat.status !== 'submitted');
    await chat.addToolOutput({ tool: 'ask_user', toolCallId: asking(text).toolCallId, ...given });
  };
  await chat.sendMessage({ text: 'Go.' });
  expect(questionOf(asking('Which?'))).toEqual({ text: 'Which?', choices: ['Main'] });
  await validateUIMessages({ messages: chat.messages });
  await answer('Which?', { output: 'x'.repeat(1001) });
  await until(() => chat.status === 'error');
  expect(chat.error.message).toContain('resultChars');
  await answer('Which?', { output: 'Main' });
  await answer('Sure?', { state: 'output-error', errorText: 'No.' });
  await until(() => chat.status === 'ready' && parts().at(-1).text?.includes('["Main","ask_user: No."]'));
  expect(parts().filter(questionOf)).toEqual([]);
});

test("useChat goes on counting a script's other calls when one asks for approval", async () => {
  const [check, refund] = [heldTool('check'), heldTool('refund', { approval: true })];
  const model = await startModel([script('await Promise.all([tools.refund({}), tools.check({})])')]);
  const { chat, parts, until } = chatOn(await openOn(model, { tools: [check.tool, refund.tool] }));
  const sent = chat.sendMessage({ text: 'Go.' });
  await until(() => parts().some(({ state }) => state === 'approval-requested'));
  check.finish('fine');
  await sent;
  expect(parts()[0].output).toContain('2 calls: 1 done, 1 open');
});
