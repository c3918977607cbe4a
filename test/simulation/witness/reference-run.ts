// A second engine, which shares nothing with the real one: it runs a script's code in V8, to say what the code must do.
import { createContext, Script } from 'node:vm';

/** A call, or a timer, that the code has made. */
export interface Step {
  readonly name: string;
  readonly input: string;
  readonly fresh: boolean;
  /** For a timer. */
  readonly ms?: number;
  /** How many results the code had been given. */
  readonly after: number;
  cleared?: true;
}

/** What the code has done so far. */
export interface Conduct {
  readonly steps: Step[];
  readonly printed: string[];
  readonly notices: string[];
  given: number;
  now: number;
  end?: { readonly threw: boolean; readonly returned?: string };
}

/** A value as JSON, or how a call has ended without one. */
type Given = { readonly json: string | undefined } | { readonly ending: string };

type Give = (index: number, given: Given) => void;

/** It runs inside the context, from its source text, so that its promises are the context's. */
function start(code: string, conduct: Conduct): Give {
  const waiting = new Map<number, (given: Given) => void>();
  const make = (step: Omit<Step, 'after'>, take: (given: Given) => void) => {
    if (conduct.end) return -1;
    waiting.set(conduct.steps.length, take);
    return conduct.steps.push({ ...step, after: conduct.given }) - 1;
  };
  const promise = (step: Omit<Step, 'after'>) =>
    new Promise((resolve, reject) =>
      make(step, (given) => ('ending' in given ? reject(given) : resolve(given.json && JSON.parse(given.json)))),
    );
  const timer = (ms: number) => ({ name: 'sleep', input: JSON.stringify({ ms }), fresh: false, ms });
  const textOf = (value: unknown) => (typeof value === 'string' ? value : JSON.stringify(value));
  const toolNamed = (_target: object, name: string) => (input: object, options?: { fresh: boolean }) =>
    promise({ name, input: JSON.stringify(input), fresh: options?.fresh === true });
  const globals = {
    tools: new Proxy({}, { get: toolNamed }),
    text: (...values: unknown[]) =>
      conduct.end ?? conduct.printed.push(values.map((each) => `${textOf(each)}`).join(' ')),
    notify: (text: string) => conduct.end ?? conduct.notices.push(text),
    sleep: (ms: number) => promise(timer(ms)),
    setTimeout: (action: () => void, ms: number) => make(timer(ms), (given) => 'ending' in given || action()),
    clearTimeout: (index: number) =>
      waiting.delete(index) && Object.assign(conduct.steps[index] ?? {}, { cleared: true }),
    Date: { now: () => conduct.now },
    Math: { random: () => 0 },
  };
  const main = new Function(...Object.keys(globals), `return (async () => {${code}\n})();`);
  main(...Object.values(globals)).then(
    (value: unknown) => Object.assign(conduct, { end: { threw: false, returned: textOf(value) } }),
    () => Object.assign(conduct, { end: { threw: true } }),
  );
  return (index, given) => {
    waiting.get(index)?.(given);
    waiting.delete(index);
  };
}

// The context has its own queue of promise jobs, which running any script in it empties. So no check has to wait.
const context = createContext({}, { microtaskMode: 'afterEvaluate' });
const startInContext: typeof start = new Script(`(${start})`).runInContext(context);
const nothing = new Script('');

export class ReferenceRun {
  readonly conduct: Conduct;
  readonly #give: Give;

  constructor(code: string, startedAt: number) {
    this.conduct = { steps: [], printed: [], notices: [], given: 0, now: startedAt };
    this.#give = startInContext(code, this.conduct);
    nothing.runInContext(context);
  }

  give(index: number, at: number, given: Given): void {
    const { conduct } = this;
    if (conduct.end) return;
    conduct.given += 1;
    conduct.now = Math.max(conduct.now, at);
    this.#give(index, given);
    nothing.runInContext(context);
  }
}
