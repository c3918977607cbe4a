import { describe, expect, test } from 'vitest';
import { startModel } from '../support/harness.js';
import { usePostgres } from '../support/postgres.js';
import { runJob, TIME_LIMIT_MS } from './support.js';

const MB = 2 ** 20;
const server = usePostgres();

/** A model that notes the size of each request, and keeps none of them. */
async function measuringModel() {
  const sizes: number[] = [];
  const model = await startModel(({ bytes, images }) => {
    sizes.push(bytes);
    model.requests.length = 0;
    return `${images.length} seen.`;
  });
  return { model, sizes };
}

describe.for(['SQLite', 'PostgreSQL'])('on %s', { timeout: TIME_LIMIT_MS }, (store) => {
  const place = async () => (store === 'SQLite' ? {} : { url: await server.database() });

  test('a message with eleven pictures of 20 MB is answered, and so is its neighbour', async () => {
    const { model, sizes } = await measuringModel();
    const replies = await runJob(model, 'sendPictures', { count: 11, bytes: 20 * MB }, await place());
    expect(replies).toEqual(['1 seen.', '0 seen.']);
    expect(sizes).toHaveLength(2);
    expect(Math.max(...sizes)).toBeLessThan(50_000_000);
  });

  test('48 pictures of 5 MB keep every request within the budget, also after a reopen', async () => {
    const { model, sizes } = await measuringModel();
    const options = await place();
    await runJob(model, 'sendPictures', { messages: 12, count: 4, bytes: 5 * MB }, options);
    expect(await runJob(model, 'ask', { id: 'c0' }, options)).toBe('2 seen.');
    expect(Math.max(...sizes)).toBeLessThan(50_000_000);
  });

  test('eight conversations each show a picture of 20 MB at once', async () => {
    const { model } = await measuringModel();
    const replies = await runJob(model, 'sendPictures', { conversations: 8, count: 1, bytes: 20 * MB }, await place());
    expect(replies).toEqual([...Array(8).fill('1 seen.'), '0 seen.']);
  });
});

test('32 text files of 20 MB are refused', async () => {
  expect(await runJob(await startModel([]), 'sendTexts', { count: 32, bytes: 20 * MB })).toBe('limit_exceeded');
});
