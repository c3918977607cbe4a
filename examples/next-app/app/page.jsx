'use client';

import { useEffect, useState } from 'react';
import { Chat } from './chat.jsx';
import { address, transport } from './transport.js';

export default function Page() {
  const [{ id, stored, error }, setLoaded] = useState({});

  useEffect(() => {
    const fields = address();
    const id = fields.get('chat') ?? crypto.randomUUID();
    fields.set('chat', id);
    history.replaceState(history.state, '', `#${fields}`);
    transport.load(id).then(
      (stored) => setLoaded({ id, stored }),
      (error) => setLoaded({ error }),
    );
    // Leaving the page ends its streams, and the work goes on.
    return () => void transport.disconnect(id);
  }, []);

  if (error?.code === 'unauthorized') return <p role="alert">Add #token= and your token to the address, and reload.</p>;
  if (error) return <p role="alert">{error.message}</p>;
  return stored ? <Chat id={id} stored={stored} /> : <p>Loading…</p>;
}
