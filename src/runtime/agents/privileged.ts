import { MeanwhileError } from '../../base/errors.js';
import type { ChatBox } from '../../boxes/box.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import type { CompiledTool, Tool, ToolContext } from '../../tools/tool.js';

// A registered symbol, since the command and a user's module may each have loaded a copy of this package. It survives
// a spread, as in `{ ...subagent(reviewer), approval: true }`.
const PRIVILEGED = Symbol.for('meanwhile.privileged');

export interface ChildRequest {
  readonly task: string;
  /** An earlier child to continue. */
  readonly conversation?: string;
}

export interface ScriptRequest {
  readonly code: string;
  /** The number of an ended script's Tool Call box. */
  readonly reuse?: number;
}

/** What the built-in tools and the sub-agents can do to the conversation that called them. */
export interface Privileges {
  history(): readonly ChatBox[];
  tools(): ReadonlyMap<string, CompiledTool>;
  /** The box with its picture or its long text inside, if it has one. */
  withFile(box: ChatBox): Promise<ChatBox>;
  /** Describes every open call but this one. */
  reportOpenCalls(): string;
  /** Resolves with false if that call had already ended. */
  cancel(callId: ToolCallId): Promise<boolean>;
  /** Defers this call to a child conversation of the tool's sub-agent. */
  startChild(request: ChildRequest): Promise<void>;
  /** Makes this call a script, which goes on when the tool has returned. */
  startScript(request: ScriptRequest): Promise<void>;
}

export interface PrivilegedContext extends ToolContext {
  readonly privileges?: Privileges;
}

/** Marks a tool as one that runs with privileges, and takes no `concurrentTools` slot. */
export function privileged<Input>(tool: Tool<Input>, subagent?: object): Tool<Input> {
  return Object.assign(tool, { [PRIVILEGED]: { subagent } });
}

export function isPrivileged(tool: Tool): boolean {
  return PRIVILEGED in tool;
}

/** The agent that a sub-agent's tool starts. */
export function subagentOf<Definition>(tool: Tool): Definition | undefined {
  return (tool as { [PRIVILEGED]?: { subagent?: Definition } })[PRIVILEGED]?.subagent;
}

export function privilegesOf({ privileges }: PrivilegedContext): Privileges {
  if (privileges) return privileges;
  throw new MeanwhileError('invalid_tool', "A sub-agent's tool can run only in a runtime, and not on a worker.");
}
