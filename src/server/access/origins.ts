import type { Context, MiddlewareHandler } from 'hono';
import { cors } from 'hono/cors';
import { Problem } from '../errors.js';

const LOOPBACK = ['localhost', '127.0.0.1', '[::1]'];
const PREFLIGHT_SECONDS = 600;

/** Answers the preflights of the listed origins, and lets their pages read every response. Others get no CORS header. */
export function crossOrigin(origins: readonly string[], credentials: boolean): MiddlewareHandler {
  const allow = cors({
    origin: [...origins],
    credentials,
    allowMethods: ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE'],
    exposeHeaders: ['Content-Disposition'],
    maxAge: PREFLIGHT_SECONDS,
  });
  return (c, next) => (origins.includes(c.req.header('Origin') ?? '') ? allow(c, next) : next());
}

/** The Host check prevents DNS rebinding. The Origin check refuses pages of other sites, and of other local ports. */
export function sameSite(allowedHosts: readonly string[], origins: readonly string[]): MiddlewareHandler {
  return (c, next) => {
    const { host, hostname } = addressOf(c);
    if (!LOOPBACK.includes(hostname) && !allowedHosts.includes(hostname)) {
      const remedy = 'If it is yours, add it with --allow-host, or to allowedHosts.';
      throw new Problem('forbidden_host', `This server does not answer to the host name ${hostname}. ${remedy}`);
    }
    const origin = c.req.header('Origin');
    if (origin !== undefined && !origins.includes(origin)) {
      const from = URL.canParse(origin) ? new URL(origin) : undefined;
      // A proxy may rewrite Host, so that the page's own origin no longer matches it.
      const proxied = from && allowedHosts.includes(from.hostname) && !LOOPBACK.includes(from.hostname);
      if (from?.host !== host && !proxied) throw otherOrigin();
    }
    return next();
  };
}

/**
 * A browser adds cookies to a request whichever page makes it, so `sameSite` is not enough where they may be the
 * credentials: it passes another port or scheme of an allowed host, and a GET that has no Origin.
 */
export function noForgery(origins: readonly string[]): MiddlewareHandler {
  return (c, next) => {
    const origin = c.req.header('Origin');
    if (origin !== undefined && origins.includes(origin)) return next();
    const site = c.req.header('Sec-Fetch-Site');
    // Browsers leave that header out over plain HTTP, and other clients send neither.
    const isOwn = site
      ? site === 'same-origin' || site === 'none'
      : origin === undefined || new URL(origin).host === addressOf(c).host;
    if (!isOwn) throw otherOrigin();
    return next();
  };
}

/** Where the client sent the request. Only the Host header says so: Next.js puts its own listening address in the URL. */
function addressOf(c: Context): URL {
  const url = new URL(c.req.url);
  const address = `${url.protocol}//${c.req.header('Host') ?? url.host}`;
  if (!URL.canParse(address)) throw new Problem('invalid_argument', "The request's Host header is malformed.");
  return new URL(address);
}

function otherOrigin(): Problem {
  return new Problem('forbidden_origin', 'This server takes no requests from the pages of other origins.');
}
