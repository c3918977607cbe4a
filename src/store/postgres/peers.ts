import { MeanwhileError } from '../../base/errors.js';

async function load<T>(name: string, importing: Promise<T>): Promise<T> {
  try {
    return await importing;
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== 'ERR_MODULE_NOT_FOUND') throw cause;
    const advice = 'Run: npm install pg@8 graphile-worker@0.17';
    throw new MeanwhileError('missing_dependency', `PostgreSQL needs the package ${name}. ${advice}`, { cause });
  }
}

/** The two packages that only users of PostgreSQL install. */
export async function loadPeers() {
  const { default: pg } = await load('pg', import('pg'));
  const queue = await load('graphile-worker', import('graphile-worker'));
  // Its errors come to us as well, and its default logger would print to the host's console.
  return { pg, queue, silent: new queue.Logger(() => () => {}) };
}

export type Peers = Awaited<ReturnType<typeof loadPeers>>;
