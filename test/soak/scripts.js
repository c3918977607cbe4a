// The scripts of the kills. Each throws halfway, and the model then sends it again, mended, with `reuse`.

/** It prints what each call gives it, in the order in which that comes. */
export function scriptCode(job, ms, { throws }) {
  return `const order = (part, ms) => ({ job: '${job}-' + part, ms });
const seen = (call) => call.then((value) => text(value), (error) => text(error.ending));
await Promise.all([seen(tools.again(order('first', ${ms}))), seen(tools.once(order('first', 20)))]);
await sleep(${ms});
for (let tries = 0; tries < 2; tries++) {
  try { text(await tools.once(order('retried', ${ms}))); break; } catch (error) { text(error.ending); }
}
${throws ? `throw new Error('mend ${job} ${ms}');` : ''}
await Promise.all([seen(tools.later(order('last', ${ms}))), seen(tools.assistant({ task: '${job}-child once:0' }))]);`;
}

/** The call that the model makes for a result, if that is of a script which has thrown. */
export function mendsOf(result) {
  const [, job, ms, box] = /^> Error: mend (\S+) (\d+)$.*"reuse": (\d+)/ms.exec(result) ?? [];
  return job
    ? { name: 'script', input: { code: scriptCode(job, ms, { throws: false }), reuse: Number(box) }, wait: 'all' }
    : [];
}

/** What is wrong with the script whose Tool Call is `box`, given a settled history and its conversation's reports. */
export function auditScript(boxes, box, reports) {
  const problems = [];
  const require = (holds, problem) => holds || problems.push(`the script of box ${box.id} ${problem}`);
  const { reuse } = JSON.parse(box.contents.split('\nArguments:\n')[1]);
  const results = resultsOfScript(boxes, box.id);
  const own = boxes.find(
    ({ type, contents }) => type === 'Tool Result' && callIdOf(contents) === callIdOf(box.contents),
  );
  const { status, text } = readResult(own);
  require(reuse ? status === 'ok' : text.includes('> Error: mend'), `has the wrong result: ${text}`);
  require(text.includes(`The script made ${results.length} calls`), `has the wrong account: ${text}`);
  const printed = /^Printed:((?:\n> .*)+)/m.exec(text)?.[1].replaceAll('\n> ', '\n').slice(1);
  const stored = results.map((result) => (result.status === 'ok' ? result.text : result.ending)).join('\n');
  require(printed === stored, `saw ${JSON.stringify(printed)}, and ${JSON.stringify(stored)} is stored`);

  const earlier = reuse ? resultsOfScript(boxes, reuse) : [];
  const starts = reports.filter(({ step }) => step === 'tool started');
  for (const result of results) {
    const { callId, name, job, ending } = result;
    const equal = [...earlier, ...results].filter(
      (other) => other !== result && other.name === name && other.job === job,
    );
    const hasRun = starts.some((start) => start.callId === callId);
    const success = equal.find((other) => earlier.includes(other) && other.status === 'ok');
    const runs = starts.filter((start) => start.name === name && start.job === job).length;
    require(name !== 'once' || runs <= 1, `ran ${job} ${runs} times`);
    if (success) require(!hasRun && result.text === success.text, `did not reuse ${success.callId}`);
    else if (ending === 'failed') require(equal.some((other) => other.ending === 'unknown'), `was refused ${job}`);
    else if (name === 'assistant')
      require(result.text.includes('I have read through box'), 'got no answer from its child');
    else require(hasRun || ending === 'unknown', `got a result for ${job}, which never ran`);
  }
  return problems;
}

const callIdOf = (contents) => /^Call ID: (.*)/.exec(contents)[1];

function readResult({ contents, hiddenContents }) {
  const [, status, text] = /\nStatus: (\w+)\nResult:\n(.*)/s.exec(contents);
  const name = /\nCall Name: (.*)/.exec(contents)?.[1];
  return { callId: callIdOf(contents), name, status, text, ending: /"ending":"(\w+)"/.exec(hiddenContents)[1] };
}

/** Without those of its timers. */
function resultsOfScript(boxes, boxId) {
  const inside = boxes.filter(({ contents }) => contents.includes(`\nScript Box ID: ${boxId}\n`));
  const jobOf = (callId) =>
    /"job":"(.*?)"/.exec(inside.find(({ contents }) => callIdOf(contents) === callId).contents)?.[1];
  return inside
    .filter(({ type }) => type === 'Tool Result')
    .map(readResult)
    .filter(({ name }) => name !== 'sleep')
    .map((result) => ({ ...result, job: jobOf(result.callId) }));
}
