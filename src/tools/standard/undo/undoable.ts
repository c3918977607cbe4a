import type { FileContext } from '../../file-versions.js';
import type { Tool } from '../../tool.js';
import type { AccessOptions } from '../access/access.js';
import { absolute } from '../access/paths.js';
import type { Workspace } from '../workspace.js';

/** How long a command waits for its snapshot before viewers are told why. */
const SHOWN_AFTER_MS = 2_000;

interface Command {
  readonly pattern?: string;
  readonly write?: boolean;
  readonly git?: boolean;
  readonly unsandboxed?: boolean;
}

/** Wraps the standard tools of one workspace, so that their changes can be undone. */
export function undoable(workspace: Workspace, options: AccessOptions & { readonly approveChanges?: boolean }) {
  const resolved = (paths: readonly string[] = []) => paths.map((path) => absolute(path));
  const { readOnly, hidden, readable, codex } = options;
  const stored = {
    readOnly: resolved(readOnly),
    hidden: resolved(hidden),
    readable: resolved(readable),
    codex: { home: codex?.home, binary: codex?.binary },
  };
  const trackerOf = async (call: FileContext) => {
    // A store that cannot be read just now must not fail the call.
    const owner = await call.changeOwner?.().catch(() => undefined);
    return owner && new (await import('./tracker.js')).Tracker(owner, workspace.root, stored);
  };
  return {
    fileTool: (tool: Tool): Tool => ({
      ...tool,
      run(input, call: FileContext) {
        const undoably: FileContext['undoably'] = async (names, work) =>
          (await trackerOf(call))?.write(names, work) ?? work();
        const context: FileContext = { ...call, undoably };
        return tool.run(input, context);
      },
    }),

    shell: (tool: Tool<Command>): Tool => ({
      ...tool,
      run(input: Command, call: FileContext) {
        const canWrite = !options.approveChanges || input.write || input.git || input.unsandboxed;
        if (!canWrite || !call.changeOwner) return tool.run(input, call);
        let isShown = false;
        const slow = setTimeout(() => {
          isShown = true;
          call.show('Copying the workspace for undo, before the command starts.');
        }, SHOWN_AFTER_MS).unref();
        const run = async () => {
          clearTimeout(slow);
          if (isShown) call.show('');
          return tool.run(input, call);
        };
        return trackerOf(call).then(
          (tracker) => tracker?.command(input.pattern !== undefined, call.signal, run) ?? run(),
        );
      },
    }),
  };
}
