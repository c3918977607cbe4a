import { useEffect, useState } from 'preact/hooks';
import type { ConversationInfo } from '../../src/client/index.js';
import { type Call, revealHidden } from '../../src/view/index.js';
import { client } from '../api.js';
import { linkTo } from '../session.js';
import { numberOf } from '../ui/format.js';
import { gist } from './arguments.js';
import { decisionText } from './decision.js';

/** How many of a sub-agent's decided requests a closed card lists. */
const CLOSED_DECISIONS = 3;

/** The foot of a sub-agent's card: who decided its requests, and the way to its conversation. */
export function ChildFacts({ call: { result, deferred }, id, open }: { call: Call; id: string; open: boolean }) {
  const decisions = (result ?? deferred)?.childDecisions ?? [];
  const shown = open ? decisions : decisions.slice(-CLOSED_DECISIONS);
  return (
    <div class="call-foot">
      {shown.length < decisions.length && <p>{numberOf(decisions.length - shown.length, 'earlier decision')}</p>}
      {shown.map(({ name, arguments: input, decision }, key) => (
        <p key={key}>
          <span class="call-name">{revealHidden(name)}</span> <bdi>{gist(input)}</bdi> · {decisionText(decision)}
        </p>
      ))}
      <a href={linkTo(id)}>Open the sub-agent's conversation</a>
    </div>
  );
}

/** Says which sub-agent makes a request, and on what it works. That may be far below the conversation on show. */
export function AskedBy({ id }: { id: string }) {
  const [child, setChild] = useState<ConversationInfo>();
  useEffect(() => {
    // The link works without the names.
    client.describe(id).then(setChild, () => undefined);
  }, [id]);
  return (
    <p class="call-foot one-line">
      Asked by <a href={linkTo(id)}>{child ? [child.agent, child.title].filter(Boolean).join(': ') : 'a sub-agent'}</a>
    </p>
  );
}
