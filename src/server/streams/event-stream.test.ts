import { once } from 'node:events';
import { expect, onTestFinished, test, vi } from 'vitest';
import { eventStream, KEEP_ALIVE_MS } from './event-stream.js';

test('a quiet stream sends keep-alives, subscribes only once read, and leaves nothing behind', async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const subscribe = vi.fn(async (signal) =>
    (async function* () {
      yield { type: 'delta', text: 'a\n\nid: 9' };
      await once(signal, 'abort');
    })(),
  );
  const reader = eventStream(subscribe, 'inline').pipeThrough(new TextDecoderStream()).getReader();
  expect((await reader.read()).value).toBe('event: delta\ndata: {"type":"delta","text":"a\\n\\nid: 9"}\n\n');
  const next = reader.read();
  await vi.advanceTimersByTimeAsync(KEEP_ALIVE_MS);
  expect((await next).value).toBe(': keep-alive\n\n');

  await reader.cancel();
  eventStream(subscribe, 'inline');
  await vi.advanceTimersByTimeAsync(0);
  expect(subscribe.mock.calls.map(([signal]) => signal.aborted)).toEqual([true]);
  expect(vi.getTimerCount()).toBe(0);
});
