import { noise } from '../support/noise.js';

const picturesOf = (count, bytes) =>
  Array.from({ length: count }, (_, at) => ({ name: `图${at}.png`, data: noise(bytes) }));

/** Sends pictures to several conversations at once, while a neighbour asks a plain question. */
export async function sendPictures(runtime, { conversations = 1, messages = 1, count, bytes }) {
  const talk = async (id) => {
    const chat = await runtime.conversation(id);
    let reply;
    for (let at = 0; at < messages; at += 1)
      reply = await chat.ask('Look.', { key: `${at}`, attachments: picturesOf(count, bytes) });
    return reply;
  };
  const ids = Array.from({ length: conversations }, (_, at) => `c${at}`);
  return Promise.all([...ids.map(talk), ask(runtime, { id: 'neighbour' })]);
}

export async function ask(runtime, { id }) {
  return (await runtime.conversation(id)).ask('Well?');
}

export async function sendTexts(runtime, { count, bytes }) {
  const attachments = Array(count).fill({ name: 'log.txt', data: Buffer.alloc(bytes, 'é') });
  return (await runtime.conversation('c0')).send('Read.', { attachments }).catch(({ code }) => code);
}
