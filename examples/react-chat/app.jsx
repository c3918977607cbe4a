import { useChat } from '@ai-sdk/react';
import { getToolName, isToolUIPart } from 'ai';
import { chatTransport, isDiscarded, scriptOf } from 'meanwhile-codex/ai-sdk';
import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';

// The address keeps the conversation's ID over a reload.
const address = new URLSearchParams(location.hash.slice(1));
if (!address.has('chat')) address.set('chat', crypto.randomUUID());
history.replaceState(null, '', `#${address}`);

const id = address.get('chat');
const transport = chatTransport({ url: location.origin, token: address.get('token') });

function Chat({ stored }) {
  const chat = useChat({
    id,
    transport,
    messages: stored,
    resume: true,
    sendAutomaticallyWhen: transport.hasDecisions,
  });

  async function send(event) {
    event.preventDefault();
    const form = event.currentTarget;
    const files = new DataTransfer();
    for (const file of form.elements.files.files) files.items.add(file);
    const text = form.elements.text.value;
    form.reset();
    await chat.sendMessage({ text, files: files.files });
  }

  return (
    <>
      {chat.messages.map(({ id, role, parts }) => (
        <article key={id} className={role}>
          {parts.map((part, index) => (
            <Part key={index} part={part} decide={chat.addToolApprovalResponse} />
          ))}
        </article>
      ))}
      {chat.error && (
        <p role="alert">
          {chat.error.message}
          <button type="button" onClick={() => chat.regenerate()}>
            Retry
          </button>
        </p>
      )}
      <form onSubmit={send}>
        <input name="text" aria-label="Message" autoComplete="off" />
        <input name="files" aria-label="Files" type="file" multiple />
        <button type="submit">Send</button>
        <button type="button" onClick={() => transport.stop(id).then(() => chat.resumeStream())}>
          Stop
        </button>
        <output>{chat.status}</output>
      </form>
    </>
  );
}

function Part({ part, decide }) {
  if (isDiscarded(part)) return null;
  if (part.type === 'text') return <p>{part.text}</p>;
  if (part.type === 'reasoning') return <small>{part.text}</small>;
  if (part.type === 'file')
    return part.mediaType.startsWith('image/') ? <img src={part.url} alt={part.filename} /> : <p>{part.filename}</p>;
  if (!isToolUIPart(part)) return <small>{part.data?.text}</small>;
  const answer = (approved) => () => decide({ id: part.approval.id, approved });
  const approveAll = () => decide(transport.forAll({ id: part.approval.id, approved: true }));
  const code = part.type === 'tool-script' && part.input?.code;
  return (
    <section>
      <code>
        {getToolName(part)} {typeof code === 'string' ? `\n${code}` : JSON.stringify(part.input)}
      </code>
      {part.state === 'approval-requested' ? (
        <p>
          <button type="button" onClick={answer(true)}>
            Approve
          </button>
          {scriptOf(part) && (
            <button type="button" onClick={approveAll}>
              Approve all of this script's calls to {getToolName(part)}
            </button>
          )}
          <button type="button" onClick={answer(false)}>
            Deny
          </button>
        </p>
      ) : (
        <p>{part.state === 'output-denied' ? 'Denied' : (part.output ?? part.errorText ?? 'Running')}</p>
      )}
    </section>
  );
}

const stored = await transport.load(id);
createRoot(document.querySelector('main')).render(
  <StrictMode>
    <Chat stored={stored} />
  </StrictMode>,
);
