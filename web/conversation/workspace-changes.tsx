import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { hasCode } from '../../src/base/errors.js';
import { type PlanUndoOptions, revealHidden, type UndoPlan, type WorkspaceDiff } from '../../src/client/index.js';
import { existing, explain } from '../api.js';
import { Changes } from '../calls/changes.js';
import { useRight } from '../rights.js';
import { IconButton } from '../ui/icon.js';

const ACTIONS = { restore: 'Restore', recreate: 'Recreate', delete: 'Delete' } as const;
/** The most files that one list names. */
const SHOWN_FILES = 200;

interface Offer {
  readonly options: PlanUndoOptions;
  readonly plan: UndoPlan;
}

/** The button that opens what a conversation has changed in its workspace, where that can be undone. */
export function WorkspaceChanges({ id }: { id: string }) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <IconButton icon="diff" label="Changed files" onClick={() => setOpen(true)} />
      {open && <ChangesDialog id={id} onClose={() => setOpen(false)} />}
    </>
  );
}

function ChangesDialog({ id, onClose }: { id: string; onClose: () => void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const undoButton = useRef<HTMLButtonElement>(null);
  const mayUndo = useRight('undo');
  const isBusy = useRef(false);
  const [diff, setDiff] = useState<WorkspaceDiff>();
  const [offer, setOffer] = useState<Offer>();
  const [news, setNews] = useState('Loading…');
  const [problem, setProblem] = useState('');

  /** One thing at a time. `work` gives the news to show. */
  const act = async (work: () => Promise<string>) => {
    if (isBusy.current) return;
    isBusy.current = true;
    setProblem('');
    setNews('Loading…');
    try {
      setNews(await work());
    } catch (error) {
      setNews('');
      setProblem(hasCode(error, 'forbidden') ? 'You may not undo changes.' : explain(error));
    } finally {
      isBusy.current = false;
    }
  };
  const load = async () => setDiff(await (await existing(id)).diff());
  const withdraw = () => {
    setOffer(undefined);
    undoButton.current?.focus();
  };
  const ask = (options: PlanUndoOptions) =>
    act(async () => {
      const plan = await (await existing(id)).planUndo(options);
      setOffer(plan.id === undefined ? undefined : { options, plan });
      return plan.id === undefined ? `There is nothing to ${options.redo ? 'redo' : 'undo'}.` : '';
    });
  const confirm = ({ options, plan }: Offer) =>
    act(async () => {
      const { files, left } = await (await existing(id)).undo({ ...options, plan: plan.id }).finally(withdraw);
      await load();
      const failed = left.flatMap(({ reason, path, why }) => (reason === 'failed' ? `${nameOf(path)}: ${why}` : []));
      setProblem(failed.slice(0, SHOWN_FILES).join(' '));
      const done =
        files.length > 0
          ? `${options.redo ? 'Put' : 'Took'} back ${filesText(files.length)}, and told the model.`
          : 'No file was changed.';
      return left.length > 0 ? `${done} Changes in ${filesText(left.length)} were left as they are.` : done;
    });

  useLayoutEffect(() => dialog.current?.showModal(), []);
  useEffect(() => void act(() => load().then(() => '')), []);
  return (
    <dialog ref={dialog} class="workspace-changes" aria-label="Changed files" onClose={onClose}>
      <header>
        <h2>Changed files</h2>
        {mayUndo && (
          <>
            <button ref={undoButton} type="button" class="button small" onClick={() => ask({})}>
              Undo…
            </button>
            <button type="button" class="button small" onClick={() => ask({ redo: true })}>
              Redo…
            </button>
          </>
        )}
        <IconButton icon="cross" label="Close" onClick={() => dialog.current?.close()} />
      </header>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keys must reach it. */}
      <section aria-label="Changes" tabIndex={0}>
        <p role="status">{news}</p>
        {problem && (
          <p class="problem" role="alert">
            {problem}
          </p>
        )}
        {offer ? (
          <Question offer={offer} onYes={() => confirm(offer)} onNo={withdraw} onAsk={ask} />
        ) : (
          diff && <Diff {...diff} />
        )}
      </section>
    </dialog>
  );
}

function Diff({ changes, uncertain, notes }: WorkspaceDiff) {
  return (
    <>
      {changes.length + uncertain.length + notes.length === 0 && <p>This conversation has changed no files.</p>}
      {notes.map((note) => (
        <p key={note}>{note}</p>
      ))}
      <Changes changes={changes} proposed={false} />
      {uncertain.length > 0 && <h3>Changed while a long command ran, perhaps by somebody else</h3>}
      <Changes changes={uncertain} proposed={false} />
    </>
  );
}

interface QuestionProps {
  readonly offer: Offer;
  readonly onYes: () => void;
  readonly onNo: () => void;
  readonly onAsk: (options: PlanUndoOptions) => void;
}

function Question({ offer: { options, plan }, onYes, onNo, onAsk }: QuestionProps) {
  const { message, files, left, notes } = plan;
  const heading = useRef<HTMLHeadingElement>(null);
  // Not the button, or a second Enter would agree to a list that nobody has read.
  useLayoutEffect(() => heading.current?.focus(), [plan]);
  return (
    <>
      <h3 ref={heading} tabIndex={-1}>
        {options.redo ? 'Redo' : 'Undo'} the changes{message && ` for “${revealHidden(message)}”`}?
      </h3>
      <FileList rows={files.map(({ action, path }) => ({ verb: ACTIONS[action], path }))} />
      <FileList rows={left.map(({ path, why }) => ({ verb: 'Leave', path, why }))} />
      {notes.map((note) => (
        <p key={note}>{note}</p>
      ))}
      <div class="workspace-choices">
        <button type="button" class="button primary" onClick={onYes}>
          {files.length > 0
            ? `${options.redo ? 'Put' : 'Take'} back ${filesText(files.length)}`
            : 'Pass over this exchange'}
        </button>
        {left.some(({ reason }) => reason === 'uncertain') && (
          <button type="button" class="button" onClick={() => onAsk({ uncertain: true })}>
            Include the uncertain changes
          </button>
        )}
        <button type="button" class="button" onClick={onNo}>
          Cancel
        </button>
      </div>
    </>
  );
}

function FileList({ rows }: { rows: readonly { verb: string; path: string; why?: string }[] }) {
  if (rows.length === 0) return null;
  return (
    <ul>
      {rows.slice(0, SHOWN_FILES).map(({ verb, path, why }, key) => (
        <li key={key}>
          {verb} <code>{nameOf(path)}</code>
          {why && `. ${why}`}
        </li>
      ))}
      {rows.length > SHOWN_FILES && <li>And {filesText(rows.length - SHOWN_FILES)} more</li>}
    </ul>
  );
}

function nameOf(path: string): string {
  return revealHidden(path).replaceAll('\n', '\\u{a}');
}

function filesText(count: number): string {
  return `${count} ${count === 1 ? 'file' : 'files'}`;
}
