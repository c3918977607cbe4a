import { constants } from 'node:os';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** Aborted by the first signal, with its name as the reason. A second signal ends the process at once. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  const onSignal = (signal: (typeof SIGNALS)[number]) => {
    process.exitCode = 128 + constants.signals[signal];
    if (controller.signal.aborted) process.exit();
    controller.abort(signal);
  };
  for (const signal of SIGNALS) process.on(signal, onSignal);
  return controller.signal;
}
