import { checkCounts, checkOptions, invalid } from './arguments.js';

type HeaderFields = Readonly<Record<string, string>>;

/** What the client reads of a `Response`. */
export interface FetchResponse extends Pick<Response, 'ok' | 'status' | 'body'> {
  readonly headers: { get(name: 'Content-Type'): string | null };
}

/** The options of `connect`. */
export interface ConnectOptions {
  /**
   * Where the server's handler is mounted, such as `http://127.0.0.1:6326`. In a browser the URL can be relative to the
   * page, such as `/agent`. Outside a browser you can still make a client with a relative URL, but its requests reject
   * with `invalid_argument`.
   */
  readonly url: string | URL;
  /** The bearer token that is sent with every request. */
  readonly token?: string;
  /**
   * A function to use in place of the global `fetch`. To send cookies to another origin, pass `(url, init) =>
   * fetch(url, { ...init, credentials: 'include' })`.
   */
  readonly fetch?: (url: string, init: RequestInit) => Promise<FetchResponse>;
  /** Headers for every request. A function is called for each request, so that it can renew a credential. */
  readonly headers?: HeaderFields | (() => HeaderFields | Promise<HeaderFields>);
  /**
   * How long the server may be silent before the connection counts as lost, in milliseconds. Defaults to 5,000, and
   * must be at least 150.
   *
   * While the server still answers a small request on the side, a large upload gets more time, down to 4 kB a second. A
   * repeat, or a request that is never repeated, gets up to a minute more in the same way.
   */
  readonly timeoutMs?: number;
  /**
   * How long a request that is safe to repeat is tried again, in milliseconds. Defaults to 10,000. `events` never gives
   * up.
   */
  readonly retryMs?: number;
  /**
   * With `omit`, `events` and `history` leave the bytes of images out of their boxes. Defaults to `inline`. `read`
   * always has the bytes.
   */
  readonly images?: 'inline' | 'omit';
}

export interface Settings {
  /** The URL that paths are added to. */
  readonly base: string;
  readonly timeoutMs: number;
  readonly retryMs: number;
  readonly images: ConnectOptions['images'];
  fetch(url: string, init: RequestInit): Promise<FetchResponse>;
  /** With names in lower case. */
  headers(): Promise<Record<string, string>>;
}

const MIN_TIMEOUT_MS = 150;
/** A longer timer fires at once. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

export function settingsOf(options: ConnectOptions): Settings {
  checkOptions(options, 'url', 'token', 'fetch', 'headers', 'timeoutMs', 'retryMs', 'images');
  const { url, token, fetch: given, headers, images, timeoutMs = 5000, retryMs = 10_000 } = options;
  checkCounts({ timeoutMs, retryMs });
  if (timeoutMs < MIN_TIMEOUT_MS) throw invalid('timeoutMs', `expected at least ${MIN_TIMEOUT_MS}`);
  if (token !== undefined && (typeof token !== 'string' || !/^[!-~]+$/.test(token))) {
    throw invalid('token', 'expected printable ASCII with no spaces');
  }
  if (given !== undefined && typeof given !== 'function') throw invalid('fetch', 'expected a function');
  if (![undefined, 'inline', 'omit'].includes(images)) throw invalid('images', 'expected inline or omit');
  // A page's modules also run on its server, as in `next build`. There a relative URL fails only if it is used.
  const base = !pageUrl() && /^\.{0,2}\//.test(String(url)) ? undefined : baseOf(url);
  return {
    get base() {
      return base ?? baseOf(url);
    },
    timeoutMs: Math.min(timeoutMs, MAX_TIMEOUT_MS),
    retryMs,
    images,
    // A browser's `fetch` throws if it is called as a method of another object.
    fetch: (...request) => (given ?? fetch)(...request),
    async headers() {
      const fields: Record<string, string> = {};
      // In Node, the first `Headers` loads all of `fetch`, which a client with its own may not need.
      if (headers) {
        new Headers(typeof headers === 'function' ? await headers() : headers).forEach((value, name) => {
          fields[name] = value;
        });
      }
      if (token) fields.authorization = `Bearer ${token}`;
      return fields;
    },
  };
}

function pageUrl(): string | undefined {
  return (globalThis as { location?: { href: string } }).location?.href;
}

function baseOf(url: string | URL): string {
  const page = pageUrl();
  const parsed = url !== undefined && URL.canParse(String(url), page) ? new URL(url, page) : undefined;
  if (!parsed || !/^https?:$/.test(parsed.protocol) || parsed.username || parsed.password) {
    throw invalid(
      'url',
      'expected one such as http://127.0.0.1:6326, with no user name or password. Only a browser can use a relative one',
    );
  }
  return `${parsed.origin}${parsed.pathname.replace(/\/?$/, '/')}v1/`;
}
