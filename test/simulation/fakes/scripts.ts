import { CHILD_AGENT, GATED_TOOLS, UNGATED_TOOLS } from '../base/catalog.js';
import type { Witness } from '../witness/witness.js';
import type { Stage } from './stage.js';

const OPENING = 'let last = ""; const why = (error) => error.ending;';
const THROW = 'throw new Error("<thrown>");';
const CLOSING = 'return last;';

/** The input of the model's next call to `script`: a new script, or one that reuses another. `tag` goes into its code. */
export function chooseScript(
  world: Stage,
  { scripts, history }: Witness,
  tag: string,
): { code: string; reuse?: number } {
  const { random, profile } = world;
  const codeOf = (lines: readonly string[]) => [`${OPENING} // ${tag}`, ...lines, CLOSING].join('\n');
  const earlier = random.pickIfAny(random.chance(0.8) ? scripts.unmended() : scripts.all());
  if (!earlier) {
    const reuse = random.chance(profile.oddities) ? random.below(history.length + 2) : undefined;
    return { code: codeOf(newLines(world)), reuse };
  }
  const lines = earlier.code.split('\n').slice(1, -1);
  const mended = lines.filter((line) => line !== THROW);
  const versions = [
    mended,
    mended,
    lines,
    mended.slice(1),
    [...mended, ...mended].slice(0, 5),
    mended.toReversed(),
  ] as const;
  return { code: codeOf(random.pick(versions)), reuse: earlier.boxId };
}

/** Each line is one statement, which stands alone. The calls come from a short list, so that some are equal. */
function newLines(world: Stage): string[] {
  const { random } = world;
  const choices: [string, ...string[]] = [newCall(world)];
  for (let more = random.below(4); more > 0; more -= 1) choices.push(newCall(world));
  const call = () => `${random.pick(choices)}${random.chance(0.1) ? ', { fresh: true }' : ''})`;
  const caught = () => `${call()}.catch(why)`;
  const ms = () => random.pick([0, 30, 500, 3000, 90_000]);
  const notify = () => `notify("<${world.unique('notify')}>")`;
  const kinds: [() => string, ...(() => string)[]] = [
    () => `text(last = await ${call()});`,
    () => `text(last = await ${caught()});`,
    () => `text(await Promise.all([${call()}, ${call()}]));`,
    () =>
      `await Promise.all([${caught()}, ${caught()}, ${caught()}].map((each, n) => each.then((got) => text(n, last = got))));`,
    () => `await Promise.all([0, 1].map(async (n) => { last = await ${caught()}; text(n, await ${caught()}); }));`,
    () => `text(last = await Promise.race([${call()}, ${caught()}, sleep(${ms()})]));`,
    () => `for (let n = 0; n < 3; n++) try { last = await ${call()}; break; } catch (error) { text(why(error)); }`,
    () => `{ const timer = setTimeout(() => ${notify()}, ${ms()}); last = await ${caught()}; clearTimeout(timer); }`,
    () => `await sleep(${ms()}); text(Date.now());`,
    () => `${caught()};`,
    () => `${notify()};`,
  ];
  const lines = Array.from({ length: 1 + random.below(3) }, () => random.pick(kinds)());
  if (random.chance(0.5)) lines.splice(1 + random.below(lines.length), 0, THROW);
  return lines;
}

/** A call, less its closing bracket. Some inputs depend on what a replay must repeat: the order, the clock and the dice. */
function newCall(world: Stage): string {
  const { random, profile } = world;
  if (random.chance(profile.children)) return `tools.${CHILD_AGENT}({ task: "<${world.unique('task')}:do it>" }`;
  if (random.chance(profile.oddities)) return `tools.${random.pick(['missing', 'quick', 'script'])}({ wrong: 1 }`;
  const name = random.chance(profile.deferrals)
    ? 'deferring'
    : random.pick<string>([...UNGATED_TOOLS, ...(profile.approvals ? GATED_TOOLS : [])]);
  const extra = random.chance(0.3) ? random.pick([' + last', ' + Date.now()', ' + Math.random().toFixed(12)']) : '';
  return `tools.${name}({ tag: "<${world.unique('step')}>"${extra}, risky: ${random.chance(0.5)} }`;
}
