// Next.js calls this once when its server starts, and not during a build or after an edit. So the process has one runtime,
// and unfinished work goes on before any request has come.
export async function register() {
  if (process.env.NEXT_RUNTIME !== 'nodejs') return;
  const { startAgent } = await import('./agent.js');
  globalThis.agentHandler = await startAgent();
}
