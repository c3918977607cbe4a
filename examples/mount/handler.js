import { open } from 'meanwhile-codex';
import { createHandler } from 'meanwhile-codex/server';

// Your app would look up its own session here. This one reads API keys, as in {"a-long-secret": "acme"}.
const tenants = new Map(Object.entries(JSON.parse(process.env.TENANT_KEYS ?? '{}')));

function authorize(request) {
  const tenant = tenants.get(request.headers.get('Authorization')?.replace(/^Bearer /, ''));
  return tenant ? { context: { tenant } } : undefined;
}

export async function openHandler() {
  const runtime = await open();
  await runtime.resumeAll();
  return createHandler(runtime, { authorize });
}
