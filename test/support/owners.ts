import { fork } from 'node:child_process';
import { once } from 'node:events';
import { onTestFinished } from 'vitest';

/** A short lease, for a PostgreSQL node that the test kills. */
export const SHORT_LEASE = { leaseMs: 2000 };

/** Starts owner.js on the store of a place. It is killed when the test ends. */
export async function startOwner({ url, model }, options = {}) {
  const settings = { url, data: model.data, codex: model.codex, leaseMs: 60_000, ...options };
  const child = fork(new URL('owner.js', import.meta.url), [JSON.stringify(settings)], { execArgv: [] });
  const exited = once(child, 'exit');
  const kill = async () => {
    child.kill('SIGKILL');
    await exited;
  };
  onTestFinished(kill);

  const messages = [];
  child.on('message', (message) => messages.push(message));
  const died = exited.then(() => ({ error: { code: 'died', message: 'The owner died.' } }));
  async function received(matches) {
    const arrival = async () => {
      while (!messages.some(matches)) await once(child, 'message');
      return messages.find(matches);
    };
    const { value, error } = await Promise.race([arrival(), died]);
    if (error) throw Object.assign(new Error(error.message), error);
    return value;
  }
  const reported = (text: string) => received(({ report }) => report?.startsWith(text));
  await reported('ready');

  let tickets = 0;
  return {
    kill,
    reported,
    /** Calls a method of the conversation `chat` there. It rejects with the code `died` if the process ends first. */
    chat(method: string, ...args) {
      tickets += 1;
      const ticket = tickets;
      child.send({ ticket, method, args });
      return received((message) => message.ticket === ticket);
    },
  };
}
