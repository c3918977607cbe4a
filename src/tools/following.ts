import type { ToolContext } from './tool.js';

/** The context that a conversation's owner gives to a tool. Only MCP's tools use the extra field. */
export interface FollowingContext extends ToolContext {
  /**
   * Stores that the run has started a job elsewhere, and from now on only watches for its result. Unlike after `defer`, what
   * the run returns is the result. The call gives up its slot, and closing does not wait for it. The next owner runs the tool
   * again, also without `rerun`, and gives it `handle` as `saved`. The tool must have `onCancel`, which is called as for a
   * deferred call.
   */
  follow?(handle: object): Promise<void>;
}
