import { type ForkOptions, fork } from 'node:child_process';
import { once } from 'node:events';

export type Call = { readonly id: number; readonly name: string; readonly args: unknown[] };
export type Answer = { readonly id: number; readonly value?: unknown; readonly error?: string };

/** A module's exported functions, run in a process of their own. */
export interface Remote<Module> {
  call<Name extends keyof Module & string>(
    name: Name,
    ...args: Module[Name] extends (...args: infer Args) => unknown ? Args : never
  ): Promise<Module[Name] extends (...args: never) => infer Value ? Awaited<Value> : never>;
  /** Calls the module's own `close`, if it has one, and ends the process. */
  close(): Promise<void>;
  /** Ends the process with SIGKILL. */
  kill(): Promise<void>;
}

/** The program that runs the module, where that is not this Node. */
export type Launcher = Pick<ForkOptions, 'execPath' | 'execArgv'>;

export function remote<Module>(module: URL, env: NodeJS.ProcessEnv, launcher?: Launcher): Remote<Module> {
  const child = fork(new URL('./worker.js', import.meta.url), [module.href], { ...launcher, env });
  const exited = once(child, 'exit');
  const waiting = new Map<number, (answer: Answer) => void>();
  child.on('message', (answer: Answer) => waiting.get(answer.id)?.(answer));
  return {
    async call(name, ...args) {
      const id = waiting.size;
      const answer = new Promise<Answer>((resolve) => waiting.set(id, resolve));
      child.send({ id, name, args } satisfies Call);
      const died = exited.then((): Answer => ({ id, error: 'The process ended.' }));
      const { value, error } = await Promise.race([answer, died]);
      if (error) throw new Error(`${name} failed: ${error}`);
      return value as never;
    },
    async close() {
      if (child.connected) child.disconnect();
      await exited;
    },
    async kill() {
      child.kill('SIGKILL');
      await exited;
    },
  };
}
