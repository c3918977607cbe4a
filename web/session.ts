import { useEffect, useState } from 'preact/hooks';

// A cookie would also go to every other port of this host. Web storage belongs to this origin alone.
// Local storage has the token that the server last took, for all tabs. One from an address or the form stays in the tab's
// session storage until the server takes it, so that an old link signs nobody out.
const TOKEN_KEY = 'meanwhile.token';

/** The views across all conversations, by their names in the address, with their titles. The list links to each. */
export const VIEWS = {
  'needs-you': 'Needs you',
  schedules: 'Schedules',
  usage: 'Usage',
} as const;

export type ViewName = keyof typeof VIEWS;

let refused = false;

export function token(): string | null {
  return sessionStorage.getItem(TOKEN_KEY) ?? localStorage.getItem(TOKEN_KEY);
}

/** Notes what the server made of a token. A newer one may have been stored since the request set out. */
export function noteAnswer(sent: string, taken: boolean): void {
  if (sessionStorage.getItem(TOKEN_KEY) === sent) {
    if (taken) localStorage.setItem(TOKEN_KEY, sent);
    sessionStorage.removeItem(TOKEN_KEY);
  }
  refused = !taken;
  if (taken) return;
  if (localStorage.getItem(TOKEN_KEY) === sent) localStorage.removeItem(TOKEN_KEY);
  announce();
}

/** The token in what the user pasted, which is a token or an address with one, and the conversation that this names. */
export function readPasted(text: string): { token: string; id?: string } | undefined {
  const address = /https?:\/\/[^\s#]*(#\S*)?/.exec(text);
  const { token, id } = address ? readFragment(address[1] ?? '') : { token: text.trim(), id: undefined };
  return token && isToken(token) ? { token, id } : undefined;
}

/** Tries a token. The conversation that the page was asked for comes before the one that came with the token. */
export function signIn({ token, id }: { token: string; id?: string }): void {
  sessionStorage.setItem(TOKEN_KEY, token);
  history.replaceState(null, '', linkOf(readFragment(location.hash), id));
  announce();
}

export function linkTo(id?: string): string {
  return id === undefined ? '#' : `#${new URLSearchParams({ conversation: id })}`;
}

export function linkToView(view: ViewName): string {
  return `#${new URLSearchParams({ view })}`;
}

export function goTo(id?: string): void {
  location.hash = linkTo(id);
}

/** The conversation that the address names. */
export function shownId(): string | undefined {
  return readFragment(location.hash).id;
}

interface Session {
  readonly token: string | null;
  readonly id?: string;
  readonly view?: ViewName;
  /** Whether the server refused the last token that it was sent. */
  readonly refused: boolean;
}

export function useSession(): Session {
  const [session, setSession] = useState(() => readSession());
  useEffect(() => {
    const update = () => setSession(readSession);
    const done = new AbortController();
    for (const type of ['hashchange', 'storage']) addEventListener(type, update, { signal: done.signal });
    update();
    return () => done.abort();
  }, []);
  return session;
}

/** Moves a token out of the address, so that it is not bookmarked or shared along with a link. */
function readSession(before?: Session): Session {
  const given = readFragment(location.hash);
  if (given.token !== null) {
    if (isToken(given.token)) sessionStorage.setItem(TOKEN_KEY, given.token);
    // The address that the server prints names no conversation, and is often opened over the token screen.
    history.replaceState(null, '', linkOf(given.id || given.view || before?.token ? given : { ...before }));
  }
  const { id, view } = readFragment(location.hash);
  return { token: token(), id, view, refused };
}

function readFragment(hash: string) {
  const fields = new URLSearchParams(hash.slice(1));
  const id = fields.get('conversation') || undefined;
  const view = id ? undefined : (Object.keys(VIEWS) as ViewName[]).find((name) => name === fields.get('view'));
  return { token: fields.get('token'), id, view };
}

function linkOf({ id, view }: Pick<Session, 'id' | 'view'>, otherwise?: string): string {
  return view ? linkToView(view) : linkTo(id ?? otherwise);
}

function isToken(text: string): boolean {
  return /^[!-~]+$/.test(text);
}

/** The browser fires the storage event only in other tabs, so this tab fires its own. */
function announce(): void {
  dispatchEvent(new StorageEvent('storage'));
}
