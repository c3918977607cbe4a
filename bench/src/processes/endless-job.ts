// A module for `--tools`.
import { once } from 'node:events';
import { tool } from '../../../dist/index.js';
import { DESCRIPTION, StepInput } from '../contenders/contender.js';
import { TOOLS } from '../model/plans.js';

export const PROGRESS = 'Still at work.';

export default TOOLS.map((name) =>
  tool({
    name,
    description: DESCRIPTION,
    input: StepInput,
    async run(_input, { progress, signal }) {
      progress(PROGRESS);
      await once(signal, 'abort');
    },
  }),
);
