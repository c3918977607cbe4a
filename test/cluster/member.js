// A server or a worker as a process of its own, which the test drives over IPC.
import { agent, open, subagent } from '../../dist/index.js';
import { postgres, startWorker } from '../../dist/postgres.js';
import tools from './tools.js';

const { role, url, home, ...options } = JSON.parse(process.argv[2]);
const store = postgres(url, options);
const tell = (fields, message) => process.send({ log: { ...fields, message } });
const logger = { info: tell, warn: tell };
const reviewer = agent({ name: 'reviewer', description: 'Takes on a task.', tools });
const member =
  role === 'worker'
    ? await startWorker({ store, tools, logger })
    : await open({ store, tools: [...tools, subagent(reviewer)], logger, codex: { home } });
await member.resumeAll?.();

process.on('SIGTERM', () => member.close({ drainMs: 0 }).then(() => process.exit()));
process.on('disconnect', () => process.exit());
process.on('message', async ({ ticket, id, method, args }) => {
  try {
    process.send({ ticket, value: await (await member.conversation(id))[method](...args) });
  } catch (error) {
    process.send({ ticket, error: { message: error.message, code: error.code } });
  }
});
process.send({ ticket: 0 });
