'use client';

import { useChat } from '@ai-sdk/react';
import { getToolName, isToolUIPart } from 'ai';
import { isDiscarded } from 'meanwhile-codex/ai-sdk';
import Link from 'next/link';
import { useEffect, useState } from 'react';
import { address, transport } from './transport.js';

export default function Page() {
  const [id, setId] = useState();
  useEffect(() => {
    const fields = address();
    if (!fields.has('chat')) fields.set('chat', crypto.randomUUID());
    history.replaceState(history.state, '', `#${fields}`);
    setId(fields.get('chat'));
  }, []);
  return id && <Chat id={id} />;
}

function Chat({ id }) {
  const [text, setText] = useState('');
  const [loading, setLoading] = useState({});
  const { messages, status, error, setMessages, sendMessage, addToolApprovalResponse, regenerate, resumeStream } =
    useChat({ id, transport, sendAutomaticallyWhen: transport.hasDecisions });

  // A hot reload empties `useChat`. It also runs this effect again, which brings the messages back.
  useEffect(() => {
    let isCurrent = true;
    function show(stored) {
      if (!isCurrent) return;
      setMessages(stored);
      setLoading({ isDone: true });
      resumeStream();
    }
    transport.load(id).then(show, (failure) => setLoading({ failure }));
    return () => {
      isCurrent = false;
    };
  }, [id, setMessages, resumeStream]);

  const { isDone, failure } = loading;
  if (failure?.code === 'unauthorized')
    return <p role="alert">Add #token= and your token to the address, and reload.</p>;
  if (failure) return <p role="alert">{failure.message}</p>;
  if (!isDone) return <p>Loading…</p>;

  // The input stays enabled while a job runs, because the model answers meanwhile.
  function submit(event) {
    event.preventDefault();
    sendMessage({ text });
    setText('');
  }

  return (
    <>
      {messages.map((message) => (
        <article key={message.id} style={{ fontWeight: message.role === 'user' ? 'bold' : 'normal' }}>
          {message.parts.map((part, place) => {
            if (isDiscarded(part)) return null;
            if (isToolUIPart(part)) return <Call key={part.toolCallId} part={part} decide={addToolApprovalResponse} />;
            return <p key={place}>{part.text ?? part.data?.text}</p>;
          })}
        </article>
      ))}
      {error && (
        <p role="alert">
          {error.message} <Button onClick={() => regenerate()}>Retry</Button>
        </p>
      )}
      <form onSubmit={submit}>
        <input aria-label="Message" required value={text} onChange={(event) => setText(event.target.value)} />
        <button type="submit">Send</button>
        <Button onClick={() => transport.stop(id).then(() => resumeStream())}>Stop</Button> <output>{status}</output>
      </form>
      <Link href="/about">About</Link>
    </>
  );
}

function Call({ part, decide }) {
  const { state, input, output, errorText, approval } = part;
  return (
    <fieldset>
      <legend>
        {getToolName(part)} {JSON.stringify(input)}
      </legend>
      {state === 'approval-requested' && (
        <>
          <Button onClick={() => decide({ id: approval.id, approved: true })}>Approve</Button>
          <Button onClick={() => decide({ id: approval.id, approved: false })}>Deny</Button>
        </>
      )}
      {state === 'output-denied' ? 'Denied' : (output ?? errorText)}
    </fieldset>
  );
}

const Button = (props) => <button type="button" {...props} />;
