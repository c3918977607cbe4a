import type { Delivered, FailureKind } from '../src/engines/protocol.js';

/** What a script's globals can ask of the engine. The script can reach these too, so the engine trusts no argument. */
export interface Host {
  /** These two return the index of what they have made. */
  call(name: string, input: string, fresh: boolean): number;
  timer(ms: number): number;
  clearTimer(index: number): void;
  print(text: string): void;
  notify(text: string): void;
  picture(handle: string): void;
  returned(text: string | undefined): void;
  failed(kind: FailureKind, error: string, stack: string): void;
}

/** What the engine can ask of the globals. */
export interface Guest {
  start(main: () => Promise<unknown>): void;
  deliver(index: number, json: string): void;
  unhandled(reason: unknown): void;
}

/**
 * Defines a script's globals. It runs inside QuickJS, from its own source text, so it must refer to nothing outside itself.
 * A script of one release is replayed under the next, so the order in which these settle promises must never change.
 */
export function installGlobals(host: Host, seed: string): Guest {
  const { parse, stringify } = JSON;
  const waiting = new Map<number, (delivered: Delivered) => void>();
  const timeouts = new Set<number>();

  function plain(_key: string, value: unknown): unknown {
    if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : `${value}`;
    if (typeof value !== 'object' || value === null) return value;
    if (value instanceof Promise) throw new TypeError('A value holds a promise. Await it first.');
    if (value instanceof Map) return Object.fromEntries(value);
    if (value instanceof Set) return [...value];
    return value instanceof Error ? { error: value.message, ...value } : value;
  }

  const textOf = (value: unknown): string | undefined => (typeof value === 'string' ? value : stringify(value, plain));

  function shown(value: unknown): string {
    if (value instanceof Error) return `${value.name}: ${value.message}`;
    try {
      return (typeof value === 'object' ? textOf(value) : undefined) ?? String(value);
    } catch (error) {
      return `(${shown(error)})`;
    }
  }

  const lineOf = (values: unknown[]) => values.map(shown).join(' ');
  const print = (...values: unknown[]) => host.print(lineOf(values));
  const fail = (kind: FailureKind, error: unknown) =>
    host.failed(kind, shown(error), error instanceof Error ? String(error.stack) : '');

  function withAttachments({ value, images, files }: Delivered): unknown {
    if (!images && !files) return value;
    const isObject = typeof value === 'object' && value !== null && !Array.isArray(value);
    const fields = isObject && !('images' in value) && !('files' in value) ? value : { value };
    return { ...fields, ...(images && { images }), ...(files && { files }) };
  }

  function outcomeOf(name: string, make: () => number): Promise<unknown> {
    // It is made now, because only now does the stack hold the line of the call.
    const error = new Error();
    // Not in an executor, where QuickJS would turn its own interrupt into a rejection.
    const { promise, resolve, reject } = Promise.withResolvers();
    try {
      waiting.set(make(), (delivered) => {
        const { failure } = delivered;
        const value = withAttachments(delivered);
        if (!failure) return resolve(value);
        Object.defineProperty(error, 'message', { value: `${name}: ${failure.message}`, writable: true });
        const { ending, expired } = failure;
        reject(Object.assign(error, { ending }, expired && { expired }, value === undefined ? {} : { value }));
      });
    } catch (thrown) {
      reject(thrown);
    }
    return promise;
  }

  function image(value: unknown): void {
    const { picture, images } = Object(value) as { picture?: unknown; images?: unknown };
    const list = Array.isArray(value) ? value : images;
    if (typeof picture === 'string') host.picture(picture);
    else if (Array.isArray(list)) for (const each of list) image(each);
    else throw new TypeError('image() takes the result of a call that gave a picture, or one of its images.');
  }

  // A proxy, because a replay must not depend on which tools there are today.
  const tools = new Proxy(
    {},
    {
      get(_target, name) {
        if (typeof name !== 'string' || name === 'then' || name === 'toJSON') return undefined;
        return (input?: unknown, options?: { fresh?: unknown }) =>
          outcomeOf(name, () => host.call(name, stringify(input ?? {}, plain) ?? '{}', options?.fresh === true));
      },
    },
  );

  function setTimeout(callback: (...values: unknown[]) => void, ms: unknown, ...values: unknown[]): number {
    const index = host.timer(Number(ms));
    timeouts.add(index);
    waiting.set(index, ({ failure }) => {
      try {
        if (!failure) callback(...values);
      } catch (error) {
        fail('threw', error);
      }
    });
    // Code takes an ID of 0 for no timer.
    return index + 1;
  }

  function clearTimeout(id: unknown): void {
    const index = Number(id) - 1;
    if (timeouts.delete(index) && waiting.delete(index)) host.clearTimer(index);
  }

  function exit(): never {
    host.returned(undefined);
    // The engine interrupts a script that has ended, and no `catch` can stop that.
    for (;;);
  }

  // Our own generator (sfc32), so that a later engine gives the same numbers.
  let [a = 0, b = 0, c = 0, d = 0] = (seed.match(/.{8}/g) ?? []).map((digits) => Number.parseInt(digits, 16));
  function randomWord(): number {
    const word = (a + b + d) | 0;
    [a, b, c, d] = [b ^ (b >>> 9), (c + (c << 3)) | 0, (((c << 21) | (c >>> 11)) + word) | 0, (d + 1) | 0];
    return word >>> 0;
  }
  Math.random = () => (randomWord() * 2 ** 21 + (randomWord() >>> 11)) / 2 ** 53;

  // QuickJS would ignore the locale and the time zone, and so give another day than was asked for.
  for (const name of ['toLocaleString', 'toLocaleDateString', 'toLocaleTimeString'] as const) {
    const plainForm = Date.prototype[name];
    Date.prototype[name] = function (this: Date, ...options: unknown[]) {
      if (options.length > 0)
        throw new TypeError(`A script has no Intl, so ${name} takes no arguments. Use toISOString.`);
      return plainForm.call(this);
    };
  }

  // It would ignore these options too, and so round, compare or sort in another way than was asked for.
  for (const [prototype, name, optionsAt] of [
    [Number.prototype, 'toLocaleString', 1],
    [String.prototype, 'localeCompare', 2],
  ] as const) {
    const plainForm: (...given: unknown[]) => unknown = Reflect.get(prototype, name);
    Reflect.set(prototype, name, function (this: unknown, ...given: unknown[]) {
      if (given[optionsAt] !== undefined) throw new TypeError(`A script has no Intl, so ${name} takes no options.`);
      return plainForm.apply(this, given);
    });
  }

  // These two would show when garbage is collected.
  for (const name of ['WeakRef', 'FinalizationRegistry']) Reflect.deleteProperty(globalThis, name);
  Object.assign(globalThis, {
    tools,
    text: print,
    console: { log: print, info: print, warn: print, error: print, debug: print, table: print, dir: print },
    image,
    notify: (...values: unknown[]) => host.notify(lineOf(values)),
    sleep: (ms: unknown) => outcomeOf('sleep', () => host.timer(Number(ms))),
    setTimeout,
    clearTimeout,
    exit,
  });

  return {
    start(main) {
      main()
        .then(
          (value) => host.returned(textOf(value)),
          (error) => fail('threw', error),
        )
        .catch((error) => fail('badReturn', error));
    },
    deliver(index, json) {
      const take = waiting.get(index);
      waiting.delete(index);
      take?.(parse(json));
    },
    unhandled: (reason) => fail('unhandled', reason),
  };
}
