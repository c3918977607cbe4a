import { useReducer } from 'preact/hooks';

const values = new Map<string, unknown>();

/**
 * Like `useState`, but the value outlasts its component, which goes when its row is scrolled far away or the user follows
 * a link. It stays in this tab's memory, because an answer can be a secret.
 */
export function useRemembered<T>(key: string, initial: T): [T, (value: T) => void] {
  const [, render] = useReducer<number, void>((count) => count + 1, 0);
  const set = (value: T) => {
    values.set(key, value);
    render();
  };
  return [values.has(key) ? (values.get(key) as T) : initial, set];
}
