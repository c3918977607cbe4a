import type { Choice, Host } from './base/host.js';
import { MeanwhileError, type Runtime } from './base/seam.js';
import type { Stage } from './fakes/stage.js';
import type { Copying } from './witness/copies.js';
import type { Witness } from './witness/witness.js';

/** Somebody who deletes a conversation, and then imports or forks one under its ID or leaves the ID to its users. */
export class Administrator {
  readonly #world: Stage;
  readonly #host: Host;
  readonly #runtime: Runtime;

  constructor(world: Stage, host: Host, runtime: Runtime) {
    this.#world = world;
    this.#host = host;
    this.#runtime = runtime;
  }

  /** One ID is replaced at a time, so that the checks know what a new conversation is a copy of. */
  choice(): Choice {
    const { profile, replacement } = this.#world;
    const weight = replacement?.host.alive || this.#host.closing ? 0 : profile.replacements / profile.nodes;
    return { label: `${this.#host.prefix}administrator: replace a conversation`, weight, run: () => void this.#run() };
  }

  async #run(): Promise<void> {
    const world = this.#world;
    const { random, profile } = world;
    const pick = () => world.witness(random.pickIfAny(profile.conversations) ?? '');
    const [source, target] = [pick(), pick()];
    if (!world.rows.has(source.id)) return;
    const copying = this.#chooseCopy(source, target);
    world.log(`  ${target.name} gives way to ${copying ? `a ${copying.form} copy of ${source.name}` : 'an empty one'}`);
    world.replacement = { host: this.#host, id: target.id, copying };
    try {
      await this.#replace(target, copying);
    } catch (error) {
      const code = error instanceof MeanwhileError && error.code;
      const isExpected =
        code === 'already_exists' ||
        (code === 'closed' && this.#host.closing) ||
        (code === 'store_failed' && world.witnesses.some(({ hasSeenStoreFail }) => hasSeenStoreFail));
      if (!isExpected && this.#host.alive) world.fail('commands', `Replacing ${target.name} failed: ${error}`);
    }
    if (this.#host.alive) world.replacement = undefined;
  }

  #chooseCopy(source: Witness, target: Witness): Copying | undefined {
    const { random } = this.#world;
    const form = random.pick([undefined, 'full', 'full', 'plain', source === target ? 'full' : 'fork'] as const);
    const { exchanges } = this.#world.row(source.id);
    const boxCount = source.history.length;
    const at = form === 'fork' && random.chance(0.5) ? random.below(boxCount + 1) : undefined;
    return form && { form, source, boxCount, at, exchanges, exchangeCount: exchanges.length };
  }

  async #replace(target: Witness, copying: Copying | undefined): Promise<void> {
    const runtime = this.#runtime;
    const lines: string[] = [];
    if (copying && copying.form !== 'fork')
      for await (const line of runtime.export(copying.source.id, { full: copying.form === 'full' })) lines.push(line);
    if (this.#world.rows.has(target.id)) await this.#delete(target);
    if (copying?.form === 'fork') await runtime.fork(copying.source.id, target.id, { at: copying.at });
    // An empty export is refused, and so leaves the ID to its users.
    else if (lines.length > 0) await runtime.import(target.id, withoutChildren(lines));
  }

  async #delete(target: Witness): Promise<void> {
    const world = this.#world;
    const deletion: { id: string; endedAt?: number } = { id: target.id };
    this.#host.deletions.push(deletion);
    try {
      await this.#runtime.delete(target.id);
      if (!target.deleted) world.fail('incarnation', `delete resolved, and ${target.name} is still stored.`);
    } finally {
      deletion.endedAt = world.steps;
      // A delete unloads what has that ID, even if it then fails.
      for (const { root, parking } of world.witnesses) if (root.id === target.id) parking.attended = false;
    }
  }
}

/** The checks know a child only from the call that made it, so an import is given none. */
function withoutChildren(lines: readonly string[]): string {
  const { children, ...header } = JSON.parse(lines[0] ?? '{}');
  if (!children) return lines.join('');
  const firstChild = lines.findIndex((line, at) => at > 0 && JSON.parse(line).format);
  return [`${JSON.stringify(header)}\n`, ...lines.slice(1, firstChild), lines.at(-1)].join('');
}
