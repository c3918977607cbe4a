import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { readPasted, signIn } from './session.js';
import logo from './ui/logo.svg';

const REFUSED = 'The server refused the last token. It may have been replaced.';

export function SignIn({ refused }: { refused: boolean }) {
  const [text, setText] = useState('');
  const [problem, setProblem] = useState(refused ? REFUSED : undefined);
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => input.current?.focus(), []);
  const submit = (event: Event) => {
    event.preventDefault();
    const pasted = readPasted(text);
    if (pasted) signIn(pasted);
    else setProblem('That is neither a token nor an address with #token= in it.');
  };
  return (
    <main class="welcome sign-in">
      <img class="logo" src={logo} alt="" />
      <h1>This server needs its token</h1>
      <p>
        Paste the address that <code>meanwhile serve</code> printed, or the value of <code>MEANWHILE_TOKEN</code>.
      </p>
      <form onSubmit={submit}>
        <input
          ref={input}
          type="password"
          autocomplete="current-password"
          aria-label="Token or address"
          placeholder="Token or address"
          onInput={(event) => setText(event.currentTarget.value)}
        />
        <button type="submit" class="button primary" disabled={!text.trim()}>
          Continue
        </button>
      </form>
      {problem && (
        <p class="problem" role="alert">
          {problem}
        </p>
      )}
    </main>
  );
}
