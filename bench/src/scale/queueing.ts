import { pause, scriptedModel } from '../../../dist/testing/index.js';
import { now } from '../measure.js';
import { openAt, type Site } from './site.js';

// The process that the `queue` row measures.

/** Sends this many messages while the model writes one response, with a subscriber, and waits for their answer. */
export async function queue(site: Site, messages: number) {
  let finish = () => {};
  const writing = new Promise<void>((resolve) => {
    finish = resolve;
  });
  const model = await scriptedModel([[pause(writing), 'One moment.'], 'Done.']);
  const runtime = await openAt({ ...site, home: model.codex.home });
  try {
    const chat = await runtime.conversation(`queue${messages}`);
    const events = chat.events({ changes: true });
    const subscriber = (async () => {
      for await (const event of events) if (event.type === 'box' && event.box.contents === 'Done.') return;
    })();
    await chat.send('Begin.');
    await model.request(() => true);
    const [begun, before] = [now(), process.cpuUsage()];
    for (let sent = 0; sent < messages; sent += 1) await chat.send(`Message ${sent}`);
    finish();
    await Promise.all([chat.settled(), subscriber]);
    const { user, system } = process.cpuUsage(before);
    if (model.requests.at(-1)?.message !== `Message ${messages - 1}`) throw new Error('The model missed a message.');
    return { ms: now() - begun, cpuMs: (user + system) / 1000 };
  } finally {
    await runtime.close();
    await model.close();
  }
}
