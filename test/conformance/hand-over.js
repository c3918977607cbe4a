// The suite starts this for each scenario. It hands the scenario to `main.js`, which has the client loaded, and waits for the end.
import { connect } from 'node:net';

const { CLIENT_PORT, MCP_CONFORMANCE_SCENARIO: scenario, MCP_CONFORMANCE_CONTEXT: context = '{}' } = process.env;
const request = { scenario, url: process.argv.at(-1), given: JSON.parse(context) };
connect(Number(CLIENT_PORT), '127.0.0.1')
  .resume()
  .write(`${JSON.stringify(request)}\n`);
