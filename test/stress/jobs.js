import { newBox } from '../../dist/boxes/box.js';
import { writeToolBox } from '../../dist/boxes/tool-boxes.js';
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

/** Imports a history of calls that is made as it is read, forks it, and tries to open the fork. */
export async function importHuge(runtime, { rounds, resultChars }) {
  async function* lines() {
    for (let round = 0; round < rounds; round += 1) {
      const callId = `${'ab'.repeat(12)}/${round + 1}`;
      const text = `${round} `.padEnd(resultChars, 'x');
      const boxes = [
        newBox('Agent Response', ''),
        writeToolBox({ kind: 'call', callId, name: 'build', arguments: JSON.stringify({ text }) }),
        writeToolBox({ kind: 'result', callId, callBoxId: round * 3 + 2, status: 'ok', text }),
      ];
      yield boxes.map((box, at) => `${JSON.stringify({ id: round * 3 + at + 1, ...box })}\n`).join('');
    }
  }
  await runtime.import('huge', lines());
  const { boxCount } = await runtime.fork('huge', 'fork');
  const opened = await ask(runtime, { id: 'fork' }).catch(({ code }) => code);
  return { boxCount, opened, neighbour: await ask(runtime, { id: 'neighbour' }) };
}

export async function importEndlessLine(runtime) {
  async function* pieces() {
    for (;;) yield Buffer.from('漢'.padEnd(65_536, 'x'));
  }
  return runtime.import('endless', pieces()).catch(({ code }) => code);
}
