import { open } from '../../../dist/index.js';
import { createHandler } from '../../../dist/server/index.js';
import { say, scriptedModel } from '../../../dist/testing/index.js';
import { listen } from '../internals.js';

// The server of the `page` row, in a process of its own. Its model streams, which that of the other rows does not.

const REPLY = 'Some **streamed** words. '.repeat(2000);

let stop = async () => {};

/** Returns the page's address. */
export async function serve(data: string, token: string): Promise<string> {
  const model = await scriptedModel(() => say(REPLY, { wordDelayMs: 20 }), { record: false });
  const runtime = await open({ data, codex: model.codex });
  const listener = await listen(createHandler(runtime, { token }), '127.0.0.1', 0);
  stop = async () => {
    await listener.close(runtime.close());
    await model.close();
  };
  return `http://127.0.0.1:${listener.port}/`;
}

export function close(): Promise<void> {
  return stop();
}
