import type { Context, MiddlewareHandler } from 'hono';
import type { Runtime } from '../../index.js';
import type { Sees } from '../../runtime/events/feed.js';
import { Problem } from '../errors.js';
import { bearer, bearerOf } from '../guards.js';
import { grant } from '../request-runtime.js';
import { isCallToken } from '../routes/calls.js';
import { limitedTo } from './limited-runtime.js';
import { rechecked } from './recheck.js';
import { Permissions, type Scope } from './scope.js';
import { scoped } from './scoped-runtime.js';

type Verdict = Scope | undefined | null | false;

/**
 * Decides what the sender of an API request may do. The function gets the request without its body, and returns the
 * sender's `Scope`, or nothing for a 401. Any other value, such as `true` or a scope with a null field, is a 500. A
 * throw is a 500 too, and the sender is not told its message.
 *
 * The function is asked again while a response streams, and nothing is sent on an answer that is over ten seconds old.
 * So a stream ends with an `error` event within 30 s of losing its right. The function is not asked when a deferred
 * call's own token delivers that call's result.
 */
export type Authorize = (request: Request) => Verdict | Promise<Verdict>;

/** Each of these guards refuses a request, or grants it the runtime that it may use. Neither reads the body. */
export interface Access {
  readonly user: MiddlewareHandler;
  /** Also takes the token of the call that the path names. */
  readonly userOrCall: MiddlewareHandler;
}

export function tokenAccess(runtime: Runtime, token: string): Access {
  const granting =
    (guard: MiddlewareHandler): MiddlewareHandler =>
    (c, next) =>
      guard(c, async () => {
        await grantAll(c, runtime);
        return next();
      });
  return {
    user: granting(bearer(token)),
    userOrCall: granting(bearer(token, (c, given) => isCallToken(runtime, c, given))),
  };
}

export function scopedAccess(runtime: Runtime, authorize: Authorize): Access {
  /** Throws unless the request's credentials hold, and its conversation is either in their scope or nobody's. */
  async function admit(c: Context, request: Request) {
    const verdict = await verdictOn(request, authorize);
    if (!verdict) return undefined;
    const permissions = Permissions.of(
      verdict,
      runtime.about(0).agents.map(({ name }) => name),
    );
    const { id, isMeant } = targetOf(c);
    const limited = limitedTo(runtime, (each) => permissions.holds(each.context) && (isMeant?.(each) ?? true));
    if (id !== undefined) await (isMeant ? limited.describe(id) : limited.find(id));
    return { runtime: scoped(limited, permissions), permissions };
  }

  const user: MiddlewareHandler = async (c, next) => {
    const request = c.req.raw;
    const granted = await admit(c, request);
    const refusal = () => new Problem('unauthorized', 'The request has no credentials that this server accepts.');
    if (!granted) {
      c.header('WWW-Authenticate', 'Bearer');
      throw refusal();
    }
    grant(c, granted);
    await next();
    const response = rechecked(c.res, async () => {
      const again = await admit(c, request);
      // A stream of no one conversation is filtered by the scope that it began with, so all of that must still be allowed.
      const isNarrower = targetOf(c).id === undefined && !again?.permissions.holds(granted.permissions.context);
      if (!again || isNarrower) throw refusal();
    });
    if (response !== c.res) c.res = response;
  };
  return {
    user,
    // The call's token comes first, because `authorize` may throw on a token that is not of its own kind.
    async userOrCall(c, next) {
      const given = bearerOf(c);
      if (!given || !(await isCallToken(runtime, c, given))) return user(c, next);
      await grantAll(c, runtime);
      return next();
    },
  };
}

async function grantAll(c: Context, runtime: Runtime): Promise<void> {
  const { id, isMeant } = targetOf(c);
  const granted = isMeant ? limitedTo(runtime, isMeant) : runtime;
  // It would otherwise create the conversation, which cannot be the one that is meant.
  if (id !== undefined && isMeant && c.req.method === 'PUT') await granted.describe(id);
  grant(c, { runtime: granted, permissions: Permissions.OPERATOR });
}

async function verdictOn({ url, method, headers }: Request, authorize: Authorize): Promise<unknown> {
  try {
    return await authorize(new Request(url, { method, headers }));
  } catch (cause) {
    // Its message and its code may describe the app's users or secrets, so the sender gets neither.
    throw Object.assign(new Problem('internal', 'The server failed to check this request. Its log says where.'), {
      cause,
    });
  }
}

/** The conversation in the path. With the parameter `incarnation`, `isMeant` hides any other that has its ID. */
function targetOf(c: Context): { id?: string; isMeant?: Sees } {
  const id = conversationIn(c.req.path);
  const incarnation = c.req.query('incarnation');
  if (id === undefined || incarnation === undefined) return { id };
  return { id, isMeant: (each) => each.id !== id || each.incarnation === incarnation };
}

/**
 * Read from the path, so that it holds for any route under a conversation, whatever that calls its parameter. It must be
 * the path as the router has decoded it, since a URL can spell any letter as an escape.
 */
function conversationIn(path: string): string | undefined {
  const [, id] = /^\/v1\/conversations\/([^/]+)/.exec(path) ?? [];
  try {
    return id && decodeURIComponent(id);
  } catch {
    // A later guard refuses such a path.
    return undefined;
  }
}
