// A server on the official SDK with its defaults. Run as a program, it serves stdio after the delay in its argument.
import { setTimeout as sleep } from 'node:timers/promises';
import { acceptedContent, inputRequired, McpServer } from '@modelcontextprotocol/server';
import { InMemoryTaskStore, TasksExtension } from '@modelcontextprotocol/server/ext/tasks';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

export const say = (text) => ({ content: [{ type: 'text', text }] });

export const askName = inputRequired.elicit({ message: 'Who?', requestedSchema: z.object({ name: z.string() }) });

/** `make` builds a server for each connection or request, and they all share `state`. */
export function sdkServer(pollMs = 10) {
  const store = new InMemoryTaskStore();
  const state = { held: 0, stopped: 0, extra: [], tasks: [] };
  const make = () => {
    const tasks = new TasksExtension(store, { defaultPollIntervalMs: pollMs });
    const server = new McpServer({ name: 'sdk', version: '1' }, { extensions: [tasks] });
    const add = (name, run, shape = {}) => server.registerTool(name, { inputSchema: z.object(shape) }, run);
    add('state', () => say(`${state.held} held, ${state.stopped} stopped`));
    add('hold', (_input, { mcpReq }) => {
      state.held += 1;
      return new Promise((resolve) =>
        mcpReq.signal.addEventListener('abort', () => resolve(say(`${++state.stopped}`))),
      );
    });
    add('greet', (_input, { mcpReq }) => {
      const answer = acceptedContent(mcpReq.inputResponses, 'who');
      return answer ? say(`Hello, ${answer.name}.`) : inputRequired({ inputRequests: { who: askName } });
    });
    add('roots', (_input, { mcpReq }) => {
      const answer = mcpReq.inputResponses?.roots;
      return answer ? say(answer.roots[0].uri) : inputRequired({ inputRequests: { roots: inputRequired.listRoots() } });
    });
    add('route', ({ region }) => say(region), { region: z.string().meta({ 'x-mcp-header': 'Region' }) });
    add('grow', () => add('grown', () => say('new')) && say('grew'));
    add('build', async (_input, context) => {
      const task = await tasks.create(context);
      state.tasks.push(store.handle(task.taskId));
      return task;
    });
    add('build_briefly', async (_input, context) => {
      const task = await tasks.create(context);
      setTimeout(() => store.handle(task.taskId).complete(say('Built.')), 500);
      return task;
    });
    for (const name of state.extra) add(name, () => say('new'));
    server.registerResource('note', 'note://1', {}, ({ href }) => ({ contents: [{ uri: href, text: 'A note.' }] }));
    return server;
  };
  return { make, state, store };
}

if (process.argv[1] === import.meta.filename) {
  await sleep(Number(process.argv[2] ?? 0));
  serveStdio(sdkServer().make);
}
