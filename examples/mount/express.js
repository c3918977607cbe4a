import { getRequestListener } from '@hono/node-server';
import express from 'express';
import { openHandler } from './handler.js';

const app = express();
// It comes before any body parser, which would use up the request's body.
app.use('/agent', getRequestListener(await openHandler(), { overrideGlobalObjects: false }));
app.use(express.json());

const server = app.listen(Number(process.env.PORT ?? 3000), '127.0.0.1', (error) => {
  if (error) throw error;
  console.log(`http://127.0.0.1:${server.address().port}/agent/`);
});
