import { OpenAPIHono, z } from '@hono/zod-openapi';
import type { Context, MiddlewareHandler } from 'hono';
import { every } from 'hono/combine';
import { methodNotAllowed } from 'hono/method-not-allowed';
import { matchedRoutes } from 'hono/route';
import { type Logger, MeanwhileError, type Runtime } from '../index.js';
import { parseArgument } from '../runtime/arguments.js';
import { listIssues } from '../tools/tool.js';
import { type Access, type Authorize, scopedAccess, tokenAccess } from './access/access.js';
import { crossOrigin, noForgery, sameSite } from './access/origins.js';
import { scopedSchedules } from './access/scoped-schedules.js';
import { errorLocation, Problem, problemOf } from './errors.js';
import { boundedBody, boundedJson, safeHeaders, serverTime, utf8Only } from './guards.js';
import { pageRoutes } from './page.js';
import { permissionsOf } from './request-runtime.js';
import { aboutRoute } from './routes/about.js';
import { activityRoutes } from './routes/activity.js';
import { callRoutes, keyedResultRoute, resultRoute } from './routes/calls.js';
import { commandRoutes } from './routes/commands.js';
import { conversationRoutes } from './routes/conversations.js';
import { healthRoute } from './routes/health.js';
import { historyRoutes } from './routes/history.js';
import { instructionsRoute } from './routes/instructions.js';
import { openApiRoute } from './routes/openapi.js';
import { scheduleRoutes } from './routes/schedules.js';
import { undoRoutes } from './routes/undo.js';
import { usageRoute } from './routes/usage.js';
import { waitRoutes } from './routes/waits.js';

const MAX_BODY_VALUES = 20_000;
/** A call's result can be any JSON, and is not checked value by value. */
const MAX_RESULT_VALUES = 1_000_000;

/** The options of `createHandler`. Give either `token` or `authorize`. */
export interface HandlerOptions {
  /**
   * The bearer token that clients must send. Whoever has the token can read every conversation and do all that the
   * tools can.
   */
  readonly token?: string;
  /**
   * Returns the `Scope` of each request, which says what its sender may see and do. Use it in place of `token` for many
   * users.
   */
  readonly authorize?: Authorize;
  /**
   * The other origins whose pages may call the API, such as `https://app.example`. Defaults to none.
   *
   * With `authorize`, the credentials may be cookies and need no CSRF token, because a request is refused if `Origin`
   * or `Sec-Fetch-Site` shows that it comes from an unlisted page. Browsers leave `Sec-Fetch-Site` out over plain HTTP,
   * so if a proxy without TLS rewrites `Host`, list your own origin too.
   */
  readonly cors?: readonly string[];
  /**
   * The host names to answer to besides those of loopback, with no scheme or port. A request with any other name in its
   * `Host` header is a 403.
   */
  readonly allowedHosts?: readonly string[];
  /**
   * The path that the handler is mounted at, such as `/agent`, for a framework that leaves that path in the request's URL, as
   * Next.js does. The handler removes it before `authorize` sees the request, and answers 404 for a URL that is not under it.
   */
  readonly basePath?: string;
  /**
   * The most bytes in a request's body. Defaults to 32 MiB, which holds one attachment of the largest default size. A
   * body can also hold at most 20,000 JSON values, or 1,000,000 for a call's result. A larger body is a 413.
   */
  readonly maxBodyBytes?: number;
  /**
   * A pino-style logger, which gets every request except reads that succeed. The entries hold no conversation text and
   * no token.
   */
  readonly logger?: Logger;
}

/**
 * Answers one HTTP request. If your app mounts the handler at a path, either take that path off the request's URL or
 * give it as `basePath`.
 */
export type Handler = (request: Request) => Promise<Response>;

