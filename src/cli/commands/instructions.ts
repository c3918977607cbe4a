import { MeanwhileError } from '../../base/errors.js';
import type { StoreFlags } from '../host/flags.js';
import { withRuntime } from '../host/with-runtime.js';
import { note, plain, print, safeJson } from '../output/terminal.js';

interface InstructionsFlags extends StoreFlags {
  readonly at?: number;
  readonly json?: boolean;
}

export function instructions(id: string, { at, json, ...flags }: InstructionsFlags): Promise<void> {
  return withRuntime(flags, async (runtime) => {
    const given = await runtime.instructions(id, { at });
    if (!given) {
      const when = at === undefined ? 'yet' : `from before box ${at + 1}`;
      throw new MeanwhileError(
        'not_found',
        `No instructions are stored ${when}. They are stored when the model answers.`,
      );
    }
    if (json) return print(`${safeJson(JSON.stringify(given))}\n`);
    const { text, fromBox, throughBox } = given;
    note(`The model had these from box ${fromBox} ${throughBox === undefined ? 'on' : `to box ${throughBox}`}.`);
    await print(`${plain(text)}\n`);
  });
}
