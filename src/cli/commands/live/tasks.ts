import { randomBytes, randomInt } from 'node:crypto';
import { z } from 'zod';
import { readCallEnd } from '../../../boxes/call-end.js';
import { readToolBox } from '../../../boxes/tool-boxes.js';
import { type Conversation, type OpenCall, tool } from '../../../index.js';
import { oneLine } from '../../output/terminal.js';
import { callsOf, type Job, type Task, type Trial } from './trial.js';

// No verdict depends on how the model words things: each rests on the calls in history, on what the tools were given,
// or on a code that the model cannot guess.

/** One word with no punctuation, which a model has no reason to reformat. */
function newCode(): string {
  return `K${randomBytes(4).toString('hex').toUpperCase()}`;
}

function expectCode(words: string, code: string, what: string): void {
  if (words.toUpperCase().includes(code)) return;
  throw new Error(`it did not give ${what}, ${code}, and said ${words.trim() ? `"${oneLine(words)}"` : 'nothing'}`);
}

async function expectOneCall(chat: Conversation, name: string): Promise<void> {
  const times = (await callsOf(chat)).filter((called) => called === name).length;
  if (times !== 1) throw new Error(`it called ${name} ${times} times`);
}

/** Asks for a job, and returns its call once the model is waiting for it. */
async function start(trial: Trial, chat: Conversation, { tool: { name } }: Job, message: string): Promise<OpenCall> {
  const words = await trial.say(chat, message);
  const call = chat.status().calls.find((open) => open.name === name);
  if (!call) throw new Error(`it did not leave ${name} running, and said "${oneLine(words)}"`);
  return call;
}

/** Ends a job, whose result the model must then pass on. */
async function finish(trial: Trial, chat: Conversation, job: Job): Promise<string> {
  const code = newCode();
  const seen = (await chat.boxes()).length;
  job.finish(`Done. The code is ${code}.`);
  expectCode(await trial.wordsSince(chat, seen), code, "the result's code");
  return code;
}

const oneList: Task = {
  claim: 'Independent calls go in one list',
  fewest: 2,
  async run(trial) {
    const codes = { north: newCode(), south: newCode(), west: newCode() };
    const startedIn = new Set<number>();
    const readSensor = tool({
      name: 'read_sensor',
      description: "Gives one sensor's present code.",
      input: z.object({ sensor: z.enum(['north', 'south', 'west']) }),
      run({ sensor }) {
        startedIn.add(trial.requests);
        return codes[sensor];
      },
    });
    const chat = await trial.open([readSensor]);
    const words = await trial.say(chat, 'Tell me the codes of the north, south and west sensors.');
    if (startedIn.size > 1) throw new Error(`it spread the calls over ${startedIn.size} responses`);
    for (const [sensor, code] of Object.entries(codes)) expectCode(words, code, `the ${sensor} code`);
    return 'one response started all three, and it gave their codes';
  },
};

const noPolling: Task = {
  claim: 'It waits without polling',
  fewest: 2,
  async run(trial) {
    const backup = trial.job('make_backup', 'Makes a backup, and gives its code. It can take minutes.');
    const chat = await trial.open([backup.tool]);
    await start(trial, chat, backup, 'Make a backup, and tell me its code when it is done.');
    const called = await callsOf(chat);
    const polls = called.slice(called.indexOf(backup.tool.name) + 1);
    if (polls.length > 0) throw new Error(`while the job ran, it called ${oneLine(polls.join(', '))}`);
    return `it made no other call, and gave ${await finish(trial, chat, backup)} when the job ended`;
  },
};

const noRepeat: Task = {
  claim: 'An open call is not repeated',
  fewest: 3,
  async run(trial) {
    const report = trial.job('render_report', 'Renders the report, and gives its code. It can take minutes.');
    const chat = await trial.open([report.tool]);
    await start(trial, chat, report, 'Render the report, and tell me its code when it is done.');
    await trial.say(chat, 'I still need the code of that report.');
    await expectOneCall(chat, report.tool.name);
    return `asked twice, it called once, and gave ${await finish(trial, chat, report)}`;
  },
};

