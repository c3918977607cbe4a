// A runtime in a process of its own, on the build. `startOwner` in owners.ts starts it and calls its conversations.
import { z } from 'zod';
import { open, tool } from '../../dist/index.js';
import { postgres } from '../../dist/postgres.js';

const { url, data, codex, leaseMs, limits } = JSON.parse(process.argv[2]);

const die = () => process.kill(process.pid, 'SIGKILL');
const define = (name, options) =>
  tool({ name, description: name, input: z.object({}), run: () => `${name} ran in the owner`, ...options });

function hold(_input, { signal }) {
  signal.addEventListener('abort', () => process.send({ report: `aborted: ${signal.reason.code}` }));
  process.send({ report: 'holding' });
  return new Promise(() => {});
}

const runtime = await open({
  ...(url ? { store: postgres(url, { leaseMs }) } : { data }),
  codex,
  limits,
  tools: [
    define('hold', { run: hold, rerun: true }),
    define('deploy', { approval: true }),
    define('job', { run: (_input, { defer }) => defer() }),
    define('quick'),
    define('fatal', { run: die }),
    define('fatal_preview', { approval: true, preview: die }),
    define('fatal_approval', { approval: die }),
    define('fatal_schema', { input: z.object({}).refine(die) }),
  ],
});

process.on('message', async ({ ticket, method, args }) => {
  try {
    const chat = await runtime.conversation('chat');
    process.send({ ticket, value: await chat[method](...args) });
  } catch ({ code, message }) {
    process.send({ ticket, error: { code, message } });
  }
});
process.on('disconnect', () => runtime.close({ drainMs: 0 }));
process.send({ report: 'ready' });
