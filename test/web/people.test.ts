import { afterAll, expect, test } from 'vitest';
import { z } from 'zod';
import { agent, subagent } from '../../src/index.js';
import { askUser, mcpTools } from '../../src/tools/index.js';
import { everything } from '../support/mcp.js';
import { callMessage, noted, scriptMessage, scriptWriter } from '../support/scripts.js';
import { TOKEN } from '../support/server.js';
import { openTab, shareServer, violationsIn } from './support.js';

const refund = noted('refund', () => 'paid', {
  input: z.object({ id: z.union([z.string(), z.number()]), usd: z.int().max(1000) }),
  approval: true,
});
const mcp = await mcpTools({ s: everything });
afterAll(() => mcp.close());
const helper = subagent(agent({ name: 'helper', tools: [askUser()] }));
const server = shareServer(scriptWriter, { tools: [refund.tool, askUser(), helper, mcp] });

async function start(id, message) {
  const chat = await server.runtime.conversation(id);
  await chat.send(message);
  return { chat, ...(await openTab(server.url, `token=${TOKEN}&conversation=${id}`)) };
}

test('an input is edited a field at a time, and a refused edit stays to be mended', async () => {
  const { chat, page, button, shows } = await start(
    'edit',
    callMessage('refund', { id: '9007199254740993', usd: 900 }),
  );
  await button('Edit').click();
  const amount = page.getByRole('textbox', { name: 'usd' });
  for (const [typed, refusal] of [
    ['six', 'usd must be JSON'],
    ['9007199254740993', '9007199254740993 would be rounded'],
  ]) {
    await amount.fill(typed);
    await button('Approve as edited').press('Enter');
    await page.getByText(refusal).waitFor();
  }
  expect(await violationsIn(page)).toEqual([]);
  await amount.fill('600');
  await page.getByRole('textbox', { name: 'Reason' }).press('Enter');
  await button('Approve as edited').press('Enter');
  await shows('Approved · Edited');
  await chat.settled();
  expect(refund.runs.map(({ input }) => input)).toEqual([{ id: '9007199254740993', usd: 600 }]);
});

test("the model's question, that of a sub-agent's script and an MCP server's form are answered", async () => {
  const question = { question: 'Which <b>account</b>?', choices: ['Main', 'Savings'] };
  const { chat, page, messages, button } = await start('ask', callMessage('ask_user', question));
  const reply = async () => chat.settled().then(async () => (await chat.boxes()).at(-1).contents);
  await page.getByText('A question waits for you').waitFor();
  await page.getByRole('form', { name: 'Question' }).getByText(question.question).waitFor();
  expect([await messages.locator('b').count(), await violationsIn(page)]).toEqual([0, []]);
  await button('Savings').press('Enter');
  expect(await reply()).toBe('Savings');

  await chat.send(callMessage('helper', { task: scriptMessage(`return tools.ask_user({ question: 'Why?' })`) }));
  const why = page.getByRole('form', { name: 'Question' }).filter({ hasText: 'Why?' });
  await why.getByRole('textbox', { name: 'Your answer' }).fill('It was late.');
  await page.keyboard.press('Enter');
  expect(await reply()).toContain('It was late.');

  await chat.send(callMessage('s__trigger-elicitation-request'));
  await page.getByRole('textbox', { name: /legal name/ }).fill('Plum');
  await page.getByRole('textbox', { name: /^Integer/ }).fill('7');
  await page.getByRole('combobox', { name: /^Boolean/ }).selectOption('No');
  expect(await violationsIn(page)).toEqual([]);
  await button('Answer').press('Enter');
  expect(await reply()).toMatch(/Name: Plum\n- Agreed to terms: false[\s\S]*Integer: 7/);
});
