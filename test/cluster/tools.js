// Each call asks the test's gate for its result, so the test sees it start, decides when it ends, and sees it aborted.
function gated(name, options) {
  return {
    name,
    description: `The ${name} tool.`,
    input: { type: 'object', properties: { n: { type: 'number' } } },
    async run(_input, { signal, progress, show, attach, callId }) {
      progress('started');
      show('warming up');
      const response = await fetch(`${process.env.GATE}/?${new URLSearchParams({ name, callId, pid: process.pid })}`, {
        signal,
      });
      if (options.attaches) attach({ name: 'log.txt', data: 'the log' });
      return response.text();
    },
    ...options.tool,
  };
}

/** Freezes its own process, and says what its signal throws in the instant that it thaws. */
function charging(name, remote) {
  const { run, ...tool } = gated(name, { tool: { remote } });
  async function freeze(input, context) {
    await run(input, context);
    process.kill(process.pid, 'SIGSTOP');
    try {
      context.signal.throwIfAborted();
      process.send({ log: { message: 'thawed' } });
    } catch ({ code }) {
      process.send({ log: { message: 'thawed', code } });
    }
  }
  return { ...tool, run: freeze };
}

export default [
  charging('charge', false),
  charging('remote_charge', true),
  gated('local', {}),
  gated('guarded', { tool: { approval: true } }),
  gated('remote', { tool: { remote: true }, attaches: true }),
  gated('remote_rerun', { tool: { remote: true, rerun: true } }),
  gated('remote_guarded', { tool: { remote: true, approval: true } }),
  gated('remote_timed', { tool: { remote: true, timeoutMs: 50 } }),
];
