import { type ComponentChildren, Fragment } from 'preact';
import { useMemo, useRef } from 'preact/hooks';
import { withoutChildId } from '../../src/boxes/child-text.js';
import { type Call, resultText, revealHidden, type WholeCall } from '../../src/view/index.js';
import { breakCodeLines } from '../../src/view/text/code-lines.js';
import { sectionsOf } from '../scripts/script-text.js';
import { exactly } from '../ui/format.js';
import { LongText, useFirstPart } from '../ui/long-text.js';
import { CodeBlock } from '../ui/markdown/code-block.js';
import { fieldsOf } from './arguments.js';
import { hasSections } from './call-lines.js';
import { endingText } from './call-look.js';
import { Changes } from './changes.js';
import { decisionOf, decisionText } from './decision.js';
import { Output } from './output.js';
import { earlierRunsOf } from './runs.js';

const FIRST_CODE_CHARS = 20_000;

interface Props {
  readonly call: WholeCall;
  /** Its request for approval. It stays after the decision, so that nothing moves above the buttons. */
  readonly asked: Call['approval'];
  /** The buttons, while it awaits a decision. */
  readonly children: ComponentChildren;
}

/** The inside of a card, in the order in which things happened. */
export function CallDetails({ call, asked, children }: Props) {
  const { progress, result } = call;
  const { text: warning, changes: proposed } = asked?.preview ?? {};
  const changes = result?.changes ?? proposed;
  const decision = decisionOf(call);
  const cutOff = earlierRunsOf(call).map(exactly);
  const messages = progress.map((message) => withoutChildId(call.child, message));
  return (
    <div class="call-details">
      {call.script ? (
        <Code json={result?.input ?? call.arguments} />
      ) : (
        <Arguments json={asked?.arguments ?? call.arguments} whole={asked !== undefined} />
      )}
      {asked?.parsed && <Arguments json={asked.parsed} title="Its tool has changed, and now reads that as" whole />}
      {warning && <p class="call-preview verbatim">{revealHidden(warning)}</p>}
      {changes && <Changes changes={changes} proposed={!result?.changes} />}
      {call.approval?.dueAt !== undefined && (
        <p class="call-deadline">If nobody decides by {exactly(call.approval.dueAt)}, it is denied.</p>
      )}
      {children || (decision && <p class="decision">{decisionText(decision)}</p>)}
      {result?.input && !call.script && <Arguments json={result.input} title="Edited, so it ran with" />}
      {result?.reused && <p class="decision">It did not run again: this is its result in an earlier script.</p>}
      {cutOff.length > 0 && (
        <p class="call-remark">
          A restart cut off its {cutOff.length === 1 ? 'run' : 'runs'} of {cutOff.join('; ')}.
        </p>
      )}
      {progress.length > 0 && <Output title="Progress" text={messages.join('\n')} fromEnd />}
      {call.script ? <ScriptOutcome call={call} /> : <Outcome call={call} />}
    </div>
  );
}

function Code({ json }: { json: string }) {
  const fields = useMemo(() => fieldsOf(json, breakCodeLines), [json]);
  const fieldNamed = (wanted: string) => fields.find(({ name }) => name === wanted)?.value;
  const { part, more } = useFirstPart(fieldNamed('code') ?? '', FIRST_CODE_CHARS);
  const reuse = fieldNamed('reuse');
  return (
    <div class="script-code">
      <CodeBlock text={part} language="javascript" source={() => JSON.parse(json).code} />
      {more}
      {reuse && reuse !== 'null' && <p>It reuses the successful calls of the script in box {reuse}.</p>}
    </div>
  );
}

function Arguments({ json, whole, title = 'Arguments' }: { json: string; whole?: boolean; title?: string }) {
  const fields = useMemo(() => fieldsOf(json), [json]);
  return (
    <>
      <h2>{fields.length === 0 ? 'No arguments' : title}</h2>
      <dl>
        {fields.map(({ name, value, crlf }) => (
          <Fragment key={name}>
            <dt>{crlf ? `${name} (CRLF)` : name}</dt>
            <dd>{whole ? value : <LongText text={value} />}</dd>
          </Fragment>
        ))}
      </dl>
    </>
  );
}

/** What a script has printed keeps its element when the result comes, and so the reader's place. */
function ScriptOutcome({ call }: { call: Call }) {
  const { result, output } = call;
  const sections = useMemo(() => (result && hasSections(result) ? sectionsOf(result.text) : undefined), [result]);
  const printed = result?.output ?? sections?.printed ?? output;
  return (
    <>
      {printed && <Output title="Printed" text={printed} fromEnd />}
      {sections?.returned && <Output title="Returned" text={sections.returned} fromEnd={false} />}
      {sections?.account && (
        <Output
          title={result?.ending === 'done' ? 'Account' : endingText(call)}
          text={sections.account}
          fromEnd={false}
        />
      )}
      {result && !sections && <p class="call-remark">{endingText(call)}</p>}
    </>
  );
}

/** The live output and then the result share one element, so that the reader keeps their place in it. */
function Outcome({ call }: { call: Call }) {
  const { result, output } = call;
  const wasLive = useRef(false);
  wasLive.current ||= Boolean(output);
  if (result?.ending === 'denied' && result.decision) return null;
  if (!result) return output ? <Output title="Output" text={output} fromEnd /> : null;
  const ending = endingText(call);
  const done = call.child === undefined ? 'Result' : 'Answer';
  return (
    <Output
      title={result.output ? `${ending}. Its output so far` : result.ending === 'done' ? done : ending}
      text={withoutChildId(call.child, resultText(result)) || 'No output'}
      fromEnd={wasLive.current || result.ending !== 'done'}
    />
  );
}
