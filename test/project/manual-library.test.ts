import { testPages } from '../support/manual.js';

testPages({
  'docs/testing.md': { prints: /pass 1\n.*fail 0/ },
  'docs/state-and-shim.md': { prints: /built docs/ },
});
