import type { Tool } from '../tools/tool.js';

const REMEMBERED = 8;

/** How long each tool's latest calls took in this runtime. It is only a hint for pacing, so it is not stored. */
export class ToolTimes {
  readonly #latest = new WeakMap<Tool, readonly number[]>();

  record(tool: Tool, ms: number): void {
    this.#latest.set(tool, [...this.of(tool), ms].slice(-REMEMBERED));
  }

  of(tool: Tool): readonly number[] {
    return this.#latest.get(tool) ?? [];
  }
}
