import { useState } from 'preact/hooks';
import { revealHidden } from '../../src/view/index.js';
import { useRemembered } from '../ui/use-remembered.js';

/** Longer than a double click. */
const SETTLE_MS = 400;
const ASKS_SECRET = /pass(word|phrase|code)|secret|token|\b(key|pin)\b/i;
const NOTHING_TYPED = { text: '', wasSecret: false };

interface Props {
  readonly callId: string;
  readonly prompt: string | undefined;
  readonly onInput: (text: string) => Promise<boolean>;
}

/** The line with which the user answers a command. Unlike a message, what is typed here is never saved. */
export function TerminalInput({ callId, prompt, onInput }: Props) {
  // The prompt can go before the text does, so the text keeps the mark that it was typed as a secret.
  const [{ text, wasSecret }, setTyped] = useRemembered(`input ${callId}`, NOTHING_TYPED);
  const [sending, setSending] = useState(false);
  const submit = async (event: Event) => {
    event.preventDefault();
    // A second click would type an empty line into the next prompt, which takes that as its default.
    if (sending) return;
    setSending(true);
    if (await onInput(text)) setTyped(NOTHING_TYPED);
    setTimeout(() => setSending(false), SETTLE_MS);
  };
  const isSecret = wasSecret || ASKS_SECRET.test(prompt?.split('\n').at(-1) ?? '');
  return (
    <form class="terminal-input" onSubmit={submit}>
      {prompt !== undefined && <pre role="status">{revealHidden(prompt)}</pre>}
      <input
        {...(isSecret ? { type: 'password' } : { type: 'text' })}
        aria-label="Input for the command"
        placeholder="Input for the command (not stored)"
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
        value={text}
        onInput={({ currentTarget: { value } }) => setTyped({ text: value, wasSecret: value !== '' && isSecret })}
      />
      <button type="submit" class="button" aria-disabled={sending}>
        Enter
      </button>
    </form>
  );
}
