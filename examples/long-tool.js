// A slow tool of your own. The model talks on while it runs, and is woken by its result.
import { setTimeout as sleep } from 'node:timers/promises';
import { open, tool } from 'meanwhile-codex';
import { z } from 'zod';

const render = tool({
  name: 'render',
  description: 'Render a video. It takes a while.',
  input: z.object({ frames: z.int().min(1).max(1000) }),
  async run({ frames }, { progress, signal }) {
    for (let frame = 1; frame <= frames; frame += 1) {
      await sleep(250, undefined, { signal });
      progress(`frame ${frame} of ${frames}`);
    }
    return `Wrote ${frames} frames to film.mp4.`;
  },
});

const runtime = await open({ tools: [render] });
const chat = await runtime.conversation(`render-${Date.now()}`);
await chat.send('Render 40 frames.');
for await (const { box, status } of chat.events()) {
  if (box?.contents) console.log(`${box.type}: ${box.contents.split('\n').at(-1)}`);
  if (status?.stall) console.error(status.stall.message);
  if (status?.stall || status?.state === 'quiet') break;
  if (status?.state === 'waiting') await chat.send('Meanwhile, suggest a title.', { key: 'only-once' });
}
await runtime.close();
