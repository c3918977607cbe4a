import { useEffect, useState } from 'preact/hooks';

// A cookie would also go to every other port of this host. Local storage belongs to this origin alone.
const TOKEN_KEY = 'meanwhile.token';

export function token(): string | null {
  return localStorage.getItem(TOKEN_KEY);
}

export function setToken(value: string | null): void {
  if (value) localStorage.setItem(TOKEN_KEY, value);
  else localStorage.removeItem(TOKEN_KEY);
  // The browser fires the storage event only in other tabs, so this tab fires its own.
  dispatchEvent(new StorageEvent('storage'));
}

export function isToken(text: string): boolean {
  return /^[!-~]+$/.test(text);
}

export function linkTo(id?: string): string {
  return id === undefined ? '#' : `#${new URLSearchParams({ conversation: id })}`;
}

export function goTo(id?: string): void {
  location.hash = linkTo(id);
}

/** Moves a token from the address into storage, so that it is not bookmarked or shared along with a link. */
function readSession() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const id = fragment.get('conversation') || undefined;
  const given = fragment.get('token');
  if (given !== null) {
    if (isToken(given)) localStorage.setItem(TOKEN_KEY, given);
    history.replaceState(null, '', linkTo(id));
  }
  return { token: token(), id };
}

/** The token, and the conversation that the address names. */
export function useSession() {
  const [session, setSession] = useState(readSession);
  useEffect(() => {
    const update = () => setSession(readSession());
    const done = new AbortController();
    for (const type of ['hashchange', 'storage']) addEventListener(type, update, { signal: done.signal });
    update();
    return () => done.abort();
  }, []);
  return session;
}