const HostName = z
  .string()
  .refine(
    (name) => /^(?:[^\s/:@?#*\\]+|\[[\da-f:.]+\])$/i.test(name) && URL.canParse(`http://${name}`),
    'expected a host name such as agent.example.com, with no scheme, port or wildcard',
  )
  .transform((name) => new URL(`http://${name}`).hostname);

const Origin = z
  .string()
  .refine(
    (origin) => /^[a-z][a-z\d+.-]*:\/\/[^\s/@?#*\\]+\/?$/i.test(origin) && URL.canParse(origin),
    'expected an origin such as https://app.example, with no path or wildcard',
  )
  // `URL.origin` is "null" for the schemes of extensions and desktop apps, and any sandboxed page sends that.
  .transform((origin) => `${new URL(origin).protocol}//${new URL(origin).host}`);

const BasePath = z
  .string()
  .regex(/^(?=\/)(?:\/[^\s/?#*\\]+)*\/?$/, 'expected a path such as /agent, with no query or wildcard')
  .transform((path) => new URL(path, 'http://localhost').pathname.replace(/\/$/, ''));

const Options = z.strictObject({
  token: z
    .string()
    .regex(/^[!-~]+$/, 'expected printable ASCII with no spaces, as a header can carry')
    .optional(),
  authorize: z.custom<Authorize>((value) => typeof value === 'function', 'expected a function').optional(),
  cors: z.array(Origin).default([]),
  allowedHosts: z.array(HostName).default([]),
  basePath: BasePath.default(''),
  maxBodyBytes: z
    .int()
    .positive()
    .default(32 * 2 ** 20),
  logger: z.custom<Logger>().optional(),
});

/**
 * Returns the HTTP API and the web page as one Fetch handler. Throws `invalid_argument` for a wrong option.
 *
 * The handler keeps no state. Calling `resumeAll`, closing `runtime` and timing out idle sockets are up to you. Calls
 * go on after a response has been sent, so the handler needs a process that stays up.
 */
export function createHandler(runtime: Runtime, options: HandlerOptions): Handler {
  return handlerWithRoutes(runtime, options, () => {});
}

/**
 * The routes that `addRoutes` adds are behind the guards, but must check a scope's rights themselves.
 * @internal
 */
export function handlerWithRoutes(
  runtime: Runtime,
  options: HandlerOptions,
  addRoutes: (app: OpenAPIHono) => void,
): Handler {
  const { token, authorize, cors, allowedHosts, basePath, maxBodyBytes, logger } = parseArgument(
    'server options',
    Options,
    options,
  );
  const access = accessOf(runtime, token, authorize);
  const app = new OpenAPIHono({
    defaultHook(result) {
      if (!result.success) throw new Problem('invalid_argument', `Invalid request: ${listIssues(result.error)}.`);
    },
  });
  app.onError((error, c) => refuse(c, problemOf(error)));
  app.notFound((c) => refuse(c, new Problem('not_found', 'There is no such route. /v1/openapi.json lists them.')));
  if (logger) app.use(requestLog(logger));
  app.use(safeHeaders, serverTime);
  // It comes first so that a listed page can read why a guard refused it. A preflight carries no credentials.
  app.use(crossOrigin(cors, authorize !== undefined));

  // It comes before the guards, because a load balancer's probe has neither the token nor the public host name.
  healthRoute(app, runtime);

  app.use(sameSite(allowedHosts, cors));
  pageRoutes(app);

  if (authorize) app.use(noForgery(cors));
  const bodyGuards = [boundedBody(maxBodyBytes), utf8Only];
  // Only this route takes a call's token. Every route that is added after it needs a user's credentials.
  resultRoute(app, every(access.userOrCall, ...bodyGuards, boundedJson(MAX_RESULT_VALUES)));
  keyedResultRoute(app, every(access.user, ...bodyGuards, boundedJson(MAX_RESULT_VALUES)));

  app.use(access.user, ...bodyGuards, boundedJson(MAX_BODY_VALUES), methodNotAllowed({ app, onMethodNotAllowed }));
  aboutRoute(app, () => runtime.about(maxBodyBytes));
  conversationRoutes(app);
  historyRoutes(app);
  instructionsRoute(app);
  activityRoutes(app);
  commandRoutes(app);
  undoRoutes(app);
  waitRoutes(app);
  callRoutes(app);
  usageRoute(app);
  scheduleRoutes(app, (c) => scopedSchedules(runtime, permissionsOf(c)));
  addRoutes(app);
  openApiRoute(app);

  return async (request) => {
    if (!basePath) return app.fetch(request.body ? nativeRequest(request, request.url) : request);
    const url = new URL(request.url);
    if (!url.pathname.startsWith(`${basePath}/`)) {
      const { body, status } = new Problem('not_found', `There is no such route. Every route is under ${basePath}/.`);
      return Response.json(body, { status });
    }
    url.pathname = url.pathname.slice(basePath.length);
    return app.fetch(nativeRequest(request, url));
  };
}

function accessOf(runtime: Runtime, token: string | undefined, authorize: Authorize | undefined): Access {
  if (token && !authorize) return tokenAccess(runtime, token);
  if (authorize && !token) return scopedAccess(runtime, authorize);
  throw new MeanwhileError('invalid_argument', 'Invalid server options: expected either token or authorize.');
}

/** The body limit copies the request with Node's Request class, which cannot copy the imitation that an adapter may pass. */
function nativeRequest({ method, headers, body }: Request, url: string | URL): Request {
  return new Request(url, { method, headers, body, duplex: 'half' });
}

function onMethodNotAllowed(c: Context, methods: string[]): never {
  const allowed = methods.join(', ');
  c.header('Allow', allowed);
  throw new Problem('method_not_allowed', `This route takes ${allowed}, not ${c.req.method}.`);
}

function refuse(c: Context, problem: Problem): Response {
  return c.json(problem.body, problem.status);
}

/** Logs the route's pattern and never the URL, where a client may have put anything. */
function requestLog(logger: Logger): MiddlewareHandler {
  return async (c, next) => {
    const started = performance.now();
    await next();
    const { method } = c.req;
    const { ok, status } = c.res;
    const route = matchedRoutes(c).findLast((matched) => matched.method !== 'ALL')?.path ?? '/*';
    const fields = { method, route, status, ms: Math.round(performance.now() - started) };
    if (ok) {
      if (method !== 'GET' && method !== 'HEAD') logger.info({ ...fields, conversation: c.req.param('id') }, 'request');
      return;
    }
    const code = c.error ? problemOf(c.error).code : 'not_found';
    const thrown = c.error instanceof Problem ? (c.error.cause ?? c.error) : c.error;
    logger.warn({ ...fields, code, ...(code === 'internal' && { error: errorLocation(thrown) }) }, 'request failed');
  };
}
