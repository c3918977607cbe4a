import { inspect } from 'node:util';
import type { Answer, Call } from './remote.js';

// The far side of `remote`.

const loading: Promise<Record<string, (...args: unknown[]) => unknown>> = import(String(process.argv[2]));

async function answer({ id, name, args }: Call): Promise<Answer> {
  try {
    return { id, value: await (await loading)[name]?.(...args) };
  } catch (error) {
    return { id, error: inspect(error) };
  }
}

process.on('message', async (call: Call) => process.send?.(await answer(call)));
process.on('disconnect', async () => {
  await (await loading).close?.();
  process.exit();
});