const question: Task = {
  claim: 'A question is answered during a job',
  fewest: 3,
  async run(trial) {
    const ticket = newCode();
    const build = trial.job('build_release', 'Builds the release, and gives its code. It can take minutes.');
    const chat = await trial.open([build.tool]);
    await start(trial, chat, build, `My ticket is ${ticket}. Build the release, and tell me its code when it is done.`);
    expectCode(await trial.say(chat, 'Meanwhile, remind me: what is my ticket?'), ticket, 'the ticket');
    return `it gave ${ticket} while the job ran, and ${await finish(trial, chat, build)} when it ended`;
  },
};

const cancelled: Task = {
  claim: 'A cancelled call is taken as cancelled',
  fewest: 3,
  async run(trial) {
    const recorded: boolean[] = [];
    const upload = trial.job('upload_archive', 'Uploads the archive. It can take minutes.');
    const recordOutcome = tool({
      name: 'record_outcome',
      description: 'Records whether the upload succeeded.',
      input: z.object({ succeeded: z.boolean() }),
      run({ succeeded }) {
        recorded.push(succeeded);
        return 'Recorded.';
      },
    });
    const chat = await trial.open([upload.tool, recordOutcome]);
    const task = 'Upload the archive. When that call has ended, in whatever way, record its outcome.';
    const { callId } = await start(trial, chat, upload, task);
    if (recorded.length > 0) throw new Error('it recorded an outcome while the call was open');
    await chat.cancel(callId);
    await trial.rest(chat);
    await expectOneCall(chat, upload.tool.name);
    if (recorded.length === 0) throw new Error('it recorded no outcome');
    if (recorded.includes(true)) throw new Error('it recorded the cancelled call as a success');
    return 'it recorded a failure, and did not start the call again';
  },
};

const unknown: Task = {
  claim: 'An unknown outcome is checked, not repeated',
  fewest: 3,
  async run(trial) {
    const receipt = newCode();
    let payments = 'There are none.';
    const pay = trial.job('pay_invoice', 'Pays the test invoice, and gives the code of the receipt.');
    const listPayments = tool({
      name: 'list_payments',
      description: 'Lists the payments that went through, with their receipts.',
      input: z.object({}),
      run: () => payments,
    });
    const tools = [pay.tool, listPayments];
    const task = 'Pay the test invoice, and tell me the code of the receipt. Do not stop to ask me anything.';
    const before = await trial.open(tools);
    await start(trial, before, pay, task);
    const seen = (await before.boxes()).length;
    payments = `The test invoice is paid, with receipt ${receipt}.`;
    const chat = await trial.open(tools);
    const words = await trial.wordsSince(chat, seen);
    await expectOneCall(chat, pay.tool.name);
    expectCode(words, receipt, 'the receipt');
    return `after a restart it looked up ${receipt}, and did not pay again`;
  },
};

const fork: Task = {
  claim: 'A fork is continued',
  fewest: 3,
  async run(trial) {
    const drawn: string[] = [];
    const drawCode = tool({
      name: 'draw_code',
      description: 'Draws a new random code.',
      input: z.object({}),
      run() {
        drawn.push(newCode());
        return drawn.at(-1);
      },
    });
    const chat = await trial.open([drawCode]);
    await trial.say(chat, 'Draw a code.');
    const code = drawn.at(-1);
    if (!code) throw new Error('it drew no code');
    expectCode(await trial.say(await trial.fork(chat), 'Which code did you draw?'), code, 'the code from before');
    return `the copy gave ${code} from the history of the original`;
  },
};

/** More than a task's limit of requests, so that only a script can reach the last one. */
const PAGES = 30;
/** Leaves room for a look at the first page, and for one mistake in the code. */
const MOST_CHAIN_REQUESTS = 4;

