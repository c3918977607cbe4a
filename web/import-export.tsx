import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { hasCode } from '../src/base/errors.js';
import { linesOf } from '../src/interface/export-lines.js';
import { client, explain, newConversationId } from './api.js';
import { knownAbout, refreshAbout } from './compose/about.js';
import { bytesOf, jsonBytes, megabytes } from './compose/files.js';
import { reportLate } from './conversation/late-failures.js';
import { goTo } from './session.js';

interface Failure {
  readonly text: string;
  /** Present if the file may do with another agent. */
  readonly file?: File;
}

/** Makes a conversation from an export, and opens it. `agent` is offered for an export whose own agent is not here. */
export function ImportExport({ agent }: { agent?: string }) {
  const [picker] = useState(() => Object.assign(document.createElement('input'), { type: 'file' }));
  const [busy, setBusy] = useState(false);
  const [failure, setFailure] = useState<Failure>();
  const isShown = useRef(true);
  useLayoutEffect(
    () => () => {
      isShown.current = false;
    },
    [],
  );
  const run = async (file: File | undefined, forAgent?: string) => {
    if (!file || busy) return;
    setBusy(true);
    setFailure(undefined);
    let exported = '';
    try {
      exported = await textOf(file);
      const { id } = await client.import(newConversationId(), exported, { agent: forAgent });
      if (isShown.current) goTo(id);
    } catch (error) {
      const text = `${file.name} was not imported`;
      if (!isShown.current) reportLate(text, explain(error));
      // A tenant is told `forbidden` for any agent that is not its own, whether or not the server has it.
      const isRefused = hasCode(error, 'unknown_agent') || (hasCode(error, 'forbidden') && namesOtherAgent(exported));
      const lacksAgent = isRefused && forAgent === undefined;
      setFailure({ text: `${text}. ${explain(error)}`, file: lacksAgent ? file : undefined });
    }
    setBusy(false);
  };
  picker.onchange = () => {
    void run(picker.files?.[0]);
    picker.value = '';
  };
  return (
    <div class="import">
      <button type="button" class="button" aria-disabled={busy} onClick={() => busy || picker.click()}>
        {busy ? 'Importing…' : 'Import a conversation'}
      </button>
      {failure && (
        <p class="problem" role="alert">
          {failure.text}
        </p>
      )}
      {failure?.file && agent !== undefined && (
        <button type="button" class="button" onClick={() => run(failure.file, agent)}>
          Import it for the agent {agent}
        </button>
      )}
    </div>
  );
}

/** Whether the export's first line names an agent that the user may not talk to. */
function namesOtherAgent(exported: string): boolean {
  try {
    const { agent } = JSON.parse(exported.trimStart().split('\n', 1)[0] ?? '');
    return agent !== undefined && !knownAbout()?.agents.some(({ name }) => name === agent);
  } catch {
    return false;
  }
}

/** It checks the size before the upload, which a server cuts off without a word that the browser would pass on. */
async function textOf(file: File): Promise<string> {
  const { bodyBytes } = (await refreshAbout()).limits;
  const check = (bytes: number) => {
    if (bytes <= bodyBytes) return;
    const sizes = `It needs ${megabytes(bytes, 'ceil')} to send, and the server's limit is ${megabytes(bodyBytes, 'floor')}.`;
    throw new Error(`${sizes} The command “meanwhile import” has no such limit.`);
  };
  check(file.size);
  let text = '';
  for await (const line of linesOf(await bytesOf(file.name, file))) text += line;
  check(jsonBytes(text));
  return text;
}
