import { type ComponentChildren, Fragment } from 'preact';
import { useMemo, useRef } from 'preact/hooks';
import { type Call, revealHidden, type WholeCall } from '../../src/view/index.js';
import { LongText } from '../ui/long-text.js';
import { fieldsOf } from './arguments.js';
import { endingText } from './call-look.js';
import { Changes } from './changes.js';
import { decisionText } from './decision.js';
import { Output } from './output.js';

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
  const decision = decisionText(call);
  return (
    <div class="call-details">
      <Arguments json={asked?.arguments ?? call.arguments} whole={asked !== undefined} />
      {warning && <p class="call-preview verbatim">{revealHidden(warning)}</p>}
      {changes && <Changes changes={changes} proposed={!result?.changes} />}
      {children || (decision && <p class="decision">{decision}</p>)}
      {progress.length > 0 && <Output title="Progress" text={progress.join('\n')} fromEnd />}
      <Outcome call={call} />
    </div>
  );
}

function Arguments({ json, whole }: { json: string; whole: boolean }) {
  const fields = useMemo(() => fieldsOf(json), [json]);
  return (
    <>
      <h2>{fields.length === 0 ? 'No arguments' : 'Arguments'}</h2>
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

/** The live output and then the result share one element, so that the reader keeps their place in it. */
function Outcome({ call }: { call: Call }) {
  const { result, output } = call;
  const wasLive = useRef(false);
  wasLive.current ||= Boolean(output);
  if (result?.ending === 'denied' && result.decision) return null;
  if (!result) return output ? <Output title="Output" text={output} fromEnd /> : null;
  const ending = endingText(call);
  return (
    <Output
      title={result.output ? `${ending}. Its output so far` : result.ending === 'done' ? 'Result' : ending}
      text={result.output ?? (result.text || 'No output')}
      fromEnd={wasLive.current || result.ending !== 'done'}
    />
  );
}
