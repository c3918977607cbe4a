import { agent, subagent } from '../../src/index.js';
import { call } from '../../src/testing/index.js';
import { heldTool } from './harness.js';

/** A lead that answers any message by sending out a helper, whose call of `deploy` needs approval. */
export function delegation() {
  const deploy = heldTool('deploy', { approval: true });
  deploy.finish('deployed');
  const helper = agent({ name: 'helper', description: 'Deploys.', tools: [deploy.tool] });
  const script = ({ message, results }) => {
    if (results.length > 0) return 'Finished.';
    if (!message) return undefined;
    return message.includes('Deploy it.') ? call('deploy', { to: 'staging' }) : call('helper', { task: 'Deploy it.' });
  };
  return { deploy, script, agents: [agent({ name: 'lead', tools: [subagent(helper)] })] };
}
