import { isUtf8 } from 'node:buffer';
import { createHash, timingSafeEqual } from 'node:crypto';
import type { MiddlewareHandler } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { Problem } from './errors.js';

const LOOPBACK = ['localhost', '127.0.0.1', '[::1]'];

const PAGE_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "connect-src 'self'",
  "img-src 'self' blob:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join('; ');

/** Whatever is not the page is data, and stays inert even if a browser is made to open it. */
const DATA_POLICY = "default-src 'none'; frame-ancestors 'none'; sandbox";

export const safeHeaders: MiddlewareHandler = async (c, next) => {
  await next();
  const { headers } = c.res;
  const isPage = c.req.path === '/' && c.res.ok;
  headers.set('Content-Security-Policy', isPage ? PAGE_POLICY : DATA_POLICY);
  headers.set('X-Content-Type-Options', 'nosniff');
  headers.set('Referrer-Policy', 'no-referrer');
  headers.set('Cross-Origin-Opener-Policy', 'same-origin');
  headers.set('Cross-Origin-Resource-Policy', 'same-origin');
  if (!headers.has('Cache-Control')) headers.set('Cache-Control', 'no-store');
};

/** The Host check defeats DNS rebinding, and the Origin check keeps out other sites' pages, other local ports' too. */
export function sameSite(allowedHosts: readonly string[]): MiddlewareHandler {
  return (c, next) => {
    const { host, hostname } = new URL(c.req.url);
    if (!LOOPBACK.includes(hostname) && !allowedHosts.includes(hostname)) {
      const remedy = 'If it is yours, add it with --allow-host, or to allowedHosts.';
      throw new Problem('forbidden_host', `This server does not answer to the host name ${hostname}. ${remedy}`);
    }
    const origin = c.req.header('Origin');
    if (origin !== undefined) {
      const from = URL.canParse(origin) ? new URL(origin) : undefined;
      // A proxy may rewrite Host, so that the page's own origin no longer matches it.
      const proxied = from && allowedHosts.includes(from.hostname) && !LOOPBACK.includes(from.hostname);
      if (from?.host !== host && !proxied) {
        throw new Problem('forbidden_origin', 'This server takes no requests from the pages of other origins.');
      }
    }
    return next();
  };
}

export function bearer(token: string): MiddlewareHandler {
  // Digests have one length, so the comparison does not give away the token's either.
  const digest = (text: string) => createHash('sha256').update(text).digest();
  const expected = digest(token);
  return (c, next) => {
    const [, given = ''] = /^Bearer +(\S+)$/i.exec(c.req.header('Authorization') ?? '') ?? [];
    if (timingSafeEqual(digest(given), expected)) return next();
    c.header('WWW-Authenticate', 'Bearer');
    throw new Problem('unauthorized', "Send the server's token, as Authorization: Bearer <token>.");
  };
}

export function boundedBody(maxSize: number): MiddlewareHandler {
  return bodyLimit({
    maxSize,
    onError() {
      throw new Problem('limit_exceeded', `The request's body is over the limit of ${maxSize} bytes.`);
    },
  });
}

/** Decoding is lenient further on, so text in another encoding would be stored for good with its letters replaced. */
export const utf8Only: MiddlewareHandler = async (c, next) => {
  try {
    decodeURIComponent(new URL(c.req.url).pathname);
  } catch {
    throw new Problem('invalid_argument', 'The path is not percent-encoded UTF-8. Write a % as %25.');
  }
  const body = await c.req.arrayBuffer().catch(() => undefined);
  if (!body || !isUtf8(body)) throw new Problem('invalid_argument', "The request's body cannot be read as UTF-8.");
  return next();
};
