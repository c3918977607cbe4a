import { expect, test } from 'vitest';
import { script } from '../../src/testing/index.js';
import { eventOf, setUp } from '../support/harness.js';
import { noted } from '../support/scripts.js';

test('a script can tell an approval that has expired from one that a person has denied', async () => {
  const tools = [
    noted('hurried', undefined, { approval: true, approvalTimeoutMs: 1 }).tool,
    noted('patient', undefined, { approval: true }).tool,
  ];
  const code = `const why = ({ ending, expired }) => \`\${ending}:\${expired}\`;
    return [await tools.hurried({}).catch(why), await tools.patient({}).catch(why)].join(' ');`;
  const { chat, model } = await setUp([script(code), 'Done.'], { tools });
  await chat.send('Go.');
  const { callId } = await eventOf(chat, ({ type, name }) => type === 'approval' && name === 'patient');
  await chat.decide(callId, false);
  await chat.settled();
  expect(model.requests[1].results[0].text).toContain('denied:true denied:undefined');
});
