import { render } from 'preact';
import { App } from './app.js';
import { loadKept } from './compose/kept.js';
import { runOutbox } from './compose/outbox.js';

void loadKept().then(() => {
  render(<App />, document.body.appendChild(document.createElement('div')));
  runOutbox();
});
