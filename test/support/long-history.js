import { newBox } from '../../dist/boxes/box.js';
import { writeToolBox } from '../../dist/boxes/tool-boxes.js';

/** An export of five boxes for each round: a question, a response, a call, its result and an answer in Markdown. */
export function longHistory(rounds) {
  const boxes = Array.from({ length: rounds }, (_, index) => {
    const round = index + 1;
    const callId = `${'ab'.repeat(12)}/${round}`;
    return [
      newBox('User Message', `Question ${round}`),
      newBox('Agent Response', 'Looking.'),
      writeToolBox({ kind: 'call', callId, name: 'search', arguments: `{"query":"topic ${round}"}` }),
      writeToolBox({ kind: 'result', callId, callBoxId: index * 5 + 3, status: 'ok', text: 'a match\n'.repeat(40) }),
      newBox('Agent Response', `**Answer ${round}**\n\n- one\n- two\n\n\`\`\`js\nfind(${round});\n\`\`\``),
    ];
  });
  return boxes
    .flat()
    .map((box, index) => JSON.stringify({ id: index + 1, ...box }))
    .join('\n');
}
