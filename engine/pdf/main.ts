// The process that reads one PDF. A thread does the work, so that this one is free to watch the memory and the host.
import { Worker } from 'node:worker_threads';
import type { PdfReply, PdfRequest } from '../../src/tools/files/pdf-protocol.js';

const WATCH_MS = 10;

/** `process.exit` would wait for the thread. */
const end = () => process.kill(process.pid, 'SIGKILL');

process.once('disconnect', end);
process.once('message', ({ reader, memoryBytes, ...job }: PdfRequest) => {
  const resourceLimits = { maxOldGenerationSizeMb: memoryBytes / 2 ** 21 };
  const worker = new Worker(reader, { eval: true, workerData: job, resourceLimits });
  const reply = (message: PdfReply) => {
    clearInterval(watch);
    void worker.terminate();
    process.send?.(message);
  };
  const watch = setInterval(() => process.memoryUsage.rss() > memoryBytes && reply({ type: 'memory' }), WATCH_MS);
  worker.on('message', reply);
  worker.on('error', ({ code, message }: NodeJS.ErrnoException) =>
    reply(code === 'ERR_WORKER_OUT_OF_MEMORY' ? { type: 'memory' } : { type: 'failed', cause: message }),
  );
  // PDF.js can leave a promise unsettled. After any other reply, the host does not read this one.
  worker.on('exit', () => reply({ type: 'damaged', cause: 'its structure cannot be followed' }));
});