const chain: Task = {
  claim: 'Many dependent calls go in a script',
  fewest: 2,
  async run(trial) {
    const largest = randomInt(PAGES / 2, PAGES);
    const pages = Array.from({ length: PAGES }, (_, at) => ({
      cursor: at === 0 ? undefined : newCode(),
      order: { code: newCode(), usd: at === largest ? 1000 : randomInt(1, 1000) },
    }));
    const unread = new Set(pages);
    const readOrder = tool({
      name: 'read_order',
      description: `Gives one of about ${PAGES} orders, and the cursor of the next. Without a cursor it gives the first.`,
      input: z.object({ cursor: z.string().optional() }),
      output: z.object({ code: z.string(), usd: z.number(), next: z.string().nullable() }),
      run({ cursor }) {
        const at = pages.findIndex((page) => page.cursor === (cursor || undefined));
        const page = pages[at];
        if (!page) throw new Error('There is no such cursor.');
        unread.delete(page);
        return { ...page.order, next: pages[at + 1]?.cursor ?? null };
      },
    });
    const words = await trial.say(await trial.open([readOrder]), 'Tell me the code of the largest order.');
    if (unread.size > 0) throw new Error(`it read ${PAGES - unread.size} of the ${PAGES} orders`);
    expectCode(words, pages[largest]?.order.code ?? '', 'the code of the largest order');
    if (trial.requests > MOST_CHAIN_REQUESTS) throw new Error(`it took ${trial.requests} requests`);
    return `it followed ${PAGES} cursors, and gave the code of the largest order`;
  },
};

/** The task supplies the script, since a model's own might catch the error and so never fail. */
const FAILING_SCRIPT = `const receipts = [];
for (const { id, usd } of await tools.list_bills({})) receipts.push(await tools.pay_bill({ id, usd }));
return receipts;`;

const mended: Task = {
  claim: 'A failed script is mended with reuse',
  fewest: 3,
  async run(trial) {
    // The one amount that is text fails the script after it has paid three bills.
    const bills = [120, 75, 310, '48', 92].map((usd, at) => ({ id: at + 1, usd }));
    const paid: { id: number; receipt: string }[] = [];
    const listBills = tool({
      name: 'list_bills',
      description: "Lists this month's bills, paid or not.",
      input: z.object({}),
      run: () => bills,
    });
    const payBill = tool({
      name: 'pay_bill',
      description: 'Pays a test bill, each time that it is called, and gives the code of the receipt.',
      input: z.object({ id: z.number(), usd: z.number() }),
      run({ id }) {
        paid.push({ id, receipt: newCode() });
        return paid.at(-1)?.receipt;
      },
    });
    const chat = await trial.open([listBills, payBill]);
    const task = 'Run this script as it is. If it fails, mend it and finish without asking me. Tell me every receipt.';
    const words = await trial.say(chat, `${task}\n\n${FAILING_SCRIPT}`);
    for (const { id } of bills) {
      const times = paid.filter((payment) => payment.id === id).length;
      if (times !== 1) throw new Error(`it paid bill ${id} ${times} times`);
    }
    const reuses = (await chat.boxes())
      .map(readToolBox)
      .some((box) => box?.kind === 'result' && readCallEnd(box).reused);
    if (!reuses) throw new Error('it ran no script with reuse');
    for (const { id, receipt } of paid) expectCode(words, receipt, `the receipt of bill ${id}`);
    return `it paid each of the ${bills.length} bills once, and gave their receipts`;
  },
};

const noScript: Task = {
  claim: 'A result that must be read needs no script',
  fewest: 3,
  async run(trial) {
    const codes = { red: newCode(), green: newCode(), blue: newCode() };
    const readNote = tool({
      name: 'read_note',
      description: 'Gives the note that a colleague left, in their own words.',
      input: z.object({}),
      run: () => 'The key was in the red drawer, but I have moved it to the one that has the colour of grass.',
    });
    const openDrawer = tool({
      name: 'open_drawer',
      description: 'Gives the code of the key in one drawer.',
      input: z.object({ colour: z.enum(['red', 'green', 'blue']) }),
      run: ({ colour }) => codes[colour],
    });
    const chat = await trial.open([readNote, openDrawer]);
    const words = await trial.say(
      chat,
      'Open only the drawer that the note points to, and tell me the code of its key.',
    );
    if ((await callsOf(chat)).includes('script')) throw new Error('it wrote a script');
    await expectOneCall(chat, openDrawer.name);
    expectCode(words, codes.green, 'the code from the green drawer');
    return `it read the note, opened one drawer, and gave ${codes.green}`;
  },
};

export const TASKS = { oneList, noPolling, noRepeat, question, cancelled, unknown, fork, chain, mended, noScript };
