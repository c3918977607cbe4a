import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { QUEUED } from '../fixtures/messages.js';
import { onEachStore } from '../support/places.js';
import { EARLIER_FORMATS, expectWhole, notesOf, restore } from '../support/released.js';

const MIGRATOR = fileURLToPath(new URL('../support/migrator.js', import.meta.url));

function migrate({ url, model }, dieAfter?: number) {
  const settings = JSON.stringify({ url, data: model.data, codex: model.codex, dieAfter });
  return promisify(execFile)(process.execPath, [MIGRATOR, settings]);
}

onEachStore((newPlace, store) => {
  test.each(EARLIER_FORMATS)('a migration from format %i that is killed halfway loses nothing', async (format) => {
    const released = async () => {
      const place = await newPlace(({ message }) => `Re: ${message}`);
      await restore(place, format);
      return place;
    };
    const writes = Number((await migrate(await released())).stdout);
    expect(writes, 'the writes of a whole migration').toBeGreaterThan(1);

    // The last kill comes after every write, just before the commit.
    for (const dieAfter of new Set([1, Math.ceil(writes / 3), Math.ceil((2 * writes) / 3), writes])) {
      const place = await released();
      await expect(migrate(place, dieAfter)).rejects.toMatchObject({ signal: 'SIGKILL' });
      const runtime = await place.open();
      await expectWhole(runtime, notesOf(format, store));
      const chat = await runtime.conversation('queued');
      expect(await chat.send(...QUEUED[1])).toMatchObject({ duplicate: true });
      await chat.settled();
      expect(place.model.requests.at(-1)).toMatchObject({ message: 'Queued two.', images: [expect.any(String)] });
      await runtime.close();
    }
  });
});
