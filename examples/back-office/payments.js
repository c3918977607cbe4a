import { provider } from './settings.js';

/** Calls the payment provider for one tenant. The provider acts once for each `reference`, however often it is sent. */
export async function payments(tenant, action, body = {}) {
  const response = await fetch(`${provider.url}/${tenant}/${action}`, {
    method: 'POST',
    headers: { Authorization: `Bearer ${provider.key}`, 'Content-Type': 'application/json' },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(60_000),
  });
  if (!response.ok) throw new Error(`The payment provider answered ${response.status}: ${await response.text()}`);
  return response.json();
}
