// A host whose tools and sub-agent come from a function. As a program, it takes a task and is killed inside the child's tool.
import { fileURLToPath } from 'node:url';
import { agent, open, subagent, tool } from '../../dist/index.js';
import { postgres } from '../../dist/postgres.js';

/** `book` is what the sub-agent's tool of that name does. */
export function openHost({ url, codex }, book) {
  const define = (name, options) => tool({ name, description: name, input: { type: 'object' }, ...options });
  return open({
    store: postgres(url, { leaseMs: 2000 }),
    codex,
    instructions: ({ context }) => `You work for ${context.tenant}.`,
    tools({ context: { tenant } }) {
      const tools = [define('book', { rerun: true, run: (_input, call) => book(tenant, call) })];
      return [subagent(agent({ name: 'clerk', tools, redact: (text) => text.replace('1234', '****') }))];
    },
  });
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const runtime = await openHost(JSON.parse(process.argv[2]), async (tenant, { defer }) => {
    await defer({ key: `${tenant}/7` });
    process.kill(process.pid, 'SIGKILL');
  });
  await (await runtime.conversation('a', { context: { tenant: 'acme' } })).ask('Book it.');
}
