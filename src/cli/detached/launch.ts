import { type ChildProcess, fork } from 'node:child_process';
import { MeanwhileError } from '../../base/errors.js';
import type { HostMessage, Launch } from './protocol.js';
import type { OnOutput } from './visit.js';

/**
 * Starts a host with this process's folder and environment, and resolves once the conversation has one. The host waits
 * for its first viewer until the returned function is called, or this process ends.
 */
export async function launch(message: Launch, onOutput?: OnOutput): Promise<() => void> {
  // A session of its own keeps the terminal's signals away from it.
  const child = fork(new URL('./process/main.js', import.meta.url), {
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
  });
  // The flags are not given as arguments, since any user can read those.
  child.send(message);
  await untilReady(child, onOutput);
  return () => {
    if (child.connected) child.disconnect();
    child.unref();
  };
}

function untilReady(child: ChildProcess, onOutput?: OnOutput): Promise<void> {
  let failure: MeanwhileError | undefined;
  return new Promise((resolve, reject) => {
    child.on('error', reject);
    child.on('message', (message: HostMessage | null) => {
      if (message?.type === 'ready') resolve();
      if (message?.type === 'output') onOutput?.(message.text);
      if (message?.type === 'failure') failure = new MeanwhileError(message.code, message.message);
    });
    child.on('close', (code, signal) => {
      reject(
        failure ?? new MeanwhileError('internal', `The host ended as it started (${signal ?? `exit code ${code}`}).`),
      );
    });
  });
}
