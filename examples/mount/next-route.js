// In a Next.js app, this is app/agent/[...path]/route.js. It serves the API without the page.
// Add meanwhile-codex to serverExternalPackages, and use a server that stays up, such as `next start`.
// The tests call these exports, and do not run Next.js itself.
import { openHandler } from './handler.js';

async function route(request) {
  // Next.js loads a route at build time and again at each edit, and the process must have only one runtime.
  globalThis.meanwhile ??= openHandler();
  const url = new URL(request.url);
  url.pathname = url.pathname.slice('/agent'.length);
  const { method, headers, body } = request;
  return (await globalThis.meanwhile)(new Request(url, { method, headers, body, duplex: 'half' }));
}

export const runtime = 'nodejs';
export const dynamic = 'force-dynamic';
export { route as DELETE, route as GET, route as OPTIONS, route as PATCH, route as POST, route as PUT };
