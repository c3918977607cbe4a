// Stands in for the model: it does what the instructions of the two agents ask for.
import { call, calls, script, usage } from 'meanwhile-codex/testing';

const MORNING = `
const invoices = await tools.list_invoices({});
for (const { id, usd, paidUsd } of invoices) {
  if (paidUsd === usd) await tools.close_invoice({ id, note: 'Paid in full.' });
}

async function refund(id, usd) {
  const { refundedUsd } = await tools.refund({ id, usd });
  return { close: true, note: 'Refunded $' + refundedUsd + '.' };
}

async function writeOff(id, usd) {
  const question = id + ' is $' + usd + ' short. What should I do?';
  const answer = await tools.ask_user({ question, choices: ['Write it off', 'Keep it open'] });
  return answer === 'Write it off' ? { close: true, note: 'Wrote off $' + usd + '.' } : { close: false, note: answer };
}

const odd = invoices.filter(({ usd, paidUsd }) => paidUsd !== usd);
const notes = await Promise.all(odd.map(async ({ id, usd, paidUsd }) => {
  const work = paidUsd > usd ? refund(id, paidUsd - usd) : writeOff(id, usd - paidUsd);
  const { close, note } = await work.catch((error) => ({ close: false, note: error.message }));
  if (close) await tools.close_invoice({ id, note });
  return id + ': ' + note;
}));
return ['Checked ' + invoices.length + ' invoices.', ...notes].join(' ');`;

/** The result of a script has an account of its calls, and then quotes what it returned. */
const returned = ({ text }) => text.split('Returned:\n> ').at(-1);

function reply({ message, results }) {
  if (results.length > 0) return results.map(returned).join('\n');
  if (message === 'Go through the open invoices.') return script(MORNING);
  if (message === 'Send the bills.') return calls([call('send_bills', {})]);
  return 'I am a scripted model, and know only the morning run and the bills.';
}

/** Every response costs 5,000 tokens, so that a bill is easy to check. */
export const respond = (request) => [reply(request), usage(4500, { output: 500 })];
