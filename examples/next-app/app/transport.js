import { chatTransport } from 'meanwhile-codex/ai-sdk';

/** The part of the address after `#`, which holds the token and the conversation's ID. A browser never sends that part. */
export const address = () => new URLSearchParams(location.hash.slice(1));

// The transport remembers what each chat shows. In a file of its own, it outlives a hot reload of the components.
export const transport = chatTransport({
  url: '/agent',
  headers: () => ({ Authorization: `Bearer ${address().get('token')}` }),
});
