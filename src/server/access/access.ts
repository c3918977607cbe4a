import { z } from '@hono/zod-openapi';
import type { MiddlewareHandler } from 'hono';
import type { Context } from '../../base/context.js';
import type { Runtime } from '../../index.js';
import { checkContext } from '../../runtime/arguments.js';
import { Problem } from '../errors.js';
import { bearer, bearerOf } from '../guards.js';
import { grant } from '../request-runtime.js';
import { isCallToken } from '../routes/calls.js';
import { refuseForeign, scoped } from './scope.js';

type Verdict = { readonly context: Context } | undefined | null | false;

/**
 * Gets the request without its body. Returns the sender's scope, or nothing for a 401. Any other value, such as `true`
 * or a scope with a null field, is a 500, and so is a throw, whose stack is only logged. It is not asked about a call's
 * own token on its webhook. Within a scope, an ID that another holds is a 404, and a `context` that contradicts the
 * scope is a 400.
 */
export type Authorize = (request: Request) => Verdict | Promise<Verdict>;

/** Each of these guards refuses a request, or grants it the runtime that it may use. Neither reads the body. */
export interface Access {
  readonly user: MiddlewareHandler;
  /** Also takes the token of the call that the path names. */
  readonly userOrCall: MiddlewareHandler;
}

/** A null or undefined field is most often a look-up that failed. Everybody for whom it fails would share one scope. */
const Grant = z.object({
  context: z.custom<Context>((context) => context && Object.values(context).every((value) => (value ?? null) !== null)),
});

export function tokenAccess(runtime: Runtime, token: string): Access {
  const granting =
    (guard: MiddlewareHandler): MiddlewareHandler =>
    (c, next) =>
      guard(c, () => {
        grant(c, runtime);
        return next();
      });
  return {
    user: granting(bearer(token)),
    userOrCall: granting(bearer(token, (c, given) => isCallToken(runtime, c, given))),
  };
}

export function scopedAccess(runtime: Runtime, authorize: Authorize): Access {
  const user: MiddlewareHandler = async (c, next) => {
    const scope = await scopeOf(c.req.raw, authorize);
    if (!scope) {
      c.header('WWW-Authenticate', 'Bearer');
      throw new Problem('unauthorized', 'The request has no credentials that this server accepts.');
    }
    const id = conversationIn(c.req.url);
    if (id !== undefined) await refuseForeign(runtime, scope, id);
    grant(c, scoped(runtime, scope));
    return next();
  };
  return {
    user,
    // The call's token comes first, because `authorize` may throw on a token that is not of its own kind.
    async userOrCall(c, next) {
      const given = bearerOf(c);
      if (!given || !(await isCallToken(runtime, c, given))) return user(c, next);
      grant(c, runtime);
      return next();
    },
  };
}

async function scopeOf({ url, method, headers }: Request, authorize: Authorize): Promise<Context | undefined> {
  let verdict: unknown;
  try {
    verdict = await authorize(new Request(url, { method, headers }));
  } catch (cause) {
    // Its message and its code may describe the app's users or secrets, so the sender gets neither.
    throw Object.assign(new Problem('internal', 'The server failed to check this request. Its log says where.'), {
      cause,
    });
  }
  if (!verdict) return undefined;
  try {
    return checkContext(Grant.parse(verdict).context, Number.MAX_SAFE_INTEGER);
  } catch {
    const wanted = '{ context }, a JSON object with no null or undefined field';
    throw new Problem('internal', `The server's authorize must return nothing, or ${wanted}.`);
  }
}

/** Read from the path, so that it holds for any route under a conversation, whatever that calls its parameter. */
function conversationIn(url: string): string | undefined {
  const [, id] = /^\/v1\/conversations\/([^/]+)/.exec(new URL(url).pathname) ?? [];
  try {
    return id && decodeURIComponent(id);
  } catch {
    // A later guard refuses such a path.
    return undefined;
  }
}
