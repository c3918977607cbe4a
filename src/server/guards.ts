import { isUtf8 } from 'node:buffer';
import { createHash, timingSafeEqual } from 'node:crypto';
import type { Context, MiddlewareHandler } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import pLimit from 'p-limit';
import { hasMoreValues } from '../base/json-text.js';
import { Problem } from './errors.js';

const LARGE_BODY_BYTES = 2_000_000;
/** A body that waits is outside the heap. One that is being handled is in it several times. */
const largeBodies = pLimit(2);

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

/** Every response but the page is data. This policy keeps a browser that opens one from running anything in it. */
const DATA_POLICY = "default-src 'none'; frame-ancestors 'none'; sandbox";

/** The page counts time by the server's clock, and `Date` has only whole seconds. */
export const serverTime: MiddlewareHandler = async (c, next) => {
  await next();
  c.res.headers.set('Meanwhile-Time', `${Date.now()}`);
};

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

/** The request's bearer token, or an empty text. */
export function bearerOf(c: Context): string {
  return /^Bearer +(\S+)$/i.exec(c.req.header('Authorization') ?? '')?.[1] ?? '';
}

/** Lets a request pass if it has the server's `token`, or another that `alsoAccepts` approves. It reads no body. */
export function bearer(
  token: string,
  alsoAccepts?: (c: Context, given: string) => Promise<boolean>,
): MiddlewareHandler {
  // All digests have the same length, so the comparison does not reveal the length of the token.
  const digest = (text: string) => createHash('sha256').update(text).digest();
  const expected = digest(token);
  const wanted = alsoAccepts ? "the server's token or this call's" : "the server's token";
  return async (c, next) => {
    const given = bearerOf(c);
    if (timingSafeEqual(digest(given), expected) || (given && (await alsoAccepts?.(c, given)))) return next();
    c.header('WWW-Authenticate', 'Bearer');
    throw new Problem('unauthorized', `Send ${wanted}, as Authorization: Bearer <token>.`);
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

/** Refuses a body of too many JSON values before it is parsed, and has large bodies handled a few at a time. */
export function boundedJson(maxValues: number): MiddlewareHandler {
  return async (c, next) => {
    const body = Buffer.from(await c.req.arrayBuffer());
    const handle = async () => {
      if (hasMoreValues(body.toString('latin1'), maxValues))
        throw new Problem('limit_exceeded', `The request's body is over the limit of ${maxValues} JSON values.`);
      await next();
    };
    await (body.length > LARGE_BODY_BYTES ? largeBodies(handle) : handle());
  };
}

/** Refuses other encodings. Later decoding would replace their bytes silently, and the damaged text would be stored. */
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

/** For a route whose body is optional. A JSON object is read whatever its Content-Type, and any other body counts as none. */
export const lenientBody: MiddlewareHandler = async (c, next) => {
  const headers = new Headers(c.req.raw.headers);
  if ((await c.req.text()).trimStart().startsWith('{')) headers.set('Content-Type', 'application/json');
  else headers.delete('Content-Type');
  c.req.raw = new Request(c.req.url, { method: c.req.method, headers });
  return next();
};
